//! Tests whether a work's share of visits has risen between two periods.
//!
//! If the share is unchanged, each of the work's visits falls into the later period with the same probability as any
//! other visit. That is the exact conditional test of two Poisson rates (Przyborowski and Wilenski, 1940). The
//! expectation scales with total traffic.

use super::multinomial::Binomial;

/// One work's visits in a period, and those of all works.
#[derive(Debug, Clone, Copy, Default)]
pub struct VisitShare {
    pub work_visits: u32,
    pub total_visits: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct ShareChange {
    pub earlier: VisitShare,
    pub later: VisitShare,
}

impl ShareChange {
    fn null_distribution(self) -> Binomial {
        let trials = u64::from(self.earlier.work_visits) + u64::from(self.later.work_visits);
        Binomial { trials, rate: self.later.total_visits / (self.earlier.total_visits + self.later.total_visits) }
    }

    /// The number of later visits expected from the earlier share.
    pub fn expected_visits(self) -> f64 {
        f64::from(self.earlier.work_visits) * self.later.total_visits / self.earlier.total_visits
    }

    /// The probability of at least this many later visits, if the share has not changed.
    pub fn p_value(self) -> f64 {
        self.null_distribution().upper_tail(self.later.work_visits)
    }

    /// Orders rises as [`Self::p_value`] does, but never underflows.
    pub fn log_likelihood_ratio(self) -> f64 {
        let null_distribution = self.null_distribution();
        let term = |observed: u32, mean: f64| {
            if observed == 0 { 0.0 } else { f64::from(observed) * (f64::from(observed) / mean).ln() }
        };
        term(self.later.work_visits, null_distribution.mean())
            + term(self.earlier.work_visits, null_distribution.trials as f64 - null_distribution.mean())
    }
}

#[cfg(test)]
mod tests {
    use super::super::assert_near;
    use super::*;

    #[test]
    fn matches_a_calculated_example() {
        // Nine or ten of ten visits in a period that has half of all visits: 11 of 1,024 ways.
        let change = ShareChange {
            earlier: VisitShare { work_visits: 1, total_visits: 500.0 },
            later: VisitShare { work_visits: 9, total_visits: 500.0 },
        };
        assert_near(change.p_value(), 11.0 / 1_024.0, 1e-9);
        assert_near(change.log_likelihood_ratio(), 9.0 * 1.8f64.ln() + 0.2f64.ln(), 1e-9);
        assert_near(change.expected_visits(), 1.0, 1e-9);
    }
}
