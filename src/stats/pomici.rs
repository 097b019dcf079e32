//! POMICI: the probability of multiple items co-inspections, from the same paper as POSICI.
//!
//! A histogram is a partition of `k` into `n` parts. Its probability under `k` uniform draws from
//! `m` documents is `ways * m (m-1) ... (m-n+1) / m^k`, where `ways` counts the ways to group the
//! draws into parts of those sizes. Ties decide results, so every comparison is in integers.

use super::Histogram;

/// The largest `k` for which `k!` fits in 64 bits.
pub const MAX_K: u32 = 20;

/// The threshold is scaled to an integer by this factor, so that 0.05 is exactly 1/20.
const THRESHOLD_SCALE: u128 = 1_000_000_000_000;

/// The test for one `k` and threshold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pomici {
    /// The number of documents from which a partition with more parts is always more probable.
    pub stable_n: u64,
    /// The largest part of the most probable rare partition.
    pub s: Option<u32>,
    k: u64,
    threshold: u128,
}

impl Pomici {
    pub fn new(k: u32, t: f64) -> Self {
        assert!(k <= MAX_K, "POMICI is limited to k <= {MAX_K}");
        let partitions = list_partitions(k);
        let ways_with = |n| partitions.iter().filter(move |partition| partition.n() == n).map(count_ways);
        // One more part multiplies the probability by m - n, which must outweigh any loss in ways.
        let stable_n = (1..u64::from(k))
            .filter_map(|n| Some(n + ways_with(n).max()? / ways_with(n + 1).min()? + 1))
            .fold(k.into(), u64::max);
        let threshold = (t * THRESHOLD_SCALE as f64).round() as u128;
        let mut test = Self { stable_n, s: None, k: k.into(), threshold };
        test.s = partitions
            .iter()
            .filter(|partition| test.is_rare(partition))
            .max_by_key(|partition| (partition.n(), count_ways(partition), partition.max_count()))
            .map(Histogram::max_count);
        test
    }

    /// Whether the partition is less than `t` times as likely as `1+1+...+1`.
    pub fn is_rare(&self, partition: &Histogram) -> bool {
        // The left side stays far below the point at which the right saturates.
        let bound =
            (partition.n()..self.k).fold(self.threshold, |bound, i| bound.saturating_mul((self.stable_n - i).into()));
        u128::from(count_ways(partition)) * THRESHOLD_SCALE < bound
    }

    pub fn find_cut(&self, histogram: &Histogram) -> Option<u32> {
        self.s.filter(|_| self.is_rare(histogram))
    }
}

/// `k! / product over j of (l_j! j!^l_j)`.
fn count_ways(partition: &Histogram) -> u64 {
    let factorial = |n: u64| (1..=n).product::<u64>();
    partition.classes().iter().fold(factorial(partition.k()), |ways, class| {
        ways / factorial(class.neighbours.into()) / factorial(class.count.into()).pow(class.neighbours)
    })
}

/// The probability of a partition under uniform draws from `m` documents.
pub fn probability(partition: &Histogram, m: u64) -> f64 {
    let distinct: f64 = (0..partition.n()).map(|i| m.saturating_sub(i) as f64).product();
    count_ways(partition) as f64 * distinct / (m as f64).powi(partition.k() as i32)
}

/// Every partition of `k`.
pub fn list_partitions(k: u32) -> Vec<Histogram> {
    fn extend_partition(start: &Histogram, rest: u32, all: &mut Vec<Histogram>) {
        if rest == 0 {
            all.push(start.clone());
        }
        for part in (start.max_count().max(1)..=rest / 2).chain((rest > 0).then_some(rest)) {
            let mut longer = start.clone();
            longer.add(part, 1);
            extend_partition(&longer, rest - part, all);
        }
    }
    let mut all = Vec::new();
    extend_partition(&Histogram::default(), k, &mut all);
    all
}

#[cfg(test)]
mod tests {
    use super::super::assert_near;
    use super::*;

    #[test]
    fn reproduces_the_papers_example() {
        let test = Pomici::new(6, 0.05);
        assert_eq!((test.stable_n, test.s), (21, Some(3)));
        assert_near(probability(&Histogram::from_classes([(1, 6)]), 21), 0.4555, 5e-5);
        assert_eq!(test.find_cut(&Histogram::from_classes([(1, 1), (2, 1), (3, 1)])), Some(3));
        assert_eq!(test.find_cut(&Histogram::from_classes([(1, 3), (3, 1)])), None);
    }

    #[test]
    fn an_exact_tie_is_not_rare() {
        // Three draws of one document are exactly 1/20 as likely as three different ones.
        assert_eq!(Pomici::new(3, 0.05).s, None);
        assert_eq!(Pomici::new(3, 0.050001).s, Some(3));
    }

    #[test]
    fn reaches_the_largest_k() {
        assert_eq!(list_partitions(MAX_K).len(), 627);
        assert_eq!(Pomici::new(15, 0.05).stable_n, 18_907);
        assert_eq!(Pomici::new(MAX_K, 0.05).s, Some(2));
    }
}
