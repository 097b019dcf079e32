//! Schedules recomputations, and runs each in a child process.
//!
//! A recomputation needs memory in proportion to the catalogue, and a failed allocation aborts a Rust process. In a
//! child process, that fails only the recomputation. The memory also returns to the system after every run.

mod compute;
mod refresh;

use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::time::Duration;

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use self::refresh::RefreshOutcome;
use super::{Job, JobContext, Worker, retention};
use crate::base::child_process::{build_child_command, read_parent_arguments, run_child_command};
use crate::store::{self, CatalogId, CatalogStatus, DatabaseTarget, JobName, Store};

/// The hidden subcommand that calls [`run_child`].
pub const SUBCOMMAND: &str = "run-pass";

const INTERVAL_SECONDS: f64 = 60.0;
/// The cooldown after a run, as a multiple of its duration.
const COOLDOWN_FACTOR: f64 = 10.0;
/// A catalogue with at most this many documents is rebuilt in every run, so it needs no stored term index.
const SMALL_CATALOG_SIZE: usize = 50_000;
/// Loading or publishing that exceeds this is assumed to have lost its connection.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(900);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum RunScope {
    /// Only applies changed records to the stored lists.
    Refresh,
    Full,
}

pub struct RecomputeJob;

impl Job for RecomputeJob {
    fn name(&self) -> &'static str {
        JobName::RECOMPUTE
    }

    fn is_due(&self, context: &JobContext) -> bool {
        find_due_scope(context).is_some()
    }

    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(run(worker, &context.status, find_due_scope(context).unwrap_or(RunScope::Full)))
    }
}

fn find_due_scope(JobContext { status, inbox, now }: &JobContext) -> Option<RunScope> {
    if status.request_seq > status.completed_request_seq {
        let requested_at = status.requested_at.min(now.timestamp_millis());
        let is_drained = inbox.is_none_or(|rows| rows.first > status.inbox_watermark)
            && status.next_visit_end.is_none_or(|end| end >= requested_at);
        return is_drained.then_some(RunScope::Full);
    }
    let last_run = status.run_finished.map(|finished| (*now - finished).as_seconds_f64()).zip(status.run_seconds);
    let has_work = status.has_changes || status.rebuild_due.is_some_and(|due| due <= *now);
    if status.settings_changed || (has_work && last_run.is_none_or(|(age, seconds)| is_cooldown_over(age, seconds))) {
        Some(RunScope::Full)
    } else if let Some((age, seconds)) =
        last_run.filter(|_| status.content_changed && status.document_count <= SMALL_CATALOG_SIZE)
    {
        // A changed record does not wait for the interval.
        (age.abs() >= (COOLDOWN_FACTOR * seconds).max(1.0)).then_some(RunScope::Full)
    } else {
        status.content_changed.then_some(RunScope::Refresh)
    }
}

/// For a run that took `seconds` and finished `age` seconds ago. A large negative `age` means that a clock was wrong,
/// so there is no cooldown.
fn is_cooldown_over(age: f64, seconds: f64) -> bool {
    (age + seconds >= INTERVAL_SECONDS && age >= COOLDOWN_FACTOR * seconds) || age < -INTERVAL_SECONDS
}

/// The child's arguments, passed as one line of JSON on its standard input.
#[derive(Serialize, Deserialize)]
struct RecomputeArgs {
    target: DatabaseTarget,
    catalog: CatalogId,
    /// The sequence number of the last request that this run completes.
    request_seq: i64,
    scope: RunScope,
    now: DateTime<Utc>,
}

/// Runs a recomputation in a child process. Dropping the future kills it.
pub(super) async fn run(worker: &Worker, status: &CatalogStatus, scope: RunScope) -> anyhow::Result<()> {
    if scope == RunScope::Full {
        // The retention job reports its own failures.
        _ = retention::delete_expired(worker, status.id).await;
    }
    let (target, now) = (worker.store.target().clone(), worker.clock.now());
    let arguments = RecomputeArgs { target, catalog: status.id, request_seq: status.request_seq, scope, now };
    let started = std::time::Instant::now();
    let output = run_child_command(build_child_command(&worker.program, SUBCOMMAND), &arguments).await;
    let output = output.context("cannot spawn the child process")?;
    ensure!(output.status.success(), describe_exit(&output));
    if let Some(lists) = serde_json::from_slice::<Option<u64>>(&output.stdout)? {
        tracing::info!(catalog = %status.name, lists, milliseconds = started.elapsed().as_millis() as u64, "pass published");
    }
    Ok(())
}

fn describe_exit(output: &Output) -> String {
    const HINT: &str = "The last lists are still served. Give the machine more memory, run `alsoviewed worker` on a larger one, or purge old sessions";
    let errors = String::from_utf8_lossy(&output.stderr);
    if errors.contains("memory allocation of") {
        format!("the pass ran out of memory. {HINT}")
    } else if output.status.signal() == Some(Signal::KILL.as_raw()) {
        format!("the pass was killed, which the system does when it runs out of memory. {HINT}")
    } else if errors.trim().is_empty() {
        format!("the pass ended with {}", output.status)
    } else {
        errors.trim().trim_start_matches("error: ").lines().take(2).collect::<Vec<_>>().join(" ")
    }
}

/// The child's entry point. Prints the number of lists, or `null` if it published no full run.
pub fn run_child() -> anyhow::Result<()> {
    let args: RecomputeArgs = read_parent_arguments()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let lists = runtime.block_on(async {
        let store = Store::from_target(args.target)?;
        let outcome = store::with_timeout(DATABASE_TIMEOUT, refresh::refresh_records(&store, args.catalog)).await?;
        let may_reuse_content = outcome == RefreshOutcome::Current;
        anyhow::Ok(match args.scope {
            RunScope::Refresh => None,
            RunScope::Full => {
                compute::compute_and_publish(&store, args.catalog, args.request_seq, may_reuse_content, args.now)
                    .await?
            }
        })
    })?;
    println!("{}", serde_json::to_string(&lists)?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::is_cooldown_over;

    #[test]
    fn cooldown_is_the_interval_or_ten_times_the_duration() {
        let cases = [(50.0, 1.0), (59.0, 1.0), (100.0, 20.0), (200.0, 20.0), (-1e8, 1.0)];
        assert_eq!(cases.map(|(age, seconds)| is_cooldown_over(age, seconds)), [false, true, false, true, true]);
    }
}
