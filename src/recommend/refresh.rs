//! Updates the grouping and the similar titles for a few changed records, without a rebuild.
//!
//! The pipeline's own stages run on a partial catalogue: the changed records, their candidates from the stored term
//! index, and everything that is grouped with either. Statistics of the whole catalogue come from the last rebuild.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::pipeline::compute_similar_lists;
use super::ranker::Ranker;
use super::similar::{SimilarSource, SimilarityReason, TermFrequencies};
use super::{GroupingLists, Label, ListBlock, Lists, RecommendationSettings};
use crate::base::index_vec::{Idx, IndexVec};
use crate::catalog::works::{self, VolumeStep, WorkGroups};
use crate::catalog::{DocumentIds, DocumentIndex, MatchRule, Record, RecordTable, WorkGrouping, WorkIndex};

/// Returns `documents` with every document that is grouped with them, sorted. Returns `None` beyond `max_count`.
pub fn close_over_groups(
    documents: impl IntoIterator<Item = DocumentIndex>,
    grouping: &WorkGrouping,
    max_count: usize,
) -> Option<Vec<DocumentIndex>> {
    /// Returns the members of the group of `work`, unless it was `expanded` before.
    fn expand<L: Copy>(groups: &WorkGroups<L>, work: WorkIndex, expanded: &mut HashSet<WorkIndex>) -> Vec<WorkIndex> {
        let group = groups.find(work).filter(|(members, _)| expanded.insert(members[0].0));
        group.map_or_default(|(members, _)| members.iter().map(|&(member, _)| member).collect())
    }
    let mut pending: Vec<_> = documents.into_iter().map(|document| grouping.editions.work_of(document)).collect();
    let [mut visited, mut look_alikes, mut homonyms, mut series] = Default::default();
    let mut closure = Vec::new();
    while let Some(work) = pending.pop() {
        if HashSet::insert(&mut visited, work) {
            closure.extend(grouping.editions.documents_of(work));
            pending.extend(expand(&grouping.look_alikes, work, &mut look_alikes));
            pending.extend(expand(&grouping.homonyms, work, &mut homonyms));
            pending.extend(expand(&grouping.series, work, &mut series));
        }
        if closure.len() > max_count {
            return None;
        }
    }
    closure.sort_unstable();
    Some(closure)
}

pub struct RefreshInput<'a> {
    /// The documents of the partial catalogue, sorted, and their ids and records.
    pub documents: &'a [DocumentIndex],
    pub ids: &'a HashMap<DocumentIndex, String>,
    pub records: HashMap<DocumentIndex, Record>,
    pub changed: &'a HashSet<DocumentIndex>,
    /// The rest is as stored. `similar` needs only the lists of `changed`.
    pub grouping: &'a WorkGrouping,
    pub grouping_lists: &'a GroupingLists,
    pub similar: &'a Lists<SimilarityReason>,
    pub views: &'a HashMap<WorkIndex, u32>,
    pub frequencies: &'a TermFrequencies,
    pub ranker: &'a Ranker,
    pub settings: RecommendationSettings,
}

/// The blocks that differ from the stored ones, with their indexes.
pub struct ChangedBlocks {
    pub editions: Vec<(usize, ListBlock<MatchRule>)>,
    pub look_alikes: Vec<(usize, ListBlock<()>)>,
    pub homonyms: Vec<(usize, ListBlock<()>)>,
    pub series: Vec<(usize, ListBlock<VolumeStep>)>,
    pub similar: Vec<(usize, ListBlock<SimilarityReason>)>,
}

/// Changes to lists of similar titles. Which blocks they alter is known only once the records have been grouped.
pub struct SimilarChanges {
    lists: BTreeMap<WorkIndex, Vec<(WorkIndex, SimilarityReason)>>,
    /// A list, and the entry to remove from it.
    removals: Vec<[WorkIndex; 2]>,
}

impl SimilarChanges {
    pub fn list_affected_works(&self) -> Vec<WorkIndex> {
        self.lists.keys().copied().chain(self.removals.iter().map(|&[work, _]| work)).collect()
    }

    /// `stored` must have the blocks of [`Self::list_affected_works`].
    pub fn into_blocks(mut self, stored: &Lists<SimilarityReason>) -> Vec<(usize, ListBlock<SimilarityReason>)> {
        for [work, removed] in self.removals {
            self.lists.entry(work).or_insert_with(|| stored.get(work).collect()).retain(|&(entry, _)| entry != removed);
        }
        stored.build_changed_blocks(self.lists)
    }
}

/// The blocks of similar titles are left empty, for the caller to build from the [`SimilarChanges`].
pub fn refresh_lists(mut input: RefreshInput) -> (ChangedBlocks, SimilarChanges) {
    let (ids, records) = (build_local_ids(&input), build_local_records(&mut input));
    let RefreshInput {
        documents,
        changed,
        grouping: stored,
        grouping_lists,
        similar,
        views,
        frequencies,
        ranker,
        settings,
        ..
    } = input;
    // Descending values reproduce the stored order of each work's editions.
    let mut edition_order = IndexVec::filled(documents.len(), 0);
    for work in documents.iter().map(|&document| WorkIndex::from_representative(document)) {
        let editions = if stored.editions.work_of(work.representative()) == work {
            stored.editions.editions_of(work)
        } else {
            &[]
        };
        for (rank, (edition, _)) in (1..).zip(editions.iter().rev()) {
            edition_order
                [DocumentIndex::new(documents.binary_search(edition).expect("the documents are closed over works"))] =
                rank;
        }
    }
    let grouping =
        works::group_records(&records, &ids, &edition_order, settings.group_editions, Some(stored.facts.clone()));

    let to_global = |local: WorkIndex| WorkIndex::from_representative(documents[local.index()]);
    let get_stored_work = |local: usize| stored.editions.work_of(documents[local]);
    let local_views =
        (0..documents.len()).map(|local| views.get(&get_stored_work(local)).copied().unwrap_or(0)).collect();
    let source =
        SimilarSource::new(&records, &ids, &grouping, &local_views, settings.protect_children, Some(frequencies));
    let seeds: HashSet<WorkIndex> = DocumentIndex::range(documents.len())
        .map(|document| (document.index(), grouping.editions.work_of(document)))
        .filter(|&(local, work)| {
            changed.contains(&documents[local]) || (work.index() == local && get_stored_work(local) != to_global(work))
        })
        .map(|(_, work)| work)
        .collect();
    let work_count = if settings.similar { documents.len() } else { 0 };
    let lists = compute_similar_lists(&source, &grouping, ranker, work_count, |work| seeds.contains(&work));
    let mut similar_changes =
        SimilarChanges { lists: map_lists(&lists, seeds.iter().copied(), to_global), removals: Vec::new() };

    // A work leaves the lists of the works with which it no longer has a tie.
    let mut search = source.new_search();
    for &seed in &seeds {
        search.set_seed(seed);
        for (other, _) in similar.get(to_global(seed)) {
            let local = documents.binary_search(&other.representative()).map(WorkIndex::new);
            if local.is_ok_and(|local| !search.has_tie(local)) {
                similar_changes.removals.push([other, to_global(seed)]);
            }
        }
    }

    let (local, all) = (GroupingLists::new(&grouping, documents.len()), || WorkIndex::range(documents.len()));
    let blocks = ChangedBlocks {
        editions: grouping_lists.editions.build_changed_blocks(map_lists(&local.editions, all(), to_global)),
        look_alikes: grouping_lists.look_alikes.build_changed_blocks(map_lists(&local.look_alikes, all(), to_global)),
        homonyms: grouping_lists.homonyms.build_changed_blocks(map_lists(&local.homonyms, all(), to_global)),
        series: grouping_lists.series.build_changed_blocks(map_lists(&local.series, all(), to_global)),
        similar: Vec::new(),
    };
    (blocks, similar_changes)
}

/// The edition with the lowest id represents a work, and the co-view lists are stored under it. A prefix therefore
/// sorts the present representatives first.
fn build_local_ids(input: &RefreshInput) -> DocumentIds {
    let format_id = |document: &DocumentIndex| {
        let work = input.grouping.editions.work_of(*document);
        let may_join_another = input.changed.contains(document) && input.grouping.editions.editions_of(work).is_empty();
        let prefix = if work.representative() == *document && !may_join_another { '0' } else { '1' };
        format!("{prefix}{}", input.ids.get(document).map_or("", String::as_str))
    };
    input.documents.iter().map(format_id).collect::<Vec<_>>().iter().map(String::as_str).collect()
}

fn build_local_records(input: &mut RefreshInput) -> RecordTable {
    let mut records = RecordTable::default();
    for (local, document) in DocumentIndex::range(input.documents.len()).zip(input.documents) {
        // A merged record takes no part in the grouping, and its successor may be outside the partial catalogue.
        records.set(
            local,
            input.records.remove(document).filter(|record| record.status.merged_into.is_none()).unwrap_or_default(),
        );
    }
    records
}

/// Returns the `lists` of `works`, with every index passed through `map_work`.
fn map_lists<L: Label>(
    lists: &Lists<L>,
    works: impl Iterator<Item = WorkIndex>,
    map_work: impl Fn(WorkIndex) -> WorkIndex,
) -> BTreeMap<WorkIndex, Vec<(WorkIndex, L)>> {
    works
        .map(|work| (map_work(work), lists.get(work).map(|(entry, label)| (map_work(entry), label)).collect()))
        .collect()
}
