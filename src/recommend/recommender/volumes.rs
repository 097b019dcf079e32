//! Positions the volumes of a series within a list.

use super::{PROMINENT_COUNT, Recommendation, RecommendationQuery, Recommender, SeedItem, UsedWorks};
use crate::catalog::{DocumentIndex, Field};
use crate::recommend::coview::Method;
use crate::recommend::similar::SimilarityReason;
use crate::recommend::{RecommendationReason, SourceKind};

/// The number of works with the next volume's number that are considered.
const MAX_NEXT_CANDIDATES: usize = 8;

impl Recommender<'_> {
    /// Returns the entry for the volume that follows `document`, if one may be shown. Among several with that number,
    /// a tested one is preferred, and then one in the language of `document`.
    #[inline]
    pub(super) fn find_next_volume(
        self,
        document: DocumentIndex,
        seed: SeedItem,
        query: &RecommendationQuery,
        used: &UsedWorks,
    ) -> Option<Recommendation> {
        let to_entry = |&(listed, _): &_| {
            let reason = match self.coview.get(seed.work).find(|&(work, _)| work == listed) {
                Some((_, test)) => RecommendationReason::Tested(test),
                None => RecommendationReason::Similar(SimilarityReason::Series),
            };
            let edition = self.select_edition(seed, reason.source(), listed, &query.filter).ok()?;
            let work = self.works().work_of(edition);
            let is_available =
                self.is_enabled(reason.source(), query) && !used.contains(self.grouping, work, reason.source());
            is_available.then_some(Recommendation { document: edition, work, reason, is_next_in_series: true })
        };
        let get_language = |document| self.records.fields_of(document).get(Field::Language);
        let candidates = self.grouping.series.find_next_volumes(seed.work).iter().take(MAX_NEXT_CANDIDATES);
        candidates
            .filter_map(to_entry)
            .min_by_key(|entry| (entry.reason.source(), get_language(entry.document) != get_language(document)))
    }

    /// Moves or inserts `next_volume` at the start of its part, and sorts the other volumes of each series within the
    /// positions that they have. The list keeps at most `limit` entries.
    #[inline]
    pub(super) fn arrange_volumes(
        self,
        next_volume: Option<Recommendation>,
        entries: &mut Vec<Recommendation>,
        limit: usize,
    ) {
        if let Some(next_volume) = next_volume {
            self.promote_next_volume(next_volume, entries);
            entries.truncate(limit);
        }
        let locate = |(index, entry): (usize, &Recommendation)| {
            let (volumes, position) = self.grouping.series.find(entry.work)?;
            let source = entry.reason.source();
            let is_movable = source != SourceKind::Pick && self.may_reorder(source) && !entry.is_next_in_series;
            is_movable.then_some(((source, volumes[0].0), index, position))
        };
        let mut volumes: Vec<_> = entries.iter().enumerate().filter_map(locate).collect();
        volumes.sort_unstable();
        for series in volumes.chunk_by(|a, b| a.0 == b.0).filter(|series| series.len() > 1) {
            let mut ordered: Vec<_> = series.iter().map(|&(_, index, position)| (position, entries[index])).collect();
            ordered.sort_unstable_by_key(|&(position, _)| position);
            series.iter().zip(ordered).for_each(|(&(_, index, _), (_, entry))| entries[index] = entry);
        }
    }

    fn promote_next_volume(self, mut next_volume: Recommendation, entries: &mut Vec<Recommendation>) {
        let look_alikes = &self.grouping.look_alikes;
        let is_same =
            |entry: &Recommendation| look_alikes.first_of(entry.work) == look_alikes.first_of(next_volume.work);
        let listed = entries.iter().position(is_same);
        if let Some(index) = listed.filter(|&index| entries[index].reason.source() < SourceKind::Similar) {
            entries[index].is_next_in_series = true;
            next_volume = entries[index];
        }
        let source = next_volume.reason.source();
        if self.may_reorder(source) {
            listed.into_iter().for_each(|index| _ = entries.remove(index));
            let part_start = entries.partition_point(|entry| entry.reason.source() < source);
            entries.insert(part_start.min(PROMINENT_COUNT - 1), next_volume);
        }
    }

    /// The papers' methods keep the papers' order.
    fn may_reorder(self, source: SourceKind) -> bool {
        source != SourceKind::Tested || self.method == Method::Auto
    }
}
