//! The audit trail, undo, and the staff's decisions on editions.

use serde_json::json;

use crate::support::*;

const RECORDS: &str =
    "document_id,title,author,work\na,Émile,\"Roe, Ann\",\nb,Émile,\"Roe, Ann\",\nc,Bees,\"Poe, Al\",own\n";

fn undo_latest(client: &StaffClient, search_text: &str) -> String {
    let id = client.get(&format!("audit?q={search_text}&limit=1")).assert_ok()[0]["id"].take();
    client.follow_redirect(&client.submit_form("/admin/audit", &format!("entry={id}&back=/admin/audit")))
}

#[test]
fn each_change_names_its_author_and_is_undone_once() {
    let installation = Installation::new();
    let server = installation.serve();
    installation.import("documents", RECORDS, &[]);
    wait_until("the records are served", || server.get_as_admin("/admin/document?id=a").status == 200);
    let editor = server.create_staff("main", "editor");
    let blocked = editor.submit_form("/admin/rules", "document_id=a&block=c&note=100%25+wrong");
    assert_contains(&editor.follow_redirect(&blocked), "Blocked “Bees” (c) together with “Émile” (a): “100% wrong”");
    for _ in 0..2 {
        server
            .post(
                "documents",
                json!([{"document_id": "c", "suppressed": true}, {"document_id": "a", "suppressed": false}]),
            )
            .assert_ok();
    }
    assert_eq!(editor.search_audit("suppress"), ["Suppressed “Bees” (c)."]);
    assert_eq!(
        ["editor+EMILE", "%25", "_", "command+line"].map(|words| editor.search_audit(words).len()),
        [1, 1, 0, 1]
    );
    assert_contains(&editor.get("/admin/suppressed").text, "<bdi>admin</bdi>");

    assert_contains(&undo_latest(&editor, "suppressed"), "Restored “Bees” (c).");
    assert_contains(&undo_latest(&editor, "blocked"), "Removed the block");
    assert_contains(&undo_latest(&editor, "removed"), "100% wrong");
    assert_contains(&undo_latest(&editor, "removed"), "Nothing needed changing");
    assert_eq!(editor.get("rules").assert_ok()[0]["note"], "100% wrong");

    // After a renumbering, the ids of an earlier entry can belong to other records.
    installation.run(&["renumber", installation.write_file("map.csv", "old_id,new_id\na,c\nb,a\nc,b\n")]);
    assert!(editor.get("audit").assert_ok().as_array().unwrap().iter().all(|entry| entry["can_undo"] == false));
}

#[test]
fn joining_and_parting_survive_an_import_and_can_be_undone() {
    let installation = Installation::new();
    let server = installation.serve();
    installation.import("documents", RECORDS, &[]);
    let wait_for_editions = |expected: &[&str]| {
        server.recompute();
        let editions = server.get_as_admin("explanation?document=a").assert_ok()["editions"].take();
        assert_eq!(
            editions.as_array().unwrap().iter().map(|edition| edition["document_id"].clone()).collect::<Vec<_>>(),
            expected
        );
    };
    wait_for_editions(&["a", "b"]);
    let editor = server.create_staff("main", "editor");
    assert_contains(
        &editor.follow_redirect(&editor.submit_form("/admin/editions", "id=a&join=c")),
        "as editions of one work",
    );
    assert_contains(
        &editor.follow_redirect(&editor.submit_form("/admin/editions", "id=a&part=b")),
        "Parted “Émile” (b)",
    );
    installation.import("documents", RECORDS.replace("own", "changed"), &["--complete"]);
    wait_for_editions(&["a", "c"]);
    undo_latest(&editor, "parted");
    wait_for_editions(&["a", "b", "c"]);
    undo_latest(&editor, "grouping");
    let first_join = editor.get("audit?q=grouping").assert_ok().as_array().unwrap().last().unwrap()["id"].clone();
    editor.submit_form("/admin/audit", &format!("entry={first_join}&back=/admin"));
    wait_for_editions(&["a", "b"]);
}
