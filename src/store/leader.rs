//! The advisory lock that makes one worker the leader.

use sqlx::{Executor, PgConnection};

use super::{DedicatedConnection, QUERY_TIMEOUT, Result, Store, with_timeout};

/// The first key of every advisory lock. The value is arbitrary, since locks are per database. The second key is 0 for
/// leadership, and a catalogue's id for publishing.
pub(super) const ADVISORY_LOCK_CLASS: i32 = 0x616c_736f;

/// The connection that holds the lock. The server closes it after five idle seconds, so a paused or partitioned worker
/// loses leadership.
pub struct LeaderLock(DedicatedConnection);

impl LeaderLock {
    /// Extends leadership by five seconds. After an error, another worker may be the leader.
    pub async fn renew(&mut self) -> Result<()> {
        with_timeout(QUERY_TIMEOUT, async { Ok(self.0.0.execute("SELECT").await.map(drop)?) }).await
    }
}

impl DedicatedConnection {
    /// Acquires leadership, or returns the connection if another worker is the leader.
    pub async fn try_acquire_leadership(mut self) -> Result<Result<LeaderLock, Self>> {
        with_timeout(QUERY_TIMEOUT, async {
            let lock = sqlx::query_scalar(
                "SELECT CASE WHEN pg_try_advisory_lock($1, 0)
                        THEN set_config('idle_session_timeout', '5s', false) IS NOT NULL ELSE false END",
            );
            if lock.bind(ADVISORY_LOCK_CLASS).fetch_one(&mut self.0).await? {
                return Ok(Ok(LeaderLock(self)));
            }
            terminate_stalled_lock_holders(&mut self.0).await?;
            Ok(Err(self))
        })
        .await
    }
}

/// Terminates lock holders that stalled in the middle of a statement, where the idle timeouts do not apply.
pub(super) async fn terminate_stalled_lock_holders(connection: &mut PgConnection) -> Result<()> {
    let statement = sqlx::query(
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE locktype = 'advisory' AND classid = $1::oid AND granted AND datname = current_database()
           AND wait_event_type = 'Client' AND state_change < now() - interval '6 seconds'",
    );
    statement.bind(ADVISORY_LOCK_CLASS).execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn has_leader(&self) -> Result<bool> {
        let mut connection = self.acquire().await?;
        let exists = has_leader(&mut connection).await?;
        Ok(connection.release(exists))
    }
}

impl super::ReadTransaction {
    pub async fn has_leader(&mut self) -> Result<bool> {
        has_leader(&mut self.connection).await
    }
}

async fn has_leader(connection: &mut PgConnection) -> Result<bool> {
    let statement = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
                        WHERE locktype = 'advisory' AND classid = $1::oid AND objid = 0 AND granted
                          AND datname = current_database())",
    );
    Ok(statement.bind(ADVISORY_LOCK_CLASS).fetch_one(connection).await?)
}
