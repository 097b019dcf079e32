//! Recomputation requests, and the publishing of their results.

use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{Executor, FromRow};

use super::blocks::BlockWriter;
use super::pool::ConnectionGuard;
use super::{BlockKind, CatalogId, CatalogRow, Error, ReadTransaction, Result, Store, leader, listener};
use crate::base::index_vec::IndexVec;
use crate::catalog::WorkIndex;
use crate::catalog::works::GroupingFacts;
use crate::recommend::coview::SignificanceTest;
use crate::recommend::pipeline::ExportedIndex;
use crate::recommend::ranker::Ranker;
use crate::recommend::refresh::ChangedBlocks;
use crate::recommend::similar::SimilarityReason;
use crate::recommend::summary::RecomputeSummary;
use crate::recommend::trends::ChangedDay;
use crate::recommend::{GroupingLists, Lists};
use crate::stats::multinomial::{CatalogTotals, Popularity};

const RETAINED_RUN_COUNT: i64 = 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecomputeReport {
    pub summary: RecomputeSummary,
    pub totals: CatalogTotals,
    #[serde(rename = "survey")]
    pub content_stage: Option<ContentStageState>,
}

/// The state of the last run that executed the content stage: edition grouping and similar titles.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ContentStageState {
    pub at: DateTime<Utc>,
    /// The catalogue's revision and view count at that time.
    pub revision: i64,
    pub views: usize,
    #[serde(default)]
    pub ranker: Ranker,
    /// Set if the term index is stored.
    pub index_size: Option<StoredIndexSize>,
    /// The revision up to which changed records have been applied to the lists since.
    #[serde(default)]
    pub refreshed_revision: i64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StoredIndexSize {
    pub shard_count: usize,
    pub work_count: usize,
}

impl ContentStageState {
    /// The time for which a large catalogue's content stage is reused.
    pub const MAX_AGE: TimeDelta = TimeDelta::days(1);

    /// Whether nothing but records and views has changed in `catalog` since.
    pub fn is_valid_for(&self, catalog: &CatalogRow) -> bool {
        catalog.settings_revision.max(catalog.purge_revision) <= self.revision
    }

    fn find_rebuild_due_time(&self) -> Option<DateTime<Utc>> {
        (self.refreshed_revision > self.revision).then(|| self.at + Self::MAX_AGE)
    }
}

/// The output of the content stage.
pub struct ContentOutput {
    pub grouping: GroupingLists,
    pub similar: Lists<SimilarityReason>,
    pub index: Option<(ExportedIndex, GroupingFacts)>,
}

impl From<serde_json::Value> for RecomputeReport {
    /// A corrupt report becomes the default, which only loses its statistics until the next run.
    fn from(stored: serde_json::Value) -> Self {
        serde_json::from_value(stored).unwrap_or_default()
    }
}

#[derive(Debug, Clone, FromRow)]
pub struct RecomputeRun {
    pub number: i64,
    pub token: i64,
    /// The catalogue's revision when the run read it.
    pub revision: i64,
    #[sqlx(rename = "fulfilled")]
    pub completed_request_seq: i64,
    #[sqlx(try_from = "i32")]
    pub support_floor: u32,
    pub finished: DateTime<Utc>,
    pub seconds: f64,
    #[sqlx(try_from = "serde_json::Value")]
    pub report: RecomputeReport,
}

/// The output of a recomputation, to be committed.
pub struct RecomputeOutput {
    /// The catalogue row as the run read it, and the token of the previous run.
    pub catalog: CatalogRow,
    pub previous_token: Option<i64>,
    /// The sequence number of the last request that this run completes.
    pub completed_request_seq: i64,
    /// The start time, by the worker's clock and by the monotonic clock.
    pub started: (DateTime<Utc>, Instant),
    pub coview: Lists<SignificanceTest>,
    /// `None` keeps what is stored.
    pub content: Option<ContentOutput>,
    pub days: Vec<ChangedDay>,
    pub popularity: IndexVec<WorkIndex, Popularity>,
    pub report: RecomputeReport,
}

impl Store {
    /// Returns the request's sequence number. The first run whose `completed_request_seq` reaches it includes every
    /// event acknowledged, and every visit ended, before this call.
    pub async fn request_recompute(&self, catalog: CatalogId, now: DateTime<Utc>) -> Result<i64> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query_scalar(
            "INSERT INTO pass_requests AS old (catalog, requested, horizon, asked_at)
             VALUES ($1, 1, (SELECT coalesce(max(id), 0) FROM inbox WHERE catalog = $1), $2)
             ON CONFLICT (catalog) DO UPDATE
             SET requested = old.requested + 1, horizon = greatest(old.horizon, excluded.horizon), asked_at = $2
             RETURNING requested",
        );
        let request_seq = statement.bind(catalog).bind(now.timestamp_millis()).fetch_one(&mut *connection).await?;
        listener::notify_processes(&mut connection).await?;
        Ok(connection.release(request_seq))
    }

    /// Replaces the catalogue's lists in one transaction. Returns false, and changes nothing, if another run has
    /// published since this one read the catalogue. A paused worker that lost leadership therefore cannot overwrite
    /// newer lists.
    pub async fn publish(&self, output: &RecomputeOutput) -> Result<bool> {
        let RecomputeOutput { catalog, started: (started, start_instant), .. } = output;
        let Some((mut connection, run_number)) = self.begin_publish(catalog, output.previous_token).await? else {
            return Ok(false);
        };
        let mut blocks = BlockWriter::new(&mut connection, catalog, run_number);
        blocks.write_lists(BlockKind::Coview, &output.coview).await?;
        if let Some(content) = &output.content {
            blocks.write_grouping(&content.grouping).await?;
            blocks.write_lists(BlockKind::Similar, &content.similar).await?;
            if let Some((index, facts)) = &content.index {
                blocks.write_index(index, facts).await?;
            }
        }
        blocks.write_days(&output.days).await?;
        blocks.write_popularity(&output.popularity).await?;
        let duration = start_instant.elapsed();
        let run = RecomputeRun {
            number: run_number,
            token: rand::random(),
            revision: catalog.revision,
            completed_request_seq: output.completed_request_seq,
            support_floor: catalog.settings.lists.support_floor,
            finished: *started + TimeDelta::from_std(duration).unwrap_or_default(),
            seconds: duration.as_secs_f64(),
            report: output.report.clone(),
        };
        commit_run(connection, catalog.id, &run).await.map(|()| true)
    }

    /// Writes the `blocks` that the changed records of `catalog` have altered, as a copy of the `previous` run. Does
    /// nothing if another run has published since.
    pub async fn publish_refresh(
        &self,
        catalog: &CatalogRow,
        previous: RecomputeRun,
        blocks: &ChangedBlocks,
    ) -> Result<()> {
        let Some((mut connection, number)) = self.begin_publish(catalog, Some(previous.token)).await? else {
            return Ok(());
        };
        BlockWriter::new(&mut connection, catalog, number).write_changed_blocks(blocks).await?;
        let mut run = RecomputeRun { number, token: rand::random(), ..previous };
        run.report.content_stage.iter_mut().for_each(|stage| stage.refreshed_revision = catalog.revision);
        commit_run(connection, catalog.id, &run).await
    }

    /// Leaves the changed records of `catalog` to the next regular run after `last_run`.
    pub async fn defer_refresh(&self, catalog: &CatalogRow, last_run: &RecomputeRun) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "UPDATE passes SET content_revision = $3, rebuild_due = finished WHERE catalog = $1 AND token = $2",
        );
        statement.bind(catalog.id).bind(last_run.token).bind(catalog.revision).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }

    /// Begins a transaction, and returns the next run's number. Returns `None` if the last run is not `previous_token`.
    async fn begin_publish(
        &self,
        catalog: &CatalogRow,
        previous_token: Option<i64>,
    ) -> Result<Option<(ConnectionGuard, i64)>> {
        let mut connection = self.acquire().await?;
        leader::terminate_stalled_lock_holders(&mut connection).await?;
        connection.execute("BEGIN").await?;
        let lock =
            sqlx::query("SELECT pg_advisory_xact_lock($1, $2)").bind(leader::ADVISORY_LOCK_CLASS).bind(catalog.id);
        lock.execute(&mut *connection).await?;
        if !catalog.version.is_in_history(&mut connection, catalog.id).await? {
            return Err(Error::RolledBack);
        }
        let last = sqlx::query_as("SELECT number, token FROM passes WHERE catalog = $1 ORDER BY number DESC LIMIT 1");
        let last: Option<(i64, i64)> = last.bind(catalog.id).fetch_optional(&mut *connection).await?;
        if last.map(|(_, token)| token) != previous_token {
            connection.execute("ROLLBACK").await?;
            return Ok(connection.release(None));
        }
        Ok(Some((connection, last.map_or(1, |(number, _)| number + 1))))
    }
}

async fn commit_run(mut connection: ConnectionGuard, catalog: CatalogId, run: &RecomputeRun) -> Result<()> {
    let stage = run.report.content_stage.as_ref();
    sqlx::query(
        "WITH old AS (DELETE FROM passes WHERE catalog = $1 AND number <= $2 - $3)
         INSERT INTO passes (catalog, number, revision, fulfilled, finished, seconds, report, support_floor, token,
                             content_revision, rebuild_due)
         VALUES ($1, $2, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
    )
    .bind(catalog)
    .bind(run.number)
    .bind(RETAINED_RUN_COUNT)
    .bind(run.revision)
    .bind(run.completed_request_seq)
    .bind(run.finished)
    .bind(run.seconds)
    .bind(Json(&run.report))
    .bind(run.support_floor as i32)
    .bind(run.token)
    .bind(stage.map_or(0, |stage| stage.refreshed_revision))
    .bind(stage.and_then(ContentStageState::find_rebuild_due_time))
    .execute(&mut *connection)
    .await?;
    listener::notify_processes(&mut connection).await?;
    connection.execute("COMMIT").await?;
    connection.release(Ok(()))
}

impl ReadTransaction {
    /// Loads the retained runs, newest first.
    pub async fn load_recompute_runs(&mut self) -> Result<Vec<RecomputeRun>> {
        let statement = sqlx::query_as("SELECT * FROM passes WHERE catalog = $1 ORDER BY number DESC");
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }
}
