//! Loads the part of a large catalogue that its changed records affect, and publishes the changed blocks.

use foldhash::HashSet;

use crate::catalog::{Record, WorkGrouping, WorkIndex};
use crate::recommend::Lists;
use crate::recommend::refresh::{self, ChangedBlocks, RefreshInput};
use crate::recommend::similar::{SimilarityReason, StoredTerms, collect_term_keys, find_shard};
use crate::store::{BlockKind, CatalogId, ContentStageState, ReadTransaction, Result, Store, StoredIndexSize};

/// Beyond any of these, a rebuild is cheaper: the records changed since the last refresh and since the last rebuild,
/// and the documents of the partial catalogue.
const MAX_NEW_CHANGES: usize = 1_000;
const MAX_TOTAL_CHANGES: usize = 5_000;
const MAX_DOCUMENTS: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RefreshOutcome {
    /// The stored lists reflect every record.
    Current,
    NeedsRebuild,
}

pub async fn refresh_records(store: &Store, catalog: CatalogId) -> Result<RefreshOutcome> {
    let mut reader = store.begin_read(catalog).await?;
    let is_large = reader.catalog.document_count > super::SMALL_CATALOG_SIZE;
    let Some(run) = reader.load_recompute_runs().await?.into_iter().next().filter(|_| is_large) else {
        return reader.finish().await.map(|_| RefreshOutcome::NeedsRebuild);
    };
    let stage = run.report.content_stage.as_ref().filter(|stage| stage.is_valid_for(&reader.catalog));
    let blocks = match stage.and_then(|stage| Some((stage, stage.index_size?))) {
        Some((stage, _)) if reader.catalog.content_revision <= stage.refreshed_revision => {
            return reader.finish().await.map(|_| RefreshOutcome::Current);
        }
        Some((stage, index_size)) => compute_changed_blocks(&mut reader, stage, index_size).await?,
        None => None,
    };
    let catalog = reader.finish().await?;
    match blocks {
        Some(blocks) => store.publish_refresh(&catalog, run, &blocks).await.map(|()| RefreshOutcome::Current),
        None => store.defer_refresh(&catalog, &run).await.map(|()| RefreshOutcome::NeedsRebuild),
    }
}

/// Returns `None` if too many records are affected.
async fn compute_changed_blocks(
    reader: &mut ReadTransaction,
    stage: &ContentStageState,
    index_size: StoredIndexSize,
) -> Result<Option<ChangedBlocks>> {
    // The stored index lacks every record that has changed since the rebuild, so all of those are candidates.
    let unindexed = reader.load_content_changes(stage.revision, MAX_TOTAL_CHANGES + 1).await?;
    let is_new = |&(document, revision): &(_, i64)| (revision > stage.refreshed_revision).then_some(document);
    let changed: Vec<_> = unindexed.iter().filter_map(is_new).collect();
    if unindexed.len() > MAX_TOTAL_CHANGES || changed.len() > MAX_NEW_CHANGES {
        return Ok(None);
    }
    let Some(facts) = reader.load_grouping_facts().await? else { return Ok(None) };
    let grouping_lists = reader.load_grouping().await?;
    let grouping = WorkGrouping { facts, ..grouping_lists.to_grouping() };

    let changed_records = reader.load_records(&changed).await?;
    let terms = load_terms(reader, changed_records.values(), index_size).await?;
    let changed_works: Vec<_> = changed.iter().map(|&document| grouping.editions.work_of(document)).collect();
    let previous_lists: Lists<SimilarityReason> = reader.load_lists_of(BlockKind::Similar, &changed_works).await?;
    let listed = changed_works.iter().flat_map(|&work| previous_lists.get(work)).map(|(entry, _)| entry);
    let candidates = changed_records.values().flat_map(|record| terms.find_candidates(&record.fields));
    let documents =
        candidates.chain(listed).map(WorkIndex::representative).chain(unindexed.iter().map(|&(document, _)| document));
    let Some(documents) = refresh::close_over_groups(documents, &grouping, MAX_DOCUMENTS) else { return Ok(None) };

    let records = reader.load_records(&documents).await?;
    let works: Vec<_> = documents.iter().map(|&document| grouping.editions.work_of(document)).collect();
    let input = RefreshInput {
        documents: &documents,
        ids: &reader.load_ids(&documents).await?,
        frequencies: &load_terms(reader, records.values(), index_size).await?.frequencies,
        records,
        changed: &changed.into_iter().collect(),
        grouping: &grouping,
        grouping_lists: &grouping_lists,
        similar: &previous_lists,
        views: &reader.load_snapshot_views(&works).await?,
        ranker: &stage.ranker,
        settings: reader.catalog.settings.recommendations,
    };
    let (blocks, similar_changes) = refresh::refresh_lists(input);
    let stored = reader.load_lists_of(BlockKind::Similar, &similar_changes.list_affected_works()).await?;
    Ok(Some(ChangedBlocks { similar: similar_changes.into_blocks(&stored), ..blocks }))
}

async fn load_terms(
    reader: &mut ReadTransaction,
    records: impl Iterator<Item = &Record>,
    size: StoredIndexSize,
) -> Result<StoredTerms> {
    let keys = collect_term_keys(records.map(|record| &record.fields));
    let shard_indexes: HashSet<usize> = keys.iter().map(|&key| find_shard(key, size.shard_count)).collect();
    let shards = reader.load_term_shards(shard_indexes).await?;
    Ok(StoredTerms::read(shards.iter().map(Vec::as_slice), &keys, size.work_count))
}
