//! Staff rules with their ids and records.

use chrono::NaiveDate;
use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::reasons::InactivePick;
use super::record_summary::RecordSummary;
use crate::catalog::rule_changes::StoredRule;
use crate::catalog::{RecordFilter, Rule, RuleKind};
use crate::serving::CatalogState;
use crate::store::{ReadTransaction, Result};

/// It has either `block` or `pick`.
#[derive(Debug, Serialize, ToSchema)]
pub struct ListedRule {
    #[schema(example = "b16")]
    pub document_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "b20")]
    pub block: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub pick: Option<String>,
    pub note: String,
    pub date: NaiveDate,
    /// The name of the key that made it.
    #[schema(example = "admin")]
    pub by: String,
}

impl ListedRule {
    pub fn kind(&self) -> RuleKind {
        if self.pick.is_some() { RuleKind::Pick } else { RuleKind::Block }
    }

    pub fn other_id(&self) -> &str {
        self.pick.as_deref().or(self.block.as_deref()).unwrap_or_default()
    }
}

/// Lists the rules that satisfy `keep`, oldest first.
pub async fn list_rules(reader: &mut ReadTransaction, keep: impl Fn(Rule) -> bool) -> Result<Vec<ListedRule>> {
    let mut rules = reader.load_rules().await?;
    rules.retain(|stored| keep(stored.rule));
    let documents: HashSet<_> = rules.iter().flat_map(|stored| [stored.rule.document, stored.rule.other]).collect();
    let ids = reader.load_ids(&Vec::from_iter(documents)).await?;
    let to_listed = |StoredRule { rule, audit, .. }| {
        let other = |kind| (rule.kind == kind).then(|| ids[&rule.other].clone());
        ListedRule {
            document_id: ids[&rule.document].clone(),
            block: other(RuleKind::Block),
            pick: other(RuleKind::Pick),
            note: audit.note,
            date: audit.day.date(),
            by: audit.key_name,
        }
    };
    Ok(rules.into_iter().map(to_listed).collect())
}

pub async fn list_all_rules(mut reader: ReadTransaction) -> Result<Vec<ListedRule>> {
    let rules = list_rules(&mut reader, |_| true).await?;
    reader.finish().await.map(|_| rules)
}

/// A rule with its two records.
pub struct RuleRow<'a> {
    pub rule: &'a ListedRule,
    pub document: RecordSummary,
    pub other: RecordSummary,
    /// Set for a pick that is not shown to readers.
    pub inactive_reason: Option<InactivePick>,
}

impl<'a> RuleRow<'a> {
    pub fn new(state: &CatalogState, rule: &'a ListedRule) -> Self {
        let recommender = state.recommender();
        let inactive_reason = |(document, picked)| match recommender.resolve_seed(document) {
            Err(hidden) => Some(InactivePick::SeedExcluded(hidden)),
            Ok(seed) if seed.work == recommender.works().work_of(picked) => Some(InactivePick::SameWork),
            Ok(seed) => recommender
                .select_picked_edition(seed, picked, &RecordFilter::default())
                .err()
                .map(InactivePick::Excluded),
        };
        let pair = state.find(&rule.document_id).zip(rule.pick.as_deref().and_then(|id| state.find(id)));
        Self {
            rule,
            document: RecordSummary::from_id(state, &rule.document_id),
            other: RecordSummary::from_id(state, rule.other_id()),
            inactive_reason: pair.and_then(inactive_reason),
        }
    }
}
