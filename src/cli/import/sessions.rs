use super::context::ImportContext;
use super::usage::{UsageImport, UsageOptions};
use super::{CommonImportOptions, ImportFiles};
use crate::cli::file_options::SessionFileOptions;
use crate::cli::options::build_enum_parser;
use crate::import::sessions::{SessionIdKind, SessionLayout};

#[derive(clap::Args)]
pub struct ImportSessions {
    #[command(flatten)]
    pub(super) common: CommonImportOptions,
    #[command(flatten)]
    layout: SessionFileOptions,
    #[command(flatten)]
    pub(super) usage: UsageOptions,
    /// Put this before each session id, to keep it apart from the same id in other files
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// What the session column identifies [default: a person, unless its heading names a session or a visit]
    #[arg(long, value_name = "WHAT", value_parser = build_enum_parser(SessionIdKind::named()), conflicts_with = "idle")]
    identifies: Option<SessionIdKind>,
    /// Session ids that are already stored do mean the same sessions
    #[arg(long)]
    same_sessions: bool,
}

impl ImportSessions {
    pub(super) async fn run(self, context: &ImportContext<'_>, files: ImportFiles) -> anyhow::Result<()> {
        let layout = SessionLayout { subject: self.identifies, ..self.layout.into() };
        let import = UsageImport { layout, prefix: self.prefix.unwrap_or_default(), same_sessions: self.same_sessions };
        self.usage.run(context, files, import).await
    }
}
