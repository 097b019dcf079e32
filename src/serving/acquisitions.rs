//! The newest records.

use foldhash::HashSet;

use super::{CatalogCache, CatalogState};
use crate::base::day::DayRange;
use crate::catalog::DocumentIndex;
use crate::recommend::recommender::{RecommendationQuery, ScanLimit};

/// Records examined for each acquisition of the read lock. A filter may reject almost all of them.
const RECORDS_PER_LOCK: usize = 512;

impl CatalogCache {
    /// Returns the newest records of `period` that match `query`, one for each work, each converted by `describe`.
    pub fn select_acquisitions<T>(
        &self,
        period: DayRange,
        query: &RecommendationQuery,
        scan_limit: &ScanLimit,
        describe: impl Fn(&CatalogState, DocumentIndex) -> T,
    ) -> Vec<T> {
        let find_group = |state: &CatalogState, document| {
            state.grouping.look_alikes.first_of(state.recommender().works().work_of(document))
        };
        let mut used_groups: HashSet<_> =
            query.exclude.iter().map(|&document| find_group(&self.read(), document)).collect();
        let (mut found, mut cursor) = (Vec::new(), (period.last.add_days(1), DocumentIndex::default()));
        let mut permits = scan_limit.apply(std::iter::repeat(()));
        loop {
            let state = self.read();
            let mut acquisitions = state.browse_index.list_acquisitions(cursor);
            for _ in 0..RECORDS_PER_LOCK {
                let next = acquisitions.next().filter(|&(day, _)| day >= period.first && found.len() < query.limit);
                let Some((day, document)) = next.filter(|_| permits.next().is_some()) else { return found };
                cursor = (day, document);
                if state.visibility().resolve_candidate(document) == Ok(document)
                    && query.filter.matches(state.fields_of(document))
                    && used_groups.insert(find_group(&state, document))
                {
                    found.push(describe(&state, document));
                }
            }
        }
    }
}
