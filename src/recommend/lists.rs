//! Ranked lists, in the packed form in which they are computed, stored and served.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::index_vec::Idx;
use crate::catalog::WorkIndex;

/// The number of works per block. A block is the unit of parallel computation and of storage updates.
pub const BLOCK_SIZE: usize = 256;
const LABEL_BITS: u32 = 4;

/// The reason for a list entry. Each source has a label type, with up to 16 values.
pub trait Label: Copy + PartialEq + Send + Sync + 'static {
    /// Stored by position, so new values go at the end.
    const VALUES: &'static [Self];

    fn position(self) -> u32;
}

/// For lists without reasons.
impl Label for () {
    const VALUES: &'static [Self] = &[()];

    fn position(self) -> u32 {
        0
    }
}

/// The lists of [`BLOCK_SIZE`] consecutive works, as 32-bit words: `BLOCK_SIZE + 1` list boundaries, then the entries
/// as `work << 4 | label`. A block without entries has no words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListBlock<L>(Box<[u32]>, PhantomData<L>);

impl<L: Label> ListBlock<L> {
    /// The version of [`Self::to_bytes`].
    pub const FORMAT: i16 = 2;

    /// Calls `fill` with each offset in the block, to append that work's entries.
    fn build(mut fill: impl FnMut(usize, &mut Vec<(WorkIndex, L)>)) -> Self {
        let mut words = vec![BLOCK_SIZE as u32 + 1; BLOCK_SIZE + 1];
        let mut list = Vec::new();
        for offset in 0..BLOCK_SIZE {
            fill(offset, &mut list);
            words.extend(list.drain(..).map(|(work, label)| (work.index() as u32) << LABEL_BITS | label.position()));
            words[offset + 1] = words.len() as u32;
        }
        if words.len() == BLOCK_SIZE + 1 { Self::default() } else { Self(words.into(), PhantomData) }
    }

    #[inline]
    fn list(&self, offset: usize) -> &[u32] {
        match self.0.get(offset..offset + 2) {
            Some(&[start, end]) => &self.0[start as usize..end as usize],
            _ => &[],
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Returns `None` unless `bytes` is a valid block in the current format, with all work indexes below `work_count`.
    pub fn from_bytes(format: i16, bytes: &[u8], work_count: usize) -> Option<Self> {
        let (Self::FORMAT, (words, [])) = (format, bytes.as_chunks()) else { return None };
        let words: Box<[u32]> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        if words.is_empty() {
            return Some(Self::default());
        }
        let length = words.len() as u32;
        let (bounds, entries) = words.split_at_checked(BLOCK_SIZE + 1)?;
        let is_entry = |&word: &u32| matches!(unpack_entry(word), (work, label) if work.index() < work_count && label < L::VALUES.len());
        let has_valid_bounds = bounds.is_sorted() && bounds[0] == BLOCK_SIZE as u32 + 1 && bounds[BLOCK_SIZE] == length;
        (has_valid_bounds && entries.iter().all(is_entry)).then_some(Self(words, PhantomData))
    }
}

impl<L> Default for ListBlock<L> {
    fn default() -> Self {
        Self(Box::default(), PhantomData)
    }
}

#[inline]
fn unpack_entry(word: u32) -> (WorkIndex, usize) {
    (WorkIndex::new((word >> LABEL_BITS) as usize), (word % (1 << LABEL_BITS)) as usize)
}

/// A list for each work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lists<L> {
    blocks: Vec<ListBlock<L>>,
}

impl<L: Label> Lists<L> {
    /// Calls `fill` for each work below `work_count`, on all threads of the current rayon pool. Also returns each
    /// thread's state.
    pub fn build<S: Send>(
        work_count: usize,
        new_state: impl Fn() -> S + Sync,
        fill: impl Fn(&mut S, WorkIndex, &mut Vec<(WorkIndex, L)>) + Sync,
    ) -> (Self, Vec<S>) {
        // The timeline packs a work into 27 bits, which is one fewer than a list has.
        assert!(work_count <= 1 << 27, "a catalogue holds at most 134 million documents");
        let next_block = AtomicUsize::new(0);
        let threads = rayon::broadcast(|_| {
            let (mut state, mut blocks) = (new_state(), Vec::new());
            loop {
                let index = next_block.fetch_add(1, Ordering::Relaxed);
                if index * BLOCK_SIZE >= work_count {
                    return (state, blocks);
                }
                let block = ListBlock::build(|offset, list| {
                    if index * BLOCK_SIZE + offset < work_count {
                        fill(&mut state, WorkIndex::new(index * BLOCK_SIZE + offset), list);
                    }
                });
                blocks.push((index, block));
            }
        });
        let (states, blocks): (Vec<S>, Vec<_>) = threads.into_iter().unzip();
        (blocks.into_iter().flatten().collect(), states)
    }

    #[inline]
    pub fn get(&self, work: WorkIndex) -> impl ExactSizeIterator<Item = (WorkIndex, L)> + Clone {
        let words =
            self.blocks.get(work.index() / BLOCK_SIZE).map_or(&[][..], |block| block.list(work.index() % BLOCK_SIZE));
        words.iter().map(|&word| unpack_entry(word)).map(|(work, label)| (work, L::VALUES[label]))
    }

    pub fn blocks(&self) -> &[ListBlock<L>] {
        &self.blocks
    }

    /// Returns the blocks that replacing the lists in `changes` would alter, with their indexes.
    pub fn build_changed_blocks(
        &self,
        mut changes: BTreeMap<WorkIndex, Vec<(WorkIndex, L)>>,
    ) -> Vec<(usize, ListBlock<L>)> {
        changes.retain(|&work, list| !self.get(work).eq(list.iter().copied()));
        let mut indexes: Vec<_> = changes.keys().map(|work| work.index() / BLOCK_SIZE).collect();
        indexes.dedup();
        let build = |index: usize| {
            let block = ListBlock::build(|offset, list| {
                let work = WorkIndex::new(index * BLOCK_SIZE + offset);
                *list = changes.remove(&work).unwrap_or_else(|| self.get(work).collect());
            });
            (index, block)
        };
        indexes.into_iter().map(build).collect()
    }

    /// Replaces the blocks at the given indexes, and returns the previous ones.
    pub fn replace_all(&mut self, blocks: Vec<(usize, ListBlock<L>)>) -> Vec<ListBlock<L>> {
        blocks.into_iter().map(|(index, block)| self.replace(index, block)).collect()
    }

    /// Replaces the block at `index`, and returns the previous one.
    fn replace(&mut self, index: usize, block: ListBlock<L>) -> ListBlock<L> {
        if self.blocks.len() <= index {
            self.blocks.resize_with(index + 1, ListBlock::default);
        }
        std::mem::replace(&mut self.blocks[index], block)
    }
}

impl<L: Label> FromIterator<(usize, ListBlock<L>)> for Lists<L> {
    fn from_iter<I: IntoIterator<Item = (usize, ListBlock<L>)>>(blocks: I) -> Self {
        let mut lists = Self::default();
        blocks.into_iter().for_each(|(index, block)| _ = lists.replace(index, block));
        lists
    }
}

impl<L> Default for Lists<L> {
    fn default() -> Self {
        Self { blocks: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrupt_block_is_rejected() {
        let (lists, _) = Lists::build(9, || (), |(), work, list| list.push((WorkIndex::new(8 - work.index()), ())));
        let bytes = lists.blocks()[0].to_bytes();
        assert_eq!(ListBlock::from_bytes(2, &bytes, 9).as_ref(), Some(&lists.blocks()[0]));
        for (format, bytes, work_count) in
            [(3, &bytes[..], 9), (2, &bytes[..], 8), (2, &bytes[4..], 9), (2, &bytes[..9], 9)]
        {
            assert_eq!(ListBlock::<()>::from_bytes(format, bytes, work_count), None);
        }
    }
}
