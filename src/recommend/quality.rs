//! The box's hit rate on a catalogue's own sessions, beside those of simpler methods.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::coview::ListParameters;
use super::evaluate::{Algorithm, BaselineLists, TrainTestSplit};
use super::{Baskets, RecommendationSettings};
use crate::base::day::Day;
use crate::catalog::{DocumentIds, DocumentIndex, RecordTable};

/// With fewer test sessions of two or more works, a hit rate is mostly noise.
pub const MIN_TEST_SESSIONS: usize = 50;

pub struct QualityInput {
    /// Oldest first.
    pub baskets: Baskets<DocumentIndex>,
    pub days: Vec<Option<Day>>,
    pub ids: DocumentIds,
    pub records: RecordTable,
    pub baseline: BaselineLists,
    /// False if `records` has only those in `baskets`.
    pub has_all_records: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoredMethod {
    Box,
    Baseline,
    Text,
    Count,
    Bestsellers,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QualityReport {
    pub at: DateTime<Utc>,
    pub training_session_count: usize,
    /// Only those with two or more works.
    pub test_session_count: usize,
    pub has_all_records: bool,
    /// The box is first. Empty below [`MIN_TEST_SESSIONS`].
    pub hit_rates: Vec<(ScoredMethod, f64)>,
}

impl QualityReport {
    pub fn compute(
        input: QualityInput,
        parameters: &ListParameters,
        settings: RecommendationSettings,
        now: DateTime<Utc>,
    ) -> Self {
        let QualityInput { baskets, days, ids, records, baseline, has_all_records } = input;
        let split = TrainTestSplit::new(&baskets, &days, &ids, &records, parameters, settings);
        let test_session_count = split.testing.iter().filter(|basket| basket.len() >= 2).count();
        let methods = [
            Some((ScoredMethod::Box, Algorithm::Blended(parameters.clone()))),
            (!baseline.is_empty()).then_some((ScoredMethod::Baseline, Algorithm::Baseline(baseline))),
            (!records.fields.is_empty()).then_some((ScoredMethod::Text, Algorithm::Text)),
            Some((ScoredMethod::Count, Algorithm::Count)),
            Some((ScoredMethod::Bestsellers, Algorithm::Bestsellers)),
        ];
        let (methods, algorithms): (Vec<_>, Vec<_>) =
            methods.into_iter().flatten().filter(|_| test_session_count >= MIN_TEST_SESSIONS).unzip();
        let hit_rates =
            split.score_algorithms(&ids, &records, &algorithms).into_iter().map(|score| score.hit_rate.unwrap_or(0.0));
        Self {
            at: now,
            training_session_count: split.training.len(),
            test_session_count,
            has_all_records,
            hit_rates: methods.into_iter().zip(hit_rates).collect(),
        }
    }

    /// Returns twice the standard error of a difference between two such hit rates, taken as independent.
    pub fn compute_margin(&self, first: f64, second: f64) -> f64 {
        2.0 * ((first * (1.0 - first) + second * (1.0 - second)) / self.test_session_count as f64).sqrt()
    }
}
