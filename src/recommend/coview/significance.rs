//! Applies the significance tests to a work's neighbours. Recomputations and explanations share this code, so they
//! agree.

use foldhash::HashMap;

use super::{ListParameters, Method, SignificanceTest};
use crate::base::index_vec::IndexVec;
use crate::catalog::{DocumentIds, DocumentIndex, WorkIndex};
use crate::recommend::cooccurrence::{CooccurrenceRow, Neighbour};
use crate::recommend::ranker::{Candidate, CoviewEvidence};
use crate::stats::fit::Fit;
use crate::stats::lsd::LsdModel;
use crate::stats::multinomial::{CatalogTotals, Popularity, find_acceptance_bound};
use crate::stats::pomici::Pomici;
use crate::stats::{Histogram, Outliers, posici};

/// Supplies the ids that break ties: all of a catalogue's for a recomputation, or a subset for an explanation.
pub trait TieBreak {
    fn id(&self, work: WorkIndex) -> &str;
}

impl TieBreak for DocumentIds {
    fn id(&self, work: WorkIndex) -> &str {
        self.get(work.representative())
    }
}

impl TieBreak for HashMap<DocumentIndex, String> {
    fn id(&self, work: WorkIndex) -> &str {
        &self[&work.representative()]
    }
}

/// The filter's inputs apart from the row.
pub struct FilterContext<'a, I> {
    pub totals: CatalogTotals,
    pub popularity: &'a IndexVec<WorkIndex, Popularity>,
    pub ids: &'a I,
}

/// A neighbour whose count reaches the minimum support.
#[derive(Debug, Clone, Copy)]
pub struct TestedNeighbour {
    pub neighbour: Neighbour,
    pub popularity: Popularity,
    /// The probability of its count from popularity alone. Only `auto` computes it, and rounds negligible values to
    /// zero.
    pub p_value: Option<f64>,
    pub is_outlier: bool,
    /// The test that accepted it.
    pub accepted_by: Option<SignificanceTest>,
}

/// The result of the LSD test, POSICI or POMICI on a histogram.
#[derive(Debug, Default)]
pub struct OutlierTestResult {
    /// `None` if the method's test does not apply to a sample of this size.
    pub test: Option<SignificanceTest>,
    pub outliers: Outliers,
    /// `require_fit` is set, and the model does not fit.
    pub is_withheld: bool,
}

#[derive(Clone)]
pub struct SignificanceFilter<'p> {
    parameters: &'p ListParameters,
    pomici: Vec<Pomici>,
    posici_cuts: HashMap<u64, Option<u32>>,
    /// After [`Self::test_row`]: the neighbours that reach the minimum support, in no particular order.
    pub candidates: Vec<TestedNeighbour>,
    /// After [`Self::test_row`]: the p-value up to which `auto` accepted neighbours.
    pub bound: Option<f64>,
}

impl<'p> SignificanceFilter<'p> {
    pub fn new(parameters: &'p ListParameters) -> Self {
        Self {
            parameters,
            pomici: (0..=parameters.pomici_max_k).map(|k| Pomici::new(k, parameters.pomici_threshold)).collect(),
            posici_cuts: HashMap::default(),
            candidates: Vec::new(),
            bound: None,
        }
    }

    /// Returns the POMICI test for `k`, or `None` if `k` exceeds `pomici_max_k`.
    pub fn pomici(&self, k: u64) -> Option<&Pomici> {
        self.pomici.get(k as usize)
    }

    pub fn run_outlier_test(&mut self, histogram: &Histogram) -> OutlierTestResult {
        let ListParameters { method, lsd, posici_threshold, .. } = self.parameters;
        let allows_any_test = matches!(method, Method::Classic | Method::Auto);
        let to_result = |test, outliers| OutlierTestResult { test: Some(test), outliers, is_withheld: false };
        if let Some(pomici) = self.pomici(histogram.k()).filter(|_| allows_any_test || *method == Method::Pomici) {
            to_result(SignificanceTest::Pomici, Outliers::from_cut(pomici.find_cut(histogram)))
        } else if (allows_any_test || *method == Method::Lsd) && histogram.n() >= lsd.min_neighbours.into() {
            let outliers = LsdModel::fit_robust(histogram, lsd.trim).map(|model| model.outliers(histogram, lsd));
            let is_withheld = lsd.require_fit && Fit::compute(histogram, lsd.trim) != Fit::Fits;
            OutlierTestResult { is_withheld, ..to_result(SignificanceTest::Lsd, outliers.unwrap_or_default()) }
        } else if allows_any_test || *method == Method::Posici {
            let cut = self
                .posici_cuts
                .entry(histogram.k())
                .or_insert_with(|| posici::find_cut(histogram.k(), *posici_threshold));
            to_result(SignificanceTest::Posici, Outliers::from_cut(*cut))
        } else {
            OutlierTestResult::default()
        }
    }

    pub fn test_row(&mut self, row: &mut CooccurrenceRow, context: &FilterContext<impl TieBreak>) {
        let ListParameters { method, support_floor, alpha, .. } = *self.parameters;
        let auto = method == Method::Auto;
        let supported = row.neighbours.iter().filter(|neighbour| neighbour.count >= support_floor);
        self.bound = None;
        self.candidates.clear();
        self.candidates.extend(supported.map(|&neighbour| TestedNeighbour {
            neighbour,
            popularity: context.popularity[neighbour.work],
            p_value: None,
            is_outlier: false,
            accepted_by: None,
        }));
        if self.candidates.is_empty() {
            return;
        }
        if auto {
            // Any p-value below the smallest Benjamini-Hochberg bound is accepted, so it need not be exact.
            let min_bound = alpha / context.totals.hypothesis_count() as f64;
            for TestedNeighbour { neighbour, popularity, p_value, .. } in &mut self.candidates {
                *p_value =
                    Some(context.totals.p_value_or_zero(min_bound, row.popularity, *popularity, neighbour.count));
            }
            let p_values = self.candidates.iter().filter_map(|candidate| candidate.p_value);
            self.bound = find_acceptance_bound(p_values, alpha, context.totals.hypothesis_count());
            if self.bound.is_none() {
                return;
            }
        }

        let result = self.run_outlier_test(row.histogram());
        if result.is_withheld {
            return;
        }
        self.mark_outliers(&result.outliers, |candidate| context.ids.id(candidate.neighbour.work));
        for candidate in &mut self.candidates {
            let p_value = candidate.p_value.unwrap_or(0.0);
            if candidate.is_outlier && p_value <= alpha {
                candidate.accepted_by = result.test;
            } else if self.bound.is_some_and(|bound| p_value <= bound) {
                candidate.accepted_by = Some(SignificanceTest::Multinomial);
            }
        }
    }

    fn mark_outliers<'i>(&mut self, outliers: &Outliers, id: impl Fn(&TestedNeighbour) -> &'i str) {
        match outliers {
            Outliers::None => {}
            Outliers::From(cut) => {
                self.candidates
                    .iter_mut()
                    .for_each(|candidate| candidate.is_outlier = candidate.neighbour.count >= *cut);
            }
            Outliers::Classes(classes) => {
                // From a partly selected class, the smallest ids are taken.
                self.candidates.sort_unstable_by_key(|candidate| (candidate.neighbour.count, id(candidate)));
                for class in classes {
                    let start = self.candidates.partition_point(|candidate| candidate.neighbour.count < class.count);
                    self.candidates[start..]
                        .iter_mut()
                        .take(class.neighbours as usize)
                        .take_while(|candidate| candidate.neighbour.count == class.count)
                        .for_each(|candidate| candidate.is_outlier = true);
                }
            }
        }
    }

    /// Returns the neighbours that the last call of [`Self::test_row`] accepted, in no particular order.
    pub fn accepted_candidates(&self) -> impl Iterator<Item = Candidate<CoviewEvidence>> {
        self.candidates.iter().filter_map(|&TestedNeighbour { neighbour, accepted_by, .. }| {
            let evidence = CoviewEvidence { test: accepted_by?, count: neighbour.count, weight: neighbour.weight };
            Some(Candidate { work: neighbour.work, evidence })
        })
    }
}
