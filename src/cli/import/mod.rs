//! `import`: the options and steps that its subcommands share.

mod baseline;
mod context;
mod documents;
mod id_check;
mod loans;
mod log;
mod renumber;
mod rules;
mod sessions;
mod upload;
mod usage;

use std::path::PathBuf;

use baseline::ImportBaseline;
use documents::ImportDocuments;
use loans::ImportLoans;
use log::ImportLog;
pub use renumber::RenumberCommand;
use rules::ImportRules;
use sessions::ImportSessions;
use tracing::Instrument;

pub use upload::run_upload_child;

use self::context::ImportContext;
use super::files::InputFiles;
use super::options::{COMMAND_ACTOR, CatalogOption};
use crate::embedded;
use crate::import::ImportKind;
use crate::settings::Settings;
use crate::store::OpenMode;

#[derive(clap::Subcommand)]
pub enum ImportCommand {
    /// A table with session_id, document_id and perhaps timestamp, or Matomo's visit log
    Sessions(ImportSessions),
    /// A table of loans, as Koha, Alma, Sierra, FOLIO or Evergreen export them
    Loans(ImportLoans),
    /// Access logs of Apache, nginx, IIS, Caddy, Traefik, HAProxy or EZproxy
    Log(Box<ImportLog>),
    /// Records from a table, MARC21, UNIMARC, MARCXML or Dublin Core
    Documents(ImportDocuments),
    /// Blocks and picks, as `export rules` writes them
    Rules(ImportRules),
    /// Another recommender's lists as document_id and recommended_id, for the dashboard's page Quality
    Baseline(ImportBaseline),
}

#[derive(Clone, clap::Args)]
struct CommonImportOptions {
    /// Files, which may be compressed or packed, or - for standard input. A table is CSV, JSON or .xlsx
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    catalog: CatalogOption,
    /// Report what would happen, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave the lists to the next pass, as when more imports follow
    #[arg(long)]
    no_pass: bool,
}

struct ImportFiles {
    main: InputFiles,
    /// Exports with copies, for finding the record of each barcode.
    items: InputFiles,
}

impl ImportCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let (common, item_paths) = match &self {
            Self::Sessions(import) => (&import.common, &import.usage.items[..]),
            Self::Loans(import) => (&import.common, &import.usage.items[..]),
            Self::Rules(import) => (&import.common, &[][..]),
            Self::Baseline(import) => (&import.common, &[][..]),
            Self::Log(import) => (&import.common, &[][..]),
            Self::Documents(import) => (&import.common, &[][..]),
        };
        let (common, kind, items) = (common.clone(), self.kind(), InputFiles::open(item_paths)?);
        let import = async |context: &ImportContext<'_>, main| self.import(context, ImportFiles { main, items }).await;
        // A dry run only reads, so it must not leave an installation behind.
        if common.dry_run && settings.database_url.is_none() && !embedded::has_cluster(&settings.data_dir)? {
            tracing::warn!(
                "there is no installation in {}, so the dry run uses an empty one",
                settings.data_dir.display()
            );
            let directory = tempfile::TempDir::with_prefix("alsoviewed-")?;
            return common.run(kind, &Settings { data_dir: directory.path().into(), ..settings.clone() }, import).await;
        }
        common.run(kind, settings, import).await
    }

    fn kind(&self) -> ImportKind {
        match self {
            Self::Sessions(_) => ImportKind::Sessions,
            Self::Loans(_) => ImportKind::Loans,
            Self::Rules(_) => ImportKind::Rules,
            Self::Baseline(_) => ImportKind::Baseline,
            Self::Log(_) => ImportKind::Log,
            Self::Documents(_) => ImportKind::Documents,
        }
    }

    async fn import(self, context: &ImportContext<'_>, files: ImportFiles) -> anyhow::Result<()> {
        match self {
            Self::Sessions(import) => import.run(context, files).await,
            Self::Loans(import) => import.run(context, files).await,
            Self::Rules(import) => import.run(context, files.main).await,
            Self::Baseline(import) => import.run(context, files.main).await,
            Self::Log(import) => import.run(context, files.main).await,
            Self::Documents(import) => import.run(context, files.main).await,
        }
    }
}

impl CommonImportOptions {
    /// Opens the files and the catalogue, runs `import`, and recomputes the lists if necessary.
    async fn run(
        &self,
        kind: ImportKind,
        settings: &Settings,
        import: impl AsyncFnOnce(&ImportContext, InputFiles) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let files = InputFiles::open(&self.files)?;
        let mode = if kind == ImportKind::Renumber { OpenMode::Existing } else { OpenMode::Create };
        let secret = settings.load_secret()?;
        let opened = self.catalog.open_with(settings, mode).await?.with_inbox_drained().await?;
        opened.store.check_secret(&secret).await?;
        let context = ImportContext {
            declared: settings,
            opened: &opened,
            secret: &secret,
            is_dry_run: self.dry_run,
            kind,
            actor: COMMAND_ACTOR,
            file_names: files.list_names(),
            upload: None,
        };
        import(&context, files).instrument(tracing::debug_span!("import", kind = kind.name())).await?;
        // Rules and baselines need no recomputation.
        if self.dry_run || self.no_pass || matches!(kind, ImportKind::Rules | ImportKind::Baseline) {
            Ok(())
        } else {
            opened.recompute_if_changed().await
        }
    }
}
