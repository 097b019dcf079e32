//! The records in the order of the shelf, and of their acquisition.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use compact_str::CompactString;

use super::shelf_order::build_shelf_key;
use super::{DocumentIndex, Field, RecordFields};
use crate::base::day::Day;

/// A record's day of acquisition. The index orders the records of one day.
pub type Acquisition = (Day, DocumentIndex);

#[derive(Debug, Default)]
pub struct BrowseIndex {
    by_shelf: BTreeSet<(CompactString, DocumentIndex)>,
    by_acquisition: BTreeSet<Acquisition>,
}

impl BrowseIndex {
    /// Call it whenever the fields of `document` change from `old` to `new`.
    pub fn update(&mut self, document: DocumentIndex, old: &RecordFields, new: &RecordFields) {
        fn replace<K: Ord>(
            set: &mut BTreeSet<(K, DocumentIndex)>,
            document: DocumentIndex,
            [old, new]: [Option<K>; 2],
        ) {
            if let Some(key) = old {
                set.remove(&(key, document));
            }
            set.extend(new.map(|key| (key, document)));
        }
        let parse_day = |fields: &RecordFields| fields.get(Field::Added)?.parse().ok();
        replace(&mut self.by_shelf, document, [old, new].map(build_shelf_key));
        replace(&mut self.by_acquisition, document, [old, new].map(parse_day));
    }

    /// Returns the records before `document` and those after it, the nearest first. Returns `None` if its `fields`
    /// have no class mark.
    pub fn find_shelf_neighbours(
        &self,
        document: DocumentIndex,
        fields: &RecordFields,
    ) -> Option<(impl Iterator<Item = DocumentIndex>, impl Iterator<Item = DocumentIndex>)> {
        let entry = (build_shelf_key(fields)?, document);
        let (before, after) = (self.by_shelf.range(..&entry), self.by_shelf.range((Excluded(&entry), Unbounded)));
        Some((before.rev().map(|&(_, document)| document), after.map(|&(_, document)| document)))
    }

    /// Returns the acquisitions before `end`, the newest first.
    pub fn list_acquisitions(&self, end: Acquisition) -> impl Iterator<Item = Acquisition> {
        self.by_acquisition.range(..end).rev().copied()
    }
}
