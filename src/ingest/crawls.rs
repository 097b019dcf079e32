//! Detects crawlers that open records in id order, regardless of their user agent.

use std::cmp::Ordering;

use super::Visit;
use crate::base::index_vec::IndexVec;
use crate::catalog::{DocumentIds, DocumentIndex};

/// The minimum number of records in a crawl. People also open the volumes of a set in order, but seldom this many.
const MIN_CRAWL_LENGTH: usize = 8;
/// The fraction of a visit's steps that must go to a near id in one direction. Random order gives at most half.
const MIN_MONOTONIC_RATIO: f64 = 0.85;
/// Two ids are near if their numbers, or their ranks among the viewed ids, differ by at most these distances.
const MAX_NUMERIC_DISTANCE: u128 = 100;
const MAX_RANK_DISTANCE: u32 = 25;
/// With fewer ids, rank distances are too small to be informative.
const MIN_RANKED_IDS: usize = 500;

/// Detects visits that step through near ids in one direction.
pub struct CrawlDetector<'a> {
    pub(super) ids: &'a DocumentIds,
    ranks: Option<IndexVec<DocumentIndex, u32>>,
}

impl<'a> CrawlDetector<'a> {
    /// Uses only the numbers within ids. For small batches.
    pub fn numeric_only(ids: &'a DocumentIds) -> Self {
        Self { ids, ranks: None }
    }

    /// Also uses ranks, which detect neighbouring ids that are sparse or not numeric. For whole logs.
    pub fn with_ranks(ids: &'a DocumentIds) -> Self {
        let (mut sorted, mut ranks) = (ids.sorted_indexes(), IndexVec::filled(ids.len(), 0));
        sorted.sort_by_cached_key(|&document| ids.get(document).len());
        (0..).zip(sorted).for_each(|(rank, document)| ranks[document] = rank);
        Self { ids, ranks: (ids.len() >= MIN_RANKED_IDS).then_some(ranks) }
    }

    pub(super) fn is_crawl(&self, visit: &Visit) -> bool {
        if visit.view_spans.len() < MIN_CRAWL_LENGTH {
            return false;
        }
        let views: Vec<_> = visit.view_spans.iter().filter(|view_span| !view_span.from_widget).collect();
        let (mut up, mut down, steps) = (0, 0, views.len().saturating_sub(1));
        for (step_index, [earlier, later]) in views.array_windows().enumerate() {
            // Early exit, which most human visits take within a few steps.
            if ((up.max(down) + steps - step_index) as f64) < MIN_MONOTONIC_RATIO * steps as f64 {
                return false;
            }
            if let Some(direction) = self.compare_if_near(earlier.document, later.document) {
                // A log does not show the order within a second.
                let is_unordered = earlier.first == later.first;
                up += usize::from(is_unordered || direction.is_lt());
                down += usize::from(is_unordered || direction.is_gt());
            }
        }
        up.max(down) + 1 >= MIN_CRAWL_LENGTH && up.max(down) as f64 >= MIN_MONOTONIC_RATIO * steps as f64
    }

    /// Compares two ids, or returns `None` if they are not near.
    fn compare_if_near(&self, from: DocumentIndex, to: DocumentIndex) -> Option<Ordering> {
        let near_ranks = self.ranks.as_ref().filter(|ranks| ranks[from].abs_diff(ranks[to]) <= MAX_RANK_DISTANCE);
        near_ranks
            .map(|ranks| ranks[from].cmp(&ranks[to]))
            .or_else(|| compare_numbers_if_near(self.ids.get(from), self.ids.get(to)))
    }
}

fn compare_numbers_if_near<'a>(from: &'a str, to: &'a str) -> Option<Ordering> {
    // Alma ends every id with the library's number, and other systems with a fixed suffix.
    let suffix_length = from.bytes().rev().zip(to.bytes().rev()).take_while(|(a, b)| a == b).count();
    let split = |id: &'a str| {
        let id = id.get(..id.len() - suffix_length)?;
        let prefix = id.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((prefix, id[prefix.len()..].parse::<u128>().ok()?))
    };
    let ((prefix, from), (same_prefix, to)) = (split(from)?, split(to)?);
    (prefix == same_prefix && from.abs_diff(to) <= MAX_NUMERIC_DISTANCE).then(|| from.cmp(&to))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::index_vec::Idx;
    use crate::ingest::ViewSpan;

    fn is_crawl(ids: impl Iterator<Item = String>) -> bool {
        let ids: DocumentIds = ids.collect::<Vec<_>>().iter().map(String::as_str).collect();
        let view_spans: Vec<_> = DocumentIndex::range(ids.len())
            .map(|document| ViewSpan::from_view(0, document, document.index() as i64))
            .collect();
        CrawlDetector::numeric_only(&ids).is_crawl(&Visit { view_spans: &view_spans, end_time: 0 })
    }

    #[test]
    fn a_long_run_of_near_ids_is_a_crawl_and_a_set_of_volumes_is_not() {
        assert!(is_crawl((995..1_003).map(|number| number.to_string())));
        assert!(is_crawl((0..12).rev().map(|number| format!("b{}x", number * number))));
        assert!(is_crawl((0..9).map(|number| format!("99{}0205131", 3_781 + 7 * number))));
        assert!(!is_crawl((1..8).map(|number| number.to_string())));
        assert!(!is_crawl((0..20).map(|number| (number * 7_919).to_string())));
        assert!(!is_crawl([3, 9, 4, 12, 15, 2, 20, 21, 7, 30, 33, 35].iter().map(u32::to_string)));
    }
}
