//! The schema: its tables, its version and its migrations.

use anyhow::{Context, bail, ensure};
use sqlx::PgConnection;
use sqlx::migrate::{MigrateError, Migrator};

use super::{Result, upgrade};

static MIGRATOR: Migrator = sqlx::migrate!();

/// The tables that have a column `catalog`.
pub(super) const CATALOG_TABLES: [&str; 30] = [
    "inbox",
    "documents",
    "records",
    "baskets",
    "recent_baskets",
    "pass_requests",
    "passes",
    "blocks",
    "daily_totals",
    "votes",
    "periods",
    "open_visits",
    "ledger",
    "rules",
    "set_aside",
    "past_steps",
    "job_failures",
    "settings_changes",
    "processes",
    "harvests",
    "imported_views",
    "loan_days",
    "keys",
    "audit",
    "imports",
    "uploads",
    "experiments",
    "box_clicks",
    "baseline_lists",
    "quality",
];

/// Fails if the server is too old, or its encoding cannot hold every id.
pub(super) async fn check_server(connection: &mut PgConnection) -> anyhow::Result<()> {
    let version = connection.server_version_num().unwrap_or(u32::MAX);
    ensure!(version >= 140_000, "the database server is PostgreSQL {}, and 14 or later is needed", version / 10_000);
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(connection).await?;
    ensure!(
        matches!(encoding.as_str(), "UTF8" | "SQL_ASCII"),
        "the database's encoding is {encoding}, which cannot hold every id. Create it with ENCODING 'UTF8'"
    );
    Ok(())
}

/// Returns the last migration that was applied, or `None` if the database holds no installation.
pub(super) async fn load_version(connection: &mut PgConnection) -> Result<Option<i64>> {
    let exists = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(None);
    }
    Ok(sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await?)
}

/// Fails if `version` is from a later release.
pub(super) fn check_version(version: i64) -> anyhow::Result<()> {
    ensure!(MIGRATOR.version_exists(version), describe_newer_schema(version));
    Ok(())
}

fn describe_newer_schema(version: i64) -> String {
    format!(
        "the data has schema version {version}, which is newer than this binary. \
         Upgrade alsoviewed, or restore a backup made before the upgrade"
    )
}

/// Applies the migrations up to `target_version`, or else all of them and the format upgrade.
pub(super) async fn migrate(connection: &mut PgConnection, target_version: Option<i64>) -> anyhow::Result<()> {
    match MIGRATOR.run_to(target_version.unwrap_or(i64::MAX), &mut *connection).await {
        Err(MigrateError::VersionMissing(version)) => bail!(describe_newer_schema(version)),
        result => result.context("cannot migrate the database")?,
    }
    if target_version.is_none() {
        upgrade::convert_formats(connection).await.context("cannot convert the stored formats")?;
    }
    Ok(())
}
