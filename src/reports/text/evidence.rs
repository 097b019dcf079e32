//! The sentences that state an experiment's result and the box's score.

use crate::base::format::{format_percent, pluralize};
use crate::ingest::{Alternative, Arm};
use crate::recommend::quality::{QualityReport, ScoredMethod};
use crate::reports::experiment::{ExperimentResult, Verdict};
use crate::stats::sequential::RatioInterval;

impl Alternative {
    /// It continues a sentence.
    pub fn describe(&self) -> String {
        match self {
            Self::HostBox { .. } => "the catalogue’s own box".into(),
            Self::Layout { layout } => format!("the layout “{layout}”"),
            Self::SimilarOnly => "similar titles alone".into(),
        }
    }
}

/// Rounds outwards, with a second decimal where one would put a bound on 1.
fn format_interval(RatioInterval { low, high }: RatioInterval) -> String {
    let decimals = if [low, high].iter().any(|bound| (bound - 1.0).abs() < 0.1) { 2 } else { 1 };
    let scale = 10f64.powi(decimals as i32);
    let (low, high) = ((low * scale).floor() / scale, (high * scale).ceil() / scale);
    if high.is_finite() {
        format!("between {low:.decimals$} and {high:.decimals$}")
    } else {
        format!("at least {low:.decimals$}")
    }
}

impl ExperimentResult {
    pub fn name_arm(&self, arm: Arm) -> String {
        match (arm, &self.experiment.alternative) {
            (Arm::Ours, Alternative::HostBox { .. }) => "our box".into(),
            (Arm::Ours, _) => "the present box".into(),
            (Arm::Other, alternative) => alternative.describe(),
        }
    }

    pub fn describe_verdict(&self) -> String {
        let [ours, other] = Arm::ALL.map(|arm| self.name_arm(arm));
        let interval = format_interval(self.interval);
        match self.verdict {
            Verdict::NoReaders => "No reader has taken part. Record pages need the box’s code, and their site must be in the settings.".into(),
            Verdict::SampleRatioMismatch => format!(
                "There is no result, because the arms differ in size by more than chance allows: {} against {}. \
                 Something keeps one arm’s readers from being counted, or adds to them.",
                pluralize(self.arms[0].readers, "reader"),
                self.arms[1].readers
            ),
            Verdict::MissingBox(arm) => format!("There is no result, because no reader has seen {}. Check that it is on your record pages, and check the selector.", self.name_arm(arm)),
            Verdict::Difference => {
                // The winner is the subject, so that the number is above 1.
                let RatioInterval { low, high } = self.interval;
                let (winner, loser, ratio, interval) = match low > 1.0 {
                    true => (ours, other, self.compute_ratio(), interval),
                    false => (other, ours, self.compute_ratio().map(f64::recip), format_interval(RatioInterval { low: high.recip(), high: low.recip() })),
                };
                match ratio.filter(|ratio| ratio.is_finite()) {
                    Some(ratio) => format!("Readers clicked {winner} {ratio:.*} times as often as {loser} ({interval}).", if ratio < 1.15 { 2 } else { 1 }),
                    None => format!("Readers clicked {winner}, and never {loser}."),
                }
            }
            Verdict::Equivalent => format!("Readers clicked {ours} about as often as {other} ({interval} times as often)."),
            Verdict::StoppedEarly => format!("It was stopped before it could tell whether readers click {ours} or {other} more often."),
            Verdict::TooEarlyToForecast => "It is too early to tell. After a day and ten clicks, this page says how long it will take.".into(),
            Verdict::Undecided(Some(days)) => format!("It is too early to tell: to find a difference of a fifth, it needs about {}.", pluralize(days, "more day")),
            Verdict::Undecided(None) => "It is too early to tell, and with this few clicks it would take over two years to find a difference of a fifth.".into(),
        }
    }
}

impl ScoredMethod {
    /// It continues a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Box => "the box",
            Self::Baseline => "the uploaded lists",
            Self::Text => "text similarity",
            Self::Count => "plain counting",
            Self::Bestsellers => "bestsellers",
        }
    }
}

impl QualityReport {
    /// Compares the box with the uploaded lists, or else with the best other method. Returns `None` without scores.
    pub fn describe(&self) -> Option<String> {
        let (&(_, ours), others) = self.hit_rates.split_first()?;
        let uploaded = others.iter().find(|(method, _)| *method == ScoredMethod::Baseline);
        let &(method, theirs) = uploaded.or(others.iter().max_by(|a, b| a.1.total_cmp(&b.1)))?;
        let comparison = match ours - theirs {
            difference if difference.abs() <= self.compute_margin(ours, theirs) => "about as often as",
            difference if difference > 0.0 => "more often than",
            _ => "less often than",
        };
        let [ours, theirs] = [ours, theirs].map(|rate| format_percent(Some(rate)));
        Some(format!(
            "The box named another title of the same visit {ours} of the time, {comparison} {} ({theirs}).",
            method.describe()
        ))
    }
}

#[cfg(test)]
mod tests {
    use chrono::{TimeDelta, Utc};

    use super::*;
    use crate::ingest::ExperimentId;
    use crate::reports::experiment::ArmCounts;
    use crate::store::Experiment;

    #[test]
    fn the_sentence_claims_only_what_the_counts_support() {
        let now = Utc::now();
        for (arms, expected) in [
            (
                [[9_000, 8_000, 700], [9_050, 8_000, 500]],
                "Readers clicked our box 1.4 times as often as the catalogue’s own box (between 1.1 and 1.8).",
            ),
            (
                [[9_000, 8_000, 300], [9_000, 8_000, 600]],
                "Readers clicked the catalogue’s own box 2.0 times as often as our box (between 1.",
            ),
            ([[90_000, 80_000, 5_000], [90_000, 80_000, 5_020]], "about as often as"),
            ([[3_000, 2_000, 260], [3_000, 2_000, 240]], "more days"),
            ([[300, 200, 11], [300, 200, 0]], "over two years"),
            ([[9_000, 8_000, 700], [9_000, 0, 0]], "no reader has seen the catalogue’s own box"),
            ([[9_000, 8_000, 700], [8_000, 7_000, 300]], "the arms differ in size"),
        ] {
            let alternative = Alternative::HostBox { selector: "#similar".into() };
            let experiment =
                Experiment { id: ExperimentId(1), started: now - TimeDelta::days(10), ended: None, alternative };
            let arms = arms.map(|[readers, saw_box, clicked]| ArmCounts { readers, saw_box, clicked });
            let sentence = ExperimentResult::new(experiment, arms, now).describe_verdict();
            assert!(sentence.contains(expected), "{sentence}");
        }
    }
}
