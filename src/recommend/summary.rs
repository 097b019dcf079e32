//! The statistics of a recomputation, for the dashboard and the metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Baskets;
use super::RecommendationReason;
use super::coview::{LsdFitCounts, SignificanceTest};
use super::recommender::{RecommendationQuery, Recommender};
use crate::base::format::compute_ratio;
use crate::base::index_vec::IndexVec;
use crate::catalog::WorkIndex;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = Summary)]
pub struct RecomputeSummary {
    pub baskets: u64,
    /// Baskets larger than `max_basket`. The other figures exclude them.
    pub baskets_set_aside: u64,
    pub views: u64,
    pub documents_viewed: u64,
    pub lists: u64,
    /// Views of documents that have a list.
    pub views_covered: u64,
    /// Each list counts for the test that found its first entry.
    pub lists_by_test: BTreeMap<SignificanceTest, u64>,
    pub lsd_models: LsdFitCounts,
}

impl RecomputeSummary {
    pub fn new(
        baskets: &Baskets<WorkIndex>,
        views: &IndexVec<WorkIndex, u32>,
        max_basket: u32,
        recommender: Recommender,
    ) -> Self {
        let mut summary =
            Self { lists_by_test: SignificanceTest::ALL.iter().map(|&test| (test, 0)).collect(), ..Self::default() };
        summary.baskets = baskets.iter().filter(|basket| basket.len() <= max_basket as usize).count() as u64;
        summary.baskets_set_aside = baskets.len() as u64 - summary.baskets;
        for (work, &views) in views.iter_enumerated().filter(|&(_, &views)| views > 0) {
            summary.documents_viewed += 1;
            summary.views += u64::from(views);
            if let Some(RecommendationReason::Tested(test)) =
                find_first_reason(recommender, work, &RecommendationQuery::coview_only(1))
            {
                summary.lists += 1;
                summary.views_covered += u64::from(views);
                *summary.lists_by_test.entry(test).or_default() += 1;
            }
        }
        summary
    }

    pub fn title_coverage(&self) -> Option<f64> {
        compute_ratio(self.lists as f64, self.documents_viewed as f64)
    }

    pub fn view_coverage(&self) -> Option<f64> {
        compute_ratio(self.views_covered as f64, self.views as f64)
    }
}

fn find_first_reason(
    recommender: Recommender,
    work: WorkIndex,
    query: &RecommendationQuery,
) -> Option<RecommendationReason> {
    if !query.include_similar && recommender.coview.get(work).len() == 0 {
        return None;
    }
    let edition = recommender.works().editions_of(work).find(|&edition| recommender.resolve_seed(edition).is_ok())?;
    recommender.recommend(&[edition], query).first().map(|entry| entry.reason)
}
