use std::path::PathBuf;
use std::sync::Arc;

use alsoviewed::store::{DatabaseTarget, Store};
use alsoviewed::worker::{Job, Scheduler, Worker};
use chrono::TimeDelta;
use tokio::runtime::Runtime;

use super::{Installation, TestServer, wait_until};

/// The real scheduler in the test's process. It runs only on request, with a clock that the test advances.
pub struct TestWorker {
    scheduler: Scheduler,
    worker: Worker,
    runtime: Runtime,
}

impl TestWorker {
    /// Something else must keep the installation's database running.
    pub fn new(installation: &Installation) -> Self {
        Self::with_program(installation, env!("CARGO_BIN_EXE_alsoviewed").into())
    }

    pub fn with_program(installation: &Installation, program: PathBuf) -> Self {
        let runtime = Runtime::new().unwrap();
        let target = DatabaseTarget::Embedded(installation.data_dir().join("postgres"));
        let store = runtime.block_on(async { Store::from_target(target) }).unwrap();
        let worker = Worker { program, ..Worker::new(store, Arc::default()) };
        Self { scheduler: worker.create_scheduler(), worker, runtime }
    }

    pub fn with_jobs(self, jobs: Vec<Arc<dyn Job>>) -> Self {
        Self { scheduler: Scheduler::new(self.worker.clone(), jobs), ..self }
    }

    /// Runs every job that is due.
    pub fn run_due_jobs(&mut self) {
        self.runtime.block_on(self.scheduler.run_until_idle()).unwrap();
    }

    /// Runs the scheduler's loop, with its real timers, until `condition` is true.
    pub fn run_until(&mut self, condition: impl Fn() -> bool) {
        self.runtime.block_on(async {
            let wait = async {
                while !condition() {
                    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                }
            };
            tokio::select! { never = self.scheduler.run() => never, () = wait => {} }
        });
    }

    pub fn advance_and_run(&mut self, delta: TimeDelta) {
        self.worker.clock.advance(delta);
        self.run_due_jobs();
    }

    /// Runs jobs until `requests` returns.
    pub fn run_during<T: Send>(&mut self, requests: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let requests = scope.spawn(requests);
            wait_until("the requests are answered", || (self.run_due_jobs(), requests.is_finished()).1);
            requests.join().unwrap()
        })
    }

    /// Lets every open visit time out, and waits until `server` serves a recomputation that includes them.
    pub fn end_visits(&mut self, server: &TestServer) {
        self.advance_and_run(TimeDelta::minutes(31));
        self.worker.clock.advance(TimeDelta::minutes(-31));
        self.run_during(|| server.recompute());
    }
}
