//! A private PostgreSQL in the data directory, shared by whichever commands are running.
//!
//! A supervisor process runs the server. Three file locks, which the kernel releases however their
//! holders end, decide when:
//! - `users.lock` is held shared by every command. The supervisor stops the server once it can lock it exclusively.
//! - `keeper.lock` is held by the supervisor.
//! - `start.lock` lets one command at a time attach or detach.

mod account;
mod credentials;
mod programs;
pub mod supervisor;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use nix::sys::socket::{getsockopt, sockopt};
use programs::PostgresBinaries;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::base::cpu::get_executable_path;
use crate::settings::Settings;

/// The name of the role and of the database that `initdb` creates.
const DATABASE_NAME: &str = "postgres";
const PORT: u16 = 5432;
/// Recovery after a crash can take minutes.
const START_TIMEOUT: Duration = Duration::from_secs(600);
/// A start that takes longer than this is diagnosed and logged.
const SLOW_START_THRESHOLD: Duration = Duration::from_secs(5);
/// PostgreSQL needs at least two segments of its write-ahead log.
const MIN_FREE_BYTES: u64 = 32 << 20;
/// The maximum length of a directory within a Unix socket address.
const MAX_SOCKET_DIRECTORY_BYTES: usize = 85;

/// The paths under the data directory.
struct DataLayout(PathBuf);

impl DataLayout {
    /// The directory with the socket and the cluster, owned by the server's account.
    fn home(&self) -> PathBuf {
        self.0.join("postgres")
    }

    fn cluster(&self) -> PathBuf {
        self.home().join("data")
    }

    fn log(&self) -> PathBuf {
        self.0.join("postgres.log")
    }

    fn open_lock_file(&self, name: &str) -> anyhow::Result<File> {
        let path = self.0.join(name).with_extension("lock");
        File::options().create(true).append(true).open(&path).map_err(|error| describe_io_error(&path, error))
    }

    fn open_home(&self) -> anyhow::Result<File> {
        let home = self.home();
        std::fs::create_dir_all(&home).and_then(|()| File::open(&home)).map_err(|error| describe_io_error(&home, error))
    }

    fn has_free_space(&self) -> bool {
        rustix::fs::statvfs(&self.0).map_or(true, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= MIN_FREE_BYTES)
    }

    /// Stops a server whose supervisor was killed. Its pid comes from the socket's peer credentials, since the pid file
    /// may be stale or forged.
    fn stop_orphan(&self, home: &File, socket_directory: &Path) -> anyhow::Result<()> {
        let Ok(socket) = UnixStream::connect(socket_directory.join(format!(".s.PGSQL.{PORT}"))) else { return Ok(()) };
        let server = getsockopt(&socket, sockopt::PeerCredentials)?;
        if server.uid() == home.metadata()?.uid() {
            supervisor::request_shutdown(server.pid());
        }
        let pid_file = self.cluster().join("postmaster.pid");
        let deadline = Instant::now() + Duration::from_secs(60);
        while pid_file.exists() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

/// Returns a `/proc/self/fd` path to `directory` that child processes inherit. It is always short, and needs no
/// permission on the directory's parents.
fn to_inheritable_path(directory: &File) -> io::Result<Option<PathBuf>> {
    rustix::io::fcntl_setfd(directory, rustix::io::FdFlags::empty())?;
    Ok(Some(PathBuf::from(format!("/proc/self/fd/{}", directory.as_raw_fd()))).filter(|path| path.exists()))
}

fn describe_io_error(path: &Path, error: io::Error) -> anyhow::Error {
    let hint = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            ". Everything in the data directory must belong to its owner, which `chown -R` sees to"
        }
        _ => "",
    };
    anyhow!("cannot use {}: {error}{hint}", path.display())
}

/// Whether an embedded database has been created in `data_dir`. It creates nothing.
pub fn has_cluster(data_dir: &Path) -> anyhow::Result<bool> {
    let cluster = DataLayout(data_dir.into()).cluster();
    cluster.try_exists().map_err(|error| describe_io_error(&cluster, error))
}

/// Returns the options for connecting to the server in `socket_directory`.
pub fn build_connect_options(socket_directory: &Path) -> PgConnectOptions {
    let options = PgConnectOptions::new_without_pgpass().ssl_mode(sqlx::postgres::PgSslMode::Disable);
    options.socket(socket_directory).port(PORT).username(DATABASE_NAME).database(DATABASE_NAME)
}

/// This process's handle on the embedded server, which keeps it running.
pub struct EmbeddedServer {
    layout: DataLayout,
    programs: PostgresBinaries,
    home: File,
    socket_directory: PathBuf,
    users: File,
}

impl EmbeddedServer {
    /// Starts the server unless it is running, and waits until it accepts connections.
    pub async fn attach(settings: &Settings) -> anyhow::Result<Self> {
        let layout = DataLayout(account::enter_data_directory(&settings.data_dir)?);
        tracing::info!("database: embedded PostgreSQL in {}", layout.0.display());
        let (start, users) = (layout.open_lock_file("start")?, layout.open_lock_file("users")?);
        start.lock()?;
        users.lock_shared()?;
        let programs = PostgresBinaries::find(&layout.cluster()).await?;
        let home = layout.open_home()?;
        let is_short = layout.home().as_os_str().len() <= MAX_SOCKET_DIRECTORY_BYTES;
        let socket_directory = if is_short { None } else { to_inheritable_path(&home)? }.unwrap_or(layout.home());
        let embedded = Self { layout, programs, home, socket_directory, users };
        let running = embedded.ensure_running().await;
        // Dropping `embedded` takes this lock.
        drop(start);
        running.map(|()| embedded)
    }

    async fn ensure_running(&self) -> anyhow::Result<()> {
        let mut supervisor = None;
        if self.layout.open_lock_file("keeper")?.try_lock().is_ok() {
            self.layout.stop_orphan(&self.home, &self.socket_directory)?;
            let log = File::create(self.layout.log()).map_err(|error| describe_io_error(&self.layout.log(), error))?;
            let mut command = Command::new(get_executable_path());
            command.arg(supervisor::SUBCOMMAND).arg(&self.layout.0).arg(&self.programs.0).env_clear().current_dir("/");
            // A separate process group keeps Ctrl-C from stopping the server before our last writes.
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
            supervisor = Some(command.spawn().context("cannot start the embedded database")?);
        }
        let (started, mut announced) = (Instant::now(), false);
        loop {
            let connect_error = match tokio::time::timeout(
                SLOW_START_THRESHOLD,
                build_connect_options(&self.socket_directory).connect(),
            )
            .await
            {
                Ok(Ok(connection)) => return Ok(sqlx::Connection::close(connection).await?),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it does not answer".into(),
            };
            let is_slow = started.elapsed() > SLOW_START_THRESHOLD;
            let has_exited = supervisor.as_mut().is_some_and(|supervisor| !matches!(supervisor.try_wait(), Ok(None)));
            if has_exited || (is_slow && !self.layout.has_free_space()) || started.elapsed() > START_TIMEOUT {
                bail!(self.describe_start_failure(&connect_error));
            }
            if is_slow && !std::mem::replace(&mut announced, true) {
                tracing::warn!(
                    "waiting for the embedded database ({connect_error}). Its log is {}",
                    self.layout.log().display()
                );
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn describe_start_failure(&self, connect_error: &str) -> String {
        let log = std::fs::read_to_string(self.layout.log()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        // A failed initdb removes what it wrote, so the disk may have free space again.
        let cause = if !self.layout.has_free_space() || log.contains("No space left") {
            format!("because the disk that holds {} is full. Free at least 100 MiB there", self.layout.0.display())
        } else {
            format!("and a connection fails with: {connect_error}")
        };
        let end = lines[lines.len().saturating_sub(8)..].join("\n");
        format!("the embedded database did not start, {cause}. {} ends:\n{end}", self.layout.log().display())
    }

    pub fn socket_directory(&self) -> PathBuf {
        self.socket_directory.clone()
    }

    /// Returns a command for a client `program` such as `pg_dump`, configured to reach this server.
    pub fn build_client_command(&self, program: &Path) -> Command {
        let matching = self.programs.0.join(program);
        let mut command = Command::new(if matching.is_file() { &matching } else { program });
        command.env("PGHOST", &self.socket_directory).env("PGPORT", PORT.to_string());
        command.env("PGUSER", DATABASE_NAME).env("PGDATABASE", DATABASE_NAME);
        command
    }

    /// The last process to detach waits for the server to stop, so that its files can be copied or removed.
    fn detach(&self) -> anyhow::Result<()> {
        let start = self.layout.open_lock_file("start")?;
        start.lock()?;
        self.users.unlock()?;
        // If even a shared lock fails, the supervisor already holds it exclusively.
        let others_remain = self.users.try_lock().is_err() && self.users.try_lock_shared().is_ok();
        self.users.unlock()?;
        if !others_remain {
            self.layout.open_lock_file("keeper")?.lock()?;
            self.layout.stop_orphan(&self.home, &self.socket_directory)?;
        }
        Ok(())
    }
}

impl Drop for EmbeddedServer {
    fn drop(&mut self) {
        if let Err(error) = self.detach() {
            tracing::warn!("cannot wait for the embedded database to stop: {error:#}");
        }
    }
}
