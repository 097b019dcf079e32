use crate::base::day::Day;
use crate::catalog::{DocumentIds, DocumentIndex};
use crate::recommend::{Baskets, UserBucket};

/// Views from events, pages or files, ready to be merged into the stored baskets.
#[derive(Debug, Default)]
pub struct BasketBatch {
    /// The batch's document indexes refer to these ids, not to the catalogue's.
    pub ids: DocumentIds,
    pub baskets: Baskets<DocumentIndex>,
    pub sessions: Vec<NewBasket>,
    pub kind: BatchKind,
    /// Some contributors may be borrowers or signed-in users, rather than addresses.
    pub has_people: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub enum BatchKind {
    #[default]
    Sessions,
    /// People's histories. Their keys identify people, so they are stored under random keys.
    Histories,
    /// Histories whose days are counted from these loans, and not from the baskets.
    Loans(Vec<Loan>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loan {
    pub day: Day,
    pub document: DocumentIndex,
    pub borrower: UserBucket,
}

/// One day's views to add to the basket `key`, which is created if necessary.
#[derive(Debug, Clone, Copy)]
pub struct NewBasket {
    pub key: i64,
    /// `None` if the source has no times.
    pub day: Option<Day>,
    /// The position of its documents and contributor in the batch's `baskets`.
    pub position: u32,
    /// The batch has no other basket of the same contributor.
    pub is_only_basket: bool,
}

impl BasketBatch {
    /// Adds a finished visit under a random key, with its documents by day.
    pub fn push_anonymous<'a>(
        &mut self,
        contributor: Option<UserBucket>,
        days: impl IntoIterator<Item = (Day, &'a [DocumentIndex])>,
    ) {
        let key = rand::random();
        self.has_people |= contributor.is_some_and(UserBucket::is_signed_in);
        for (day, documents) in days {
            self.sessions.push(NewBasket {
                key,
                day: Some(day),
                position: self.baskets.push_with_contributor(contributor, documents),
                is_only_basket: false,
            });
        }
    }
}

/// The result of storing a batch.
#[derive(Debug, Default, Clone, Copy)]
pub struct AddedCounts {
    pub baskets: u64,
    pub views: u64,
    /// The number of baskets that already existed.
    pub reused: u64,
    /// Count of reused baskets where neither document set is a subset of the other, indexed by `min(day_difference,
    /// 2)`.
    pub diverging: [u64; 3],
}

/// A person's basket that was imported without times.
#[derive(Debug, Clone)]
pub struct StoredHistory {
    /// Random, so it does not identify the person.
    pub key: i64,
    pub contributor: UserBucket,
    /// Sorted indexes into the catalogue's ids.
    pub documents: Vec<DocumentIndex>,
}
