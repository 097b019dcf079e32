use super::CommonImportOptions;
use super::context::ImportContext;
use crate::base::day::Day;
use crate::base::format::pluralize;
use crate::catalog::{RuleAudit, WorkIndex};
use crate::cli::files::InputFiles;
use crate::cli::options::ReadOptions;
use crate::import::{ImportReport, dates, rules};
use crate::settings::ADMIN_NAME;
use crate::store::WriteTransaction;

#[derive(clap::Args)]
pub struct ImportRules {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    /// How dates are written, such as "%d/%m/%Y" [default: any usual spelling]
    #[arg(long, value_name = "FORMAT", value_parser = dates::DateFormat::new)]
    date_format: Option<dates::DateFormat>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl ImportRules {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: InputFiles) -> anyhow::Result<()> {
        let mut report = ImportReport::new("row", self.reading.skip_bad_rows);
        let key_name = if context.upload.is_some() { context.actor } else { ADMIN_NAME }.into();
        let default_audit = RuleAudit { note: String::new(), day: Day::today(), key_name };
        let changes = files.read_each(|input| {
            rules::read_rules(
                input,
                &self.reading.to_table_options(),
                self.date_format.clone(),
                &default_audit,
                &mut report,
            )
        })?;
        context.report_reading(&report)?;
        // A file only adds rules, so edition groups are irrelevant.
        let write = async |writer: &mut WriteTransaction| {
            Ok(pluralize(
                writer.change_rules(&changes.concat(), WorkIndex::from_representative).await?.len(),
                "new or changed rule",
            ))
        };
        context.apply(write).await
    }
}
