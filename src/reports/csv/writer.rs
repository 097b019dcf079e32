use std::io::Write;

use crate::base::csv_escape::escape_cell;

pub(super) fn create_writer<W: Write>(
    output: W,
    header: impl IntoIterator<Item: AsRef<[u8]>>,
) -> csv::Result<csv::Writer<W>> {
    let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(output);
    csv.write_record(header).map(|()| csv)
}

/// Writes `header` and `rows`, with every cell escaped against formula injection.
pub(super) fn write_csv<Row: IntoIterator<Item = String>>(
    output: impl Write,
    header: impl IntoIterator<Item: AsRef<[u8]>>,
    mut rows: impl Iterator<Item = Row>,
) -> csv::Result<()> {
    let mut csv = create_writer(output, header)?;
    rows.try_for_each(|row| csv.write_record(row.into_iter().map(|cell| escape_cell(&cell).into_owned())))?;
    Ok(csv.flush()?)
}
