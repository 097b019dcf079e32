//! What each catalogue system needs. The set-up page shows this data, and the code blocks and the table in
//! `docs/recipes.md` are generated from it: run `UPDATE_DOCS=1 cargo test --lib systems` after a change.

use crate::http::Snippet;

const ID_IN_ADDRESS_CODE: &str = include_str!("recipes/id_in_address.js.txt");
const SINGLE_PAGE_CODE: &str = include_str!("recipes/single_page.js.txt");
/// The service's address in the recipes.
pub const EXAMPLE_BASE: &str = "https://library.example.org/alsoviewed/";

/// VuFind's default directory, which a site can rename.
pub const VUFIND_BASE: &str = "/vufind";

pub struct CatalogSystem {
    pub name: &'static str,
    /// A record's address, after the host.
    pub path: &'static str,
    /// Tells the operator where to put the page code.
    pub instructions: &'static str,
    code: PageCode,
    /// The path of its OAI-PMH address, and the harvest's `id_pattern` if it needs one.
    pub harvest: Option<(&'static str, Option<&'static str>)>,
    /// Instructions for exporting records, and the import arguments that yield the ids of the pages.
    pub export: Option<(&'static str, &'static str)>,
    /// The arguments for `import log`.
    pub log: Option<&'static str>,
    /// Which report of loans to run, and the arguments for `import loans`.
    pub loans: Option<(&'static str, &'static str)>,
}

enum PageCode {
    Complete(&'static str),
    /// Replaces the snippet's first line.
    FirstLine(&'static str),
    /// Two lines for [`ID_IN_ADDRESS_CODE`].
    IdInAddress(&'static str),
    /// Follows [`SINGLE_PAGE_CODE`], if the system has code of its own.
    SinglePage(Option<&'static str>),
    Snippet,
}

pub const SYSTEMS: [CatalogSystem; 11] = [
    CatalogSystem {
        name: "Koha",
        path: "/cgi-bin/koha/opac-detail.pl?biblionumber={id}",
        instructions: "Add this to the system preference OPACUserJS.",
        code: PageCode::Complete(include_str!("recipes/koha.js.txt")),
        harvest: Some(("/cgi-bin/koha/oai.pl", None)),
        export: Some((
            "Export the catalogue as MARC 21. Under UNIMARC, Koha's number is usually in 001, so empty the option for the id's field.",
            "--id-field '999$c' records.mrc",
        )),
        log: Some("--preset koha /var/log/apache2/other_vhosts_access.log*"),
        loans: Some((
            "Save this SQL report as CSV: SELECT borrowernumber, biblionumber, issuedate FROM old_issues JOIN items USING (itemnumber)",
            "loans.csv",
        )),
    },
    CatalogSystem {
        name: "VuFind",
        path: "/vufind/Record/{id}",
        instructions: "Put this at the end of templates/RecordDriver/DefaultRecord/core.phtml in your theme. \
                Before VuFind 10, write cspNonce() for csp()->getNonce().",
        code: PageCode::FirstLine(include_str!("recipes/vufind.html.txt")),
        harvest: None,
        export: Some((
            "Use the MARC files that you index. Name the field with the id if that is not 001.",
            "records.mrc",
        )),
        log: Some("--preset vufind /var/log/apache2/access.log*"),
        loans: Some((
            "Export the loans from your library system, with a borrower, a record or barcode, and a date in each row.",
            "loans.csv",
        )),
    },
    CatalogSystem {
        name: "Blacklight",
        path: "/catalog/{id}",
        instructions: "Put this at the end of app/views/catalog/_show_main_content.html.erb.",
        code: PageCode::FirstLine(include_str!("recipes/blacklight.html.txt")),
        harvest: None,
        export: Some((
            "Use the MARC files that you index. Name the field with the id if that is not 001.",
            "records.mrc",
        )),
        log: Some("--preset blacklight /var/log/nginx/access.log*"),
        loans: Some((
            "Export the loans from your library system, with a borrower, a record or barcode, and a date in each row.",
            "loans.csv",
        )),
    },
    CatalogSystem {
        name: "Evergreen",
        path: "/eg/opac/record/{id}",
        instructions: "Put this in a script element in your override of opac/record.tt2.",
        code: PageCode::IdInAddress(include_str!("recipes/evergreen.js.txt")),
        harvest: None,
        export: Some((
            "Save the output of marc_export --all --items --exclude-hidden.",
            "--id-field '901$c' records.mrc",
        )),
        log: Some("--preset evergreen /var/log/nginx/access.log*"),
        loans: Some((
            "Run a report on Circulation with Patron, Barcode, Checkout Date/Time and Parent Circulation.",
            "--items records.mrc --id-field '901$c' loans.csv",
        )),
    },
    CatalogSystem {
        name: "Aspen",
        path: "/GroupedWork/{id}/Home",
        instructions: "Put this in a script element, in a new entry of JavaScript Snippets.",
        code: PageCode::IdInAddress(include_str!("recipes/aspen.js.txt")),
        harvest: None,
        export: Some((
            "Save the answer of Aspen's Solr to /solr/grouped_works_v3/select?q=*:*&fq=recordtype:grouped_work&fl=id,title:title_display,author:author_display&wt=csv&rows=10000000 as works.csv. \
             Save this query's result as records.csv: SELECT identifier AS document_id, permanent_id AS merged_into FROM grouped_work_primary_identifiers JOIN grouped_work ON grouped_work.id = grouped_work_id WHERE type = 'ils'",
            "works.csv records.csv",
        )),
        log: Some("--preset aspen /var/log/aspen-discovery/YOUR_SITE/access.log*"),
        loans: Some((
            "Export the loans from your library system, with a borrower, a record or barcode, and a date in each row.",
            "loans.csv",
        )),
    },
    CatalogSystem {
        name: "EPrints",
        path: "/id/eprint/{id}",
        instructions: "Save this as cfg/static/javascript/auto/90_alsoviewed.js in your archive.",
        code: PageCode::IdInAddress(include_str!("recipes/eprints.js.txt")),
        harvest: Some(("/cgi/oai2", None)),
        export: None,
        log: Some("--preset eprints /var/log/apache2/access.log*"),
        loans: None,
    },
    CatalogSystem {
        name: "SLiMS",
        path: "/index.php?p=show_detail&id={id}",
        instructions: "Put this in a script element at the end of detail_template.php in your template's folder.",
        code: PageCode::IdInAddress(include_str!("recipes/slims.js.txt")),
        harvest: Some(("/oai2.php", Some("slims-([0-9]+)"))),
        export: None,
        log: Some(
            "--pattern '[?&]p=show_detail&(?:.*&)?id=0*(?<id>[0-9]+)(?:&keywords=[^&]*)?$' /var/log/apache2/access.log*",
        ),
        loans: Some((
            "Export the loans from your library system, with a borrower, a record or barcode, and a date in each row.",
            "loans.csv",
        )),
    },
    CatalogSystem {
        name: "OJS",
        path: "/index.php/YOUR_JOURNAL/article/view/{id}",
        instructions: "Put this in a script element, in the footer content of the Custom Header Plugin.",
        code: PageCode::IdInAddress(include_str!("recipes/ojs.js.txt")),
        harvest: Some(("/index.php/YOUR_JOURNAL/oai", None)),
        export: None,
        log: Some("--preset ojs /var/log/apache2/access.log*"),
        loans: None,
    },
    CatalogSystem {
        name: "Primo",
        path: "/discovery/fulldisplay?docid={id}&context=L&vid=YOUR_VIEW",
        instructions: "For Primo VE, save this as js/alsoviewed.js in your customisation package, whose build adds it to custom.js.",
        code: PageCode::SinglePage(Some(include_str!("recipes/primo.js.txt"))),
        harvest: None,
        export: Some(("Export your bibliographic records from Alma as MARC.", "--id-template 'alma{id}' records.mrc")),
        log: None,
        loans: Some((
            "In Alma Analytics, export from Fulfillment: User Primary Identifier, MMS Id, Loan Date, Loan Time and In House Loan Indicator.",
            "--id-template 'alma{id}' loans.xlsx",
        )),
    },
    CatalogSystem {
        name: "DSpace",
        path: "/items/{id}",
        instructions: "Add this and an empty div with the id also-viewed to your theme's item components. \
                In the browser, call showRecord(this.object.uuid) from ngAfterViewInit, and showRecord(null) from ngOnDestroy.",
        code: PageCode::SinglePage(None),
        harvest: None,
        export: Some((
            "Export the public items with: bulkedit__P__export__P__max__P__items=10000000 dspace metadata-export-search -q '*' -n records.csv",
            "records.csv",
        )),
        log: Some("--preset dspace /var/log/nginx/access.log*"),
        loans: None,
    },
    CatalogSystem {
        name: "Another system",
        path: "/record/{id}",
        instructions: "Put this where the box should appear, and have your template put the record's id in the place of RECORD_ID.",
        code: PageCode::Snippet,
        harvest: None,
        export: Some((
            "Export MARC, Dublin Core, or CSV with the columns document_id, title and author. Its ids must be those of your pages.",
            "records.csv",
        )),
        log: Some("--pattern '/record/(?<id>[^/?]+)' /var/log/apache2/access.log*"),
        loans: Some((
            "Export the loans from your library system, with a borrower, a record or barcode, and a date in each row.",
            "loans.csv",
        )),
    },
];

/// Returns the snippet that starts with `first_line`, with `attributes` added.
pub fn build_snippet(first_line: &str, attributes: &[(&str, &str)]) -> String {
    let Snippet { before, after } = Snippet::new();
    let to_attribute = |(name, value): &(&str, &str)| {
        let Ok(escaped) = askama::filters::escape(value, askama::filters::Html);
        format!(" data-{name}=\"{escaped}\"")
    };
    let first_line = first_line.trim_end().replacen(
        "<script",
        &format!("<script{}", attributes.iter().map(to_attribute).collect::<String>()),
        1,
    );
    format!("{first_line}{before}{EXAMPLE_BASE}{after}</script>")
}

impl CatalogSystem {
    /// Returns the system whose record pages `url_template` addresses.
    pub fn recognize(url_template: &str) -> Option<&'static Self> {
        SYSTEMS.iter().find(|system| {
            let (before_id, _) = system.path.trim_prefix(VUFIND_BASE).split_once("{id}").unwrap_or_default();
            url_template.contains(&format!("{}{{id}}", before_id.rsplit("YOUR_JOURNAL").next().unwrap_or(before_id)))
        })
    }

    /// The code for a catalogue's record pages, with [`EXAMPLE_BASE`] as the service's address. `attributes` are the
    /// widget's, without `data-`.
    pub fn build_page_code(&self, attributes: &[(&str, &str)]) -> String {
        let snippet = |first_line: &str| build_snippet(first_line, attributes);
        let script = match self.code {
            PageCode::Snippet => return snippet(r#"<script data-document="RECORD_ID">"#),
            PageCode::FirstLine(line) => return snippet(line),
            PageCode::Complete(code) => code.into(),
            PageCode::IdInAddress(lines) => {
                ID_IN_ADDRESS_CODE.replace("// The two lines go here.", &lines.trim_end().replace('\n', "\n  "))
            }
            PageCode::SinglePage(code) => format!("{SINGLE_PAGE_CODE}\n{}", code.unwrap_or_default()),
        };
        // The escape keeps a value from closing a script element around this code.
        let to_statement = |(name, value): &(&str, &str)| {
            format!("  script.dataset.{name} = {};\n", serde_json::json!(value).to_string().replace('<', r"\u003c"))
        };
        script.trim_end().replace(
            "{ src });\n",
            &format!("{{ src }});\n{}", attributes.iter().map(to_statement).collect::<String>()),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use regex::{Captures, Regex};

    use super::*;

    const RECIPES: &str = include_str!("../../../docs/recipes.md");

    #[test]
    fn the_manual_is_generated_from_this_data() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let blocks = Regex::new(r"(?s)(<!-- From (recipes/\S+) -->\n```\w+\n).*?```").unwrap();
        let manual = blocks.replace_all(RECIPES, |block: &Captures| {
            format!("{}{}```", &block[1], fs::read_to_string(root.join("src/http/admin").join(&block[2])).unwrap())
        });
        let row = |system: &CatalogSystem| {
            format!("| [{}](#{}) | `{}` |\n", system.name, system.name.to_lowercase(), system.path)
        };
        let rows: String = SYSTEMS[..SYSTEMS.len() - 1].iter().map(row).collect();
        let table = Regex::new(r"(<!-- From SYSTEMS -->\n.*\n.*\n)(\|.*\n)+").unwrap();
        let manual = table.replace(&manual, |header: &Captures| format!("{}{rows}", &header[1]));
        assert_eq!(blocks.find_iter(RECIPES).count(), RECIPES.matches("```").count() / 2);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(root.join("docs/recipes.md"), &*manual).unwrap();
        }
        assert_eq!(manual, RECIPES);
    }

    #[test]
    fn every_system_has_code_for_its_catalogue_and_agrees_with_the_manual() {
        for system in &SYSTEMS {
            let code = system.build_page_code(&[("catalog", "law")]);
            assert!(code.contains("\"law\"") && code.contains(EXAMPLE_BASE) && !code.contains("two lines"), "{code}");
        }
        for system in &SYSTEMS[..SYSTEMS.len() - 1] {
            let id_field = system.export.and_then(|(_, arguments)| Some(arguments.rsplit_once(' ')?.0));
            let id_field = id_field.filter(|flags| flags.starts_with("--"));
            let log = system.log.and_then(|arguments| Some(arguments.rsplit_once(' ')?.0));
            for fact in [Some(system.path), system.harvest.map(|(path, _)| path), id_field, log].into_iter().flatten() {
                assert!(RECIPES.contains(fact), "{fact}");
            }
        }
    }
}
