//! The visits to each work by day, derived from the baskets and loans in each recomputation.

use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::base::day::Day;
use crate::base::index_vec::Idx;
use crate::catalog::WorkIndex;
use crate::catalog::tokenizer::stable_hash;
use crate::recommend::{Baskets, UserBucket};

const SOURCE_BITS: u32 = 5;

/// Packs one visit as `work << 5 | source`. The source is the contributor's code plus one, or zero.
fn pack_visit(work: WorkIndex, contributor: Option<UserBucket>) -> u32 {
    (work.index() as u32) << SOURCE_BITS | contributor.map_or(0, |contributor| contributor.code() as u32 + 1)
}

/// The visits of one day, in order of work.
#[derive(Debug, Clone, Default)]
pub struct DayVisits {
    words: Arc<[u32]>,
    /// The highest source in `words`.
    max_source: usize,
}

impl DayVisits {
    /// The version of [`Self::to_bytes`].
    pub const FORMAT: i16 = 2;

    fn new(words: Arc<[u32]>) -> Self {
        Self { max_source: words.iter().map(|&word| unpack_visit(word).1).max().unwrap_or(0), words }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Returns `None` unless `bytes` is valid in the current format, with all work indexes below `work_count`.
    pub fn from_bytes(format: i16, bytes: &[u8], work_count: usize) -> Option<Self> {
        let (Self::FORMAT, (words, [])) = (format, bytes.as_chunks()) else { return None };
        let visits = Self::new(words.iter().map(|&word| u32::from_le_bytes(word)).collect());
        let is_in_range = visits.max_source <= UserBucket::CODE_COUNT && visits.work_count() <= work_count;
        (visits.words.is_sorted() && is_in_range).then_some(visits)
    }

    /// The highest work index plus one.
    fn work_count(&self) -> usize {
        self.words.last().map_or(0, |&word| unpack_visit(word).0 + 1)
    }

    pub(super) fn len(&self) -> usize {
        self.words.len()
    }

    /// Returns the work index and source of each visit to a work in `works`.
    pub(super) fn visits_to(&self, works: &Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let [start, end] =
            [works.start, works.end].map(|work| self.words.partition_point(|&word| unpack_visit(word).0 < work));
        self.words[start..end].iter().map(|&word| unpack_visit(word))
    }
}

#[inline]
fn unpack_visit(word: u32) -> (usize, usize) {
    ((word >> SOURCE_BITS) as usize, (word % (1 << SOURCE_BITS)) as usize)
}

/// A day whose stored visits are out of date. `checksum` is a sum of visit hashes, so it is zero for an empty day.
pub struct ChangedDay {
    pub day: Day,
    pub checksum: u64,
    pub visits: DayVisits,
}

/// Returns the days whose checksum differs from `stored`, usually only today. `days` has the day of each basket.
/// Each of `loans` is one more visit.
pub fn find_changed_days(
    baskets: &Baskets<WorkIndex>,
    days: &[Option<Day>],
    loans: impl Iterator<Item = (Day, WorkIndex, UserBucket)> + Clone,
    max_basket: u32,
    stored: &HashMap<Day, u64>,
) -> Vec<ChangedDay> {
    let dated =
        baskets.iter_positioned().zip(days).filter(|((_, basket), _)| basket.len() <= max_basket as usize).filter_map(
            |((position, basket), &day)| {
                let contributor = baskets.contributor(position);
                Some((day?, basket.iter().map(move |&work| pack_visit(work, contributor))))
            },
        );
    let mut checksums: HashMap<Day, u64> = stored.keys().map(|&day| (day, 0)).collect();
    for (day, visits) in dated.clone() {
        let checksum = checksums.entry(day).or_default();
        *checksum = visits.map(stable_hash).fold(*checksum, u64::wrapping_add);
    }
    let loans = loans.map(|(day, work, borrower)| (day, pack_visit(work, Some(borrower))));
    for (day, visit) in loans.clone() {
        let checksum = checksums.entry(day).or_default();
        *checksum = checksum.wrapping_add(stable_hash(visit));
    }
    checksums.retain(|day, checksum| stored.get(day) != Some(checksum));

    let mut changed: HashMap<Day, Vec<u32>> = checksums.keys().map(|&day| (day, Vec::new())).collect();
    for (day, visits) in dated {
        changed.get_mut(&day).into_iter().for_each(|words| words.extend(visits.clone()));
    }
    loans.for_each(|(day, visit)| changed.get_mut(&day).into_iter().for_each(|words| words.push(visit)));
    let finish = |(day, mut words): (Day, Vec<u32>)| {
        words.sort_unstable();
        ChangedDay { day, checksum: checksums[&day], visits: DayVisits::new(words.into()) }
    };
    Vec::from_iter(changed).into_par_iter().map(finish).collect()
}

/// The visits of every day. Clones share the visit arrays.
#[derive(Debug, Clone, Default)]
pub struct Timeline(BTreeMap<Day, DayVisits>);

impl Timeline {
    pub fn set(&mut self, day: Day, visits: DayVisits) {
        if visits.len() == 0 {
            self.0.remove(&day)
        } else {
            self.0.insert(day, visits)
        };
    }

    pub fn first_day(&self) -> Option<Day> {
        self.0.keys().next().copied()
    }

    pub fn last_day(&self) -> Option<Day> {
        self.0.keys().next_back().copied()
    }

    pub(super) fn days(&self, range: impl RangeBounds<Day>) -> impl DoubleEndedIterator<Item = (Day, &DayVisits)> {
        self.0.range(range).map(|(&day, visits)| (day, visits))
    }

    /// The highest viewed work index plus one.
    pub(super) fn work_count(&self) -> usize {
        self.0.values().map(DayVisits::work_count).max().unwrap_or(0)
    }

    /// The length of a counter array that every source can index.
    pub(super) fn source_count(&self) -> usize {
        let has_signed_in = self.0.values().any(|visits| visits.max_source > UserBucket::BUCKET_COUNT);
        1 + if has_signed_in { UserBucket::CODE_COUNT } else { UserBucket::BUCKET_COUNT }
    }
}
