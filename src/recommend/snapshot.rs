//! The snapshot of the baskets on which the ranker is trained, and from which it takes view counts.
//!
//! With live counts, comparing all recommendations before and after one visit would reveal that visit's records. So the
//! snapshot advances only when [`MIN_SNAPSHOT_STEP`] sessions have changed.

use super::Baskets;
use super::contributor::LargestGroup;
use crate::base::day::Day;
use crate::base::index_vec::{Idx, IndexVec};

/// The number of new or changed sessions at which the snapshot catches up with the baskets.
pub const MIN_SNAPSHOT_STEP: usize = 100;

/// The difference between a catalogue's baskets and their snapshot.
#[derive(Debug, Clone, Default)]
pub struct SnapshotDelta<N: Idx> {
    /// The baskets that have changed since the snapshot, as they are now.
    pub current: Baskets<N>,
    /// The same baskets as they are in the snapshot. A new one is empty there.
    pub in_snapshot: Baskets<N>,
    /// The day of each of them, or empty if none has one.
    pub days: Vec<Option<Day>>,
}

impl<N: Idx> SnapshotDelta<N> {
    /// The delta that importing `baskets` into an empty catalogue would leave.
    pub fn after_first_import(baskets: &Baskets<N>, days: &[Option<Day>]) -> Self {
        match baskets.len() {
            ..MIN_SNAPSHOT_STEP => {
                Self { current: baskets.clone(), in_snapshot: Baskets::default(), days: days.into() }
            }
            _ => Self { current: Baskets::default(), in_snapshot: Baskets::default(), days: Vec::new() },
        }
    }

    pub fn map_items<M: Idx>(self, map_item: impl Fn(N) -> M) -> SnapshotDelta<M> {
        SnapshotDelta {
            current: self.current.map_items(&map_item),
            in_snapshot: self.in_snapshot.map_items(&map_item),
            days: self.days,
        }
    }

    /// Returns the basket count of each item below `item_count` in the snapshot of `baskets`. Baskets
    /// larger than `max_basket` are skipped, and the contributor cap applies.
    pub fn count_views(&self, baskets: &Baskets<N>, item_count: usize, max_basket: u32) -> IndexVec<N, u32> {
        let stride = baskets.contributor_code_count();
        let (mut views, mut by_contributor) = (IndexVec::filled(item_count, 0u32), vec![0u32; item_count * stride]);
        for (baskets, sign) in [(baskets, 1), (&self.current, -1), (&self.in_snapshot, 1)] {
            for (position, basket) in
                baskets.iter_positioned().filter(|(_, basket)| basket.len() <= max_basket as usize)
            {
                basket.iter().for_each(|&item| views[item] = views[item].wrapping_add_signed(sign));
                if let Some(contributor) = baskets.contributor(position) {
                    for item in basket {
                        let count = &mut by_contributor[item.index() * stride + contributor.code()];
                        *count = count.wrapping_add_signed(sign);
                    }
                }
            }
        }
        for (views, counts) in views.iter_mut().zip(by_contributor.chunks(stride.max(1))) {
            *views -= LargestGroup::find(counts).excess(*views);
        }
        views
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_basket_counts_as_it_was_in_the_snapshot() {
        let baskets: Baskets<u32> = [&[0, 1][..], &[0, 2], &[1, 2]].into_iter().collect();
        let delta = SnapshotDelta {
            current: [[0, 2], [1, 2]].into_iter().collect(),
            in_snapshot: [&[0][..], &[]].into_iter().collect(),
            days: Vec::new(),
        };
        assert_eq!(*delta.count_views(&baskets, 3, 100), [2, 1, 0]);
        assert_eq!(*SnapshotDelta::after_first_import(&baskets, &[]).count_views(&baskets, 3, 100), [0, 0, 0]);
    }
}
