//! The command line: subcommands, logging and exit codes.

mod analyse;
mod backup;
mod explain;
mod export;
mod file_options;
mod files;
mod harvest;
mod import;
mod maintain;
mod options;
mod registration;
mod serve;
mod terminal;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;

use crate::embedded::supervisor;
use crate::http::upload_process;
use crate::settings::{LogFormat, Settings};
use crate::worker::{recompute, scoring};

/// "Others also viewed" for library catalogues
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A TOML file of settings, in place of ALSOVIEWED_CONFIG
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings")]
    config: Option<PathBuf>,
    /// Where the embedded database lives, in place of ALSOVIEWED_DATA_DIR
    #[arg(long, global = true, value_name = "DIR", help_heading = "Settings")]
    data_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the API, the widget, the dashboard and the worker
    Serve(serve::ServeCommand),
    /// Run the worker alone
    Worker(serve::WorkerCommand),
    /// Run a small catalogue site over generated usage, apart from real data
    Demo(serve::ListenOption),
    /// Load files, then recompute the lists
    #[command(subcommand)]
    Import(import::ImportCommand),
    /// Fetch records from an OAI-PMH repository, then recompute the lists
    Harvest(harvest::HarvestCommand),
    /// Turn a sessions file into lists on standard output, without a database
    Compute(analyse::ComputeCommand),
    /// Score the methods on a sessions file or on the stored baskets
    Evaluate(analyse::EvaluateCommand),
    /// Show why a document's list is what it is
    Explain(explain::ExplainCommand),
    /// Run a pass now
    Recompute(options::CatalogOption),
    /// Write sessions, lists, documents, rules or a report as CSV on standard output
    Export(export::ExportCommand),
    /// Change the ids of records to those of a new library system, from a table with old_id and new_id
    Renumber(import::RenumberCommand),
    /// Delete stored views by day or by document
    Purge(maintain::PurgeCommand),
    /// Delete a catalogue that is no longer served, with everything stored for it
    DeleteCatalog { name: String },
    /// Show ids that have no record again, after a complete import or harvest has hidden them
    MarkIncomplete(options::CatalogOption),
    /// Save the whole installation, apart from its secret and admin key, to a file
    Backup(backup::BackupCommand),
    /// Load a backup into a new data directory or an empty database
    Restore(backup::RestoreCommand),
    /// Run a PostgreSQL client, such as pg_dump or psql, on the embedded database
    Database(maintain::DatabaseCommand),
    /// Go on with this process's secret after the original was lost
    AdoptSecret,
    #[command(name = supervisor::SUBCOMMAND, hide = true)]
    Supervisor { directory: PathBuf, programs: PathBuf },
    #[command(name = recompute::SUBCOMMAND, hide = true)]
    RecomputeChild,
    #[command(name = upload_process::SUBCOMMAND, hide = true)]
    UploadChild,
    #[command(name = scoring::SUBCOMMAND, hide = true)]
    ScoringChild,
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(code) => code,
        // The reader of standard output, such as `head`, has exited.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_warning(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let from_csv = error.downcast_ref::<csv::Error>().and_then(|error| match error.kind() {
        csv::ErrorKind::Io(error) => Some(error),
        _ => None,
    });
    from_csv.or(error.downcast_ref()).is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    match &arguments.command {
        Command::Supervisor { directory, programs } => {
            return supervisor::run(directory, programs).map(|()| ExitCode::SUCCESS);
        }
        Command::RecomputeChild => return recompute::run_child().map(|()| ExitCode::SUCCESS),
        Command::ScoringChild => return scoring::run_child().map(|()| ExitCode::SUCCESS),
        Command::UploadChild => return import::run_upload_child().map(|()| ExitCode::SUCCESS),
        _ => {}
    }
    // The default soft limit of 1,024 files would let a few idle clients lock out the rest, and is less than the daily
    // logs of three years.
    let file_limit = getrlimit(Resource::Nofile);
    _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: file_limit.maximum.map(|maximum| maximum.min(65_536)).max(file_limit.current), ..file_limit },
    );

    let environment =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut settings = Settings::load(arguments.config.as_deref(), environment)?;
    settings.data_dir = arguments.data_dir.unwrap_or(settings.data_dir);
    start_logging(match &arguments.command {
        Command::Serve(serve::ServeCommand { logging, .. }) | Command::Worker(serve::WorkerCommand { logging, .. }) => {
            Some(logging.log_format.unwrap_or(settings.log_format))
        }
        _ => None,
    });

    // One core is left for PostgreSQL or the proxy, which usually share the machine. On two cores, a second thread only
    // competes with them, and lowers throughput by a fifth.
    let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?.block_on(async {
        match arguments.command {
            Command::Serve(serve) => serve.run(settings).await?,
            Command::Worker(worker) => worker.run(&settings).await?,
            Command::Demo(listen) => serve::run_demo(listen, settings).await?,
            Command::Import(import) => import.run(&settings).await?,
            Command::Harvest(harvest) => harvest.run(&settings).await?,
            Command::Compute(compute) => compute.run(&settings)?,
            Command::Evaluate(evaluate) => evaluate.run(&settings).await?,
            Command::Explain(explain) => explain.run(&settings).await?,
            Command::Recompute(catalog) => catalog.open(&settings).await?.recompute().await?,
            Command::Export(export) => export.run(&settings).await?,
            Command::Renumber(renumber) => renumber.run(&settings).await?,
            Command::Purge(purge) => purge.run(&settings).await?,
            Command::MarkIncomplete(catalog) => maintain::mark_incomplete(&settings, catalog).await?,
            Command::Backup(backup) => return backup.run(&settings).await,
            Command::Restore(restore) => restore.run(&settings).await?,
            Command::Database(database) => return database.run(&settings).await,
            Command::DeleteCatalog { name } => maintain::delete_catalog(&settings, &name).await?,
            Command::AdoptSecret => maintain::adopt_secret(&settings).await?,
            Command::Supervisor { .. } | Command::RecomputeChild | Command::UploadChild | Command::ScoringChild => {
                unreachable!("child processes run before settings are read")
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// A service logs in `format`. A command passes `None`, and logs lines without time or level.
fn start_logging(format: Option<LogFormat>) {
    let quiet = if format.is_some() { "" } else { ",alsoviewed::worker=warn" };
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("error,alsoviewed=info{quiet}")));
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| terminal::EscapingWriter::new(std::io::stderr()))
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal());
    match format {
        Some(LogFormat::Json) => logger.json().flatten_event(true).init(),
        Some(LogFormat::Text) => logger.init(),
        None => logger.without_time().with_level(false).init(),
    }
}
