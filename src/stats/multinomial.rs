//! The popularity test: whether a pair's count exceeds what the two documents' popularity predicts.

use serde::{Deserialize, Serialize};
use statrs::function::factorial::ln_binomial;

/// The lower bound on `M`. With fewer documents seen, as in a new catalogue, no pair would be significant.
const MIN_DOCUMENTS: u64 = 200;

/// The marginal counts of one document.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Popularity {
    /// `f`: the number of baskets that contain it.
    pub baskets: u32,
    /// `k`: the number of its co-inspections.
    pub co_inspections: u64,
}

/// The marginal counts of the whole catalogue, over the eligible baskets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogTotals {
    pub baskets: u64,
    pub co_inspections: u64,
    pub documents: u64,
}

impl CatalogTotals {
    /// `M`: the number of hypotheses tested for one list.
    pub fn hypothesis_count(&self) -> u64 {
        self.documents.max(MIN_DOCUMENTS)
    }

    /// The probability of at least `count` from popularity alone: the larger tail of the two null distributions.
    pub fn p_value(&self, seed: Popularity, candidate: Popularity, count: u32) -> f64 {
        let [by_slot, by_basket] = self.null_distributions(seed, candidate, count);
        by_slot.upper_tail(count).max(by_basket.upper_tail(count))
    }

    /// Like [`Self::p_value`], but returns zero if a cheap upper bound is below `threshold`, as it is for most listed
    /// pairs.
    #[inline]
    pub fn p_value_or_zero(&self, threshold: f64, seed: Popularity, candidate: Popularity, count: u32) -> f64 {
        let [by_slot, by_basket] = self.null_distributions(seed, candidate, count);
        let mean = by_slot.mean().max(by_basket.mean());
        // A binomial tail is at most mean^count / count!, and decreases with the count.
        let upper_bound = (1..=count.min(12)).fold(1.0, |upper_bound, factor| upper_bound * mean / f64::from(factor));
        if upper_bound < threshold { 0.0 } else { self.p_value(seed, candidate, count) }
    }

    /// The null distributions of the pair's count, per co-inspection and per basket. Both rates exclude `seed`.
    pub fn null_distributions(&self, seed: Popularity, candidate: Popularity, count: u32) -> [Binomial; 2] {
        // Saturating, because an explanation combines current counts with the last run's totals.
        let ratio = |part: u64, whole: u64| part as f64 / whole.max(part).max(1) as f64;
        let by_slot = Binomial {
            trials: seed.co_inspections,
            rate: ratio(
                candidate.co_inspections.saturating_sub(count.into()) + 1,
                self.co_inspections.saturating_sub(2 * seed.co_inspections) + self.hypothesis_count(),
            ),
        };
        let by_basket = Binomial {
            trials: seed.baskets.into(),
            rate: ratio(
                candidate.baskets.saturating_sub(count).into(),
                self.baskets.saturating_sub(seed.baskets.into()),
            ),
        };
        [by_slot, by_basket]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Binomial {
    pub trials: u64,
    pub rate: f64,
}

impl Binomial {
    pub fn mean(self) -> f64 {
        self.trials as f64 * self.rate
    }

    /// `P(X >= count)`, to about seven digits.
    ///
    /// Sums away from the mean, where terms shrink fast. A recomputation needs millions of these, and the general
    /// incomplete beta function takes ten times as long.
    pub fn upper_tail(self, count: u32) -> f64 {
        let count = u64::from(count);
        if count > self.trials || (count > 0 && self.rate <= 0.0) {
            return 0.0;
        }
        if count == 0 || self.rate >= 1.0 {
            return 1.0;
        }
        let (n, odds) = (self.trials as f64, self.rate / (1.0 - self.rate));
        if count as f64 > self.mean() {
            let ratios = (count..self.trials).map(|i| (n - i as f64) * odds / (i + 1) as f64);
            self.mass(count) * sum_series(ratios)
        } else {
            let ratios = (1..count).rev().map(|i| i as f64 / ((n - i as f64 + 1.0) * odds));
            1.0 - self.mass(count - 1) * sum_series(ratios)
        }
    }

    fn mass(self, count: u64) -> f64 {
        let failures = (self.trials - count) as f64 * (-self.rate).ln_1p();
        // A short product is faster than logarithms, and cannot overflow.
        if count <= 20 {
            let (successes, permutations) = (0..count).fold((1.0, 1.0), |(successes, permutations), i| {
                (successes * (self.trials - i) as f64 * self.rate, permutations * (i + 1) as f64)
            });
            successes / permutations * failures.exp()
        } else {
            (ln_binomial(self.trials, count) + count as f64 * self.rate.ln() + failures).exp()
        }
    }
}

/// Returns `1 + r1 + r1 r2 + ...` for decreasing `ratios`.
fn sum_series(ratios: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut term) = (1.0, 1.0);
    for ratio in ratios {
        term *= ratio;
        sum += term;
        if term < 1e-10 {
            break;
        }
    }
    sum
}

/// The Benjamini-Hochberg bound: p-values up to it are accepted. `None` if none is.
///
/// The last rank `i` with `p_(i) <= alpha i / M` is the largest `i` such that `i` values lie at or
/// below `alpha i / M`. Lowering `i` to that number until it holds finds it without sorting.
pub fn find_acceptance_bound(
    p_values: impl Iterator<Item = f64> + Clone,
    alpha: f64,
    hypothesis_count: u64,
) -> Option<f64> {
    let mut bound = alpha;
    loop {
        let rank = p_values.clone().filter(|&p| p <= bound).count();
        let lowered = alpha * rank as f64 / hypothesis_count as f64;
        if lowered >= bound || rank == 0 {
            return (rank > 0).then_some(bound);
        }
        bound = lowered;
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::DiscreteCDF;

    use super::super::assert_near;
    use super::*;

    #[test]
    fn the_tail_agrees_with_the_incomplete_beta_function() {
        for trials in [3, 10, 300, 20_000] {
            for rate in [1e-7, 0.001, 0.1, 0.5, 0.97] {
                let reference = statrs::distribution::Binomial::new(rate, trials).unwrap();
                for count in [1, 2, 3, 9, 20, 21, 35, 290, 2_050].into_iter().filter(|&count| count <= trials) {
                    let expected = reference.sf(count - 1);
                    assert_near(Binomial { trials, rate }.upper_tail(count as u32), expected, 1e-7 * expected + 1e-300);
                }
            }
        }
    }

    #[test]
    fn benjamini_hochberg_takes_the_last_passing_rank() {
        // Rank 1 fails its bound of 0.005, but is accepted because rank 3 passes.
        let bound = find_acceptance_bound([0.014, 0.3, 0.006, 0.012, 0.03].into_iter(), 0.05, 10);
        assert_near(bound.unwrap(), 0.015, 1e-12);
        assert_eq!(find_acceptance_bound([0.006, 0.3].into_iter(), 0.05, 10), None);
    }
}
