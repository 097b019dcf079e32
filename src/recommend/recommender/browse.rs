//! The lists that follow from the records alone: a record's series, its other editions and its shelf.

use std::cell::Cell;
use std::collections::VecDeque;

use super::{RecommendationQuery, Recommender, SeedItem, UsedWorks};
use crate::catalog::{BrowseIndex, DocumentIndex, WorkIndex};
use crate::recommend::SourceKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordList {
    Series,
    Editions,
    Shelf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BrowseEntry {
    pub document: DocumentIndex,
    /// It stands for the record that the list was made for.
    pub is_current: bool,
    pub is_next_in_series: bool,
}

impl From<DocumentIndex> for BrowseEntry {
    fn from(document: DocumentIndex) -> Self {
        Self { document, is_current: false, is_next_in_series: false }
    }
}

/// Bounds the candidates that a list examines, since a filter may reject nearly all of them.
pub struct ScanLimit {
    max_count: usize,
    is_reached: Cell<bool>,
}

impl ScanLimit {
    pub fn new(max_count: usize) -> Self {
        Self { max_count, is_reached: Cell::new(false) }
    }

    /// Whether an iterator from [`Self::apply`] was cut short.
    pub fn is_reached(&self) -> bool {
        self.is_reached.get()
    }

    pub fn apply<T>(&self, candidates: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        candidates.enumerate().map_while(|(index, candidate)| {
            self.is_reached.update(|is_reached| is_reached || index >= self.max_count);
            (index < self.max_count).then_some(candidate)
        })
    }
}

impl Recommender<'_> {
    /// Returns `list` for `document`, under the same rules as its similar titles. It is empty for a hidden document.
    pub fn browse(
        self,
        list: RecordList,
        document: DocumentIndex,
        index: &BrowseIndex,
        query: &RecommendationQuery,
        scan_limit: &ScanLimit,
    ) -> Vec<BrowseEntry> {
        let Ok(seed) = self.resolve_seed(document) else { return Vec::new() };
        let (document, works) = (self.records.visibility.successor(document), self.works());
        let mut used = UsedWorks::with_capacity(query.exclude.len() + query.limit.min(32));
        query.exclude.iter().for_each(|&excluded| used.add(self.grouping, works.work_of(excluded)));
        // A merged record's successor is listed in its own right.
        let is_shown = |&other: &DocumentIndex| {
            self.records.visibility.resolve_candidate(other) == Ok(other)
                && self.check_edition(seed, SourceKind::Similar, other, &query.filter).is_ok()
        };
        match list {
            RecordList::Editions if used.contains(self.grouping, seed.work, SourceKind::Similar) => Vec::new(),
            RecordList::Editions => {
                let others = scan_limit.apply(works.editions_of(seed.work)).filter(|&other| other != document);
                others.filter(is_shown).take(query.limit).map(BrowseEntry::from).collect()
            }
            RecordList::Shelf => index
                .find_shelf_neighbours(document, self.records.fields_of(document))
                .map_or_default(|(before, after)| {
                    let current = Some(document).filter(is_shown);
                    let (before, after) =
                        (scan_limit.apply(before).filter(is_shown), scan_limit.apply(after).filter(is_shown));
                    self.select_around(seed, current, before, after, used, query.limit)
                }),
            RecordList::Series => self.grouping.series.find(seed.work).map_or_default(|(volumes, position)| {
                let select = |&(work, _): &(WorkIndex, _)| {
                    self.select_edition(seed, SourceKind::Similar, work, &query.filter).ok()
                };
                let current = Some(document).filter(is_shown).or_else(|| select(&volumes[position]));
                let before = scan_limit.apply(volumes[..position].iter().rev()).filter_map(select);
                let after = scan_limit.apply(volumes[position + 1..].iter()).filter_map(select);
                let mut entries = self.select_around(seed, current, before, after, used, query.limit);
                let next_volumes = self.grouping.series.find_next_volumes(seed.work);
                let is_next = |entry: &&mut BrowseEntry| {
                    next_volumes.iter().any(|&(work, _)| work == works.work_of(entry.document))
                };
                if let Some(entry) = entries.iter_mut().find(is_next) {
                    entry.is_next_in_series = true;
                }
                entries
            }),
        }
    }

    /// Returns `current` between the nearest documents of `before` and `after`, with one document for each work.
    fn select_around(
        self,
        seed: SeedItem,
        current: Option<DocumentIndex>,
        before: impl Iterator<Item = DocumentIndex>,
        after: impl Iterator<Item = DocumentIndex>,
        mut used: UsedWorks,
        limit: usize,
    ) -> Vec<BrowseEntry> {
        let is_excluded = !used.try_add(self.grouping, seed.work, SourceKind::Similar);
        let current =
            current.filter(|_| !is_excluded).map(|document| BrowseEntry { is_current: true, ..document.into() });
        let (mut entries, mut before, mut after) = (VecDeque::from_iter(current), before.fuse(), after.fuse());
        let mut is_new =
            |&other: &DocumentIndex| used.try_add(self.grouping, self.works().work_of(other), SourceKind::Similar);
        while entries.len() < limit {
            let later = after.find(&mut is_new);
            entries.extend(later.map(BrowseEntry::from));
            let earlier = if entries.len() < limit { before.find(&mut is_new) } else { None };
            match earlier {
                Some(document) => entries.push_front(document.into()),
                None if later.is_none() => break,
                None => {}
            }
        }
        entries.into()
    }
}
