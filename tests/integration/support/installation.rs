use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::{ADMIN_KEY, ORIGIN, TestServer, TestWorker, wait_until};

/// A temporary data directory and the settings to run the binary with.
pub struct Installation {
    directory: TempDir,
    environment: BTreeMap<String, String>,
}

impl Installation {
    pub fn new() -> Self {
        let installation =
            Self { directory: TempDir::with_prefix("alsoviewed-test-").unwrap(), environment: BTreeMap::new() };
        let data_dir = installation.data_dir();
        installation
            .with_variable("ALSOVIEWED_DATA_DIR", data_dir.to_str().unwrap())
            .with_variable("ALSOVIEWED_ADMIN_KEY", ADMIN_KEY)
            // The secret determines which addresses share a user bucket.
            .with_variable("ALSOVIEWED_SECRET", "the-secret")
            .with_variable("ALSOVIEWED_LISTEN", "127.0.0.1:0")
            .with_variable("ALSOVIEWED_WORKER_LISTEN", "127.0.0.1:0")
    }

    /// Accepts views from [`ORIGIN`]. `visits` is appended to the table of that name.
    pub fn for_pages(visits: &str) -> Self {
        let catalog = format!("origins = ['{ORIGIN}']\nurl_template = '{ORIGIN}/record?id={{id}}'");
        Self::new().with_settings(&format!("[catalogs.main]\n{catalog}\n[catalogs.main.visits]\n{visits}"))
    }

    /// An empty value unsets the variable.
    pub fn with_variable(mut self, variable: &str, value: &str) -> Self {
        self.set_variable(variable, value);
        self
    }

    pub fn set_variable(&mut self, variable: &str, value: &str) {
        self.environment.insert(variable.into(), value.into());
    }

    pub fn with_settings(self, toml: &str) -> Self {
        self.write_file("settings.toml", toml);
        self.with_variable("ALSOVIEWED_CONFIG", "settings.toml")
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.environment.get("ALSOVIEWED_DATA_DIR").map_or(self.path().join("data"), PathBuf::from)
    }

    /// Writes a file into the commands' working directory, and returns its name.
    pub fn write_file<'n>(&self, name: &'n str, content: impl AsRef<[u8]>) -> &'n str {
        std::fs::write(self.path().join(name), content).unwrap();
        name
    }

    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_alsoviewed"));
        let inherited = std::env::vars()
            .filter(|(name, _)| !name.starts_with("ALSOVIEWED_") && name != "DATABASE_URL" && name != "RUST_LOG");
        command
            .env_clear()
            .envs(inherited)
            .envs(&self.environment)
            .current_dir(self.path())
            .args(arguments)
            .stdin(Stdio::null());
        command
    }

    /// Returns whether the command succeeded, its standard output and its standard error.
    pub fn try_run(&self, arguments: &[&str]) -> (bool, String, String) {
        let output = self.build_command(arguments).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let (succeeded, output, errors) = self.try_run(arguments);
        assert!(succeeded, "{arguments:?} failed:\n{output}{errors}");
        output
    }

    /// Asserts that the command fails without a panic, and returns all its output.
    #[track_caller]
    pub fn run_failing(&self, arguments: &[&str]) -> String {
        let (succeeded, output, errors) = self.try_run(arguments);
        assert!(!succeeded && !errors.contains("panicked"), "{arguments:?} should have failed:\n{output}{errors}");
        output + &errors
    }

    #[track_caller]
    pub fn import(&self, kind: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
        self.run(&[&["import", kind, self.write_file("import", content)], flags].concat())
    }

    #[track_caller]
    pub fn import_failing(&self, kind: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
        self.run_failing(&[&["import", kind, self.write_file("import", content)], flags].concat())
    }

    /// The stored baskets, each as its sorted ids joined by spaces, in sorted order.
    pub fn export_baskets(&self) -> Vec<String> {
        let mut sessions = BTreeMap::<String, Vec<String>>::new();
        for row in
            csv::Reader::from_reader(self.run(&["export", "sessions"]).as_bytes()).into_records().map(Result::unwrap)
        {
            sessions.entry(row[0].into()).or_default().push(row[1].into());
        }
        let mut baskets: Vec<_> = sessions.into_values().map(|mut ids| (ids.sort(), ids.join(" ")).1).collect();
        baskets.sort();
        baskets
    }

    /// The exported records, each as its id and its other cells that are not empty.
    pub fn export_records(&self) -> serde_json::Value {
        let exported = self.run(&["export", "documents"]);
        let rows = csv::Reader::from_reader(exported.as_bytes()).into_deserialize().map(Result::unwrap);
        let record = |mut row: BTreeMap<String, String>| {
            let id = row.remove("document_id").unwrap();
            row.remove("catalog_complete");
            (id, row.into_iter().filter(|(_, cell)| !cell.is_empty()).collect::<serde_json::Value>())
        };
        rows.map(record).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.query_sql("SELECT complete FROM catalogs") == "t"
    }

    /// Returns the text of every table in a backup.
    pub fn read_backup_text(&self) -> String {
        let backup = self.build_command(&["backup", "-"]).output().unwrap();
        String::from_utf8_lossy_owned(zstd::decode_all(&backup.stdout[..]).unwrap())
    }

    #[track_caller]
    pub fn query_sql(&self, statement: &str) -> String {
        self.run(&["database", "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", statement]).trim().into()
    }

    /// Makes a backup for `pg_restore`, and returns its path.
    pub fn create_dump(&self) -> String {
        let file = self.path().join("backup.dump").to_str().unwrap().to_owned();
        self.run(&["database", "pg_dump", "--format=custom", "--file", &file]);
        file
    }

    /// Holds a table lock in a transaction until the process is dropped.
    pub fn hold_lock(&self, lock: &str) -> ChildProcess {
        let mut psql = self.spawn(&["database", "psql", "-XqAt"]);
        writeln!(psql.child.stdin.as_mut().unwrap(), "BEGIN; LOCK {lock}; SELECT 'locked';").unwrap();
        psql.wait_for("locked");
        psql
    }

    pub fn wait_until_blocked(&self) {
        wait_until("a statement waits for the lock", || {
            self.query_sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"
        });
    }

    /// Keeps the embedded server running, and returns the path of its socket.
    pub fn hold_database(&self) -> (ChildProcess, PathBuf) {
        let process = self.spawn(&["database", "sh", "-c", "echo socket in $PGHOST; cat"]);
        let socket = Path::new(&process.wait_for("socket in ")).join(".s.PGSQL.5432");
        (process, socket)
    }

    pub fn spawn(&self, arguments: &[&str]) -> ChildProcess {
        let (output, writer) = std::io::pipe().unwrap();
        let child = self
            .build_command(arguments)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let log = Arc::<Mutex<String>>::default();
        let shared = log.clone();
        let reader = std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        ChildProcess { child, log, reader }
    }

    pub fn serve(&self) -> TestServer {
        TestServer::new(self.spawn(&["serve"]))
    }

    pub fn serve_replica(&self) -> TestServer {
        TestServer::new(self.spawn(&["serve", "--no-worker"]))
    }

    /// Starts a replica, and a worker that uses the test's clock.
    pub fn serve_with_clock(&self) -> (TestServer, TestWorker) {
        (self.serve_replica(), TestWorker::new(self))
    }

    /// Returns once the embedded server has stopped.
    pub fn wait_for_database_to_stop(&self) {
        for directory in [self.data_dir(), self.data_dir().join("demo")] {
            if let Ok(lock_file) = File::open(directory.join("keeper.lock")) {
                wait_until("the embedded server stops", || lock_file.try_lock().is_ok());
            }
        }
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        self.wait_for_database_to_stop();
    }
}

/// A running command, killed when dropped.
pub struct ChildProcess {
    pub child: Child,
    log: Arc<Mutex<String>>,
    reader: std::thread::JoinHandle<()>,
}

impl ChildProcess {
    /// Its standard output and error so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits for a line with `marker`, and returns the rest of that line.
    #[track_caller]
    pub fn wait_for(&self, marker: &str) -> String {
        wait_until(&format!("`{marker}` is logged"), || self.log().contains(marker) || self.reader.is_finished());
        let log = self.log();
        let (_, rest) = log.split_once(marker).unwrap_or_else(|| panic!("it ended without `{marker}`:\n{log}"));
        rest.lines().next().unwrap_or_default().into()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGTERM, asserts a successful exit, and returns the log.
    pub fn terminate(mut self) -> String {
        self.signal(Signal::TERM);
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
        wait_until("its output ends", || self.reader.is_finished());
        self.log()
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
