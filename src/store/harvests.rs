//! The state of each OAI-PMH harvest.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Result, Store, WriteTransaction};
use crate::catalog::HarvestId;
use crate::settings::HarvestSource;

/// A row of `harvests`, whose columns the migration describes.
#[derive(Debug, Clone, Deserialize)]
pub struct HarvestRow {
    pub id: HarvestId,
    /// Its name in the settings, unless only a command has run it.
    pub name: Option<String>,
    #[serde(flatten)]
    pub source: HarvestSource,
    pub attempted: DateTime<Utc>,
    pub failures: i32,
    pub cause: Option<String>,
    pub success: Option<HarvestSuccess>,
    pub paused_until: Option<DateTime<Utc>>,
    pub is_forced: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HarvestSuccess {
    /// The start of this harvest, and the start and end of the last full one, by the worker's clock.
    pub began: DateTime<Utc>,
    pub full_began: DateTime<Utc>,
    pub full_ended: DateTime<Utc>,
    /// The start by the repository's clock, which is the next harvest's `from` argument.
    pub repository_time: DateTime<Utc>,
    /// A hash of the record mapping settings. If it changes, the next harvest is a full one.
    #[serde(rename = "recipe")]
    pub settings_hash: String,
    /// Describes the records that were skipped because their ids are another source's.
    #[serde(default)]
    pub conflicts: Option<String>,
    /// This or an earlier run has marked the catalogue as complete.
    #[serde(default)]
    pub has_marked_complete: bool,
}

impl Store {
    pub async fn record_harvest_pause(&self, harvest: HarvestId, end: DateTime<Utc>) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query("UPDATE harvests SET paused_until = $2 WHERE id = $1");
        statement.bind(harvest).bind(end).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }

    pub async fn record_harvest_failure(
        &self,
        harvest: HarvestId,
        attempted_at: DateTime<Utc>,
        cause: &str,
    ) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "UPDATE harvests SET attempted = $2, failures = failures + 1, is_forced = false, cause = $3 WHERE id = $1",
        );
        statement.bind(harvest).bind(attempted_at).bind(cause.replace('\0', "")).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}

impl WriteTransaction {
    pub async fn load_harvests(&mut self) -> Result<Vec<HarvestRow>> {
        let statement = sqlx::query_scalar("SELECT to_jsonb(harvests) FROM harvests WHERE catalog = $1 ORDER BY id");
        let rows: Vec<Json<HarvestRow>> = statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?;
        Ok(rows.into_iter().map(|Json(harvest)| harvest).collect())
    }

    /// Makes the harvest `name` due. With `is_forced`, it asks for every record and may withdraw any number.
    pub async fn request_harvest(&mut self, name: &str, is_forced: bool) -> Result<()> {
        let statement = sqlx::query(
            "UPDATE harvests SET attempted = 'epoch', cause = NULL, is_forced = $3 WHERE catalog = $1 AND name = $2",
        );
        statement.bind(self.catalog.id).bind(name).bind(is_forced).execute(&mut *self.connection).await?;
        Ok(())
    }

    /// Updates the row `existing` with `name` and `source`, or else inserts a row. A changed source resets the failure
    /// count.
    pub async fn save_harvest(
        &mut self,
        existing: Option<&HarvestRow>,
        name: Option<&str>,
        source: &HarvestSource,
    ) -> Result<HarvestRow> {
        let statement = sqlx::query_scalar(
            "WITH inserted AS (INSERT INTO harvests (catalog, name, address, query_hash, sets, attempted)
                               SELECT $1, $3, $4, $5, $6, 'epoch' WHERE $2::integer IS NULL RETURNING *),
                  updated AS (UPDATE harvests SET name = $3, address = $4, query_hash = $5, sets = $6,
                                  failures = CASE WHEN $7 THEN failures ELSE 0 END, cause = CASE WHEN $7 THEN cause END
                              WHERE id = $2 RETURNING *)
             SELECT to_jsonb(inserted) FROM inserted UNION ALL SELECT to_jsonb(updated) FROM updated",
        );
        let statement = statement.bind(self.catalog.id).bind(existing.map(|harvest| harvest.id)).bind(name);
        let statement = statement.bind(&source.address).bind(&source.query_hash).bind(Vec::from_iter(&source.sets));
        let is_unchanged = existing.is_some_and(|harvest| harvest.source.matches(source));
        let Json(harvest) = statement.bind(is_unchanged).fetch_one(&mut *self.connection).await?;
        Ok(harvest)
    }

    /// Reassigns the records of `from` to `to`, and deletes the harvest `from`. `None` stands for files and the API.
    /// The next harvest of `to` is a full one, so that it withdraws the records that it lacks.
    pub async fn transfer_records(&mut self, from: Option<HarvestId>, to: Option<HarvestId>) -> Result<()> {
        let statement = sqlx::query(
            "WITH deleted AS (DELETE FROM harvests WHERE id = $2),
                  reset AS (UPDATE harvests SET success = jsonb_set(success, '{recipe}', '\"\"') WHERE id = $3)
             UPDATE records SET origin = $3 WHERE catalog = $1 AND origin IS NOT DISTINCT FROM $2 AND described",
        );
        statement.bind(self.catalog.id).bind(from).bind(to).execute(&mut *self.connection).await?;
        Ok(())
    }

    /// Also clears the errors of unnamed harvests that never succeeded, such as a command with a mistyped address.
    pub async fn record_harvest_success(&mut self, harvest: HarvestId, success: &HarvestSuccess) -> Result<()> {
        let statement = sqlx::query(
            "WITH mistyped AS (UPDATE harvests SET cause = NULL WHERE catalog = $1 AND id <> $2 AND name IS NULL AND success IS NULL)
             UPDATE harvests SET attempted = $3, failures = 0, is_forced = false, cause = NULL, success = $4 WHERE id = $2",
        );
        let statement = statement.bind(self.catalog.id).bind(harvest).bind(success.began).bind(Json(success));
        statement.execute(&mut *self.connection).await?;
        Ok(())
    }
}
