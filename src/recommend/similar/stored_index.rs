//! The stored form of the term index, from which a changed record finds its candidates without a rebuild.
//!
//! Terms are divided among shards by their keys. A shard is a sequence of little-endian 32-bit words. For each term
//! it has two for the key, the frequency, the number of postings, and the postings.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::terms::for_each_term;
use super::vectors::{TermFrequencies, to_index_key};
use crate::base::index_vec::Idx;
use crate::catalog::{RecordFields, WorkIndex};

const HEADER_WORDS: usize = 4;
/// The number of candidates for one changed record.
const CANDIDATE_COUNT: usize = 60;

pub struct TermShardWriter(Vec<Vec<u8>>);

impl TermShardWriter {
    pub fn new(shard_count: usize) -> Self {
        Self(vec![Vec::new(); shard_count])
    }

    pub fn add(&mut self, key: u64, frequency: u32, postings: &[WorkIndex]) {
        let header = [key as u32, (key >> 32) as u32, frequency, postings.len() as u32];
        let words = header.into_iter().chain(postings.iter().map(|work| work.index() as u32));
        let shard = find_shard(key, self.0.len());
        self.0[shard].extend(words.flat_map(u32::to_le_bytes));
    }

    pub fn into_shards(self) -> Vec<Vec<u8>> {
        self.0
    }
}

pub fn find_shard(key: u64, shard_count: usize) -> usize {
    (key % shard_count as u64) as usize
}

/// Returns the distinct keys of the terms of `records`.
pub fn collect_term_keys<'a>(records: impl IntoIterator<Item = &'a RecordFields>) -> HashSet<u64> {
    let mut keys = HashSet::default();
    for fields in records {
        for_each_term(fields, &BTreeSet::new(), |term| _ = keys.insert(to_index_key(term.key)));
    }
    keys
}

/// The stored entries of some terms.
pub struct StoredTerms {
    pub frequencies: TermFrequencies,
    postings: HashMap<u64, Vec<WorkIndex>>,
}

impl StoredTerms {
    /// Reads the entries for `keys` from `shards`. `work_count` is the number of works that were indexed.
    pub fn read<'a>(shards: impl IntoIterator<Item = &'a [u8]>, keys: &HashSet<u64>, work_count: usize) -> Self {
        let mut terms = Self {
            frequencies: TermFrequencies { work_count, by_key: HashMap::default() },
            postings: HashMap::default(),
        };
        for shard in shards {
            let mut words = shard.as_chunks().0;
            while let Some((header, rest)) = words.split_first_chunk::<HEADER_WORDS>()
                && let [low, high, frequency, posting_count] = header.map(u32::from_le_bytes)
                && let Some((postings, rest)) = rest.split_at_checked(posting_count as usize)
            {
                let key = u64::from(high) << 32 | u64::from(low);
                if keys.contains(&key) {
                    terms.frequencies.by_key.insert(key, frequency);
                    terms.postings.insert(
                        key,
                        postings.iter().map(|&word| WorkIndex::new(u32::from_le_bytes(word) as usize)).collect(),
                    );
                }
                words = rest;
            }
        }
        terms
    }

    /// Returns the indexed works that share the rarest terms with a record.
    pub fn find_candidates(&self, fields: &RecordFields) -> impl Iterator<Item = WorkIndex> + use<> {
        let mut scores = HashMap::<WorkIndex, u32>::default();
        for key in collect_term_keys([fields]) {
            let Some((postings, &frequency)) = self.postings.get(&key).zip(self.frequencies.by_key.get(&key)) else {
                continue;
            };
            // In integers, so that the sum is independent of the order of the keys.
            let weight = (self.frequencies.work_count as u32 / frequency.max(1)).bit_width().pow(2);
            postings.iter().for_each(|&work| *scores.entry(work).or_default() += weight);
        }
        let mut ranked: Vec<_> = scores.into_iter().map(|(work, score)| (!score, work)).collect();
        ranked.sort_unstable();
        ranked.into_iter().take(CANDIDATE_COUNT).map(|(_, work)| work)
    }
}
