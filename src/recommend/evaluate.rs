//! Offline evaluation: trains on the earlier baskets and predicts the later ones.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::cooccurrence::{InteractionMatrix, Neighbour, RowCounter};
use super::coview::{ListParameters, Method};
use super::pipeline::{FitCounting, PipelineInput, compute_coview_lists, compute_lists, group_works};
use super::recommender::RecommendationQuery;
use super::{Baskets, Label, Lists, RecommendationSettings, SnapshotDelta};
use crate::base::day::Day;
use crate::base::format::compute_ratio;
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::named::impl_named;
use crate::catalog::{DocumentIds, DocumentIndex, RecordTable, WorkGrouping, WorkIndex, WorkResolver};
use crate::stats::lsd::Selector;

/// The cutoff k: the number of entries that the widget shows initially.
pub const TOP_K: usize = 5;
/// The popularity exponent of RP3beta. Its alpha is 0.5, as in the co-occurrence weights.
const RP3_BETA: f64 = 0.3;
const DEFAULT_CONFIDENCE: f64 = 0.05;

/// Another recommender's lists: each document with its first [`TOP_K`] entries.
pub type BaselineLists = Vec<(DocumentIndex, Vec<DocumentIndex>)>;

/// An algorithm under evaluation: one of the product's methods, or a baseline.
#[derive(Debug, Clone)]
pub enum Algorithm {
    Tested(ListParameters),
    /// Co-view entries followed by similar titles, as served.
    Blended(ListParameters),
    /// Similar titles without usage.
    Text,
    Baseline(BaselineLists),
    Bestsellers,
    Rp3beta,
    Count,
    Cosine,
    /// Association rules with one document on each side.
    AssociationRules {
        support: u32,
        confidence: f64,
    },
}

/// A threshold that can be swept.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum SweptThreshold {
    Posici,
    Pomici,
    Auto,
    ClassRisk,
    ErrorBudget,
    Rules,
}

impl_named!(SweptThreshold);

impl Algorithm {
    /// Returns the baselines and the five methods with `parameters`. With `has_records`, also the content-based ones.
    pub fn default_set(parameters: &ListParameters, has_records: bool) -> Vec<Self> {
        let rules = Self::AssociationRules { support: parameters.support_floor, confidence: DEFAULT_CONFIDENCE };
        let methods = Method::ALL.map(|method| Self::Tested(ListParameters { method, ..parameters.clone() }));
        let by_records = [Self::Text, Self::Blended(parameters.clone())].into_iter().filter(|_| has_records);
        [Self::Count, Self::Cosine, rules]
            .into_iter()
            .chain(methods)
            .chain([Self::Rp3beta, Self::Bestsellers])
            .chain(by_records)
            .collect()
    }

    /// Returns the algorithm that uses `threshold`, with it set to `value`. Fails if `value` is out of range.
    pub fn with_threshold(threshold: SweptThreshold, value: f64, parameters: &ListParameters) -> Result<Self, String> {
        let mut swept = ListParameters { method: Method::Lsd, ..parameters.clone() };
        match threshold {
            SweptThreshold::Posici => (swept.method, swept.posici_threshold) = (Method::Posici, value),
            SweptThreshold::Pomici => (swept.method, swept.pomici_threshold) = (Method::Pomici, value),
            SweptThreshold::Auto => (swept.method, swept.alpha) = (Method::Auto, value),
            SweptThreshold::ClassRisk => (swept.lsd.selector, swept.lsd.class_risk) = (Selector::ClassRisk, value),
            SweptThreshold::ErrorBudget => {
                (swept.lsd.selector, swept.lsd.error_budget) = (Selector::ErrorBudget, value)
            }
            SweptThreshold::Rules if (0.0..=1.0).contains(&value) => {
                return Ok(Self::AssociationRules { support: parameters.support_floor, confidence: value });
            }
            SweptThreshold::Rules => return Err(format!("the confidence is {value}, but must be from 0 to 1")),
        }
        swept.validate().map(|()| Self::Tested(swept))
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Tested(parameters) => parameters.method.name(),
            Self::Blended(_) => "box",
            Self::Text => "text",
            Self::Baseline(_) => "baseline",
            Self::Bestsellers => "bestsellers",
            Self::Rp3beta => "rp3beta",
            Self::Count => "count",
            Self::Cosine => "cosine",
            Self::AssociationRules { .. } => "rules",
        }
    }
}

/// A ratio is `None` if its denominator is zero.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EvaluationScore {
    pub method: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    pub hit_rate: Option<f64>,
    pub precision: Option<f64>,
    pub view_coverage: Option<f64>,
    pub title_coverage: Option<f64>,
    pub chance_rate: Option<f64>,
    pub lists: u64,
    pub recommendations: u64,
}

/// A chronological 80/20 split of the baskets.
pub struct TrainTestSplit {
    pub training: Baskets<WorkIndex>,
    training_days: Vec<Option<Day>>,
    pub testing: Baskets<WorkIndex>,
    /// The training views in random order, which preserves popularity and destroys every true association.
    shuffled: Baskets<WorkIndex>,
    pub parameters: ListParameters,
    settings: RecommendationSettings,
    grouping: WorkGrouping,
}

impl TrainTestSplit {
    /// `baskets` must be ordered by session start. `days` has the day of each, or is empty.
    pub fn new(
        baskets: &Baskets<DocumentIndex>,
        days: &[Option<Day>],
        ids: &DocumentIds,
        records: &RecordTable,
        parameters: &ListParameters,
        settings: RecommendationSettings,
    ) -> Self {
        let kept = baskets
            .iter_positioned()
            .filter(|(_, basket)| basket.len() <= parameters.max_basket as usize)
            .map(|(position, _)| position);
        let training_count = kept.clone().count() * 4 / 5;
        let kept_days = baskets.iter().zip(days).filter(|(basket, _)| basket.len() <= parameters.max_basket as usize);
        let training_days: Vec<_> = kept_days.map(|(_, &day)| day).take(training_count).collect();
        let (training, testing) =
            (baskets.select(kept.clone().take(training_count)), baskets.select(kept.skip(training_count)));
        let grouping = group_works(
            ids,
            records,
            &training,
            &SnapshotDelta::after_first_import(&training, &training_days),
            parameters.max_basket,
            settings,
        );
        let works = WorkResolver { visibility: &records.visibility, editions: &grouping.editions };
        let [training, testing] =
            [training, testing].map(|baskets| baskets.map_items(|document| works.work_of(document)));

        let mut views: Vec<WorkIndex> = training.iter().flatten().copied().collect();
        views.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        let mut rest = &views[..];
        let shuffled = training.iter().filter_map(|basket| rest.split_off(..basket.len())).collect();
        Self { training, training_days, testing, shuffled, parameters: parameters.clone(), settings, grouping }
    }

    pub fn score_algorithms<'c>(
        &self,
        ids: &DocumentIds,
        records: &RecordTable,
        algorithms: &'c [Algorithm],
    ) -> Vec<EvaluationScore> {
        let mut id_ranks = IndexVec::filled(ids.len(), 0);
        (0..)
            .zip(ids.sorted_indexes())
            .for_each(|(rank, document)| id_ranks[WorkIndex::from_representative(document)] = rank);
        let (real, shuffled) = rayon::join(
            || TrainingSet::new(&self.training, &id_ranks, self),
            || TrainingSet::new(&self.shuffled, &id_ranks, self),
        );
        let (grouping, settings) = (&self.grouping, self.settings);
        let works = WorkResolver { visibility: &records.visibility, editions: &grouping.editions };
        let tested = |training_set: &TrainingSet, parameters| {
            compute_coview_lists(&training_set.matrix, ids, works, parameters, FitCounting::Skip).0
        };
        let blended = |parameters, settings, baskets: &Baskets<WorkIndex>, days| {
            let (baskets, grouping) = (baskets.clone().map_items(WorkIndex::representative), Some(grouping.clone()));
            let (snapshot_delta, fit_counting) = (SnapshotDelta::after_first_import(&baskets, days), FitCounting::Skip);
            let lists = compute_lists(PipelineInput {
                ids,
                records,
                baskets,
                days,
                snapshot_delta,
                parameters,
                settings,
                grouping,
                previous_coview: None,
                exports_index: false,
                fit_counting,
            });
            let (recommender, query) =
                (lists.recommender(ids, records, settings, parameters.method), RecommendationQuery::with_limit(TOP_K));
            let fill = |(): &mut (), work: WorkIndex, list: &mut Vec<_>| {
                if works.work_of(work.representative()) == work
                    && let Ok(edition) = works.find_best_edition(work, |_| Ok(()))
                {
                    list.extend(recommender.recommend(&[edition], &query).iter().map(|entry| (entry.work, ())));
                }
            };
            Lists::build(ids.len(), || (), fill).0
        };
        let score = |algorithm: &'c Algorithm| match algorithm {
            Algorithm::Tested(parameters) => {
                self.score_lists(algorithm, &real, tested(&real, parameters), Some(tested(&shuffled, parameters)))
            }
            Algorithm::Blended(parameters) => self.score_lists(
                algorithm,
                &real,
                blended(parameters, settings, &self.training, &self.training_days),
                None,
            ),
            Algorithm::Text => {
                let settings = RecommendationSettings { similar: true, ..settings };
                self.score_lists(algorithm, &real, blended(&self.parameters, settings, &Baskets::default(), &[]), None)
            }
            Algorithm::Baseline(lists) => {
                self.score_lists(algorithm, &real, map_baseline(lists, works, ids.len()), None)
            }
            Algorithm::Bestsellers => self.score_lists(algorithm, &real, real.rank_bestsellers(works), None),
            _ => self.score_lists(
                algorithm,
                &real,
                real.rank_baseline(algorithm),
                Some(shuffled.rank_baseline(algorithm)),
            ),
        };
        algorithms.iter().map(score).collect()
    }

    /// Scores `lists` on the test set. `shuffled_lists` are trained on the shuffled baskets, and give the chance rate.
    fn score_lists<L: Label>(
        &self,
        algorithm: &Algorithm,
        real: &TrainingSet,
        lists: Lists<L>,
        shuffled_lists: Option<Lists<L>>,
    ) -> EvaluationScore {
        let (mut queries, mut covered_queries, mut hits, mut shown, mut relevant) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for basket in self.testing.iter().filter(|basket| basket.len() >= 2) {
            let weight = 1.0 / basket.len() as f64;
            for &work in basket {
                let entries = lists.get(work).take(TOP_K);
                let found = entries.clone().filter(|(other, _)| basket.binary_search(other).is_ok()).count();
                queries += weight;
                covered_queries += weight * entries.len().min(1) as f64;
                hits += weight * found.min(1) as f64;
                shown += weight * entries.len() as f64;
                relevant += weight * found as f64;
            }
        }
        let item_count = real.basket_counts.iter().filter(|&&sessions| sessions > 0).count() as f64;
        let covered = |lists: &Lists<L>| {
            real.basket_counts
                .iter_enumerated()
                .filter(|&(work, &sessions)| sessions > 0 && lists.get(work).len() > 0)
                .count() as f64
        };
        let (with_list, recommendations) = count_lists(&lists, real.basket_counts.len());
        EvaluationScore {
            method: algorithm.name(),
            threshold: None,
            hit_rate: compute_ratio(hits, queries),
            precision: compute_ratio(relevant, shown),
            view_coverage: compute_ratio(covered_queries, queries),
            title_coverage: compute_ratio(covered(&lists), item_count),
            chance_rate: shuffled_lists.and_then(|lists| compute_ratio(covered(&lists), item_count)),
            lists: with_list,
            recommendations,
        }
    }
}

/// Gives each work the list of its most viewed edition that has one.
fn map_baseline(lists: &BaselineLists, works: WorkResolver, document_count: usize) -> Lists<()> {
    let by_document: foldhash::HashMap<_, _> =
        lists.iter().map(|(document, list)| (works.visibility.successor(*document), list)).collect();
    let fill = |(): &mut (), seed: WorkIndex, list: &mut Vec<_>| {
        let given = works
            .editions_of(seed)
            .find_map(|edition| by_document.get(&edition))
            .filter(|_| works.work_of(seed.representative()) == seed);
        for work in given.into_iter().copied().flatten().map(|&document| works.work_of(document)) {
            list.extend((work != seed && !list.contains(&(work, ()))).then_some((work, ())));
        }
    };
    Lists::build(document_count, || (), fill).0
}

/// Returns the number of non-empty lists and the number of entries.
fn count_lists(lists: &Lists<impl Label>, works: usize) -> (u64, u64) {
    let lengths = WorkIndex::range(works).map(|work| lists.get(work).len() as u64);
    lengths.fold((0, 0), |(lists, entries), list_length| (lists + list_length.min(1), entries + list_length))
}

struct TrainingSet<'a> {
    matrix: InteractionMatrix<'a>,
    /// The basket count of each work, including single-item baskets.
    basket_counts: IndexVec<WorkIndex, u32>,
    /// Each work's rank in id order. Baselines have too many ties to break them by string comparison.
    id_ranks: &'a IndexVec<WorkIndex, u32>,
    list_length: usize,
}

impl<'a> TrainingSet<'a> {
    fn new(baskets: &'a Baskets<WorkIndex>, id_ranks: &'a IndexVec<WorkIndex, u32>, split: &TrainTestSplit) -> Self {
        let sessions = baskets.count_item_baskets(id_ranks.len(), split.parameters.max_basket);
        let matrix = InteractionMatrix::new(baskets, id_ranks.len(), split.parameters.max_basket);
        Self { matrix, basket_counts: sessions, id_ranks, list_length: split.parameters.length as usize }
    }

    fn rank_bestsellers(&self, works: WorkResolver) -> Lists<()> {
        let mut best: Vec<WorkIndex> =
            WorkIndex::range(self.basket_counts.len()).filter(|&work| self.basket_counts[work] > 0).collect();
        best.sort_unstable_by_key(|&work| (!self.basket_counts[work], self.id_ranks[work]));
        let fill = |(): &mut (), seed: WorkIndex, list: &mut Vec<_>| {
            if works.work_of(seed.representative()) == seed {
                list.extend(best.iter().filter(|&&work| work != seed).take(TOP_K).map(|&work| (work, ())));
            }
        };
        Lists::build(self.basket_counts.len(), || (), fill).0
    }

    fn rank_baseline(&self, algorithm: &Algorithm) -> Lists<()> {
        let sessions = |work: WorkIndex| f64::from(self.basket_counts[work]);
        let similarity = |seed: WorkIndex, other: &Neighbour| match *algorithm {
            // The squared cosine, without the factor that is constant in the row.
            Algorithm::Cosine => Some(f64::from(other.count).powi(2) / sessions(other.work)),
            Algorithm::Rp3beta => Some(other.weight as f64 / sessions(other.work).powf(RP3_BETA)),
            Algorithm::AssociationRules { support, confidence } => {
                let share = f64::from(other.count) / sessions(seed);
                (other.count >= support && share >= confidence).then_some(share)
            }
            _ => Some(other.count.into()),
        };
        let order = |a: &(f64, u32, WorkIndex), b: &(f64, u32, WorkIndex)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let (lists, _) = self.matrix.rank_rows(RowCounter::KEEP_SINGLETONS, 1, Vec::new, |scored, row, list| {
            scored.extend(
                row.neighbours
                    .iter()
                    .filter_map(|other| Some((similarity(row.work, other)?, self.id_ranks[other.work], other.work))),
            );
            if scored.len() > self.list_length {
                scored.select_nth_unstable_by(self.list_length, order);
                scored.truncate(self.list_length);
            }
            // Only the top k are scored, so the rest may stay unordered.
            if scored.len() > TOP_K {
                scored.select_nth_unstable_by(TOP_K, order);
            }
            list.extend(scored.drain(..).map(|(_, _, work)| (work, ())));
        });
        lists
    }
}
