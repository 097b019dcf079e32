//! Maintenance commands for stored data.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use chrono::NaiveDate;

use super::options::{COMMAND_ACTOR, CatalogOption};
use super::terminal::print_line;
use crate::base::format::pluralize;
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::embedded::EmbeddedServer;
use crate::settings::Settings;
use crate::store::{self, OpenMode, Store};

#[derive(clap::Args)]
pub struct PurgeCommand {
    #[command(flatten)]
    scope: PurgeScopeOptions,
    /// Also delete the sessions that have views both inside and outside these days
    #[arg(long)]
    overlapping: bool,
    /// Also delete the undated sessions that were imported on these days
    #[arg(long)]
    undated: bool,
    /// Report what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    catalog: CatalogOption,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct PurgeScopeOptions {
    /// The first day to delete, in UTC
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<NaiveDate>,
    /// The last day to delete, in UTC
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<NaiveDate>,
    /// Delete only this document's views. Its record stays, if it has one
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    document: Option<String>,
}

impl PurgeCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let mut scope = store::PurgeScope {
            includes_overlapping: self.overlapping,
            includes_undated: self.undated,
            ..store::PurgeScope::ALL
        };
        (scope.from, scope.to) =
            (self.scope.from.map_or(scope.from, Into::into), self.scope.to.map_or(scope.to, Into::into));
        ensure!(scope.from <= scope.to, "--from {} is after --to {}", scope.from, scope.to);
        let opened = self.catalog.open(settings).await?.with_inbox_drained().await?;
        let mut writer = opened.store.begin_bulk_write(opened.catalog.id).await?;
        if let Some(id) = &self.scope.document {
            let document = writer.find_documents(&[id]).await?[0];
            scope.document = Some(
                document.with_context(|| format!("the catalogue `{}` has no document `{id}`", opened.catalog.name))?,
            );
        }
        let purged = writer.purge(scope).await?;
        if purged.kept_overlapping > 0 {
            print_line(format!(
                "Kept {} with views on other days too. --overlapping deletes those whole.",
                pluralize(purged.kept_overlapping, "session")
            ));
        }
        if purged.kept_undated > 0 {
            print_line(format!(
                "Kept {}. --undated deletes those that were imported on these days.",
                pluralize(purged.kept_undated, "undated session")
            ));
        }
        let amounts = format!("{} and {}", pluralize(purged.views, "view"), pluralize(purged.baskets, "whole session"));
        if self.dry_run {
            writer.roll_back().await?;
            print_line(format!("Dry run, so nothing was deleted. It would delete {amounts}."));
            return Ok(());
        }
        let summary = format!("Deleted {amounts}.");
        writer.add_audit_events(COMMAND_ACTOR, &[AuditEvent::new(AuditAction::Purge, summary.clone())]).await?;
        writer.commit().await?;
        print_line(summary);
        opened.recompute().await
    }
}

/// With a mistyped data directory, these must fail rather than read a new, empty database.
const READ_ONLY_PROGRAMS: [&str; 5] = ["pg_dump", "pg_dumpall", "pg_basebackup", "pg_amcheck", "pg_isready"];

#[derive(clap::Args)]
pub struct DatabaseCommand {
    /// The program. PostgreSQL's own are taken from the server's version
    program: PathBuf,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl DatabaseCommand {
    /// Does not migrate, so that a dump can be restored into a new data directory.
    pub async fn run(self, settings: &Settings) -> anyhow::Result<ExitCode> {
        ensure!(
            settings.database_url.is_none(),
            "DATABASE_URL is set, so there is no embedded database. Give that URL to the program itself"
        );
        let only_reads =
            self.program.file_name().is_some_and(|name| READ_ONLY_PROGRAMS.iter().any(|&program| name == program));
        let _store = if only_reads { Some(Store::open_unmigrated(settings, OpenMode::Existing).await?) } else { None };
        let embedded = EmbeddedServer::attach(settings).await?;
        let status = embedded.build_client_command(&self.program).args(self.arguments).status();
        let status = status.with_context(|| format!("cannot run {}", self.program.display()))?;
        Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }
}

pub async fn mark_incomplete(settings: &Settings, catalog: CatalogOption) -> anyhow::Result<()> {
    let opened = catalog.open(settings).await?;
    let mut writer = opened.store.begin_bulk_write(opened.catalog.id).await?;
    writer.set_complete(false).await?;
    writer.commit().await?;
    print_line(
        "The catalogue is not marked as complete, so ids without a record may be shown. Withdrawn records stay withdrawn.",
    );
    opened.recompute_if_changed().await
}

pub async fn delete_catalog(settings: &Settings, name: &str) -> anyhow::Result<()> {
    let store = Store::open(settings, OpenMode::Existing).await?;
    let statuses = store.load_statuses().await?;
    let status = statuses
        .iter()
        .find(|status| status.name == name)
        .with_context(|| format!("there is no catalogue `{name}`"))?;
    let mut writer = store.begin_bulk_write(status.id).await?;
    if let Some(running) = writer.load_running_processes().await?.first() {
        bail!("{} still serves it. Take the catalogue out of its settings and restart it first", running.process);
    }
    writer.delete_catalog().await?;
    print_line(format!("Deleted the catalogue `{name}` with its sessions, records and figures."));
    Ok(())
}

pub async fn adopt_secret(settings: &Settings) -> anyhow::Result<()> {
    Store::open(settings, OpenMode::Existing).await?.adopt_secret(&settings.load_secret()?).await?;
    let message = "The installation now uses this secret, and every basket is kept. \
        Restart any process that has the old one.\n\
                   Session ids from before will not be matched, so do not import the same sessions files again.";
    print_line(message);
    Ok(())
}
