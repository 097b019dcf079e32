//! Popular and rising works with their counts, which only staff see.

use serde::Serialize;
use utoipa::ToSchema;

use super::record_summary::RecordSummary;
use crate::base::cpu::run_blocking;
use crate::base::day::DayRange;
use crate::recommend::recommender::RecommendationQuery;
use crate::recommend::trends::{Trend, TrendEntry};
use crate::serving::{CatalogCache, CatalogState, HiddenWorks};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = TrendLine)]
pub struct TrendRow {
    #[serde(flatten)]
    pub record: RecordSummary,
    /// The visits to any edition.
    pub visits: u32,
    /// For a rising work: the visits that its earlier share would give. Null if it is new.
    pub expected: Option<f32>,
}

/// What to say in the place of each list, if it is empty.
pub struct EmptyTrendReasons {
    pub popular: &'static str,
    pub rising: &'static str,
}

impl EmptyTrendReasons {
    pub fn new(cache: &CatalogCache, period: DayRange, is_filtered: bool) -> Self {
        let (popular, rising) = match is_filtered {
            true => (
                "No work that matches these filters has had ten visits in this period.",
                "No work that matches these filters has risen by more than chance would explain.",
            ),
            false => {
                ("No work has had ten visits in this period.", "No work has risen by more than chance would explain.")
            }
        };
        let has_earlier_visits = cache.first_day().is_some_and(|day| day < period.first);
        Self {
            popular,
            rising: if has_earlier_visits {
                rising
            } else {
                "There are no visits before this period, so there is nothing to compare it with."
            },
        }
    }
}

/// Returns the most viewed works of `period` and the rising ones.
pub async fn rank_trends(
    cache: &CatalogCache,
    period: DayRange,
    query: &RecommendationQuery,
    hidden_works: HiddenWorks,
) -> [Vec<TrendRow>; 2] {
    let trend_cache = cache.trend_cache();
    let trends = run_blocking(move || trend_cache.get_or_rank(period)).await;
    let to_row = |state: &CatalogState, document, TrendEntry { visits, expected, .. }| TrendRow {
        record: RecordSummary::new(state, document),
        visits,
        expected,
    };
    [trends.most_viewed(), trends.ranking(Trend::Rising)]
        .map(|ranking| cache.select_trending(ranking, query, hidden_works, to_row))
}
