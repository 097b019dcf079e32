//! The steps that `import sessions` and `import loans` share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use chrono::Utc;

use super::ImportFiles;
use super::context::ImportContext;
use super::id_check::check_ids_match_records;
use crate::base::day::Day;
use crate::base::format::{format_number, pluralize};
use crate::cli::file_options::{DocumentFileOptions, IdOptions};
use crate::cli::files::InputFiles;
use crate::cli::options::ReadOptions;
use crate::import::ImportReport;
use crate::import::items::ItemMap;
use crate::import::sessions::{RecordIdOptions, SessionKeys, SessionLayout, SessionRows, StoredState, UsageKind};
use crate::ingest::{BatchKind, ContributorHasher, SessionHasher};
use crate::settings::CatalogSettings;
use crate::store::{self, WriteTransaction};

const ID_REMEDY: &str = "If they are barcodes, give ⟨items⟩ an export of the catalogue with its copies. \
    If one id is a part of the other, ⟨id_pattern⟩ and ⟨id_template⟩ reshape it";

#[derive(clap::Args)]
#[group(skip)]
pub struct UsageOptions {
    /// The catalogue's export with its copies, as MARC or a table, to find the record of each barcode. Can be repeated
    #[arg(long, value_name = "FILE")]
    pub(super) items: Vec<PathBuf>,
    #[command(flatten)]
    ids: IdOptions,
    /// Import the rows even if their ids match almost no record
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: ReadOptions,
}

pub struct UsageImport {
    pub layout: SessionLayout,
    pub prefix: String,
    /// Session ids that are stored already mean the same sessions.
    pub same_sessions: bool,
}

impl UsageOptions {
    pub(super) async fn run(
        &self,
        context: &ImportContext<'_>,
        ImportFiles { main: files, items }: ImportFiles,
        import: UsageImport,
    ) -> anyhow::Result<()> {
        let UsageImport { mut layout, prefix, same_sessions } = import;
        let ImportContext { opened, secret, .. } = context;
        let (name, catalog) = (&opened.catalog.name, &opened.catalog.settings);
        // Loans come from the system that exports the records. Sessions come from pages, whose ids need no change.
        let defaults = (layout.kind == UsageKind::Loans).then_some(&catalog.records);
        layout.record_ids = RecordIdOptions {
            pattern: self.ids.id_pattern.clone().or_else(|| defaults?.id_pattern.clone()),
            template: self.ids.id_template.clone().or_else(|| defaults?.id_template.clone()),
            items: (!items.is_empty()).then(|| self.read_items(items, catalog)).transpose()?.map(Arc::new),
        };
        layout.max_time = Some(Utc::now().timestamp() as u32 + 86_400);
        let (options, mut report) =
            (self.reading.to_table_options(), ImportReport::new("row", self.reading.skip_bad_rows));
        let files = files.read_each(|input| SessionRows::read(input, &options, &layout, &mut report))?;
        context.report_reading(&report)?;

        let keys = SessionKeys {
            sessions: SessionHasher::new(secret, name),
            contributors: ContributorHasher::new(secret, name),
            prefix,
        };
        let write = async |writer: &mut WriteTransaction| {
            let (mut baskets, mut views, mut reused, mut imported_row_count, mut has_histories) = (0, 0, 0, 0, false);
            for file in files {
                if !self.force {
                    check_ids_match_records(writer, &file.ids, ID_REMEDY).await?;
                }
                let stored = load_stored_state(writer, &file).await?;
                let prepared = file.prepare(&keys, &stored);
                has_histories |= prepared.batch.kind != BatchKind::Sessions;
                let added = writer.add_baskets(prepared.batch, Day::today()).await?;
                writer.add_imported_views(&prepared.fingerprints).await?;
                if let Some(reuse) = prepared.reuse.filter(|_| !same_sessions) {
                    reuse.check(&added, Day::today())?;
                }
                (baskets, views, reused) = (baskets + added.baskets, views + added.views, reused + added.reused);
                imported_row_count += prepared.imported_row_count as u64;
            }
            if has_histories {
                context.report_line(format!(
                    "These are people's histories, so nothing that is stored leads back to a person. {} had been imported before.",
                    pluralize(imported_row_count, "row")
                ));
            }
            Ok(match layout.kind {
                UsageKind::Views => {
                    let (views, sessions) = (pluralize(views, "new view"), pluralize(baskets, "new session"));
                    format!("{views} and {sessions} ({} already known)", format_number(reused))
                }
                UsageKind::Loans => {
                    let loans = pluralize(report.used_count() - imported_row_count, "new loan");
                    format!("{loans} of {}", pluralize(baskets + reused, "borrower"))
                }
            })
        };
        context.apply(write).await
    }

    fn read_items(&self, files: InputFiles, catalog: &CatalogSettings) -> anyhow::Result<ItemMap> {
        let mut reader = DocumentFileOptions::from(self.ids.clone()).into_reader(catalog, &self.reading);
        // The conditions are for the other files.
        reader.table.filters.clear();
        reader.items = Some(ItemMap::default());
        files.read_each(|input| reader.read(input, &mut drop))?;
        let items = reader.items.unwrap_or_default();
        ensure!(
            !items.is_empty(),
            "⟨items⟩ holds no barcode. Export the records with their copies, or as a table with document_id and barcode"
        );
        Ok(items)
    }
}

async fn load_stored_state(writer: &mut WriteTransaction, file: &SessionRows) -> store::Result<StoredState> {
    let mut stored =
        StoredState { fingerprints: writer.load_imported_views(&file.days()).await?, ..StoredState::default() };
    if file.has_undated_people() {
        stored.undated_histories = writer.load_undated_histories().await?;
        stored.catalog_indexes = writer.find_documents(&file.ids.iter().collect::<Vec<_>>()).await?.into();
    }
    Ok(stored)
}
