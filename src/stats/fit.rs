//! The chi-square goodness-of-fit test of a histogram against its LSD model.

use serde::Serialize;
use statrs::function::gamma::gamma_ur;
use utoipa::ToSchema;

use super::Histogram;
use super::histogram::Sample;
use super::lsd::LsdModel;

pub const ALPHA: f64 = 0.01;
const MIN_EXPECTED: f64 = 5.0;
const MIN_CLASSES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Fits,
    Rejected,
    /// Neither sample has a model and three classes.
    Untestable,
}

impl Fit {
    /// The model fits if it does so for the trimmed or for the untrimmed sample.
    pub fn compute(histogram: &Histogram, trim: f64) -> Self {
        let mut fit = Self::Untestable;
        for sample in [histogram.trimmed(trim), histogram.untrimmed()] {
            match ChiSquare::compute(histogram, sample) {
                Some(test) if test.p >= ALPHA => return Self::Fits,
                Some(_) => fit = Self::Rejected,
                None => {}
            }
        }
        fit
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct ChiSquare {
    pub value: f64,
    pub degrees_of_freedom: u32,
    pub p: f64,
}

impl ChiSquare {
    /// Keeps classes separate while their expected size is at least [`MIN_EXPECTED`]. The remaining classes, up to the
    /// highest untrimmed count, are pooled into the last. Returns `None` without a model or [`MIN_CLASSES`] classes.
    pub fn compute(histogram: &Histogram, sample: Sample) -> Option<Self> {
        if histogram.max_count() < MIN_CLASSES {
            return None;
        }
        let size = sample.size as f64;
        let mut expected = LsdModel::from_sample(sample)?
            .probabilities()
            .take(histogram.max_count() as usize)
            .map(|probability| size * probability)
            .peekable();
        let term = |observed: u64, expected: f64| (observed as f64 - expected).powi(2) / expected;

        let (mut value, mut classes, mut remaining) = (0.0, 1, sample.size);
        let mut current = expected.next()?;
        while let Some(next) = expected.next_if(|&next| next >= MIN_EXPECTED) {
            let observed = remaining.min(histogram.observed(classes).into());
            value += term(observed, current);
            remaining -= observed;
            (current, classes) = (next, classes + 1);
        }
        if classes < MIN_CLASSES {
            return None;
        }
        value += term(remaining, current + expected.sum::<f64>());
        let degrees_of_freedom = classes - 2;
        let p = if value > 0.0 { gamma_ur(f64::from(degrees_of_freedom) / 2.0, value / 2.0) } else { 1.0 };
        Some(Self { value, degrees_of_freedom, p })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_near, build_paper_example};
    use super::*;

    #[test]
    fn reproduces_the_papers_chi_squares() {
        let histogram = build_paper_example();
        let untrimmed = ChiSquare::compute(&histogram, histogram.untrimmed()).unwrap();
        let trimmed = ChiSquare::compute(&histogram, histogram.trimmed(0.025)).unwrap();
        assert_near(untrimmed.value, 2.369, 0.002);
        assert_near(trimmed.value, 1.099, 0.002);
        assert_eq!((untrimmed.degrees_of_freedom, trimmed.degrees_of_freedom), (1, 1));
        assert_near(untrimmed.p, 0.1238, 0.001);
        assert_eq!(Fit::compute(&histogram, 0.025), Fit::Fits);
    }

    #[test]
    fn distinguishes_rejected_from_untestable() {
        let unimodal = Histogram::from_classes([(1, 20), (2, 200), (3, 200), (4, 20)]);
        assert_eq!(Fit::compute(&unimodal, 0.025), Fit::Rejected);
        let sparse = Histogram::from_classes([(1, 9), (2, 2), (5, 1)]);
        assert_eq!(Fit::compute(&sparse, 0.025), Fit::Untestable);
    }
}
