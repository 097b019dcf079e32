use anyhow::ensure;

use super::options::{CatalogOption, build_enum_parser};
use super::terminal::open_data_output;
use crate::base::day::Day;
use crate::reports::csv::usage::UsageTable;
use crate::reports::csv::{self, export};
use crate::reports::rules;
use crate::reports::usage::{self, Interval, UsageReport};
use crate::serving::CatalogCache;
use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ExportKind {
    Sessions,
    Lists,
    Documents,
    Rules,
    Usage,
}

#[derive(clap::Args)]
pub struct ExportCommand {
    what: ExportKind,
    /// Write the whole box: staff picks, tested entries and similar titles
    #[arg(long, help_heading = "Lists")]
    with_similar: bool,
    #[command(flatten)]
    catalog: CatalogOption,
    #[command(flatten)]
    report: ReportOptions,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Usage")]
struct ReportOptions {
    /// The first day, in UTC [default: 30 days up to the last]
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<Day>,
    /// The last day [default: today]
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<Day>,
    /// What each row of the figures covers [default: day]
    #[arg(long, value_parser = build_enum_parser(Interval::named()))]
    by: Option<Interval>,
    /// The part of the report to write [default: figures]
    #[arg(long, value_parser = build_enum_parser(UsageTable::named()))]
    table: Option<UsageTable>,
}

impl ExportCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        ensure!(!self.with_similar || self.what == ExportKind::Lists, "--with-similar belongs to `export lists`");
        ensure!(
            self.report == ReportOptions::default() || self.what == ExportKind::Usage,
            "--from, --to, --by and --table belong to `export usage`"
        );
        let days = usage::resolve_period(self.report.from, self.report.to).map_err(anyhow::Error::msg)?;
        let opened = self.catalog.open(settings).await?.with_inbox_drained().await?;
        let read = || opened.store.begin_read(opened.catalog.id);
        match self.what {
            ExportKind::Sessions => export::export_sessions(read().await?, open_data_output()).await,
            ExportKind::Lists => export::export_lists(read().await?, self.with_similar, open_data_output()).await,
            ExportKind::Documents => export::export_documents(read().await?, open_data_output()).await,
            ExportKind::Rules => {
                Ok(csv::rules::write_rules(rules::list_all_rules(read().await?).await?, open_data_output())?)
            }
            ExportKind::Usage => {
                let table = self.report.table.unwrap_or(UsageTable::Figures);
                let cache = if table == UsageTable::Figures {
                    CatalogCache::default()
                } else {
                    CatalogCache::load(read().await?).await?
                };
                let usage = UsageReport::load(read().await?, &cache, days, self.report.by.unwrap_or_default()).await?;
                Ok(usage.write_table(table, open_data_output())?)
            }
        }
    }
}
