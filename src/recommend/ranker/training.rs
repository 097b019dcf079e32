//! Fits the ranker on a catalogue's own sessions. Features come from the earlier sessions, and labels from the later.

use foldhash::HashMap;
use rayon::prelude::*;

use super::features::Pair;
use super::model::TrainingExample;
use super::split::SessionSplit;
use super::{Candidate, LinearModel, Ranker, SimilarEvidence, WorkFeatures};
use crate::base::index_vec::IndexVec;
use crate::catalog::tokenizer::stable_hash;
use crate::catalog::{DocumentIds, WorkIndex};
use crate::recommend::cooccurrence::{InteractionMatrix, RowCounter};
use crate::recommend::coview::significance::TieBreak;
use crate::recommend::coview::{ListParameters, Method};
use crate::recommend::similar::{Overlap, SimilarSearch, SimilarSource};

/// Bounds the cost of training in a catalogue of any size.
const MAX_TRAINING_SEEDS: usize = 8_000;
/// The number of a seed's supported neighbours that stand in for its tested entries.
const MAX_COVIEW_CANDIDATES: usize = 10;
/// One later session in this many is kept for validation.
const VALIDATION_DIVISOR: usize = 3;

pub struct TrainingInput<'a> {
    pub split: SessionSplit<'a>,
    /// The views of each work in the whole snapshot.
    pub views: &'a IndexVec<WorkIndex, u32>,
    pub source: &'a SimilarSource<'a>,
    pub ids: &'a DocumentIds,
    pub parameters: &'a ListParameters,
}

/// A work with the later baskets that hold it, for fitting and for validation.
struct TrainingSeed<'a> {
    work: WorkIndex,
    baskets: [Vec<&'a [WorkIndex]>; 2],
}

struct UnlabelledCandidate {
    work: WorkIndex,
    features: WorkFeatures,
    overlap: Overlap,
    coview_weight: Option<u64>,
}

impl Ranker {
    /// The result depends only on the snapshot, so one visit cannot change it.
    pub fn train(input: TrainingInput) -> Self {
        let TrainingInput { split, views, source, ids, parameters } = input;
        let (seeds, mut earlier_views) = (collect_seeds(&split), views.clone());
        split.list_later().flatten().for_each(|&work| earlier_views[work] = earlier_views[work].saturating_sub(1));
        let build_examples = |seed: &TrainingSeed,
                              seed_features: Option<WorkFeatures>,
                              candidates: Vec<UnlabelledCandidate>| {
            let seed_features = seed_features.unwrap_or_default().with_views(earlier_views[seed.work]);
            seed.baskets.each_ref().map(|baskets| {
                let get_relevance = |work| -> f32 {
                    let with_both = baskets.iter().filter(|basket| basket.binary_search(work).is_ok());
                    // Each session has a total weight of 1, shared by its seeds.
                    with_both.map(|basket| (basket.len() as f32).recip()).sum()
                };
                let relevances: Vec<f32> = candidates.iter().map(|candidate| get_relevance(&candidate.work)).collect();
                let to_row =
                    |(UnlabelledCandidate { work, features, overlap, coview_weight }, &relevance): (&_, &f32)| {
                        let candidate = features.with_views(earlier_views[*work]);
                        (
                            Pair {
                                seed: &seed_features,
                                candidate: &candidate,
                                overlap,
                                coview_weight: *coview_weight,
                            }
                            .compute_features(),
                            relevance,
                        )
                    };
                let is_informative = candidates.len() > 1 && relevances.iter().any(|&relevance| relevance > 0.0);
                is_informative.then(|| candidates.iter().zip(&relevances).map(to_row).collect())
            })
        };
        let fit = |prior: LinearModel, examples: Vec<[Option<TrainingExample>; 2]>| {
            let (training, validation): (Vec<_>, Vec<_>) = examples.into_iter().map(<(_, _)>::from).unzip();
            let [training, validation] =
                [training, validation].map(|examples| examples.into_iter().flatten().collect::<Vec<_>>());
            prior.fit(&training, &validation)
        };
        // Each part has its own scratch space, which is large.
        let parts = || seeds.par_chunks(seeds.len().div_ceil(rayon::current_num_threads()).max(1));

        let prior = Self::default();
        let train_similar = || {
            let examples = parts().flat_map_iter(|seeds| {
                let mut search = source.new_search();
                seeds
                    .iter()
                    .map(move |seed| build_examples(seed, search.set_seed(seed.work), list_similar(&mut search)))
            });
            fit(prior.similar, examples.collect())
        };
        let train_coview = || {
            if parameters.method != Method::Auto {
                return prior.coview;
            }
            let mut is_seed = IndexVec::filled(ids.len(), false);
            seeds.iter().for_each(|seed| is_seed[seed.work] = true);
            let earlier = split.select_earlier(|basket| basket.len() > 1 && basket.iter().any(|&work| is_seed[work]));
            let matrix = &InteractionMatrix::new(&earlier, ids.len(), parameters.max_basket);
            let examples = parts().flat_map_iter(|seeds| {
                let (mut search, mut counter) =
                    (source.new_search(), RowCounter::new(parameters.max_basket, RowCounter::SKIP_SINGLETONS));
                seeds.iter().map(move |seed| {
                    let neighbours = &mut matrix.count_row(&mut counter, seed.work).neighbours;
                    neighbours.retain(|neighbour| neighbour.count >= parameters.support_floor);
                    neighbours.sort_unstable_by(|a, b| {
                        b.weight.cmp(&a.weight).then_with(|| ids.id(a.work).cmp(ids.id(b.work)))
                    });
                    let seed_features = search.set_seed(seed.work);
                    let candidates = neighbours.iter().take(MAX_COVIEW_CANDIDATES).map(|neighbour| {
                        let (features, overlap) = search.compare(neighbour.work).unwrap_or_default();
                        UnlabelledCandidate {
                            work: neighbour.work,
                            features,
                            overlap,
                            coview_weight: Some(neighbour.weight),
                        }
                    });
                    build_examples(seed, seed_features, candidates.collect())
                })
            });
            fit(prior.coview, examples.collect())
        };
        let (similar, coview) = rayon::join(train_similar, train_coview);
        Self { similar, coview }
    }
}

/// Takes later baskets with a pair until they hold [`MAX_TRAINING_SEEDS`] works.
fn collect_seeds<'a>(split: &SessionSplit<'a>) -> Vec<TrainingSeed<'a>> {
    let (mut seeds, mut indexes) = (Vec::<TrainingSeed>::new(), HashMap::default());
    for (number, basket) in split.list_later().filter(|basket| basket.len() > 1).enumerate() {
        if seeds.len() >= MAX_TRAINING_SEEDS {
            break;
        }
        for &work in basket {
            let index = *indexes.entry(work).or_insert_with(|| {
                seeds.push(TrainingSeed { work, baskets: Default::default() });
                seeds.len() - 1
            });
            seeds[index].baskets[usize::from(number % VALIDATION_DIVISOR == 0)].push(basket);
        }
    }
    seeds
}

fn list_similar(search: &mut SimilarSearch) -> Vec<UnlabelledCandidate> {
    let mut candidates = Vec::new();
    search.find_candidates(&mut candidates);
    // Validation breaks ties by this order. The popularity rank would reveal the later sessions.
    candidates.sort_unstable_by_key(|candidate| stable_hash(candidate.evidence.popularity_rank));
    let to_unlabelled = |Candidate { work, evidence }: Candidate<SimilarEvidence>| UnlabelledCandidate {
        work,
        features: evidence.features,
        overlap: evidence.overlap,
        coview_weight: None,
    };
    candidates.into_iter().map(to_unlabelled).collect()
}
