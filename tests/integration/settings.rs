//! Stored settings, and what must not happen when a process or a clock is wrong for a moment.

use chrono::TimeDelta;
use serde_json::json;

use crate::support::*;

const RETENTION: &str = "ALSOVIEWED_CATALOGS__MAIN__RETENTION_DAYS";

fn post_days_old(server: &TestServer, days: &[i64]) {
    let now = chrono::Utc::now().timestamp();
    let event = |days: &i64| json!({"session_id": days, "document_id": days, "timestamp": now - days * 86_400});
    server.post("events", json!(days.iter().map(event).collect::<Vec<_>>())).assert_ok();
}

#[test]
fn a_process_without_settings_takes_the_stored_ones() {
    let mut installation =
        Installation::for_pages("").with_variable("ALSOVIEWED_CATALOGS__MAIN__LISTS__SUPPORT_FLOOR", "5");
    let _database = installation.hold_database();
    installation.serve_replica().process.terminate();

    installation = installation
        .with_variable("ALSOVIEWED_CONFIG", "")
        .with_variable("ALSOVIEWED_CATALOGS__MAIN__LISTS__SUPPORT_FLOOR", "");
    let (worker, server) = (TestServer::new(installation.spawn(&["worker"])), installation.serve_replica());
    server.seed_sessions(&[&["a", "b"]]);
    server.post_views("192.0.2.1", &["a"]);
    assert!(server.get_list("a").is_empty());
    assert_eq!(
        (server.get_stats()["settings_changes"].take(), server.find_warning("settings_disagree")),
        (json!([]), None)
    );
    assert_eq!((worker.get("/healthz").status, worker.get_metric("leader")), (200, Some(1.0)));
    assert_eq!(worker.get_metric(r#"job_failures{catalog="main",job_name="pass"}"#), Some(0.0));
}

#[test]
fn a_change_is_logged_and_shown_and_so_is_a_process_that_disagrees() {
    let mut installation = Installation::new().with_settings("[catalogs.main]");
    let (server, mut worker) = installation.serve_with_clock();
    post_days_old(&server, &[1, 100]);
    installation = installation.with_variable(RETENTION, "30");
    assert_contains(&installation.serve_replica().process.terminate(), "retention_days from unset to 30");
    assert_eq!(
        server.get_stats()["settings_changes"][0]["differences"],
        json!([{"key": "retention_days", "from": "unset", "to": "30"}])
    );
    assert_contains(
        &server.find_warning("settings_disagree").unwrap(),
        "retention_days is unset there, and 30 in the database",
    );

    // Nor does the day's notice run out while a running process would keep the baskets.
    worker.run_during(|| server.recompute());
    worker.advance_and_run(TimeDelta::hours(25));
    assert_eq!(installation.export_baskets(), ["1", "100"]);
}

#[test]
fn retention_warns_for_a_day_before_it_takes_many_days_at_once() {
    let installation = Installation::new().with_variable(RETENTION, "30");
    let (server, mut worker) = installation.serve_with_clock();
    post_days_old(&server, &[1, 40, 400]);
    worker.run_during(|| server.recompute());
    assert_contains(&server.find_warning("retention_notice").unwrap(), "will delete 2 sessions");
    worker.advance_and_run(TimeDelta::hours(23));
    assert_eq!(installation.export_baskets().len(), 3);
    worker.advance_and_run(TimeDelta::hours(2));
    assert_eq!((installation.export_baskets(), server.find_warning("retention_notice")), (vec!["1".into()], None));
}

#[test]
fn a_clock_that_jumps_ahead_and_back_deletes_nothing_and_stops_nothing() {
    let installation = Installation::new().with_variable(RETENTION, "30");
    let (server, mut worker) = installation.serve_with_clock();
    post_days_old(&server, &[1]);
    for _ in 0..2 {
        worker.advance_and_run(TimeDelta::days(3_650));
        worker.advance_and_run(TimeDelta::hours(1));
        assert!(server.find_warning("retention_notice").is_some());
        worker.advance_and_run(TimeDelta::days(-3_650));
    }
    assert_eq!((installation.export_baskets(), server.find_warning("retention_notice")), (vec!["1".into()], None));
    installation.import("sessions", build_sessions_csv(&[&["a", "b"]]), &["--no-pass"]);
    worker.advance_and_run(TimeDelta::minutes(2));
    wait_until("passes go on", || server.get_list("a") == ["b"]);
}

#[test]
fn a_raised_support_floor_applies_before_the_first_read() {
    let installation = Installation::new();
    let earlier = installation.serve();
    earlier.seed_sessions(&[&["a", "b"]]);
    earlier.seed_sessions_with_count(9, &[&["c", "d"]]);
    assert_eq!(earlier.get_list("a"), ["b"]);
    drop(earlier);

    let installation = installation.with_variable("ALSOVIEWED_CATALOGS__MAIN__LISTS__SUPPORT_FLOOR", "5");
    assert!(installation.serve_replica().get_list("a").is_empty());
    assert!(!installation.run(&["export", "lists"]).contains("a,"));
    let server = installation.serve();
    assert_eq!((server.get_list("c"), server.get_list("a")), (vec!["d".into()], vec![]));
}
