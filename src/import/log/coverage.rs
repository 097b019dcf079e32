//! The time ranges that a log covers, and those that are already imported.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::base::secret::Key;
use crate::ingest::Period;

/// Widget periods with a gap up to this long are merged.
const WIDGET_GAP_SECONDS: i64 = 86_400;
/// A server logs a page up to this long before the widget on it reports the view.
const WIDGET_LEAD_SECONDS: i64 = 60;

/// Returns a 16-bit hash of a request target. It is keyed, so that a dump does not reveal the record viewed at that
/// second.
pub fn fingerprint_line(key: &Key, target: &str) -> i16 {
    key.hash(target.as_bytes()) as i16
}

/// Sorted, disjoint ranges of seconds.
#[derive(Debug, Default)]
pub struct TimeRanges(Vec<(i64, i64)>);

impl TimeRanges {
    pub fn from_log(periods: &[Period]) -> Self {
        Self::merge_periods(periods, 0, 0)
    }

    pub fn from_widget(periods: &[Period]) -> Self {
        Self::merge_periods(periods, WIDGET_LEAD_SECONDS, WIDGET_GAP_SECONDS)
    }

    /// Merges sorted `periods` that are at most `gap` seconds apart, and starts each range `lead` seconds early.
    fn merge_periods(periods: &[Period], lead: i64, gap: i64) -> Self {
        let mut ranges: Vec<(i64, i64)> = Vec::new();
        for period in periods {
            match ranges.last_mut() {
                Some((_, end)) if period.first_second <= *end + gap => *end = period.last_second.max(*end),
                _ => ranges.push((period.first_second - lead, period.last_second)),
            }
        }
        Self(ranges)
    }

    pub fn contains(&self, first: i64, last: i64) -> bool {
        self.0.get(self.0.partition_point(|&(_, end)| end < last)).is_some_and(|&(start, _)| start <= first)
    }
}

/// One file's time ranges by hour, so that an outlying line or a missing week covers nothing else.
#[derive(Debug, Default)]
pub struct LogCoverage {
    hours: BTreeMap<i64, Period>,
    /// The time and fingerprint of each line that is at the boundary of a stored period.
    pub fingerprints: HashSet<(i64, i16)>,
}

impl LogCoverage {
    pub fn add(&mut self, period: Period) {
        let hour = self.hours.entry(period.first_second / 3_600).or_insert(period);
        if period.first_second < hour.first_second {
            (hour.first_second, hour.first_fingerprint) = (period.first_second, period.first_fingerprint);
        }
        if period.last_second > hour.last_second {
            (hour.last_second, hour.last_fingerprint) = (period.last_second, period.last_fingerprint);
        }
    }

    pub fn periods(&self) -> impl DoubleEndedIterator<Item = Period> {
        self.hours.values().copied()
    }

    /// Whether this log is from another server. `stored` has fingerprints of the first and last line of each imported
    /// hour. True if this file spans at least `min_line_count` of those lines and lacks most of them.
    pub fn conflicts_with(&self, stored: &[Period], min_line_count: usize) -> bool {
        let (Some(first), Some(last)) = (self.periods().next(), self.periods().next_back()) else { return false };
        let ends = stored.iter().flat_map(|period| {
            [(period.first_second, period.first_fingerprint), (period.last_second, period.last_fingerprint)]
        });
        let spanned = ends.filter(|(second, _)| (first.first_second..=last.last_second).contains(second));
        let (found, spanned) = (spanned.clone().filter(|end| self.fingerprints.contains(end)).count(), spanned.count());
        spanned >= min_line_count && 2 * found < spanned
    }
}
