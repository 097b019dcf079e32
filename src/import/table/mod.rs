//! Reads selected columns from CSV, TSV and JSON, tolerating the variations of real exports.

mod filter;
mod header;
mod json;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, bail};
use encoding_rs::Encoding;
pub use filter::{RowCondition, RowFilter};
pub use header::{ColumnKind, ColumnSpec, DOCUMENT_NAMES, TableRow, normalize_heading};
use header::{ColumnPositions, describe_mismatch};

use super::input::{BUFFER_BYTES, LimitedReader, LineNormalizer, MAX_LINE_BYTES};
use super::report::quote;
use super::{BadRow, ImportReport, Input};
use crate::base::csv_escape;
use crate::catalog::check_id;

/// The maximum number of title lines above the header.
const MAX_PREAMBLE_LINES: u64 = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// Separates the values of a multi-valued cell, from a JSON array or from per-language columns.
pub const VALUE_SEPARATOR: char = '\u{1f}';

/// The options that apply to a table of any kind.
#[derive(Clone, Default)]
pub struct TableOptions {
    pub encoding: Option<&'static Encoding>,
    pub filters: Vec<RowFilter>,
}

/// No row of a file has the required headings. In a workbook, another sheet may.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MissingHeader(String);

/// Calls `on_row` with each row's trimmed cells, in the order of `columns`. A missing cell is empty.
pub fn read_rows<const N: usize>(
    input: Input,
    options: &TableOptions,
    columns: &[ColumnSpec; N],
    report: &mut ImportReport,
    mut on_row: impl FnMut([&str; N], TableRow) -> Result<(), BadRow>,
) -> anyhow::Result<()> {
    let name = input.name.clone();
    let mut table = TableReader {
        name: &name,
        columns,
        filters: &options.filters,
        report,
        on_row: &mut on_row,
        has_described_columns: false,
    };
    let (mut text, mut head) = (input.into_utf8(options.encoding), Vec::new());
    text.by_ref().take(256).read_to_end(&mut head).with_context(|| format!("cannot read {name}"))?;
    if json::is_json_array(&head) {
        return table.read_json_array(head[..].chain(text));
    }
    let mut text = BufReader::with_capacity(BUFFER_BYTES, LineNormalizer::new(head[..].chain(text)));
    let (mut line, mut closest) = (Vec::new(), None::<Vec<String>>);
    for line_number in 1..=MAX_PREAMBLE_LINES {
        line.clear();
        if text.read_until(b'\n', &mut line).with_context(|| format!("cannot read {name}"))? == 0 {
            break;
        }
        if line.trim_ascii().starts_with(b"{") {
            return table.read_json_lines(line[..].chain(text), line_number);
        }
        for separator in SEPARATORS {
            let mut parser = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).from_reader(&line[..]);
            let Some(Ok(header)) = parser.byte_records().next() else { continue };
            let headings: Vec<String> = header.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect();
            if let Some(positions) = ColumnPositions::locate(columns, &options.filters, &headings)
                .with_context(|| format!("{name}, line {line_number}"))?
            {
                if let Some(filter) = positions.find_missing_filter(&options.filters) {
                    let (column, found) = (quote(&filter.headings[0]), quote(&headings.join(", ")));
                    bail!("{name} has no column {column}, which ⟨where⟩ names. Its columns are {found}");
                }
                return table.read_delimited(text, separator, &header, positions, line_number);
            }
            if closest.as_ref().is_none_or(|closest| closest.len() < headings.len()) {
                closest = Some(headings);
            }
        }
    }
    match closest {
        None => bail!(MissingHeader(format!("{name} is empty"))),
        Some(headings) if headings[0].contains('\0') => {
            bail!("{name} is not UTF-8 text. If it is UTF-16, say so with ⟨encoding⟩ utf-16le")
        }
        Some(headings) => bail!(MissingHeader(format!(
            "{name} has no header row that fits: {}",
            describe_mismatch(columns, &headings)
        ))),
    }
}

struct TableReader<'a, const N: usize, F> {
    name: &'a str,
    columns: &'a [ColumnSpec<'a>; N],
    filters: &'a [RowFilter],
    report: &'a mut ImportReport,
    on_row: &'a mut F,
    has_described_columns: bool,
}

impl<const N: usize, F: FnMut([&str; N], TableRow) -> Result<(), BadRow>> TableReader<'_, N, F> {
    fn read_delimited(
        &mut self,
        text: BufReader<LineNormalizer<impl Read>>,
        separator: u8,
        header: &csv::ByteRecord,
        positions: ColumnPositions<N>,
        header_line: u64,
    ) -> anyhow::Result<()> {
        let mut parser = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(LimitedReader::new(text, MAX_LINE_BYTES));
        let (mut record, mut joined) = (csv::ByteRecord::new(), vec![String::new(); positions.repeated.len()]);
        loop {
            let before = parser.position().line();
            parser.get_mut().reset();
            let read = parser.read_byte_record(&mut record);
            if read.is_err() && parser.get_ref().is_exceeded() {
                bail!(
                    "{}, line {}: the row that starts here is over the limit of 1 MiB. \
                    Most likely a quotation mark in it is not closed",
                    self.name,
                    header_line + before
                );
            }
            if !read.with_context(|| format!("cannot read {}", self.name))? {
                return Ok(());
            }
            let (lines, at_end) = (parser.position().line() - before, parser.get_ref().get_ref().get_ref().is_at_eof);
            // Every line ends in a newline, so only an unclosed quote reaches the end of the file.
            if at_end || (lines > 1 && contains_whole_rows(&record, separator, header.len())) {
                let line = header_line + before + lines - count_line_breaks(&record) - u64::from(!at_end);
                bail!(
                    "{}, line {line}: a quotation mark opens here and is not closed, \
                     so it swallows the rows that follow",
                    self.name
                );
            }
            let all = record.as_slice();
            // The header repeats where exports were concatenated.
            if all.trim_ascii().is_empty()
                || (record.len() == 1 && is_decoration(all))
                || all.strip_prefix("\u{feff}".as_bytes()).unwrap_or(all) == header.as_slice()
            {
                continue;
            }
            self.report.read_count += 1;
            if is_total_row(&record) {
                self.report.skip("a row of totals", 1, || format!("{}, line {}", self.name, header_line + before));
                continue;
            }
            let value = |position| std::str::from_utf8(record.get(position)?).ok().map(|text| text.trim().into());
            let result = select_cells(&record, header.len(), &positions.first).and_then(|mut cells| {
                for ((column, repeated), joined) in positions.repeated.iter().zip(&mut joined) {
                    let texts = repeated
                        .iter()
                        .filter_map(|&position| record.get(position))
                        .map(|bytes| parse_cell(bytes).map(|cell| cell.text));
                    *joined = join_values(texts.collect::<Result<Vec<_>, _>>()?);
                    cells[*column].text = joined;
                }
                self.emit_row(cells, positions.bind_row(&value))
            });
            if let Err(bad) = result {
                let line = header_line + before + lines - 1 - count_line_breaks(&record);
                self.report.handle_bad_row(format_args!("{}, line {line}", self.name), bad)?;
            }
        }
    }

    #[inline]
    fn emit_row(&mut self, mut cells: [Cell; N], row: TableRow) -> Result<(), BadRow> {
        if !std::mem::replace(&mut self.has_described_columns, true) {
            self.report.found_columns.push(format!(
                "Columns used in {}: {}.",
                self.name,
                row.describe_columns(self.columns)
            ));
        }
        if let Some((filter, heading)) = row.find_rejecting_filter(self.filters) {
            return Err(BadRow::expected(filter.reason, format!("by the column {}", quote(heading))));
        }
        for (column, cell) in self.columns.iter().zip(&mut cells) {
            if !matches!(column.kind, ColumnKind::Id(_)) && !cell.is_literal && csv_escape::is_null(cell.text) {
                cell.text = "";
            }
            let name = match column.kind {
                ColumnKind::SparseId(name) if cell.text.is_empty() => {
                    return Err(BadRow::expected("an empty id", format!("it has no {name}")));
                }
                ColumnKind::Id(name) | ColumnKind::SparseId(name) => name,
                ColumnKind::OptionalId(name) if !cell.text.is_empty() => name,
                _ => continue,
            };
            check_id(cell.text).map_err(|error| BadRow::new("a bad id", format!("{name} {error}")))?;
            if !cell.is_literal && csv_escape::is_null(cell.text) {
                return Err(BadRow::expected("an id that is NULL", format!("{name} is {}", cell.text)));
            }
            if !cell.is_literal && csv_escape::is_rounded_number(cell.text) {
                let cause = format!(
                    "{name} is {}: a spreadsheet has rounded it. Export it again with that column as text",
                    cell.text
                );
                return Err(BadRow::new("an id rounded by a spreadsheet", cause));
            }
        }
        (self.on_row)(cells.map(|cell| cell.text), row)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell<'a> {
    text: &'a str,
    /// It was escaped as text, so no spreadsheet has altered it.
    is_literal: bool,
}

#[inline]
fn select_cells<'r, const N: usize>(
    record: &'r csv::ByteRecord,
    width: usize,
    positions: &[Option<usize>; N],
) -> Result<[Cell<'r>; N], BadRow> {
    if record.len() != width
        && (record.len() == 1 || record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()))
    {
        return Err(BadRow::new(
            "the wrong number of cells",
            format!("the header has {width} cells, and this row has {}", record.len()),
        ));
    }
    let mut cells = [Cell::default(); N];
    for (selected, bytes) in
        cells.iter_mut().zip(positions).filter_map(|(selected, position)| Some((selected, record.get((*position)?)?)))
    {
        *selected = parse_cell(bytes)?;
    }
    Ok(cells)
}

#[inline]
fn parse_cell(bytes: &[u8]) -> Result<Cell<'_>, BadRow> {
    let text = decode_utf8(bytes)?;
    Ok(match bytes {
        [b'\'', ..] if let Some(text) = csv_escape::unescape_cell(text) => Cell { text, is_literal: true },
        // `="..."` also keeps a spreadsheet from reading an id as a number.
        [b'=', b'"', _, .., b'"'] => Cell { text: &text[2..text.len() - 1], is_literal: true },
        [b'!'..=b'~', .., b'!'..=b'~'] => Cell { text, is_literal: false },
        // After a separator and a space, the CSV parser treats quotes as text.
        [b' ', b'"', .., b'"'] => Cell { text: text[2..text.len() - 1].trim(), is_literal: false },
        _ => Cell { text: text.trim(), is_literal: false },
    })
}

fn join_values(texts: Vec<impl AsRef<str>>) -> String {
    let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).filter(|text| !text.is_empty()).collect();
    texts.join(&VALUE_SEPARATOR.to_string())
}

#[inline]
fn decode_utf8(bytes: &[u8]) -> Result<&str, BadRow> {
    std::str::from_utf8(bytes).map_err(|_| {
        BadRow::new("not UTF-8", "the text is not UTF-8. Name its encoding, as in ⟨encoding⟩ windows-1252")
    })
}

/// Whether `line` is a rule or a row count, as `psql` and `mysql` print them.
fn is_decoration(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let count = line.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b" rows)").or(rest.strip_suffix(b" row)")));
    count.is_some_and(|count| count.iter().all(u8::is_ascii_digit))
        || (line.len() > 2 && line.iter().all(|byte| b"-+".contains(byte)))
}

/// Whether `record` is the summary below a report: a label such as "Total", and otherwise only numbers.
#[inline]
fn is_total_row(record: &csv::ByteRecord) -> bool {
    const LABELS: [&str; 10] = [
        "total",
        "totals",
        "grandtotal",
        "subtotal",
        "sum",
        "totalgénéral",
        "totale",
        "summe",
        "gesamt",
        "gesamtergebnis",
    ];
    if !matches!(
        record.as_slice().trim_ascii_start(),
        [b'T' | b't' | b'G' | b'g' | b'S' | b's', b'O' | b'o' | b'R' | b'r' | b'U' | b'u' | b'E' | b'e', ..]
    ) {
        return false;
    }
    let mut cells = record.iter().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty()).map(String::from_utf8_lossy);
    let is_label = |cell: Cow<str>| LABELS.contains(&&*normalize_heading(cell.split(':').next().unwrap_or_default()));
    cells.next().is_some_and(is_label)
        && cells.all(|cell| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.split(' ').count() <= 2)
}

fn count_line_breaks(record: &csv::ByteRecord) -> u64 {
    memchr::memchr_iter(b'\n', record.as_slice()).count() as u64
}

/// Whether a cell contains lines that all look like rows, as when two stray quotes pair up.
fn contains_whole_rows(record: &csv::ByteRecord, separator: u8, width: usize) -> bool {
    record.iter().any(|cell| {
        let lines: Vec<_> = cell.split(|&byte| byte == b'\n').collect();
        lines.len() > 2
            && lines[1..lines.len() - 1].iter().all(|line| memchr::memchr_iter(separator, line).count() + 1 == width)
    })
}
