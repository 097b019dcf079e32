//! PostgreSQL: every SQL statement, and the group commit.
//!
//! Changes to a catalogue go through a [`WriteTransaction`], which holds the catalogue's row lock. Reads that need a
//! consistent snapshot go through a [`ReadTransaction`].

/// A FROM item for the rows of `$table` whose `$column` is in the array `$2`, with one index lookup each. With a plain
/// `= ANY`, outdated statistics make the planner scan the whole catalogue for every batch.
macro_rules! rows_with {
    ($table:literal, $column:literal) => {
        concat!(
            "unnest($2) AS requested (value), LATERAL (SELECT ctid AS row_id, * FROM ",
            $table,
            " WHERE catalog = $1 AND ",
            $column,
            " = value OFFSET 0) found"
        )
    };
}

/// A statement that deletes the rows that `rows_with!` selects.
macro_rules! delete_rows_with {
    ($table:literal, $column:literal) => {
        concat!(
            "DELETE FROM ",
            $table,
            " WHERE ctid = ANY(ARRAY(SELECT row_id FROM ",
            rows_with!($table, $column),
            "))"
        )
    };
}

/// An SQL condition: the row of `processes` has a recent heartbeat.
macro_rules! is_process_alive {
    () => {
        "seen BETWEEN now() - interval '30 seconds' AND now() + interval '30 seconds'"
    };
}

mod audit;
pub mod backup;
mod basket_reader;
mod baskets;
mod blocks;
mod box_clicks;
mod catalogs;
mod columns;
mod configuration;
mod copy;
mod day_arrays;
mod dead_letters;
mod documents;
mod experiments;
mod group_commit;
mod harvests;
mod imports;
mod inbox;
mod keys;
mod leader;
mod listener;
mod loans;
mod messages;
mod periods;
mod pool;
mod purge;
mod quality;
mod recent_baskets;
mod recompute_runs;
mod record_upsert;
mod records;
mod renumbering;
mod rules;
mod schema;
mod secret;
mod settings;
mod sign_ins;
mod status;
mod target;
mod term_index;
mod timeline;
mod totals;
mod transaction;
mod upgrade;
mod visits;
mod votes;

use std::time::Duration;

pub use audit::{AuditEntry, AuditId};
pub use blocks::BlockKind;
pub use catalogs::{CatalogId, CatalogRow, CatalogVersion, RetentionNotice};
pub use configuration::{StoredConfiguration, StoredSettings};
pub use dead_letters::DeadLetterSummary;
pub use experiments::Experiment;
pub use group_commit::{GroupCommitQueue, SubmitError};
pub use harvests::{HarvestRow, HarvestSuccess};
pub use imports::{ImportEntry, ImportId, ImportOutcome, NewImport, Upload, UploadOptions, UploadStage};
pub use inbox::InboxIdRange;
pub use keys::StoredKey;
pub use leader::LeaderLock;
pub use listener::ChangeListener;
pub use messages::{InboxMessage, MessageBatch};
pub use pool::{DedicatedConnection, OpenMode, Store};
pub use purge::{PurgeCounts, PurgeScope};
pub use recompute_runs::{
    ContentOutput, ContentStageState, RecomputeOutput, RecomputeReport, RecomputeRun, StoredIndexSize,
};
pub use record_upsert::RecordUpsert;
pub use rules::AppliedRuleChange;
pub use settings::{RunningProcess, SettingsChange};
pub use status::{CatalogStatus, JobFailure, JobName};
pub use target::DatabaseTarget;
pub use totals::{DailyTotal, FeedbackCounter};
pub use transaction::{ReadTransaction, WriteTransaction};
pub use visits::OpenVisit;
pub use votes::{PairVotes, Vote, VoteCount};

/// Timeout for opening a connection and for short queries.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    /// Running the statement again would fail in the same way.
    #[error("the database rejected a statement: {0}")]
    Rejected(sqlx::Error),
    #[error("the database did not answer in time")]
    TimedOut,
    #[error("an import or a purge is writing to this catalogue")]
    Busy,
    #[error(
        "this process's secret is not the one that the data was written with, so it will not write. \
         Set ALSOVIEWED_SECRET to the original, or restore the file `secret` in the data directory. \
         If the original is lost, run `alsoviewed adopt-secret`: every basket is kept, \
         but earlier session ids will no longer be matched"
    )]
    WrongSecret,
    #[error("merged_into would make `{0}` its own successor, which is a cycle")]
    MergeCycle(String),
    #[error("{0}")]
    OverLimit(String),
    #[error("a backup is being restored into the database")]
    Restoring,
    #[error("the database no longer holds this catalogue")]
    CatalogDeleted,
    #[error("the database was rolled back to an earlier state, as after a failover or a restore")]
    RolledBack,
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const LOCK_NOT_AVAILABLE: &str = "55P03";
        // The SQLSTATE prefixes for a lost connection, a read-only standby, an idle or failed login, a missing
        // database, a rollback, exhausted resources, an object in use, operator intervention and I/O errors.
        const TRANSIENT_SQLSTATES: [&str; 10] = ["08", "25006", "25P", "28", "3D", "40", "53", "55", "57", "58"];
        match error.as_database_error().and_then(|error| error.code()) {
            Some(code) if code == LOCK_NOT_AVAILABLE => Self::Busy,
            Some(code) if !TRANSIENT_SQLSTATES.iter().any(|prefix| code.starts_with(prefix)) => Self::Rejected(error),
            None if matches!(
                error,
                sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_)
            ) =>
            {
                Self::Rejected(error)
            }
            _ => Self::Database(error),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Fails with [`Error::TimedOut`] after `timeout`. A query on a partitioned connection would otherwise never return.
pub async fn with_timeout<T>(timeout: Duration, future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, future).await.unwrap_or(Err(Error::TimedOut))
}
