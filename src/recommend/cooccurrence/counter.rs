//! One work's row of the pair matrix.

use crate::base::index_vec::Idx;
use crate::catalog::WorkIndex;
use crate::recommend::contributor::LargestGroup;
use crate::recommend::{Baskets, UserBucket};
use crate::stats::Histogram;
use crate::stats::multinomial::Popularity;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Neighbour {
    pub work: WorkIndex,
    /// The number of baskets that contain both works, after the contributor cap.
    pub count: u32,
    /// The sum of `1 / sqrt(size - 1)` over those baskets. It is in fixed point, so independent of basket order, and is
    /// comparable within one row only.
    pub weight: u64,
}

/// One work's co-inspections.
#[derive(Debug, Default)]
pub struct CooccurrenceRow {
    pub work: WorkIndex,
    pub popularity: Popularity,
    /// The neighbours with at least the counter's `min_count`, in no particular order.
    pub neighbours: Vec<Neighbour>,
    /// The number of neighbours whose count the contributor cap reduced.
    pub discounted_count: u32,
    /// The right shift applied to the weights.
    weight_shift: u32,
    /// The number of neighbours with count 1 that are not in `neighbours`.
    singleton_count: u32,
    histogram: Histogram,
    high_counts: Vec<u32>,
}

impl CooccurrenceRow {
    /// Converts the fixed-point weight of `neighbour` to a float.
    pub fn weight_of(&self, neighbour: Neighbour) -> f64 {
        neighbour.weight as f64 / (1u64 << (62 - self.weight_shift)) as f64
    }

    /// Built lazily, since most rows are decided without it.
    pub fn histogram(&mut self) -> &Histogram {
        if self.histogram.n() == 0 {
            let mut low = [0; 16];
            low[1] = self.singleton_count;
            for neighbour in &self.neighbours {
                match low.get_mut(neighbour.count as usize) {
                    Some(class) => *class += 1,
                    None => self.high_counts.push(neighbour.count),
                }
            }
            self.high_counts.sort_unstable();
            let classes = (0..).zip(low).chain(self.high_counts.drain(..).map(|count| (count, 1)));
            classes.for_each(|(count, neighbours)| self.histogram.add(count, neighbours));
        }
        &self.histogram
    }
}

/// One occurrence of a work in one of the row's baskets.
#[derive(Clone, Copy)]
struct Cooccurrence {
    work: WorkIndex,
    basket_size: u32,
}

/// Per-thread scratch space for counting rows. Its tables are sized for each row, so they nearly always fit in the L1
/// or L2 cache. A dense table with a slot for every work takes twice as long.
pub struct RowCounter {
    cooccurrences: Vec<Cooccurrence>,
    /// Indexed by work hash: 0 for no occurrence, 1 for one, and more otherwise.
    singleton_filter: Vec<u8>,
    neighbour_indexes: NeighbourIndexMap,
    /// `2^62 / sqrt(size - 1)` by basket size.
    weights: Vec<u64>,
    min_count: u32,
    /// Basket counts and weights, indexed by neighbour and then by contributor code.
    counts_by_contributor: Vec<u32>,
    weights_by_contributor: Vec<u64>,
    row: CooccurrenceRow,
}

/// Returns the top `bits` bits of a multiplicative hash.
#[inline]
fn hash_work(work: WorkIndex, bits: u32) -> usize {
    ((work.index() as u32).wrapping_mul(0x9e37_79b1) >> (u32::BITS - bits)) as usize
}

/// An open-addressing map from a work to its index in the row's neighbours.
#[derive(Default)]
struct NeighbourIndexMap {
    /// The index plus one, or zero for an empty slot.
    slots: Vec<u32>,
    bits: u32,
}

impl NeighbourIndexMap {
    fn clear_for(&mut self, work_count: usize) {
        self.bits = (work_count + work_count / 2).max(2).next_power_of_two().ilog2();
        self.slots.clear();
        self.slots.resize(1 << self.bits, 0);
    }

    /// Returns the slot for `work`, which is zero if it is not in `neighbours`.
    #[inline]
    fn slot(&mut self, work: WorkIndex, neighbours: &[Neighbour]) -> &mut u32 {
        let mut position = hash_work(work, self.bits);
        while self.slots[position] != 0 && neighbours[self.slots[position] as usize - 1].work != work {
            position = (position + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[position]
    }
}

impl RowCounter {
    /// The tests need only the number of neighbours with count 1, not their identity.
    pub const SKIP_SINGLETONS: u32 = 2;
    pub const KEEP_SINGLETONS: u32 = 1;
    /// Rows too long for a filter of this size have too many hash collisions to benefit from it.
    const MAX_FILTER_BITS: u32 = 18;

    /// `min_count` is [`Self::SKIP_SINGLETONS`] or [`Self::KEEP_SINGLETONS`].
    pub fn new(max_basket: u32, min_count: u32) -> Self {
        let weight = |size: u32| ((1u64 << 62) as f64 / f64::from(size.max(2) - 1).sqrt()) as u64;
        let (cooccurrences, singleton_filter, neighbour_indexes, counts_by_contributor, weights_by_contributor, row) =
            Default::default();
        let weights = (0..=max_basket).map(weight).collect();
        Self {
            cooccurrences,
            singleton_filter,
            neighbour_indexes,
            weights,
            min_count,
            counts_by_contributor,
            weights_by_contributor,
            row,
        }
    }

    /// Counts the neighbours of `work` in the baskets at `positions`, which contain it. `fetched` yields the same
    /// baskets.
    #[inline]
    pub fn count_row<'a>(
        &mut self,
        work: WorkIndex,
        (all_baskets, positions): (&Baskets<WorkIndex>, &[u32]),
        fetched: impl Iterator<Item = &'a [WorkIndex]>,
    ) -> &mut CooccurrenceRow {
        self.cooccurrences.clear();
        for basket in fetched {
            self.cooccurrences
                .extend(basket.iter().map(|&work| Cooccurrence { work, basket_size: basket.len() as u32 }));
        }
        let (row, basket_count) = (&mut self.row, positions.len() as u32);
        (row.work, row.discounted_count) = (work, 0);
        row.popularity =
            Popularity { baskets: basket_count, co_inspections: (self.cooccurrences.len() - positions.len()) as u64 };
        // The highest precision at which the sum cannot overflow.
        row.weight_shift = 2 * basket_count.bit_width().clamp(12, 31) - 2;
        row.histogram.clear();

        self.drop_singletons();
        self.accumulate();
        if all_baskets.contributor_code_count() > 0 && !self.row.neighbours.is_empty() {
            self.apply_contributor_cap(all_baskets, positions);
        }
        &mut self.row
    }

    /// Drops most works that occur only once, which are the majority. The loops are branchless.
    fn drop_singletons(&mut self) {
        if self.min_count == Self::KEEP_SINGLETONS || self.cooccurrences.len() > 1 << (Self::MAX_FILTER_BITS - 1) {
            return;
        }
        let bits = (self.cooccurrences.len().next_power_of_two().ilog2() + 4).min(Self::MAX_FILTER_BITS);
        self.singleton_filter.clear();
        self.singleton_filter.resize(1 << bits, 0);
        let (singleton_filter, cooccurrences, seed) =
            (&mut self.singleton_filter[..], &mut self.cooccurrences[..], self.row.work);
        for cooccurrence in &*cooccurrences {
            let seen = &mut singleton_filter[hash_work(cooccurrence.work, bits)];
            *seen = *seen << 1 | 1;
        }
        let mut kept_count = 0;
        for index in 0..cooccurrences.len() {
            let cooccurrence = cooccurrences[index];
            cooccurrences[kept_count] = cooccurrence;
            kept_count +=
                usize::from((singleton_filter[hash_work(cooccurrence.work, bits)] > 1) & (cooccurrence.work != seed));
        }
        self.cooccurrences.truncate(kept_count);
    }

    fn accumulate(&mut self) {
        let row = &mut self.row;
        row.neighbours.clear();
        self.neighbour_indexes.clear_for(self.cooccurrences.len());
        for &Cooccurrence { work, basket_size } in &self.cooccurrences {
            let slot = self.neighbour_indexes.slot(work, &row.neighbours);
            if *slot == 0 {
                row.neighbours.push(Neighbour { work, count: 0, weight: 0 });
                *slot = row.neighbours.len() as u32;
            }
            let neighbour = &mut row.neighbours[*slot as usize - 1];
            neighbour.count += 1;
            neighbour.weight += self.weights[basket_size as usize] >> row.weight_shift;
        }
        let (mut kept_count, mut counted) = (0, 0);
        for index in 0..row.neighbours.len() {
            let neighbour = row.neighbours[index];
            let keep = (neighbour.count >= self.min_count) & (neighbour.work != row.work);
            row.neighbours[kept_count] = neighbour;
            (kept_count, counted) =
                (kept_count + usize::from(keep), counted + u64::from(keep) * u64::from(neighbour.count));
        }
        row.neighbours.truncate(kept_count);
        row.singleton_count = (row.popularity.co_inspections - counted) as u32;
    }

    /// Makes a second pass over the baskets, which are now in the CPU cache.
    fn apply_contributor_cap(&mut self, all_baskets: &Baskets<WorkIndex>, positions: &[u32]) {
        let row = &mut self.row;
        // Most lookups miss, and at a low load factor they end at the first slot.
        self.neighbour_indexes.clear_for(4 * row.neighbours.len());
        (1..)
            .zip(&row.neighbours)
            .for_each(|(slot_value, other)| *self.neighbour_indexes.slot(other.work, &row.neighbours) = slot_value);
        // The first `stride` counters absorb the works that are not neighbours.
        let (counts, weights) = (&mut self.counts_by_contributor, &mut self.weights_by_contributor);
        let stride = all_baskets.contributor_code_count();
        counts.clear();
        counts.resize(stride * (1 + row.neighbours.len()), 0);
        weights.clear();
        weights.resize(counts.len(), 0);
        for &position in positions {
            let Some(code) = all_baskets.contributor(position).map(UserBucket::code) else { continue };
            let (basket, weight) =
                (all_baskets.get(position), self.weights[all_baskets.get(position).len()] >> row.weight_shift);
            for &other in basket {
                let index = stride * *self.neighbour_indexes.slot(other, &row.neighbours) as usize + code;
                (counts[index], weights[index]) = (counts[index].wrapping_add(1), weights[index].wrapping_add(weight));
            }
        }
        let by_neighbour = counts.chunks_exact(stride).zip(weights.chunks_exact(stride)).skip(1);
        for (neighbour, (counts, weights)) in row.neighbours.iter_mut().zip(by_neighbour) {
            let group = LargestGroup::find(counts);
            if let excess @ 1.. = group.excess(neighbour.count) {
                let group_weight: u64 =
                    (0..stride).filter(|&code| group.contains(code)).map(|code| weights[code]).sum();
                neighbour.count -= excess;
                neighbour.weight -= group_weight / u64::from(group.basket_count) * u64::from(excess);
                row.discounted_count += 1;
            }
        }
    }
}
