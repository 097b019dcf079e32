//! String interning to dense indexes, so that hot loops operate on integers.
//!
//! With millions of ids, cache misses dominate. Short strings are therefore stored inline, and lookups can be batched,
//! which general hash tables do not support.

use std::hash::BuildHasher;
use std::marker::PhantomData;

use compact_str::CompactString;
use foldhash::quality::RandomState;

use super::index_vec::Idx;
use super::prefetch::prefetch;

#[derive(Debug, Clone)]
pub struct StringTable<N = u32>(Vec<CompactString>, PhantomData<N>);

impl<N> Default for StringTable<N> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<N: Idx> StringTable<N> {
    #[inline]
    pub fn push(&mut self, string: &str) -> N {
        self.0.push(string.into());
        N::new(self.0.len() - 1)
    }

    #[inline]
    pub fn get(&self, index: N) -> &str {
        &self.0[index.index()]
    }

    #[inline]
    pub fn prefetch(&self, index: N) {
        prefetch(self.0.as_ptr().wrapping_add(index.index()));
    }

    pub fn last(&self) -> Option<&str> {
        self.0.last().map(CompactString::as_str)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(CompactString::as_str)
    }

    /// Returns all indexes, in the byte order of their strings.
    pub fn sorted_indexes(&self) -> Vec<N> {
        let first = self.0.first().map_or(&[][..], |first| first.as_bytes());
        let prefix_length = self.iter().fold(first.len(), |prefix_length, string| {
            string.bytes().zip(&first[..prefix_length]).take_while(|(a, b)| a == *b).count()
        });
        // The key is the 12 bytes after the common prefix, which decide most comparisons, and then the index.
        let key = |(string, index): (&str, u32)| {
            let mut key = u128::from(index).to_be_bytes();
            key[..12].iter_mut().zip(&string.as_bytes()[prefix_length..]).for_each(|(slot, &byte)| *slot = byte);
            u128::from_be_bytes(key)
        };
        let mut keys: Vec<u128> = self.iter().zip(0..).map(key).collect();
        keys.sort_unstable();
        let index = |key: u128| N::new(key as u32 as usize);
        for tied in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            tied.sort_unstable_by_key(|&key| self.get(index(key)));
        }
        keys.into_iter().map(index).collect()
    }
}

impl<'a, N> FromIterator<&'a str> for StringTable<N> {
    fn from_iter<I: IntoIterator<Item = &'a str>>(strings: I) -> Self {
        Self(strings.into_iter().map(Into::into).collect(), PhantomData)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    /// Zero marks an empty slot.
    hash: u32,
    index: u32,
}

/// Maps distinct strings to dense indexes and back.
#[derive(Debug)]
pub struct Interner<N = u32> {
    strings: StringTable<N>,
    /// Open addressing with linear probing. The length is a power of two, and the load factor is at most 0.5.
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl<N> Default for Interner<N> {
    fn default() -> Self {
        Self { strings: StringTable::default(), slots: vec![Slot::default(); 16], hasher: RandomState::default() }
    }
}

impl<N: Idx> Interner<N> {
    pub fn intern(&mut self, string: &str) -> N {
        self.intern_hashed(string, self.hash(string))
    }

    /// Interns `strings` in order and calls `on_index` with each index. Several times faster than calling
    /// [`Self::intern`] for each.
    pub fn intern_all(&mut self, strings: &StringTable, mut on_index: impl FnMut(N)) {
        const BATCH_SIZE: usize = 64;
        let (mut hashes, mut home_slots, mut lengths) =
            ([0; BATCH_SIZE], [Slot::default(); BATCH_SIZE], [0; BATCH_SIZE]);
        for batch in strings.0.chunks(BATCH_SIZE) {
            // The iterations of each loop are independent, so their cache misses overlap.
            hashes.iter_mut().zip(batch).for_each(|(hash, string)| *hash = self.hash(string));
            home_slots
                .iter_mut()
                .zip(hashes)
                .for_each(|(home_slot, hash)| *home_slot = self.slots[self.home_slot(hash)]);
            for (length, home_slot) in lengths.iter_mut().zip(home_slots) {
                *length = self.strings.0.get(home_slot.index as usize).map_or(usize::MAX, CompactString::len);
            }
            for (offset, string) in batch.iter().enumerate() {
                let home_index = N::new(home_slots[offset].index as usize);
                let found = lengths[offset] == string.len()
                    && home_slots[offset].hash == hashes[offset]
                    && self.strings.get(home_index) == string;
                on_index(if found { home_index } else { self.intern_hashed(string, hashes[offset]) });
            }
        }
    }

    pub fn find(&self, string: &str) -> Option<N> {
        let slot = self.slots[self.probe(self.hash(string), |index| self.strings.get(index) == string)];
        (slot.hash != 0).then(|| N::new(slot.index as usize))
    }

    pub fn strings(&self) -> &StringTable<N> {
        &self.strings
    }

    pub fn into_strings(self) -> StringTable<N> {
        self.strings
    }

    #[inline]
    fn intern_hashed(&mut self, string: &str, hash: u32) -> N {
        let position = self.probe(hash, |index| self.strings.get(index) == string);
        if self.slots[position].hash != 0 {
            return N::new(self.slots[position].index as usize);
        }
        let index = self.strings.push(string);
        self.slots[position] = Slot { hash, index: index.index() as u32 };
        if 2 * self.strings.len() > self.slots.len() {
            self.grow();
        }
        index
    }

    /// Doubles the table. The top bits of a hash give its position, so reads and writes are sequential.
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.hash != 0) {
            let position = self.probe(slot.hash, |_| false);
            self.slots[position] = slot;
        }
    }

    #[inline]
    fn hash(&self, string: &str) -> u32 {
        (self.hasher.hash_one(string) as u32).max(1)
    }

    #[inline]
    fn home_slot(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// Returns the position of the first slot with `hash` whose index satisfies `matches`, or else of an empty slot.
    #[inline]
    fn probe(&self, hash: u32, matches: impl Fn(N) -> bool) -> usize {
        let mut position = self.home_slot(hash);
        loop {
            let slot = self.slots[position];
            if slot.hash == 0 || (slot.hash == hash && matches(N::new(slot.index as usize))) {
                return position;
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Short and long strings with a common prefix, ties beyond the sort key's 12 bytes, and repeats.
    fn generate_strings() -> Vec<String> {
        (0..5_000usize).map(|step| format!("id:{}{}", "x".repeat(step % 4 * 12), step * 7_919 % 1_500)).collect()
    }

    #[test]
    fn batched_interning_gives_the_same_indexes_as_single_calls() {
        let strings = generate_strings();
        let (mut single, mut batched, mut indexes) = (Interner::<u32>::default(), Interner::default(), Vec::new());
        batched.intern_all(&strings.iter().map(String::as_str).collect(), |index: u32| indexes.push(index));
        assert_eq!(indexes, strings.iter().map(|string| single.intern(string)).collect::<Vec<_>>());
        assert_eq!(batched.strings().len(), strings.iter().collect::<std::collections::HashSet<_>>().len());
        for (string, index) in strings.iter().zip(indexes) {
            assert_eq!((batched.find(string), batched.strings().get(index)), (Some(index), string.as_str()));
        }
        assert_eq!([batched.find("id:"), batched.find("")], [None; 2]);
    }

    #[test]
    fn strings_with_equal_hashes_stay_distinct() {
        let mut interner = Interner::<u32>::default();
        let indexes = ["a", "b", "a", "c", "b"].map(|string| interner.intern_hashed(string, u32::MAX));
        assert_eq!(indexes, [0, 1, 0, 2, 1]);
    }

    #[test]
    fn sorted_indexes_follow_byte_order() {
        let mut strings = generate_strings();
        strings.push("id:".into());
        let table: StringTable = strings.iter().map(String::as_str).collect();
        strings.sort();
        assert!(table.sorted_indexes().into_iter().map(|index| table.get(index)).eq(&strings));
    }
}
