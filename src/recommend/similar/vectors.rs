//! Sparse TF-IDF term vectors, one per work.

use foldhash::HashMap;
use rayon::prelude::*;
use strum::EnumCount;

use super::terms::{Meaning, Term, TermKind};

/// The number of works per chunk, the unit of parallel term extraction.
const CHUNK_SIZE: usize = 1_024;
/// The weight factor for a term without meaning. Such terms still help to order works that have another tie.
const MEANINGLESS_FACTOR: f32 = 0.7;
/// The maximum numbers of terms per vector, which bound the cost of a comparison.
pub const MAX_SUMMARY_TERMS: usize = 40;
pub const MAX_TERMS: usize = 64 + MAX_SUMMARY_TERMS;
/// The points of shared terms that make two works similar.
pub const REQUIRED_POINTS: u8 = 4;
/// The low bits of a packed term hold its kind, and below that its meaning or its points.
const POINT_BITS: u32 = 3;
const TAG_BITS: u32 = POINT_BITS + 3;

#[derive(Debug, Clone, Copy, Default)]
pub struct WeightedTerm {
    packed: u32,
    pub weight: f32,
}

impl WeightedTerm {
    #[inline]
    pub fn term(self) -> usize {
        (self.packed >> TAG_BITS) as usize
    }

    #[inline]
    pub fn kind(self) -> TermKind {
        TermKind::from_repr(((self.packed % (1 << TAG_BITS)) >> POINT_BITS) as usize).unwrap_or(TermKind::ClassMark)
    }

    /// The term's share of [`REQUIRED_POINTS`].
    #[inline]
    pub fn points(self) -> u8 {
        (self.packed % (1 << POINT_BITS)) as u8
    }
}

/// Returns the part of a term's `key` that the dictionary keeps.
pub fn to_index_key(key: u64) -> u64 {
    key << TAG_BITS >> TAG_BITS
}

/// The frequencies of terms in a whole catalogue, for vectors of a part of it.
pub struct TermFrequencies {
    pub work_count: usize,
    pub by_key: HashMap<u64, u32>,
}

/// The vectors of [`CHUNK_SIZE`] works. Each contains the terms that another work also has, rarest first.
#[derive(Default)]
struct VectorChunk {
    ends: Vec<u32>,
    terms: Vec<WeightedTerm>,
}

#[derive(Clone, Copy)]
pub struct DictionaryEntry {
    pub key: u64,
    /// The number of works that have the term, and the index of the first.
    pub frequency: u32,
    pub first_work_index: u32,
}

pub struct TermVectors {
    chunks: Vec<VectorChunk>,
    pub dictionary: Vec<DictionaryEntry>,
}

impl TermVectors {
    /// Builds one vector for each of `works`, in order. `extract` passes a work's terms to its second argument.
    pub fn new<W: Sync>(
        works: &[W],
        extract: impl Fn(&W, &mut TermBuffer) + Sync,
        summary_term_count: usize,
        catalog_frequencies: Option<&TermFrequencies>,
    ) -> Self {
        let (mut term_ids, mut chunks) = (HashMap::<u64, u32>::default(), Vec::new());
        // Kept apart from the dictionary while counting, so that more of them fit in the cache.
        let (mut frequencies, mut dictionary) = (Vec::<u32>::new(), Vec::new());
        let read =
            |works: &[W]| works.par_chunks(CHUNK_SIZE).map(|works| read_terms(works, &extract)).collect::<Vec<_>>();
        let mut assign_term_ids = |(keys, mut chunk): (Vec<u64>, VectorChunk)| {
            for (work_index, &[start, end]) in ((chunks.len() * CHUNK_SIZE) as u32..).zip(chunk.ends.array_windows()) {
                let range = start as usize..end as usize;
                for (&key, term) in keys[range.clone()].iter().zip(&mut chunk.terms[range]) {
                    let term_id = *term_ids.entry(key).or_insert_with(|| {
                        frequencies.push(0);
                        dictionary.push(DictionaryEntry { key, frequency: 0, first_work_index: work_index });
                        dictionary.len() as u32 - 1
                    });
                    frequencies[term_id as usize] += 1;
                    term.packed |= term_id << TAG_BITS;
                }
            }
            chunks.push(chunk);
        };
        // One thread assigns term ids for a batch while the others extract the next.
        let mut batch = Vec::new();
        for works in works.chunks(16 * CHUNK_SIZE).chain([&[][..]]) {
            (batch, ()) = rayon::join(|| read(works), || batch.into_iter().for_each(&mut assign_term_ids));
        }
        drop(term_ids);
        assert!(dictionary.len() <= 1 << (u32::BITS - TAG_BITS), "a catalogue holds at most 67 million distinct terms");
        let get_catalog_frequency = |key| catalog_frequencies.and_then(|catalog| catalog.by_key.get(&key).copied());
        for (entry, frequency) in dictionary.iter_mut().zip(&mut frequencies) {
            *frequency = get_catalog_frequency(entry.key).unwrap_or(0).max(*frequency);
            entry.frequency = *frequency;
        }
        let weighting =
            Weighting::new(catalog_frequencies.map_or(works.len(), |catalog| catalog.work_count), &frequencies);
        chunks.par_iter_mut().for_each(|chunk| chunk.apply_weights(&weighting, summary_term_count));
        Self { chunks, dictionary }
    }

    #[inline]
    pub fn get(&self, index: u32) -> &[WeightedTerm] {
        let (chunk, index) = (&self.chunks[index as usize / CHUNK_SIZE], index as usize % CHUNK_SIZE);
        &chunk.terms[chunk.ends[index] as usize..chunk.ends[index + 1] as usize]
    }
}

/// The terms of one work, each packed so that equal keys sort together and by kind.
pub struct TermBuffer(Vec<u64>);

impl TermBuffer {
    #[inline]
    pub fn push(&mut self, term: Term) {
        self.0.push(term.key << TAG_BITS | (term.kind as u64) << POINT_BITS | term.meaning as u64);
    }
}

/// Returns each work's distinct terms with their keys. A term's initial weight is the square root of its frequency.
fn read_terms<W>(works: &[W], extract: impl Fn(&W, &mut TermBuffer)) -> (Vec<u64>, VectorChunk) {
    let (mut keys, mut chunk) = (Vec::new(), VectorChunk { ends: vec![0], terms: Vec::new() });
    let mut found = TermBuffer(Vec::new());
    for work in works {
        found.0.clear();
        extract(work, &mut found);
        found.0.sort_unstable();
        for same in found.0.chunk_by(|a, b| a >> TAG_BITS == b >> TAG_BITS) {
            let kind_bits = same[0] & ((1 << TAG_BITS) - (1 << POINT_BITS));
            let meaning_bits = same.iter().map(|packed| packed % (1 << POINT_BITS)).max().unwrap_or_default();
            keys.push(same[0] >> TAG_BITS);
            chunk
                .terms
                .push(WeightedTerm { packed: (kind_bits | meaning_bits) as u32, weight: (same.len() as f32).sqrt() });
        }
        chunk.ends.push(chunk.terms.len() as u32);
    }
    (keys, chunk)
}

struct Weighting {
    /// For each term, its frequency and its inverse document frequency.
    statistics: Vec<(u32, f32)>,
    /// A term in more works is too broad to make two of them similar by itself.
    broad_frequency: u32,
}

impl Weighting {
    fn new(work_count: usize, frequencies: &[u32]) -> Self {
        // Normalized to 1 for a unique term, so that weights are independent of the catalogue's size.
        let idf = |frequency: u32| 1.0 + (work_count as f32 / frequency as f32).max(1.0).ln();
        Self {
            statistics: frequencies.par_iter().map(|&frequency| (frequency, idf(frequency) / idf(1))).collect(),
            broad_frequency: (work_count as u32 / 25).clamp(50, 5_000),
        }
    }

    fn assign_points(&self, kind: TermKind, meaning: Meaning, frequency: u32) -> u8 {
        let is_broad = frequency > self.broad_frequency;
        let (is_uncommon, is_rare) =
            (frequency <= self.broad_frequency / 5, frequency <= (self.broad_frequency / 25).max(10));
        let is_definite = meaning == Meaning::Definite;
        match kind {
            _ if meaning == Meaning::None => 0,
            TermKind::Author | TermKind::Series => REQUIRED_POINTS,
            TermKind::Heading | TermKind::ClassMark if is_definite && !is_broad => REQUIRED_POINTS,
            TermKind::Heading | TermKind::ClassMark | TermKind::SummaryWord => 1,
            // The words of a broad heading add nothing to it.
            TermKind::SubjectWord if is_broad => 0,
            TermKind::SubjectWord if is_uncommon && (is_definite || is_rare) => REQUIRED_POINTS,
            TermKind::SubjectWord if is_uncommon => REQUIRED_POINTS - 2,
            TermKind::SubjectWord => 1,
            TermKind::TitleWord if is_definite && is_rare => REQUIRED_POINTS,
            TermKind::TitleWord if is_uncommon => REQUIRED_POINTS - 1,
            TermKind::TitleWord => 2,
        }
    }
}

impl VectorChunk {
    fn apply_weights(&mut self, weighting: &Weighting, summary_term_count: usize) {
        // Title words and subject words are normalized together.
        let get_norm_group = |term: &WeightedTerm| (term.kind() as usize).max(TermKind::SubjectWord as usize);
        let (mut start, mut kept) = (0, 0);
        let (mut terms, mut summary_terms) = (Vec::<(u32, WeightedTerm)>::new(), Vec::<(u32, WeightedTerm)>::new());
        for end in &mut self.ends[1..] {
            terms.clear();
            for &term in &self.terms[start..*end as usize] {
                let ((frequency, idf), kind) = (weighting.statistics[term.term()], term.kind());
                let meaning = Meaning::from_repr(term.points().into()).unwrap_or(Meaning::None);
                let factor = if meaning == Meaning::None { MEANINGLESS_FACTOR } else { 1.0 };
                let packed =
                    term.packed - meaning as u32 + u32::from(weighting.assign_points(kind, meaning, frequency));
                let weighted = (frequency, WeightedTerm { packed, weight: term.weight * idf * factor });
                match kind {
                    TermKind::SummaryWord => summary_terms.extend((frequency > 1).then_some(weighted)),
                    _ => terms.push(weighted),
                }
            }
            if summary_terms.len() > summary_term_count {
                summary_terms
                    .select_nth_unstable_by_key(summary_term_count, |(_, term)| (!term.weight.to_bits(), term.packed));
                summary_terms.truncate(summary_term_count);
            }
            terms.append(&mut summary_terms);
            terms.sort_unstable_by_key(|&(frequency, term)| u64::from(frequency) << 32 | u64::from(term.packed));
            let mut squares = [0.0f32; TermKind::COUNT];
            terms.iter().for_each(|(_, term)| squares[get_norm_group(term)] += term.weight * term.weight);
            // Dividing by the full L2 norm, as cosine similarity does, would favour records with very few terms.
            let norms = squares.map(|sum| sum.sqrt().sqrt());
            start = *end as usize;
            for (_, term) in terms.iter().filter(|&&(frequency, _)| frequency > 1).take(MAX_TERMS) {
                let weight = term.weight * term.kind().weight() / norms[get_norm_group(term)];
                self.terms[kept] = WeightedTerm { weight, ..*term };
                kept += 1;
            }
            *end = kept as u32;
        }
        self.terms.truncate(kept);
        self.terms.shrink_to_fit();
    }
}
