//! The supervisor process, which runs the embedded server for as long as any command uses it.

use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal};

use super::{DATABASE_NAME, DataLayout, PORT, account, to_inheritable_path};

/// The hidden subcommand that calls [`run`].
pub const SUBCOMMAND: &str = "keep-postgres";

pub fn run(data_dir: &Path, programs: &Path) -> anyhow::Result<()> {
    let layout = DataLayout(data_dir.into());
    // Declared first, so it is released last. A command that then acquires this lock knows that no supervisor is left.
    let users = layout.open_lock_file("users")?;
    let supervisor_lock = layout.open_lock_file("keeper")?;
    supervisor_lock.lock()?;
    let server = PostgresServer::prepare(&layout, programs)?;

    let (unused_sender, unused_receiver) = mpsc::channel();
    let users_clone = users.try_clone()?;
    std::thread::spawn(move || unused_sender.send(users_clone.lock()));

    // A crashed server is restarted. One that never starts gets ten attempts, since the remains of a killed server may
    // need time to clear.
    let (mut has_run, mut failures) = (false, 0);
    loop {
        let (mut child, started) = (server.build_command().spawn().context("cannot run postgres")?, Instant::now());
        while child.try_wait()?.is_none() {
            if unused_receiver.recv_timeout(Duration::from_millis(100)).is_ok() {
                request_shutdown(child.id() as i32);
                child.wait()?;
                return Ok(());
            }
        }
        has_run |= started.elapsed() > Duration::from_secs(1);
        failures += 1;
        ensure!(has_run || failures < 10, "postgres exited 10 times in a row during startup");
        if unused_receiver.recv_timeout(Duration::from_millis(300)).is_ok() {
            return Ok(());
        }
    }
}

/// Requests PostgreSQL's fast shutdown.
pub(super) fn request_shutdown(pid: i32) {
    if let Some(pid) = Pid::from_raw(pid) {
        // Fails only if the server has already exited.
        _ = rustix::process::kill_process(pid, Signal::INT);
    }
}

struct PostgresServer {
    programs: PathBuf,
    /// The path by which the server reaches its directory.
    home: PathBuf,
    home_handle: File,
}

impl PostgresServer {
    fn prepare(layout: &DataLayout, programs: &Path) -> anyhow::Result<Self> {
        let home_handle = layout.open_home()?;
        // The socket uses trust authentication, so only its owner may reach it.
        home_handle.set_permissions(Permissions::from_mode(0o700))?;
        let home = to_inheritable_path(&home_handle)?.unwrap_or(layout.home());
        // Still being root means that root owns the data directory. The server's own directory belongs to another
        // account, so privileges are dropped before entering it.
        if rustix::process::geteuid().is_root() {
            let owner = home_handle.metadata()?;
            let (user, group) =
                if owner.uid() == 0 { account::find_server_account()? } else { (owner.uid(), owner.gid()) };
            std::os::unix::fs::fchown(&home_handle, Some(user), Some(group))?;
            account::become_account(user, group)?;
        }
        let (cluster, staging) = (home.join("data"), home.join("draft"));
        let server = Self { programs: programs.into(), home, home_handle };

        if !cluster.exists() {
            // Created under another name and renamed, so that an interrupted start leaves no partial cluster.
            if staging.exists() {
                std::fs::remove_dir_all(&staging)?;
            }
            let mut initdb = Command::new(programs.join("initdb"));
            initdb.arg("-D").arg(&staging).args(["-U", DATABASE_NAME, "--auth=trust", "--encoding=UTF8", "--locale=C"]);
            ensure!(initdb.status().context("cannot run initdb")?.success(), "initdb failed");
            std::fs::rename(staging, cluster)?;
            server.home_handle.sync_all()?;
        }
        Ok(server)
    }

    fn build_command(&self) -> Command {
        let mut command = Command::new(self.programs.join("postgres"));
        command.arg("-D").arg(self.home.join("data")).arg("-k").arg(&self.home).args(["-p", &PORT.to_string()]);
        for setting in
            ["listen_addresses=", "fsync=on", "shared_buffers=256MB", "max_wal_size=2GB", "log_checkpoints=off"]
        {
            command.args(["-c", setting]);
        }
        command
    }
}
