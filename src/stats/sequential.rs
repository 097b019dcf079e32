//! Compares two counts at any number of looks, with a beta-binomial mixture martingale (Robbins 1970).
//!
//! Each reader is assigned to an arm by a fair coin. So if the arms are equal, each click is in the first with
//! probability one half, however much readers differ and however often they return.

use statrs::function::beta::ln_beta;

/// The chance that any look ever names a winner of two equal arms.
pub const ALPHA: f64 = 0.05;
/// The same, for a false report of a sample-ratio mismatch.
const MISMATCH_ALPHA: f64 = 0.001;
/// The weight and the shape of each symmetric beta distribution in the mixture. The first is most sensitive to a lift of
/// about [`TARGET_LIFT`], and the second finds a large one early.
const PRIORS: [(f64, f64); 2] = [(0.8, 50.0), (0.2, 2.0)];
pub const TARGET_LIFT: f64 = 1.2;
/// The normal quantile for a power of 80%.
const POWER_QUANTILE: f64 = 0.84;
pub const MAX_FORECAST_DAYS: u32 = 730;

/// Whether the counts reject that each event is in the first arm with probability `share`.
fn is_rejected([first, second]: [f64; 2], share: f64, alpha: f64) -> bool {
    let ln_likelihood = first * share.ln() + second * (1.0 - share).ln();
    let compute_ratio =
        |shape: f64| (ln_beta(shape + first, shape + second) - ln_beta(shape, shape) - ln_likelihood).exp();
    PRIORS.iter().map(|&(weight, shape)| weight * compute_ratio(shape)).sum::<f64>() >= alpha.recip()
}

/// Returns the lowest ratio of the first arm's rate to the second's that `counts` do not reject.
fn compute_lower_bound(counts @ [first, second]: [f64; 2]) -> f64 {
    let (mut rejected, mut accepted) = (0.0, first / (first + second).max(1.0));
    if first == 0.0 {
        return 0.0;
    }
    for _ in 0..50 {
        let share = f64::midpoint(rejected, accepted);
        *if is_rejected(counts, share, ALPHA) { &mut rejected } else { &mut accepted } = share;
    }
    rejected / (1.0 - rejected)
}

/// Returns the most clicks that one address can plausibly add to one arm in `day_count` days. It counts once a day, and
/// is in that arm on about half of them.
fn compute_max_influence(day_count: u32) -> f64 {
    let days = f64::from(day_count);
    (days / 2.0 + days.sqrt()).ceil().min(days)
}

fn compute_guarded_lower_bound([first, second]: [f64; 2], day_count: u32) -> f64 {
    compute_lower_bound([(first - compute_max_influence(day_count)).max(0.0), second])
}

/// A confidence interval for the ratio of the first arm's click rate to the second's. It is valid at every look, and
/// each bound still holds without the clicks of any one address.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RatioInterval {
    pub low: f64,
    /// Infinite if the second arm has too few clicks.
    pub high: f64,
}

impl RatioInterval {
    pub fn new(clicks: [u64; 2], day_count: u32) -> Self {
        let [first, second] = clicks.map(|count| count as f64);
        Self {
            low: compute_guarded_lower_bound([first, second], day_count),
            high: compute_guarded_lower_bound([second, first], day_count).recip(),
        }
    }

    pub fn excludes_equality(self) -> bool {
        self.low > 1.0 || self.high < 1.0
    }
}

/// Whether the arms' numbers of readers differ by more than a fair coin explains.
pub fn has_sample_ratio_mismatch(readers: [u64; 2]) -> bool {
    is_rejected(readers.map(|count| count as f64), 0.5, MISMATCH_ALPHA)
}

/// Returns the days after which a lift of [`TARGET_LIFT`] is found four times in five, with `daily_clicks` in both arms
/// together. Returns `None` beyond [`MAX_FORECAST_DAYS`].
pub fn forecast_days(daily_clicks: f64) -> Option<u32> {
    (1..=MAX_FORECAST_DAYS).find(|&days| {
        let total = daily_clicks * f64::from(days);
        let first = (total * TARGET_LIFT / (1.0 + TARGET_LIFT) - POWER_QUANTILE * total.sqrt() / 2.0).max(0.0);
        compute_guarded_lower_bound([first, total - first], days) > 1.0
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const DAY_COUNT: u32 = 90;

    /// Returns the first day on which a winner is named, and whether that is the first arm. Readers differ widely in
    /// how often they return and click, and `daily_readers` come on an average day, of whom about a tenth click. With
    /// `has_saboteur`, one more address clicks whenever it is in the first arm.
    fn simulate(seed: u64, daily_readers: usize, lift: f64, has_saboteur: bool) -> Option<(u32, bool)> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut draw_reader = || (rng.random::<f64>().powi(2), 0.4 * rng.random::<f64>().powi(3));
        let (readers, mut clicks): (Vec<_>, _) = ((0..3 * daily_readers).map(|_| draw_reader()).collect(), [0, 0]);
        (1..=DAY_COUNT).find_map(|day| {
            for &(visit_rate, click_rate) in &readers {
                if rng.random_bool(visit_rate) {
                    let arm = usize::from(rng.random_bool(0.5));
                    clicks[arm] += u64::from(rng.random_bool(click_rate * [lift, 1.0][arm]));
                }
            }
            clicks[0] += u64::from(has_saboteur && rng.random_bool(0.5));
            let interval = RatioInterval::new(clicks, day);
            interval.excludes_equality().then_some((day, interval.low > 1.0))
        })
    }

    #[test]
    fn equal_arms_seldom_get_a_winner_at_any_daily_look() {
        for (daily_readers, has_saboteur, run_count) in
            [(300, false, 200), (30, false, 200), (30, true, 200), (1, true, 200)]
        {
            let winner_count =
                (0..run_count).filter_map(|seed| simulate(seed, daily_readers, 1.0, has_saboteur)).count();
            println!("{daily_readers} readers a day, saboteur {has_saboteur}: {winner_count} of {run_count}");
            assert!(winner_count as f64 <= ALPHA * run_count as f64);
        }
    }

    #[test]
    fn a_lift_of_a_fifth_is_found_by_the_forecast_day() {
        let forecast = forecast_days(0.11 * 500.0).unwrap();
        let results: Vec<_> = (0..60).filter_map(|seed| simulate(seed, 500, TARGET_LIFT, false)).collect();
        let in_time_count = results.iter().filter(|&&(day, _)| day <= forecast).count();
        println!("{} of 60 found, {in_time_count} by day {forecast}", results.len());
        println!("{:?}", [20.0, 40.0, 100.0, 300.0].map(forecast_days));
        assert!(results.len() >= 57 && in_time_count >= 45 && results.iter().all(|&(_, is_first)| is_first));
    }

    #[test]
    fn only_a_real_imbalance_is_a_mismatch() {
        assert_eq!(
            [[0, 0], [5_060, 4_940], [5_300, 4_700], [60, 0]].map(has_sample_ratio_mismatch),
            [false, false, true, true]
        );
        assert_eq!(RatioInterval::new([0, 0], 1), RatioInterval { low: 0.0, high: f64::INFINITY });
    }
}
