//! Several sources of records in one catalogue.

use serde_json::{Value, json};

use crate::support::marc::build_record;
use crate::support::*;

fn start_repository_with(titles: &[(&str, &str)]) -> Repository {
    let repository = Repository::new(&[]);
    titles.iter().for_each(|(id, title)| repository.set_record(id, Some(title)));
    repository
}

/// Each record as `id=title`, with `-` after a withdrawn one.
fn summarize(installation: &Installation) -> String {
    let describe = |(id, record): (&String, &Value)| {
        format!(
            "{id}={}{}",
            record["title"].as_str().unwrap_or_default(),
            if record["withdrawn"].is_null() { "" } else { "-" }
        )
    };
    installation.export_records().as_object().unwrap().iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn no_source_replaces_or_withdraws_the_records_of_another() {
    let (north, south) = (
        start_repository_with(&[("1", "Ants"), ("2", "Bees")]),
        start_repository_with(&[("1", "Cats"), ("3", "Dogs")]),
    );
    let installation = Installation::new();
    let server = installation.serve();
    installation.run(&["harvest", &north.url]);
    assert_contains(
        &installation.run(&["harvest", &south.url]),
        "Skipped 1 record whose id belongs to a different record",
    );
    assert_contains(&server.find_warning("harvest_conflicts").unwrap(), &north.url);
    let file = "document_id,title,withdrawn\n2,Eels,\n3,,true\n4,Frogs,\n";
    assert_contains(&installation.import("documents", file, &["--complete"]), "Skipped 2 records");
    south.set_record("1", None);
    south.set_record("4", None);
    installation.run(&["harvest", &south.url, "--force"]);
    assert_eq!(summarize(&installation), "1=Ants 2=Bees 3=Dogs 4=Frogs");

    // A file without titles still adds to a harvested record.
    installation.import("documents", "document_id,work\n1,insects\n", &[]);
    assert_eq!(installation.export_records()["1"]["work"], "insects");
    installation.import("documents", "document_id,title\n2,Eels\n4,Frogs\n", &["--complete", "--replaces", &north.url]);
    assert_eq!(summarize(&installation), "1=Ants- 2=Eels 3=Dogs 4=Frogs");
}

#[test]
fn a_harvest_adopts_the_same_records_from_a_file() {
    let repository = start_repository_with(&[("1", "Ants"), ("2", "Bees, corrected")]);
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("documents", "document_id,title\n1,Ants: a guide\n2,Beez\n3,Gone\n", &[]);
    assert_contains(&installation.run(&["harvest", &repository.url]), "--replaces file");
    assert_eq!(summarize(&installation), "1=Ants 2=Beez 3=Gone");
    installation.run(&["harvest", &repository.url, "--replaces", "file"]);
    assert_eq!(summarize(&installation), "1=Ants 2=Bees, corrected 3=Gone-");
}

#[test]
fn addresses_that_differ_in_their_query_are_different_sources() {
    let repository = start_repository_with(&[("1", "Ants")]);
    let installation = Installation::new();
    let _database = installation.hold_database();
    for tenant in ["north", "south", "north"] {
        let url = format!("{}?apikey={tenant}", repository.url);
        installation.run(&["harvest", &url, "--id-template", &format!("{tenant}{{id}}"), "--full"]);
    }
    assert_eq!(summarize(&installation), "north1=Ants south1=Ants");
}

#[test]
fn a_scheduled_harvest_keeps_its_records_when_its_address_or_sets_change() {
    let (old, new) = (Repository::new(&["a1", "a2", "b1", "c1"]), Repository::new(&["a1", "a2", "b1"]));
    let theses = start_repository_with(&[("a1", "Thesis")]);
    let configure = |installation: Installation, harvest: &str| {
        let second = format!("[catalogs.main.harvests.theses]\nurl = '{}'\nid_template = 't-{{id}}'", theses.url);
        installation.with_settings(&format!("[catalogs.main.harvest]\n{harvest}\n{second}"))
    };
    let installation = configure(Installation::new(), &format!("url = '{}'", old.url));
    let (server, mut worker) = installation.serve_with_clock();
    worker.run_due_jobs();
    old.inject_faults(&[RepositoryFault::WebPage]);
    installation.run_failing(&["harvest", "default"]);
    assert!(server.find_warning("harvest_failed").is_some());
    drop((server, worker));

    let mut installation = installation;
    for (sets, expected) in
        [("[]", "a1=A1 a2=A2 b1=B1 c1=C1- t-a1=Thesis"), ("['a']", "a1=A1 a2=A2 b1=B1- c1=C1- t-a1=Thesis")]
    {
        installation = configure(installation, &format!("url = '{}'\nsets = {sets}", new.url));
        let (server, mut worker) = installation.serve_with_clock();
        assert_eq!(server.find_warning("harvest_failed"), None);
        worker.run_due_jobs();
        assert_eq!(summarize(&installation), expected);
    }
    assert_contains(
        &installation.run_failing(&["harvest", "default", "--replaces", "theses"]),
        "still in the settings",
    );
}

#[test]
fn an_empty_stub_record_changes_nothing() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import(
        "documents",
        [build_record("001 1\n245 10$aHidden\n650 10$aBees\n942   $n1"), build_record("001 2\n245 10$aShown")].concat(),
        &[],
    );
    let before = installation.export_records();
    let stand_ins =
        [build_record("001 1"), build_record("001 2\n999   $c2"), build_record("001 3\n245 10$aNew")].concat();
    assert_contains(&installation.import("documents", stand_ins, &["--complete"]), "2  no title and no author");
    assert_eq!(summarize(&installation), "1=Hidden- 2=Shown 3=New");
    assert_eq!(installation.export_records()["1"], before["1"]);
}

#[test]
fn a_purge_between_two_pages_stores_no_record_under_an_erased_id() {
    // Only a long harvest caches the catalogue's ids.
    let ids: Vec<String> = (0..=6_000).map(|number| format!("{number:04}")).collect();
    let repository = Repository::new(&ids.iter().map(String::as_str).collect::<Vec<_>>());
    repository.state().page_size = 1_000;
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("sessions", "session_id,document_id\ns,6000\n", &[]);
    repository.inject_faults(&[[RepositoryFault::None; 6].as_slice(), &[RepositoryFault::Paused]].concat());

    let harvest = installation.spawn(&["harvest", &repository.url]);
    wait_until("the last page is requested", || repository.state().requests.len() == 7);
    installation.run(&["purge", "--from", "1970-01-01"]);
    repository.resume();
    harvest.wait_for("Pass:");
    assert_eq!(
        installation.query_sql("SELECT count(*) FROM records JOIN documents USING (catalog, number) WHERE id IS NULL"),
        "0"
    );
    assert_eq!(installation.export_records()["6000"]["title"], "6000");
}

#[test]
fn completeness_survives_an_export_and_can_be_cleared_permanently() {
    let repository = start_repository_with(&[("a", "Ants")]);
    let (original, copy) = (Installation::new(), Installation::new());
    let server = original.serve();
    server.seed_sessions(&[&["a", "unknown"]]);
    original.run(&["harvest", &repository.url]);
    wait_until("the unknown id is hidden", || server.get_list("a").is_empty());
    copy.import("documents", original.run(&["export", "documents"]), &[]);
    assert!(copy.is_complete());

    original.run(&["mark-incomplete"]);
    original.run(&["harvest", &repository.url, "--full"]);
    wait_until("the unknown id is shown", || server.get_list("a") == ["unknown"]);
    assert!(!original.is_complete());
}

#[test]
fn a_suppression_follows_a_merge_until_staff_restore_the_successor() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "old"]]);
    server.post("documents", json!({"document_id": "old", "suppressed": true})).assert_ok();
    server
        .post(
            "documents",
            json!([{"document_id": "old", "merged_into": "new"}, {"document_id": "new", "merged_into": "newest"}]),
        )
        .assert_ok();
    let boxes = || ["a", "old", "newest"].map(|id| server.get_list(id).concat());
    assert_eq!(boxes(), ["", "", ""]);
    server.recompute();
    assert_eq!(boxes(), ["", "", ""]);
    server.post("documents", json!({"document_id": "newest", "suppressed": false})).assert_ok();
    assert_eq!(boxes(), ["newest", "a", "a"]);
}
