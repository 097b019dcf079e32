//! Calendar days in UTC. A basket stores no finer time.

use std::fmt;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

/// Days since 1970-01-01.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Day(pub i32);

impl Day {
    /// The inclusive bounds on the day of a view.
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(100_000);

    pub fn today() -> Self {
        Utc::now().into()
    }

    pub fn from_unix_time(unix_time: i64) -> Self {
        Self(unix_time.div_euclid(86_400) as i32)
    }

    pub fn add_days(self, days: i32) -> Self {
        Self(self.0 + days)
    }

    /// Returns the day of a session that lasts from this day to `last`. A longer span is a person's history, which has
    /// no day.
    pub fn if_within_week_of(self, last: Self) -> Option<Self> {
        (last.0 - self.0 <= 7).then_some(self)
    }

    pub fn date(self) -> NaiveDate {
        DateTime::UNIX_EPOCH.date_naive() + chrono::TimeDelta::days(self.0.into())
    }
}

/// The inclusive range from `first` to `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DayRange {
    pub first: Day,
    pub last: Day,
}

impl DayRange {
    /// The default number of days for reports and trends.
    pub const DEFAULT_COUNT: u32 = 30;
    pub const MAX_COUNT: u32 = 36_500;

    pub fn ending_on(last: Day, count: u32) -> Self {
        Self { first: last.add_days(1 - count as i32), last }
    }

    pub fn count(self) -> u32 {
        self.last.0.abs_diff(self.first.0) + 1
    }

    pub fn iter(self) -> impl Iterator<Item = Day> {
        (self.first.0..=self.last.0).map(Day)
    }
}

impl From<DateTime<Utc>> for Day {
    fn from(time: DateTime<Utc>) -> Self {
        Self::from_unix_time(time.timestamp())
    }
}

impl From<NaiveDate> for Day {
    fn from(date: NaiveDate) -> Self {
        Self(date.to_epoch_days())
    }
}

impl std::str::FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let day = text.parse::<NaiveDate>().ok().map(Self::from).filter(|day| (Self::MIN..=Self::MAX).contains(day));
        day.ok_or("must be a date from 1970 on, written as 2025-03-01")
    }
}

impl fmt::Display for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(formatter)
    }
}
