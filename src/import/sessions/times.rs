//! Parses the time column of a sessions file. Whether 03/04 is day-first can be determined only from other rows.

use super::SessionLayout;
use crate::base::day::Day;
use crate::import::BadRow;
use crate::import::dates::{self, ParsedTime};
use crate::import::report::quote;

/// A row's time in Unix seconds, if it has one. It takes four bytes, and a row without a time sorts last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowTime(u32);

impl RowTime {
    pub const NONE: Self = Self(u32::MAX);

    pub fn second(self) -> Option<u32> {
        (self != Self::NONE).then_some(self.0)
    }

    pub fn day(self) -> Option<Day> {
        self.second().map(|second| Day::from_unix_time(second.into()))
    }

    /// The value that fingerprints and basket keys hash.
    pub fn to_bits(self) -> u32 {
        self.0
    }
}

pub struct TimeColumn<'a> {
    layout: &'a SessionLayout,
    /// Indexed by row, up to the last that has a time. Ambiguous dates are stored day-first.
    seconds: Vec<RowTime>,
    /// The row index and month-first value of each ambiguous date.
    month_first: Vec<(u32, u32)>,
    /// The first date that can only be day first, only month first, and either.
    examples: [Option<String>; 3],
    last: (String, Option<ParsedTime>),
    joins_clock: bool,
}

impl<'a> TimeColumn<'a> {
    pub fn new(layout: &'a SessionLayout) -> Self {
        Self {
            layout,
            seconds: Vec::new(),
            month_first: Vec::new(),
            examples: Default::default(),
            last: Default::default(),
            // An explicit format for a named date column may not include the time of day.
            joins_clock: layout.clock_column.is_some() || layout.time_column.is_none() || layout.date_format.is_none(),
        }
    }

    #[inline]
    pub fn push(&mut self, row: usize, date: &str, clock: &str) -> Result<(), BadRow> {
        if date.is_empty() {
            return match self.layout.idle {
                Some(_) => {
                    Err(BadRow::new("no time", "⟨idle⟩ needs a time in every row; ⟨time_column⟩ names the column"))
                }
                None => Ok(()),
            };
        }
        let joined;
        let text = if self.joins_clock && clock.contains(':') && !date.contains(':') {
            joined = format!("{date} {clock}");
            &joined
        } else {
            date
        };
        if self.last.0 != text {
            text.clone_into(&mut self.last.0);
            self.last.1 = self
                .layout
                .date_format
                .as_ref()
                .map_or_else(|| dates::parse(text), |format| format.parse(text).map(ParsedTime::Unambiguous));
        }
        let is_past = |second: &u32| self.layout.max_time.is_none_or(|latest| *second <= latest);
        let future = || {
            BadRow::new(
                "a time in the future",
                format!("the timestamp {} is more than a day in the future", quote(text)),
            )
        };
        let (second, example) = match self.last.1 {
            Some(ParsedTime::Unambiguous(second)) if !is_past(&second) => return Err(future()),
            Some(ParsedTime::Ambiguous(one, other))
                if one.or(other).is_some() && !one.iter().chain(&other).any(is_past) =>
            {
                return Err(future());
            }
            Some(ParsedTime::Unambiguous(second)) => (second, None),
            Some(ParsedTime::Ambiguous(Some(second), None)) => (second, Some(0)),
            Some(ParsedTime::Ambiguous(None, Some(second))) => (second, Some(1)),
            Some(ParsedTime::Ambiguous(Some(day_first), Some(month_first))) => {
                self.month_first.push((row as u32, month_first));
                (day_first, Some(2))
            }
            _ => {
                let advice = if self.layout.date_format.is_some() {
                    "in the given ⟨date_format⟩"
                } else {
                    "in a known spelling; ⟨date_format⟩ gives another"
                };
                return Err(BadRow::new(
                    "a bad time",
                    format!("the timestamp {} is not a date from 1970 to 2099 {advice}", quote(text)),
                ));
            }
        };
        if let Some(kind) = example {
            self.examples[kind].get_or_insert_with(|| format!("{} in data row {}", quote(text), row + 1));
        }
        self.seconds.resize(row, RowTime::NONE);
        self.seconds.push(RowTime(second));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<RowTime>, String> {
        match self.examples {
            [Some(day_first), Some(month_first), _] => {
                Err(format!("{day_first} has the day first, but {month_first} has the month first"))
            }
            [None, None, Some(either)] => Err(format!(
                "the dates are ambiguous: day and month cannot be told apart in {either}, and no other row settles it. \
                 Give the order with ⟨date_format⟩, such as \"%d/%m/%Y %H:%M\" or \"%m/%d/%Y\""
            )),
            [_, month_first, _] => {
                for &(row, second) in self.month_first.iter().filter(|_| month_first.is_some()) {
                    self.seconds[row as usize] = RowTime(second);
                }
                let is_future = |time: &RowTime| {
                    time.second().zip(self.layout.max_time).is_some_and(|(second, latest)| second > latest)
                };
                match self.seconds.iter().position(is_future) {
                    Some(row) => Err(format!("the date in data row {} is more than a day in the future", row + 1)),
                    None => Ok(self.seconds),
                }
            }
        }
    }
}
