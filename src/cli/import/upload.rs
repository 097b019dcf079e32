//! The child process that holds an upload's files, and runs the import command on them.
//!
//! The files have no name on disk, so they are gone when this process ends, however it ends.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::ProgressBar;

use super::context::{ImportContext, UploadOutput};
use super::{ImportCommand, ImportFiles};
use crate::base::child_process::read_parent_arguments;
use crate::base::secret::Credential;
use crate::cli::files::InputFiles;
use crate::cli::options::OpenCatalog;
use crate::cli::terminal::format_flag;
use crate::http::upload_process::{DECISION_TIMEOUT, SPOOL_DESCRIPTOR, UploadArguments};
use crate::import::ImportOption;
use crate::settings::Settings;
use crate::store::{self, ImportId, ImportOutcome, Store, UploadOptions, UploadStage};
use crate::worker::Worker;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Parser)]
#[command(no_binary_name = true)]
struct UploadCommand {
    #[command(subcommand)]
    import: ImportCommand,
}

struct UploadProcess {
    arguments: UploadArguments,
    store: Store,
    spool: Arc<File>,
    /// The bytes that the current run has read.
    progress: ProgressBar,
}

pub fn run_upload_child() -> anyhow::Result<()> {
    let arguments: UploadArguments = read_parent_arguments()?;
    let spool = Arc::new(File::open(format!("/dev/fd/{SPOOL_DESCRIPTOR}"))?);
    let progress = ProgressBar::hidden();
    progress.set_length(arguments.files.iter().map(|file| file.range.end - file.range.start).sum());
    // Reading blocks the main thread, so the heartbeat needs another.
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(async {
        let store = Store::from_target(arguments.target.clone())?;
        tokio::spawn(run_heartbeat(store.clone(), arguments.import, progress.clone()));
        UploadProcess { arguments, store, spool, progress }.follow_stages().await
    })
}

async fn touch_upload(store: &Store, import: ImportId, progress: &ProgressBar) -> store::Result<Option<store::Upload>> {
    store.touch_upload(import, progress.position() as f32 / progress.length().unwrap_or(0).max(1) as f32).await
}

/// Exits the process once the upload has ended. That also rolls back an import that was abandoned while it ran.
async fn run_heartbeat(store: Store, import: ImportId, progress: ProgressBar) {
    while !matches!(touch_upload(&store, import, &progress).await, Ok(None)) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    std::process::exit(0);
}

impl UploadProcess {
    async fn follow_stages(&self) -> anyhow::Result<()> {
        let (import, mut last_run) = (self.arguments.import, Instant::now());
        while last_run.elapsed() < DECISION_TIMEOUT {
            if let Ok(Some(upload)) = touch_upload(&self.store, import, &self.progress).await
                && matches!(upload.stage, UploadStage::Checking | UploadStage::Importing)
            {
                let (stage, report) = self.run_import(&upload.options, upload.stage == UploadStage::Checking).await?;
                self.store.report_upload(import, stage, &report).await?;
                last_run = Instant::now();
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let summary = format!("Nobody confirmed it within {} minutes.", DECISION_TIMEOUT.as_secs() / 60);
        Ok(self.store.end_upload(self.arguments.catalog, import, ImportOutcome::Abandoned, &summary).await?)
    }

    /// Returns the next stage and the report.
    async fn run_import(&self, options: &UploadOptions, is_dry_run: bool) -> anyhow::Result<(UploadStage, String)> {
        let command = match self.parse_command(options) {
            Ok(command) => command,
            Err(message) => return Ok((UploadStage::Refused, message)),
        };
        self.progress.set_position(0);
        let (store, catalog) = (self.store.clone(), self.store.load_catalog(self.arguments.catalog).await?);
        let opened = OpenCatalog { worker: Worker::new(store.clone(), Arc::default()), store, catalog }
            .with_inbox_drained()
            .await?;
        let files = ImportFiles { main: self.open_files(false), items: self.open_files(true) };
        let context = ImportContext {
            declared: &Settings::default(),
            opened: &opened,
            secret: &Credential::from(self.arguments.secret.clone()),
            is_dry_run,
            kind: command.kind(),
            actor: &self.arguments.actor,
            file_names: files.main.list_names(),
            upload: Some(UploadOutput { id: self.arguments.import, lines: Default::default() }),
        };
        let result = command.import(&context, files).await;
        let mut lines = context.upload.map_or_default(|output| output.lines.into_inner());
        lines.extend(result.as_ref().err().map(|error| format!("Stopped: {error:#}")));
        Ok((if result.is_ok() { UploadStage::Ready } else { UploadStage::Refused }, lines.join("\n")))
    }

    /// An error names options as placeholders, like the messages of an import.
    fn parse_command(&self, options: &UploadOptions) -> Result<ImportCommand, String> {
        let to_argument =
            |(name, value): (&String, &String)| format_flag(name) + if value.is_empty() { "" } else { "=" } + value;
        // The command requires a path, which is never opened.
        let arguments = [self.arguments.kind.clone(), "-".into()].into_iter().chain(options.iter().map(to_argument));
        UploadCommand::try_parse_from(arguments).map(|command| command.import).map_err(|error| {
            let message = error.to_string();
            let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned();
            let value_name = regex::Regex::new(" <[A-Z]+>").expect("the pattern is valid");
            let replace_flag =
                |text: String, option: ImportOption| text.replace(&format_flag(option.name()), &option.to_string());
            format!(
                "Stopped: {}",
                ImportOption::ALL.into_iter().fold(value_name.replace_all(&cause, "").into(), replace_flag)
            )
        })
    }

    fn open_files(&self, are_items: bool) -> InputFiles {
        let files = self.arguments.files.iter().filter(|file| file.is_items == are_items);
        InputFiles::from_readers(files.map(|file| {
            let reader = SpoolReader { spool: self.spool.clone(), offset: file.range.start };
            (file.name.clone(), self.progress.wrap_read(reader.take(file.range.end - file.range.start)))
        }))
    }
}

/// Reads from its own offset, so several can share one descriptor.
struct SpoolReader {
    spool: Arc<File>,
    offset: u64,
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.spool.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}
