//! Database rollbacks, and corrupt stored data.

use chrono::TimeDelta;
use serde_json::json;

use crate::support::*;

#[test]
fn a_replica_reloads_after_a_failover_that_lost_a_write() {
    let (primary, standby) = (Proxy::new(), Proxy::new());
    let (installation, elsewhere) = (primary.create_client(), standby.create_client());
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    standby.owner.run(&["database", "pg_restore", "--dbname=postgres", &primary.owner.create_dump()]);
    server.post("documents", json!([{"document_id": "lost", "title": "Lost"}])).assert_ok();

    // The standby reuses the lost document's index and revision before the replica polls.
    elsewhere.import("documents", "document_id,title,suppressed\nb,B,true\nc,C,\n", &["--no-pass"]);
    elsewhere.import("sessions", build_sessions_csv(&[&["c", "d"]]), &[]);
    primary.fail_over_to(&standby);
    wait_until("it serves the standby's data", || server.get_list("d") == ["c"]);
    assert_eq!(
        (server.get_entries(&["d"])[0]["title"].take(), server.get_list("a"), server.get_list("lost")),
        (json!("C"), vec![], vec![])
    );
    assert_eq!(server.get_metric(r#"reloads_total{catalog="main"}"#), Some(1.0));
    assert!(!server.process.log().contains("panicked"));
}

#[test]
fn a_replica_reloads_when_a_dump_is_restored_under_it() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"], &["c", "hidden"]]);
    let suppress =
        |id, suppressed| server.post("documents", json!({"document_id": id, "suppressed": suppressed})).assert_ok();
    suppress("hidden", true);
    let backup = installation.create_dump();
    suppress("hidden", false);
    suppress("b", true);
    server.seed_sessions(&[&["e", "f"]]);

    installation.run(&["database", "pg_restore", "--clean", "--dbname=postgres", &backup]);
    wait_until("it serves the backup", || server.get_list("a") == ["b"]);
    assert_eq!((server.get_list("c"), server.get_list("e")), (vec![], vec![]));
    wait_until("it writes again", || server.post("recompute", "").status == 200);
    server.seed_sessions(&[&["g", "h"]]);
    assert_eq!(server.get_list("g"), ["h"]);
}

#[test]
fn undecodable_rows_become_dead_letters_and_block_nothing() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    server.post_views("192.0.2.1", &["a"]);
    worker.run_due_jobs();
    // Random bytes, an unknown format, an event whose id contains a NUL, and a count without its messages.
    installation.query_sql(
        r"INSERT INTO inbox (catalog, format, messages, payload)
          VALUES (1, 1, 1, '\xffffffff'), (1, 99, 1, '\x0002020161'), (1, 1, 1, '\x0002020100'), (1, 1, 5, '');
          UPDATE open_visits SET sightings = '\xff'",
    );
    worker.advance_and_run(TimeDelta::hours(1));
    worker.run_during(|| server.seed_sessions(&[&["c", "d"]]));
    assert_eq!((server.get_list("c"), installation.export_baskets()), (vec!["d".into()], vec!["c d".into(); 3]));
    assert_eq!(
        installation.query_sql(r"SELECT count(*), count(*) FILTER (WHERE payload = '\xffffffff') FROM set_aside"),
        "5|1"
    );
    assert_contains(&server.find_warning("rows_set_aside").unwrap(), "5 stored rows");
    assert_eq!(server.get_metric(r#"warning{catalog="main",kind="rows_set_aside"}"#), Some(1.0));
}

#[test]
fn corrupt_lists_are_empty_until_the_next_recomputation() {
    let installation = Installation::new();
    installation.import("sessions", build_sessions_csv(&[&["a", "b"]]), &[]);
    installation.query_sql(r"UPDATE blocks SET data = data || '\xffffffff'::bytea; UPDATE passes SET report = '[1]'");
    let server = installation.serve();
    assert!(server.get_list("a").is_empty());
    server.recompute();
    assert_eq!(server.get_list("a"), ["b"]);
}
