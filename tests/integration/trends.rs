//! Popular and rising works.

use chrono::Utc;
use serde_json::{Value, json};

use crate::support::*;

/// Each item is an id, how many days ago it was viewed, and in how many sessions.
fn post_visits(server: &TestServer, visits: impl IntoIterator<Item = (String, i64, u32)>) {
    let events = visits.into_iter().flat_map(|(id, days, sessions)| {
        let timestamp = Utc::now().timestamp() - days * 86_400;
        (0..sessions)
            .map(move |_| json!({"session_id": rand::random::<u64>(), "document_id": id, "timestamp": timestamp}))
    });
    server.post("events", events.collect::<Value>()).assert_ok();
    server.recompute();
}

fn get_ids(server: &TestServer, query: &str) -> String {
    let response = server.get(query).assert_ok();
    response["documents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["document_id"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn works_are_ranked_filtered_and_hidden_and_no_count_is_public() {
    let installation = Installation::new();
    let server = installation.serve();
    let records = [("b1", "b", "book"), ("b2", "b", "ebook"), ("a", "a", "book"), ("up", "up", "book")];
    server
        .post(
            "documents",
            json!(
                records
                    .map(|(id, work, format)| json!({"document_id": id, "title": id, "work": work, "format": format}))
            ),
        )
        .assert_ok();
    let earlier = [("a", 90, 900), ("b1", 90, 300), ("up", 90, 10), ("old", 40, 50)];
    let later = [("a", 1, 90), ("b1", 2, 20), ("b2", 3, 15), ("up", 10, 30), ("few", 1, 9)];
    post_visits(&server, earlier.into_iter().chain(later).map(|(id, days, sessions)| (id.into(), days, sessions)));

    for (query, expected) in [
        ("popular", "a b1 up"),
        ("popular?days=60&limit=2", "a old"),
        ("popular?days=5", "a b1"),
        ("popular?format=ebook", "b2"),
        ("popular?exclude=b2&exclude=a", "up"),
        ("rising", "up"),
        ("rising?format=ebook", ""),
    ] {
        assert_eq!(get_ids(&server, query), expected, "{query}");
    }
    assert_eq!(
        server.get("rising").assert_ok(),
        json!({"documents": [{"document_id": "up", "title": "up", "url": null, "format": "book"}]})
    );
    server.get("popular?days=0").assert_problem(400, "days must be");

    server
        .post("documents", json!([{"document_id": "up", "suppressed": true}, {"document_id": "b1", "withdrawn": true}]))
        .assert_ok();
    assert_eq!(["popular", "rising"].map(|route| get_ids(&server, route)), ["a b2", ""]);
    installation.run(&["purge", "--document", "a"]);
    wait_until("the purge is served", || get_ids(&server, "popular") == "b2");
}

#[test]
fn neither_one_address_nor_widget_clicks_make_a_work_popular() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    server.post("documents", json!({"document_id": "clicked", "title": "T"})).assert_ok();
    for reader in 0..30 {
        let address = format!("198.51.100.{reader}");
        let click = json!({"kind": "click", "list": "popular", "recommended_id": "clicked"});
        assert_eq!(server.post_from_page("feedback", &address, &[], click).assert_ok()["accepted"], true);
        server.post_views(&address, &["clicked", "chosen"]);
        server
            .post_from_page("views", "192.0.2.1", &[], json!({"document_id": "pushed", "token": reader.to_string()}))
            .assert_ok();
    }
    worker.end_visits(&server);
    assert_eq!(get_ids(&server, "popular"), "chosen");
    assert_eq!(server.get_stats()["recent"]["by_kind"]["popular"]["clicks"], 30);
}
