//! The entries of a catalogue's audit trail, before they are stored.

use serde::{Deserialize, Serialize};

use super::{Field, RecordPatch, Rule, RuleAudit, RuleChange, RuleKind};
use crate::base::day::Day;
use crate::base::named::impl_named;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum AuditAction {
    Rule,
    Suppression,
    Grouping,
    Records,
    Settings,
    Key,
    Import,
    Harvest,
    Purge,
    Experiment,
}

impl_named!(AuditAction);

#[derive(Debug, Clone)]
pub struct AuditEvent {
    pub action: AuditAction,
    /// The record that it is mainly about.
    pub document_id: Option<String>,
    /// One or two sentences. They keep the titles that the records had at the time.
    pub summary: String,
    pub undo: Option<UndoStep>,
}

impl AuditEvent {
    pub fn new(action: AuditAction, summary: String) -> Self {
        Self { action, document_id: None, summary, undo: None }
    }
}

/// The change that reverts an event. It is stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoStep {
    /// A rule is added if it has a note, which may be empty, and is otherwise removed.
    Rule {
        kind: RuleKind,
        document: String,
        other: String,
        note: Option<String>,
    },
    Suppression {
        id: String,
        is_suppressed: bool,
    },
    /// Each id with its earlier [`Field::StaffWork`].
    Grouping(Vec<(String, String)>),
}

/// A change of records or rules, which is applied whole or not at all.
pub enum CatalogChange {
    Records(Vec<RecordPatch>),
    Rules(Vec<RuleChange>),
}

impl UndoStep {
    /// A rule that this adds again is dated `today` and made by `actor`.
    pub fn into_change(self, actor: &str, today: Day) -> CatalogChange {
        match self {
            Self::Rule { kind, document, other, note } => {
                let rule = Rule { kind, document, other };
                CatalogChange::Rules(vec![match note {
                    Some(note) => RuleChange::Add(rule, RuleAudit { note, day: today, key_name: actor.into() }),
                    None => RuleChange::Remove(rule),
                }])
            }
            Self::Suppression { id, is_suppressed } => CatalogChange::set_suppression(id, is_suppressed),
            Self::Grouping(staff_works) => CatalogChange::set_staff_works(staff_works),
        }
    }
}

impl CatalogChange {
    pub fn set_suppression(id: String, is_suppressed: bool) -> Self {
        Self::Records(vec![RecordPatch { id, suppressed: Some(is_suppressed), ..RecordPatch::default() }])
    }

    /// Each item is an id and its new [`Field::StaffWork`].
    pub fn set_staff_works(staff_works: impl IntoIterator<Item = (String, String)>) -> Self {
        let to_patch =
            |(id, work)| RecordPatch { id, fields: vec![(Field::StaffWork, work)], ..RecordPatch::default() };
        Self::Records(staff_works.into_iter().map(to_patch).collect())
    }
}
