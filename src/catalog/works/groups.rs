use std::ops::Range;

use crate::base::index_vec::{Idx, IndexVec};
use crate::catalog::WorkIndex;

/// Disjoint, ordered groups of works. Each member has a label `L`.
#[derive(Debug, Clone)]
pub struct WorkGroups<L> {
    /// The members of all groups, one group after another.
    members: Vec<(WorkIndex, L)>,
    /// For each member, the range of its group in `members`.
    group_ranges: Vec<Range<u32>>,
    /// For each work, its index in `members` plus one, or zero if it is in no group.
    member_numbers: IndexVec<WorkIndex, u32>,
}

impl<L: Copy> WorkGroups<L> {
    /// Adds a group, unless it has fewer than two members.
    pub fn add(&mut self, members: &[(WorkIndex, L)]) {
        if members.len() < 2 {
            return;
        }
        let range = self.members.len() as u32..(self.members.len() + members.len()) as u32;
        for &(work, label) in members {
            self.members.push((work, label));
            self.group_ranges.push(range.clone());
            *self.member_numbers.get_or_grow(work) = self.members.len() as u32;
        }
    }

    /// Returns the group of `work`, and its position in it.
    #[inline]
    pub fn find(&self, work: WorkIndex) -> Option<(&[(WorkIndex, L)], usize)> {
        let index = self.member_numbers.get(work)?.checked_sub(1)?;
        let Range { start, end } = self.group_ranges[index.index()];
        Some((&self.members[start.index()..end.index()], (index - start).index()))
    }

    /// Returns the first member of the group of `work`, which identifies that group, or else `work`.
    #[inline]
    pub fn first_of(&self, work: WorkIndex) -> WorkIndex {
        self.find(work).map_or(work, |(group, _)| group[0].0)
    }

    /// Returns up to `count` other members of the group of `work`, the nearest first.
    pub fn list_neighbours(&self, work: WorkIndex, count: usize) -> impl Iterator<Item = WorkIndex> {
        let (group, position) = self.find(work).unwrap_or_default();
        let indexes = (1..=count).flat_map(move |distance| [position + distance, position.wrapping_sub(distance)]);
        indexes.filter_map(|index| Some(group.get(index)?.0)).take(count)
    }

    #[inline]
    pub fn prefetch(&self, work: WorkIndex) {
        self.member_numbers.prefetch(work);
    }
}

impl<L> Default for WorkGroups<L> {
    fn default() -> Self {
        Self { members: Vec::new(), group_ranges: Vec::new(), member_numbers: IndexVec::default() }
    }
}
