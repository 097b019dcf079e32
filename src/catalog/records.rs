use std::sync::LazyLock;

use super::{DocumentIndex, Record, RecordFields, RuleIndex, Visibility};
use crate::base::index_vec::IndexVec;

/// A catalogue's records in memory.
#[derive(Debug, Default)]
pub struct RecordTable {
    pub fields: IndexVec<DocumentIndex, RecordFields>,
    pub visibility: Visibility,
    pub rules: RuleIndex,
}

impl RecordTable {
    pub fn set(&mut self, document: DocumentIndex, record: Record) {
        *self.fields.get_or_grow(document) = record.fields;
        self.visibility.set(document, record.status);
    }

    #[inline]
    pub fn fields_of(&self, document: DocumentIndex) -> &RecordFields {
        static EMPTY: LazyLock<RecordFields> = LazyLock::new(RecordFields::default);
        self.fields.get(document).unwrap_or_else(|| &EMPTY)
    }
}
