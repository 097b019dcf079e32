//! Staff rules for pairs of records. A rule names two documents and applies to their works.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{DocumentIndex, WorkIndex};
use crate::base::day::Day;
use crate::base::named::impl_named;

pub const MAX_RULES: usize = 100_000;
pub const MAX_PICKS_PER_RECORD: usize = 100;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RuleKind {
    /// Neither record is recommended for the other.
    Block,
    /// `other` is recommended first for `document`.
    Pick,
}

impl_named!(RuleKind);

/// `D` identifies the two records: a document index, an id or a work index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rule<D = DocumentIndex> {
    pub kind: RuleKind,
    pub document: D,
    pub other: D,
}

impl Rule<String> {
    /// Builds a rule from the fields `document_id`, `block` and `pick` of a request or a file.
    pub fn from_fields(document: &str, block: Option<&str>, pick: Option<&str>) -> Result<Self, String> {
        let (kind, other) = match (block, pick) {
            (Some(other), None) => (RuleKind::Block, other),
            (None, Some(other)) => (RuleKind::Pick, other),
            _ => return Err("a rule needs either block or pick, and not both".into()),
        };
        if other == document {
            return Err(format!("{} is the record itself, which is never in its own box", kind.name()));
        }
        Ok(Self { kind, document: document.into(), other: other.into() })
    }
}

impl Rule {
    /// Applies `map_document` to both documents, and orders those of a block, so that equivalent rules are equal.
    pub fn canonical_key<N: Ord + Copy>(self, map_document: impl Fn(DocumentIndex) -> N) -> Rule<N> {
        let (document, other) = (map_document(self.document), map_document(self.other));
        match self.kind {
            RuleKind::Block => Rule { kind: self.kind, document: document.min(other), other: document.max(other) },
            RuleKind::Pick => Rule { kind: self.kind, document, other },
        }
    }
}

/// The note, date and author of a rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleAudit {
    pub note: String,
    pub day: Day,
    pub key_name: String,
}

#[derive(Debug, Clone)]
pub enum RuleChange {
    Add(Rule<String>, RuleAudit),
    Remove(Rule<String>),
}

impl RuleChange {
    /// Returns `None` for a removal.
    pub fn audit(&self) -> Option<&RuleAudit> {
        match self {
            Self::Add(_, audit) => Some(audit),
            Self::Remove(_) => None,
        }
    }

    pub fn rule(&self) -> &Rule<String> {
        let (Self::Add(rule, _) | Self::Remove(rule)) = self;
        rule
    }
}

/// A catalogue's rules, indexed by work. It must be rebuilt whenever works change.
#[derive(Debug, Clone, Default)]
pub struct RuleIndex {
    /// Each blocked pair, in both orders.
    blocks: HashSet<(WorkIndex, WorkIndex)>,
    picks: HashMap<WorkIndex, Vec<DocumentIndex>>,
}

impl RuleIndex {
    pub fn new(rules: &[Rule], work_of: impl Fn(DocumentIndex) -> WorkIndex) -> Self {
        let mut index = Self::default();
        for rule in rules {
            let (seed, other) = (work_of(rule.document), work_of(rule.other));
            match rule.kind {
                RuleKind::Block => index.blocks.extend([(seed, other), (other, seed)]),
                RuleKind::Pick => index.picks.entry(seed).or_default().push(rule.other),
            }
        }
        index
    }

    #[inline]
    pub fn is_blocked(&self, seed: WorkIndex, other: WorkIndex) -> bool {
        self.blocks.contains(&(seed, other))
    }

    /// Returns the picks for `seed`, in insertion order.
    #[inline]
    pub fn picks(&self, seed: WorkIndex) -> &[DocumentIndex] {
        self.picks.get(&seed).map_or(&[], Vec::as_slice)
    }
}
