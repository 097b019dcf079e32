//! Readers' votes on entries, for each pair and day.

use serde::{Deserialize, Serialize};

use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::{Day, DayRange};
use crate::catalog::DocumentIndex;
use crate::recommend::RecommendationReason;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Vote {
    pub document: DocumentIndex,
    pub recommended: DocumentIndex,
    pub reason: RecommendationReason,
    pub up: bool,
}

#[derive(Debug, Clone, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct VoteCount {
    pub test: String,
    pub up: i64,
    pub down: i64,
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct PairVotes {
    pub document: DocumentIndex,
    pub recommended: DocumentIndex,
    pub up: i64,
    pub down: i64,
}

impl WriteTransaction {
    /// Skips the votes on ids that a purge erased while they waited in the inbox.
    pub async fn add_votes(&mut self, votes: &[Vote], today: Day) -> Result<()> {
        if votes.is_empty() {
            return Ok(());
        }
        sqlx::query(
                "INSERT INTO votes (catalog, document, recommended, test, up, down, day)
             SELECT $1, document, recommended, test, count(*) FILTER (WHERE up), count(*) FILTER (WHERE NOT up), $6
             FROM unnest($2::integer[], $3::integer[], $4::text[], $5::boolean[])
                  AS vote (document, recommended, test, up)
             WHERE NOT EXISTS (SELECT FROM documents WHERE catalog = $1 AND number IN (document, recommended) AND id IS NULL)
             GROUP BY document, recommended, test
             ON CONFLICT (catalog, day, document, recommended, test)
             DO UPDATE SET up = votes.up + excluded.up, down = votes.down + excluded.down",
        )
        .bind(self.catalog.id)
        .bind(votes.iter().map(|vote| vote.document).collect::<Vec<_>>())
        .bind(votes.iter().map(|vote| vote.recommended).collect::<Vec<_>>())
        .bind(votes.iter().map(|vote| vote.reason.test_name()).collect::<Vec<_>>())
        .bind(votes.iter().map(|vote| vote.up).collect::<Vec<_>>())
        .bind(today)
        .execute(&mut *self.connection)
        .await?;
        Ok(())
    }
}

impl ReadTransaction {
    /// Loads the pairs with more down votes than up votes in `days`, largest difference first.
    pub async fn load_worst_pairs(&mut self, days: DayRange, limit: usize) -> Result<Vec<PairVotes>> {
        let statement = sqlx::query_as(
            "SELECT document, recommended, sum(up)::bigint AS up, sum(down)::bigint AS down
             FROM votes WHERE catalog = $1 AND day BETWEEN $2 AND $3
             GROUP BY document, recommended HAVING sum(down) > sum(up)
             ORDER BY sum(up) - sum(down), document, recommended LIMIT $4",
        );
        let statement = statement.bind(self.catalog.id).bind(days.first).bind(days.last).bind(limit as i64);
        Ok(statement.fetch_all(&mut *self.connection).await?)
    }

    pub async fn count_votes_by_test(&mut self) -> Result<Vec<VoteCount>> {
        let statement = sqlx::query_as(
            "SELECT test, sum(up)::bigint AS up, sum(down)::bigint AS down
             FROM votes WHERE catalog = $1 GROUP BY test ORDER BY test",
        );
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }
}
