//! The source of similar titles: an index over all works, which yields candidates for each.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::indexed_editions;
use super::search::{InvertedIndex, Overlap, SearchLimits, Searcher};
use super::stored_index::TermShardWriter;
use super::terms::{TermKind, for_each_term};
use super::tie::{Strictness, find_tie};
use super::vectors::{TermBuffer, TermFrequencies, TermVectors};
use crate::base::index_vec::IndexVec;
use crate::base::prefetch::prefetch;
use crate::catalog::{
    Audience, DocumentIds, ExclusionReason, Field, RecordFields, RecordTable, WorkGrouping, WorkIndex, WorkResolver,
};
use crate::recommend::ranker::{Candidate, SimilarEvidence, WorkFeatures};

/// The number of neighbouring volumes that are candidates, whatever their terms.
const NEIGHBOUR_VOLUME_COUNT: usize = 6;
/// The number of works that are added to a shortlist that has only one author.
const OTHER_AUTHORS_SHORTLIST_SIZE: usize = 8;
/// The number of postings of each index that are stored for a term.
const STORED_POSTING_COUNT: usize = 32;

#[derive(Clone, Copy)]
struct IndexedWork {
    work: WorkIndex,
    features: WorkFeatures,
    /// Its candidates are restricted to those that suit children.
    is_protected: bool,
    /// Some edition may be shown on a children's record.
    suits_children: bool,
    /// It has a title, and the catalogue still has it.
    is_searchable: bool,
}

pub struct SimilarSource<'g> {
    grouping: &'g WorkGrouping,
    /// These three hold every work that has a record, the most viewed first.
    work_indexes: Vec<WorkIndex>,
    works: Vec<IndexedWork>,
    vectors: TermVectors,
    /// Each work's index in those three.
    indexes: IndexVec<WorkIndex, Option<u32>>,
    limits: SearchLimits,
    full_index: InvertedIndex,
    children_index: InvertedIndex,
}

impl<'g> SimilarSource<'g> {
    /// With `protect_children`, a children's record is compared only with records for children or young adults.
    /// `catalog_frequencies` is needed if `records` are only a part of the catalogue.
    pub fn new(
        records: &RecordTable,
        ids: &DocumentIds,
        grouping: &'g WorkGrouping,
        views: &IndexVec<WorkIndex, u32>,
        protect_children: bool,
        catalog_frequencies: Option<&TermFrequencies>,
    ) -> Self {
        let works = WorkResolver { visibility: &records.visibility, editions: &grouping.editions };
        let has_metadata =
            |work| indexed_editions(works, work).any(|edition| *records.fields_of(edition) != RecordFields::default());
        let documents = if records.fields.is_empty() { Vec::new() } else { ids.sorted_indexes() };
        let mut order: Vec<WorkIndex> = documents
            .into_par_iter()
            .map(WorkIndex::from_representative)
            .filter(|&work| works.work_of(work.representative()) == work && has_metadata(work))
            .collect();
        order.par_sort_by_cached_key(|&work| Reverse(views[work]));
        let describe = |&work: &WorkIndex| describe_work(records, grouping, work, views[work], protect_children);
        let indexed: Vec<_> = order.par_iter().map(describe).collect();

        let extract = |&work: &WorkIndex, buffer: &mut TermBuffer| {
            for edition in indexed_editions(works, work) {
                for_each_term(records.fields_of(edition), &grouping.facts.publisher_series, |term| buffer.push(term));
            }
        };
        let limits = SearchLimits::for_catalog(catalog_frequencies.map_or(order.len(), |catalog| catalog.work_count));
        let vectors = TermVectors::new(&order, extract, limits.summary_term_count, catalog_frequencies);
        let build_index = |children_only: bool| {
            let members = (0..)
                .zip(&indexed)
                .filter(move |(_, work)| work.is_searchable && (work.suits_children || !children_only));
            InvertedIndex::new(&vectors, members.map(|(index, _)| index), limits)
        };
        let (full_index, children_index) = rayon::join(|| build_index(false), || build_index(true));
        let mut indexes = IndexVec::default();
        (0..).zip(&order).for_each(|(index, &work)| *indexes.get_or_grow(work) = Some(index));
        Self { grouping, work_indexes: order, works: indexed, vectors, indexes, limits, full_index, children_index }
    }

    pub fn new_search(&self) -> SimilarSearch<'_> {
        let searcher = Searcher::new(&self.vectors, self.works.len(), self.limits);
        SimilarSearch { source: self, searcher, seed_index: None, shortlist: Vec::new() }
    }

    pub fn work_count(&self) -> usize {
        self.works.len()
    }

    /// Returns the stored form of the index, in `shard_count` shards.
    pub fn to_shards(&self, shard_count: usize) -> Vec<Vec<u8>> {
        let (mut writer, mut postings) = (TermShardWriter::new(shard_count), Vec::new());
        for (term, entry) in self.vectors.dictionary.iter().enumerate() {
            let indexes =
                [&self.full_index, &self.children_index].map(|index| index.get(term).iter().take(STORED_POSTING_COUNT));
            // A term of one work is in no vector, but a new record may be the second to have it.
            let only_index = (entry.frequency == 1).then_some(entry.first_work_index);
            postings.clear();
            postings.extend(
                indexes
                    .into_iter()
                    .flatten()
                    .map(|&(index, _)| index)
                    .chain(only_index)
                    .map(|index| self.work_indexes[index as usize]),
            );
            postings.sort_unstable();
            postings.dedup();
            writer.add(entry.key, entry.frequency, &postings);
        }
        writer.into_shards()
    }

    fn find_index(&self, work: WorkIndex) -> Option<u32> {
        self.indexes.get(work).copied().flatten()
    }
}

/// Compares works with one seed at a time. Each thread needs one.
pub struct SimilarSearch<'s> {
    source: &'s SimilarSource<'s>,
    searcher: Searcher<'s>,
    /// `None` if the seed has no record.
    seed_index: Option<u32>,
    shortlist: Vec<u32>,
}

impl SimilarSearch<'_> {
    /// Returns the features of `seed`, unless it has no record.
    pub fn set_seed(&mut self, seed: WorkIndex) -> Option<WorkFeatures> {
        self.seed_index = self.source.find_index(seed);
        self.searcher.set_seed(self.seed_index?);
        Some(self.source.works[self.seed_index? as usize].features)
    }

    /// Returns the features of `work` and what it shares with the seed, unless it has no record.
    pub fn compare(&self, work: WorkIndex) -> Option<(WorkFeatures, Overlap)> {
        let index = self.source.find_index(work)?;
        let overlap = self.seed_index.map_or_default(|seed_index| self.compare_indexed(seed_index, index));
        Some((self.source.works[index as usize].features, overlap))
    }

    /// Whether `work` shares enough with the seed to be among its similar titles.
    pub fn has_tie(&self, work: WorkIndex) -> bool {
        let seed = self.seed_index.map(|index| &self.source.works[index as usize].features);
        seed.zip(self.compare(work))
            .is_some_and(|(seed, (other, overlap))| find_tie(seed, &other, &overlap, Strictness::LastResort).is_some())
    }

    #[inline]
    fn compare_indexed(&self, seed_index: u32, index: u32) -> Overlap {
        let mut overlap = self.searcher.compare(index);
        let [seed, other] = [seed_index, index].map(|index| &self.source.works[index as usize].features);
        if seed.has_homonym_author(other) {
            overlap.remove(TermKind::Author);
        }
        overlap
    }

    /// Replaces `candidates` with those of the seed, in no particular order.
    pub fn find_candidates(&mut self, candidates: &mut Vec<Candidate<SimilarEvidence>>) {
        candidates.clear();
        let (source, Some(seed_index)) = (self.source, self.seed_index) else { return };
        let seed = &source.works[seed_index as usize];
        let index = if seed.is_protected { &source.children_index } else { &source.full_index };
        self.searcher.search(index, source.limits.shortlist_size, |index| index != seed_index, &mut self.shortlist);
        let is_truncated = self.shortlist.len() == source.limits.shortlist_size;
        let series = &source.grouping.series;
        let next_volumes = series.find_next_volumes(seed.work).iter().take(1).map(|&(work, _)| work);
        for volume in next_volumes.chain(series.list_neighbours(seed.work, NEIGHBOUR_VOLUME_COUNT)) {
            let is_eligible = |&index: &u32| {
                let work = &source.works[index as usize];
                work.is_searchable && (work.suits_children || !seed.is_protected) && !self.shortlist.contains(&index)
            };
            let index = source.find_index(volume).filter(is_eligible);
            self.shortlist.extend(index);
        }
        self.append_shortlist(seed_index, Strictness::Normal, candidates);
        if candidates.is_empty() {
            self.append_shortlist(seed_index, Strictness::LastResort, candidates);
        }

        // The recommender can limit one author's share only if it has other candidates.
        let author = candidates.first().and_then(|candidate| candidate.evidence.features.author);
        if is_truncated
            && author.is_some()
            && candidates.iter().all(|candidate| candidate.evidence.features.author == author)
        {
            let is_eligible =
                |index: u32| index != seed_index && source.works[index as usize].features.author != author;
            self.searcher.search(index, OTHER_AUTHORS_SHORTLIST_SIZE, is_eligible, &mut self.shortlist);
            self.append_shortlist(seed_index, Strictness::Normal, candidates);
        }
    }

    #[inline]
    fn append_shortlist(
        &self,
        seed_index: u32,
        strictness: Strictness,
        candidates: &mut Vec<Candidate<SimilarEvidence>>,
    ) {
        let seed = &self.source.works[seed_index as usize].features;
        self.shortlist.iter().for_each(|&index| prefetch(&self.source.works[index as usize]));
        candidates.extend(self.shortlist.iter().filter_map(|&index| {
            let IndexedWork { work, features, .. } = self.source.works[index as usize];
            let overlap = self.compare_indexed(seed_index, index);
            let reason = find_tie(seed, &features, &overlap, strictness)?;
            let evidence = SimilarEvidence { reason, overlap, features, popularity_rank: index };
            (features.look_alike_group != seed.look_alike_group).then_some(Candidate { work, evidence })
        }));
    }
}

fn describe_work(
    records: &RecordTable,
    grouping: &WorkGrouping,
    work: WorkIndex,
    views: u32,
    protect_children: bool,
) -> IndexedWork {
    let works = WorkResolver { visibility: &records.visibility, editions: &grouping.editions };
    let shown = works.find_best_edition(work, |_| Ok(()));
    let fields = records.fields_of(shown.unwrap_or(work.representative()));
    let mut audiences = works.editions_of(work).map(|edition| records.fields_of(edition).audience());
    IndexedWork {
        work,
        features: WorkFeatures::new(work, fields, grouping).with_views(views),
        is_protected: protect_children && audiences.clone().any(|audience| audience == Some(Audience::Children)),
        suits_children: audiences.any(|audience| Audience::Children.allows(audience)),
        // Lifting a suppression takes effect at once, so a suppressed work stays on the lists.
        is_searchable: fields.get(Field::Title).is_some() && matches!(shown, Ok(_) | Err(ExclusionReason::Suppressed)),
    }
}
