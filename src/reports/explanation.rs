//! Loads the data that explains one stored document's recommendations.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::diagnostics::{ListDiagnostics, diagnose_row};
use super::entries::{EntryEvidence, ExplainedEntry};
use super::reasons::{ListOutcome, ListSummary, NeighbourReason, PendingChange};
use super::related::RelatedRecords;
use super::rules::{self, ListedRule};
use crate::base::cpu::run_blocking;
use crate::base::index_vec::Idx;
use crate::catalog::{DocumentIndex, ExclusionReason, Field, RecordFilter, Rule, RuleKind, WorkIndex, WorkResolver};
use crate::recommend::SourceKind;
use crate::recommend::cooccurrence::{InteractionMatrix, RowCounter};
use crate::recommend::recommender::RecommendationQuery;
use crate::serving::CatalogCache;
use crate::store::{Result, Store};

#[derive(Debug, Serialize, ToSchema)]
pub struct Explanation {
    pub document_id: String,
    pub title: Option<String>,
    pub author: Option<String>,
    /// False if the catalogue has neither a view nor a record with this id.
    pub known: bool,
    /// Hidden by staff.
    pub suppressed: bool,
    /// Deleted or hidden by the catalogue.
    pub withdrawn: bool,
    /// The successor that answers for this document. The rest is then about the successor.
    pub merged_into: Option<String>,
    /// Set if something has changed since the last pass, so that the list served may differ.
    #[schema(value_type = Option<String>)]
    pub notice: Option<PendingChange>,
    /// The first 20 entries of the box that is served.
    #[serde(rename = "box")]
    pub entries: Vec<ExplainedEntry>,
    /// The picks for this work, and the blocks that name it.
    pub rules: Vec<ListedRule>,
    #[serde(flatten)]
    pub diagnostics: ListDiagnostics,
    #[serde(flatten)]
    pub related: RelatedRecords,
}

/// Counts are computed from the current baskets. Popularity comes from the last recomputation, which avoids reading
/// every basket. Works and similar titles are those that `cache` serves.
pub async fn load_explanation(store: &Store, cache: &Arc<CatalogCache>, id: &str) -> Result<Explanation> {
    let mut reader = store.begin_read(cache.catalog_id()?).await?;
    let parameters = reader.catalog.settings.lists.clone();
    let requested = reader.find_document(id).await?;
    // An unknown id is represented by the next free index, which no basket contains.
    let documents = reader.catalog.document_count.max(cache.read().ids().len());
    let document = requested.unwrap_or(DocumentIndex::new(documents));
    let (visibility, grouping, seed, mut related) = {
        let state = cache.read();
        let related = RelatedRecords::new(&state, document, parameters.length as usize);
        (state.visibility().clone(), state.shared_grouping(), state.recommender().resolve_seed(document), related)
    };
    let works = WorkResolver { visibility: &visibility, editions: &grouping.editions };
    let (work, successor, hidden) = (works.work_of(document), visibility.successor(document), seed.err());

    let baskets = reader.load_baskets_containing(&works.documents_of(work)).await?;
    let is_relevant = |rule: Rule| {
        works.work_of(rule.document) == work || (rule.kind == RuleKind::Block && works.work_of(rule.other) == work)
    };
    let rules = rules::list_rules(&mut reader, is_relevant).await?;
    let (max_basket, support_floor, length) =
        (parameters.max_basket, parameters.support_floor, parameters.length as usize);
    let mut row = run_blocking(move || {
        let work_baskets = baskets.map_items(|document| {
            WorkResolver { visibility: &visibility, editions: &grouping.editions }.work_of(document)
        });
        let (positions, baskets): (Vec<_>, Vec<_>) = work_baskets
            .iter_positioned()
            .filter(|(_, basket)| InteractionMatrix::is_eligible(basket, max_basket))
            .collect();
        std::mem::take(RowCounter::new(max_basket, RowCounter::SKIP_SINGLETONS).count_row(
            work,
            (&work_baskets, &positions),
            baskets.into_iter(),
        ))
    })
    .await;

    let supported_works: Vec<WorkIndex> = row
        .neighbours
        .iter()
        .filter(|other| other.count >= support_floor)
        .map(|other| other.work)
        .chain([work])
        .collect();
    let popularity = reader.load_popularity(&supported_works).await?;
    let run = reader.load_recompute_runs().await?.into_iter().next();
    let compared_revision =
        run.as_ref().and_then(|run| run.report.content_stage.as_ref()).map_or(0, |stage| stage.refreshed_revision);
    let (totals, run_revision) = run.map(|run| (run.report.totals, run.revision)).unwrap_or_default();
    let shared_cache = cache.clone();
    let served_order: Vec<_> = {
        let state = cache.read();
        let (recommender, query) = (state.recommender(), RecommendationQuery::coview_only(length));
        recommender.recommend(&[document], &query).iter().map(|entry| entry.work).collect()
    };
    let edition = move |other| match seed {
        Ok(seed) => {
            shared_cache.read().recommender().select_edition(seed, SourceKind::Tested, other, &RecordFilter::default())
        }
        Err(_) => shared_cache.read().recommender().works().find_best_edition(other, |_| Ok(())),
    };
    // Ids break ties. Looking up one costs as much as scanning twenty.
    let mut diagnostics = if supported_works.len() < documents / 20 || requested.is_none() {
        let ids =
            reader.load_ids(&supported_works.iter().map(|work| work.representative()).collect::<Vec<_>>()).await?;
        run_blocking(move || diagnose_row(&mut row, &parameters, edition, totals, &popularity, &ids, &served_order))
            .await
    } else {
        let ids = reader.load_all_ids().await?;
        run_blocking(move || diagnose_row(&mut row, &parameters, edition, totals, &popularity, &ids, &served_order))
            .await
    };

    let shown: Vec<DocumentIndex> = diagnostics
        .neighbours
        .iter()
        .map(|other| other.document)
        .chain(requested)
        .chain(related.documents_to_compare())
        .collect::<HashSet<_>>()
        .into_iter()
        .collect();
    let ids = reader.load_ids(&[&shown[..], &[successor]].concat()).await?;
    let successor = ids.get(&successor).filter(|_| successor != document).cloned();
    let mut records = reader.load_records(&shown).await?;
    related.fill_reasons(&records, compared_revision);
    let record = requested.and_then(|requested| records.get(&requested).cloned()).unwrap_or_default();
    for other in &mut diagnostics.neighbours {
        other.document_id = ids.get(&other.document).cloned().unwrap_or_default();
        other.title =
            records.remove(&other.document).and_then(|record| record.fields.get(Field::Title).map(Into::into));
        if let Some(hidden) = hidden
            && other.rank.take().is_some()
        {
            (other.test, other.reason) = (None, NeighbourReason::SeedExcluded(hidden));
        }
    }
    if let Some(outcome) =
        hidden.map(ListOutcome::SeedExcluded).or(requested.is_none().then_some(ListOutcome::UnknownId))
    {
        diagnostics.summary = ListSummary { outcome, capped_count: 0 };
    }

    let notice = if reader.catalog.baskets_revision > run_revision || reader.count_backlog().await? > 0 {
        Some(PendingChange::Views)
    } else {
        (reader.catalog.revision > run_revision).then_some(PendingChange::RecordsOrSettings)
    };
    reader.finish().await?;
    let entries = EntryEvidence { rules: &rules, diagnostics: &diagnostics, similar: &related.similar }
        .explain_entries(&cache.read(), document, length);
    Ok(Explanation {
        entries,
        rules,
        document_id: id.into(),
        title: record.fields.get(Field::Title).map(Into::into),
        author: record.fields.get(Field::Author).map(Into::into),
        known: requested.is_some(),
        suppressed: hidden == Some(ExclusionReason::Suppressed),
        withdrawn: record.status.withdrawn.is_some(),
        merged_into: successor,
        notice,
        diagnostics,
        related,
    })
}
