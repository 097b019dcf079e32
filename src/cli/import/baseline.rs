use super::CommonImportOptions;
use super::context::ImportContext;
use crate::base::format::pluralize;
use crate::base::index_vec::Idx;
use crate::cli::files::InputFiles;
use crate::cli::options::ReadOptions;
use crate::import::ImportReport;
use crate::import::baseline::BaselineRows;
use crate::store::WriteTransaction;

#[derive(clap::Args)]
pub struct ImportBaseline {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl ImportBaseline {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: InputFiles) -> anyhow::Result<()> {
        let (mut rows, mut report) = (BaselineRows::default(), ImportReport::new("row", self.reading.skip_bad_rows));
        files.read_each(|input| rows.read(input, &self.reading.to_table_options(), &mut report))?;
        context.report_reading(&report)?;
        let write = async |writer: &mut WriteTransaction| {
            let documents = writer.find_documents(&rows.ids.strings().iter().collect::<Vec<_>>()).await?;
            let lists = rows.resolve_ids(|document| documents[document.index()])?;
            writer.replace_baseline(&lists).await?;
            Ok(format!("the lists of {}, in the place of any earlier ones", pluralize(lists.len(), "record")))
        };
        context.apply(write).await
    }
}
