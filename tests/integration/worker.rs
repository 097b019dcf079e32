//! The scheduler and its jobs, with a clock that the tests advance.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use alsoviewed::worker::{Job, JobContext, Worker};
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::BoxFuture;
use serde_json::json;

use crate::support::*;

/// Needs several runs in each catalogue. It panics in the catalogue `broken` until `is_fixed` is set.
struct FakeJob {
    required_run_count: usize,
    runs: Mutex<Vec<String>>,
    poll_times: Mutex<BTreeSet<DateTime<Utc>>>,
    is_fixed: Mutex<bool>,
}

impl FakeJob {
    fn new(required_run_count: usize) -> Arc<Self> {
        Arc::new(Self {
            required_run_count,
            runs: Mutex::default(),
            poll_times: Mutex::default(),
            is_fixed: Mutex::default(),
        })
    }

    fn count_runs(&self, catalog: &str) -> usize {
        self.runs.lock().unwrap().iter().filter(|name| *name == catalog).count()
    }
}

impl Job for FakeJob {
    fn name(&self) -> &'static str {
        "chore"
    }

    fn is_due(&self, context: &JobContext) -> bool {
        self.count_runs(&context.status.name) < self.required_run_count
    }

    fn run<'a>(&'a self, _: &'a Worker, context: &'a JobContext) -> BoxFuture<'a, anyhow::Result<()>> {
        self.runs.lock().unwrap().push(context.status.name.clone());
        self.poll_times.lock().unwrap().insert(context.now);
        let works = context.status.name != "broken" || *self.is_fixed.lock().unwrap();
        assert!(works, "a planted fault");
        Box::pin(async { Ok(()) })
    }
}

#[test]
fn catalogues_are_scheduled_round_robin() {
    let installation = Installation::new().with_settings("[catalogs.a]\n[catalogs.b]\n[catalogs.c]");
    let ((_server, worker), job) = (installation.serve_with_clock(), FakeJob::new(3));
    worker.with_jobs(vec![job.clone()]).run_due_jobs();
    assert_eq!(job.runs.lock().unwrap().concat(), "abcabcabc");
}

#[test]
fn free_slots_are_refilled_without_waiting_for_the_next_poll() {
    let catalogs: String = (0..40).map(|index| format!("[catalogs.c{index}]\n")).collect();
    let installation = Installation::new().with_settings(&catalogs);
    let ((_server, worker), job) = (installation.serve_with_clock(), FakeJob::new(1));
    worker.with_jobs(vec![job.clone()]).run_until(|| job.runs.lock().unwrap().len() == 40);
    // All job contexts of one poll have the same time.
    assert!(job.poll_times.lock().unwrap().len() < 10);
}

#[test]
fn a_job_that_panics_is_reported_backs_off_per_catalogue_and_recovers() {
    let installation = Installation::new().with_settings("[catalogs.broken]\n[catalogs.main]");
    let ((server, worker), job) = (installation.serve_with_clock(), FakeJob::new(50));
    let mut worker = worker.with_jobs(vec![job.clone()]);
    let warnings = || server.get_as_admin("/v1/catalogs/broken/stats").assert_ok()["warnings"].to_string();
    (0..12).for_each(|_| worker.advance_and_run(TimeDelta::hours(1)));
    let failures = job.count_runs("broken");
    assert_eq!((job.count_runs("main"), server.find_warning("job_failed")), (50, None));
    assert_contains(&warnings(), &format!("has failed {failures} times"));
    assert_contains(&warnings(), "a planted fault");

    *job.is_fixed.lock().unwrap() = true;
    worker.advance_and_run(TimeDelta::minutes(5));
    assert_eq!(job.count_runs("broken"), failures);
    worker.advance_and_run(TimeDelta::minutes(11));
    assert!(job.count_runs("broken") == 50 && !warnings().contains("job_failed"));
}

#[test]
fn a_recomputation_runs_automatically_after_the_cooldown() {
    let installation = Installation::new();
    let (server, mut worker) = installation.serve_with_clock();
    let passes = || server.get_stats()["passes"].as_array().unwrap().len();
    for session in ["1", "2"] {
        server.post("events", json!({"session_id": session, "document_id": "a"})).assert_ok();
        worker.run_due_jobs();
        assert_eq!(passes(), 1);
    }
    for _ in 0..2 {
        worker.advance_and_run(TimeDelta::minutes(5));
        assert_eq!(passes(), 2);
    }
}

#[test]
fn a_recomputation_out_of_memory_is_reported_and_keeps_the_lists() {
    let installation = Installation::new();
    installation.import("sessions", build_sessions_csv(&[&["a", "b"]]), &[]);
    let server = installation.serve_replica();
    installation.query_sql(
        "INSERT INTO baskets (catalog, day, key, documents)
         SELECT 1, current_date, key, array_fill(0, '{20000000}') FROM generate_series(1, 2) key;
         UPDATE catalogs SET revision = revision + 1",
    );
    let script = format!(
        "printf '#!/bin/sh\\nulimit -v 300000; exec {} \"$@\"' > capped; chmod +x capped",
        env!("CARGO_BIN_EXE_alsoviewed")
    );
    installation.run(&["database", "sh", "-c", &script]);
    TestWorker::with_program(&installation, installation.path().join("capped")).advance_and_run(TimeDelta::hours(1));
    assert_contains(&server.find_warning("job_failed").unwrap(), "ran out of memory");
    assert_eq!(
        server.get_metric(r#"job_failures{catalog="main",job_name="pass"}"#).map(|failures| failures >= 1.0),
        Some(true)
    );
    assert_eq!(server.get_list("a"), ["b"]);
}

#[test]
fn a_long_backlog_is_estimated_and_drained_whole() {
    let installation = Installation::new();
    let (server, mut worker) = installation.serve_with_clock();
    server.post("events", json!({"session_id": "s", "document_id": "a"})).assert_ok();
    installation.query_sql(
        "INSERT INTO inbox (catalog, messages, payload) SELECT 1, 1, payload FROM inbox, generate_series(2, 70000)",
    );
    assert_eq!(server.get_metric(r#"backlog_messages{catalog="main"}"#), Some(70_000.0));
    worker.run_due_jobs();
    assert_eq!(
        (server.get_stats()["backlog"].take(), server.get_stats()["recent"]["events"].take()),
        (json!(0), json!(70_000))
    );
}

#[test]
fn a_session_that_can_never_count_stops_growing() {
    let installation = Installation::new();
    let server = installation.serve();
    let row_after = |ids: std::ops::Range<u32>| {
        server
            .post("events", json!(ids.map(|id| json!({"session_id": "s", "document_id": id})).collect::<Vec<_>>()))
            .assert_ok();
        assert_eq!(server.recompute()["baskets"], 0);
        installation.query_sql("SELECT cardinality(documents), xmin FROM baskets")
    };
    let full = row_after(0..12_000);
    assert!(full.starts_with("10001|"), "{full}");
    assert_eq!(row_after(12_000..12_005), full);
}
