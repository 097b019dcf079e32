//! The inbox: messages that are acknowledged but not yet processed.
//!
//! It may contain millions of rows after an outage, so no statement here reads more than a batch.

use foldhash::HashMap;
use sqlx::{Executor, PgConnection};

use super::{CatalogId, DedicatedConnection, Error, MessageBatch, ReadTransaction, Result, Store, WriteTransaction};
use crate::base::day::Day;
use crate::ingest::QuotaKey;

/// The maximum size of the batch that one transaction takes, unless a single row is larger.
const BATCH_BYTES: i64 = 2 << 20;
const BATCH_ROWS: i64 = 30_000;
/// A larger backlog is extrapolated from this many rows.
const MAX_COUNTED_ROWS: i64 = 10_000;

/// An inclusive range of inbox row ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InboxIdRange {
    pub first: i64,
    pub last: i64,
}

/// Identifies one group commit. `process` is random, and `sequence` rises with each of its commits.
#[derive(Debug, Clone, Copy)]
pub(super) struct CommitId {
    pub process: i64,
    pub sequence: i64,
}

impl DedicatedConnection {
    /// Configures this connection for exclusive use by [`Self::append_to_inbox`].
    pub(super) async fn configure_for_inbox(mut self) -> Result<Self> {
        // The plan is independent of the parameters, and an acknowledgement must imply a flushed commit.
        let settings = "SELECT set_config('plan_cache_mode', 'force_generic_plan', false),
                               CASE current_setting('synchronous_commit')
                               WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END";
        sqlx::query(settings).execute(&mut self.0).await?;
        Ok(self)
    }

    /// Commits `batches` atomically, or fails with [`Error::WrongSecret`] if `fingerprint` is not the installation's. A
    /// second call with the same `commit` stores nothing, so it is safe to retry after a lost acknowledgement.
    pub(super) async fn append_to_inbox(
        &mut self,
        batches: &[(CatalogId, MessageBatch)],
        fingerprint: &[u8],
        commit: CommitId,
    ) -> Result<()> {
        let has_secret = sqlx::query_scalar(
            "WITH secret AS (SELECT FROM installation WHERE secret_fingerprint = $4),
                  first_attempt AS (
                      INSERT INTO inbox_commits AS last (process, sequence, committed) SELECT $6, $7, now() FROM secret
                      ON CONFLICT (process) DO UPDATE SET sequence = $7, committed = now() WHERE last.sequence < $7 RETURNING 1),
                  inserted AS (
                      INSERT INTO inbox (catalog, messages, payload, format)
                      SELECT *, $5 FROM unnest($1::integer[], $2::integer[], $3::bytea[]) WHERE EXISTS (TABLE first_attempt))
             SELECT EXISTS (TABLE secret)",
        )
        .bind(batches.iter().map(|(catalog, _)| catalog.0).collect::<Vec<_>>())
        .bind(batches.iter().map(|(_, batch)| batch.message_count as i32).collect::<Vec<_>>())
        .bind(batches.iter().map(|(_, batch)| &batch.payload[..]).collect::<Vec<_>>())
        .bind(fingerprint)
        .bind(MessageBatch::FORMAT)
        .bind(commit.process)
        .bind(commit.sequence)
        .fetch_one(&mut self.0)
        .await?;
        bool::ok_or(has_secret, Error::WrongSecret)
    }
}

impl Store {
    /// Uses up a quota of one and commits `batch`, atomically. Returns false and stores nothing if it was used.
    pub async fn append_to_inbox_once(
        &self,
        catalog: CatalogId,
        quota_key: QuotaKey,
        batch: &MessageBatch,
    ) -> Result<bool> {
        let to_columns = |(day, key): (Day, u64)| (day, key as i64);
        let (days, keys): (Vec<_>, Vec<_>) = quota_key.written_counters().map(to_columns).unzip();
        let mut connection = self.acquire().await?;
        // Of two concurrent calls, the second waits for the first's counters, and then conflicts with them.
        let is_stored = sqlx::query_scalar(
            "WITH counted AS (
                      INSERT INTO ledger (catalog, day, key, count)
                      SELECT $1, day, key, 1 FROM unnest($2::date[], $3::bigint[]) AS counter (day, key)
                      WHERE NOT EXISTS (SELECT FROM ledger WHERE catalog = $1 AND key = ANY($4))
                      ON CONFLICT DO NOTHING RETURNING 1),
                  inserted AS (
                      INSERT INTO inbox (catalog, messages, payload, format)
                      SELECT $1, $5, $6, $7 WHERE EXISTS (TABLE counted))
             SELECT EXISTS (TABLE counted)",
        )
        .bind(catalog)
        .bind(days)
        .bind(keys)
        .bind(quota_key.read_counters().map(|(_, key)| key as i64).collect::<Vec<_>>())
        .bind(batch.message_count as i32)
        .bind(&batch.payload)
        .bind(MessageBatch::FORMAT)
        .fetch_one(&mut *connection)
        .await?;
        Ok(connection.release(is_stored))
    }

    /// Loads the id range of the pending rows, for each catalogue that has any.
    pub async fn load_inbox_ranges(&self) -> Result<HashMap<CatalogId, InboxIdRange>> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query_as(
            "SELECT c.id, first.id, last.id FROM catalogs c,
             LATERAL (SELECT id FROM inbox WHERE catalog = c.id ORDER BY id LIMIT 1) first,
             LATERAL (SELECT id FROM inbox WHERE catalog = c.id ORDER BY id DESC LIMIT 1) last",
        );
        let rows = statement.fetch_all(&mut *connection).await?;
        Ok(connection
            .release(rows)
            .into_iter()
            .map(|(catalog, first, last)| (catalog, InboxIdRange { first, last }))
            .collect())
    }

    /// Returns the number of pending messages for each catalogue.
    pub async fn count_backlogs(&self) -> Result<HashMap<CatalogId, i64>> {
        let mut connection = self.acquire().await?;
        let backlogs = count_backlogs(&mut connection, None).await?;
        Ok(connection.release(backlogs))
    }
}

impl ReadTransaction {
    pub async fn count_backlog(&mut self) -> Result<i64> {
        Ok(count_backlogs(&mut self.connection, Some(self.catalog.id)).await?.values().sum())
    }
}

async fn count_backlogs(connection: &mut PgConnection, catalog: Option<CatalogId>) -> Result<HashMap<CatalogId, i64>> {
    let statement = sqlx::query_as(
        "SELECT c.id, coalesce(messages * ((SELECT max(id) FROM inbox WHERE catalog = c.id) - first + 1.0)
                                        / (last - first + 1), 0)::bigint
         FROM catalogs c,
         LATERAL (SELECT sum(messages) AS messages, min(id) AS first, max(id) AS last
                  FROM (SELECT id, messages FROM inbox WHERE catalog = c.id ORDER BY id LIMIT $2) oldest) counted
         WHERE c.id = coalesce($1, c.id)",
    );
    Ok(statement.bind(catalog).bind(MAX_COUNTED_ROWS).fetch_all(connection).await?.into_iter().collect())
}

impl WriteTransaction {
    /// Deletes a batch of the oldest rows in `id_range`. Returns their messages, and the remaining range if it may
    /// contain rows. A row that cannot be decoded becomes a dead letter.
    pub async fn take_from_inbox(&mut self, id_range: InboxIdRange) -> Result<(MessageBatch, Option<InboxIdRange>)> {
        let statement = sqlx::query_as(
            "WITH oldest AS (
                 SELECT ctid, sum(octet_length(payload)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(payload) AS before
                 FROM (SELECT ctid, id, payload FROM inbox WHERE catalog = $1 AND id BETWEEN $2 AND $3 ORDER BY id LIMIT $5) rows
             )
             DELETE FROM inbox WHERE ctid = ANY(ARRAY(SELECT ctid FROM oldest WHERE before < $4))
             RETURNING id, format, messages, payload",
        );
        let statement =
            statement.bind(self.catalog.id).bind(id_range.first).bind(id_range.last).bind(BATCH_BYTES).bind(BATCH_ROWS);
        // Planner statistics show a nearly empty inbox, so PostgreSQL would sort the whole backlog for each batch.
        self.connection.execute("SET LOCAL enable_sort = off").await?;
        let rows: Vec<(i64, i16, i32, Vec<u8>)> = statement.fetch_all(&mut *self.connection).await?;
        self.connection.execute("RESET enable_sort").await?;
        let mut batch = MessageBatch::default();
        for (_, format, messages, payload) in &rows {
            if let Err(reason) = batch.append_stored(*format, *messages, payload) {
                self.add_dead_letter("inbox", *format, *messages, payload, &reason).await?;
            }
        }
        let bytes: usize = rows.iter().map(|(.., payload)| payload.len()).sum();
        let is_batch_full = bytes >= BATCH_BYTES as usize || rows.len() >= BATCH_ROWS as usize;
        let rest = rows
            .iter()
            .map(|&(id, ..)| id)
            .max()
            .filter(|_| is_batch_full)
            .map(|first| InboxIdRange { first, ..id_range });
        Ok((batch, rest))
    }
}
