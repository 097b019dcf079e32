//! How often each record was opened from a box, by day.

use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::{Day, DayRange};
use crate::catalog::DocumentIndex;

impl WriteTransaction {
    /// Skips the ids that a purge erased while their clicks waited in the inbox.
    pub async fn add_box_clicks(&mut self, documents: &[DocumentIndex], today: Day) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let statement = sqlx::query(
            "INSERT INTO box_clicks (catalog, day, document, clicks)
             SELECT $1, $2, document, count(*) FROM unnest($3::integer[]) AS document
             WHERE NOT EXISTS (SELECT FROM documents WHERE catalog = $1 AND number = document AND id IS NULL) GROUP BY document
             ON CONFLICT (catalog, day, document) DO UPDATE SET clicks = box_clicks.clicks + excluded.clicks",
        );
        statement.bind(self.catalog.id).bind(today).bind(documents).execute(&mut *self.connection).await?;
        Ok(())
    }
}

impl ReadTransaction {
    /// Loads the `limit` documents with the most clicks in `days`, each with that count.
    pub async fn load_most_clicked(&mut self, days: DayRange, limit: usize) -> Result<Vec<(DocumentIndex, i64)>> {
        let statement = sqlx::query_as(
            "SELECT document, sum(clicks)::bigint FROM box_clicks WHERE catalog = $1 AND day BETWEEN $2 AND $3
             GROUP BY document ORDER BY 2 DESC, document LIMIT $4",
        );
        let statement = statement.bind(self.catalog.id).bind(days.first).bind(days.last).bind(limit as i64);
        Ok(statement.fetch_all(&mut *self.connection).await?)
    }
}
