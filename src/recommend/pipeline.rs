//! The one path from baskets and records to ranked lists, for the worker, `compute` and `evaluate`.
//!
//! Records are grouped into works, each source yields candidates with their evidence, and the ranker orders them.

use super::cooccurrence::{InteractionMatrix, RowCounter};
use super::coview::significance::{FilterContext, SignificanceFilter};
use super::coview::{ListParameters, LsdFitCounts, Method, SignificanceTest};
use super::ranker::{self, Candidate, CoviewEvidence, Ranker, SessionSplit, TrainingInput};
use super::recommender::Recommender;
use super::similar::{SimilarSource, SimilarityReason};
use super::{BLOCK_SIZE, Baskets, Lists, MIN_SNAPSHOT_STEP, RecommendationSettings, SnapshotDelta};
use crate::base::day::Day;
use crate::base::index_vec::IndexVec;
use crate::catalog::{DocumentIds, DocumentIndex, RecordTable, WorkGrouping, WorkIndex, WorkResolver, works};
use crate::stats::multinomial::{CatalogTotals, Popularity};

pub struct PipelineInput<'a> {
    pub ids: &'a DocumentIds,
    pub records: &'a RecordTable,
    /// Consumed, because they are mapped to works in place.
    pub baskets: Baskets<DocumentIndex>,
    /// The day of each basket, or empty if none has one.
    pub days: &'a [Option<Day>],
    pub snapshot_delta: SnapshotDelta<DocumentIndex>,
    pub parameters: &'a ListParameters,
    pub settings: RecommendationSettings,
    /// An earlier result of [`group_works`], to skip that stage.
    pub grouping: Option<WorkGrouping>,
    /// Set to skip everything else that needs the records' terms: training, and similar titles. Co-view entries that
    /// these earlier lists have keep their order.
    pub previous_coview: Option<&'a Lists<SignificanceTest>>,
    pub fit_counting: FitCounting,
    /// Whether to return [`RankedLists::index`].
    pub exports_index: bool,
}

/// Whether to count LSD fit outcomes. That needs a row for every viewed work, including those below the support floor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FitCounting {
    Skip,
    Count,
}

pub struct RankedLists {
    pub grouping: WorkGrouping,
    pub coview: Lists<SignificanceTest>,
    /// Empty unless `settings.similar`.
    pub similar: Lists<SimilarityReason>,
    pub ranker: Ranker,
    pub index: Option<ExportedIndex>,
    /// The input baskets, mapped to works.
    pub baskets: Baskets<WorkIndex>,
    pub totals: CatalogTotals,
    pub popularity: IndexVec<WorkIndex, Popularity>,
    pub fit_counts: LsdFitCounts,
}

/// What [`refresh`](super::refresh) needs from a rebuild, beside the lists.
pub struct ExportedIndex {
    pub term_shards: Vec<Vec<u8>>,
    /// The number of works that have a record.
    pub work_count: usize,
    pub snapshot_views: IndexVec<WorkIndex, u32>,
}

impl RankedLists {
    pub fn recommender<'a>(
        &'a self,
        ids: &'a DocumentIds,
        records: &'a RecordTable,
        settings: RecommendationSettings,
        method: Method,
    ) -> Recommender<'a> {
        let Self { grouping, coview, similar, .. } = self;
        Recommender { ids, records, grouping, coview, similar, settings, method }
    }
}

/// Computes every list, on all threads of the current rayon pool.
pub fn compute_lists(input: PipelineInput) -> RankedLists {
    let PipelineInput {
        ids,
        records,
        baskets,
        days,
        snapshot_delta,
        parameters,
        settings,
        grouping,
        previous_coview,
        fit_counting,
        exports_index,
    } = input;
    let max_basket = parameters.max_basket;
    let grouping =
        grouping.unwrap_or_else(|| group_works(ids, records, &baskets, &snapshot_delta, max_basket, settings));
    let works = WorkResolver { visibility: &records.visibility, editions: &grouping.editions };
    let baskets = baskets.map_items(|document| works.work_of(document));
    let snapshot_delta = snapshot_delta.map_items(|document| works.work_of(document));

    let may_learn_order = parameters.method == Method::Auto && baskets.len() >= MIN_SNAPSHOT_STEP;
    let needs_terms = previous_coview.is_none() && (settings.similar || exports_index || may_learn_order);
    let content = needs_terms.then(|| {
        let views = snapshot_delta.count_views(&baskets, ids.len(), max_basket);
        let source = SimilarSource::new(records, ids, &grouping, &views, settings.protect_children, None);
        let split = SessionSplit::new(&baskets, days, &snapshot_delta, ids, max_basket);
        let ranker = Ranker::train(TrainingInput { split, views: &views, source: &source, ids, parameters });
        (views, source, ranker)
    });

    let matrix = InteractionMatrix::new(&baskets, ids.len(), max_basket);
    let reorders = parameters.method == Method::Auto;
    let new_reorder = || {
        let mut ranking = content
            .as_ref()
            .filter(|(.., ranker)| reorders && ranker.coview.gain.is_some())
            .map(|(views, source, ranker)| (views, source.new_search(), ranker));
        move |seed, candidates: &mut [_]| match (&mut ranking, previous_coview.filter(|_| reorders)) {
            (Some((views, search, ranker)), _) => ranker.rank_coviewed(seed, candidates, search, views),
            (None, Some(previous)) => ranker::restore_order(candidates, previous.get(seed).map(|(work, _)| work)),
            (None, None) => {}
        }
    };
    let (coview, fit_counts) = compute_ordered_coview_lists(&matrix, ids, works, parameters, fit_counting, new_reorder);
    let (totals, popularity) = (matrix.totals(), matrix.into_popularity());
    let (similar, ranker, index) = content.map_or_default(|(snapshot_views, source, ranker)| {
        let work_count = if settings.similar { records.fields.len() } else { 0 };
        let similar = compute_similar_lists(&source, &grouping, &ranker, work_count, |_| true);
        let term_shards = exports_index.then(|| source.to_shards(ids.len().div_ceil(BLOCK_SIZE)));
        (
            similar,
            ranker,
            term_shards.map(|term_shards| ExportedIndex {
                term_shards,
                work_count: source.work_count(),
                snapshot_views,
            }),
        )
    });
    RankedLists { grouping, coview, similar, ranker, index, baskets, totals, popularity, fit_counts }
}

/// The first stage: groups the records into works, each with its editions ordered by snapshot views.
pub fn group_works(
    ids: &DocumentIds,
    records: &RecordTable,
    baskets: &Baskets<DocumentIndex>,
    snapshot_delta: &SnapshotDelta<DocumentIndex>,
    max_basket: u32,
    settings: RecommendationSettings,
) -> WorkGrouping {
    if records.fields.is_empty() {
        return WorkGrouping::default();
    }
    let mut views = snapshot_delta.count_views(baskets, ids.len(), max_basket);
    for merged in records.visibility.merges.merged_documents() {
        let merged_views = std::mem::take(&mut views[merged]);
        views[records.visibility.successor(merged)] += merged_views;
    }
    works::group_records(records, ids, &views, settings.group_editions, None)
}

/// The co-view stage without the ranker's model. `evaluate` uses it to compare methods on one matrix.
pub fn compute_coview_lists(
    matrix: &InteractionMatrix,
    ids: &DocumentIds,
    works: WorkResolver,
    parameters: &ListParameters,
    fit_counting: FitCounting,
) -> (Lists<SignificanceTest>, LsdFitCounts) {
    compute_ordered_coview_lists(matrix, ids, works, parameters, fit_counting, || |_, _: &mut [_]| {})
}

/// `new_reorder` makes a function for each thread, which can reorder a work's selected candidates.
fn compute_ordered_coview_lists<F: FnMut(WorkIndex, &mut [Candidate<CoviewEvidence>]) + Send>(
    matrix: &InteractionMatrix,
    ids: &DocumentIds,
    works: WorkResolver,
    parameters: &ListParameters,
    fit_counting: FitCounting,
    new_reorder: impl Fn() -> F + Sync,
) -> (Lists<SignificanceTest>, LsdFitCounts) {
    let context = FilterContext { totals: matrix.totals(), popularity: matrix.popularity(), ids };
    let prototype = SignificanceFilter::new(parameters);
    let min_baskets = match fit_counting {
        // A work in fewer baskets than the support floor has no neighbour that reaches it.
        FitCounting::Skip => parameters.support_floor,
        FitCounting::Count => 1,
    };
    let (lists, thread_states) = matrix.rank_rows(
        RowCounter::SKIP_SINGLETONS,
        min_baskets,
        || (prototype.clone(), Vec::new(), new_reorder(), LsdFitCounts::default()),
        |(filter, candidates, reorder, fit_counts), row, list| {
            if fit_counting == FitCounting::Count {
                fit_counts.add(row.histogram(), &parameters.lsd);
            }
            filter.test_row(row, &context);
            candidates.clear();
            candidates.extend(filter.accepted_candidates());
            ranker::select_coviewed(candidates, parameters, ids, |work| works.may_be_shown(work));
            if candidates.len() > 1 {
                reorder(row.work, candidates);
            }
            list.extend(candidates.iter().map(|candidate| (candidate.work, candidate.evidence.test)));
        },
    );
    (lists, thread_states.into_iter().fold(LsdFitCounts::default(), |sum, (.., fit_counts)| sum.merge(fit_counts)))
}

/// Computes the similar titles of the works below `work_count` that satisfy `is_seed`.
pub(super) fn compute_similar_lists(
    source: &SimilarSource,
    grouping: &WorkGrouping,
    ranker: &Ranker,
    work_count: usize,
    is_seed: impl Fn(WorkIndex) -> bool + Sync,
) -> Lists<SimilarityReason> {
    let (lists, _) = Lists::build(
        work_count,
        || (source.new_search(), Vec::new()),
        |(search, candidates), work, list| {
            if is_seed(work)
                && let Some(seed) = search.set_seed(work)
            {
                search.find_candidates(candidates);
                let next_volume = grouping.series.find_next_volumes(work).first().map(|&(volume, _)| volume);
                ranker.rank_similar(&seed, next_volume, candidates, list);
            }
        },
    );
    lists
}
