//! Applies additions and removals to a catalogue's rules.

use foldhash::HashMap;

use super::{DocumentIndex, MAX_PICKS_PER_RECORD, MAX_RULES, Rule, RuleAudit, RuleKind, WorkIndex};

#[derive(Debug, Clone)]
pub struct StoredRule {
    /// Increases in insertion order.
    pub position: i64,
    pub rule: Rule,
    pub audit: RuleAudit,
}

/// Returns the rules after `changes`, in no particular order. A change without audit data removes its rule for
/// every edition, as `work_of` groups them. A rule that is added again keeps its position and takes a new note.
pub fn apply_rule_changes<'a>(
    stored: Vec<StoredRule>,
    changes: impl Iterator<Item = (Rule, Option<&'a RuleAudit>)>,
    work_of: impl Fn(DocumentIndex) -> WorkIndex,
) -> Vec<StoredRule> {
    let mut position = stored.iter().map(|stored| stored.position).max().unwrap_or(0);
    let mut by_works = HashMap::<Rule<WorkIndex>, HashMap<Rule, StoredRule>>::default();
    for stored in stored {
        by_works
            .entry(stored.rule.canonical_key(&work_of))
            .or_default()
            .insert(stored.rule.canonical_key(|document| document), stored);
    }
    for (rule, audit) in changes {
        let equivalent = by_works.entry(rule.canonical_key(&work_of)).or_default();
        let Some(audit) = audit else {
            equivalent.clear();
            continue;
        };
        position += 1;
        let stored = equivalent.entry(rule.canonical_key(|document| document)).or_insert_with(|| StoredRule {
            position,
            rule,
            audit: audit.clone(),
        });
        if !audit.note.is_empty() && audit.note != stored.audit.note {
            stored.audit = audit.clone();
        }
    }
    by_works.into_values().flat_map(HashMap::into_values).collect()
}

pub enum ExceededRuleLimit {
    Rules,
    Picks { document: DocumentIndex, count: usize },
}

pub fn find_exceeded_limit(rules: &[StoredRule]) -> Option<ExceededRuleLimit> {
    if rules.len() > MAX_RULES {
        return Some(ExceededRuleLimit::Rules);
    }
    let mut pick_counts = HashMap::<DocumentIndex, usize>::default();
    for stored in rules.iter().filter(|stored| stored.rule.kind == RuleKind::Pick) {
        *pick_counts.entry(stored.rule.document).or_default() += 1;
    }
    let (document, count) = pick_counts.into_iter().find(|&(_, count)| count > MAX_PICKS_PER_RECORD)?;
    Some(ExceededRuleLimit::Picks { document, count })
}
