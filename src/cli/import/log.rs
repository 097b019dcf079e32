use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;

use super::CommonImportOptions;
use super::context::ImportContext;
use super::id_check::check_ids_match_records;
use crate::base::day::Day;
use crate::base::format::pluralize;
use crate::cli::file_options::UrlOptions;
use crate::cli::files::InputFiles;
use crate::import::ImportReport;
use crate::import::log::{self, FormatSelector, HostFilter, ImportedRanges, LogReader};
use crate::ingest::PeriodSource;
use crate::store::WriteTransaction;

#[derive(clap::Args)]
#[command(mut_group("UrlOptions", |group| group.required(true)))]
pub struct ImportLog {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    #[command(flatten)]
    urls: UrlOptions,
    /// The server's LogFormat or log_format [default: common, combined, W3C, Caddy's, Traefik's or HAProxy's]
    #[arg(long, value_name = "FORMAT", value_parser = log::LogFormat::new)]
    log_format: Option<log::LogFormat>,
    /// The site to take from a log that several share. Can be repeated [default: the hosts of the catalogue's origins]
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Import the views even if their ids match almost no record
    #[arg(long)]
    force: bool,
    /// The server that wrote these logs. A period is imported once for each source [default: default]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    source: Option<String>,
    /// Also import the times that the widget or events covered, as when those were only a test
    #[arg(long)]
    despite_widget: bool,
}

impl ImportLog {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: InputFiles) -> anyhow::Result<()> {
        let ImportContext { opened, secret, declared: settings, .. } = context;
        let source = PeriodSource::Log(self.source.as_deref().unwrap_or(log::DEFAULT_SOURCE));
        let mut writer = opened.store.begin_bulk_write(opened.catalog.id).await?;
        let imported = writer.load_periods(source).await?;
        let collected = if self.despite_widget { Vec::new() } else { writer.load_periods(PeriodSource::Live).await? };
        writer.roll_back().await?;
        let imported_ranges =
            ImportedRanges { source_is_named: self.source.is_some(), imported: imported.clone(), collected };
        let mut catalog_settings = opened.catalog.settings.clone();
        if settings.declares_proxies {
            catalog_settings.trusted_proxies.clone_from(&settings.trusted_proxies);
        }
        let urls = self.urls.into_record_urls().expect("clap requires one of the two");
        let mut reader = LogReader::new(
            self.log_format.map_or(FormatSelector::Detected, FormatSelector::Explicit),
            urls,
            HostFilter::new(&self.host, &opened.catalog.resolve_settings(settings)),
            catalog_settings,
            (secret, &opened.catalog.name),
            imported_ranges,
        );
        let mut report = ImportReport::new("line", true);
        files.read_each(|input| reader.read(input, &mut report))?;
        let visits = reader.finish(&mut report);
        context.report_line(&report);
        let visits = visits?;
        let write = async |writer: &mut WriteTransaction| {
            ensure!(
                writer.load_periods(source).await? == imported,
                "another import of this source finished meanwhile. Nothing was applied; run this one again"
            );
            if !self.force {
                check_ids_match_records(
                    writer,
                    &visits.batch.ids,
                    "Check ⟨preset⟩ or ⟨pattern⟩, and the ids under which the records were imported",
                )
                .await?;
            }
            writer.add_periods(source, &visits.periods).await?;
            let document_count = visits.batch.ids.len();
            let added = writer.add_baskets(visits.batch, Day::today()).await?;
            Ok(format!(
                "{} with {} of {}",
                pluralize(added.baskets, "visit"),
                pluralize(added.views, "view"),
                pluralize(document_count, "document")
            ))
        };
        context.apply(write).await
    }
}
