//! Dead letters: encoded rows that cannot be decoded. They move to the table `set_aside`, so that they block nothing.

use sqlx::FromRow;

use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::Day;

#[derive(Debug, FromRow)]
pub struct DeadLetterSummary {
    pub rows: i64,
    pub messages: i64,
    /// The day and reason of the latest row.
    pub day: Day,
    pub reason: String,
}

impl WriteTransaction {
    /// `source` is the table that the row was taken from.
    pub(super) async fn add_dead_letter(
        &mut self,
        source: &str,
        format: i16,
        message_count: i32,
        payload: &[u8],
        reason: &str,
    ) -> Result<()> {
        tracing::error!(catalog = %self.catalog.name, "a row of the table {source} is moved to the table set_aside: {reason}");
        let statement = sqlx::query(
            "INSERT INTO set_aside (catalog, day, source, format, messages, payload, reason)
             VALUES ($1, (now() AT TIME ZONE 'UTC')::date, $2, $3, $4, $5, $6)",
        );
        let statement =
            statement.bind(self.catalog.id).bind(source).bind(format).bind(message_count).bind(payload).bind(reason);
        statement.execute(&mut *self.connection).await?;
        Ok(())
    }
}

impl ReadTransaction {
    pub async fn summarize_dead_letters(&mut self) -> Result<Option<DeadLetterSummary>> {
        let statement = sqlx::query_as(
            "SELECT count(*) OVER () AS rows, sum(messages) OVER () AS messages, day, reason
             FROM set_aside WHERE catalog = $1 ORDER BY day DESC LIMIT 1",
        );
        Ok(statement.bind(self.catalog.id).fetch_optional(&mut *self.connection).await?)
    }
}
