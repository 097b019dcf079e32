//! Describes changes of records and rules for the audit trail.

use std::collections::BTreeMap;

use crate::base::format::pluralize;
use crate::catalog::audit::{AuditAction, AuditEvent, UndoStep};
use crate::catalog::{DocumentIndex, Field, Record, RecordPatch, RuleKind};
use crate::store::{AppliedRuleChange, Result, WriteTransaction};

/// An entry names at most this many records.
const MAX_NAMED_RECORDS: usize = 5;

fn name_record(id: &str, record: Option<&Record>) -> String {
    record
        .and_then(|record| record.fields.get(Field::Title))
        .map_or_else(|| id.into(), |title| format!("“{title}” ({id})"))
}

fn join_names(names: impl ExactSizeIterator<Item = String>) -> String {
    let omitted_count = names.len().saturating_sub(MAX_NAMED_RECORDS);
    let named = names.take(MAX_NAMED_RECORDS).collect::<Vec<_>>().join(", ");
    if omitted_count == 0 { named } else { format!("{named} and {omitted_count} more") }
}

pub async fn describe_rule_changes(
    writer: &mut WriteTransaction,
    applied: Vec<AppliedRuleChange>,
) -> Result<Vec<AuditEvent>> {
    use AppliedRuleChange::{Added, NoteChanged, Removed};
    let rules = applied.iter().map(|(Added(stored) | NoteChanged(stored) | Removed(stored))| stored.rule);
    let documents: Vec<DocumentIndex> = rules.flat_map(|rule| [rule.document, rule.other]).collect();
    let (ids, records) = (writer.load_ids(&documents).await?, writer.load_records(&[Field::Title], &documents).await?);
    let describe = |change: &AppliedRuleChange| {
        let (Added(stored) | NoteChanged(stored) | Removed(stored)) = change;
        let (rule, note) = (stored.rule, &stored.audit.note);
        let [document, other] =
            [rule.document, rule.other].map(|document| name_record(&ids[&document], records.get(&document)));
        let (verb, pair) = match rule.kind {
            RuleKind::Block => ("Blocked", format!("{other} together with {document}")),
            RuleKind::Pick => ("Picked", format!("{other} for the box of {document}")),
        };
        let to_step = |note| UndoStep::Rule {
            kind: rule.kind,
            document: ids[&rule.document].clone(),
            other: ids[&rule.other].clone(),
            note,
        };
        let (summary, undo) = match change {
            Added(_) if note.is_empty() => (format!("{verb} {pair}."), Some(to_step(None))),
            Added(_) => (format!("{verb} {pair}: “{note}”"), Some(to_step(None))),
            NoteChanged(_) => (format!("Changed the note on the {} of {pair}: “{note}”", rule.kind.name()), None),
            Removed(_) => (format!("Removed the {} of {pair}.", rule.kind.name()), Some(to_step(Some(note.clone())))),
        };
        AuditEvent { action: AuditAction::Rule, document_id: Some(ids[&rule.document].clone()), summary, undo }
    };
    Ok(applied.iter().map(describe).collect())
}

/// `staff_patches` are those of `patches` that set a suppression or a grouping, each with its record as it was.
/// `changed_count` records have changed in all.
pub fn describe_record_changes<'a>(
    patches: &[RecordPatch],
    staff_patches: impl Iterator<Item = (&'a RecordPatch, Option<&'a Record>)>,
    changed_count: usize,
) -> Vec<AuditEvent> {
    let (mut events, mut by_staff_work) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (patch, before) in staff_patches {
        let was_suppressed = before.is_some_and(|record| record.status.suppressed);
        // Restoring a record that has only inherited a suppression changes its predecessor.
        let restores_inherited =
            patch.suppressed == Some(false) && patches.len() == 1 && patch.fields.is_empty() && changed_count > 0;
        if let Some(is_suppressed) =
            patch.suppressed.filter(|&is_suppressed| is_suppressed != was_suppressed || restores_inherited)
        {
            events.push(AuditEvent {
                action: AuditAction::Suppression,
                document_id: Some(patch.id.clone()),
                summary: format!(
                    "{} {}.",
                    if is_suppressed { "Suppressed" } else { "Restored" },
                    name_record(&patch.id, before)
                ),
                undo: Some(UndoStep::Suppression { id: patch.id.clone(), is_suppressed: !is_suppressed }),
            });
        }
        if let Some(staff_work) = patch.get(Field::StaffWork) {
            by_staff_work.entry(staff_work).or_default().push((patch, before));
        }
    }
    events.extend(describe_grouping(&by_staff_work));
    let edited: Vec<_> = patches.iter().filter(|patch| !patch.is_staff_edit()).collect();
    if changed_count > 0 && !edited.is_empty() {
        let ids = join_names(edited.iter().map(|patch| patch.id.clone()));
        events.push(AuditEvent::new(
            AuditAction::Records,
            format!("Changed {} through the API, by sending {ids}.", pluralize(changed_count, "record")),
        ));
    }
    events
}

/// One event covers all groups, so that one undo reverts the whole request.
fn describe_grouping(by_staff_work: &BTreeMap<&str, Vec<(&RecordPatch, Option<&Record>)>>) -> Option<AuditEvent> {
    let get_earlier = |record: Option<&Record>| {
        record.and_then(|record| record.fields.get(Field::StaffWork)).unwrap_or_default().to_owned()
    };
    let members = by_staff_work.iter().flat_map(|(work, members)| members.iter().map(move |member| (*work, member)));
    let changed = members.filter(|(work, (_, before))| get_earlier(*before) != *work);
    let earlier: Vec<_> = changed.map(|(_, (patch, before))| (patch.id.clone(), get_earlier(*before))).collect();
    let describe = |(work, members): (&&str, &Vec<(&RecordPatch, Option<&Record>)>)| {
        let names = join_names(members.iter().map(|(patch, before)| name_record(&patch.id, *before)));
        match members.len() {
            _ if work.is_empty() => format!("Returned {names} to automatic grouping."),
            1 => format!("Parted {names} from other editions."),
            _ => format!("Joined {names} as editions of one work."),
        }
    };
    Some(AuditEvent {
        action: AuditAction::Grouping,
        document_id: Some(earlier.first()?.0.clone()),
        summary: by_staff_work.iter().take(MAX_NAMED_RECORDS).map(describe).collect::<Vec<_>>().join(" "),
        undo: Some(UndoStep::Grouping(earlier)),
    })
}
