//! The settings, keys and running experiments of all catalogues, which every replica holds in memory.

use sqlx::{FromRow, PgConnection};

use super::{Experiment, Result, Store, StoredKey};
use crate::settings::{CatalogSettings, Settings, SettingsLayer};

pub struct StoredConfiguration {
    /// Random, so that it also differs after a rollback of the database.
    pub token: i64,
    pub installation_id: String,
    pub catalogs: Vec<StoredSettings>,
    pub keys: Vec<StoredKey>,
    pub experiments: Vec<RunningExperiment>,
}

#[derive(FromRow)]
pub struct RunningExperiment {
    /// The name of its catalogue.
    name: String,
    #[sqlx(flatten)]
    experiment: Experiment,
}

impl StoredConfiguration {
    pub fn find_experiment(&self, catalog: &str) -> Option<Experiment> {
        self.experiments.iter().find(|running| running.name == catalog).map(|running| running.experiment.clone())
    }
}

#[derive(Debug, Clone, FromRow)]
pub struct StoredSettings {
    pub name: String,
    #[sqlx(json)]
    pub settings: CatalogSettings,
    #[sqlx(json)]
    pub dashboard_settings: SettingsLayer,
}

impl StoredSettings {
    /// Returns the settings that apply in a process that was started with `declared`.
    pub fn resolve(&self, declared: &Settings) -> CatalogSettings {
        declared.for_catalog(&self.name, &self.settings, &self.dashboard_settings)
    }
}

/// Makes every replica load the configuration again. It locks one row for all catalogues, so commit soon after.
pub(super) async fn replace_configuration_token(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("UPDATE installation SET configuration_token = $1")
        .bind(rand::random::<i64>())
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// Returns `None` if the configuration still has `known_token`.
    pub async fn load_configuration(&self, known_token: Option<i64>) -> Result<Option<StoredConfiguration>> {
        let mut connection = self.acquire().await?;
        // The token is read first, so a change in between causes another load.
        let statement = sqlx::query_as(
            "SELECT configuration_token, id::text FROM installation WHERE configuration_token IS DISTINCT FROM $1",
        );
        let Some((token, installation_id)) = statement.bind(known_token).fetch_optional(&mut *connection).await? else {
            return Ok(connection.release(None));
        };
        let catalogs = sqlx::query_as("SELECT name, settings, dashboard_settings FROM catalogs")
            .fetch_all(&mut *connection)
            .await?;
        let statement = sqlx::query_as(
            "SELECT c.name AS catalog, k.name, to_jsonb(role) AS role, hash, created, created_by
             FROM keys k JOIN catalogs c ON c.id = k.catalog ORDER BY created",
        );
        let keys = statement.fetch_all(&mut *connection).await?;
        let statement = sqlx::query_as(
            "SELECT name, e.* FROM experiments e JOIN catalogs c ON c.id = e.catalog WHERE ended IS NULL",
        );
        let experiments = statement.fetch_all(&mut *connection).await?;
        Ok(connection.release(Some(StoredConfiguration { token, installation_id, catalogs, keys, experiments })))
    }
}
