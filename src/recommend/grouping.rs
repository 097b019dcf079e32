//! The stored form of a [`WorkGrouping`]. Each group is the list of the work that identifies it.

use super::{BLOCK_SIZE, Label, Lists};
use crate::base::index_vec::Idx;
use crate::catalog::works::{GroupingFacts, VolumeStep, WorkGroups};
use crate::catalog::{Editions, MatchRule, WorkGrouping, WorkIndex};

impl Label for MatchRule {
    const VALUES: &'static [Self] = &Self::ALL;

    fn position(self) -> u32 {
        self as u32
    }
}

impl Label for VolumeStep {
    const VALUES: &'static [Self] = &Self::ALL;

    fn position(self) -> u32 {
        self as u32
    }
}

pub struct GroupingLists {
    /// The entries are documents.
    pub editions: Lists<MatchRule>,
    pub look_alikes: Lists<()>,
    pub homonyms: Lists<()>,
    pub series: Lists<VolumeStep>,
}

impl GroupingLists {
    pub fn new(grouping: &WorkGrouping, document_count: usize) -> Self {
        let fill_editions = |(): &mut (), work: WorkIndex, list: &mut Vec<_>| {
            if grouping.editions.work_of(work.representative()) == work {
                let editions = grouping.editions.editions_of(work).iter();
                list.extend(editions.map(|&(edition, rule)| (WorkIndex::from_representative(edition), rule)));
            }
        };
        Self {
            editions: Lists::build(document_count, || (), fill_editions).0,
            look_alikes: pack_groups(&grouping.look_alikes, document_count),
            homonyms: pack_groups(&grouping.homonyms, document_count),
            series: pack_groups(&grouping.series, document_count),
        }
    }

    pub fn to_grouping(&self) -> WorkGrouping {
        let mut editions = Editions::default();
        for work in list_non_empty(&self.editions) {
            editions
                .add(work, self.editions.get(work).map(|(edition, rule)| (edition.representative(), rule)).collect());
        }
        WorkGrouping {
            editions,
            look_alikes: unpack_groups(&self.look_alikes),
            homonyms: unpack_groups(&self.homonyms),
            series: unpack_groups(&self.series),
            facts: GroupingFacts::default(),
        }
    }
}

fn list_non_empty<L: Label>(lists: &Lists<L>) -> impl Iterator<Item = WorkIndex> {
    WorkIndex::range(lists.blocks().len() * BLOCK_SIZE).filter(|&work| lists.get(work).len() > 0)
}

fn pack_groups<L: Label>(groups: &WorkGroups<L>, work_count: usize) -> Lists<L> {
    let fill = |(): &mut (), work, list: &mut Vec<_>| {
        if let Some((members, 0)) = groups.find(work) {
            list.extend(members);
        }
    };
    Lists::build(work_count, || (), fill).0
}

fn unpack_groups<L: Label>(lists: &Lists<L>) -> WorkGroups<L> {
    let mut groups = WorkGroups::default();
    list_non_empty(lists).for_each(|work| groups.add(&lists.get(work).collect::<Vec<_>>()));
    groups
}
