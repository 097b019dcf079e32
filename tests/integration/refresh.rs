//! Changed records in a catalogue that is too large to rebuild for each.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::*;

const RECORDS: &str = "id,title,author,subjects,series
ants,Ants,Ann Ode,,
bees,Bees,Ann Ode,,
lone,Zithers,Bo Pim,Luthiery,
v1,Ebb,Cy Rye,,Tides ; 1
v2,Flood,Cy Rye,,Tides ; 2
p1,Figs,Di Sand,,Pocket ; 1
p2,Urns,Ed Tull,,Pocket ; 2
p3,Eels,Flo Unger,,Pocket ; 3
";

#[test]
fn changed_records_get_their_lists_without_a_rebuild_and_a_rebuild_follows_within_a_day() {
    let installation = Installation::new();
    let (server, mut worker) = installation.serve_with_clock();
    let others: String = (0..51_000).map(|number| format!("s{},d{number}\n", number / 2)).collect();
    // In this order, the old and the new records are in different blocks.
    installation.import("documents", RECORDS, &["--no-pass"]);
    installation.import("sessions", format!("session_id,document_id\n{others}"), &["--no-pass"]);
    worker.run_due_jobs();
    worker.run_during(|| server.seed_sessions(&[&["bees", "lone"]]));
    let get_rebuild_time = || server.get_stats()["coverage_at"].take();
    let count_runs = || installation.query_sql("SELECT max(number) FROM passes");
    let wait_for_list = |id: &str, expected: &str| {
        wait_until(&format!("{id} has `{expected}`"), || server.get_summary(&format!("document={id}")) == expected);
    };
    let (first_rebuild, run_count) = (get_rebuild_time(), count_runs());
    let mut post = |records: Value| {
        server.post("documents", records).assert_ok();
        worker.run_due_jobs();
    };

    post(json!({"document_id": "ants", "locations": ["East"], "url": "https://example.org/", "suppressed": false}));
    assert_eq!(count_runs(), run_count);

    // A term that only one record had, and then a record that the stored index lacks.
    post(json!({"document_id": "new", "title": "Violins", "author": "Gil Vane", "subjects": ["Luthiery"]}));
    wait_for_list("new", "~lone");
    post(json!({"document_id": "newer", "title": "Waltzes", "author": "Gil Vane"}));
    wait_for_list("newer", "~new");

    // The new edition has the lowest id, and the work still keeps its co-view list.
    post(json!([
        {"document_id": "a-bees", "title": "Bees: a novel", "author": "Ode, Ann"},
        {"document_id": "v3", "title": "Slack", "author": "Cy Rye", "series": "Tides", "series_number": 3},
        {"document_id": "p4", "title": "Oaks", "author": "Hal Wick", "series": "Pocket", "series_number": 4},
    ]));
    wait_for_list("a-bees", "lone ~ants");
    wait_for_list("v2", "~v3 ~v1");
    wait_for_list("p4", "");
    wait_for_list("ants", "~bees");

    post(json!({"document_id": "ants", "author": "Ida Yew"}));
    wait_for_list("bees", "lone");
    wait_for_list("ants", "");

    worker.advance_and_run(TimeDelta::hours(1));
    assert_eq!((get_rebuild_time(), server.get_summary("document=new")), (first_rebuild.clone(), "~lone".into()));
    worker.advance_and_run(TimeDelta::days(1));
    wait_for_list("new", "~newer ~lone");
    let second_rebuild = get_rebuild_time();
    assert_ne!(second_rebuild, first_rebuild);

    let many: String = (0..1_100).map(|number| format!("m{number},Minutes{number}x,Board{}x\n", number / 2)).collect();
    installation.import("documents", format!("id,title,author\n{many}"), &["--no-pass"]);
    worker.run_due_jobs();
    assert_contains(&installation.run(&["explain", "m0"]), "has not been compared yet");
    worker.advance_and_run(TimeDelta::hours(1));
    wait_for_list("m0", "~m1");
    assert_ne!(get_rebuild_time(), second_rebuild);
}
