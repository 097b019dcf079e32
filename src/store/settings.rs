//! The stored settings, their change history, and the settings of running processes.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::configuration::replace_configuration_token;
use super::{AuditId, CatalogId, ReadTransaction, Result, Store, StoredSettings, WriteTransaction};
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::settings::{CatalogSettings, LockedSettings, SettingDifference, Settings, SettingsLayer};

const MAX_LISTED_CHANGES: i64 = 10;

#[derive(Debug, Serialize, FromRow, ToSchema)]
pub struct SettingsChange {
    pub at: DateTime<Utc>,
    /// The key, or else the command, machine and process that stored them.
    pub process: String,
    #[sqlx(json)]
    pub differences: Vec<SettingDifference>,
}

#[derive(Debug, FromRow)]
pub struct RunningProcess {
    pub process: String,
    #[sqlx(json)]
    pub settings: CatalogSettings,
    #[sqlx(json)]
    pub locked_settings: LockedSettings,
}

impl WriteTransaction {
    /// Stores `settings`. Returns the audit entry of their differences from the previous ones, if there are any.
    pub async fn set_settings(&mut self, settings: &CatalogSettings, actor: &str) -> Result<Option<AuditId>> {
        let differences = self.catalog.settings.diff(settings);
        if differences.is_empty() {
            return Ok(None);
        }
        (self.catalog.settings, self.catalog.settings_revision) = (settings.clone(), self.revision);
        let statement = sqlx::query(
            "WITH changed AS (UPDATE catalogs SET settings = $4 WHERE id = $1)
             INSERT INTO settings_changes (catalog, at, process, differences) VALUES ($1, now(), $2, $3)",
        );
        let statement = statement.bind(self.catalog.id).bind(actor).bind(Json(&differences)).bind(Json(settings));
        statement.execute(&mut *self.connection).await?;
        replace_configuration_token(&mut self.connection).await?;
        let summary =
            format!("Changed {}.", differences.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "));
        self.add_audit_events(actor, &[AuditEvent::new(AuditAction::Settings, summary)]).await
    }

    /// Like [`Self::set_settings`], for `settings` that result from `patch` of the dashboard's layer.
    pub async fn patch_settings(
        &mut self,
        patch: &SettingsLayer,
        settings: &CatalogSettings,
        actor: &str,
    ) -> Result<Option<AuditId>> {
        self.catalog.dashboard_settings.merge(patch);
        // The processes that agree with the stored settings follow this change, so they must not seem to disagree.
        let statement = sqlx::query(
            "WITH following AS (UPDATE processes SET settings = $3
                                WHERE catalog = $1 AND settings = (SELECT settings FROM catalogs WHERE id = $1))
             UPDATE catalogs SET dashboard_settings = $2, settings = $3 WHERE id = $1",
        );
        let statement =
            statement.bind(self.catalog.id).bind(Json(&self.catalog.dashboard_settings)).bind(Json(settings));
        statement.execute(&mut *self.connection).await?;
        replace_configuration_token(&mut self.connection).await?;
        self.set_settings(settings, actor).await
    }

    pub async fn load_running_processes(&mut self) -> Result<Vec<RunningProcess>> {
        load_running_processes(&mut self.connection, self.catalog.id).await
    }
}

impl ReadTransaction {
    /// Loads the latest changes, newest first.
    pub async fn load_settings_changes(&mut self) -> Result<Vec<SettingsChange>> {
        let statement = sqlx::query_as("SELECT * FROM settings_changes WHERE catalog = $1 ORDER BY at DESC LIMIT $2");
        Ok(statement.bind(self.catalog.id).bind(MAX_LISTED_CHANGES).fetch_all(&mut *self.connection).await?)
    }

    pub async fn load_running_processes(&mut self) -> Result<Vec<RunningProcess>> {
        load_running_processes(&mut self.connection, self.catalog.id).await
    }
}

async fn load_running_processes(connection: &mut PgConnection, catalog: CatalogId) -> Result<Vec<RunningProcess>> {
    let statement = sqlx::query_as(concat!(
        "SELECT * FROM processes WHERE catalog = $1 AND ",
        is_process_alive!(),
        " ORDER BY process"
    ));
    Ok(statement.bind(catalog).fetch_all(connection).await?)
}

impl Store {
    /// Records that `process`, which was started with `declared`, serves `catalogs`. An empty list deregisters it.
    pub async fn record_heartbeat(&self, process: &str, declared: &Settings, catalogs: &[String]) -> Result<()> {
        #[derive(FromRow)]
        struct SettingsRow {
            #[sqlx(flatten)]
            stored: StoredSettings,
            as_written: serde_json::Value,
        }
        let mut connection = self.acquire().await?;
        let statement = sqlx::query_as(
            "SELECT name, settings, dashboard_settings, settings AS as_written FROM catalogs WHERE name = ANY($1)",
        );
        let rows: Vec<SettingsRow> = statement.bind(catalogs).fetch_all(&mut *connection).await?;
        let to_columns = |SettingsRow { stored, as_written }| {
            // Equal settings are copied from the catalogue's stored JSON, so that SQL can compare the two. An earlier
            // release may have stored them without newer keys.
            let (effective, locked) = (stored.resolve(declared), Json(declared.locked_for(&stored.name)));
            (
                stored.name,
                if effective.diff(&stored.settings).is_empty() { as_written } else { effective.to_json() },
                locked,
            )
        };
        let (names, settings, locked): (Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().map(to_columns).collect();
        let delete =
            sqlx::query(concat!("DELETE FROM processes WHERE (process = $1 AND $2) OR NOT ", is_process_alive!()));
        delete.bind(process).bind(catalogs.is_empty()).execute(&mut *connection).await?;
        let upsert = sqlx::query(
            "INSERT INTO processes (catalog, process, seen, settings, locked_settings)
             SELECT id, $1, now(), new.settings, locked
             FROM unnest($2::text[], $3::jsonb[], $4::jsonb[]) AS new (name, settings, locked) JOIN catalogs USING (name)
             ON CONFLICT (catalog, process) DO UPDATE SET seen = now(), settings = excluded.settings, locked_settings = excluded.locked_settings",
        );
        upsert.bind(process).bind(names).bind(settings).bind(locked).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}
