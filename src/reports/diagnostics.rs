//! The intermediate results of the significance tests for one list.

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::reasons::{ListOutcome, ListSummary, NeighbourReason, TestChoice};
use crate::base::index_vec::IndexVec;
use crate::catalog::{DocumentIndex, ExclusionReason, WorkIndex};
use crate::recommend::cooccurrence::CooccurrenceRow;
use crate::recommend::coview::significance::{
    FilterContext, OutlierTestResult, SignificanceFilter, TestedNeighbour, TieBreak,
};
use crate::recommend::coview::{ListParameters, Method, SignificanceTest};
use crate::recommend::ranker;
use crate::stats::fit::{ChiSquare, Fit};
use crate::stats::lsd::{LsdModel, Selector};
use crate::stats::multinomial::{CatalogTotals, Popularity};
use crate::stats::{Histogram, pomici, posici};

/// A bestseller has tens of thousands of neighbours above the minimum support.
const MAX_LISTED_NEIGHBOURS: usize = 1_000;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Reasoning)]
pub struct ListDiagnostics {
    pub method: Method,
    /// The outcome in a sentence. For an empty list, the reason.
    #[schema(value_type = String)]
    pub summary: ListSummary,
    /// The baskets in which the document has company.
    pub baskets: u32,
    /// The number of neighbours.
    pub n: u64,
    /// The number of co-inspections.
    pub k: u64,
    pub support_floor: u32,
    /// The neighbours whose count was lowered, because too many of their sessions may be one reader's.
    pub discounted: u32,
    /// Which of the papers' tests applied.
    pub test: Option<SignificanceTest>,
    #[schema(value_type = String)]
    pub why_this_test: TestChoice,
    /// The lowest count among that test's outliers.
    pub cut: Option<u32>,
    pub outliers: u32,
    pub histogram: Vec<ClassDiagnostics>,
    pub lsd: Option<LsdDiagnostics>,
    pub posici: Option<PosiciDiagnostics>,
    pub pomici: Option<PomiciDiagnostics>,
    pub popularity: Option<PopularityDiagnostics>,
    /// The list, then the other neighbours that meet the support floor, by count.
    pub neighbours: Vec<NeighbourDiagnostics>,
    /// Neighbours that meet the floor, beyond the first 1,000.
    pub neighbours_omitted: usize,
}

/// The neighbours with one count. The expected figures are the LSD model's, if that test applied.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ClassWorking)]
pub struct ClassDiagnostics {
    pub count: u32,
    pub observed: u32,
    pub observed_tail: u64,
    pub expected: Option<f64>,
    pub expected_tail: Option<f64>,
    pub risk: Option<f64>,
    pub outliers: u32,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = LsdWorking)]
pub struct LsdDiagnostics {
    /// The parameter of the model that sets the cut.
    pub q: f64,
    pub trim: f64,
    #[schema(value_type = String, example = "option1")]
    pub selector: Selector,
    /// The outliers under each of the paper's three options.
    pub outliers_by_option: Vec<u32>,
    pub fit: Fit,
    pub untrimmed: SampleDiagnostics,
    pub trimmed: SampleDiagnostics,
    #[serde(skip)]
    pub model: LsdModel,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = SampleWorking)]
pub struct SampleDiagnostics {
    pub size: u64,
    pub mean: f64,
    pub q: Option<f64>,
    pub chi_square: Option<ChiSquare>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PosiciWorking)]
pub struct PosiciDiagnostics {
    pub threshold: f64,
    /// The chance that some document is drawn exactly 1, 2, ... times, up to the cut.
    pub probabilities: Vec<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PomiciWorking)]
pub struct PomiciDiagnostics {
    pub threshold: f64,
    pub stable_n: u64,
    pub s: Option<u32>,
    /// The histogram's probability over that of all ones.
    pub relative_probability: f64,
    pub rare: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PopularityWorking)]
pub struct PopularityDiagnostics {
    pub alpha: f64,
    pub hypotheses: u64,
    /// The p-value up to which a neighbour passes by itself, if any does. Then the test's outliers pass up to `alpha`.
    pub bound: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = NeighbourWorking)]
pub struct NeighbourDiagnostics {
    #[serde(skip)]
    pub work: WorkIndex,
    #[serde(skip)]
    pub document: DocumentIndex,
    pub document_id: String,
    pub title: Option<String>,
    pub count: u32,
    /// The sum of 1 / sqrt(size - 1) over the shared sessions. Under `auto` it sets the order.
    pub weight: f64,
    /// The count that popularity alone predicts.
    pub predicted: f64,
    /// The chance of at least this count from popularity alone. Only `auto` uses it.
    pub p: Option<f64>,
    /// Its place on the list, if it is on it.
    pub rank: Option<u32>,
    pub test: Option<SignificanceTest>,
    #[schema(value_type = String)]
    pub reason: NeighbourReason,
}

/// Tests `row` as a recomputation would. `edition` returns the edition of a work that would be shown. The caller fills
/// in the neighbours' ids and titles.
pub fn diagnose_row(
    row: &mut CooccurrenceRow,
    parameters: &ListParameters,
    edition: impl Fn(WorkIndex) -> Result<DocumentIndex, ExclusionReason>,
    totals: CatalogTotals,
    popularity: &IndexVec<WorkIndex, Popularity>,
    ids: &impl TieBreak,
    served_order: &[WorkIndex],
) -> ListDiagnostics {
    let mut filter = SignificanceFilter::new(parameters);
    filter.test_row(row, &FilterContext { totals, popularity, ids });
    let histogram = row.histogram().clone();
    let result = if histogram.n() == 0 { OutlierTestResult::default() } else { filter.run_outlier_test(&histogram) };
    let context = ExplanationContext { parameters, histogram: &histogram, result: &result, bound: filter.bound };

    let mut accepted: Vec<_> = filter.accepted_candidates().collect();
    let may_be_shown =
        |work| matches!(edition(work), Ok(_) | Err(ExclusionReason::NotForChildren | ExclusionReason::Blocked));
    ranker::select_coviewed(&mut accepted, parameters, ids, may_be_shown);
    if parameters.method == Method::Auto {
        ranker::restore_order(&mut accepted, served_order.iter().copied());
    }
    let (ranked_count, ranks) = (
        accepted.len(),
        accepted.iter().map(|candidate| candidate.work).zip(0..).collect::<HashMap<WorkIndex, usize>>(),
    );
    let (mut candidates, unlisted): (Vec<_>, Vec<_>) =
        filter.candidates.iter().partition(|candidate| ranks.contains_key(&candidate.neighbour.work));
    candidates.sort_unstable_by_key(|candidate: &TestedNeighbour| ranks[&candidate.neighbour.work]);
    candidates.extend(unlisted);
    let order = |a: &TestedNeighbour, b: &TestedNeighbour| {
        b.neighbour.count.cmp(&a.neighbour.count).then_with(|| ids.id(a.neighbour.work).cmp(ids.id(b.neighbour.work)))
    };
    let others = &mut candidates[ranked_count..];
    if others.len() > MAX_LISTED_NEIGHBOURS {
        others.select_nth_unstable_by(MAX_LISTED_NEIGHBOURS, order);
    }
    others.chunks_mut(MAX_LISTED_NEIGHBOURS).take(1).for_each(|named| named.sort_unstable_by(order));
    let mut listed = 0;
    let describe = |(index, candidate): (usize, &TestedNeighbour)| {
        let (work, count) = (candidate.neighbour.work, candidate.neighbour.count);
        let edition = edition(work);
        let (document, hidden) = (edition.unwrap_or(work.representative()), edition.err());
        let shown = index < ranked_count && hidden.is_none();
        listed += u32::from(shown);
        let [by_slot, by_basket] = totals.null_distributions(row.popularity, candidate.popularity, count);
        NeighbourDiagnostics {
            work,
            weight: row.weight_of(candidate.neighbour),
            document,
            document_id: String::new(),
            title: None,
            count,
            predicted: by_slot.mean().max(by_basket.mean()),
            p: candidate.p_value.map(|_| totals.p_value(row.popularity, candidate.popularity, count)),
            rank: shown.then_some(listed),
            test: candidate.accepted_by.filter(|_| shown),
            reason: hidden.map_or_else(|| context.find_neighbour_reason(candidate, shown), NeighbourReason::Excluded),
        }
    };
    let neighbours =
        candidates.iter().enumerate().take(MAX_LISTED_NEIGHBOURS.max(ranked_count)).map(describe).collect::<Vec<_>>();

    let applied = |test| result.test == Some(test);
    let lsd = applied(SignificanceTest::Lsd).then(|| context.diagnose_lsd()).flatten();
    ListDiagnostics {
        method: parameters.method,
        summary: ListSummary {
            outcome: context.list_outcome(listed, ranked_count, &neighbours),
            capped_count: row.discounted_count,
        },
        discounted: row.discounted_count,
        baskets: row.popularity.baskets,
        n: histogram.n(),
        k: histogram.k(),
        support_floor: parameters.support_floor,
        test: result.test,
        why_this_test: context.test_choice(),
        cut: result.outliers.cut(),
        outliers: result.outliers.count_in_histogram(&histogram),
        histogram: context.diagnose_classes(lsd.as_ref().map(|lsd| lsd.model)),
        lsd,
        posici: applied(SignificanceTest::Posici).then(|| context.diagnose_posici()),
        pomici: filter
            .pomici(histogram.k())
            .filter(|_| applied(SignificanceTest::Pomici))
            .map(|test| context.diagnose_pomici(test)),
        popularity: (parameters.method == Method::Auto).then(|| PopularityDiagnostics {
            alpha: parameters.alpha,
            hypotheses: totals.hypothesis_count(),
            bound: filter.bound,
        }),
        neighbours_omitted: candidates.len() - neighbours.len(),
        neighbours,
    }
}

/// The test results for one document.
struct ExplanationContext<'a> {
    parameters: &'a ListParameters,
    histogram: &'a Histogram,
    result: &'a OutlierTestResult,
    bound: Option<f64>,
}

impl ExplanationContext<'_> {
    fn test_choice(&self) -> TestChoice {
        let (n, k) = (self.histogram.n(), self.histogram.k());
        let (min_n, max_k) = (self.parameters.lsd.min_neighbours, self.parameters.pomici_max_k);
        match (self.result.test, self.parameters.method) {
            _ if n == 0 => TestChoice::NoSample,
            (None, Method::Lsd) => TestChoice::TooSmallForLsd { n, min_n },
            (None, _) => TestChoice::TooLargeForPomici { k, max_k },
            (Some(test), Method::Lsd | Method::Posici | Method::Pomici) => TestChoice::Configured(test),
            (Some(SignificanceTest::Pomici), _) => TestChoice::Pomici { k, max_k },
            (Some(SignificanceTest::Lsd), _) => TestChoice::Lsd { k, max_k, n, min_n },
            (Some(SignificanceTest::Posici | SignificanceTest::Multinomial), _) => TestChoice::Posici { k, n },
        }
    }

    /// `listed_count` entries are shown, of the `ranked_count` that are on the stored list.
    fn list_outcome(&self, listed_count: u32, ranked_count: usize, neighbours: &[NeighbourDiagnostics]) -> ListOutcome {
        let ListParameters { support_floor, max_basket, method, alpha, .. } = *self.parameters;
        let (neighbour_count, max_count) = (self.histogram.n(), self.histogram.max_count());
        match self.result.test {
            _ if listed_count > 0 => ListOutcome::Listed { neighbour_count, listed_count },
            _ if neighbour_count == 0 => ListOutcome::NoNeighbours { max_basket },
            _ if max_count < support_floor => ListOutcome::BelowSupportFloor { support_floor, max_count },
            _ if ranked_count > 0 => ListOutcome::AllExcluded,
            _ if method == Method::Auto && self.bound.is_none() => {
                let below_alpha =
                    neighbours.iter().filter_map(|neighbour| Some((neighbour, neighbour.p.filter(|&p| p <= alpha)?)));
                below_alpha.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(
                    ListOutcome::ExplainedByPopularity,
                    |(closest, _)| ListOutcome::NotSignificant {
                        session_count: closest.count,
                        predicted: closest.predicted,
                    },
                )
            }
            _ if self.result.is_withheld => ListOutcome::NoFit,
            Some(test) => ListOutcome::NoOutlier { test, support_floor },
            None => ListOutcome::NoTest(self.test_choice()),
        }
    }

    fn find_neighbour_reason(&self, candidate: &TestedNeighbour, is_shown: bool) -> NeighbourReason {
        let checks_popularity = self.parameters.method == Method::Auto;
        match (candidate.accepted_by, self.result.test) {
            (Some(_), _) if !is_shown => NeighbourReason::ListFull { length: self.parameters.length },
            (Some(SignificanceTest::Multinomial), _) => NeighbourReason::FarAbovePopularity,
            (Some(test), _) => NeighbourReason::Outlier { test, checks_popularity },
            (None, _) if candidate.p_value.is_some_and(|p| p > self.parameters.alpha) => {
                NeighbourReason::ExplainedByPopularity
            }
            (None, _) if checks_popularity && self.bound.is_none() => NeighbourReason::NotSignificant,
            (None, _) if self.result.is_withheld => NeighbourReason::NoFit,
            (None, None) => NeighbourReason::NoTest,
            (None, Some(test)) => NeighbourReason::NoOutlier { test, checks_popularity },
        }
    }

    fn diagnose_classes(&self, model: Option<LsdModel>) -> Vec<ClassDiagnostics> {
        let mut comparisons = model.into_iter().flat_map(|model| model.compare(self.histogram));
        let mut remaining = self.histogram.n();
        let describe = |&class| {
            let comparison = comparisons.next();
            let diagnostics = ClassDiagnostics {
                outliers: self.result.outliers.count_in_class(class),
                count: class.count,
                observed: class.neighbours,
                observed_tail: remaining,
                expected: comparison.map(|row| row.expected),
                expected_tail: comparison.map(|row| row.expected_tail),
                risk: comparison.map(|row| row.risk()),
            };
            remaining -= u64::from(class.neighbours);
            diagnostics
        };
        self.histogram.classes().iter().map(describe).collect()
    }

    fn diagnose_lsd(&self) -> Option<LsdDiagnostics> {
        let (histogram, parameters) = (self.histogram, &self.parameters.lsd);
        let model = LsdModel::fit_robust(histogram, parameters.trim)?;
        let [untrimmed, trimmed] =
            [histogram.untrimmed(), histogram.trimmed(parameters.trim)].map(|sample| SampleDiagnostics {
                size: sample.size,
                mean: sample.mean(),
                q: LsdModel::from_sample(sample).map(LsdModel::q),
                chi_square: ChiSquare::compute(histogram, sample),
            });
        let outliers_by_option = [Selector::Option1, Selector::Option2, Selector::Option3].map(|selector| {
            model
                .outliers(histogram, &crate::stats::lsd::LsdParameters { selector, ..parameters.clone() })
                .count_in_histogram(histogram)
        });
        Some(LsdDiagnostics {
            q: model.q(),
            trim: parameters.trim,
            selector: parameters.selector,
            outliers_by_option: outliers_by_option.into(),
            fit: Fit::compute(histogram, parameters.trim),
            untrimmed,
            trimmed,
            model,
        })
    }

    fn diagnose_posici(&self) -> PosiciDiagnostics {
        let k = self.histogram.k();
        let last = self.result.outliers.cut().map_or(k, u64::from);
        PosiciDiagnostics {
            threshold: self.parameters.posici_threshold,
            probabilities: (1..=last).map(|j| posici::probability(j, k, k)).collect(),
        }
    }

    fn diagnose_pomici(&self, test: &pomici::Pomici) -> PomiciDiagnostics {
        let ones = Histogram::from_classes([(1, self.histogram.k() as u32)]);
        PomiciDiagnostics {
            threshold: self.parameters.pomici_threshold,
            stable_n: test.stable_n,
            s: test.s,
            relative_probability: pomici::probability(self.histogram, test.stable_n)
                / pomici::probability(&ones, test.stable_n),
            rare: test.is_rare(self.histogram),
        }
    }
}
