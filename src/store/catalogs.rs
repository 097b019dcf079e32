use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::{Error, ReadTransaction, Result, Store, WriteTransaction};
use crate::base::day::Day;
use crate::settings::{CatalogSettings, Settings, SettingsLayer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct CatalogId(pub(super) i32);

/// A catalogue's version. After a database rollback `number` is reused, but the random `token` is not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromRow)]
pub struct CatalogVersion {
    #[sqlx(rename = "step")]
    pub(super) number: i64,
    pub(super) token: i64,
}

impl CatalogVersion {
    pub(super) fn next(self) -> Self {
        Self { number: self.number + 1, token: rand::random() }
    }

    /// Whether this version is the current one of `catalog` or an ancestor of it.
    pub(super) async fn is_in_history(self, connection: &mut PgConnection, catalog: CatalogId) -> Result<bool> {
        let statement = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM catalogs WHERE id = $1 AND step = $2 AND token = $3)
                 OR EXISTS (SELECT FROM past_steps WHERE catalog = $1 AND step = $2 AND token = $3)",
        );
        Ok(statement.bind(catalog).bind(self.number).bind(self.token).fetch_one(connection).await?)
    }
}

/// Announces that retention is about to delete many baskets at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetentionNotice {
    pub given: DateTime<Utc>,
    /// The last day whose baskets will be deleted.
    pub through: Day,
    pub baskets: i64,
}

/// A row of `catalogs`, whose columns the migrations describe.
#[derive(Debug, Clone, FromRow)]
pub struct CatalogRow {
    pub id: CatalogId,
    pub name: String,
    #[sqlx(json)]
    pub settings: CatalogSettings,
    #[sqlx(json)]
    pub dashboard_settings: SettingsLayer,
    #[sqlx(rename = "documents", try_from = "i32")]
    pub document_count: usize,
    #[sqlx(flatten)]
    pub version: CatalogVersion,
    pub revision: i64,
    pub baskets_revision: i64,
    pub records_revision: i64,
    pub content_revision: i64,
    pub settings_revision: i64,
    pub purge_revision: i64,
    #[sqlx(rename = "rules_step")]
    pub rules_version: i64,
    pub has_people: bool,
    #[sqlx(rename = "complete")]
    pub is_complete: bool,
    pub erasures: i64,
    #[sqlx(rename = "first_load")]
    pub first_load_day: Option<Day>,
    #[sqlx(json(nullable))]
    pub retention_notice: Option<RetentionNotice>,
}

impl CatalogRow {
    /// Returns the settings that apply in a process that was started with `declared`.
    pub fn resolve_settings(&self, declared: &Settings) -> CatalogSettings {
        declared.for_catalog(&self.name, &self.settings, &self.dashboard_settings)
    }
}

pub(super) async fn load_catalog(connection: &mut PgConnection, id: CatalogId) -> Result<CatalogRow> {
    let row = sqlx::query_as("SELECT * FROM catalogs WHERE id = $1").bind(id).fetch_optional(connection).await?;
    row.ok_or(Error::CatalogDeleted)
}

impl Store {
    /// Creates the catalogue `name` with `settings`, unless it exists. Returns its stored row.
    pub async fn ensure_catalog(&self, name: &str, settings: &CatalogSettings) -> Result<CatalogRow> {
        let mut connection = self.acquire().await?;
        let insert = sqlx::query(
            "INSERT INTO catalogs (name, settings) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM catalogs WHERE name = $1)
             ON CONFLICT (name) DO NOTHING",
        );
        insert.bind(name).bind(Json(settings)).execute(&mut *connection).await?;
        let row =
            sqlx::query_as("SELECT * FROM catalogs WHERE name = $1").bind(name).fetch_one(&mut *connection).await?;
        Ok(connection.release(row))
    }

    pub async fn list_catalog_names(&self) -> Result<Vec<String>> {
        let mut connection = self.acquire().await?;
        let names = sqlx::query_scalar("SELECT name FROM catalogs").fetch_all(&mut *connection).await?;
        Ok(connection.release(names))
    }

    pub async fn load_catalog(&self, id: CatalogId) -> Result<CatalogRow> {
        let mut connection = self.acquire().await?;
        let row = load_catalog(&mut connection, id).await?;
        Ok(connection.release(row))
    }
}

impl ReadTransaction {
    /// Lists the other catalogues that no process serves.
    pub async fn list_idle_catalogs(&mut self) -> Result<Vec<String>> {
        let statement = sqlx::query_scalar(concat!(
            "SELECT name FROM catalogs WHERE id <> $1 AND NOT EXISTS (SELECT FROM processes WHERE catalog = id AND ",
            is_process_alive!(),
            ") ORDER BY name"
        ));
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }

    /// Whether `version` is the catalogue's current version or an ancestor of it.
    pub async fn is_descendant_of(&mut self, version: CatalogVersion) -> Result<bool> {
        version.is_in_history(&mut self.connection, self.catalog.id).await
    }
}

impl WriteTransaction {
    /// Whether `version` is the catalogue's current version or an ancestor of it.
    pub async fn is_descendant_of(&mut self, version: CatalogVersion) -> Result<bool> {
        version.is_in_history(&mut self.connection, self.catalog.id).await
    }

    pub async fn set_retention_notice(&mut self, notice: Option<RetentionNotice>) -> Result<()> {
        if std::mem::replace(&mut self.catalog.retention_notice, notice) != notice {
            let statement = sqlx::query("UPDATE catalogs SET retention_notice = $2 WHERE id = $1");
            statement.bind(self.catalog.id).bind(notice.map(Json)).execute(&mut *self.connection).await?;
        }
        Ok(())
    }
}
