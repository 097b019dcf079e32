use chrono::TimeDelta;
use serde_json::json;

use crate::support::*;

const IDS: [&str; 5] = ["a1", "a2", "b1", "b2", "c1"];

fn create_with_schedule(repository: &Repository, more: &str) -> Installation {
    Installation::new()
        .with_settings(&format!("[catalogs.main.harvest]\nurl = '{}?apikey=hush'\n{more}", repository.url))
}

fn get_titles(server: &TestServer, id: &str) -> Vec<String> {
    server.get_entries(&[id]).iter().filter_map(|entry| entry["title"].as_str().map(Into::into)).collect()
}

#[test]
fn added_changed_deleted_and_reinstated_records_are_harvested_automatically() {
    let repository = Repository::new(&IDS);
    repository.inject_faults(&[
        RepositoryFault::Busy,
        RepositoryFault::None,
        RepositoryFault::Error("badResumptionToken"),
        RepositoryFault::ServerError,
    ]);
    let installation = create_with_schedule(&repository, "every = '1s'");
    let server = installation.serve();
    server.seed_sessions_with_count(9, &[&["a1", "a2", "new"]]);
    let shows =
        |expected: &[&str]| wait_until(&format!("the box has {expected:?}"), || get_titles(&server, "a1") == expected);
    shows(&["A2"]);
    for (title, fault) in [
        (Some("Added"), RepositoryFault::Busy),
        (Some("Changed"), RepositoryFault::WebPage),
        (None, RepositoryFault::Error("badArgument")),
        (Some("Back"), RepositoryFault::ServerError),
    ] {
        wait_until("the last harvest is over", || {
            server.get_stats()["harvests"][0].is_object() && server.find_warning("harvest_failed").is_none()
        });
        repository.inject_faults(&[fault]);
        repository.set_record("new", title);
        shows(&["A2"].into_iter().chain(title).collect::<Vec<_>>());
    }
}

#[test]
fn where_deletions_are_not_kept_a_daily_full_harvest_finds_them() {
    let repository = Repository::new(&IDS);
    let mut state = repository.state();
    (state.keeps_deletions, state.has_second_granularity, state.has_marc) = (false, false, false);
    drop(state);
    let installation = create_with_schedule(&repository, "");
    let (server, mut worker) = installation.serve_with_clock();
    server.post("documents", json!({"document_id": "by-hand", "title": "Not from the repository"})).assert_ok();
    worker.run_during(|| server.seed_sessions_with_count(9, &[&["a1", "a2", "b1", "by-hand"]]));
    let passes = || installation.query_sql("SELECT max(number) FROM passes");

    repository.state().requests.clear();
    worker.advance_and_run(TimeDelta::minutes(59));
    assert!(repository.state().requests.is_empty());
    let before = passes();
    worker.advance_and_run(TimeDelta::minutes(2));
    assert_eq!(repository.state().requests, ["apikey=hush&verb=ListRecords&metadataPrefix=oai_dc&from=2024-05-15"]);
    assert_eq!(passes(), before);

    repository.set_record("a2", None);
    repository.set_record("b1", Some("Changed"));
    worker.advance_and_run(TimeDelta::hours(1));
    wait_until("the change is served", || get_titles(&server, "a1") == ["A2", "Changed", "Not from the repository"]);
    worker.advance_and_run(TimeDelta::days(1));
    wait_until("the deletion is served", || server.get_list("a1") == ["b1", "by-hand"]);
}

#[test]
fn a_harvest_that_fails_loses_nothing_and_says_why() {
    let repository = Repository::new(&IDS);
    repository.state().keeps_deletions = false;
    let installation = Installation::new();
    let server = installation.serve();
    let url = format!("{}?verb=Identify&apikey=hush", repository.url);
    assert_contains(&installation.run(&["harvest", &url]), "Harvested every record as slim. Read 5 records");
    let before = installation.export_records();
    assert_eq!(before["b2"], json!({"title": "B2", "format": "book"}));

    let expired = [RepositoryFault::None, RepositoryFault::Error("badResumptionToken")].repeat(4);
    let cases: [(&[RepositoryFault], &str); 9] = [
        (&[RepositoryFault::None, RepositoryFault::CutOff], "page 2, record 3: it is cut off"),
        (
            &[
                RepositoryFault::None,
                RepositoryFault::ServerError,
                RepositoryFault::ServerError,
                RepositoryFault::ServerError,
            ],
            "page 2: it answered with HTTP status 500",
        ),
        (&[RepositoryFault::NoResponse; 3], "did not answer within 2s"),
        (&[RepositoryFault::Endless], "over the limit of 64 MiB"),
        (&[RepositoryFault::WebPage], "page 1 is not OAI-PMH"),
        (&[RepositoryFault::None, RepositoryFault::Cycle], "would never end"),
        (&expired, "badResumptionToken"),
        (&[RepositoryFault::Error("cannotDisseminateFormat")], "cannotDisseminateFormat"),
        (&[RepositoryFault::Error("noRecordsMatch")], "no longer lists 5 of its 5 records"),
    ];
    for (failures, (faults, cause)) in (1..).zip(cases) {
        repository.inject_faults(faults);
        let timeout = if cause.contains("within 2s") { "2s" } else { "2min" };
        let (said, shown) = (
            installation.run_failing(&["harvest", &url, "--timeout", timeout]),
            server.find_warning("harvest_failed").unwrap(),
        );
        assert!(said.contains(cause) && shown.contains(cause) && !(said.clone() + &shown).contains("hush"), "{said}");
        assert_eq!(server.get_metric(r#"harvest_failures{catalog="main"}"#), Some(failures.into()));
        assert_eq!(installation.export_records(), before);
    }
    repository.inject_faults(&[RepositoryFault::None, RepositoryFault::None, RepositoryFault::Error("noRecordsMatch")]);
    assert_contains(&installation.run(&["harvest", &url]), "withdrew 0");
    assert_eq!((installation.export_records(), server.find_warning("harvest_failed")), (before, None));

    repository.inject_faults(&[RepositoryFault::Error("noRecordsMatch")]);
    assert_contains(&installation.run(&["harvest", &url, "--force"]), "withdrew 5");
}

#[test]
fn a_record_with_bad_xml_is_named_and_the_others_are_stored() {
    let repository = Repository::new(&[]);
    let titles = ["&#0;", "A&nbsp;B", "Q & A", "1 < 2", "<i>Open", "<![CDATA[The <html> book]]>"];
    (0..).zip(titles).for_each(|(number, title)| repository.set_record(&format!("r{number}"), Some(title)));
    repository.state().page_size = 4;
    let installation = Installation::new();
    let summary = installation.run(&["harvest", &repository.url]);
    assert_contains(&summary, "5  bad XML");
    assert_contains(&summary, "first: `oai:example.org:r0`");
    assert_contains(&installation.run(&["export", "documents"]), "r5,The <html> book");
}

#[test]
fn a_page_is_retried_and_the_ids_and_format_are_those_of_the_pages() {
    let uuid = "0b6e9a52-3c1f-4d0e-9f3a-5a7c1d2e4f60";
    let repository = Repository::new(&["article/7", "20.500.1/77", &format!("tenant/{uuid}")]);
    repository.state().has_derived_marc = true;
    let (succeeds, unavailable) = (RepositoryFault::None, RepositoryFault::Unavailable);
    repository.inject_faults(&[succeeds, succeeds, RepositoryFault::NoResponse, unavailable, unavailable]);
    let installation = Installation::new();
    assert_contains(&installation.run(&["harvest", &repository.url, "--timeout", "3s"]), "as oai_dc. Read 3 records");
    assert!(repository.state().requests[2..].iter().all(|request| request.contains("resumptionToken")));
    assert!(installation.export_records().as_object().unwrap().keys().eq([uuid, "20.500.1/77", "7"]));
}

#[test]
fn the_dashboard_says_when_a_harvest_waits_and_an_error_gives_its_remedy() {
    let repository = Repository::new(&IDS);
    repository.inject_faults(&[RepositoryFault::BusyForMinutes]);
    let installation = create_with_schedule(&repository, "");
    let server = installation.serve();
    wait_until("the pause is shown", || server.find_warning("harvest_paused").is_some());
    let closed = format!("http://{}/oai", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let expected =
        format!("cannot harvest {closed}: no connection could be made (Connection refused). Check the address");
    assert_contains(&installation.run_failing(&["harvest", &closed]), &expected);
}

#[test]
fn an_unresponsive_repository_blocks_no_recomputation() {
    let repository = Repository::new(&IDS);
    repository.inject_faults(&[RepositoryFault::None, RepositoryFault::NoResponse]);
    let installation = create_with_schedule(&repository, "timeout = '1h'");
    let server = installation.serve();
    wait_until("the harvest hangs", || repository.state().requests.len() == 2);
    server.seed_sessions(&[&["a1", "a2"]]);
    assert_eq!(get_titles(&server, "a1"), ["A2"]);
    assert!(!server.process.log().contains("hush"));
}

#[test]
fn each_choice_of_sets_withdraws_only_its_records() {
    let repository = Repository::new(&IDS);
    let installation = Installation::new();
    let _database = installation.hold_database();
    let harvest = |flags: &[&str]| installation.run(&[&["harvest", &repository.url], flags].concat());
    harvest(&["--set", "a", "--set", "b"]);
    harvest(&["--set", "c", "--format", "oai_dc", "--id-pattern", r"org:c(\d)", "--id-template", "x{id}"]);
    assert_contains(
        &harvest(&["--set", "a", "--set", "b", "--full"]),
        "Stored 0 new or changed records, and withdrew 0",
    );
    assert_eq!(installation.export_records()["x1"], json!({"title": "C1"}));
    assert_eq!(installation.query_sql("SELECT complete FROM catalogs"), "f");

    repository.set_record("b2", None);
    assert_contains(&harvest(&["--set", "a", "--set", "b"]), "Harvested the latest changes as slim. Read 1 record");
    assert_contains(repository.state().requests.last().unwrap(), "from=2024-05-16T11%3A50%3A00Z&set=b");
    assert_eq!(installation.export_records()["b2"]["withdrawn"], "deleted");
}
