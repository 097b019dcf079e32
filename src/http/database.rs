//! The database calls that the API and the dashboard share.

use futures_util::future::BoxFuture;

use super::{App, Problem, ServedCatalog};
use crate::base::day::DayRange;
use crate::ingest::QuotaKey;
use crate::reports::overview::{self, Overview};
use crate::reports::rules::{self, ListedRule};
use crate::reports::text::warnings::UNUSED_CATALOG;
use crate::reports::usage::{Interval, UsageReport};
use crate::store::{self, MessageBatch, ReadTransaction};

impl App {
    /// Returns once `batch` is committed.
    pub(super) async fn submit(&self, catalog: &ServedCatalog, batch: MessageBatch) -> Result<(), Problem> {
        Ok(self.commit_queue.submit(catalog.cache.catalog_id()?, batch).await?)
    }

    /// Commits `batch` and returns true, unless `quota_key` has been used.
    pub(super) async fn submit_once(
        &self,
        catalog: &ServedCatalog,
        quota_key: QuotaKey,
        batch: &MessageBatch,
    ) -> Result<bool, Problem> {
        let append = self.store.append_to_inbox_once(catalog.cache.catalog_id()?, quota_key, batch);
        self.with_database(store::with_timeout(store::QUERY_TIMEOUT, append)).await
    }

    /// Awaits `future` without a timeout, but fails with 503 as soon as a poll finds the database unreachable.
    pub(super) async fn with_database<T>(&self, future: impl Future<Output = store::Result<T>>) -> Result<T, Problem> {
        tokio::select! {
            result = future => Ok(result?),
            () = self.replica.wait_for_poll_failure() => Err(Problem::unavailable("the database is unavailable; try again")),
        }
    }

    /// Warnings about other catalogues are included only if `is_admin`.
    pub(super) async fn load_overview(&self, catalog: &ServedCatalog, is_admin: bool) -> Result<Overview, Problem> {
        let mut overview =
            self.with_database(overview::load_overview(&self.store, catalog.cache.clone(), &catalog.traffic)).await?;
        overview.warnings.retain(|warning| is_admin || warning.kind != UNUSED_CATALOG);
        Ok(overview)
    }

    pub(super) async fn load_usage(
        &self,
        catalog: &ServedCatalog,
        days: DayRange,
        by: Interval,
    ) -> Result<UsageReport, Problem> {
        self.with_database(async {
            UsageReport::load(self.store.begin_read(catalog.cache.catalog_id()?).await?, &catalog.cache, days, by).await
        })
        .await
    }

    pub(super) async fn list_rules(&self, catalog: &ServedCatalog) -> Result<Vec<ListedRule>, Problem> {
        self.with_database(async {
            rules::list_all_rules(self.store.begin_read(catalog.cache.catalog_id()?).await?).await
        })
        .await
    }

    /// Runs `read` on a snapshot of `catalog`.
    pub(super) async fn read_catalog<T>(
        &self,
        catalog: &ServedCatalog,
        read: impl for<'r> FnOnce(&'r mut ReadTransaction) -> BoxFuture<'r, store::Result<T>>,
    ) -> Result<T, Problem> {
        self.with_database(async {
            let mut reader = self.store.begin_read(catalog.cache.catalog_id()?).await?;
            let value = read(&mut reader).await?;
            reader.finish().await.map(|_| value)
        })
        .await
    }
}
