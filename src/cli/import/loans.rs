use super::context::ImportContext;
use super::usage::{UsageImport, UsageOptions};
use super::{CommonImportOptions, ImportFiles};
use crate::cli::file_options::UsageColumnOptions;
use crate::import::sessions::{SessionLayout, UsageKind};

#[derive(clap::Args)]
pub struct ImportLoans {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    /// The column that identifies a borrower [default: any usual name]
    #[arg(long, value_name = "NAME")]
    borrower_column: Option<String>,
    #[command(flatten)]
    columns: UsageColumnOptions,
    #[command(flatten)]
    pub(super) usage: UsageOptions,
}

impl ImportLoans {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: ImportFiles) -> anyhow::Result<()> {
        let layout =
            SessionLayout { kind: UsageKind::Loans, session_column: self.borrower_column, ..self.columns.into() };
        self.usage.run(context, files, UsageImport { layout, prefix: String::new(), same_sessions: false }).await
    }
}
