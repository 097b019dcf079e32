//! A record's recommendations as served, with the reason for each entry.

use serde::Serialize;
use utoipa::ToSchema;

use super::diagnostics::{ListDiagnostics, NeighbourDiagnostics};
use super::reasons::EntryReason;
use super::record_summary::RecordSummary;
use super::related::SimilarTitle;
use super::rules::ListedRule;
use crate::catalog::{DocumentIndex, RuleKind};
use crate::recommend::coview::Method;
use crate::recommend::recommender::{Recommendation, RecommendationQuery};
use crate::recommend::{RecommendationReason, SourceKind};
use crate::serving::CatalogState;

/// The maximum that the widget shows.
const MAX_ENTRIES: usize = 20;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = BoxEntry)]
pub struct ExplainedEntry {
    #[serde(flatten)]
    pub record: RecordSummary,
    pub part: SourceKind,
    #[schema(value_type = String)]
    pub why: EntryReason,
    /// For a tested entry: the main factor in its rank. Each shared session adds up to 1, and a long one adds less.
    pub weight: Option<f64>,
}

/// The data from which the reasons are derived.
pub(super) struct EntryEvidence<'a> {
    pub rules: &'a [ListedRule],
    pub diagnostics: &'a ListDiagnostics,
    pub similar: &'a [SimilarTitle],
}

impl EntryEvidence<'_> {
    pub fn explain_entries(&self, state: &CatalogState, document: DocumentIndex, length: usize) -> Vec<ExplainedEntry> {
        let recommender = state.recommender();
        let entries = recommender.recommend(&[document], &RecommendationQuery::with_limit(length.min(MAX_ENTRIES)));
        let describe = |entry: Recommendation| {
            let is_entry =
                |id: &str| state.find(id).is_some_and(|other| recommender.works().work_of(other) == entry.work);
            let find_neighbour = || self.diagnostics.neighbours.iter().find(|neighbour| neighbour.work == entry.work);
            let (why, weight) = match entry.reason {
                RecommendationReason::Pick => {
                    let rule =
                        self.rules.iter().find(|rule| rule.kind() == RuleKind::Pick && is_entry(rule.other_id()));
                    (
                        rule.map(|rule| EntryReason::Picked {
                            key_name: rule.by.clone(),
                            date: rule.date,
                            note: rule.note.clone(),
                        }),
                        None,
                    )
                }
                RecommendationReason::Tested(_) => match find_neighbour() {
                    Some(&NeighbourDiagnostics { count, predicted, weight, test: Some(_), .. })
                        if self.diagnostics.method == Method::Auto =>
                    {
                        (Some(EntryReason::AbovePopularity { session_count: count, predicted }), Some(weight))
                    }
                    Some(&NeighbourDiagnostics { count, test: Some(test), .. }) => {
                        (Some(EntryReason::Outlier { session_count: count, test }), None)
                    }
                    _ => (None, None),
                },
                RecommendationReason::Similar(_) => {
                    let title = self.similar.iter().find(|title| is_entry(&title.record.document_id));
                    (title.map(|title| EntryReason::Similar(title.why.clone())), None)
                }
            };
            ExplainedEntry {
                record: RecordSummary::new(state, entry.document),
                part: entry.reason.source(),
                why: why.unwrap_or(EntryReason::Outdated),
                weight,
            }
        };
        entries.into_iter().map(describe).collect()
    }
}
