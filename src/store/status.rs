//! The per-catalogue status that the worker and the replicas poll.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use sqlx::FromRow;

use super::{CatalogId, CatalogVersion, Error, HarvestRow, QUERY_TIMEOUT, Result, Store, with_timeout};
use crate::settings::{HarvestSchedules, HarvestSettings};

/// Loading it costs a few index lookups, regardless of the size of the catalogue and its backlog.
#[derive(Debug, Clone, FromRow)]
pub struct CatalogStatus {
    pub id: CatalogId,
    pub name: String,
    #[sqlx(flatten)]
    pub version: CatalogVersion,
    /// When the next open visit ends, in Unix milliseconds.
    pub next_visit_end: Option<i64>,
    /// The token, end time and duration of the last recomputation.
    pub run_token: Option<i64>,
    pub run_finished: Option<DateTime<Utc>>,
    pub run_seconds: Option<f64>,
    /// The catalogue has changed since the last recomputation.
    pub has_changes: bool,
    pub settings_changed: bool,
    /// A record has changed in a way that can alter the lists, and no run has seen that yet.
    pub content_changed: bool,
    /// When the changed records that were applied in place, or deferred, need a rebuild.
    pub rebuild_due: Option<DateTime<Utc>>,
    #[sqlx(rename = "documents", try_from = "i32")]
    pub document_count: usize,
    /// The sequence numbers of the last recomputation request and of the last completed one.
    pub request_seq: i64,
    pub completed_request_seq: i64,
    /// The last request completes once the inbox is drained up to this id, and the visits that ended before
    /// `requested_at` are finalized.
    pub inbox_watermark: i64,
    pub requested_at: i64,
    #[sqlx(json)]
    pub failures: Vec<JobFailure>,
    #[sqlx(json)]
    harvest_schedule: Option<HarvestSettings>,
    #[sqlx(json)]
    named_harvest_schedules: BTreeMap<String, HarvestSettings>,
    #[sqlx(json)]
    pub harvests: Vec<HarvestRow>,
    pub is_scoring_requested: bool,
    /// The baskets have changed since the box was last scored.
    pub is_scoring_outdated: bool,
    pub next_scoring: Option<DateTime<Utc>>,
    pub has_dead_letters: bool,
    pub has_retention_notice: bool,
    pub settings_disagree: bool,
}

impl CatalogStatus {
    pub fn harvest_schedules(&self) -> HarvestSchedules<'_> {
        HarvestSettings::by_name(self.harvest_schedule.as_ref(), &self.named_harvest_schedules)
    }

    /// The harvests whose state is reported: those that are scheduled with their stored source, and those that a
    /// command ran.
    pub fn current_harvests(&self) -> impl Iterator<Item = &HarvestRow> {
        let schedules = self.harvest_schedules();
        self.harvests.iter().filter(move |harvest| {
            harvest.name.as_deref().is_none_or(|name| {
                schedules.get(name).is_some_and(|settings| harvest.source.matches(&settings.source()))
            })
        })
    }

    /// Returns the job failure, if any, that keeps request `request_seq` from completing.
    pub fn find_blocking_failure(&self, request_seq: i64) -> Option<&JobFailure> {
        self.failures
            .iter()
            .find(|failure| failure.request_seq >= request_seq && JobName::BLOCKING_RECOMPUTE.contains(&&*failure.job))
    }
}

/// The worker's jobs, as the database and the metrics name them.
pub struct JobName;

impl JobName {
    pub const DRAIN: &str = "drain";
    pub const RECOMPUTE: &str = "pass";
    pub const RETENTION: &str = "retention";
    pub const SCORING: &str = "scoring";
    pub const HARVEST: &str = "harvest";
    /// The jobs whose failures are reported from `job_failures`. Harvest failures are in `harvests`, which commands
    /// also update.
    pub const REPORTED: [&str; 4] = [Self::DRAIN, Self::RECOMPUTE, Self::RETENTION, Self::SCORING];
    /// The jobs that a recomputation request waits for.
    pub const BLOCKING_RECOMPUTE: [&str; 2] = [Self::DRAIN, Self::RECOMPUTE];
}

/// A job whose last run failed.
#[derive(Debug, Clone, Deserialize)]
pub struct JobFailure {
    pub job: String,
    /// The number of consecutive failures.
    pub failures: i32,
    /// The last recomputation request when the run began.
    #[serde(rename = "ticket")]
    pub request_seq: i64,
    pub at: DateTime<Utc>,
    pub cause: String,
}

impl Store {
    pub async fn load_statuses(&self) -> Result<Vec<CatalogStatus>> {
        self.query_statuses(None).await
    }

    async fn query_statuses(&self, catalog: Option<CatalogId>) -> Result<Vec<CatalogStatus>> {
        with_timeout(QUERY_TIMEOUT, async {
            let mut connection = self.acquire().await?;
            // A restore fills the tables one by one, and creates each index afterwards.
            let has_all_indexes = sqlx::query_scalar(
                "SELECT bool_and(to_regclass(name || '_pkey') IS NOT NULL)
                 FROM unnest('{catalogs,past_steps,documents,records,rules,baskets,passes,blocks}'::text[]) AS name",
            );
            if !has_all_indexes.fetch_one(&mut *connection).await? {
                return connection.release(Err(Error::Restoring));
            }
            let statement = sqlx::query_as(concat!(
                "SELECT c.id, c.name, c.step, c.token,
                        (SELECT min(ends) FROM open_visits WHERE catalog = c.id) AS next_visit_end,
                        p.token AS run_token, p.finished AS run_finished, p.seconds AS run_seconds,
                        c.revision > coalesce(p.revision, 0) AS has_changes,
                        c.settings_revision > coalesce(p.revision, 0) AS settings_changed,
                        c.content_revision > coalesce(p.content_revision, 0) AS content_changed, p.rebuild_due, c.documents,
                        coalesce(r.requested, 0) AS request_seq, coalesce(p.fulfilled, 0) AS completed_request_seq,
                        coalesce(r.horizon, 0) AS inbox_watermark, coalesce(r.asked_at, 0) AS requested_at,
                        (SELECT coalesce(jsonb_agg(f ORDER BY job), '[]') FROM job_failures f WHERE catalog = c.id) AS failures,
                        coalesce(c.settings -> 'harvest', 'null') AS harvest_schedule,
                        coalesce(c.settings -> 'harvests', '{}') AS named_harvest_schedules,
                        (SELECT coalesce(jsonb_agg(h ORDER BY id), '[]') FROM harvests h WHERE catalog = c.id) AS harvests,
                        coalesce(q.requests > q.completed_requests, false) AS is_scoring_requested,
                        c.baskets_revision > coalesce(q.baskets_revision, 0) AS is_scoring_outdated, q.next_due AS next_scoring,
                        EXISTS (SELECT FROM set_aside WHERE catalog = c.id) AS has_dead_letters,
                        c.retention_notice IS NOT NULL AS has_retention_notice,
                        EXISTS (SELECT FROM processes WHERE catalog = c.id AND settings <> c.settings AND ",
                is_process_alive!(),
                ") AS settings_disagree
                 FROM catalogs c
                 LEFT JOIN pass_requests r ON r.catalog = c.id
                 LEFT JOIN quality q ON q.catalog = c.id
                 LEFT JOIN LATERAL (SELECT * FROM passes WHERE catalog = c.id ORDER BY number DESC LIMIT 1) p ON true
                 WHERE c.id = coalesce($1, c.id) ORDER BY c.id",
            ));
            let statuses = statement.bind(catalog).fetch_all(&mut *connection).await?;
            Ok(connection.release(statuses))
        })
        .await
    }

    pub async fn load_status(&self, catalog: CatalogId) -> Result<CatalogStatus> {
        self.query_statuses(Some(catalog)).await?.pop().ok_or(Error::CatalogDeleted)
    }

    pub async fn record_failure(
        &self,
        catalog: CatalogId,
        job: &str,
        request_seq: i64,
        at: DateTime<Utc>,
        cause: &str,
    ) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "INSERT INTO job_failures (catalog, job, failures, ticket, at, cause)
             VALUES ($1, $2, 1, $3, $4, $5)
             ON CONFLICT (catalog, job) DO UPDATE SET failures = job_failures.failures + 1, ticket = $3, at = $4, cause = $5",
        );
        statement
            .bind(catalog)
            .bind(job)
            .bind(request_seq)
            .bind(at)
            .bind(cause.replace('\0', ""))
            .execute(&mut *connection)
            .await?;
        connection.release(Ok(()))
    }

    pub async fn clear_failure(&self, catalog: CatalogId, job: &str) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query("DELETE FROM job_failures WHERE catalog = $1 AND job = $2");
        statement.bind(catalog).bind(job).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}
