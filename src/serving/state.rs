//! One catalogue's lists and records in memory.

use std::sync::{Arc, LazyLock};

use super::trends::TrendCache;
use crate::base::index_vec::IndexVec;
use crate::base::strings::Interner;
use crate::catalog::search::PrefixBloomFilter;
use crate::catalog::{
    BrowseIndex, DocumentIds, DocumentIndex, RecordFields, RecordTable, Rule, RuleIndex, Visibility, WorkGrouping,
};
use crate::recommend::coview::{Method, SignificanceTest};
use crate::recommend::recommender::Recommender;
use crate::recommend::similar::SimilarityReason;
use crate::recommend::{Lists, RecommendationSettings};
use crate::store::RecomputeRun;

#[derive(Debug, Default)]
pub struct CatalogState {
    pub(super) ids: Interner<DocumentIndex>,
    /// With the fields of [`Field::SERVED`](crate::catalog::Field::SERVED).
    pub(super) records: RecordTable,
    pub(super) bloom_filters: IndexVec<DocumentIndex, PrefixBloomFilter>,
    pub(super) browse_index: BrowseIndex,
    /// The rules as stored. `records.rules` indexes them by work.
    pub(super) rules: Vec<Rule>,
    pub(super) trends: Arc<TrendCache>,
    pub(super) grouping: Arc<WorkGrouping>,
    pub(super) similar: Lists<SimilarityReason>,
    pub(super) settings: RecommendationSettings,
    pub(super) method: Method,
    pub(super) coview: Lists<SignificanceTest>,
    pub(super) last_run: Option<RecomputeRun>,
    /// The current setting, which may be higher than in the last recomputation.
    pub(super) support_floor: u32,
}

impl CatalogState {
    pub fn ids(&self) -> &DocumentIds {
        self.ids.strings()
    }

    pub fn find(&self, id: &str) -> Option<DocumentIndex> {
        self.ids.find(id)
    }

    pub fn fields_of(&self, document: DocumentIndex) -> &RecordFields {
        self.records.fields_of(document)
    }

    pub fn visibility(&self) -> &Visibility {
        &self.records.visibility
    }

    pub fn browse_index(&self) -> &BrowseIndex {
        &self.browse_index
    }

    /// Returns a handle for computations that are too long to hold the lock.
    pub fn shared_grouping(&self) -> Arc<WorkGrouping> {
        self.grouping.clone()
    }

    pub fn last_run(&self) -> Option<&RecomputeRun> {
        self.last_run.as_ref()
    }

    /// Whether `support_floor` was raised after the last recomputation. The co-view lists are then withheld until the
    /// next.
    pub fn is_withheld(&self) -> bool {
        self.last_run.as_ref().is_some_and(|run| run.support_floor < self.support_floor)
    }

    /// Rebuilds the rule index. Call it whenever rules, merges or editions have changed.
    pub(super) fn index_rules(&mut self) {
        let works = self.recommender().works();
        self.records.rules = RuleIndex::new(&self.rules, |document| works.work_of(document));
    }

    pub fn recommender(&self) -> Recommender<'_> {
        static EMPTY: LazyLock<Lists<SignificanceTest>> = LazyLock::new(Lists::default);
        let coview = if self.is_withheld() { &EMPTY } else { &self.coview };
        let Self { records, grouping, similar, settings, method, .. } = self;
        Recommender { ids: self.ids(), records, grouping, coview, similar, settings: *settings, method: *method }
    }
}
