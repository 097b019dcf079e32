//! The logarithmic series distribution (LSD) as a model of chance co-inspections.
//!
//! Geyer-Schulz, Hahsler and Jahn, "A Customer Purchase Incidence Model Applied to Recommender
//! Services" (2002).

use serde::{Deserialize, Serialize};

use super::histogram::Sample;
use super::{CountClass, Histogram, Outliers};

/// The rule that selects outliers from the fitted model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selector {
    /// A class passes if it is larger than the whole expected tail.
    Option1,
    /// A class passes if it is larger than expected.
    Option2,
    /// A class passes if the observed tail is larger than the expected one.
    Option3,
    /// Every class whose risk is below a threshold.
    ClassRisk,
    /// Neighbours from the top while their mean risk is below a budget.
    ErrorBudget,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LsdParameters {
    pub min_neighbours: u32,
    pub trim: f64,
    pub selector: Selector,
    pub class_risk: f64,
    pub error_budget: f64,
    pub require_fit: bool,
}

impl Default for LsdParameters {
    fn default() -> Self {
        Self {
            min_neighbours: 10,
            trim: 0.025,
            selector: Selector::Option1,
            class_risk: 0.4,
            error_budget: 0.1,
            require_fit: false,
        }
    }
}

/// `P(r) = -q^r / (r ln(1 - q))` for `r >= 1`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LsdModel {
    q: f64,
    /// `-ln(1 - q)`, kept because it cannot be recovered accurately when `q` is near 1.
    x: f64,
}

impl LsdModel {
    /// Whether `sample` has a model, which requires a mean above 1.
    pub fn exists(sample: Sample) -> bool {
        sample.sum > sample.size
    }

    /// The model with the sample's mean.
    ///
    /// The mean is `(e^x - 1) / x`, which is convex and at least `e^(x/2)`. So Newton's method
    /// descends from `2 ln(mean)` to the root without overshooting, and gives about 12 digits.
    pub fn from_sample(sample: Sample) -> Option<Self> {
        if !Self::exists(sample) {
            return None;
        }
        let mean = sample.mean();
        let mut x = 2.0 * mean.ln();
        for _ in 0..100 {
            let exp_m1 = x.exp_m1();
            let step = (exp_m1 - mean * x) / (exp_m1 + 1.0 - mean);
            x -= step;
            if step <= 1e-7 * x {
                break;
            }
        }
        Some(Self { q: -(-x).exp_m1(), x })
    }

    /// Fits the trimmed sample, or the untrimmed one if trimming leaves only counts of 1.
    pub fn fit_robust(histogram: &Histogram, trim: f64) -> Option<Self> {
        Self::from_sample(histogram.trimmed(trim)).or_else(|| Self::from_sample(histogram.untrimmed()))
    }

    pub fn q(self) -> f64 {
        self.q
    }

    pub fn probability(self, r: u32) -> f64 {
        self.q.powf(r.into()) / (f64::from(r) * self.x)
    }

    /// `P(1), P(2), ...`, up to the point where they no longer change a sum.
    pub fn probabilities(self) -> impl Iterator<Item = f64> {
        let mut power = 1.0 / self.x;
        (1u32..)
            .map(move |r| {
                power *= self.q;
                power / f64::from(r)
            })
            .take_while(|&probability| probability > 1e-22)
    }

    /// Returns the observed and expected size of each occupied class, in ascending order.
    pub fn compare(self, histogram: &Histogram) -> impl Iterator<Item = ClassComparison> {
        let n = histogram.n() as f64;
        let mut probabilities = self.probabilities().fuse();
        let (mut next, mut tail, mut observed_tail) = (1, 1.0, histogram.n());
        histogram.classes().iter().map(move |&class| {
            tail -= probabilities.by_ref().take((class.count - next) as usize).sum::<f64>();
            let probability = probabilities.next().unwrap_or_else(|| self.probability(class.count));
            let comparison = ClassComparison {
                class,
                expected: n * probability,
                observed_tail,
                expected_tail: n * tail.max(probability),
            };
            next = class.count.saturating_add(1);
            tail -= probability;
            observed_tail -= u64::from(class.neighbours);
            comparison
        })
    }

    pub fn outliers(self, histogram: &Histogram, parameters: &LsdParameters) -> Outliers {
        let repeats = self.compare(histogram).filter(|row| row.class.count >= 2);
        match parameters.selector {
            Selector::Option1 => find_cut(repeats, |row| row.observed() > row.expected_tail),
            Selector::Option2 => find_cut(repeats, |row| row.observed() > row.expected),
            Selector::Option3 => find_cut(repeats, |row| row.observed_tail as f64 > row.expected_tail),
            Selector::ClassRisk => Outliers::Classes(
                repeats.filter(|row| row.risk() < parameters.class_risk).map(|row| row.class).collect(),
            ),
            Selector::ErrorBudget => select_within_budget(&repeats.collect::<Vec<_>>(), parameters.error_budget),
        }
    }
}

/// One row of the paper's table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClassComparison {
    pub class: CountClass,
    pub expected: f64,
    pub observed_tail: u64,
    pub expected_tail: f64,
}

impl ClassComparison {
    fn observed(&self) -> f64 {
        self.class.neighbours.into()
    }

    /// The probability that a neighbour in this class is due to chance.
    pub fn risk(&self) -> f64 {
        (self.expected / self.observed()).min(1.0)
    }
}

/// Finds the lowest count from which all `rows` pass. The paper scans downwards to the first failure; scanning upwards
/// and resetting on each failure is equivalent.
fn find_cut(rows: impl Iterator<Item = ClassComparison>, passes: impl Fn(&ClassComparison) -> bool) -> Outliers {
    Outliers::from_cut(rows.fold(None, |cut, row| passes(&row).then(|| cut.unwrap_or(row.class.count))))
}

fn select_within_budget(rows: &[ClassComparison], budget: f64) -> Outliers {
    let (mut cost, mut total) = (0.0, 0.0);
    let mut classes = Vec::new();
    for row in rows.iter().rev() {
        let mut neighbours = 0;
        while neighbours < row.class.neighbours && (cost + row.risk()) / (total + 1.0) < budget {
            cost += row.risk();
            total += 1.0;
            neighbours += 1;
        }
        if neighbours > 0 {
            classes.push(CountClass { neighbours, ..row.class });
        }
        if neighbours < row.class.neighbours {
            break;
        }
    }
    Outliers::Classes(classes)
}

#[cfg(test)]
mod tests {
    use super::super::{assert_near, build_paper_example};
    use super::*;

    fn outliers(parameters: LsdParameters) -> Outliers {
        let histogram = build_paper_example();
        LsdModel::fit_robust(&histogram, 0.025).unwrap().outliers(&histogram, &parameters)
    }

    #[test]
    fn reproduces_the_papers_estimates() {
        let histogram = build_paper_example();
        assert_near(histogram.untrimmed().mean(), 1.5641, 1e-4);
        assert_near(histogram.trimmed(0.025).mean(), 1.4609, 1e-4);
        assert_near(LsdModel::from_sample(histogram.untrimmed()).unwrap().q(), 0.56683, 1e-5);
        let model = LsdModel::fit_robust(&histogram, 0.025).unwrap();
        assert_near(model.q(), 0.51109, 1e-5);
        let expected = [83.565, 21.355, 7.276, 2.789, 1.140, 0.486, 0.213, 0.095];
        let tails = [117.0, 33.435, 12.080, 4.804, 2.015, 0.874, 0.389, 0.176];
        assert_eq!(model.compare(&histogram).count(), 8);
        for (index, row) in model.compare(&histogram).enumerate() {
            assert_near(row.expected, expected[index], 0.002);
            assert_near(row.expected_tail, tails[index], 0.002);
        }
    }

    #[test]
    fn reproduces_the_papers_three_cuts() {
        let totals = [Selector::Option1, Selector::Option2, Selector::Option3].map(|selector| {
            outliers(LsdParameters { selector, ..Default::default() }).count_in_histogram(&build_paper_example())
        });
        assert_eq!(totals, [11, 11, 13]);
    }

    #[test]
    fn class_risk_skips_class_six_as_in_the_paper() {
        let selected = outliers(LsdParameters { selector: Selector::ClassRisk, ..Default::default() });
        let expected = [(5, 3), (7, 1), (8, 1)].map(|(count, neighbours)| CountClass { count, neighbours });
        assert_eq!(selected, Outliers::Classes(expected.to_vec()));
    }

    #[test]
    fn the_error_budget_splits_a_class() {
        // Running means from the top: 0.095, 0.154, 0.265, then 0.294, 0.311, 0.322 in class 5.
        let total = |error_budget| {
            outliers(LsdParameters { selector: Selector::ErrorBudget, error_budget, ..Default::default() })
                .count_in_histogram(&build_paper_example())
        };
        assert_eq!([0.05, 0.1, 0.3, 0.315].map(total), [0, 1, 4, 5]);
    }

    #[test]
    fn falls_back_to_the_untrimmed_mean_and_then_to_no_model() {
        let one_repeat = Histogram::from_classes([(1, 99), (9, 1)]);
        assert_eq!(LsdModel::fit_robust(&one_repeat, 0.025), LsdModel::from_sample(one_repeat.untrimmed()));
        assert_eq!(LsdModel::fit_robust(&Histogram::from_classes([(1, 30)]), 0.025), None);
    }

    #[test]
    fn solves_for_means_near_one_and_huge() {
        for (size, sum) in [(10_000_000, 10_000_001), (10, 11), (10, 20_000_000_000)] {
            let sample = Sample { size, sum };
            let model = LsdModel::from_sample(sample).unwrap();
            assert_near(model.x.exp_m1() / model.x / sample.mean(), 1.0, 1e-11);
        }
    }
}
