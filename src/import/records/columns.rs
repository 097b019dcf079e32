//! Reads records from the rows of a table. An empty cell leaves its field unchanged,
//! unless the file is complete.

use std::collections::BTreeSet;

use super::cells::CellParser;
use super::{RecordReader, transform_id};
use crate::catalog::{Field, RecordPatch, Withdrawal};
use crate::import::ImportOption;
use crate::import::dates::DateFormat;
use crate::import::report::quote;
use crate::import::table::{self, ColumnKind, ColumnSpec};
use crate::import::{BadRow, Input};

/// The column names that the operator specified. Other columns are found by their default headings.
#[derive(Debug, Clone, Default)]
pub struct ColumnOverrides {
    pub document: Option<String>,
    pub title: Option<String>,
    pub author: Option<String>,
    pub url: Option<String>,
    /// The format of the column `added`.
    pub date_format: Option<DateFormat>,
}

/// The number of columns before those of [`Field::ALL`].
const STATUS_COLUMN_COUNT: usize = 6;
pub(super) const TITLE_FROM_PAGES_INDEX: usize = 4;
const MAX_REPORTED_HEADINGS: usize = 50;

/// The export's heading is first, and DSpace's last.
fn get_default_headings(field: Field) -> &'static [&'static str] {
    match field {
        Field::Title => &["title", "dctitle"],
        Field::Author => &["author", "authors", "creator", "dccontributorauthor", "dccreator"],
        Field::Url => &["url", "link"],
        Field::Year => &["year", "publicationyear", "dcdateissued"],
        Field::Format => &["format", "dctype"],
        Field::Isbn => &["isbn", "isbns", "dcidentifierisbn"],
        Field::CoverUrl => &["coverurl"],
        Field::Language => &["language", "dclanguageiso", "dclanguage"],
        Field::Audience => &["audience"],
        Field::Locations => &["locations", "location"],
        Field::Subjects => &["subjects", "subject", "dcsubject"],
        Field::Series => &["series", "dcrelationispartofseries"],
        Field::ClassMark => &["classmark", "callnumber"],
        Field::Work => &["work"],
        Field::StaffWork => &["staffwork"],
        Field::UniformTitle => &["uniformtitle"],
        Field::RomanisedTitle => &["romanisedtitle"],
        Field::SeriesNumber => &["seriesnumber", "seriesno", "seriesindex", "volume"],
        Field::Added => &["added", "dateadded", "dateacquired", "dateaccessioned", "dcdateaccessioned"],
        Field::Summary => &["summary", "abstract", "blurb", "description", "dcdescriptionabstract"],
    }
}

pub fn read_table(
    reader: &mut RecordReader,
    input: Input,
    on_patch: &mut impl FnMut(RecordPatch),
) -> anyhow::Result<()> {
    let RecordReader {
        mapping,
        columns: named,
        table: options,
        report,
        probe,
        declares_complete,
        clears_empty_cells,
        ..
    } = reader;
    let id_names = [&table::DOCUMENT_NAMES[..], &["id"]].concat();
    let unnamed = |names, kind| ColumnSpec { names, explicit_name: None, option: None, kind };
    let columns: [ColumnSpec; STATUS_COLUMN_COUNT + Field::ALL.len()] = std::array::from_fn(|index| match index {
        0 => ColumnSpec {
            names: &id_names,
            explicit_name: named.document.as_deref(),
            option: Some(ImportOption::DocumentColumn),
            kind: ColumnKind::Id("document_id"),
        },
        1 => unnamed(&["suppressed"], ColumnKind::Text),
        2 => unnamed(&["withdrawn"], ColumnKind::Text),
        3 => unnamed(&["mergedinto"], ColumnKind::OptionalId("merged_into")),
        TITLE_FROM_PAGES_INDEX => unnamed(&["titlefrompages"], ColumnKind::Text),
        5 => unnamed(&["catalogcomplete"], ColumnKind::Text),
        _ => {
            let field = Field::ALL[index - STATUS_COLUMN_COUNT];
            let (chosen, option) = match field {
                Field::Title => (named.title.as_deref(), Some(ImportOption::TitleColumn)),
                Field::Author => (named.author.as_deref(), Some(ImportOption::AuthorColumn)),
                Field::Url => (named.url.as_deref(), Some(ImportOption::UrlColumn)),
                _ => (None, None),
            };
            ColumnSpec {
                names: get_default_headings(field),
                explicit_name: chosen,
                option,
                kind: ColumnKind::MultiText,
            }
        }
    });
    let to_id =
        |id: &str| transform_id(id, mapping.settings.id_pattern.as_ref(), mapping.settings.id_template.as_ref());
    let (mut parser, mut ignored_headings) = (CellParser::new(named.date_format.clone()), BTreeSet::<String>::new());
    let name = input.name.clone();
    table::read_rows(input, options, &columns, report, |cells, row| {
        let [id, suppressed, withdrawn, merged_into, from_pages, complete, values @ ..] = cells;
        if merged_into == id {
            return Err(BadRow::new("a bad merge", "merged_into is the record itself, which is a cycle"));
        }
        let mut patch = RecordPatch {
            id: to_id(id)?,
            title_from_pages: parse_flag("title_from_pages", from_pages)? == Some(true),
            merged_into: (!merged_into.is_empty()).then(|| to_id(merged_into).map(Some)).transpose()?,
            ..RecordPatch::default()
        };
        // A file's flags are the catalogue's. Only our own export also contains staff suppressions.
        if row.has_column(TITLE_FROM_PAGES_INDEX) {
            patch.suppressed = parse_flag("suppressed", suppressed)?.filter(|&suppressed| suppressed);
            patch.withdrawn = parse_withdrawal("withdrawn", withdrawn)?;
        } else {
            let flags = [parse_withdrawal("withdrawn", withdrawn)?, parse_withdrawal("suppressed", suppressed)?];
            patch.withdrawn = flags.into_iter().flatten().reduce(Option::or);
        }
        for (index, (field, cell)) in (STATUS_COLUMN_COUNT..).zip(Field::ALL.into_iter().zip(values)) {
            let value = if cell.is_empty() { Some(String::new()) } else { parser.parse(field, cell, &row)? };
            let may_clear =
                *clears_empty_cells && row.has_column(index) && !matches!(field, Field::Title | Field::Added);
            patch.fields.extend(value.filter(|value| !value.is_empty() || may_clear).map(|value| (field, value)));
        }
        for heading in row.list_ignored_headings() {
            if ignored_headings.len() < MAX_REPORTED_HEADINGS
                && !heading.is_empty()
                && !ignored_headings.contains(heading)
            {
                ignored_headings.insert(heading.into());
            }
        }
        *declares_complete |= parse_flag("catalog_complete", complete)? == Some(true);
        probe.observe_id(&patch.id);
        if probe.is_searching() {
            row.for_each_cell(|heading, value| {
                probe.observe_value(value, || format!("⟨document_column⟩ {}", quote(heading).replace('`', "'")))
            });
        }
        parser.emit(patch, on_patch);
        Ok(())
    })?;
    report.notes.extend(parser.finish(on_patch).into_iter().map(|note| format!("{name}: {note}")));
    if !ignored_headings.is_empty() {
        let headings: Vec<_> = ignored_headings.iter().map(|heading| quote(heading)).collect();
        report.notes.push(format!(
            "{name}: these columns are not fields of a record, and were ignored: {}.",
            headings.join(", ")
        ));
    }
    Ok(())
}

fn parse_withdrawal(name: &str, cell: &str) -> Result<Option<Option<Withdrawal>>, BadRow> {
    if cell.eq_ignore_ascii_case("deleted") {
        return Ok(Some(Some(Withdrawal::Deleted)));
    }
    Ok(parse_flag(name, cell)?.map(|hidden| hidden.then_some(Withdrawal::Hidden)))
}

fn parse_flag(name: &str, cell: &str) -> Result<Option<bool>, BadRow> {
    match cell.to_lowercase().as_str() {
        "" => Ok(None),
        "true" | "t" | "yes" | "y" | "1" | "x" | "wahr" | "vrai" | "verdadero" => Ok(Some(true)),
        "false" | "f" | "no" | "n" | "0" | "falsch" | "faux" | "falso" => Ok(Some(false)),
        _ => Err(BadRow::new("a bad flag", format!("{name} is {}, but must be true or false", quote(cell)))),
    }
}
