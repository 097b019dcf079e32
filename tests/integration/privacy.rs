//! The claims of `docs/privacy.md` that no other module covers.

use chrono::TimeDelta;
use serde_json::json;

use crate::support::*;

#[test]
fn a_page_cannot_store_a_search_as_an_id() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    let view = json!({"document_id": format!("{ORIGIN}/search?q=divorce")});
    assert_eq!(server.post_from_page("views", "192.0.2.1", &[], view).assert_ok()["reason"], "id_pattern");
    worker.end_visits(&server);
    assert!(!installation.read_backup_text().contains("divorce"));
}

#[test]
fn public_responses_are_equal_for_viewed_and_unknown_ids() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    server.post_sessions(&[&["viewed"]]);
    let responses = |id: &str| {
        let feedback = [
            json!({"kind": "click", "document_id": "a", "recommended_id": id}),
            json!({"kind": "click", "list": "popular", "recommended_id": id}),
            json!({"kind": "more", "document_id": id}),
            json!({"kind": "menu", "document_id": id, "recommended_id": "b"}),
        ];
        let feedback = feedback.map(|body| server.post_from_page("feedback", "192.0.2.1", &[], body).text);
        (feedback, server.get(&format!("recommendations?document={id}")).text)
    };
    assert_eq!(responses("viewed"), responses("unknown"));
}

#[test]
fn a_backup_holds_no_salt_secret_key_or_session_id() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    server.post_views("192.0.2.77", &["a"]);
    server.post("events", json!({"session_id": "private-session", "document_id": "a"})).assert_ok();
    let (stored, salts) =
        (installation.read_backup_text(), installation.query_sql("SELECT encode(salt, 'hex') FROM salts"));
    assert_eq!(salts.lines().count(), 2);
    for private in salts.lines().chain(["the-secret", ADMIN_KEY, "private-session", "192.0.2.77"]) {
        assert!(!stored.contains(private), "{private}");
    }
}

#[test]
fn the_privacy_page_names_every_table() {
    let installation = Installation::new();
    let _server = installation.serve();
    let page = include_str!("../../docs/privacy.md");
    let tables = installation
        .query_sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> '_sqlx_migrations'");
    assert!(tables.lines().count() > 20);
    tables.lines().for_each(|table| assert_contains(page, &format!("`{table}`")));
}

#[test]
fn a_visit_leaves_two_bits_and_its_day_once_it_has_ended() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    (1..=40).for_each(|host| server.post_views(&format!("192.0.2.{host}"), &["a"]));
    worker.advance_and_run(TimeDelta::minutes(29));
    assert_eq!(installation.query_sql("SELECT count(*), (SELECT count(*) FROM inbox) FROM open_visits"), "40|0");
    worker.advance_and_run(TimeDelta::minutes(2));
    assert_eq!(installation.query_sql("SELECT count(*) FROM open_visits"), "0");
    assert_eq!(installation.query_sql("SELECT string_agg(DISTINCT contributor::text, '') FROM baskets"), "0123");
    let columns = "SELECT string_agg(column_name || ' ' || udt_name, ', ' ORDER BY ordinal_position)
                   FROM information_schema.columns WHERE table_name = 'baskets'";
    assert_eq!(
        installation.query_sql(columns),
        "catalog int4, day date, key int8, documents _int4, last_day date, contributor int2, undated bool, is_loans bool"
    );
}

#[test]
fn control_characters_reach_neither_an_id_nor_the_terminal() {
    let installation = Installation::new();
    let server = installation.serve();
    server
        .post("events", json!({"session_id": 1, "document_id": "a\u{9b}2J"}))
        .assert_problem(400, "control character");
    server.post("documents", json!({"document_id": "a", "title": "\u{98}The \u{9c}red\u{202e}koob"})).assert_ok();
    assert_eq!(installation.export_records()["a"]["title"], "The red\u{202e}koob");
    // An earlier release could store both kinds, and such an id can still be looked up.
    installation.query_sql("UPDATE records SET title = title || chr(155); UPDATE documents SET id = 'a' || chr(155)");
    for arguments in [&["explain", "a\u{9b}"][..], &["explain", "a\u{9b}", "--json"]] {
        assert_contains(&installation.run(arguments), "The red\\u202ekoob\\u009b");
    }
    assert_contains(&installation.run_failing(&["purge", "--document", "x\u{202e}"]), "`x\\u202e`");
}
