//! The table `experiments`.

use chrono::{DateTime, Utc};
use sqlx::FromRow;
use sqlx::types::Json;

use super::configuration::replace_configuration_token;
use super::{ReadTransaction, Result, WriteTransaction};
use crate::ingest::{Alternative, ExperimentId};

#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct Experiment {
    #[sqlx(try_from = "i32")]
    pub id: ExperimentId,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    #[sqlx(json)]
    pub alternative: Alternative,
}

impl From<i32> for ExperimentId {
    fn from(id: i32) -> Self {
        Self(id)
    }
}

impl WriteTransaction {
    /// Returns `None` if another experiment is running.
    pub async fn start_experiment(
        &mut self,
        alternative: &Alternative,
        now: DateTime<Utc>,
    ) -> Result<Option<ExperimentId>> {
        let statement = sqlx::query_scalar(
            "INSERT INTO experiments (catalog, started, alternative) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id",
        );
        let id = statement
            .bind(self.catalog.id)
            .bind(now)
            .bind(Json(alternative))
            .fetch_optional(&mut *self.connection)
            .await?;
        replace_configuration_token(&mut self.connection).await?;
        Ok(id.map(ExperimentId))
    }

    /// Returns `None` unless `experiment` was running.
    pub async fn stop_experiment(
        &mut self,
        experiment: ExperimentId,
        now: DateTime<Utc>,
    ) -> Result<Option<Experiment>> {
        let statement = sqlx::query_as(
            "UPDATE experiments SET ended = $3 WHERE catalog = $1 AND id = $2 AND ended IS NULL RETURNING *",
        );
        let stopped =
            statement.bind(self.catalog.id).bind(experiment.0).bind(now).fetch_optional(&mut *self.connection).await?;
        replace_configuration_token(&mut self.connection).await?;
        Ok(stopped)
    }

    /// Deletes every experiment with its counts.
    pub async fn delete_experiments(&mut self) -> Result<()> {
        let statement = sqlx::query(
            "WITH counts AS (DELETE FROM daily_totals WHERE catalog = $1 AND starts_with(name, 'experiment_'))
             DELETE FROM experiments WHERE catalog = $1",
        );
        statement.bind(self.catalog.id).execute(&mut *self.connection).await?;
        Ok(())
    }
}

impl ReadTransaction {
    /// Newest first.
    pub async fn load_experiments(&mut self) -> Result<Vec<Experiment>> {
        let statement = sqlx::query_as("SELECT * FROM experiments WHERE catalog = $1 ORDER BY id DESC");
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }
}
