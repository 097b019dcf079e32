//! Child processes of this binary, for work that could exhaust memory. A child ends with its parent.

use std::io::{self, BufRead};
use std::path::Path;
use std::process::{Output, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub fn build_child_command(program: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(program);
    command.arg0("alsoviewed").arg(subcommand).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs `command` to its end. `arguments` go through a pipe, since they can hold passwords. Dropping the future kills
/// the child.
pub async fn run_child_command(mut command: Command, arguments: &impl Serialize) -> io::Result<Output> {
    let (line, mut child) = (serde_json::to_string(arguments)? + "\n", command.spawn()?);
    // This closes the descriptors that were only for the child.
    drop(command);
    // Kept open until the end, because the child treats end of input as the death of its parent.
    let mut input = child.stdin.take().expect("the input is piped");
    // If this fails, the child has already exited, and its output has the cause.
    _ = input.write_all(line.as_bytes()).await;
    child.wait_with_output().await
}

/// A child calls it first. It also lowers the child's priority, and makes it exit when its parent does.
pub fn read_parent_arguments<T: DeserializeOwned>() -> io::Result<T> {
    // Best effort. Only threads that are spawned later inherit the priority.
    _ = rustix::process::nice(10);
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let line = io::stdin().lock().lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))?;
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    Ok(serde_json::from_str(&line)?)
}
