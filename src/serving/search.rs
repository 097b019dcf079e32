//! Keyword search over the cached records. It is CPU-bound, so requests run it on the blocking pool.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::CatalogCache;
use crate::base::index_vec::Idx;
use crate::catalog::search::{MatchRank, SearchQuery};
use crate::catalog::{DocumentIndex, RecordFields};

/// The number of documents scanned per acquisition of the read lock.
const DOCUMENTS_PER_LOCK: usize = 2_048;

impl CatalogCache {
    /// Calls `on_record` with the fields of about `count` evenly spaced records that may be shown.
    pub fn for_each_sampled_record(&self, count: usize, mut on_record: impl FnMut(&RecordFields)) {
        let document_count = self.read().ids().len();
        for document in DocumentIndex::range(document_count).step_by(document_count.div_ceil(count).max(1)) {
            let state = self.read();
            if state.visibility().resolve_candidate(document).is_ok() {
                on_record(state.fields_of(document));
            }
        }
    }

    /// Returns the `limit` documents whose title and author best match `query`, and the total match count. Both omit
    /// `excluded`.
    pub fn search(
        &self,
        query: &SearchQuery,
        excluded: Option<DocumentIndex>,
        limit: usize,
    ) -> (Vec<DocumentIndex>, usize) {
        type TopMatches = (BinaryHeap<(MatchRank, DocumentIndex)>, usize);
        let keep = |best: &mut BinaryHeap<_>, found| {
            if best.len() < limit {
                best.push(found);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| found < **worst) {
                *worst = found;
            }
        };
        let scan = |(mut best, mut matches): TopMatches, chunk_index: usize| {
            let state = self.read();
            let bloom_filters =
                state.bloom_filters.iter().enumerate().skip(chunk_index * DOCUMENTS_PER_LOCK).take(DOCUMENTS_PER_LOCK);
            for document in bloom_filters
                .filter(|&(_, &bloom_filter)| query.may_match(bloom_filter))
                .map(|(index, _)| DocumentIndex::new(index))
            {
                if let Some(rank) = query.rank_record(state.fields_of(document))
                    && Some(document) != excluded
                {
                    keep(&mut best, (rank, document));
                    matches += 1;
                }
            }
            (best, matches)
        };
        let join = |(mut best, matches): TopMatches, (other, more): TopMatches| {
            other.into_iter().for_each(|found| keep(&mut best, found));
            (best, matches + more)
        };
        let chunk_count = self.read().bloom_filters.len().div_ceil(DOCUMENTS_PER_LOCK);
        let (best, matches) =
            (0..chunk_count).into_par_iter().fold(TopMatches::default, scan).reduce(TopMatches::default, join);
        (best.into_sorted_vec().into_iter().map(|(_, document)| document).collect(), matches)
    }
}
