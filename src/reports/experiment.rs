//! An experiment's counts, and what may be concluded from them.

use chrono::{DateTime, Utc};

use super::usage::TotalsByName;
use crate::base::day::Day;
use crate::base::format::compute_ratio;
use crate::ingest::{Arm, ExperimentStep};
use crate::stats::sequential::{self, RatioInterval, TARGET_LIFT};
use crate::store::{DailyTotal, Experiment, ReadTransaction, Result};

/// An arm with this many readers of whom none has seen its box is broken.
const MIN_READERS_FOR_MISSING_BOX: u64 = 20;
/// A forecast from fewer clicks would be a guess.
const MIN_CLICKS_FOR_FORECAST: u64 = 10;

/// Numbers of readers. An address on one day is one reader.
#[derive(Debug, Clone, Copy)]
pub struct ArmCounts {
    pub readers: u64,
    pub saw_box: u64,
    pub clicked: u64,
}

impl ArmCounts {
    pub fn click_rate(&self) -> Option<f64> {
        compute_ratio(self.clicked as f64, self.readers as f64)
    }

    /// Returns the 95% Wilson interval of the click rate. It describes this arm at one look, and decides nothing.
    pub fn compute_rate_interval(&self) -> Option<[f64; 2]> {
        const Z: f64 = 1.96;
        let (rate, count) = (self.click_rate()?, self.readers as f64);
        let spread = Z * (rate * (1.0 - rate) / count + Z * Z / (4.0 * count * count)).sqrt();
        Some([-spread, spread].map(|offset| (rate + Z * Z / (2.0 * count) + offset) / (1.0 + Z * Z / count)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    NoReaders,
    SampleRatioMismatch,
    MissingBox(Arm),
    /// The interval excludes 1.
    Difference,
    /// The interval includes 1, and excludes a lift of [`TARGET_LIFT`] for either arm.
    Equivalent,
    StoppedEarly,
    TooEarlyToForecast,
    /// With the days that remain, unless they are beyond the forecast.
    Undecided(Option<u32>),
}

pub struct ExperimentResult {
    pub experiment: Experiment,
    /// In the order of [`Arm::ALL`].
    pub arms: [ArmCounts; 2],
    pub day_count: u32,
    pub interval: RatioInterval,
    pub verdict: Verdict,
}

impl ExperimentResult {
    /// Returns every experiment's result, newest first.
    pub async fn load_all(reader: &mut ReadTransaction, now: DateTime<Utc>) -> Result<Vec<Self>> {
        let experiments = reader.load_experiments().await?;
        let Some(oldest) = experiments.last() else { return Ok(Vec::new()) };
        let totals = TotalsByName(reader.sum_totals(Day::from(oldest.started).add_days(-1)).await?);
        let to_result = |experiment: Experiment| {
            let count_arm = |arm| {
                let [readers, saw_box, clicked] =
                    ExperimentStep::ALL.map(|step| totals.get(DailyTotal::Experiment(experiment.id, arm, step)) as u64);
                ArmCounts { readers, saw_box, clicked }
            };
            let arms = Arm::ALL.map(count_arm);
            Self::new(experiment, arms, now)
        };
        Ok(experiments.into_iter().map(to_result).collect())
    }

    pub fn new(experiment: Experiment, arms: [ArmCounts; 2], now: DateTime<Utc>) -> Self {
        let end = experiment.ended.unwrap_or(now);
        let day_count = (Day::from(end).0 - Day::from(experiment.started).0 + 1).max(1) as u32;
        let interval = RatioInterval::new(arms.map(|arm| arm.clicked), day_count);
        let (click_count, elapsed_days) =
            (arms[0].clicked + arms[1].clicked, (end - experiment.started).as_seconds_f64() / 86_400.0);
        let broken = Arm::ALL
            .into_iter()
            .zip(arms)
            .find(|(_, counts)| counts.readers >= MIN_READERS_FOR_MISSING_BOX && counts.saw_box == 0);
        let verdict = match broken {
            _ if arms.iter().all(|arm| arm.readers == 0) => Verdict::NoReaders,
            _ if sequential::has_sample_ratio_mismatch(arms.map(|arm| arm.readers)) => Verdict::SampleRatioMismatch,
            Some((arm, _)) => Verdict::MissingBox(arm),
            None if interval.excludes_equality() => Verdict::Difference,
            None if interval.low > TARGET_LIFT.recip() && interval.high < TARGET_LIFT => Verdict::Equivalent,
            None if experiment.ended.is_some() => Verdict::StoppedEarly,
            // An address counts once a day, so the first hours overstate the pace.
            None if click_count < MIN_CLICKS_FOR_FORECAST || elapsed_days < 1.0 => Verdict::TooEarlyToForecast,
            None => Verdict::Undecided(
                sequential::forecast_days(click_count as f64 / elapsed_days)
                    .map(|days| days.saturating_sub(elapsed_days as u32).max(1)),
            ),
        };
        Self { experiment, arms, day_count, interval, verdict }
    }

    /// The click rate of our arm over that of the other.
    pub fn compute_ratio(&self) -> Option<f64> {
        compute_ratio(self.arms[0].click_rate()?, self.arms[1].click_rate()?)
    }
}
