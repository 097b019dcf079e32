//! Maps the copies that a file of loans names to their records.

use std::fmt;

use compact_str::CompactString;

use super::table::{self, ColumnKind, ColumnSpec, normalize_heading};
use super::{BadRow, ImportReport, Input, TableOptions};
use crate::base::strings::{Interner, StringTable};

/// The headings of each kind of id in the exports of Koha, Alma, Sierra, FOLIO and Evergreen, in order of preference.
pub(super) const RECORD_HEADINGS: [&str; 16] = [
    "documentid",
    "biblionumber",
    "mmsid",
    "bibrecordnum",
    "recordbiblio",
    "bibid",
    "bibrecordid",
    "bibliographicrecord",
    "bibrecord",
    "instanceid",
    "instanceuuid",
    "recordid",
    "record",
    "bib",
    "docid",
    "document",
];
pub(super) const BARCODE_HEADINGS: [&str; 4] = ["itembarcode", "copybarcode", "barcode", "barcodes"];
/// The last is also what general data sets call a document.
pub(super) const NUMBER_HEADINGS: [&str; 7] =
    ["itemnumber", "targetcopy", "circulatingitem", "copyid", "itemrecordid", "recorditem", "itemid"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemKey {
    Barcode,
    /// The system's own number for the copy.
    Number,
}

impl ItemKey {
    /// Returns `None` for a column of record ids, or one that is unknown.
    pub(super) fn from_heading(heading: &str) -> Option<Self> {
        let heading = normalize_heading(heading);
        let kinds = [(Self::Barcode, &BARCODE_HEADINGS[..]), (Self::Number, &NUMBER_HEADINGS[..])];
        kinds.into_iter().find(|(_, headings)| headings.contains(&&*heading)).map(|(key, _)| key)
    }

    /// Spreadsheets drop leading zeros, and systems differ in case and spacing.
    fn normalize(self, value: &str) -> CompactString {
        let characters = value.trim_start_matches(['0', '.', ' ']).chars().filter(|c| *c != ' ');
        [char::from(self as u8)].into_iter().chain(characters.map(|c| c.to_ascii_uppercase())).collect()
    }
}

#[derive(Default)]
pub struct ItemMap {
    keys: Interner,
    /// For each of `keys`, an index into `record_ids`.
    record_indexes: Vec<u32>,
    record_ids: StringTable,
}

impl fmt::Debug for ItemMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} items", self.record_indexes.len())
    }
}

impl ItemMap {
    /// If two records have the same `value`, the first keeps it.
    pub(super) fn insert(&mut self, key: ItemKey, value: &str, record_id: &str) {
        if self.keys.intern(&key.normalize(value)) as usize == self.record_indexes.len() {
            if self.record_ids.last() != Some(record_id) {
                self.record_ids.push(record_id);
            }
            self.record_indexes.push(self.record_ids.len() as u32 - 1);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.record_indexes.is_empty()
    }

    pub(super) fn find_record(&self, key: ItemKey, value: &str) -> Option<&str> {
        self.keys.find(&key.normalize(value)).map(|index| self.record_ids.get(self.record_indexes[index as usize]))
    }

    /// Reads a table with a record id, and the barcodes or numbers of its copies. `to_id` reshapes each record id.
    pub(super) fn read_table(
        &mut self,
        input: Input,
        options: &TableOptions,
        to_id: impl Fn(&str) -> Result<String, BadRow>,
        report: &mut ImportReport,
    ) -> anyhow::Result<()> {
        let record_headings = [&RECORD_HEADINGS[..], &["id"]].concat();
        let column = |names, kind| ColumnSpec { names, explicit_name: None, option: None, kind };
        let columns = [
            column(&record_headings, ColumnKind::SparseId("document_id")),
            column(&BARCODE_HEADINGS, ColumnKind::MultiText),
            column(&NUMBER_HEADINGS, ColumnKind::MultiText),
        ];
        table::read_rows(input, options, &columns, report, |[id, barcodes, numbers], _| {
            let id = to_id(id)?;
            for (key, cell) in [(ItemKey::Barcode, barcodes), (ItemKey::Number, numbers)] {
                let values = cell.split([';', '|', ',', table::VALUE_SEPARATOR]).map(str::trim);
                values.filter(|value| !value.is_empty()).for_each(|value| self.insert(key, value, &id));
            }
            Ok(())
        })
    }
}
