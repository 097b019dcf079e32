//! `backup` and `restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

use super::terminal::print_line;
use crate::base::cpu::get_executable_path;
use crate::base::format::pluralize;
use crate::settings::Settings;
use crate::store::backup::{self, RowCounts};
use crate::store::{self, OpenMode, Store};

#[derive(clap::Args)]
pub struct BackupCommand {
    /// The file to write, or - for standard output. It is replaced only once the new backup has been checked
    file: PathBuf,
}

impl BackupCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<ExitCode> {
        if self.file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "a backup is not text. Name a file, or redirect the output");
            Store::open_unmigrated(settings, OpenMode::Existing).await?.write_backup(io::stdout().lock()).await?;
            return Ok(ExitCode::SUCCESS);
        }
        let cannot_write = || format!("cannot write {}", self.file.display());
        let path = self.file.canonicalize().or_else(|_| std::path::absolute(&self.file))?;
        ensure!(path.is_file() || !path.exists(), "{} is not a regular file", self.file.display());
        let directory = path.parent().with_context(cannot_write)?;
        let mut temporary =
            tempfile::NamedTempFile::with_prefix_in(".alsoviewed-", directory).with_context(cannot_write)?;

        // The process that opens the database may drop root privileges, which the rename can still need.
        let mut command = Command::new(get_executable_path());
        command.args(["backup", "-", "--data-dir"]).arg(&settings.data_dir);
        command.args(settings.file.iter().flat_map(|file| [Path::new("--config"), file]));
        if !command.stdout(temporary.as_file().try_clone()?).status()?.success() {
            print_line(format!("No backup was made, and {} is unchanged.", self.file.display()));
            return Ok(ExitCode::FAILURE);
        }
        temporary.as_file().sync_all().and_then(|()| temporary.rewind()).with_context(cannot_write)?;
        let row_counts = backup::verify_backup(&mut temporary).await.with_context(cannot_write)?;
        temporary.persist(&path).with_context(cannot_write)?;
        File::open(directory)?.sync_all()?;
        print_line(format!("Wrote and checked {}, with {}.", self.file.display(), summarize(&row_counts)));
        print_line(format!(
            "A restore also needs your settings and {}, which are not in the file.",
            describe_credential_location(settings)
        ));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct RestoreCommand {
    /// A file that `backup` wrote, or - for standard input
    file: PathBuf,
}

impl RestoreCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let cannot_restore = || format!("cannot restore {}", self.file.display());
        let input: Box<dyn Read> = if self.file == Path::new("-") {
            Box::new(io::stdin())
        } else {
            let mut file = File::open(&self.file).with_context(cannot_restore)?;
            // A corrupt file is rejected before a data directory is created for it.
            if file.metadata()?.is_file() {
                backup::verify_backup(&mut file).await.with_context(cannot_restore)?;
                file.rewind()?;
            }
            Box::new(file)
        };
        let store = Store::open_unmigrated(settings, OpenMode::Create).await?;
        let row_counts = store.restore_backup(input).await.with_context(cannot_restore)?;
        print_line(format!("Restored {}.", summarize(&row_counts)));

        let has_secret = match settings.find_secret()? {
            Some(secret) => match store.check_secret(&secret).await {
                Err(store::Error::WrongSecret) => false,
                checked => checked.map(|()| true)?,
            },
            None => false,
        };
        let location = describe_credential_location(settings);
        if has_secret {
            print_line(
                "The secret is the right one. The backup holds no keys, so the old admin key works only if you set or copy it too.",
            );
        } else {
            print_line(format!(
                "Before you start the service, put back {location}. \
                 Without the old admin key, you need a new one. If the secret is lost, run `alsoviewed adopt-secret`."
            ));
        }
        Ok(())
    }
}

fn summarize(row_counts: &RowCounts) -> String {
    let rows = |table: &str, noun| pluralize(row_counts.get(table).copied().unwrap_or(0), noun);
    format!("{}, {} and {}", rows("catalogs", "catalogue"), rows("records", "record"), rows("baskets", "session"))
}

fn describe_credential_location(settings: &Settings) -> String {
    if settings.database_url.is_some() || settings.secret.is_some() {
        return "the secret and the admin key (ALSOVIEWED_SECRET and ALSOVIEWED_ADMIN_KEY)".into();
    }
    format!("the files `secret` and `admin_key` in {}", settings.data_dir.display())
}
