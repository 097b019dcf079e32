//! Blocks and picks.

use serde_json::{Value, json};

use crate::support::*;

fn build_edition(id: &str, work: &str) -> Value {
    json!({"document_id": id, "title": format!("On {id}"), "work": work})
}

#[test]
fn a_block_holds_both_ways_for_every_edition_on_every_replica_until_it_is_undone() {
    let installation = Installation::new();
    let (server, replica) = (installation.serve(), installation.serve_replica());
    server
        .post(
            "documents",
            json!([
                build_edition("a1", "a"),
                build_edition("a2", "a"),
                build_edition("b1", "b"),
                build_edition("b2", "b")
            ]),
        )
        .assert_ok();
    server.seed_sessions_with_count(20, &[&["a1", "b1", "c"], &["x", "y"]]);
    server.seed_sessions_with_count(500, &[&["unrelated", "pair"]]);
    assert_eq!(server.get_summary("document=a2"), "b1 c");

    server.post("rules", json!([{"document_id": "b2", "block": "a2", "note": "A complaint"}])).assert_ok();
    assert_eq!(["a1", "b1", "a1&document=c"].map(|id| server.get_summary(&format!("document={id}"))), ["c", "c", ""]);
    wait_until("the replica follows", || replica.get_summary("document=a1") == "c");
    assert_eq!(server.get_explained_list("a1"), ["c"]);
    assert!(!installation.run(&["export", "lists"]).contains("a1,1,b1"));

    // A merge extends the rule to the successor, without a recomputation.
    server.post("documents", json!({"document_id": "y", "merged_into": "c"})).assert_ok();
    server.post("rules", json!({"document_id": "y", "block": "a1"})).assert_ok();
    assert_eq!(server.get_summary("document=a1"), "");
    server.post("rules", json!([{"document_id": "a1", "block": "b1", "undo": true}, {"document_id": "a1", "block": "y", "undo": true}])).assert_ok();
    assert_eq!(
        (server.get_summary("document=a1"), server.get_as_admin("rules").assert_ok()),
        ("b1 c".into(), json!([]))
    );
}

#[test]
fn a_pick_comes_first_and_never_brings_back_a_hidden_record() {
    let installation = Installation::new();
    let server = installation.serve();
    let formats = [("p1", "book"), ("p2", "ebook")].map(|(id, format)| json!({"document_id": id, "format": format}));
    server
        .post(
            "documents",
            json!([
                build_edition("a1", "a"),
                build_edition("a2", "a"),
                build_edition("p1", "p"),
                build_edition("p2", "p"),
                formats[0],
                formats[1]
            ]),
        )
        .assert_ok();
    server.seed_sessions(&[&["a1", "b"]]);
    server
        .post(
            "rules",
            json!(["p2", "b", "a2"].map(|id| json!({"document_id": "a1", "pick": id, "note": "For the club"}))),
        )
        .assert_ok();
    assert_eq!(
        ["", "&limit=1", "&format=book"].map(|more| server.get_summary(&format!("document=a2{more}"))),
        ["*p2 *b", "*p2", "*p1"]
    );
    assert_eq!(server.get_summary("document=p2"), "");
    assert_contains(&installation.run(&["explain", "a2"]), "Picked by admin on");

    server.post("documents", json!([{"document_id": "p2", "suppressed": true}])).assert_ok();
    assert_eq!(server.get_summary("document=a1"), "*p1 *b");
    server.post("documents", json!([{"document_id": "p1", "withdrawn": true}])).assert_ok();
    server.post("rules", json!({"document_id": "b", "block": "a1"})).assert_ok();
    assert_eq!(server.get_summary("document=a1"), "");
    assert_contains(&server.get_as_admin("/admin/rules").text, "Not shown, because the pick is suppressed.");
}

#[test]
fn rules_are_exported_and_imported_whole_and_outlive_a_purge() {
    let (original, copy) = (Installation::new(), Installation::new());
    let server = original.serve();
    let rules = json!([
        {"document_id": "-5", "pick": "z", "note": "=1+1, \"she\" said", "date": "2025-03-01", "by": "desk"},
        {"document_id": "-5", "pick": "y", "note": "", "date": "2025-03-02", "by": "admin"},
        {"document_id": "q", "block": "007", "note": "Größe", "date": "2024-12-31", "by": "admin"},
    ]);
    server.post("rules", &rules).assert_ok();
    server.post("rules", json!({"document_id": "007", "block": "q"})).assert_ok();
    original.run(&["purge", "--from", "1970-01-01"]);
    assert_eq!(server.get_as_admin("rules").assert_ok(), rules);

    let exported = original.run(&["export", "rules"]);
    assert_contains(&exported, "'-5,,z,\"'=1+1");
    assert_contains(&original.import("rules", &exported, &[]), " 0 new or changed");
    assert_contains(&copy.import("rules", &exported, &[]), "3 new or changed");
    assert_eq!(copy.run(&["export", "rules"]), exported);
    assert_eq!(copy.serve_replica().get_summary("document=-5"), "*z *y");
}

#[test]
fn a_bad_rule_is_named_and_nothing_is_applied() {
    let installation = Installation::new();
    let server = installation.serve();
    let good = json!({"document_id": "a", "block": "b"});
    for (bad, cause) in [
        (json!({"document_id": "a"}), "item 2: a rule needs either"),
        (json!({"document_id": "a", "block": "b", "pick": "c"}), "not both"),
        (json!({"document_id": "a", "pick": "a"}), "the record itself"),
        (json!({"document_id": "a", "pick": "b", "date": "March"}), "date must be"),
    ] {
        server.post("rules", json!([good, bad])).assert_problem(400, cause);
    }
    let picks: Value = (0..101).map(|pick| json!({"document_id": "a", "pick": pick})).collect();
    server.post("rules", picks).assert_problem(409, "`a` would have 101");
    assert_contains(
        &installation.import_failing("rules", "document_id,block,pick\na,b,\nc,,\n", &[]),
        "line 3: a rule needs",
    );
    assert_eq!(server.get_as_admin("rules").assert_ok(), json!([]));
}
