//! PostgreSQL's binary COPY format, which moves rows several times faster than statements do.

use futures_util::TryStreamExt;
use sqlx::PgConnection;
use sqlx::postgres::PgCopyIn;

use super::Result;
use crate::base::day::Day;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// PostgreSQL counts days from 2000-01-01.
const EPOCH: Day = Day(10_957);
const INT4_OID: u32 = 23;
/// Fits in the socket buffer, so the server processes one chunk while the next is encoded.
const SEND_BUFFER_BYTES: usize = 64 * 1024;

pub struct CopyIn<'c> {
    copy: PgCopyIn<&'c mut PgConnection>,
    rows: RowWriter,
}

impl<'c> CopyIn<'c> {
    /// `target` is `table (column, ...)`.
    pub async fn start(connection: &'c mut PgConnection, target: &str) -> Result<Self> {
        let copy = connection.copy_in_raw(&format!("COPY {target} FROM STDIN (FORMAT binary)")).await?;
        Ok(Self { copy, rows: RowWriter { buffer: HEADER.to_vec() } })
    }

    /// Starts a row of `field_count` fields, which must then be written in order.
    pub async fn start_row(&mut self, field_count: u16) -> Result<&mut RowWriter> {
        if self.rows.buffer.len() >= SEND_BUFFER_BYTES {
            self.copy.send(&self.rows.buffer[..]).await?;
            self.rows.buffer.clear();
        }
        self.rows.buffer.extend(field_count.to_be_bytes());
        Ok(&mut self.rows)
    }

    /// Sends the trailer, and returns the number of rows copied.
    pub async fn finish(mut self) -> Result<usize> {
        self.rows.buffer.extend((-1i16).to_be_bytes());
        self.copy.send(self.rows.buffer).await?;
        Ok(self.copy.finish().await? as usize)
    }
}

/// Encodes the fields of rows in order.
pub struct RowWriter {
    buffer: Vec<u8>,
}

impl RowWriter {
    pub fn write_nullable(&mut self, value: Option<impl AsRef<[u8]>>) -> &mut Self {
        let value = value.as_ref().map(AsRef::as_ref);
        self.buffer.extend(value.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        self.buffer.extend_from_slice(value.unwrap_or_default());
        self
    }

    /// Writes text, bytes, a boolean as one byte, or a big-endian integer.
    pub fn write_field(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.write_nullable(Some(value))
    }

    pub fn write_day(&mut self, day: impl Into<Option<Day>>) -> &mut Self {
        self.write_nullable(day.into().map(|day| (day.0 - EPOCH.0).to_be_bytes()))
    }

    pub fn write_document(&mut self, document: Option<DocumentIndex>) -> &mut Self {
        self.write_nullable(document.map(|document| (document.index() as u32).to_be_bytes()))
    }

    pub fn write_documents(&mut self, documents: &[DocumentIndex]) -> &mut Self {
        self.write_integers(documents.iter().map(|document| document.index() as i32))
    }

    pub fn write_integers(&mut self, values: impl ExactSizeIterator<Item = i32>) -> &mut Self {
        let size = values.len() as u32;
        // Length, dimensions, no nulls, element type, size and lower bound; then each element's length and value.
        let words =
            [20 + 8 * size, 1, 0, INT4_OID, size, 1].into_iter().chain(values.flat_map(|value| [4, value as u32]));
        words.for_each(|word| self.buffer.extend(word.to_be_bytes()));
        self
    }
}

/// Calls `on_row` for each row of `query`, which cannot have parameters. `on_row` returns `None` for a malformed row.
pub async fn for_each_row(
    connection: &mut PgConnection,
    query: &str,
    mut on_row: impl FnMut(RowReader) -> Option<()>,
) -> Result<()> {
    let mut rows = connection.copy_out_raw(&format!("COPY ({query}) TO STDOUT (FORMAT binary)")).await?;
    while let Some(row) = rows.try_next().await? {
        if RowReader::from_message(&row).is_some_and(|fields| on_row(fields).is_none()) {
            return Err(sqlx::Error::Protocol("a copied row is malformed".into()).into());
        }
    }
    Ok(())
}

/// Formats `documents` as an SQL array literal.
pub fn format_array(documents: &[DocumentIndex]) -> String {
    format!(
        "'{{{}}}'::integer[]",
        documents.iter().map(|document| document.index().to_string()).collect::<Vec<_>>().join(",")
    )
}

/// Decodes the fields of one row in order. Each method returns `None` if the row is malformed.
pub struct RowReader<'a>(&'a [u8]);

impl<'a> RowReader<'a> {
    /// The server sends one row per message. Returns `None` for the trailer.
    fn from_message(message: &'a [u8]) -> Option<Self> {
        let (count, fields) = message.strip_prefix(HEADER).unwrap_or(message).split_first_chunk()?;
        (i16::from_be_bytes(*count) > 0).then_some(Self(fields))
    }

    /// Returns an empty slice for NULL.
    fn read_field(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let field;
        let length = &if *length == (-1i32).to_be_bytes() { [0; 4] } else { *length };
        (field, self.0) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some(field)
    }

    pub fn read_bigint(&mut self) -> Option<i64> {
        self.read_field()?.try_into().ok().map(i64::from_be_bytes)
    }

    pub fn read_nullable_integer(&mut self) -> Option<Option<i32>> {
        self.read_field().map(|field| field.try_into().ok().map(i32::from_be_bytes))
    }

    pub fn read_nullable_document(&mut self) -> Option<Option<DocumentIndex>> {
        self.read_nullable_integer().map(|index| index.map(|index| DocumentIndex::new(index as usize)))
    }

    pub fn read_nullable_smallint(&mut self) -> Option<Option<i16>> {
        self.read_field().map(|field| field.try_into().ok().map(i16::from_be_bytes))
    }

    pub fn read_boolean(&mut self) -> Option<bool> {
        self.read_field().map(|field| field == [1])
    }

    pub fn read_text(&mut self) -> Option<&'a str> {
        std::str::from_utf8(self.read_field()?).ok()
    }

    pub fn read_nullable_day(&mut self) -> Option<Option<Day>> {
        self.read_nullable_integer().map(|days| days.map(|days| EPOCH.add_days(days)))
    }

    pub fn read_documents(&mut self) -> Option<impl Iterator<Item = DocumentIndex> + use<'a>> {
        let (elements, _) = self.read_field()?.get(20..).unwrap_or_default().as_chunks::<8>();
        Some(elements.iter().map(|&element| DocumentIndex::new(u64::from_be_bytes(element) as u32 as usize)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_row(field_count: u16, write: impl FnOnce(&mut RowWriter) -> &mut RowWriter) -> Vec<u8> {
        let mut writer = RowWriter { buffer: field_count.to_be_bytes().into() };
        write(&mut writer).buffer.clone()
    }

    #[test]
    fn fields_round_trip_with_and_without_the_header() {
        let documents = [0, 7, 1 << 26].map(DocumentIndex::new);
        let row = encode_row(6, |row| {
            row.write_field((-5i64).to_be_bytes()).write_field("é\n").write_day(Day(3)).write_day(None);
            row.write_document(None).write_documents(&documents)
        });
        for message in [row.clone(), [HEADER, &row].concat()] {
            let mut reader = RowReader::from_message(&message).unwrap();
            assert_eq!((reader.read_bigint(), reader.read_text()), (Some(-5), Some("é\n")));
            assert_eq!([reader.read_nullable_day(), reader.read_nullable_day()], [Some(Some(Day(3))), Some(None)]);
            assert_eq!(reader.read_nullable_document(), Some(None));
            assert!(reader.read_documents().unwrap().eq(documents));
            assert_eq!(reader.read_text(), None);
        }
    }

    #[test]
    fn a_date_counts_from_2000_and_null_has_length_minus_one() {
        let row = encode_row(2, |row| row.write_day("2000-01-03".parse::<Day>().unwrap()).write_day(None));
        assert_eq!(row, [0, 2, 0, 0, 0, 4, 0, 0, 0, 2, 255, 255, 255, 255]);
    }

    #[test]
    fn the_trailer_is_no_row_and_a_truncated_field_is_malformed() {
        assert!(RowReader::from_message(&[HEADER, &[255, 255]].concat()).is_none());
        let row = encode_row(1, |row| row.write_field(9i64.to_be_bytes()));
        assert!((2..row.len()).all(|length| RowReader::from_message(&row[..length]).unwrap().read_bigint().is_none()));
    }
}
