//! Runs each job on each catalogue that needs it. A run that fails or panics is recorded and retried with backoff, and
//! blocks neither other jobs nor other catalogues.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Worker;
use crate::base::supervise::catch_panic;
use crate::store::{self, CatalogId, CatalogStatus, Error, InboxIdRange, JobName, Result};

/// The interval between polls when there is no notification.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// An inbox with more rows than this counts as a backlog, and is drained without pauses.
const BACKLOG_ROWS: i64 = 2_000;
/// Until vacuum runs, finding the first row of a long inbox has to skip the dead rows.
const INBOX_POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// The backoff doubles with each consecutive failure, between these bounds.
const MIN_BACKOFF: TimeDelta = TimeDelta::seconds(2);
const MAX_BACKOFF: TimeDelta = TimeDelta::minutes(15);
/// The backoff for a catalogue that an import has locked.
const BUSY_BACKOFF: TimeDelta = TimeDelta::milliseconds(200);

/// The per-catalogue input of a job.
#[derive(Debug, Clone)]
pub struct JobContext {
    pub status: CatalogStatus,
    /// The pending inbox rows, which include all that were acknowledged before `now`.
    pub inbox: Option<InboxIdRange>,
    pub now: DateTime<Utc>,
}

pub trait Job: Send + Sync {
    fn name(&self) -> &'static str;

    /// The maximum number of catalogues for which the job runs concurrently.
    fn max_concurrency(&self) -> usize {
        1
    }

    /// The longest wait after consecutive failures.
    fn max_backoff(&self) -> TimeDelta {
        MAX_BACKOFF
    }

    fn is_due(&self, context: &JobContext) -> bool;

    /// Runs the job once. If work remains, the job is due again, after the other catalogues.
    fn run<'a>(&'a self, worker: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>>;
}

/// The index of a job in `jobs`, and a catalogue.
type JobKey = (usize, CatalogId);

#[derive(Default)]
struct JobState {
    is_running: bool,
    /// The global sequence number of its last run, for fair ordering.
    last_run_seq: u64,
    /// The last recomputation request when that run began.
    request_seq: i64,
    failure_count: u32,
    backoff_until: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum JobOutcome {
    Done,
    Busy,
    Failed,
}

pub struct Scheduler {
    worker: Worker,
    jobs: Vec<Arc<dyn Job>>,
    states: HashMap<JobKey, JobState>,
    /// For each job: the catalogues that were due at the last poll and have not started, longest waiting first.
    ready: Vec<VecDeque<JobContext>>,
    running_counts: Vec<usize>,
    started_run_count: u64,
    runs: JoinSet<(JobKey, JobOutcome)>,
}

impl Scheduler {
    pub fn new(worker: Worker, jobs: Vec<Arc<dyn Job>>) -> Self {
        let (ready, running_counts) = (vec![VecDeque::new(); jobs.len()], vec![0; jobs.len()]);
        Self { worker, jobs, states: HashMap::new(), ready, running_counts, started_run_count: 0, runs: JoinSet::new() }
    }

    /// Never returns. A failed poll does not affect running jobs, and dropping the scheduler aborts them.
    pub async fn run(&mut self) -> ! {
        let (listener, mut is_failing) = (self.worker.store.listen(), false);
        loop {
            let polled = self.poll().await;
            if let (Err(error), false) = (&polled, is_failing) {
                tracing::warn!(%error, "the worker cannot poll for work, and will keep trying");
            }
            is_failing = polled.is_err();
            let (is_urgent, next_poll) = (polled.unwrap_or(false), tokio::time::Instant::now() + POLL_INTERVAL);
            // Free slots are refilled from the last poll, whose cost grows with the number of catalogues.
            // Under steady traffic, polling after each run would also drain a few events at a time.
            loop {
                self.start_ready_jobs();
                tokio::select! {
                    true = self.join_finished_runs() => if is_urgent { break },
                    () = listener.wait(next_poll.duration_since(tokio::time::Instant::now())) => break,
                }
            }
        }
    }

    /// Runs until no job is due. Tests call this, advance the clock, and call it again.
    pub async fn run_until_idle(&mut self) -> Result<()> {
        loop {
            self.poll().await?;
            self.start_ready_jobs();
            if !self.join_finished_runs().await {
                return Ok(());
            }
        }
    }

    /// Refills the ready queues. Returns whether a recomputation request is pending, or an inbox has a backlog.
    async fn poll(&mut self) -> Result<bool> {
        self.worker.record_heartbeat();
        self.ready.iter_mut().for_each(VecDeque::clear);
        let (store, now) = (&self.worker.store, self.worker.clock.now());
        // The inbox is read second, so it includes every row that existed when a recomputation was requested.
        let (statuses, inbox_ranges) =
            (store.load_statuses().await?, store::with_timeout(INBOX_POLL_TIMEOUT, store.load_inbox_ranges()).await?);
        let contexts: Vec<_> = statuses
            .into_iter()
            .map(|status| JobContext { inbox: inbox_ranges.get(&status.id).copied(), status, now })
            .collect();

        for (index, job) in self.jobs.iter().enumerate() {
            let mut waiting = Vec::new();
            for context in &contexts {
                let state = self.states.entry((index, context.status.id)).or_default();
                if state.is_running {
                    continue;
                } else if job.is_due(context) {
                    waiting.extend(state.may_run(&**job, context).then_some((state.last_run_seq, context)));
                } else if has_failed(&**job, context) {
                    // Another process has done the work, or it is no longer needed.
                    store::with_timeout(store::QUERY_TIMEOUT, store.clear_failure(context.status.id, job.name()))
                        .await?;
                }
            }
            // Least recently run first.
            waiting.sort_by_key(|&(last_run_seq, _)| last_run_seq);
            self.ready[index] = waiting.into_iter().map(|(_, context)| context.clone()).collect();
        }
        let is_behind = inbox_ranges.values().any(|rows| rows.last - rows.first > BACKLOG_ROWS);
        Ok(is_behind
            || contexts.iter().any(|context| context.status.request_seq > context.status.completed_request_seq))
    }

    fn start_ready_jobs(&mut self) {
        for (index, job) in self.jobs.iter().enumerate() {
            while self.running_counts[index] < job.max_concurrency()
                && let Some(context) = self.ready[index].pop_front()
            {
                let key = (index, context.status.id);
                self.running_counts[index] += 1;
                self.started_run_count += 1;
                let state = self.states.entry(key).or_default();
                (state.is_running, state.last_run_seq, state.request_seq) =
                    (true, self.started_run_count, context.status.request_seq);
                let (worker, job) = (self.worker.clone(), job.clone());
                let span = tracing::info_span!("job", job_name = job.name());
                self.runs.spawn(async move { (key, run_job(&worker, &*job, &context).await) }.instrument(span));
            }
        }
    }

    /// Waits for at least one run to finish. Returns false immediately if none is in progress.
    async fn join_finished_runs(&mut self) -> bool {
        let Some(first) = self.runs.join_next().await else { return false };
        for ended in std::iter::once(first).chain(std::iter::from_fn(|| self.runs.try_join_next())) {
            let (key, outcome) = ended.expect("run_job catches panics");
            self.running_counts[key.0] -= 1;
            let state = self.states.entry(key).or_default();
            let backoff;
            (state.failure_count, backoff) = match outcome {
                JobOutcome::Done => (0, None),
                JobOutcome::Busy => (state.failure_count, Some(BUSY_BACKOFF)),
                JobOutcome::Failed => (
                    state.failure_count + 1,
                    Some((MIN_BACKOFF * (1 << state.failure_count.min(20))).min(self.jobs[key.0].max_backoff())),
                ),
            };
            (state.is_running, state.backoff_until) = (false, backoff.map(|backoff| self.worker.clock.now() + backoff));
        }
        true
    }
}

impl JobState {
    fn may_run(&self, job: &dyn Job, context: &JobContext) -> bool {
        // A new request skips the backoff, since the caller may just have fixed the cause.
        let has_new_request =
            context.status.request_seq > self.request_seq && JobName::BLOCKING_RECOMPUTE.contains(&job.name());
        // A backoff beyond the maximum means that the clock was set back.
        has_new_request
            || self.backoff_until.is_none_or(|until| until <= context.now || until - context.now > MAX_BACKOFF * 2)
    }
}

fn has_failed(job: &dyn Job, context: &JobContext) -> bool {
    context.status.failures.iter().any(|failure| failure.job == job.name())
}

/// Records a run that is dropped unfinished, because the worker lost its leadership or is stopping.
struct AbortGuard<'a> {
    worker: &'a Worker,
    catalog: &'a str,
    job: &'a str,
}

impl Drop for AbortGuard<'_> {
    fn drop(&mut self) {
        tracing::warn!(catalog = %self.catalog, "the {} was aborted, and the next leader will run it again", self.job);
        self.worker.metrics.jobs.with_label_values(&[self.catalog, self.job, "aborted"]).inc();
    }
}

/// Runs `job`, and records the outcome in the log, the metrics and the database.
async fn run_job(worker: &Worker, job: &dyn Job, context: &JobContext) -> JobOutcome {
    let (store, status, name) = (&worker.store, &context.status, job.name());
    let abort_guard = AbortGuard { worker, catalog: &status.name, job: name };
    let result = catch_panic(async { job.run(worker, context).await }).await;
    std::mem::forget(abort_guard);
    let cause = match result {
        Ok(Ok(())) => None,
        Ok(Err(error)) if matches!(error.downcast_ref(), Some(Error::Busy)) => return JobOutcome::Busy,
        Ok(Err(error)) => Some(format!("{error:#}")),
        Err(panic) => Some(panic),
    };
    let record = async {
        match &cause {
            Some(cause) => {
                tracing::error!(catalog = %status.name, "the {name} failed and will be tried again: {cause}");
                store.record_failure(status.id, name, status.request_seq, worker.clock.now(), cause).await
            }
            None if has_failed(job, context) => {
                tracing::info!(catalog = %status.name, "the {name} works again");
                store.clear_failure(status.id, name).await
            }
            None => Ok(()),
        }
    };
    // If the database is unreachable, the next poll reports that.
    _ = store::with_timeout(store::QUERY_TIMEOUT, record).await;
    let (outcome, label) = if cause.is_some() { (JobOutcome::Failed, "failed") } else { (JobOutcome::Done, "done") };
    worker.metrics.jobs.with_label_values(&[&status.name, name, label]).inc();
    outcome
}
