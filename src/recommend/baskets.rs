use std::marker::PhantomData;
use std::ops::Range;

use super::contributor::UserBucket;
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::prefetch::prefetch;

/// The bits above these contain the contributor's code plus one, or zero.
const SIZE_BITS: u32 = 27;
const SIZE_MASK: u32 = (1 << SIZE_BITS) - 1;

/// Sets of documents or of works, in one flat array.
///
/// Each basket is a header word with its size and contributor, followed by its items in ascending order, so reading one
/// from a known position costs a single cache miss.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Baskets<N> {
    words: Vec<u32>,
    len: usize,
    contributor_code_count: usize,
    items: PhantomData<N>,
}

impl<N: Idx> Baskets<N> {
    pub fn with_capacity(basket_count: usize, view_count: usize) -> Self {
        Self {
            words: Vec::with_capacity(basket_count + view_count),
            len: 0,
            contributor_code_count: 0,
            items: PhantomData,
        }
    }

    /// Adds a basket and returns its position. `items` are sorted and deduplicated.
    pub fn push(&mut self, items: &[N]) -> u32 {
        self.push_with_contributor(None, items)
    }

    pub fn push_with_contributor(&mut self, contributor: Option<UserBucket>, items: &[N]) -> u32 {
        self.contributor_code_count = self.contributor_code_count.max(contributor.map_or(0, UserBucket::code_count));
        let position = self.words.len();
        self.words.push(0);
        self.words.extend_from_slice(bytemuck::cast_slice(items));
        let size = sort_and_dedup(&mut self.words[position + 1..]);
        self.words[position] =
            contributor.map_or(0, |contributor| contributor.code() as u32 + 1) << SIZE_BITS | size as u32;
        self.words.truncate(position + 1 + size);
        self.len += 1;
        u32::try_from(position).expect("a catalogue holds fewer than four billion views")
    }

    /// Applies `map_item` to every item in place, and deduplicates each basket. This invalidates positions.
    pub fn map_items<M: Idx>(mut self, map_item: impl Fn(N) -> M) -> Baskets<M> {
        let (mut read, mut write) = (0, 0);
        for _ in 0..self.len {
            let (size, contributor) = ((self.words[read] & SIZE_MASK) as usize, self.words[read] & !SIZE_MASK);
            for offset in 1..=size {
                self.words[write + offset] = bytemuck::cast(map_item(bytemuck::cast(self.words[read + offset])));
            }
            let new_size = sort_and_dedup(&mut self.words[write + 1..][..size]);
            self.words[write] = contributor | new_size as u32;
            (read, write) = (read + 1 + size, write + 1 + new_size);
        }
        self.words.truncate(write);
        Baskets {
            words: self.words,
            len: self.len,
            contributor_code_count: self.contributor_code_count,
            items: PhantomData,
        }
    }

    /// Returns the basket count of each item below `count`. Baskets larger than `max_basket` are skipped.
    pub fn count_item_baskets(&self, count: usize, max_basket: u32) -> IndexVec<N, u32> {
        let mut counts = IndexVec::filled(count, 0);
        self.iter().filter(|basket| basket.len() <= max_basket as usize).flatten().for_each(|&item| counts[item] += 1);
        counts
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn view_count(&self) -> usize {
        self.words.len() - self.len
    }

    #[inline]
    pub fn get(&self, position: u32) -> &[N] {
        let rest = &self.words[position as usize..];
        bytemuck::cast_slice(&rest[1..=(rest[0] & SIZE_MASK) as usize])
    }

    #[inline]
    pub fn contributor(&self, position: u32) -> Option<UserBucket> {
        (self.words[position as usize] >> SIZE_BITS)
            .checked_sub(1)
            .and_then(|code| UserBucket::from_code(code as usize))
    }

    /// An upper bound on the contributor codes. Zero if no basket has a contributor.
    pub fn contributor_code_count(&self) -> usize {
        self.contributor_code_count
    }

    /// Copies the baskets at `positions`, in that order.
    pub fn select(&self, positions: impl IntoIterator<Item = u32>) -> Self {
        let mut selected = Self::default();
        positions
            .into_iter()
            .for_each(|position| _ = selected.push_with_contributor(self.contributor(position), self.get(position)));
        selected
    }

    #[inline]
    pub fn prefetch(&self, position: u32) {
        // Most co-occurrences are in larger baskets, which span a second cache line.
        [0, 16].into_iter().for_each(|offset| prefetch(self.words.as_ptr().wrapping_add(position as usize + offset)));
    }

    pub fn iter(&self) -> impl Iterator<Item = &[N]> + Clone {
        self.iter_positioned().map(|(_, basket)| basket)
    }

    pub fn iter_positioned(&self) -> impl Iterator<Item = (u32, &[N])> + Clone {
        self.iter_range(0..self.words.len() as u32)
    }

    /// Splits the baskets into position ranges of about `view_count` views each, for parallel processing.
    pub fn split_ranges(&self, view_count: usize) -> Vec<Range<u32>> {
        let mut starts = vec![0];
        for (position, _) in self.iter_positioned() {
            starts.extend((position - starts[starts.len() - 1] >= view_count as u32).then_some(position));
        }
        starts.push(self.words.len() as u32);
        starts.array_windows().map(|&[start, end]| start..end).collect()
    }

    /// Returns the baskets in a range from [`Self::split_ranges`], with their positions.
    pub fn iter_range(&self, mut range: Range<u32>) -> impl Iterator<Item = (u32, &[N])> + Clone {
        std::iter::from_fn(move || {
            let position = range.next()?;
            let basket = self.get(position);
            range.start += basket.len() as u32;
            Some((position, basket))
        })
    }
}

/// Moves the distinct values to the front in ascending order, and returns their count.
#[inline]
fn sort_and_dedup(values: &mut [u32]) -> usize {
    if values.is_sorted_by(|a, b| a < b) {
        return values.len();
    }
    values.sort_unstable();
    let mut size = 1;
    for index in 1..values.len() {
        values[size] = values[index];
        size += usize::from(values[size] != values[size - 1]);
    }
    size
}

impl<N: Idx> Default for Baskets<N> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<N: Idx, B: AsRef<[N]>> FromIterator<B> for Baskets<N> {
    fn from_iter<I: IntoIterator<Item = B>>(baskets: I) -> Self {
        let mut all = Self::default();
        for basket in baskets {
            all.push(basket.as_ref());
        }
        all
    }
}
