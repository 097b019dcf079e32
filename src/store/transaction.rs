//! Read and write transactions. Dropping one without ending it closes its connection.

use std::time::Duration;

use sqlx::Executor;

use super::catalogs::{self, CatalogId, CatalogRow};
use super::pool::ConnectionGuard;
use super::{Error, Result, Store, listener};

/// How long a request waits for the lock while an import or a purge holds it.
const WRITE_LOCK_TIMEOUT: Duration = Duration::from_secs(20);
/// A replica that is more versions behind than this reloads the whole catalogue.
const RETAINED_VERSION_COUNT: i64 = 10_000;

/// A repeatable-read transaction: a consistent snapshot of one catalogue.
pub struct ReadTransaction {
    pub(super) connection: ConnectionGuard,
    pub catalog: CatalogRow,
}

impl ReadTransaction {
    pub async fn finish(mut self) -> Result<CatalogRow> {
        self.connection.execute("COMMIT").await?;
        Ok(self.connection.release(self.catalog))
    }
}

/// A transaction that holds a catalogue's row lock until it is committed or dropped.
pub struct WriteTransaction {
    pub(super) connection: ConnectionGuard,
    pub catalog: CatalogRow,
    /// The revision that this transaction's changes will have.
    pub(super) revision: i64,
    /// The number of rows copied into large tables, to decide whether to run ANALYZE.
    pub(super) rows_added: usize,
}

impl WriteTransaction {
    /// Commits, and returns the updated catalogue row.
    pub async fn commit(mut self) -> Result<CatalogRow> {
        let catalog = &mut self.catalog;
        let latest = catalog.baskets_revision.max(catalog.records_revision).max(catalog.settings_revision);
        let rules_changed = catalog.rules_version > catalog.version.number;
        if latest == self.revision || self.rows_added > 0 || rules_changed {
            let previous = catalog.version;
            (catalog.revision, catalog.version) = (catalog.revision.max(latest), previous.next());
            sqlx::query(
                "WITH kept AS (INSERT INTO past_steps (catalog, step, token)
             VALUES ($1, $2, $3)),
                      forgotten AS (DELETE FROM past_steps WHERE catalog = $1 AND step = $2 - $4)
                 UPDATE catalogs SET step = $2 + 1, token = $5, documents = $6, revision = $7, baskets_revision = $8,
                                     records_revision = $9, settings_revision = $10, rules_step = $11,
                                     purge_revision = $12, content_revision = $13
                 WHERE id = $1",
            )
            .bind(catalog.id)
            .bind(previous.number)
            .bind(previous.token)
            .bind(RETAINED_VERSION_COUNT)
            .bind(catalog.version.token)
            .bind(catalog.document_count as i32)
            .bind(catalog.revision)
            .bind(catalog.baskets_revision)
            .bind(catalog.records_revision)
            .bind(catalog.settings_revision)
            .bind(catalog.rules_version)
            .bind(catalog.purge_revision)
            .bind(catalog.content_revision)
            .execute(&mut *self.connection)
            .await?;
        }
        if catalog.records_revision.max(catalog.settings_revision) == self.revision || rules_changed {
            listener::notify_processes(&mut self.connection).await?;
        }
        // Until autovacuum runs, the planner would scan a freshly filled catalogue to find one row.
        if self.rows_added > 200_000 {
            // A small sample suffices to estimate the catalogues' sizes.
            let analyze = "SET LOCAL default_statistics_target = 10;
                ANALYZE (SKIP_LOCKED) documents (catalog, number), records (catalog, number, revision), baskets (catalog)";
            self.connection.execute(analyze).await?;
        }
        self.connection.execute("COMMIT").await?;
        Ok(self.connection.release(self.catalog))
    }

    pub async fn roll_back(mut self) -> Result<()> {
        self.connection.execute("ROLLBACK").await?;
        self.connection.release(Ok(()))
    }
}

impl Store {
    pub async fn begin_read(&self, catalog: CatalogId) -> Result<ReadTransaction> {
        let mut connection = self.acquire().await?;
        // A read transaction blocks no writer, so it may be idle for longer.
        let begin =
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '10min'";
        connection.execute(begin).await?;
        Ok(ReadTransaction { catalog: catalogs::load_catalog(&mut connection, catalog).await?, connection })
    }

    /// Begins a write for a request. Fails with [`Error::Busy`] after [`WRITE_LOCK_TIMEOUT`].
    ///
    /// Requests queue on an in-process mutex, and the first releases its connection every second, so waiting writers
    /// cannot exhaust the pool.
    pub async fn begin_write(&self, catalog: CatalogId) -> Result<WriteTransaction> {
        let write_lock = self.shared.write_locks.lock().entry(catalog).or_default().clone();
        let wait = async {
            let _guard = write_lock.lock().await;
            loop {
                match self.begin_and_lock(catalog, "BEGIN; SET LOCAL lock_timeout = '1s'").await {
                    Err(Error::Busy) => {}
                    other => return other,
                }
            }
        };
        let mut writer = tokio::time::timeout(WRITE_LOCK_TIMEOUT, wait).await.unwrap_or(Err(Error::Busy))?;
        writer.connection.execute("SET LOCAL lock_timeout = '20s'").await?;
        Ok(writer)
    }

    /// Begins a write for a command, which waits for the lock indefinitely and may be idle between statements.
    pub async fn begin_bulk_write(&self, catalog: CatalogId) -> Result<WriteTransaction> {
        self.begin_and_lock(catalog, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'").await
    }

    /// Begins a write for the worker. Fails with [`Error::Busy`] after 200 ms, so that other catalogues can proceed.
    pub async fn try_begin_write(&self, catalog: CatalogId) -> Result<WriteTransaction> {
        let mut writer = self.begin_and_lock(catalog, "BEGIN; SET LOCAL lock_timeout = '200ms'").await?;
        // From here on, a locked table must delay the job rather than discard its progress.
        writer.connection.execute("SET LOCAL lock_timeout = 0").await?;
        Ok(writer)
    }

    async fn begin_and_lock(&self, catalog: CatalogId, begin: &'static str) -> Result<WriteTransaction> {
        let mut connection = self.acquire().await?;
        connection.execute(begin).await?;
        let lock = sqlx::query("SELECT FROM catalogs WHERE id = $1 FOR NO KEY UPDATE").bind(catalog);
        if let Err(error) = lock.execute(&mut *connection).await {
            connection.execute("ROLLBACK").await?;
            return connection.release(Err(error.into()));
        }
        let catalog = catalogs::load_catalog(&mut connection, catalog).await?;
        Ok(WriteTransaction { connection, revision: catalog.revision + 1, catalog, rows_added: 0 })
    }
}
