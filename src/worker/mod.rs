//! Background processing: a scheduler and its jobs.

mod drain;
pub mod harvest;
mod page_views;
pub mod recompute;
mod retention;
mod scheduler;
pub mod scoring;
pub mod sources;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
pub use scheduler::{Job, JobContext, Scheduler};
use tokio_util::sync::CancellationToken;

use crate::base::clock::Clock;
use crate::base::cpu::get_executable_path;
use crate::base::metrics::{self, Metrics};
use crate::base::supervise::restart_on_panic;
use crate::store::{CatalogId, LeaderLock, Result, Store};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// One connection for the scheduler, and one for each concurrent job run.
const POOL_SIZE: u32 = 7;

/// The dependencies of the scheduler and of every job.
#[derive(Clone)]
pub struct Worker {
    pub store: Store,
    pub metrics: Arc<Metrics>,
    pub clock: Clock,
    /// The binary that is spawned for recomputations.
    pub program: PathBuf,
}

impl Worker {
    pub fn new(store: Store, metrics: Arc<Metrics>) -> Self {
        Self { store, metrics, clock: Clock::default(), program: get_executable_path() }
    }

    /// Creates a scheduler with every job.
    pub fn create_scheduler(&self) -> Scheduler {
        let jobs: Vec<Arc<dyn Job>> = vec![
            Arc::new(drain::DrainJob::default()),
            Arc::new(recompute::RecomputeJob),
            Arc::new(retention::RetentionJob::default()),
            Arc::new(harvest::HarvestJob),
            Arc::new(scoring::ScoringJob),
        ];
        Scheduler::new(self.clone(), jobs)
    }

    /// Runs until `stop` is cancelled, on a dedicated thread, so that decoding rows never delays a request.
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let thread = tokio::task::spawn_blocking(move || {
            let future = async {
                let worker = Self { store: self.store.with_separate_pool(POOL_SIZE), ..self };
                restart_on_panic("the worker", || worker.run_election_loop()).await
            };
            // Every job is transactional, so cancelling one loses nothing.
            runtime.block_on(stop.run_until_cancelled(future));
            runtime.shutdown_background();
        });
        Ok(thread.await?)
    }

    async fn run_election_loop(&self) {
        let mut last_error = String::new();
        loop {
            metrics::set_gauge(&self.metrics.leader, 0);
            let Err(error) = self.run_as_leader().await;
            if last_error != error.to_string() {
                last_error = error.to_string();
                tracing::warn!(%error, "the worker was interrupted and will keep trying");
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn run_as_leader(&self) -> Result<Infallible> {
        self.record_heartbeat();
        let mut connection = self.store.connect().await?;
        let leader = loop {
            match connection.try_acquire_leadership().await? {
                Ok(leader) => break leader,
                Err(returned) => connection = returned,
            }
            self.record_heartbeat();
            tokio::time::sleep(RETRY_INTERVAL).await;
        };
        tracing::info!("this worker is the leader");
        metrics::set_gauge(&self.metrics.leader, 1);
        let mut scheduler = self.create_scheduler();
        tokio::select! {
            result = renew_leadership(leader) => result,
            never = scheduler.run() => never,
        }
    }

    /// Updates the heartbeat gauge that `/healthz` and `/metrics` report.
    pub fn record_heartbeat(&self) {
        metrics::set_gauge(&self.metrics.heartbeat, chrono::Utc::now().timestamp() as f64);
    }

    /// Moves every acknowledged event and every ended visit into the baskets. Any process may call it, leader or not.
    pub async fn drain_inbox(&self, catalog: CatalogId) -> Result<()> {
        drain::drain_inbox(self, catalog).await
    }

    /// Requests a recomputation and waits for it. Runs it in this process if there is no leader.
    pub async fn recompute(&self, catalog: CatalogId) -> anyhow::Result<()> {
        let request_seq = self.store.request_recompute(catalog, self.clock.now()).await?;
        loop {
            let status = self.store.load_status(catalog).await?;
            if status.completed_request_seq >= request_seq {
                return Ok(());
            } else if !self.store.has_leader().await? {
                self.drain_inbox(catalog).await?;
                recompute::run(self, &status, recompute::RunScope::Full).await?;
            } else if let Some(failure) = status.find_blocking_failure(request_seq) {
                bail!("the worker's {} failed: {}", failure.job, failure.cause);
            } else {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

/// Renews the lock until that fails. It has a dedicated connection, so no job can delay it.
async fn renew_leadership(mut leader: LeaderLock) -> Result<Infallible> {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        leader.renew().await?;
    }
}
