//! Derives a catalogue's settings from any address of it that an operator types.

use url::Url;

use super::systems::VUFIND_BASE;

/// Returns `typed` as a URL, unless it is invalid or has an example domain.
pub fn parse_site(typed: &str) -> Option<Url> {
    let address = if typed.contains("://") { typed.trim().into() } else { format!("https://{}", typed.trim()) };
    let url = Url::parse(&address)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty())?;
    let labels: Vec<_> = url.host_str()?.rsplitn(3, '.').collect();
    let is_real =
        !matches!(labels[..], ["org" | "com" | "net", "example", ..]) && !url.host_str()?.contains([',', ';']);
    is_real.then_some(url)
}

/// Returns the address of `path` in the catalogue that has the page `site`. `record_path` is the system's for a record,
/// and shows where the site's own directory ends.
pub fn resolve_path(site: &Url, record_path: &str, path: &str) -> String {
    let segments: Vec<&str> = site.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let has_default_base = record_path.starts_with(VUFIND_BASE);
    let first_segment = record_path.trim_prefix(VUFIND_BASE).split(['/', '?']).nth(1).unwrap_or_default();
    let is_system_page = |segment: &&str| {
        *segment == first_segment
            || [".pl", ".php", ".html"].iter().any(|extension| segment.ends_with(extension))
            || (has_default_base && *segment == "Search")
    };
    let (base, page) = segments.split_at(segments.iter().position(is_system_page).unwrap_or(segments.len()));
    let mut path = if base.is_empty() && page.is_empty() { path } else { path.trim_prefix(VUFIND_BASE) }.to_owned();
    if let Some(journal) = page.get(1) {
        path = path.replace("YOUR_JOURNAL", journal);
    }
    if let Some((_, view)) = site.query_pairs().find(|(name, _)| name == "vid") {
        path = path.replace("YOUR_VIEW", &view);
    }
    format!(
        "{}{}{path}",
        site.origin().ascii_serialization(),
        base.iter().map(|segment| format!("/{segment}")).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::admin::systems::{CatalogSystem, SYSTEMS};

    #[test]
    fn the_directory_of_the_typed_address_is_kept() {
        for (name, typed, expected) in [
            (
                "Koha",
                "lib.test/cgi-bin/koha/opac-main.pl",
                "https://lib.test/cgi-bin/koha/opac-detail.pl?biblionumber={id}",
            ),
            ("VuFind", "lib.test", "https://lib.test/vufind/Record/{id}"),
            ("VuFind", "lib.test/vufind/", "https://lib.test/vufind/Record/{id}"),
            ("VuFind", "http://lib.test:81/find/Search/Home", "http://lib.test:81/find/Record/{id}"),
            ("VuFind", "lib.test/Record/17", "https://lib.test/Record/{id}"),
            ("Blacklight", "lib.test/library/", "https://lib.test/library/catalog/{id}"),
            ("SLiMS", "lib.test/slims/index.php", "https://lib.test/slims/index.php?p=show_detail&id={id}"),
            ("OJS", "lib.test/ojs/index.php/ants/index", "https://lib.test/ojs/index.php/ants/article/view/{id}"),
            (
                "Primo",
                "lib.test/discovery/search?vid=01A:B",
                "https://lib.test/discovery/fulldisplay?docid={id}&context=L&vid=01A:B",
            ),
        ] {
            let system = SYSTEMS.iter().find(|system| system.name == name).unwrap();
            assert_eq!(resolve_path(&parse_site(typed).unwrap(), system.path, system.path), expected);
            assert_eq!(CatalogSystem::recognize(expected).map(|system| system.name), Some(name));
        }
        assert!(
            ["opac.example.org", "two words", "ftp://lib.test", "lib,test"]
                .iter()
                .all(|typed| parse_site(typed).is_none())
        );
    }
}
