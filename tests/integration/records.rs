use serde_json::json;

use crate::support::*;

#[test]
fn titles_and_links_change_field_by_field() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b/1 x"]]);
    let change = |mut fields: serde_json::Value| {
        fields["document_id"] = "b/1 x".into();
        server.post("documents", json!([fields])).assert_ok();
        let entry = server.get_entries(&["a"]).remove(0);
        json!([entry["title"], entry["author"], entry["url"]])
    };
    let templated = format!("{ORIGIN}/record?id=b%2F1%20x");
    assert_eq!(change(json!({"title": " Emma\n", "author": "Austen"})), json!(["Emma", "Austen", templated]));
    assert_eq!(change(json!({"url": "http://x.example/1"})), json!(["Emma", "Austen", "http://x.example/1"]));
    assert_eq!(change(json!({"url": null, "author": null})), json!(["Emma", null, templated]));

    for (bad, cause) in [
        (json!({"document_id": "c", "url": "javascript:alert(1)"}), "item 2: url must be"),
        (json!({"document_id": "c", "title": "t".repeat(2_049)}), "limit is 2048"),
        (json!({"document_id": "c", "supressed": true}), "supressed"),
        (json!({"document_id": "c", "suppressed": "yes"}), "suppressed must be"),
    ] {
        server.post("documents", json!([{"document_id": "b/1 x", "title": "Spoilt"}, bad])).assert_problem(400, cause);
    }
    assert_eq!(change(json!({}))[0], "Emma");
}

#[test]
fn a_suppressed_record_leaves_every_replica_and_the_box_refills() {
    let installation = Installation::new().with_settings("[catalogs.main.lists]\nlength = 2");
    let (server, replica) = (installation.serve(), installation.serve_replica());
    server.seed_sessions_with_count(9, &[&["a", "b", "c", "d"]]);
    assert_eq!(server.get_list("a"), ["b", "c"]);
    server.post("documents", json!([{"document_id": "b", "suppressed": true}])).assert_ok();
    assert!(server.get_list("a").starts_with(&["c".into()]) && server.get_list("b").is_empty());
    wait_until("the replica hides it", || replica.get_list("a").first().is_some_and(|first| first == "c"));

    server.seed_sessions(&[&["b", "a"]]);
    assert_eq!(server.get_list("a"), ["c", "d"]);
    assert!(!installation.run(&["export", "lists"]).contains("b,"));
    server.post("documents", json!([{"document_id": "b", "suppressed": false}])).assert_ok();
    assert_eq!(server.get_list("a"), ["b", "c"]);
}

#[test]
fn merges_resolve_join_histories_and_can_be_undone() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions_with_count(9, &[&["old", "new", "x"]]);
    server.seed_sessions_with_count(600, &[&["unrelated", "pair"]]);
    let halves = [("1", "old"), ("2", "older"), ("3", "new")]
        .map(|(session, id)| [id, "y"].map(|id| json!({"session_id": session, "document_id": id})));
    server.post("events", json!(halves.concat())).assert_ok();
    server.recompute();
    assert_eq!((server.get_list("x"), server.get_list("y")), (vec!["new".into(), "old".into()], vec![]));

    let merge =
        |id: &str, into: Option<&str>| server.post("documents", json!([{"document_id": id, "merged_into": into}]));
    merge("old", Some("new")).assert_ok();
    merge("older", Some("old")).assert_ok();
    assert_eq!(server.get_list("x"), ["new"]);
    assert_eq!(server.get_list("older"), server.get_list("new"));
    assert!(!server.get_list("new").contains(&"new".into()));
    server.recompute();
    assert_eq!(server.get_list("y"), ["new"]);
    assert_eq!(server.get_explained_list("older"), ["x", "y"]);

    merge("new", Some("older")).assert_problem(409, "cycle");
    merge("x", Some("x")).assert_problem(409, "cycle");
    merge("old", None).assert_ok();
    server.recompute();
    assert_eq!((server.get_list("x"), server.get_list("y")), (vec!["new".into(), "old".into()], vec![]));
}
