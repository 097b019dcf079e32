//! Splits the snapshot's baskets by time, so that the ranker learns to predict later sessions from earlier ones.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::base::day::Day;
use crate::base::index_vec::IndexVec;
use crate::catalog::tokenizer::stable_hash;
use crate::catalog::{DocumentIds, WorkIndex};
use crate::recommend::{Baskets, SnapshotDelta};

/// One basket in this many is a later one, up to [`MAX_LATER_BASKETS`].
const LATER_DIVISOR: usize = 5;
const MAX_LATER_BASKETS: usize = 20_000;

/// A basket of the snapshot. The order of these is independent of storage order and of document indexes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SnapshotBasket {
    /// An undated basket counts as older than any other.
    day: Option<Day>,
    content_hash: u64,
    /// It is in `SnapshotDelta::in_snapshot`, and not in the current baskets.
    is_earlier_version: bool,
    position: u32,
}

pub struct SessionSplit<'a> {
    /// The current baskets, and the earlier versions of those that have changed.
    sources: [&'a Baskets<WorkIndex>; 2],
    earlier: Vec<SnapshotBasket>,
    later: Vec<SnapshotBasket>,
}

impl<'a> SessionSplit<'a> {
    /// `days` has the day of each of `baskets`, or is empty.
    pub fn new(
        baskets: &'a Baskets<WorkIndex>,
        days: &[Option<Day>],
        delta: &'a SnapshotDelta<WorkIndex>,
        ids: &DocumentIds,
        max_basket: u32,
    ) -> Self {
        let id_hashes: IndexVec<WorkIndex, u32> = ids.iter().map(|id| stable_hash(id) as u32).collect();
        let describe =
            |baskets: &Baskets<WorkIndex>, days: &[Option<Day>], is_earlier_version| -> Vec<SnapshotBasket> {
                let to_entry = |(index, (position, basket)): (usize, (u32, &[WorkIndex]))| {
                    let sum: u64 = basket.iter().map(|&work| u64::from(id_hashes[work])).sum();
                    let content_hash = stable_hash((sum, baskets.contributor(position).map(|bucket| bucket.code())));
                    let entry = SnapshotBasket {
                        day: days.get(index).copied().flatten(),
                        content_hash,
                        is_earlier_version,
                        position,
                    };
                    (1..=max_basket as usize).contains(&basket.len()).then_some(entry)
                };
                baskets.iter_positioned().enumerate().filter_map(to_entry).collect()
            };
        let mut changed_counts = HashMap::<_, u32>::default();
        for entry in describe(&delta.current, &delta.days, false) {
            *changed_counts.entry((entry.day, entry.content_hash)).or_default() += 1;
        }
        let mut entries = describe(baskets, days, false);
        entries.retain(|entry| {
            let count = changed_counts.get_mut(&(entry.day, entry.content_hash)).filter(|count| **count > 0);
            count.map(|count| *count -= 1).is_none()
        });
        entries.extend(describe(&delta.in_snapshot, &delta.days, true));
        entries.par_sort_unstable();
        let later = take_latest(&mut entries);
        Self { sources: [baskets, &delta.in_snapshot], earlier: entries, later }
    }

    fn get(&self, entry: &SnapshotBasket) -> &'a [WorkIndex] {
        self.sources[usize::from(entry.is_earlier_version)].get(entry.position)
    }

    /// Returns the later baskets, in a pseudo-random order.
    pub fn list_later(&self) -> impl Iterator<Item = &'a [WorkIndex]> {
        self.later.iter().map(|entry| self.get(entry))
    }

    /// Copies the earlier baskets that satisfy `is_needed`.
    pub fn select_earlier(&self, is_needed: impl Fn(&[WorkIndex]) -> bool + Sync) -> Baskets<WorkIndex> {
        let mut selected = Baskets::default();
        for entry in self.earlier.par_iter().filter(|entry| is_needed(self.get(entry))).collect::<Vec<_>>() {
            let contributor = self.sources[usize::from(entry.is_earlier_version)].contributor(entry.position);
            selected.push_with_contributor(contributor, self.get(entry));
        }
        selected
    }
}

/// Removes the latest of the sorted `entries`, and returns them shuffled.
fn take_latest(entries: &mut Vec<SnapshotBasket>) -> Vec<SnapshotBasket> {
    let count = (entries.len() / LATER_DIVISOR).min(MAX_LATER_BASKETS);
    let Some(boundary_day) = entries.get(entries.len() - count).map(|entry| entry.day) else { return Vec::new() };
    let mut later = entries.split_off(entries.partition_point(|entry| entry.day <= boundary_day));
    // The order within a day is unknown. Evenly spaced baskets are taken from it, so that equal ones fall on both sides.
    let start = entries.partition_point(|entry| entry.day < boundary_day);
    let (needed_count, day_count, mut accumulator) = (count - later.len(), entries.len() - start, 0);
    later.extend(entries.extract_if(start.., |_| {
        accumulator = accumulator % day_count + needed_count;
        accumulator >= day_count
    }));
    let mut shuffled: Vec<_> =
        later.into_iter().enumerate().map(|(index, entry)| (stable_hash(index), entry)).collect();
    shuffled.sort_unstable();
    shuffled.into_iter().map(|(_, entry)| entry).collect()
}
