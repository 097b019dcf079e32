//! Popular and rising works. A period is ranked on first use, and cached until a recomputation changes the visits.

use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashSet;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{CatalogCache, CatalogState};
use crate::base::day::{Day, DayRange};
use crate::base::index_vec::Idx;
use crate::catalog::{DocumentIndex, ExclusionReason};
use crate::recommend::recommender::RecommendationQuery;
use crate::recommend::trends::{Timeline, TrendEntry, TrendRankings};

/// The cache holds at least this many periods, and up to [`MAX_WEIGHT_PER_PERIOD`] times as many short rankings.
const MIN_CACHED_PERIODS: u64 = 8;
const MAX_WEIGHT_PER_PERIOD: u64 = 32;
const ENTRIES_PER_WEIGHT: usize = 1_024;
/// Works examined for each acquisition of the read lock. A filter may reject almost all of them.
const WORKS_PER_LOCK: usize = 512;

#[derive(Debug)]
pub struct TrendCache {
    pub(super) timeline: Timeline,
    /// Its eviction policy keeps often-read periods while a client scans through others.
    rankings: Cache<DayRange, Arc<TrendRankings>, EntryCountWeighter, foldhash::fast::RandomState>,
}

#[derive(Clone)]
struct EntryCountWeighter;

impl Weighter<DayRange, Arc<TrendRankings>> for EntryCountWeighter {
    fn weight(&self, _: &DayRange, trends: &Arc<TrendRankings>) -> u64 {
        (1 + (trends.entry_count() / ENTRIES_PER_WEIGHT) as u64).min(MAX_WEIGHT_PER_PERIOD)
    }
}

impl Default for TrendCache {
    fn default() -> Self {
        Self::new(Timeline::default())
    }
}

impl TrendCache {
    pub(super) fn new(timeline: Timeline) -> Self {
        let (capacity, hasher) = (MIN_CACHED_PERIODS * MAX_WEIGHT_PER_PERIOD, Default::default());
        Self { timeline, rankings: Cache::with(32, capacity, EntryCountWeighter, hasher, Default::default()) }
    }

    pub fn get(&self, period: DayRange) -> Option<Arc<TrendRankings>> {
        self.rankings.get(&self.clamp_period(period))
    }

    /// Blocks while the period is ranked, unless it is cached.
    pub fn get_or_rank(&self, period: DayRange) -> Arc<TrendRankings> {
        let period = self.clamp_period(period);
        let rank = || Ok::<_, Infallible>(Arc::new(TrendRankings::new(&self.timeline, period)));
        let Ok(trends) = self.rankings.get_or_insert_with(&period, rank);
        trends
    }

    /// All periods that start before the first visit have the same rankings.
    fn clamp_period(&self, period: DayRange) -> DayRange {
        let first_day = self.timeline.first_day().unwrap_or(period.last);
        DayRange { first: first_day.clamp(period.first, period.last), ..period }
    }
}

/// What to do with a ranked work that has no edition which may be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HiddenWorks {
    Skip,
    /// For reports, which describe the past.
    Keep,
}

impl CatalogCache {
    /// The first day that has a visit.
    pub fn first_day(&self) -> Option<Day> {
        self.read().trends.timeline.first_day()
    }

    /// The last day that has a visit.
    pub fn last_day(&self) -> Option<Day> {
        self.read().trends.timeline.last_day()
    }

    pub fn trend_cache(&self) -> Arc<TrendCache> {
        self.read().trends.clone()
    }

    /// Returns the first works of `ranking` that match `query`, each converted by `describe` from its best edition.
    pub fn select_trending<T>(
        &self,
        ranking: &[TrendEntry],
        query: &RecommendationQuery,
        hidden_works: HiddenWorks,
        describe: impl Fn(&CatalogState, DocumentIndex, TrendEntry) -> T,
    ) -> Vec<T> {
        let mut used_works: HashSet<_> = {
            let state = self.read();
            query.exclude.iter().map(|&document| state.recommender().works().work_of(document)).collect()
        };
        let mut found = Vec::new();
        for chunk in ranking.chunks(WORKS_PER_LOCK) {
            let state = self.read();
            let works = state.recommender().works();
            let check = |edition| query.filter.matches(state.fields_of(edition)).ok_or(ExclusionReason::Filtered);
            // After a restore, the cache can have fewer documents than when the works were ranked.
            for &trending in chunk.iter().filter(|trending| trending.work.index() < state.ids().len()) {
                let fallback = || {
                    let edition = works.editions_of(trending.work).next().filter(|_| hidden_works == HiddenWorks::Keep);
                    edition.map(|edition| state.visibility().successor(edition))
                };
                if let Some(edition) = works.find_best_edition(trending.work, check).ok().or_else(fallback)
                    && used_works.insert(works.work_of(edition))
                {
                    found.push(describe(&state, edition, trending));
                    if found.len() == query.limit {
                        return found;
                    }
                }
            }
        }
        found
    }
}
