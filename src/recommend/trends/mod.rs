//! The works that are popular in a period, and those that are rising. `docs/method.md` has the method.

mod timeline;

use std::ops::Range;

use rayon::prelude::*;
pub use timeline::{ChangedDay, DayVisits, Timeline, find_changed_days};

use super::UserBucket;
use super::contributor::LargestGroup;
use crate::base::day::{Day, DayRange};
use crate::base::index_vec::Idx;
use crate::catalog::WorkIndex;
use crate::stats::multinomial::find_acceptance_bound;
use crate::stats::rise::{ShareChange, VisitShare};

pub const MIN_VISITS: u32 = 10;
const FALSE_DISCOVERY_RATE: f64 = 0.05;
/// The minimum ratio of observed to expected visits. With enough traffic, any rise would be significant.
const MIN_RISE_FACTOR: f64 = 1.5;
/// The baseline is the year before the period, or as long as the period if that is longer.
const MIN_BASELINE_DAYS: u32 = 365;
/// The largest contributor group counts at most this many more visits than the next.
const MAX_CONTRIBUTOR_LEAD: u32 = 2;
/// The number of works per parallel task. Each task searches every day once, so smaller chunks are slower.
const CHUNK_SIZE: usize = 1 << 17;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trend {
    Popular,
    Rising,
}

#[derive(Debug, Clone, Copy)]
pub struct TrendEntry {
    pub work: WorkIndex,
    /// The true number of visits in the period, without the contributor cap.
    pub visits: u32,
    /// For a rising work that was viewed before the period: the visits expected from its earlier share.
    pub expected: Option<f32>,
}

/// The rankings of one period, best first. They include hidden works.
#[derive(Debug, Default)]
pub struct TrendRankings {
    popular: Vec<TrendEntry>,
    rising: Vec<TrendEntry>,
    most_viewed: Vec<TrendEntry>,
}

impl TrendRankings {
    pub fn new(timeline: &Timeline, period: DayRange) -> Self {
        let baseline = DayRange::ending_on(period.first.add_days(-1), period.count().max(MIN_BASELINE_DAYS));
        let works = timeline.work_count();
        let count = |chunk: usize| {
            PeriodCounts::count(timeline, chunk * CHUNK_SIZE..works.min((chunk + 1) * CHUNK_SIZE), baseline, period)
        };
        let counts = (0..works.div_ceil(CHUNK_SIZE))
            .into_par_iter()
            .map(count)
            .reduce(PeriodCounts::default, PeriodCounts::merge);

        let rank_by = |visits: fn(&WorkVisitCounts) -> u32| {
            let mut ranked: Vec<&WorkVisitCounts> =
                counts.works.iter().filter(|work| visits(work) >= MIN_VISITS).collect();
            ranked.par_sort_by_key(|work| !visits(work));
            ranked
                .iter()
                .map(|work| TrendEntry { work: work.work, visits: work.actual.later, expected: None })
                .collect()
        };
        Self {
            popular: rank_by(|work| work.capped.later),
            most_viewed: rank_by(|work| work.actual.later),
            rising: rank_rising(timeline, baseline, &counts),
        }
    }

    /// A public ranking. The contributor cap decides its members and their order.
    pub fn ranking(&self, trend: Trend) -> &[TrendEntry] {
        match trend {
            Trend::Popular => &self.popular,
            Trend::Rising => &self.rising,
        }
    }

    /// The ranking by true visits, for staff.
    pub fn most_viewed(&self) -> &[TrendEntry] {
        &self.most_viewed
    }

    /// The number of entries in all rankings.
    pub fn entry_count(&self) -> usize {
        self.popular.len() + self.rising.len() + self.most_viewed.len()
    }
}

fn rank_rising(timeline: &Timeline, baseline: DayRange, counts: &PeriodCounts) -> Vec<TrendEntry> {
    if counts.capped.earlier == 0 {
        return Vec::new();
    }
    // For each baseline day, the number of views from that day to the end of the baseline.
    let (mut views_since, mut views) = (Vec::new(), 0.0);
    for (day, visits) in timeline.days(baseline.first..=baseline.last).rev() {
        views += visits.len() as f64;
        views_since.push((day, views));
    }
    // A work's share is taken only over the days since its first view.
    let share_since = |first_day: Day, visits: u32, total: u64| {
        let (_, since) = views_since[views_since.partition_point(|&(day, _)| day >= first_day) - 1];
        VisitShare { work_visits: visits, total_visits: total as f64 * since / views }
    };
    // A new work has no earlier share, so it is compared with the highest. Otherwise every acquisition would rise.
    let highest = VisitShare {
        work_visits: counts.works.iter().map(|work| work.capped.earlier).max().unwrap_or(0).max(MIN_VISITS),
        total_visits: counts.capped.earlier as f64,
    };
    let change = |work: &WorkVisitCounts, visits: VisitCounts<u32>, totals: VisitCounts<u64>| ShareChange {
        earlier: work.first_day.map_or(highest, |first_day| share_since(first_day, visits.earlier, totals.earlier)),
        later: VisitShare { work_visits: visits.later, total_visits: totals.later as f64 },
    };

    let test = |work: &WorkVisitCounts| {
        let (capped, visits) = (change(work, work.capped, counts.capped), work.capped.later);
        (visits >= MIN_VISITS && f64::from(visits) >= MIN_RISE_FACTOR * capped.expected_visits()).then(|| {
            let expected = work.first_day.map(|_| change(work, work.actual, counts.actual).expected_visits() as f32);
            (
                TrendEntry { work: work.work, visits: work.actual.later, expected },
                capped.p_value(),
                capped.log_likelihood_ratio(),
            )
        })
    };
    let mut tested: Vec<_> = counts.works.par_iter().filter_map(test).collect();
    let hypothesis_count =
        counts.works.iter().filter(|work| work.capped.earlier + work.capped.later >= MIN_VISITS).count();
    let bound = find_acceptance_bound(tested.iter().map(|&(_, p, _)| p), FALSE_DISCOVERY_RATE, hypothesis_count as u64);
    tested.retain(|&(_, p, _)| bound.is_some_and(|bound| p <= bound));
    tested.sort_by(|a, b| b.2.total_cmp(&a.2));
    tested.into_iter().map(|(trending, ..)| trending).collect()
}

/// Visit counts in the baseline and in the period.
#[derive(Clone, Copy, Default)]
struct VisitCounts<T> {
    earlier: T,
    later: T,
}

impl VisitCounts<u64> {
    fn add(&mut self, other: VisitCounts<impl Into<u64>>) {
        (self.earlier, self.later) = (self.earlier + other.earlier.into(), self.later + other.later.into());
    }
}

/// The visits of all works, with and without the contributor cap.
#[derive(Default)]
struct PeriodCounts {
    capped: VisitCounts<u64>,
    actual: VisitCounts<u64>,
    /// The works with at least [`MIN_VISITS`] visits in both periods together.
    works: Vec<WorkVisitCounts>,
}

struct WorkVisitCounts {
    work: WorkIndex,
    capped: VisitCounts<u32>,
    actual: VisitCounts<u32>,
    /// The day of its first view, if that was before the period.
    first_day: Option<Day>,
}

impl PeriodCounts {
    fn count(timeline: &Timeline, works: Range<usize>, baseline: DayRange, period: DayRange) -> Self {
        let (start, stride) = (works.start, timeline.source_count());
        let [earlier, later] = [baseline, period].map(|days| {
            let mut by_source = vec![0; works.len() * stride];
            for (_, visits) in timeline.days(days.first..=days.last) {
                visits.visits_to(&works).for_each(|(work, source)| by_source[(work - start) * stride + source] += 1);
            }
            by_source.chunks_exact(stride).map(count_visits).collect::<Vec<_>>()
        });
        let mut first_days = vec![None; works.len()];
        for (day, visits) in timeline.days(..period.first).rev() {
            visits.visits_to(&works).for_each(|(work, _)| first_days[work - start] = Some(day));
        }
        let mut counts = Self::default();
        for (index, (earlier, later)) in earlier.into_iter().zip(later).enumerate() {
            let capped = VisitCounts { earlier: earlier.0, later: later.0 };
            let actual = VisitCounts { earlier: earlier.1, later: later.1 };
            counts.capped.add(capped);
            counts.actual.add(actual);
            if actual.earlier + actual.later >= MIN_VISITS {
                counts.works.push(WorkVisitCounts {
                    work: WorkIndex::new(start + index),
                    capped,
                    actual,
                    first_day: first_days[index],
                });
            }
        }
        counts
    }

    fn merge(mut self, other: Self) -> Self {
        self.works.extend(other.works);
        self.capped.add(other.capped);
        self.actual.add(other.actual);
        self
    }
}

/// Returns a work's capped and actual visit counts. `by_source` has its visits without a contributor,
/// and then those of each contributor code.
fn count_visits(by_source: &[u32]) -> (u32, u32) {
    let (total, by_code): (u32, _) = (by_source.iter().sum(), &by_source[1..]);
    if total - by_source[0] <= MAX_CONTRIBUTOR_LEAD {
        return (total, total);
    }
    let group = LargestGroup::find(by_code);
    let (other_count, mut other_buckets) = (total - group.basket_count, [0; UserBucket::BUCKET_COUNT]);
    for code in (0..by_code.len()).filter(|&code| !group.contains(code)) {
        other_buckets[code % UserBucket::BUCKET_COUNT] += by_code[code];
    }
    let with_cap = |cap: u32| other_count + group.basket_count.min(cap + MAX_CONTRIBUTOR_LEAD);
    // Ten readers often spread unevenly over the buckets. So up to the threshold, the group is capped
    // by all other visits together, which is enough for 98.6% of such works.
    let strict = with_cap(other_buckets.into_iter().max().unwrap_or(0));
    (strict.max(with_cap(other_count).min(MIN_VISITS)), total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recommend::Baskets;

    /// Each item is a day, a work, its visit count on that day, and an optional contributor hash.
    fn rank_visits(visits: impl IntoIterator<Item = (i32, usize, u32, Option<u64>)>, trend: Trend) -> Vec<usize> {
        let (mut baskets, mut days, mut timeline) = (Baskets::default(), Vec::new(), Timeline::default());
        for (day, work, count, contributor) in visits {
            for _ in 0..count {
                baskets.push_with_contributor(contributor.map(UserBucket::from_hash), &[WorkIndex::new(work)]);
                days.push(Some(Day(day)));
            }
        }
        find_changed_days(&baskets, &days, std::iter::empty(), 100, &Default::default())
            .into_iter()
            .for_each(|changed| timeline.set(changed.day, changed.visits));
        TrendRankings::new(&timeline, DayRange::ending_on(Day(129), 30))
            .ranking(trend)
            .iter()
            .map(|entry| entry.work.index())
            .collect()
    }

    /// Twenty works with one visit a day, before the period and in it.
    fn build_steady_visits() -> impl Iterator<Item = (i32, usize, u32, Option<u64>)> {
        (0..130).flat_map(|day| (0..20).map(move |work| (day, work, 1, None)))
    }

    #[test]
    fn a_rise_is_found_but_a_busy_term_and_new_acquisitions_are_none() {
        assert_eq!(rank_visits(build_steady_visits().chain([(120, 7, 60, None)]), Trend::Rising), [7]);
        assert_eq!(
            rank_visits(build_steady_visits().chain([(120, CHUNK_SIZE + 1, 120, None)]), Trend::Rising),
            [CHUNK_SIZE + 1]
        );
        assert!(
            rank_visits(build_steady_visits().chain((0..20).map(|work| (120, work, 300, None))), Trend::Rising)
                .is_empty()
        );
        let acquired = |first: i32| (first..130).flat_map(|day| (20..30).map(move |work| (day, work, 1, None)));
        assert!(
            [80, 99, 100, 110].iter().all(|&first| rank_visits(
                build_steady_visits().chain(acquired(first)),
                Trend::Rising
            )
            .is_empty())
        );
    }

    #[test]
    fn ten_different_readers_suffice_nineteen_times_in_twenty() {
        let assignment_count = UserBucket::BUCKET_COUNT.pow(MIN_VISITS);
        let suffices = |assignment: &usize| {
            let mut by_source = [0; 1 + UserBucket::BUCKET_COUNT];
            (0..MIN_VISITS).for_each(|reader| by_source[1 + (assignment >> (2 * reader)) % 4] += 1);
            count_visits(&by_source) == (MIN_VISITS, MIN_VISITS)
        };
        assert_eq!(1_000 * (0..assignment_count).filter(suffices).count() / assignment_count, 985);
    }

    #[test]
    fn it_takes_ten_visits_that_are_not_one_contributors() {
        let readers = |work, count| (0..count).map(move |value| (120, work, 1, Some(value)));
        let visits = readers(1, 9).chain(readers(2, 10)).chain(readers(3, 4)).chain([(120, 3, 500, Some(0))]);
        assert_eq!(rank_visits(visits, Trend::Popular), [2]);
        assert!(rank_visits(build_steady_visits().chain([(120, 7, 500, Some(1))]), Trend::Rising).is_empty());
    }
}
