use std::time::Duration;

use anyhow::{Context, anyhow, ensure};

use super::options::CatalogOption;
use super::terminal::{print_line, start_spinner};
use crate::settings::{HarvestSchedules, HarvestSettings, IdExtractor, IdTemplate, Settings};
use crate::store::OpenMode;
use crate::worker::harvest::{self, HarvestMode, HarvestRequest};

#[derive(clap::Args)]
pub struct HarvestCommand {
    /// The repository's OAI-PMH address, or a harvest's name in the settings [default: each harvest in the settings]
    #[arg(value_name = "URL")]
    source: Option<String>,
    /// Take only this set. Can be repeated
    #[arg(long, value_name = "SET")]
    set: Vec<String>,
    /// The metadataPrefix to ask for [default: MARCXML if it is offered, or else oai_dc]
    #[arg(long, value_name = "PREFIX")]
    format: Option<String>,
    /// A regular expression that picks the id from each identifier [default: what follows the last colon]
    #[arg(long, value_name = "REGEX")]
    id_pattern: Option<IdExtractor>,
    /// Text to put around each id, such as 'koha-{id}'
    #[arg(long, value_name = "TEXT")]
    id_template: Option<IdTemplate>,
    /// How long to wait for each page [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Ask for every record, and withdraw those that the repository no longer lists
    #[arg(long)]
    full: bool,
    /// The same, even if that is a large part of the catalogue
    #[arg(long)]
    force: bool,
    /// Take over the records of another source: a harvest's name or address, or `file`
    #[arg(long, value_name = "SOURCE")]
    replaces: Option<String>,
    #[command(flatten)]
    catalog: CatalogOption,
}

impl HarvestCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let opened = self.catalog.open_with(settings, OpenMode::Create).await?.with_inbox_drained().await?;
        let configured = opened.catalog.resolve_settings(settings);
        let schedules = Some(configured.harvest_schedules()).filter(|schedules| !schedules.is_empty());
        let selected = self.select_harvests(schedules.unwrap_or(opened.catalog.settings.harvest_schedules()))?;

        let mode = if self.full || self.force { HarvestMode::Full } else { HarvestMode::Command };
        for (name, settings) in &selected {
            settings.validate().map_err(|error| anyhow!("the {error}"))?;
            let request =
                HarvestRequest { name: *name, settings, mode, force: self.force, replaces: self.replaces.as_deref() };
            let progress = start_spinner("harvesting");
            let outcome = harvest::run(&opened.worker, opened.catalog.id, request).await?;
            drop(progress);
            print_line(outcome);
        }
        opened.recompute_if_changed().await
    }

    /// Returns the harvests to run, with the flags applied. Each keeps its name unless `--set` makes it another source.
    fn select_harvests<'a>(
        &self,
        schedules: HarvestSchedules<'a>,
    ) -> anyhow::Result<Vec<(Option<&'a str>, HarvestSettings)>> {
        let is_selected = |&(name, settings): &(&str, &HarvestSettings)| {
            self.source.as_ref().is_none_or(|source| *source == name || *source == settings.url)
        };
        let apply = |(name, scheduled): (&'a str, &HarvestSettings)| {
            let settings = self.apply_flags(scheduled.clone());
            (settings.source().matches(&scheduled.source()).then_some(name), settings)
        };
        let selected: Vec<_> = schedules.into_iter().filter(is_selected).map(apply).collect();
        if selected.is_empty() {
            let url =
                self.source.clone().context("give the repository's address, or set the catalogue's harvest.url")?;
            return Ok(vec![(None, self.apply_flags(HarvestSettings { url, ..HarvestSettings::default() }))]);
        }
        let changes_source = !self.set.is_empty() || self.id_pattern.is_some() || self.id_template.is_some();
        ensure!(
            selected.len() == 1 || !(changes_source || self.format.is_some() || self.replaces.is_some()),
            "the catalogue has several harvests, so name the one that these flags are for"
        );
        Ok(selected)
    }

    fn apply_flags(&self, settings: HarvestSettings) -> HarvestSettings {
        HarvestSettings {
            sets: if self.set.is_empty() { settings.sets } else { self.set.clone() },
            format: self.format.clone().or(settings.format),
            id_pattern: self.id_pattern.clone().or(settings.id_pattern),
            id_template: self.id_template.clone().or(settings.id_template),
            timeout: self.timeout.unwrap_or(settings.timeout),
            ..settings
        }
    }
}
