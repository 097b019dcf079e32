//! What every import needs from its front end, which is a command or an upload.

use anyhow::ensure;
use parking_lot::Mutex;

use crate::base::secret::Credential;
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::cli::options::OpenCatalog;
use crate::cli::terminal::{print_line, start_spinner};
use crate::import::{ImportKind, ImportReport};
use crate::settings::Settings;
use crate::store::{ImportId, NewImport, WriteTransaction};

pub struct ImportContext<'a> {
    /// This process's own settings.
    pub declared: &'a Settings,
    pub opened: &'a OpenCatalog,
    pub secret: &'a Credential,
    pub is_dry_run: bool,
    pub kind: ImportKind,
    /// Who the audit trail names.
    pub actor: &'a str,
    pub file_names: Vec<String>,
    pub upload: Option<UploadOutput>,
}

pub struct UploadOutput {
    pub id: ImportId,
    /// What a command would print.
    pub lines: Mutex<Vec<String>>,
}

impl ImportContext<'_> {
    pub fn report_line(&self, line: impl std::fmt::Display) {
        match &self.upload {
            Some(upload) => upload.lines.lock().push(line.to_string()),
            None => print_line(line),
        }
    }

    /// Fails if no row of `report` was used.
    pub fn report_reading(&self, report: &ImportReport) -> anyhow::Result<()> {
        report.found_columns.iter().filter(|_| self.is_dry_run).for_each(|columns| self.report_line(columns));
        self.report_line(report);
        report.ensure_not_empty()
    }

    /// Runs `write` in one transaction with the entries for the history and the audit trail. `write` describes what it
    /// has stored.
    pub async fn apply(
        &self,
        write: impl AsyncFnOnce(&mut WriteTransaction) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let spinner = start_spinner("storing");
        let mut writer = self.opened.store.begin_bulk_write(self.opened.catalog.id).await?;
        let stored = write(&mut writer).await?;
        if self.is_dry_run {
            writer.roll_back().await?;
            drop(spinner);
            self.report_line(format!("Dry run, so nothing was stored. It would store {stored}."));
            return Ok(());
        }
        let (summary, file_names) = (format!("Stored {stored}."), &self.file_names);
        let id = match &self.upload {
            Some(upload) => upload.id,
            None => writer.begin_import(&NewImport { actor: self.actor, kind: self.kind.name(), file_names }).await?,
        };
        ensure!(writer.complete_import(id, &summary).await?, "the upload was abandoned");
        let description =
            format!("Imported {} from {}. {summary}", self.kind.describe_content(), file_names.join(", "));
        writer.add_audit_events(self.actor, &[AuditEvent::new(AuditAction::Import, description)]).await?;
        writer.commit().await?;
        drop(spinner);
        self.report_line(summary);
        Ok(())
    }
}
