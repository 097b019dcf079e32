use super::transpose::Transpose;
use super::{CooccurrenceRow, RowCounter};
use crate::base::index_vec::IndexVec;
use crate::catalog::WorkIndex;
use crate::recommend::{Baskets, Label, Lists};
use crate::stats::multinomial::{CatalogTotals, Popularity};

/// How many baskets ahead of the one being counted to prefetch.
const LOOKAHEAD: usize = 12;

/// The sparse basket-by-work matrix with its transpose.
pub struct InteractionMatrix<'a> {
    baskets: &'a Baskets<WorkIndex>,
    max_basket: u32,
    transpose: Transpose,
    totals: CatalogTotals,
}

impl<'a> InteractionMatrix<'a> {
    /// Whether `basket` contains a pair and has at most `max_basket` works. Larger baskets are usually robots'.
    pub fn is_eligible(basket: &[WorkIndex], max_basket: u32) -> bool {
        (2..=max_basket as usize).contains(&basket.len())
    }

    /// Every work index in `baskets` must be below `work_count`.
    pub fn new(baskets: &'a Baskets<WorkIndex>, work_count: usize, max_basket: u32) -> Self {
        let transpose = Transpose::new(baskets, work_count, max_basket, LOOKAHEAD);
        let mut totals = CatalogTotals { baskets: transpose.basket_count, ..CatalogTotals::default() };
        for popularity in transpose.popularity.iter() {
            totals.co_inspections += popularity.co_inspections;
            totals.documents += u64::from(popularity.baskets > 0);
        }
        Self { baskets, max_basket, transpose, totals }
    }

    pub fn totals(&self) -> CatalogTotals {
        self.totals
    }

    pub fn popularity(&self) -> &IndexVec<WorkIndex, Popularity> {
        &self.transpose.popularity
    }

    pub fn into_popularity(self) -> IndexVec<WorkIndex, Popularity> {
        self.transpose.popularity
    }

    pub fn count_row<'c>(&self, counter: &'c mut RowCounter, work: WorkIndex) -> &'c mut CooccurrenceRow {
        let (range, positions) = (self.transpose.position_range(work), &self.transpose.positions);
        // Reading past the end of the range prefetches the next work's baskets.
        let baskets = positions[range.start..range.end + LOOKAHEAD].windows(LOOKAHEAD + 1).map(|ahead| {
            self.baskets.prefetch(ahead[LOOKAHEAD]);
            self.baskets.get(ahead[0])
        });
        let row = counter.count_row(work, (self.baskets, &positions[range]), baskets);
        // The significance filter reads these next.
        row.neighbours.iter().for_each(|neighbour| self.popularity().prefetch(neighbour.work));
        row
    }

    /// Calls `rank` to build the list of each work that is in at least `min_baskets` baskets. Returns the lists and
    /// each thread's state.
    pub fn rank_rows<L: Label, S: Send>(
        &self,
        min_count: u32,
        min_baskets: u32,
        new_state: impl Fn() -> S + Sync,
        rank: impl Fn(&mut S, &mut CooccurrenceRow, &mut Vec<(WorkIndex, L)>) + Sync,
    ) -> (Lists<L>, Vec<S>) {
        let work_count = self.transpose.popularity.len();
        let (lists, threads) = Lists::build(
            work_count,
            || (RowCounter::new(self.max_basket, min_count), new_state()),
            |(counter, state), work, list| {
                if self.transpose.popularity[work].baskets >= min_baskets {
                    rank(state, self.count_row(counter, work), list);
                }
            },
        );
        (lists, threads.into_iter().map(|(_, state)| state).collect())
    }
}
