//! The catalogue's domain model: records, works, staff rules and visibility. No I/O.

mod audience;
pub mod audit;
mod browse_index;
mod field;
mod filter;
mod isbn;
pub mod lexicon;
mod link;
mod merges;
mod record;
mod record_fields;
mod record_source;
mod records;
pub mod renumbering;
pub mod rule_changes;
mod rules;
pub mod search;
mod shelf_order;
mod text;
pub mod tokenizer;
mod visibility;
pub mod works;

pub use audience::Audience;
pub use browse_index::BrowseIndex;
use bytemuck::{Pod, Zeroable};
pub use field::{Field, MAX_LIST_BYTES, find_year};
pub use filter::RecordFilter;
pub use isbn::Isbn;
pub use link::{CoverTemplate, LinkTemplate, RecordLink};
pub use merges::MergeMap;
pub use record::{HarvestId, Record, RecordPatch};
pub use record_fields::RecordFields;
pub use record_source::{MissingRecords, RecordSource, SourceConflict};
pub use records::RecordTable;
pub use rules::{MAX_PICKS_PER_RECORD, MAX_RULES, Rule, RuleAudit, RuleChange, RuleIndex, RuleKind};
use serde::{Deserialize, Serialize};
pub use text::{
    MAX_ID_BYTES, MAX_TEXT_BYTES, check_id, check_stored_id, decode_id, has_query_string, normalize_text,
    normalize_url, parse_json_id, parse_json_string, truncate_text,
};
pub use visibility::{ExclusionReason, RecordStatus, Visibility, Withdrawal};
pub use works::{Editions, MatchRule, WorkGrouping, WorkResolver};

use crate::base::index_vec::Idx;
use crate::base::strings::StringTable;

/// The index of a document's id in the [`DocumentIds`] of a catalogue, a file or a batch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct DocumentIndex(u32);

impl Idx for DocumentIndex {}

pub type DocumentIds = StringTable<DocumentIndex>;

/// An interner needs a distinct string for every index, so an erased id is loaded as this prefix and its index. No
/// valid id has the prefix.
pub const ERASED_ID_PREFIX: &str = "\u{1}";

impl DocumentIds {
    /// Returns `None` if `document` is out of range, or a purge has erased its id.
    pub fn get_live(&self, document: DocumentIndex) -> Option<&str> {
        (document.index() < self.len()).then(|| self.get(document)).filter(|id| !id.starts_with(ERASED_ID_PREFIX))
    }
}

/// Identifies a set of documents whose views are pooled. The tests count works, and lists contain works.
///
/// It equals the index of a representative document, so vectors indexed by either have the same length.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct WorkIndex(u32);

impl Idx for WorkIndex {}

impl WorkIndex {
    pub fn from_representative(document: DocumentIndex) -> Self {
        Self(document.0)
    }

    /// The document with the same index. Its id breaks ties between works.
    pub fn representative(self) -> DocumentIndex {
        DocumentIndex(self.0)
    }
}
