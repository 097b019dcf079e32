use serde_json::json;

use crate::support::*;

#[test]
fn purge_deletes_by_day_and_by_document() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let rows = (1..=4).flat_map(|day| ["a", "b"].map(|id| format!("s{day},{id},2024-03-0{day}\n")));
    installation.import(
        "sessions",
        format!("session_id,document_id,timestamp\nalone,b,2024-03-02\n{}", rows.collect::<String>()),
        &[],
    );
    assert_contains(
        &installation.run(&["purge", "--to", "2024-03-02", "--dry-run"]),
        "would delete 5 views and 3 whole sessions",
    );
    assert_contains(&installation.run(&["purge", "--from", "2024-03-04"]), "2 lists");
    assert_contains(
        &installation.run(&["purge", "--document", "b", "--from", "2024-03-02"]),
        "3 views and 1 whole session.\nPass: 0 lists",
    );
    assert_eq!(installation.export_baskets(), ["a", "a", "a b"]);
    assert_contains(&installation.run_failing(&["purge"]), "required");
    assert_contains(&installation.run_failing(&["purge", "--document", "typo"]), "no document `typo`");
    assert_contains(&installation.run_failing(&["purge", "--from", "2024-03-02", "--to", "2024-03-01"]), "is after");
}

const DATED: &str = "session_id,document_id,timestamp
january,a,2024-01-30
january,b,2024-01-31
both,a,2024-01-31
both,c,2024-02-01
both,d,2024-02-01
february,a,2024-02-02
";

fn get_views_by_day(server: &TestServer) -> Vec<String> {
    let days = server.get_stats()["views_by_day"].take();
    let busy = days.as_array().unwrap().iter().filter(|day| day["views"] != 0);
    busy.map(|day| format!("{} {}", &day["day"].as_str().unwrap()[5..], day["views"])).collect()
}

#[test]
fn each_view_counts_on_its_day_and_a_purge_deletes_only_the_requested_days() {
    let installation = Installation::new();
    let server = installation.serve();
    for _ in 0..2 {
        installation.import("sessions", DATED, &[]);
    }
    assert_contains(
        &installation.import("sessions", "session_id,document_id,when\nnever,u,2019\n", &[]),
        "no time column, so its rows are undated. Its columns are `session_id, document_id, when`",
    );
    assert_contains(
        &installation.import_failing("sessions", "session_id,document_id,timestamp\n1,a,2099-01-01\n", &[]),
        "line 2: the timestamp `2099-01-01` is more than a day in the future",
    );
    assert_eq!(get_views_by_day(&server), ["01-30 1", "01-31 2", "02-01 2", "02-02 1"]);
    assert_contains(&installation.run(&["export", "sessions"]), ",u,\n");

    let said = installation.run(&["purge", "--to", "2024-01-31"]);
    assert!(said.contains("Kept 1 session with views on other days") && said.contains("Deleted 2 views"), "{said}");
    assert_contains(&installation.run(&["purge", "--from", "2024-02-02"]), "Kept 1 undated session");
    assert_eq!(installation.export_baskets(), ["a c d", "u"]);
    installation.run(&["purge", "--from", "2024-02-01", "--to", "2024-02-01", "--overlapping"]);
    assert_eq!((installation.export_baskets(), get_views_by_day(&server)), (vec!["u".into()], vec![]));
    installation.run(&["purge", "--from", "2024-02-02", "--undated"]);
    assert!(installation.export_baskets().is_empty());
}

#[test]
fn retention_reaches_undated_views() {
    let installation = Installation::new().with_settings("[catalogs.main]\nretention_days = 2");
    let (_server, mut worker) = installation.serve_with_clock();
    installation.import("sessions", build_sessions_csv(&[&["a", "b"]]), &[]);
    worker.advance_and_run(chrono::TimeDelta::days(3));
    assert!(installation.export_baskets().is_empty());
}

#[test]
fn a_purge_leaves_no_id_and_no_vote_behind_and_replicas_follow() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    server.seed_sessions(&[&["kept", "embarrassing"], &["x", "y"]]);
    server.post("documents", json!({"document_id": "y", "title": "Y"})).assert_ok();
    for (own, other) in [("kept", "embarrassing"), ("x", "y")] {
        server
            .post_from_page(
                "feedback",
                "192.0.2.1",
                &[],
                json!({"kind": "vote_up", "document_id": own, "recommended_id": other}),
            )
            .assert_ok();
    }
    installation.run(&["purge", "--document", "embarrassing"]);
    assert!(!installation.run(&["database", "pg_dump"]).contains("embarrassing"));
    assert_eq!(installation.query_sql("SELECT count(*) FROM votes"), "1");
    server.seed_sessions(&[&["embarrassing", "new"]]);
    assert_eq!(
        (server.get_list("new"), server.get_list("kept"), server.get_list("x")),
        (vec!["embarrassing".into()], vec![], vec!["y".into()])
    );

    installation.run(&["purge", "--from", "1970-01-01"]);
    assert_eq!(
        installation
            .query_sql("SELECT string_agg(id, ' '), (SELECT count(*) FROM votes) FROM documents WHERE id >= ' '"),
        "y|0"
    );
}

#[test]
fn a_catalogue_that_left_the_settings_is_mentioned_and_can_be_deleted() {
    let mut installation = Installation::new().with_settings("[catalogs.main]\n[catalogs.old]");
    let _database = installation.hold_database();
    installation.import("sessions", DATED, &["--catalog", "old", "--idle", "1h"]);
    let server = installation.serve();
    wait_until("it has reported", || installation.query_sql("SELECT count(*) FROM processes") == "2");
    assert_contains(&installation.run_failing(&["delete-catalog", "old"]), "still serves it");
    server.process.terminate();

    installation = installation.with_settings("[catalogs.main]");
    let server = installation.serve();
    assert_contains(&server.process.log(), "alsoviewed delete-catalog old");
    assert_contains(&server.find_warning("unused_catalog").unwrap(), "`old`");
    let old = installation.query_sql("SELECT id FROM catalogs WHERE name = 'old'");
    installation.run(&["delete-catalog", "old"]);
    assert_eq!(server.find_warning("unused_catalog"), None);
    let tables = installation.query_sql(
        "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'catalog'",
    );
    let counts: Vec<_> =
        tables.lines().map(|table| format!("(SELECT count(*) FROM {table} WHERE catalog = {old})")).collect();
    assert_eq!(installation.query_sql(&format!("SELECT {}", counts.join(" + "))), "0");
}

#[test]
fn a_purge_keeps_the_totals_and_votes_of_other_days() {
    let installation = Installation::new().with_settings("[catalogs.main]\nretention_days = 30");
    let date = |days_ago: i32| alsoviewed::base::day::Day::today().add_days(-days_ago).to_string();
    let (server, mut worker) = installation.serve_with_clock();
    let expired_file = format!("session_id,document_id,date\nold,a,{0}\nold,b,{0}\n", date(100));
    installation.import("sessions", &expired_file, &[]);
    worker.advance_and_run(chrono::TimeDelta::hours(25));
    assert!(installation.export_baskets().is_empty());
    drop((server, worker));

    let installation = installation.with_settings("[catalogs.main]\nretention_days = 365");
    let server = installation.serve();
    installation.import("documents", "document_id,title\na,A\nb,B\n", &[]);
    installation.query_sql(&format!(
        "INSERT INTO votes (catalog, day, document, recommended, test, up, down)
         SELECT catalog, '{}', min(number), max(number), 'similar', 0, 1 FROM records GROUP BY catalog",
        date(5)
    ));
    let report = || {
        let usage = server.get_as_admin(&format!("stats?from={}", date(200))).assert_ok()["usage"].take();
        (usage["total"]["views"].as_u64().unwrap(), usage["worst_pairs"].as_array().unwrap().len())
    };
    installation.run(&["purge", "--from", &date(50), "--to", &date(50)]);
    assert_eq!(report(), (2, 1));
    installation.import("sessions", &expired_file, &[]);
    assert_eq!(report(), (2, 1));
    installation.run(&["purge", "--from", &date(100), "--to", &date(5)]);
    assert_eq!(report(), (0, 0));
}
