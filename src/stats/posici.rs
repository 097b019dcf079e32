//! POSICI: the probability of single item co-inspections.
//!
//! Neumann and Geyer-Schulz, "Applying Small Sample Test Statistics for Behavior-based
//! Recommendations" (2008).

/// If more documents than this are expected at a count, the probability is taken as 1. Cancellation in the alternating
/// sum would exceed the result's distance from 1.
const MAX_FIRST_TERM: f64 = 16.0;

/// The probability that, in `k` uniform draws from `m` documents, some document is drawn exactly
/// `j` times. Inclusion and exclusion, with each term derived from the one before; the absolute
/// error is below 1e-6 for any `k`, and near machine precision for small results.
pub fn probability(j: u64, k: u64, m: u64) -> f64 {
    let (mut sum, mut term, mut sign) = (0.0, 1.0, 1.0);
    for v in 0..m.min(k / j) {
        let (documents, draws) = ((m - v) as f64, k - v * j);
        let hits: f64 = (0..j).map(|i| (draws - i) as f64 / ((i + 1) as f64 * documents)).product();
        let misses = match draws - j {
            0 => 1.0,
            others => (others as f64 * (-1.0 / documents).ln_1p()).exp(),
        };
        term *= documents / (v + 1) as f64 * hits * misses;
        if v == 0 && term > MAX_FIRST_TERM {
            return 1.0;
        }
        sum += sign * term;
        sign = -sign;
        if term < 1e-18 * sum.abs() {
            break;
        }
    }
    sum.clamp(0.0, 1.0)
}

/// The smallest `j` in `2..=k` with `p_j(k) < t p_1(k)`.
pub fn find_cut(k: u64, t: f64) -> Option<u32> {
    // The margin keeps an exact tie, such as k = 3 at t = 0.125, from passing by rounding.
    let bound = t * probability(1, k, k) * (1.0 - 1e-12);
    (2..=k).find(|&j| probability(j, k, k) < bound).map(|j| j as u32)
}

#[cfg(test)]
mod tests {
    use super::super::assert_near;
    use super::*;

    #[test]
    fn reproduces_the_papers_cut() {
        assert_eq!(find_cut(8, 0.2), Some(4));
    }

    #[test]
    fn an_exact_tie_is_not_below_the_threshold() {
        assert_near(probability(3, 3, 3) / probability(1, 3, 3), 0.125, 1e-15);
        assert_eq!(find_cut(3, 0.125), None);
        assert_eq!(find_cut(3, 0.126), Some(3));
    }

    #[test]
    fn approaches_the_poisson_limit_for_huge_k() {
        let k = 1_000_000_000;
        let mut factorial = 1.0;
        for j in 1..=16 {
            factorial *= j as f64;
            let expected_documents = k as f64 / (std::f64::consts::E * factorial);
            assert_near(probability(j, k, k), 1.0 - (-expected_documents).exp(), 1e-6);
        }
        assert_eq!(find_cut(k, 0.2), Some(13));
    }
}
