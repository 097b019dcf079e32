//! Editions of one work, and the filters that choose among them.

use serde_json::json;

use crate::support::*;

const RECORDS: &str = "document_id,title,author,format,language,locations,year
e1,Emma,\"Austen, Jane\",book,eng,East,1990
e2,Emma: a novel,Jane Austen,ebook,eng,,2015
e3,EMMA,\"Austen, Jane, 1775-1817\",book,fre,East; Zürich,2001
x,Xylophones,\"Ode, Ann\",book,eng,West,
y,Yachts,\"Pim, Bo\",video,eng,,
";

fn start_server(settings: &str) -> (Installation, TestServer) {
    let installation = Installation::new().with_settings(settings);
    let server = installation.serve();
    installation.import("documents", RECORDS, &[]);
    // No edition reaches the minimum support with x by itself.
    server.post_sessions(&[&["e1", "x"], &["e1", "x"], &["e2", "x"], &["e3", "x"], &["e3"], &["e3"], &["e3"]]);
    server.advance_snapshot();
    (installation, server)
}

#[test]
fn editions_pool_their_views_and_the_most_viewed_visible_one_is_shown() {
    let (installation, server) = start_server("");
    assert_eq!(["document=x", "document=e1", "document=e2"].map(|query| server.get_summary(query)), ["e3", "x", "x"]);
    assert_eq!(server.get_explained_list("x"), ["e3"]);
    assert_contains(&installation.run(&["export", "lists"]), "\ne2,1,x,");
    let explained = server.get_as_admin("explanation?document=e2").assert_ok();
    let editions = explained["editions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|edition| json!([edition["document_id"], edition["joined_by"]]));
    assert_eq!(
        json!(editions.collect::<Vec<_>>()),
        json!([["e3", "title_and_author"], ["e1", "title_and_author"], ["e2", "title_and_author"]])
    );
    assert_contains(&installation.run(&["explain", "e1"]), "same title and first author");

    server.post("documents", json!({"document_id": "e3", "withdrawn": true})).assert_ok();
    assert_eq!((server.get_summary("document=x"), server.get_summary("document=e3")), ("e1".into(), String::new()));
    server.post("documents", json!({"document_id": "e1", "work": "apart"})).assert_ok();
    server.recompute();
    assert_eq!((server.get_summary("document=x"), server.get_summary("document=e1")), (String::new(), String::new()));
    assert_contains(
        &installation.run(&["explain", "e1"]),
        "They were not given the same work. They may still be one work",
    );
}

#[test]
fn a_list_has_no_look_alike_of_its_record_or_of_another_entry_and_explains_why_they_are_apart() {
    let installation = Installation::new();
    let file = "id,title,author
a1,Ants,Ann Ode\na2,Ants: their cities,Ann Ode\na3,Ants: workbook,Ann Ode\nb1,Bees,Ann Ode\nb2,Bees: their hives,Ann Ode\n";
    installation.import("documents", file, &[]);
    let server = installation.serve();
    server.seed_sessions(&[&["a1", "a2", "b2"]]);
    assert_eq!(server.get_summary("document=a1"), "b2 ~a3");
    let kept_apart = server.get_as_admin("explanation?document=a1").assert_ok()["kept_apart"].take();
    let differences: Vec<_> =
        kept_apart.as_array().unwrap().iter().map(|other| [&other["document_id"], &other["difference"]]).collect();
    assert_eq!(differences, [["a2", "subtitle"], ["a3", "derivation"]]);
}

#[test]
fn two_editions_in_one_session_count_once() {
    let (_installation, server) = start_server("");
    server.post_sessions(&[&["e1", "e2", "y"], &["e1", "e3", "y"]]);
    assert_eq!(server.get_summary("document=y"), "");
}

#[test]
fn grouping_and_similar_titles_can_be_switched_off() {
    let (installation, server) = start_server("");
    server.process.terminate();
    let installation = installation.with_settings("[catalogs.main.box]\ngroup_editions = false\nsimilar = false");
    let server = installation.serve();
    server.recompute();
    assert_eq!((server.get_summary("document=x"), server.get_summary("document=e1")), (String::new(), String::new()));
}

#[test]
fn filters_select_an_edition_and_the_list_refills() {
    let (_installation, server) = start_server("");
    server.seed_sessions(&[&["x", "y"]]);
    for (filter, expected) in [
        ("", "e3 y"),
        ("&format=EBOOK", "e2"),
        ("&format=video&format=ebook", "e2 y"),
        ("&format=video&limit=1", "y"),
        ("&language=eng&location=east", "e1"),
        ("&location=Z%C3%9CRICH", "e3"),
        ("&location=zurich", "e3"),
        ("&location=North", ""),
        ("&audience=adult", ""),
        ("&exclude=e1&exclude=unknown&limit=1&_=123", "y"),
        ("&document=e2", "y"),
    ] {
        assert_eq!(server.get_summary(&format!("document=x{filter}")), expected, "{filter}");
    }
    for (query, cause) in [
        ("formt=book", "`formt` is unknown"),
        ("audience=dogs", "audience must"),
        ("similar=no", "similar must"),
        ("format=", "format is empty"),
    ] {
        server.get(&format!("recommendations?document=x&{query}")).assert_problem(400, cause);
    }
    server.get_as_admin("explanation?document=x&limit=1").assert_problem(400, "`limit` is unknown");
    server.post("recompute?wait=no", "").assert_problem(400, "`wait` is unknown");
}

#[test]
fn in_a_large_catalogue_new_views_alone_skip_the_content_stage() {
    let installation = Installation::new();
    let server = installation.serve();
    let others: String = (0..51_000).map(|number| format!("s{},d{number}\n", number / 2)).collect();
    installation.import("sessions", format!("session_id,document_id\n{others}"), &["--no-pass"]);
    installation.import("documents", format!("{RECORDS}z,Zithers,\"Ode, Ann\",,,,\n"), &[]);
    let coverage_time = || server.get_stats()["coverage_at"].take();
    let first = coverage_time();
    server.post_sessions(&[&["e1", "x"], &["e2", "x"], &["e3", "x"]]);
    assert_eq!((server.get_summary("document=x"), coverage_time()), ("e2 ~z".into(), first.clone()));
    installation.run(&["purge", "--document", "d0"]);
    wait_until("a purge causes a rebuild", || coverage_time() != first);
}
