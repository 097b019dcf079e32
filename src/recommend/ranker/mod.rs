//! Orders the candidates that the sources yield. Sources do no ordering.

mod features;
mod model;
mod split;
mod training;

use features::Pair;
pub use features::{Feature, WorkFeatures};
pub use model::LinearModel;
use serde::{Deserialize, Serialize};
pub use split::SessionSplit;
pub use training::TrainingInput;

use super::coview::significance::TieBreak;
use super::coview::{ListParameters, Method, SignificanceTest};
use super::similar::{Overlap, SimilarSearch, SimilarityReason};
use crate::base::index_vec::IndexVec;
use crate::catalog::WorkIndex;

/// The number of similar titles per list. It exceeds what is shown, so that filtering leaves enough.
const MAX_SIMILAR_TITLES: usize = 30;
/// The rest of a list is left to other authors, so that the recommender can limit one author's share.
const MAX_TITLES_PER_AUTHOR: usize = 25;
/// The number of other volumes of the seed's series per list.
const MAX_VOLUMES: usize = 6;

/// A work that a source proposes for a seed work, with the source's evidence `E`.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<E> {
    pub work: WorkIndex,
    pub evidence: E,
}

/// The evidence for a pair that passed a significance test.
#[derive(Debug, Clone, Copy)]
pub struct CoviewEvidence {
    pub test: SignificanceTest,
    /// The number of baskets that hold the pair, after the contributor cap.
    pub count: u32,
    /// See [`Neighbour::weight`](super::cooccurrence::Neighbour::weight).
    pub weight: u64,
}

/// The evidence for a pair whose records share terms.
#[derive(Debug, Clone, Copy)]
pub struct SimilarEvidence {
    pub reason: SimilarityReason,
    pub overlap: Overlap,
    pub features: WorkFeatures,
    /// The candidate's position among all works, by views and then by id.
    pub popularity_rank: u32,
}

/// One model for each source. The default is the prior.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ranker {
    pub similar: LinearModel,
    pub coview: LinearModel,
}

impl Default for Ranker {
    fn default() -> Self {
        // Rounded from the weights that were fitted on six public data sets.
        let similar = LinearModel::from_prior(|feature| match feature {
            Feature::Similarity => 1.5,
            Feature::Series => 0.2,
            Feature::ClassMark => 0.3,
            Feature::Views => 0.3,
            Feature::ViewGap => -0.25,
            Feature::IsbnPrefix => 0.45,
            Feature::YearGap => -0.25,
            Feature::OtherLanguage => -0.4,
            Feature::VolumeProximity => 0.8,
            Feature::Editions => 0.4,
            Feature::CoviewWeight
            | Feature::Title
            | Feature::Subjects
            | Feature::Summary
            | Feature::Author
            | Feature::Unviewed => 0.0,
        });
        Self { similar, coview: LinearModel::from_prior(|feature| (feature == Feature::CoviewWeight).into()) }
    }
}

/// Sorts `candidates`, and keeps the best `parameters.length`. `auto` orders them by weight, and the papers' methods
/// by count. Works that fail `may_be_shown` do not count towards the length, so showing one again needs no
/// recomputation.
pub fn select_coviewed(
    candidates: &mut Vec<Candidate<CoviewEvidence>>,
    parameters: &ListParameters,
    ids: &impl TieBreak,
    may_be_shown: impl Fn(WorkIndex) -> bool,
) {
    let score = |Candidate { evidence, .. }: &Candidate<CoviewEvidence>| {
        if parameters.method == Method::Auto { evidence.weight } else { evidence.count.into() }
    };
    candidates.sort_unstable_by(|a, b| score(b).cmp(&score(a)).then_with(|| ids.id(a.work).cmp(ids.id(b.work))));
    if candidates.len() > parameters.length as usize {
        let mut shown_indexes = (0..candidates.len()).filter(|&index| may_be_shown(candidates[index].work));
        let last_index = shown_indexes.nth(parameters.length as usize - 1);
        candidates.truncate(last_index.map_or(usize::MAX, |index| index + 1));
    }
}

/// Gives the `candidates` that are in `previous` the order that they have there. The others keep their positions.
pub fn restore_order(candidates: &mut [Candidate<CoviewEvidence>], previous: impl Iterator<Item = WorkIndex>) {
    let known: Vec<_> =
        previous.filter_map(|work| candidates.iter().position(|candidate| candidate.work == work)).collect();
    if !known.is_sorted() {
        let (ordered, mut indexes): (Vec<_>, _) = (known.iter().map(|&index| candidates[index]).collect(), known);
        indexes.sort_unstable();
        indexes.into_iter().zip(ordered).for_each(|(index, candidate)| candidates[index] = candidate);
    }
}

impl Ranker {
    /// Orders the selected `candidates` of `seed`. Ties keep their order.
    pub fn rank_coviewed(
        &self,
        seed: WorkIndex,
        candidates: &mut [Candidate<CoviewEvidence>],
        search: &mut SimilarSearch,
        views: &IndexVec<WorkIndex, u32>,
    ) {
        let seed = search.set_seed(seed).unwrap_or_default().with_views(views[seed]);
        candidates.sort_by_cached_key(|&Candidate { work, evidence }| {
            let (features, overlap) = search.compare(work).unwrap_or_default();
            let pair = Pair {
                seed: &seed,
                candidate: &features.with_views(views[work]),
                overlap: &overlap,
                coview_weight: Some(evidence.weight),
            };
            to_descending_key(self.coview.score(&pair.compute_features()))
        });
    }

    /// Writes the best of `candidates` for `seed` to `list`, which must be empty. `next_volume` comes first.
    pub fn rank_similar(
        &self,
        seed: &WorkFeatures,
        next_volume: Option<WorkIndex>,
        candidates: &[Candidate<SimilarEvidence>],
        list: &mut Vec<(WorkIndex, SimilarityReason)>,
    ) {
        let to_entry = |candidate: &'_ Candidate<SimilarEvidence>| {
            let SimilarEvidence { overlap, features, popularity_rank, .. } = &candidate.evidence;
            let pair = Pair { seed, candidate: features, overlap, coview_weight: None };
            let score = if Some(candidate.work) == next_volume {
                f32::INFINITY
            } else {
                self.similar.score(&pair.compute_features())
            };
            let key = u64::from(to_descending_key(score)) << 32 | u64::from(*popularity_rank);
            (
                key,
                features.author,
                seed.find_volume_offset(features).is_some(),
                (candidate.work, candidate.evidence.reason),
            )
        };
        let mut order: Vec<_> = candidates.iter().map(to_entry).collect();
        order.sort_unstable_by_key(|&(key, ..)| key);
        let first_author = order.first().and_then(|&(_, author, ..)| author);
        let (mut by_first_author_count, mut volume_count) = (0, 0);
        order.retain(|&(_, author, is_volume, _)| {
            volume_count += usize::from(is_volume);
            let is_first_author = author.is_some() && author == first_author;
            let is_kept = !(is_volume && volume_count > MAX_VOLUMES)
                && !(is_first_author && by_first_author_count == MAX_TITLES_PER_AUTHOR);
            by_first_author_count += usize::from(is_kept && is_first_author);
            is_kept
        });
        list.extend(order.iter().take(MAX_SIMILAR_TITLES).map(|&(.., entry)| entry));
    }
}

/// Returns an integer that sorts in the reverse order of `score`.
#[inline]
fn to_descending_key(score: f32) -> u32 {
    let bits = score.to_bits();
    if score.is_sign_negative() { bits } else { i32::MAX as u32 - bits }
}
