//! Converts the cells of a table to the values of a record's fields.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::columns::TITLE_FROM_PAGES_INDEX;
use crate::base::csv_escape;
use crate::base::day::Day;
use crate::base::format::pluralize;
use crate::catalog::{Field, Isbn, RecordPatch};
use crate::import::BadRow;
use crate::import::dates::{self, DateFormat, ParsedTime};
use crate::import::report::quote;
use crate::import::table::{TableRow, VALUE_SEPARATOR};

/// The number of records that can wait for a date that shows whether the day or the month comes first.
const MAX_PENDING_RECORDS: usize = 20_000;

/// What DSpace appends to a value under authority control: `::key::confidence`.
static AUTHORITY_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"::[^|\x1f]*::-?\d+").expect("the pattern is valid"));

/// Why a cell was left out of its record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CellProblem {
    RoundedIsbn,
    NoSeriesNumber,
    NoDate,
    AmbiguousDate,
}

/// A date such as 03/04/2024, read with the day first and with the month first.
#[derive(Clone, Copy)]
struct AmbiguousDate {
    day_first: u32,
    month_first: u32,
}

#[derive(Default)]
pub struct CellParser {
    date_format: Option<DateFormat>,
    is_day_first: Option<bool>,
    /// The date in the current row, if it cannot be read yet.
    row_date: Option<AmbiguousDate>,
    /// The patches from the first such row on, in order.
    pending: Vec<(RecordPatch, Option<AmbiguousDate>)>,
    /// For each problem, the count and the first example.
    problems: BTreeMap<CellProblem, (u64, String)>,
}

impl CellParser {
    pub fn new(date_format: Option<DateFormat>) -> Self {
        Self { date_format, ..Self::default() }
    }

    /// Returns the normalized value of `cell`, or `None` if it is unusable and the field stays as it is.
    pub fn parse(&mut self, field: Field, cell: &str, row: &TableRow) -> Result<Option<String>, BadRow> {
        let cell = split_values(field, cell, row);
        let values = || cell.split(VALUE_SEPARATOR).map(str::trim);
        let first = values().next().unwrap_or_default();
        let normalized = match field {
            Field::Added => return Ok(self.parse_date(first)),
            Field::Isbn => {
                let (rounded, isbns): (Vec<_>, Vec<_>) = values()
                    .flat_map(|value| value.split(';'))
                    .partition(|isbn| csv_escape::is_rounded_number(isbn.trim()));
                if let Some(example) = rounded.first() {
                    self.add_problem(CellProblem::RoundedIsbn, example);
                }
                if isbns.is_empty() {
                    return Ok(None);
                }
                field.normalize(&isbns.into_iter().flat_map(split_isbns).collect::<Vec<_>>().join(";"))
            }
            _ if (field.is_list() || field == Field::Author) && first.len() < cell.len() => {
                field.normalize(&values().collect::<Vec<_>>().join("; "))
            }
            _ => field.normalize(first),
        };
        match normalized {
            // Exports contain "n.d." or 0 for an unknown year.
            Err(_) if field == Field::Year => Ok(Some(String::new())),
            Err(_) if field == Field::SeriesNumber => {
                self.add_problem(CellProblem::NoSeriesNumber, first);
                Ok(Some(String::new()))
            }
            normalized => {
                normalized.map(Some).map_err(|error| BadRow::new("a bad value", format!("{} {error}", field.name())))
            }
        }
    }

    fn parse_date(&mut self, text: &str) -> Option<String> {
        let parsed = match &self.date_format {
            Some(format) => format.parse(text).map(ParsedTime::Unambiguous),
            None => dates::parse(text),
        };
        let time = match parsed {
            Some(ParsedTime::Unambiguous(time)) => time,
            Some(ParsedTime::Ambiguous(Some(day_first), Some(month_first))) => match self.is_day_first {
                Some(false) => month_first,
                None if day_first != month_first => {
                    self.row_date = Some(AmbiguousDate { day_first, month_first });
                    return None;
                }
                _ => day_first,
            },
            Some(
                ParsedTime::Ambiguous(day_first @ Some(time), None)
                | ParsedTime::Ambiguous(day_first @ None, Some(time)),
            ) => {
                self.is_day_first.get_or_insert(day_first.is_some());
                time
            }
            Some(ParsedTime::Ambiguous(None, None)) | None => {
                self.add_problem(CellProblem::NoDate, text);
                return None;
            }
        };
        Some(format_day(time))
    }

    fn add_problem(&mut self, problem: CellProblem, example: &str) {
        self.problems.entry(problem).or_insert_with(|| (0, quote(example))).0 += 1;
    }

    /// Passes the current row's `patch` to `on_patch`, as soon as its date and all earlier ones can be read.
    pub fn emit(&mut self, patch: RecordPatch, on_patch: &mut impl FnMut(RecordPatch)) {
        if self.pending.is_empty() && self.row_date.is_none() {
            return on_patch(patch);
        }
        self.pending.push((patch, self.row_date.take()));
        if self.is_day_first.is_some() || self.pending.len() >= MAX_PENDING_RECORDS {
            self.flush(on_patch);
        }
    }

    fn flush(&mut self, on_patch: &mut impl FnMut(RecordPatch)) {
        for (mut patch, date) in std::mem::take(&mut self.pending) {
            match (date, self.is_day_first) {
                (Some(date), Some(is_day_first)) => patch
                    .fields
                    .push((Field::Added, format_day(if is_day_first { date.day_first } else { date.month_first }))),
                (Some(_), None) => self.add_problem(CellProblem::AmbiguousDate, &patch.id),
                (None, _) => {}
            }
            on_patch(patch);
        }
    }

    /// Emits the remaining patches, and returns a sentence for each kind of cell that was left out.
    pub fn finish(mut self, on_patch: &mut impl FnMut(RecordPatch)) -> Vec<String> {
        self.flush(on_patch);
        let describe = |(problem, (count, example)): (CellProblem, (u64, String))| {
            let cause = match problem {
                CellProblem::RoundedIsbn => {
                    format!("a spreadsheet has rounded the ISBN, as in {example}. Export that column as text")
                }
                CellProblem::NoSeriesNumber => format!("series_number is not one number, as in {example}"),
                CellProblem::NoDate => format!("added is not a date, as in {example}. ⟨date_format⟩ names its format"),
                CellProblem::AmbiguousDate => format!(
                    "added could have the day or the month first, as for the id {example}. Say which, as in ⟨date_format⟩ %d/%m/%Y"
                ),
            };
            format!("a value was left out of {}, because {cause}.", pluralize(count, "record"))
        };
        self.problems.into_iter().map(describe).collect()
    }
}

fn format_day(unix_time: u32) -> String {
    Day::from_unix_time(unix_time.into()).to_string()
}

/// Returns `cell` with [`VALUE_SEPARATOR`] between its values, and without DSpace's authority keys.
fn split_values<'c>(field: Field, cell: &'c str, row: &TableRow) -> Cow<'c, str> {
    // Our own export has one value to a cell, or uses semicolons.
    if memchr::memchr2(b'|', b':', cell.as_bytes()).is_none() || row.has_column(TITLE_FROM_PAGES_INDEX) {
        return cell.into();
    }
    let separator = VALUE_SEPARATOR.to_string();
    if row.headings().iter().any(|heading| heading.starts_with("dc.")) {
        AUTHORITY_SUFFIX.replace_all(cell, "").replace("||", &separator).into()
    } else if field.is_list() || field == Field::Author {
        cell.replace("||", &separator).replace('|', &separator).into()
    } else {
        cell.into()
    }
}

/// Splits `text` at commas and spaces if that gives several ISBNs.
fn split_isbns(text: &str) -> Vec<&str> {
    let isbns: Vec<_> = text.split([',', ' ']).filter(|part| Isbn::extract_characters(part).is_some()).collect();
    if isbns.len() > 1 { isbns } else { vec![text] }
}
