//! Merges the sessions of a batch into stored baskets.

use foldhash::HashMap;

use super::{AddedCounts, NewBasket};
use crate::base::day::Day;
use crate::base::index_vec::IndexVec;
use crate::catalog::DocumentIndex;
use crate::recommend::coview::ListParameters;
use crate::recommend::{Attribution, Baskets, MIN_SNAPSHOT_STEP};

/// A basket of this size is oversized under any settings, so further views are dropped. That bounds the cost of a
/// session id that is reused indefinitely.
pub const MAX_STORED_BASKET_SIZE: usize = ListParameters::MAX_BASKET_LIMIT as usize + 1;

/// A row of `baskets` without its documents. The migrations describe the columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BasketRow {
    pub key: i64,
    pub day: Day,
    pub last_day: Option<Day>,
    pub undated: bool,
    pub contributor: Option<Attribution>,
}

impl BasketRow {
    fn with_views_of(self, day: Option<Day>) -> Self {
        let Some(day) = day else { return self };
        let (first, last) =
            if self.undated { (day, day) } else { (self.day.min(day), self.last_day.unwrap_or(self.day).max(day)) };
        Self { day: first, last_day: (last > first).then_some(last), undated: false, ..self }
    }
}

/// Computes what each session of a batch adds to its stored basket.
pub struct BasketMerger<'a> {
    baskets: &'a Baskets<DocumentIndex>,
    /// Maps the batch's documents to the catalogue's.
    pub catalog_indexes: IndexVec<DocumentIndex, DocumentIndex>,
    today: Day,
    /// No person's basket is stored yet, so a person with one basket in the batch has only that one.
    is_first_with_people: bool,
    pub added: AddedCounts,
    pub views_by_day: HashMap<Day, u64>,
    /// The merged basket, after a call of [`Self::merge`].
    pub documents: Vec<DocumentIndex>,
}

impl<'a> BasketMerger<'a> {
    pub fn new(
        baskets: &'a Baskets<DocumentIndex>,
        catalog_indexes: IndexVec<DocumentIndex, DocumentIndex>,
        today: Day,
        is_first_with_people: bool,
    ) -> Self {
        let (added, views_by_day, documents) = Default::default();
        Self { baskets, catalog_indexes, today, is_first_with_people, added, views_by_day, documents }
    }

    pub fn shares_document(&self, parts: &[NewBasket], stored: &[DocumentIndex]) -> bool {
        let mut documents = parts.iter().flat_map(|part| self.baskets.get(part.position));
        documents.any(|&document| stored.contains(&self.catalog_indexes[document]))
    }

    /// Merges `parts`, which are in day order, into `stored`. Returns the new row, and leaves its documents in
    /// `documents`.
    pub fn merge(&mut self, parts: &[NewBasket], stored: Option<(BasketRow, &[DocumentIndex])>) -> BasketRow {
        let is_only_basket = self.is_first_with_people && parts[0].is_only_basket;
        let attribute = if is_only_basket { Attribution::OnlyBasket } else { Attribution::Capped };
        let contributor = self.baskets.contributor(parts[0].position).map(attribute);
        let new_row = BasketRow { key: parts[0].key, day: self.today, last_day: None, undated: true, contributor };
        let (before, old) = stored.unwrap_or((new_row, &[]));
        let mut row = BasketRow { contributor: before.contributor.or(contributor), ..before };
        old.clone_into(&mut self.documents);
        let to_catalog_documents = |parts: &'_ [NewBasket]| {
            parts
                .iter()
                .flat_map(|part| self.baskets.get(part.position))
                .map(|&document| self.catalog_indexes[document])
                .collect::<Vec<_>>()
        };
        for parts in parts.chunk_by(|a, b| a.day == b.day) {
            let size = self.documents.len();
            parts.iter().for_each(|part| {
                self.documents
                    .extend(self.baskets.get(part.position).iter().map(|&document| self.catalog_indexes[document]))
            });
            self.documents.sort_unstable();
            self.documents.dedup();
            self.documents.truncate(MAX_STORED_BASKET_SIZE);
            let new = (self.documents.len() - size) as u64;
            self.added.views += new;
            if let Some(day) = parts[0].day.filter(|_| new > 0) {
                *self.views_by_day.entry(day).or_default() += new;
            }
            row = row.with_views_of(parts[0].day);
            if self.documents.len() >= MAX_STORED_BASKET_SIZE {
                break;
            }
        }
        if stored.is_none() {
            self.added.baskets += 1;
        } else if self.documents.len() > old.len() {
            let mut input = to_catalog_documents(parts);
            input.sort_unstable();
            input.dedup();
            let days_apart = parts[0].day.unwrap_or(self.today).0.abs_diff(before.day.0);
            self.added.diverging[days_apart.min(2) as usize] += u64::from(self.documents.len() > input.len());
        }
        row
    }
}

/// A catalogue's rows of `recent_baskets` while a batch is stored.
pub struct RecentBaskets {
    /// By key: the basket's documents in the snapshot. `None` once the snapshot is due to advance.
    pub snapshot_documents: Option<HashMap<i64, Vec<DocumentIndex>>>,
    pub is_modified: bool,
}

impl RecentBaskets {
    /// Records that the basket stored under `old_key` with `old_documents` now has `new_key` and
    /// `new_size` documents. A new basket had no documents.
    #[inline]
    pub fn record_change(&mut self, old_key: i64, old_documents: &[DocumentIndex], new_key: i64, new_size: usize) {
        let Some(by_key) = &mut self.snapshot_documents else { return };
        let earlier = if old_documents.is_empty() { None } else { by_key.remove(&old_key) };
        self.is_modified |= earlier.is_none() || old_key != new_key;
        if let Some(documents) = earlier.or_else(|| (new_size > old_documents.len()).then(|| old_documents.into())) {
            by_key.insert(new_key, documents);
        }
        if by_key.len() >= MIN_SNAPSHOT_STEP {
            self.snapshot_documents = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::index_vec::Idx;
    use crate::recommend::UserBucket;

    const TODAY: Day = Day(500);

    fn to_documents(indexes: impl IntoIterator<Item = usize>) -> Vec<DocumentIndex> {
        indexes.into_iter().map(DocumentIndex::new).collect()
    }

    /// Merges one session, given as its documents by day, into `stored`.
    fn merge_session(
        days: &[(Option<i32>, Vec<DocumentIndex>)],
        stored: Option<(BasketRow, &[DocumentIndex])>,
    ) -> (BasketRow, Vec<DocumentIndex>, AddedCounts, HashMap<Day, u64>) {
        let mut baskets = Baskets::default();
        let parts = days.iter().map(|(day, documents)| NewBasket {
            key: 7,
            day: day.map(Day),
            position: baskets.push_with_contributor(Some(UserBucket::from_hash(1)), documents),
            is_only_basket: true,
        });
        let parts: Vec<_> = parts.collect();
        let mut merger =
            BasketMerger::new(&baskets, DocumentIndex::range(2 * MAX_STORED_BASKET_SIZE).collect(), TODAY, true);
        (merger.merge(&parts, stored), merger.documents, merger.added, merger.views_by_day)
    }

    #[test]
    fn a_view_counts_once_on_the_day_on_which_it_is_new() {
        let (row, documents, added, views_by_day) =
            merge_session(&[(Some(10), to_documents([2, 1])), (Some(12), to_documents([1, 3]))], None);
        assert_eq!((row.day, row.last_day, row.undated), (Day(10), Some(Day(12)), false));
        assert_eq!(row.contributor, Some(Attribution::OnlyBasket(UserBucket::from_hash(1))));
        assert_eq!((&documents, added.baskets, added.views), (&to_documents(1..=3), 1, 3));
        assert_eq!((views_by_day[&Day(10)], views_by_day[&Day(12)]), (2, 1));

        let (same_row, same_documents, added, _) =
            merge_session(&[(Some(11), to_documents([3]))], Some((row, &documents)));
        assert_eq!((same_row, same_documents, added.baskets, added.views), (row, documents, 0, 0));
    }

    #[test]
    fn an_undated_basket_takes_the_day_of_its_first_dated_view() {
        let (row, documents, _, views_by_day) = merge_session(&[(None, to_documents([1]))], None);
        assert!(row.undated && row.day == TODAY && views_by_day.is_empty());
        let (row, _, added, _) = merge_session(&[(Some(10), to_documents([2]))], Some((row, &documents)));
        assert_eq!((row.day, row.last_day, row.undated, added.diverging), (Day(10), None, false, [0, 0, 1]));
    }

    #[test]
    fn a_basket_stops_growing_at_the_size_limit() {
        assert_eq!(
            merge_session(&[(Some(1), to_documents(0..MAX_STORED_BASKET_SIZE + 9))], None).1.len(),
            MAX_STORED_BASKET_SIZE
        );
    }

    #[test]
    fn a_growing_basket_counts_once_towards_the_next_snapshot() {
        let mut recent = RecentBaskets { snapshot_documents: Some(HashMap::default()), is_modified: false };
        (1..200).for_each(|size| recent.record_change(1, &to_documents(0..size), 1, size + 1));
        assert_eq!(recent.snapshot_documents.as_ref().unwrap()[&1], to_documents([0]));
        (2..MIN_SNAPSHOT_STEP as i64).for_each(|key| recent.record_change(key, &[], key, 1));
        assert!(recent.snapshot_documents.is_some());
        recent.record_change(0, &[], 0, 1);
        assert!(recent.snapshot_documents.is_none());
    }
}
