//! A record's editions, homonyms and similar titles, each with its reason.

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::reasons::{EditionReason, NoSimilarReason, SeparationReason, SharedTerms, VolumeRelation};
use super::record_summary::RecordSummary;
use crate::catalog::works::{Difference, find_difference};
use crate::catalog::{Audience, DocumentIndex, MatchRule, Record, RecordFields, WorkIndex};
use crate::recommend::RecommendationReason;
use crate::recommend::recommender::RecommendationQuery;
use crate::recommend::similar::{self, SimilarityReason};
use crate::serving::CatalogState;

const MAX_LISTED_EDITIONS: usize = 200;
const MAX_LISTED_HOMONYMS: usize = 10;

#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = Relatives)]
pub struct RelatedRecords {
    /// The records that pool their views with this one, itself included, the most viewed first. Empty if there are none.
    pub editions: Vec<Edition>,
    /// Editions beyond the first 200.
    pub editions_omitted: usize,
    /// Up to ten works with a similar title that were not joined with this one.
    pub kept_apart: Vec<Homonym>,
    /// As they follow the tested entries in the box.
    pub similar: Vec<SimilarTitle>,
    /// Set if `similar` is empty.
    #[schema(value_type = Option<String>)]
    pub why_no_similar: Option<NoSimilarReason>,
    /// The editions that contribute terms to this work.
    #[serde(skip)]
    indexed_editions: Vec<DocumentIndex>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Edition {
    #[serde(flatten)]
    pub record: RecordSummary,
    pub joined_by: MatchRule,
    #[schema(value_type = String)]
    pub why: EditionReason,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Homonym {
    #[serde(flatten)]
    pub record: RecordSummary,
    pub difference: Difference,
    #[schema(value_type = String)]
    pub why: SeparationReason,
    /// The explained document and this one.
    #[serde(skip)]
    pair: [DocumentIndex; 2],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SimilarTitle {
    #[serde(flatten)]
    pub record: RecordSummary,
    /// Its place in the whole box.
    pub rank: usize,
    pub reason: SimilarityReason,
    /// What the two records share, in a sentence.
    #[schema(value_type = String)]
    pub why: SharedTerms,
    #[serde(skip)]
    indexed_editions: Vec<DocumentIndex>,
}

impl RelatedRecords {
    /// Leaves the shared terms and differences open. [`Self::fill_reasons`] adds them, given the records of
    /// [`Self::documents_to_compare`].
    pub(super) fn new(state: &CatalogState, document: DocumentIndex, length: usize) -> Self {
        let (recommender, works) = (state.recommender(), state.recommender().works());
        let (grouping, work) = (recommender.grouping, works.work_of(document));
        let editions = grouping.editions.editions_of(work);
        let is_look_alike = |other| grouping.look_alikes.first_of(other) == grouping.look_alikes.first_of(work);
        let other_homonyms =
            grouping.homonyms.list_neighbours(work, MAX_LISTED_HOMONYMS).filter(|&other| !is_look_alike(other));
        let homonyms = grouping.look_alikes.list_neighbours(work, MAX_LISTED_HOMONYMS).chain(other_homonyms);
        let to_homonym = |other: WorkIndex| {
            let difference =
                if recommender.settings.group_editions { Difference::Ambiguous } else { Difference::GroupingOff };
            Homonym {
                record: RecordSummary::new(state, other.representative()),
                difference,
                why: SeparationReason { difference, is_look_alike: is_look_alike(other) },
                pair: [state.visibility().successor(document), other.representative()],
            }
        };
        let edition = |&(edition, joined_by): &(DocumentIndex, MatchRule)| Edition {
            record: RecordSummary::new(state, edition),
            joined_by,
            why: EditionReason(joined_by),
        };
        let entries = recommender.recommend(&[document], &RecommendationQuery::with_limit(length));
        let similar = (1..).zip(&entries).filter_map(|(rank, entry)| {
            let RecommendationReason::Similar(reason) = entry.reason else { return None };
            let (record, indexed_editions) =
                (RecordSummary::new(state, entry.document), similar::indexed_editions(works, entry.work).collect());
            let is_volume = grouping.series.first_of(entry.work) == grouping.series.first_of(work);
            let volume =
                is_volume.then_some(if entry.is_next_in_series { VolumeRelation::Next } else { VolumeRelation::Other });
            Some(SimilarTitle {
                record,
                rank,
                reason,
                why: SharedTerms { terms: Vec::new(), volume },
                indexed_editions,
            })
        });
        let similar: Vec<_> = similar.collect();
        let find_no_similar_reason = || match recommender.resolve_seed(document) {
            _ if !recommender.settings.similar => NoSimilarReason::SwitchedOff,
            Err(reason) => NoSimilarReason::SeedExcluded(reason),
            Ok(_) if entries.len() == length => NoSimilarReason::ListFull { length },
            Ok(_) if recommender.similar.get(work).len() > 0 => NoSimilarReason::AllExcluded,
            Ok(_)
                if recommender.settings.protect_children
                    && state.fields_of(document).audience() == Some(Audience::Children) =>
            {
                NoSimilarReason::NoTieForChildren
            }
            Ok(_) => NoSimilarReason::NoTie,
        };
        Self {
            editions: editions.iter().take(MAX_LISTED_EDITIONS).map(edition).collect(),
            editions_omitted: editions.len().saturating_sub(MAX_LISTED_EDITIONS),
            kept_apart: homonyms.take(MAX_LISTED_HOMONYMS).map(to_homonym).collect(),
            why_no_similar: similar.is_empty().then(find_no_similar_reason),
            similar,
            indexed_editions: similar::indexed_editions(works, work).collect(),
        }
    }

    pub(super) fn documents_to_compare(&self) -> impl Iterator<Item = DocumentIndex> {
        self.similar
            .iter()
            .flat_map(|other| &other.indexed_editions)
            .chain(&self.indexed_editions)
            .chain(self.kept_apart.iter().flat_map(|other| &other.pair))
            .copied()
    }

    /// `compared_revision` is the last revision whose records the stored lists reflect.
    pub(super) fn fill_reasons(&mut self, records: &HashMap<DocumentIndex, Record>, compared_revision: i64) {
        let describe = |editions: &[DocumentIndex]| -> Vec<&RecordFields> {
            editions.iter().filter_map(|edition| records.get(edition)).map(|record| &record.fields).collect()
        };
        for other in &mut self.kept_apart {
            if let [a, b] = describe(&other.pair)[..]
                && let Some(difference) = find_difference(a, b)
            {
                (other.difference, other.why.difference) = (difference, difference);
            }
        }
        let seed_fields = describe(&self.indexed_editions);
        for other in &mut self.similar {
            other.why.terms = similar::find_shared_terms(
                &seed_fields,
                &describe(&other.indexed_editions),
                other.reason == SimilarityReason::Series,
            );
        }
        if let Some(reason @ (NoSimilarReason::NoTie | NoSimilarReason::NoTieForChildren)) = &mut self.why_no_similar {
            if seed_fields.iter().all(|fields| **fields == RecordFields::default()) {
                *reason = NoSimilarReason::NoRecord;
            } else if self
                .indexed_editions
                .iter()
                .filter_map(|edition| records.get(edition))
                .any(|record| record.content_revision > compared_revision)
            {
                *reason = NoSimilarReason::NotComparedYet;
            }
        }
    }
}
