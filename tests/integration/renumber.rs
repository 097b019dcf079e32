use serde_json::json;

use crate::support::*;

#[test]
fn everything_follows_its_record_when_old_and_new_ids_overlap() {
    let installation = Installation::for_pages("");
    installation.import("documents", "id,title\n1,Ants\n2,Bees\n3,Cats\n4,Dogs\n5,Eels\n6,Eels again\n7,Figs\n", &[]);
    let (server, mut worker) = installation.serve_with_clock();
    worker.run_during(|| server.seed_sessions(&[&["1", "2"], &["6", "7"]]));
    server.post("rules", json!({"document_id": "1", "pick": "3"})).assert_ok();
    server.post("documents", json!({"document_id": "4", "suppressed": true})).assert_ok();
    let vote = json!({"kind": "vote_down", "document_id": "1", "recommended_id": "2"});
    server.post_from_page("feedback", "192.0.2.1", &[], vote).assert_ok();
    server.post_views("192.0.2.1", &["3", "4"]);

    let map = installation.write_file("map.csv", "Old ID;New ID\n1;2\n2;3\n3;4\n4;1\n5;7\n6;7\n");
    let before = installation.export_records();
    assert_contains(&installation.run_failing(&["renumber", map]), "the map lacks 1 id of the catalogue, such as `7`");
    assert_contains(&installation.run_failing(&["renumber", map, "--unmapped", "keep"]), "Two books would share it");
    let ambiguous = installation.write_file("ambiguous.csv", "old_id,new_id\n1,2\n1,3\n");
    assert_contains(&installation.run_failing(&["renumber", ambiguous]), "line 3: `1` is mapped to both `2` and `3`");
    installation.run(&["renumber", map, "--unmapped", "withdraw", "--dry-run"]);
    assert_eq!(installation.export_records(), before);

    assert_contains(&installation.run(&["renumber", map, "--unmapped", "withdraw"]), "6 renumbered records (1 merged");
    assert_contains(&installation.run_failing(&["renumber", map, "--unmapped", "keep"]), "applied already");
    let records = installation.export_records();
    assert_eq!((&records["1"]["title"], &records["1"]["suppressed"]), (&json!("Dogs"), &json!("true")));
    assert_eq!([&records["old:6"]["merged_into"], &records["old:7"]["withdrawn"]], ["7", "deleted"]);
    wait_until("the replica follows", || server.get_list("2") == ["3"]);
    assert_eq!(server.get("recommendations?document=2").assert_ok()["picks"][0]["title"], "Cats");
    assert_eq!(server.get_list("7"), [""; 0]);
    let pair = server.get_as_admin("stats?by=day").assert_ok()["usage"]["worst_pairs"][0].take();
    assert_eq!([&pair["document"]["document_id"], &pair["recommended"]["document_id"]], ["2", "3"]);
    worker.end_visits(&server);
    assert!(installation.export_baskets().contains(&"1 4".into()));
}
