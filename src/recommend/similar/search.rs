//! Approximate nearest-neighbour search over term vectors, at a cost independent of the catalogue's size.
//!
//! The works that share the seed's rarest terms form a shortlist, and only those are scored exactly.

use strum::EnumCount;

use super::SimilarityReason;
use super::terms::TermKind;
use super::vectors::{MAX_SUMMARY_TERMS, MAX_TERMS, REQUIRED_POINTS, TermVectors, WeightedTerm};

const SEED_FILTER_SIZE: usize = 8_192;

/// The effort of one search.
#[derive(Clone, Copy)]
pub struct SearchLimits {
    postings_per_term: u32,
    /// The maximum number of postings that one search reads.
    postings_budget: usize,
    pub shortlist_size: usize,
    pub summary_term_count: usize,
}

impl SearchLimits {
    /// A small catalogue can afford a wider search.
    pub fn for_catalog(work_count: usize) -> Self {
        match work_count {
            ..=50_000 => Self {
                postings_per_term: 512,
                postings_budget: 2_048,
                shortlist_size: 160,
                summary_term_count: MAX_SUMMARY_TERMS,
            },
            _ => Self { postings_per_term: 128, postings_budget: 384, shortlist_size: 36, summary_term_count: 12 },
        }
    }
}

/// What two works share, for each [`TermKind`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Overlap {
    /// The dot products of the term vectors.
    similarities: [f32; TermKind::COUNT],
    points: [u16; TermKind::COUNT],
}

impl Overlap {
    #[inline]
    pub fn similarity(&self, kind: TermKind) -> f32 {
        self.similarities[kind as usize]
    }

    #[inline]
    pub fn total_similarity(&self) -> f32 {
        self.similarities.iter().sum()
    }

    pub fn remove(&mut self, kind: TermKind) {
        (self.similarities[kind as usize], self.points[kind as usize]) = (0.0, 0);
    }

    /// Whether the works share a subject, or a word that is in a subject of either.
    #[inline]
    pub fn has_subject(&self) -> bool {
        self.similarity(TermKind::SubjectWord) + self.similarity(TermKind::Heading) > 0.0
    }

    /// Returns the points of the shared subjects and subject words.
    #[inline]
    pub fn count_subject_points(&self) -> u16 {
        self.points[TermKind::SubjectWord as usize] + self.points[TermKind::Heading as usize]
    }

    /// Whether the works share a specific heading, class, author or series, and not only words and broad terms.
    #[inline]
    pub fn has_whole_term(&self) -> bool {
        let kinds = [TermKind::Author, TermKind::Heading, TermKind::Series, TermKind::ClassMark];
        kinds.iter().any(|&kind| self.points[kind as usize] >= REQUIRED_POINTS.into())
    }

    /// Returns what the works have most in common, or `None` if it has fewer than `min_points`.
    #[inline]
    pub fn find_reason(&self, min_points: u8) -> Option<SimilarityReason> {
        let get = |kind: TermKind| if self.points[kind as usize] > 0 { self.similarity(kind) } else { 0.0 };
        let (headings, class_mark) = (get(TermKind::Heading), get(TermKind::ClassMark));
        let (title, summary) = (get(TermKind::TitleWord), get(TermKind::SummaryWord));
        let subject = get(TermKind::SubjectWord) + headings;
        Some(match () {
            () if self.points.iter().sum::<u16>() < min_points.into() => return None,
            () if get(TermKind::Series) > 0.0 => SimilarityReason::Series,
            () if get(TermKind::Author) > 0.0 => SimilarityReason::Author,
            () if subject >= class_mark && (subject >= title.max(summary) || headings > 0.0) => {
                SimilarityReason::Subject
            }
            () if class_mark >= title.max(summary) => SimilarityReason::ClassMark,
            () if title >= summary => SimilarityReason::Title,
            () => SimilarityReason::Summary,
        })
    }
}

/// The postings of each term, truncated to the lowest work indexes, which are the most viewed works.
pub struct InvertedIndex {
    starts: Vec<u32>,
    postings: Vec<(u32, f32)>,
}

impl InvertedIndex {
    /// `members` are the indexes of the searchable works in ascending order.
    pub fn new(vectors: &TermVectors, members: impl Iterator<Item = u32> + Clone, limits: SearchLimits) -> Self {
        let mut remaining = vec![0u32; vectors.dictionary.len()];
        members
            .clone()
            .flat_map(|work_index| vectors.get(work_index))
            .for_each(|term| remaining[term.term()] = limits.postings_per_term.min(remaining[term.term()] + 1));
        let mut starts = Vec::with_capacity(remaining.len() + 1);
        starts.push(0);
        remaining.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        let mut postings = vec![(0, 0.0); starts[remaining.len()] as usize];
        for work_index in members {
            for term in vectors.get(work_index) {
                if let Some(free_count) = remaining[term.term()].checked_sub(1) {
                    remaining[term.term()] = free_count;
                    postings[(starts[term.term() + 1] - 1 - free_count) as usize] = (work_index, term.weight);
                }
            }
        }
        Self { starts, postings }
    }

    #[inline]
    pub fn get(&self, term: usize) -> &[(u32, f32)] {
        &self.postings[self.starts[term] as usize..self.starts[term + 1] as usize]
    }
}

/// Per-thread scratch space for comparing one seed with other works.
pub struct Searcher<'v> {
    vectors: &'v TermVectors,
    limits: SearchLimits,
    seed: &'v [WeightedTerm],
    /// Whether the seed may have a term, by its id modulo the size. Unlike `positions`, it fits in the L1 cache.
    seed_filter: Box<[bool; SEED_FILTER_SIZE]>,
    /// For each term, its position in `seed_terms`. Position zero holds a weight of zero.
    positions: Vec<u8>,
    seed_terms: [WeightedTerm; 1 + MAX_TERMS],
    /// Score accumulators by work index. All are zero between searches.
    sums: Vec<f32>,
    touched: Vec<u32>,
    sort_keys: Vec<u64>,
}

impl<'v> Searcher<'v> {
    pub fn new(vectors: &'v TermVectors, work_count: usize, limits: SearchLimits) -> Self {
        Self {
            vectors,
            limits,
            seed: &[],
            seed_filter: Box::new([false; SEED_FILTER_SIZE]),
            positions: vec![0; vectors.dictionary.len()],
            seed_terms: [WeightedTerm::default(); 1 + MAX_TERMS],
            sums: vec![0.0; work_count],
            touched: vec![0; limits.postings_budget + 1],
            sort_keys: Vec::new(),
        }
    }

    pub fn set_seed(&mut self, work_index: u32) {
        for term in self.seed {
            (self.positions[term.term()], self.seed_filter[term.term() % SEED_FILTER_SIZE]) = (0, false);
        }
        self.seed = self.vectors.get(work_index);
        for (position, term) in (1..).zip(self.seed) {
            (self.positions[term.term()], self.seed_filter[term.term() % SEED_FILTER_SIZE]) = (position, true);
        }
        self.seed_terms[1..=self.seed.len()].copy_from_slice(self.seed);
    }

    /// Compares the seed with the work at `work_index`.
    #[inline]
    pub fn compare(&self, work_index: u32) -> Overlap {
        // Few terms are shared. They are collected without a branch, which could not be predicted.
        let (mut shared_indexes, mut shared_count) = ([0u8; MAX_TERMS.next_power_of_two()], 0);
        let terms = self.vectors.get(work_index);
        for (index, term) in (0u8..).zip(terms) {
            shared_indexes[shared_count % MAX_TERMS.next_power_of_two()] = index;
            shared_count += usize::from(self.seed_filter[term.term() % SEED_FILTER_SIZE]);
        }
        let mut overlap = Overlap::default();
        for term in shared_indexes[..shared_count].iter().map(|&index| terms[usize::from(index)]) {
            let seed_term = self.seed_terms[usize::from(self.positions[term.term()])];
            // A word counts as the later of its kinds in the two records.
            let kind = seed_term.kind().max(term.kind()) as usize;
            overlap.similarities[kind] += seed_term.weight * term.weight;
            overlap.points[kind] += u16::from(seed_term.points().min(term.points()));
        }
        overlap
    }

    /// Replaces `shortlist` with the indexes of up to `count` works that satisfy `is_eligible` and share the most with
    /// the seed, in no particular order.
    #[inline]
    pub fn search(
        &mut self,
        index: &InvertedIndex,
        count: usize,
        is_eligible: impl Fn(u32) -> bool,
        shortlist: &mut Vec<u32>,
    ) {
        let (mut budget, mut lists) = (self.limits.postings_budget, [&[][..]; MAX_TERMS]);
        let lists = &mut lists[..self.seed.len()];
        lists.iter_mut().zip(self.seed).for_each(|(list, term)| *list = index.get(term.term()));
        for (term_index, list) in lists.iter_mut().enumerate() {
            // Rare terms come first and have short lists. Their unused budget goes to the more common terms.
            *list = &list[..list.len().min(budget / (self.seed.len() - term_index).div_ceil(2))];
            budget -= list.len();
        }
        touch_cache_lines(lists.iter().copied());
        let mut touched_count = 0;
        for (term, &mut postings) in self.seed.iter().zip(lists) {
            for &(candidate, weight) in postings {
                let sum = &mut self.sums[candidate as usize];
                self.touched[touched_count] = candidate;
                touched_count += usize::from(*sum == 0.0);
                *sum += term.weight * weight;
            }
        }
        self.sort_keys.clear();
        for &candidate in &self.touched[..touched_count] {
            // Positive floats are ordered as their bits are. The more viewed work wins a tie.
            let sum = std::mem::take(&mut self.sums[candidate as usize]);
            self.sort_keys
                .extend(is_eligible(candidate).then_some(u64::from(!sum.to_bits()) << 32 | u64::from(candidate)));
        }
        if self.sort_keys.len() > count {
            self.sort_keys.select_nth_unstable(count);
        }
        shortlist.clear();
        shortlist.extend(self.sort_keys.iter().take(count).map(|&key| key as u32));
        touch_cache_lines(shortlist.iter().map(|&candidate| self.vectors.get(candidate)));
    }
}

/// Reads one item from each cache line. The loads are independent, so their cache misses overlap.
#[inline]
fn touch_cache_lines<'a, T: Copy + 'a>(lists: impl Iterator<Item = &'a [T]>) {
    for list in lists {
        list.iter().step_by(64 / size_of::<T>()).chain(list.last()).for_each(|&item| _ = std::hint::black_box(item));
    }
}
