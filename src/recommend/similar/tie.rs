//! Decides whether two works share enough to be called similar. A short list is better than an absurd entry.

use super::SimilarityReason;
use super::search::Overlap;
use super::vectors::REQUIRED_POINTS;
use crate::recommend::ranker::WorkFeatures;

/// The minimum similarities for a tie that consists only of words and broad terms: where the subjects confirm it,
/// where a record has no subjects, and where they suggest that the words are a coincidence.
const MIN_CONFIRMED_SIMILARITY: f32 = 0.2;
const MIN_UNCHECKED_SIMILARITY: f32 = 0.3;
const MIN_CONTRADICTED_SIMILARITY: f32 = 0.45;
/// One broad term has fewer points, and confirms nothing.
const CONFIRMING_POINTS: u16 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Normal,
    /// The seed has no other candidate, so a rare title word that is a subject of the other work suffices.
    LastResort,
}

/// Returns why two works are similar, or `None` if they share too little.
#[inline]
pub fn find_tie(
    seed: &WorkFeatures,
    other: &WorkFeatures,
    overlap: &Overlap,
    strictness: Strictness,
) -> Option<SimilarityReason> {
    if seed.find_volume_offset(other).is_some() {
        return Some(SimilarityReason::Series);
    }
    let has_no_headings = [seed, other].iter().all(|work| work.author.is_none() && !work.has_subjects);
    // Where the title is all that is known, one rare word of it is the best tie that there can be.
    let has_only_titles = has_no_headings && !seed.has_summary && !other.has_summary;
    let is_last_resort =
        strictness == Strictness::LastResort && overlap.has_subject() && seed.is_fiction == other.is_fiction;
    let accepts_one_word = has_only_titles || is_last_resort;
    let reason = overlap.find_reason(REQUIRED_POINTS - u8::from(accepts_one_word))?;
    if accepts_one_word || has_no_headings || reason == SimilarityReason::Summary || overlap.has_whole_term() {
        return Some(reason);
    }
    let subject_points = (seed.has_subjects && other.has_subjects).then(|| overlap.count_subject_points());
    // The words in a novel's title seldom name its topic.
    if (seed.is_fiction || other.is_fiction) && subject_points < Some(REQUIRED_POINTS.into()) {
        return None;
    }
    let min_similarity = match subject_points {
        Some(CONFIRMING_POINTS..) => MIN_CONFIRMED_SIMILARITY,
        Some(_) => MIN_CONTRADICTED_SIMILARITY,
        None => MIN_UNCHECKED_SIMILARITY,
    };
    (overlap.total_similarity() >= min_similarity).then_some(reason)
}
