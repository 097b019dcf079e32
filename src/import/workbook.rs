//! Converts the sheets of an Excel workbook to CSV, a row at a time.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, ensure};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use zip::ZipArchive;

use super::archive::{MemberSender, sum_member_sizes};
use super::input::{BUFFER_BYTES, MAX_LINE_BYTES};

pub const MAIN_PART: &str = "xl/workbook.xml";
const MAX_WORKBOOK_BYTES: u64 = 1 << 30;
/// Everything but the sheets is held in memory, above all the shared strings.
const MAX_RESIDENT_BYTES: u64 = 128 << 20;
/// A spreadsheet keeps 15 digits, so it has rounded any larger number.
const MAX_EXACT_NUMBER: f64 = 1e15;
/// The size of a sheet in Excel.
const MAX_CELL_POSITION: (u32, u32) = (1 << 20, 1 << 14);

/// Fails unless the workbook can be read in bounded memory. The stated sizes are checked first, and then that they
/// are true.
pub fn check_size(archive: &mut ZipArchive<impl Read + Seek>) -> anyhow::Result<()> {
    const REMEDY: &str = "Save it as CSV, which has no limit";
    ensure!(sum_member_sizes(archive)? <= MAX_WORKBOOK_BYTES, "unpacked, it is over the limit of 1 GiB. {REMEDY}");
    let (mut resident_bytes, mut buffer) = (0, Vec::new());
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let (name, size) = (part.name()?.to_ascii_lowercase(), part.size());
        if !name.ends_with(".xml") && !name.ends_with(".rels") {
            continue;
        }
        let is_streamed = ["xl/worksheets/", "xl/pivot"].iter().any(|directory| name.starts_with(directory));
        resident_bytes += if is_streamed { 0 } else { size };
        ensure!(resident_bytes <= MAX_RESIDENT_BYTES, "its texts are over the limit of 128 MiB. {REMEDY}");
        let mut content = BufReader::with_capacity(BUFFER_BYTES, part.take(size + 1));
        while !content.fill_buf()?.is_empty() {
            buffer.clear();
            let length = content.by_ref().take(MAX_LINE_BYTES as u64).read_to_end(&mut buffer)?;
            ensure!(length < MAX_LINE_BYTES || buffer.contains(&b'<'), "a cell is over the limit of 1 MiB");
        }
        ensure!(content.get_ref().limit() == 1, "a size in it is wrong");
    }
    Ok(())
}

pub fn send_sheets(file: impl Read + Seek, sender: &MemberSender) -> anyhow::Result<()> {
    let mut workbook = Xlsx::new(file)?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    for name in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let write = |pipe| write_sheet(&mut workbook, &name, BufWriter::with_capacity(BUFFER_BYTES, pipe));
        if !sender.send(format!("the sheet “{name}”"), write).with_context(|| format!("the sheet “{name}”"))? {
            break;
        }
    }
    Ok(())
}

/// Writes each row on the line with its number, so that messages name the right row.
fn write_sheet(workbook: &mut Xlsx<impl Read + Seek>, name: &str, mut output: impl Write) -> io::Result<()> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(io::Error::other)?;
    let ((mut row, mut column), mut text) = ((0, 0), String::new());
    while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
        let (cell_row, cell_column) = cell.get_position();
        if cell_row >= MAX_CELL_POSITION.0
            || cell_column >= MAX_CELL_POSITION.1
            || (cell_row, cell_column) < (row, column)
        {
            return Err(io::Error::other(format!("a cell of row {} is out of place", u64::from(cell_row) + 1)));
        }
        text.clear();
        format_cell(cell.get_value(), &mut text);
        if text.is_empty() {
            continue;
        }
        // A final comma keeps a row with one cell from looking like a line of another format.
        for _ in row..cell_row {
            output.write_all(b",\n")?;
            column = 0;
        }
        (column..cell_column).try_for_each(|_| output.write_all(b","))?;
        (row, column) = (cell_row, cell_column);
        if text.contains(['"', ',', '\n', '\r']) {
            text = format!("\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " "));
        }
        output.write_all(text.as_bytes())?;
    }
    output.write_all(b",\n")?;
    output.flush()
}

fn format_cell(value: &DataRef, text: &mut String) {
    _ = match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(value) => text.write_str(value),
        DataRef::String(value) | DataRef::DateTimeIso(value) | DataRef::DurationIso(value) => text.write_str(value),
        DataRef::Int(number) => write!(text, "{number}"),
        // As a spreadsheet shows it, which the table reader recognises as a rounded id.
        DataRef::Float(number) if *number >= MAX_EXACT_NUMBER => {
            text.write_str(&format!("{number:.5E}").replace('E', "E+"))
        }
        DataRef::Float(number) => write!(text, "{number}"),
        DataRef::Bool(flag) => write!(text, "{flag}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::DateTime(value) => match value.as_datetime() {
            Some(time) if value.as_f64() < 1.0 => write!(text, "{}", time.format("%H:%M:%S")),
            Some(time) if time.time() == NaiveTime::MIN => write!(text, "{}", time.date()),
            Some(time) => write!(text, "{}", time.format("%Y-%m-%d %H:%M:%S")),
            None => write!(text, "{}", value.as_f64()),
        },
    };
}
