//! Options that several commands share.

use std::sync::Arc;

use anyhow::anyhow;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;

use super::terminal::{self, print_line};
use crate::base::format::pluralize;
use crate::import::{RowCondition, RowFilter, TableOptions};
use crate::settings::{CatalogSettings, DEFAULT_CATALOG, Settings};
use crate::store::{CatalogRow, OpenMode, Store};
use crate::worker::Worker;

/// Who the audit trail names for a command.
pub const COMMAND_ACTOR: &str = "command line";

#[derive(Clone, clap::Args)]
pub struct CatalogOption {
    /// The catalogue [default: the only one, or main]
    #[arg(long, value_name = "NAME")]
    catalog: Option<String>,
}

impl CatalogOption {
    fn select_name<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> anyhow::Result<&'a str> {
        let mut names: Vec<&str> = names.into_iter().map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        let requested = self.catalog.as_deref().unwrap_or(if let [only] = names[..] { only } else { DEFAULT_CATALOG });
        let found = names.iter().copied().find(|&name| name == requested);
        found.ok_or_else(|| {
            anyhow!(
                "there is no catalogue `{requested}`. Declare it in the settings, or give --catalog one of: {}",
                names.join(", ")
            )
        })
    }

    /// Returns the catalogue's configured settings, for a command that has no database.
    pub fn select_settings<'a>(&self, settings: &'a Settings) -> anyhow::Result<&'a CatalogSettings> {
        Ok(&settings.catalogs[self.select_name(settings.catalogs.keys())?])
    }

    /// Opens a catalogue of an existing installation.
    pub async fn open(&self, settings: &Settings) -> anyhow::Result<OpenCatalog> {
        self.open_with(settings, OpenMode::Existing).await
    }

    /// Opens the catalogue with its stored settings. It is created if it is declared but not stored.
    pub async fn open_with(&self, settings: &Settings, mode: OpenMode) -> anyhow::Result<OpenCatalog> {
        let store = Store::open(settings, mode).await?;
        let stored = store.list_catalog_names().await?;
        // The implicit default catalogue must not be created beside stored ones.
        let declared = settings.catalogs.keys().filter(|_| settings.declares_catalogs || stored.is_empty());
        // A catalogue that the settings no longer declare must be named explicitly.
        let undeclared = stored.iter().filter(|_| self.catalog.is_some() || !settings.declares_catalogs);
        let name = self.select_name(undeclared.chain(declared))?;
        tracing::info!("catalogue: {name}");
        let catalog =
            store.ensure_catalog(name, settings.catalogs.get(name).unwrap_or(&CatalogSettings::default())).await?;
        if settings.declares_catalogs && !catalog.settings.diff(&catalog.resolve_settings(settings)).is_empty() {
            tracing::warn!(
                "using the settings stored for `{name}`, which differ from yours. \
                 Starting `serve` or `worker` stores yours"
            );
        }
        Ok(OpenCatalog { worker: Worker::new(store.clone(), Arc::default()), store, catalog })
    }
}

pub struct OpenCatalog {
    pub store: Store,
    pub catalog: CatalogRow,
    pub worker: Worker,
}

impl OpenCatalog {
    /// Moves everything that a server has acknowledged into the baskets.
    pub async fn with_inbox_drained(self) -> anyhow::Result<Self> {
        self.worker.drain_inbox(self.catalog.id).await?;
        Ok(self)
    }

    pub async fn recompute_if_changed(&self) -> anyhow::Result<()> {
        if self.store.load_status(self.catalog.id).await?.has_changes {
            return self.recompute().await;
        }
        print_line("Nothing has changed, so the lists stay as they are.");
        Ok(())
    }

    pub async fn recompute(&self) -> anyhow::Result<()> {
        let spinner = terminal::start_spinner("computing lists");
        self.worker.recompute(self.catalog.id).await?;
        drop(spinner);
        let mut reader = self.store.begin_read(self.catalog.id).await?;
        if let Some(run) = reader.load_recompute_runs().await?.first() {
            let summary = &run.report.summary;
            let (lists, documents, baskets) = (
                pluralize(summary.lists, "list"),
                pluralize(summary.documents_viewed, "document"),
                pluralize(summary.baskets, "session"),
            );
            print_line(format!("Pass: {lists} for {documents} viewed in {baskets}, in {:.2} s.", run.seconds));
        }
        Ok(reader.finish().await.map(drop)?)
    }
}

#[derive(clap::Args)]
pub struct ReadOptions {
    /// The text encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Count bad rows and pass over them, instead of stopping at the first
    #[arg(long)]
    pub skip_bad_rows: bool,
    /// Take only the rows of a table with this value, as in 'branch=EAST' or 'type!=staff'. Can be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<RowCondition>,
}

impl ReadOptions {
    pub fn to_table_options(&self) -> TableOptions {
        TableOptions { encoding: self.encoding, filters: RowFilter::from_conditions(&self.conditions) }
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes()).ok_or("not a known encoding; try windows-1252, latin1, utf-16le or shift_jis")
}

/// Returns a clap parser that accepts the names in `named`.
pub fn build_enum_parser<T: Copy + Send + Sync + 'static>(
    named: impl Into<Vec<(&'static str, T)>>,
) -> impl TypedValueParser<Value = T> {
    let named = named.into();
    PossibleValuesParser::new(named.iter().map(|&(name, _)| name)).map(move |input| {
        named.iter().find(|(name, _)| name.eq_ignore_ascii_case(&input)).expect("clap has checked the name").1
    })
}
