//! The report for a period.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::support::*;

#[test]
fn the_figures_agree_with_the_imported_file_day_by_day() {
    let installation = Installation::new();
    let day_of = |session: &str| {
        chrono::NaiveDate::from_ymd_opt(2024, 1, 20).unwrap()
            + chrono::Days::new(session[1..].parse::<u64>().unwrap() % 45 * 2)
    };
    let views = generate_views(900);
    let rows: String =
        views.iter().map(|(session, id)| format!("{session},{id},{}T23:59:00Z\n", day_of(session))).collect();
    installation.import("sessions", format!("session_id,document_id,timestamp\n{rows}"), &[]);
    let mut counted = BTreeMap::<String, u64>::new();
    BTreeSet::from_iter(&views)
        .iter()
        .for_each(|(session, _)| *counted.entry(day_of(session).to_string()).or_default() += 1);

    let exported = installation.run(&["export", "usage", "--from", "2024-01-01", "--to", "2024-12-31"]);
    let days: Vec<(String, u64)> = exported
        .lines()
        .skip(1)
        .map(|row| (row[..10].into(), row.split(',').nth(1).unwrap().parse().unwrap()))
        .collect();
    assert_eq!(days.len(), 366);
    assert_eq!(BTreeMap::from_iter(days.into_iter().filter(|&(_, views)| views > 0)), counted);

    let server = installation.serve_replica();
    let usage = &server.get_as_admin("stats?from=2024-02-01&to=2024-03-10&by=month").assert_ok()["usage"];
    let between = |first: &str, last: &str| {
        counted.range(first.to_owned()..=last.to_owned()).map(|(_, views)| views).sum::<u64>()
    };
    assert_eq!(
        (&usage["periods"][1]["period"], &usage["periods"][1]["views"]),
        (&json!("2024-03"), &json!(between("2024-03-01", "2024-03-10")))
    );
    assert_eq!(usage["total"]["views"], between("2024-02-01", "2024-03-10"));
    let in_period = |session: &str| ("2024-02-01"..="2024-03-10").contains(&&*day_of(session).to_string());
    let top = &usage["most_viewed"][0];
    assert_eq!(
        top["visits"],
        BTreeSet::from_iter(views.iter().filter(|(session, id)| *id == top["document_id"] && in_period(session))).len()
    );
    server.get_as_admin("stats?from=2024-02-01&to=2024-01-01").assert_problem(400, "after its end");
    server.get_as_admin("stats?by=week").assert_problem(400, "day or month");
}

#[test]
fn clicks_and_votes_are_reported_by_kind_and_titles_are_escaped() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    server.seed_sessions_with_count(12, &[&["a", "b"]]);
    server.post("documents", json!({"document_id": "b", "title": "=HYPERLINK(1)"})).assert_ok();
    server.post("rules", json!({"document_id": "a", "pick": "p"})).assert_ok();
    for (reader, kind, id) in
        [(1, "impression", "b"), (1, "click", "p"), (1, "vote_up", "p"), (1, "vote_down", "b"), (2, "vote_down", "b")]
    {
        let signal = json!({"kind": kind, "document_id": "a", "recommended_id": id, "shown": ["pick", "tested"]});
        assert_eq!(
            server.post_from_page("feedback", &format!("192.0.2.{reader}"), &[], signal).assert_ok()["accepted"],
            true
        );
    }
    server.recompute();
    let kinds = &server.get_as_admin("stats?by=day").assert_ok()["usage"]["total"]["by_kind"];
    assert_eq!(
        kinds["pick"],
        json!({"impressions": 1, "clicks": 1, "click_rate": 1.0, "votes_up": 1, "votes_down": 0})
    );
    assert_eq!(
        kinds["tested"],
        json!({"impressions": 1, "clicks": 0, "click_rate": 0.0, "votes_up": 0, "votes_down": 2})
    );
    assert_eq!(server.get_as_admin("stats?to=2020-01-01").assert_ok()["usage"]["worst_pairs"], json!([]));
    for (table, row) in [("votes", "a,,b,'=HYPERLINK(1),0,2,false\n"), ("most-viewed", "b,'=HYPERLINK(1),,,12,\n")] {
        let exported = installation.run(&["export", "usage", "--table", table]);
        assert_contains(&exported, row);
        assert_eq!(server.get_as_admin(&format!("/admin/report?csv={table}")).text, format!("\u{feff}{exported}"));
    }
}

#[test]
fn staff_get_true_counts_and_a_hidden_title_stays_in_the_report() {
    let installation = Installation::new();
    let server = installation.serve();
    let loans = (0..26).map(|borrower| format!("p{borrower},a,2025-03-01 10:{borrower:02}\n"));
    let repeated = (1..=12).map(|day| format!("one,b,2025-03-{day:02} 10:00\n"));
    installation.import(
        "sessions",
        format!("user,document_id,date\n{}", loans.chain(repeated).collect::<String>()),
        &["--idle", "1h"],
    );
    wait_until("the pass is served", || server.get("popular?days=36500").assert_ok()["documents"] != json!([]));
    assert_eq!(server.get("popular?days=36500").assert_ok()["documents"].as_array().unwrap().len(), 1);
    server.post("documents", json!({"document_id": "a", "suppressed": true})).assert_ok();
    assert_eq!(
        installation.run(&["export", "usage", "--table", "most-viewed", "--from", "2025-03-01", "--to", "2025-03-31"]),
        "document_id,title,author,year,visits,hidden\na,,,,26,suppressed\nb,,,,12,\n"
    );
    assert_eq!(server.get("popular?days=36500").assert_ok()["documents"], json!([]));
}
