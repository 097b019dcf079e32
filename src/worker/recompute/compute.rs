//! One recomputation: loads a catalogue, computes every list, and publishes them.

use std::time::Instant;

use chrono::{DateTime, Utc};

use super::{DATABASE_TIMEOUT, SMALL_CATALOG_SIZE};
use crate::catalog::Field;
use crate::recommend::pipeline::{FitCounting, PipelineInput, RankedLists, compute_lists};
use crate::recommend::summary::RecomputeSummary;
use crate::recommend::{GroupingLists, trends};
use crate::store::{
    self, BlockKind, CatalogId, CatalogRow, ContentOutput, ContentStageState, RecomputeOutput, RecomputeReport, Result,
    Store, StoredIndexSize,
};

/// Returns the number of lists, or `None` if another run published first. With `may_reuse_content`, the stored grouping
/// and similar titles are kept unless they are outdated.
pub async fn compute_and_publish(
    store: &Store,
    catalog: CatalogId,
    request_seq: i64,
    may_reuse_content: bool,
    now: DateTime<Utc>,
) -> Result<Option<u64>> {
    let started = (now, Instant::now());
    let (mut reader, previous_run, (baskets, days), delta, ids, checksums, loans) =
        store::with_timeout(DATABASE_TIMEOUT, async {
            let mut reader = store.begin_read(catalog).await?;
            let (previous_run, baskets, ids) = (
                reader.load_recompute_runs().await?.into_iter().next(),
                reader.load_baskets().await?,
                reader.load_all_ids().await?,
            );
            let (delta, checksums) = (reader.load_snapshot_delta().await?, reader.load_day_checksums().await?);
            let loans = reader.load_loans().await?;
            Ok((reader, previous_run, baskets, delta, ids, checksums, loans))
        })
        .await?;
    let stored_views = baskets.view_count();
    let last_stage = previous_run.as_ref().and_then(|run| run.report.content_stage.clone());
    let kept_stage = last_stage.filter(|content_stage| {
        may_reuse_content && is_content_stage_current(content_stage, &reader.catalog, stored_views, now)
    });
    let (records, stored_lists, catalog) = store::with_timeout(DATABASE_TIMEOUT, async {
        let (records, stored_lists) = match kept_stage {
            Some(_) => (
                reader.load_all_records(&[]).await?,
                Some((reader.load_grouping().await?.to_grouping(), reader.load_lists(BlockKind::Coview).await?)),
            ),
            None => (reader.load_all_records(&Field::COMPARED).await?, None),
        };
        Ok((records, stored_lists, reader.finish().await?))
    })
    .await?;

    let (parameters, settings) = (&catalog.settings.lists, catalog.settings.recommendations);
    let (grouping, previous_coview) = stored_lists.unzip();
    let lists = compute_lists(PipelineInput {
        ids: &ids,
        records: &records,
        baskets,
        days: &days,
        snapshot_delta: delta,
        parameters,
        settings,
        grouping,
        previous_coview: previous_coview.as_ref(),
        fit_counting: FitCounting::Count,
        exports_index: catalog.document_count > SMALL_CATALOG_SIZE,
    });

    let (recommender, max_basket) =
        (lists.recommender(&ids, &records, settings, parameters.method), parameters.max_basket);
    let summarize = || {
        let views = lists.baskets.count_item_baskets(ids.len(), max_basket);
        RecomputeSummary {
            lsd_models: lists.fit_counts,
            ..RecomputeSummary::new(&lists.baskets, &views, max_basket, recommender)
        }
    };
    let loans = loans.iter().map(|loan| (loan.day, recommender.works().work_of(loan.document), loan.borrower));
    let (summary, days) =
        rayon::join(summarize, || trends::find_changed_days(&lists.baskets, &days, loans, max_basket, &checksums));
    let new_stage = || ContentStageState {
        at: now,
        revision: catalog.revision,
        views: stored_views,
        ranker: lists.ranker.clone(),
        index_size: lists
            .index
            .as_ref()
            .map(|index| StoredIndexSize { shard_count: index.term_shards.len(), work_count: index.work_count }),
        refreshed_revision: catalog.revision,
    };
    let content_stage = Some(kept_stage.unwrap_or_else(new_stage));
    let RankedLists { grouping, coview, similar, index, totals, popularity, .. } = lists;
    let content = previous_coview.is_none().then(|| ContentOutput {
        grouping: GroupingLists::new(&grouping, ids.len()),
        similar,
        index: index.zip(Some(grouping.facts)),
    });
    let output = RecomputeOutput {
        report: RecomputeReport { summary, totals, content_stage },
        content,
        days,
        popularity,
        previous_token: previous_run.as_ref().map(|run| run.token),
        completed_request_seq: request_seq.max(previous_run.map_or(0, |run| run.completed_request_seq)),
        catalog,
        started,
        coview,
    };
    Ok(store::with_timeout(DATABASE_TIMEOUT, store.publish(&output)).await?.then_some(output.report.summary.lists))
}

/// Whether the stored editions and similar titles can be reused. Computing them takes several times as long as the
/// co-view lists.
fn is_content_stage_current(
    content_stage: &ContentStageState,
    catalog: &CatalogRow,
    views: usize,
    now: DateTime<Utc>,
) -> bool {
    content_stage.is_valid_for(catalog)
        && 10 * views.abs_diff(content_stage.views) <= content_stage.views
        && (now - content_stage.at).abs() < ContentStageState::MAX_AGE
}
