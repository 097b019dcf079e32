//! Works: sets of documents whose views are pooled, because they are editions of one text or were merged. Also the
//! relations between works that follow from their records.

mod author;
mod designation;
mod grouping;
mod groups;
mod identity;
mod matching;
mod segments;
mod series;
#[cfg(test)]
mod tests;
mod title;

use std::collections::BTreeSet;

pub use author::parse_authors;
pub use designation::parse_volume_number;
pub use grouping::group_records;
pub use groups::WorkGroups;
pub use identity::{Difference, find_difference, find_explicit_work, find_series_number};
pub use segments::{SegmentKind, for_each_segment};
use serde::{Deserialize, Serialize};
pub use series::{VolumeStep, identify_series};
pub use title::is_only_designation;
use utoipa::ToSchema;

use super::{DocumentIndex, ExclusionReason, Visibility, WorkIndex};
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::named::impl_named;

/// A catalogue's works, and the relations between them.
#[derive(Debug, Clone, Default)]
pub struct WorkGrouping {
    pub editions: Editions,
    /// Works that are probably one, but not certainly enough to be joined. A list shows one of each group.
    pub look_alikes: WorkGroups<()>,
    /// Works with the same main title, for explanations.
    pub homonyms: WorkGroups<()>,
    pub series: WorkGroups<VolumeStep>,
    /// Replicas do not load these.
    pub facts: GroupingFacts,
}

/// What only a whole catalogue shows, as hashes of the text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GroupingFacts {
    pub publisher_series: BTreeSet<u64>,
    /// Subtitles that name a genre.
    genre_subtitles: BTreeSet<u32>,
}

/// What a record has in common with another edition of its work.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Joined)]
pub enum MatchRule {
    Work,
    TitleAndAuthor,
    /// Neither has an author.
    Title,
    UniformTitle,
    Isbn,
}

impl_named!(MatchRule);

type EditionGroup = (WorkIndex, Box<[(DocumentIndex, MatchRule)]>);

/// The works that have more than one edition.
#[derive(Debug, Clone, Default)]
pub struct Editions {
    /// For each document, the index in `groups` plus one, or zero if it is in no group.
    group_numbers: IndexVec<DocumentIndex, u32>,
    groups: Vec<EditionGroup>,
}

impl Editions {
    /// Adds a group. `editions` must be in order of preference.
    pub fn add(&mut self, work: WorkIndex, editions: Box<[(DocumentIndex, MatchRule)]>) {
        editions
            .iter()
            .for_each(|&(document, _)| *self.group_numbers.get_or_grow(document) = self.groups.len() as u32 + 1);
        self.groups.push((work, editions));
    }

    #[inline]
    pub fn prefetch(&self, document: DocumentIndex) {
        self.group_numbers.prefetch(document);
    }

    #[inline]
    fn find_group(&self, document: DocumentIndex) -> Option<&EditionGroup> {
        self.groups.get(self.group_numbers.get(document)?.checked_sub(1)?.index())
    }

    #[inline]
    pub fn work_of(&self, document: DocumentIndex) -> WorkIndex {
        self.find_group(document).map_or(WorkIndex::from_representative(document), |&(work, _)| work)
    }

    /// Returns the editions of `work`, most viewed first. Empty if it has only one.
    #[inline]
    pub fn editions_of(&self, work: WorkIndex) -> &[(DocumentIndex, MatchRule)] {
        self.find_group(work.representative()).map_or(&[], |(_, editions)| editions)
    }

    /// Like [`Self::editions_of`], but also for a work with one edition.
    #[inline]
    pub fn documents_of(&self, work: WorkIndex) -> impl Iterator<Item = DocumentIndex> + Clone {
        let editions = self.editions_of(work);
        editions.iter().map(|&(edition, _)| edition).chain(editions.is_empty().then_some(work.representative()))
    }

    /// Returns the number of groups, and the number of documents in them.
    pub fn count_groups(&self) -> (usize, usize) {
        (self.groups.len(), self.groups.iter().map(|(_, editions)| editions.len()).sum())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct WorkResolver<'a> {
    pub visibility: &'a Visibility,
    pub editions: &'a Editions,
}

impl WorkResolver<'_> {
    #[inline]
    pub fn work_of(self, document: DocumentIndex) -> WorkIndex {
        self.editions.work_of(self.visibility.successor(document))
    }

    /// Returns the editions of `work`, most viewed first.
    #[inline]
    pub fn editions_of(self, work: WorkIndex) -> impl Iterator<Item = DocumentIndex> + Clone {
        self.editions.documents_of(work)
    }

    /// Returns every document whose views count for `work`, including merged ones.
    pub fn documents_of(self, work: WorkIndex) -> Vec<DocumentIndex> {
        self.visibility
            .merges
            .merged_documents()
            .filter(|&merged| self.work_of(merged) == work)
            .chain(self.editions_of(work))
            .collect()
    }

    /// Returns the most viewed edition that is visible and passes `check`, or else the first edition's exclusion
    /// reason.
    #[inline]
    pub fn find_best_edition(
        self,
        work: WorkIndex,
        check: impl Fn(DocumentIndex) -> Result<(), ExclusionReason>,
    ) -> Result<DocumentIndex, ExclusionReason> {
        let mut first_error = None;
        for edition in self.editions_of(work) {
            match self.visibility.resolve_candidate(edition).and_then(|shown| check(shown).map(|()| shown)) {
                Ok(shown) => return Ok(shown),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.expect("a work has an edition"))
    }

    pub fn may_be_shown(self, work: WorkIndex) -> bool {
        self.find_best_edition(work, |_| Ok(())).is_ok()
    }
}
