use serde_json::{Value, json};

use crate::support::*;
use chrono::TimeDelta;

fn count_ignored(server: &TestServer, reason: &str) -> Value {
    server.get_stats()["recent"]["ignored"][reason].take()
}

#[test]
fn visits_count_only_once_they_have_ended() {
    let installation = Installation::for_pages("");
    let (server, replica) = (installation.serve(), installation.serve_replica());
    for address in ["192.0.2.1", "192.0.2.2", "2001:db8::1"] {
        server.post_views(address, &["a", "a"]);
        replica.post_views(&address.replace("::1", "::ffff"), &["b"]);
    }
    assert_eq!(server.recompute()["baskets"], 0);
    assert_eq!(server.get_stats()["open_visits"], 3);
    drop((server, replica));

    // Open visits survive a restart.
    let (server, mut worker) = installation.serve_with_clock();
    worker.advance_and_run(TimeDelta::minutes(29));
    assert_eq!(server.get_stats()["open_visits"], 3);
    worker.end_visits(&server);
    assert_eq!(server.get_list("a"), ["b"]);
    assert_eq!(installation.export_baskets(), ["a b"; 3]);
}

#[test]
fn one_address_cannot_create_a_pair() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    server
        .post(
            "documents",
            json!([{"document_id": "a2", "merged_into": "a"}, {"document_id": "planted2", "merged_into": "planted"}]),
        )
        .assert_ok();
    for attempt in 0..10 {
        for id in if attempt < 5 { ["a", "planted"] } else { ["a2", "planted2"] } {
            let agent = format!("{BROWSER} {}", attempt % 5);
            let spoofed = format!("198.51.100.{attempt}, 192.0.2.1");
            server
                .post_from_page(
                    "views",
                    &spoofed,
                    &[("user-agent", &agent)],
                    json!({"document_id": id, "token": attempt.to_string()}),
                )
                .assert_ok();
        }
    }
    worker.end_visits(&server);
    assert_eq!(installation.export_baskets().len(), 10);
    assert!(server.get_list("a").is_empty());
    assert_contains(&server.get_stats()["warnings"].to_string(), "20 came from one address");
}

#[test]
fn each_ignored_view_is_reported_and_counted_with_its_reason() {
    let installation =
        Installation::for_pages("id_pattern = '[0-9]+'\nshared_networks = ['203.0.113.0/24']\nrequests_per_minute = 2");
    let server = installation.serve();
    server.post_views("192.0.2.9", &["1", "2"]);
    let cases = [
        ("origin_not_allowed", 403, "192.0.2.1", ("origin", "https://elsewhere.example"), "1"),
        ("robot", 200, "192.0.2.1", ("user-agent", "Googlebot/2.1"), "1"),
        ("prefetch", 200, "192.0.2.1", ("sec-purpose", "prefetch;prerender"), "1"),
        ("opted_out", 200, "192.0.2.1", ("sec-gpc", "1"), "1"),
        ("id_pattern", 200, "192.0.2.1", ("accept", "*/*"), "1x"),
        ("shared_network", 200, "203.0.113.5", ("accept", "*/*"), "1"),
        ("no_address", 200, "unknown", ("accept", "*/*"), "1"),
        ("rate_limited", 429, "192.0.2.9", ("accept", "*/*"), "1"),
    ];
    for (reason, status, address, header, id) in cases {
        let reply = server.post_from_page("views", address, &[header], json!({"document_id": id}));
        assert_eq!(
            (reply.status, &serde_json::from_str::<Value>(&reply.text).unwrap()["reason"]),
            (status, &json!(reason))
        );
        assert_eq!(reply.header("access-control-allow-origin"), if status == 403 { "*" } else { ORIGIN });
        assert_eq!(
            server.get_metric(&format!(r#"views_ignored_total{{catalog="main",reason="{reason}"}}"#)),
            Some(1.0)
        );
    }
    wait_until("the totals arrive", || cases.iter().all(|(reason, ..)| count_ignored(&server, reason) == 1));
    assert_contains(&server.get_stats()["warnings"].to_string(), "https://elsewhere.example");
    assert_eq!(
        server.post_from_page("views", "203.0.113.5", &[], json!({"document_id": "1", "token": "seat-1"})).assert_ok()
            ["accepted"],
        true
    );
    drop(server);

    let installation = installation.with_variable("ALSOVIEWED_TRUSTED_PROXIES", "10.0.0.1");
    assert_eq!(
        installation.serve().post_from_page("views", "192.0.2.1", &[], json!({"document_id": "1"})).assert_ok()["reason"],
        "untrusted_proxy"
    );
}

#[test]
fn widget_clicks_are_not_training_data_and_feedback_is_totalled() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    worker.run_during(|| server.seed_sessions(&[&["a", "b"]]));
    let report = |kind, entry: Option<&str>| {
        server
            .post_from_page(
                "feedback",
                "192.0.2.1",
                &[],
                json!({"kind": kind, "document_id": "a", "recommended_id": entry}),
            )
            .assert_ok()
    };
    // The next page's view may arrive before the click.
    server.post_views("192.0.2.1", &["a", "b", "c"]);
    for (kind, entry) in [("impression", None), ("impression", None), ("click", Some("b")), ("vote_up", Some("b"))] {
        assert_eq!(report(kind, entry)["accepted"], true);
    }
    assert_eq!(report("vote_down", Some("b"))["reason"], "already_voted");
    assert_eq!(report("vote_down", Some("made-up"))["reason"], "not_listed");
    worker.end_visits(&server);
    assert_eq!(installation.export_baskets(), ["a b", "a b", "a b", "a c"]);
    let stats = server.get_stats();
    assert_eq!((&stats["recent"]["click_rate"], &stats["recent"]["ignored"]["from_box"]), (&json!(0.5), &json!(1)));
    assert_eq!(stats["votes_by_test"], json!([{"test": "multinomial", "up": 1, "down": 0}]));
}

#[test]
fn an_address_has_one_vote_on_a_pair_of_works_whatever_the_editions() {
    let installation = Installation::for_pages("");
    installation.import(
        "documents",
        "id,title,author\na1,Ants,Ann Ode\na2,Ants,Ann Ode\nb1,Bees,Ann Ode\nb2,Bees,Ann Ode\n",
        &[],
    );
    let server = installation.serve();
    let vote = |address, [document, recommended]: [&str; 2]| {
        let body = json!({"kind": "vote_up", "document_id": document, "recommended_id": recommended});
        server.post_from_page("feedback", address, &[], body).assert_ok()["accepted"] == true
    };
    let accepted_count = std::thread::scope(|scope| {
        let pairs = [["a1", "b1"], ["a1", "b1"], ["a1", "b2"], ["a2", "b1"], ["a2", "b2"]];
        let votes = pairs.map(|pair| scope.spawn(move || vote("192.0.2.1", pair)));
        votes.into_iter().map(|vote| usize::from(vote.join().unwrap())).sum::<usize>()
    });
    assert_eq!(accepted_count, 1);
    assert!(vote("192.0.2.2", ["a1", "b1"]) && vote("192.0.2.1", ["b1", "a1"]));
    wait_until("the votes are counted", || server.get_stats()["recent"]["votes_up"] == 3);
    assert_eq!(server.get_metric("feedback_total{catalog=\"main\",kind=\"votes_up\"}"), Some(3.0));
}

#[test]
fn a_record_opened_directly_counts_even_if_revisited_through_the_widget() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    worker.run_during(|| server.seed_sessions(&[&["j", "k"]]));
    server.post_views("192.0.2.1", &["j"]);
    for (from, to) in [("j", "k"), ("k", "j")] {
        server
            .post_from_page(
                "feedback",
                "192.0.2.1",
                &[],
                json!({"kind": "click", "document_id": from, "recommended_id": to}),
            )
            .assert_ok();
        server.post_views("192.0.2.1", &[to]);
    }
    worker.end_visits(&server);
    assert_eq!(installation.export_baskets(), ["j", "j k", "j k", "j k"]);
}

#[test]
fn new_id_quotas_apply_per_address_and_catalogue_and_expire() {
    let installation = Installation::for_pages("max_page_ids = 520");
    let (server, mut worker) = installation.serve_with_clock();
    let mut flood = |address: &str, ids: std::ops::Range<u32>, visit: u32| {
        for id in ids {
            let view = json!({"document_id": format!("fake{}", id * 7_919), "token": (id / visit).to_string()});
            server.post_from_page("views", address, &[], view).assert_ok();
        }
        worker.end_visits(&server);
        installation.query_sql("SELECT count(*) FROM documents")
    };
    assert_eq!(flood("192.0.2.1", 0..150, 1_000), "0");
    assert_eq!(flood("192.0.2.1", 0..530, 50), "500");
    assert_eq!(flood("192.0.2.2", 1_000..1_030, 50), "520");
    assert_eq!(
        (count_ignored(&server, "new_id_limit"), count_ignored(&server, "oversized_visit")),
        (json!(40), json!(150))
    );

    ["192.0.2.3", "192.0.2.4", "192.0.2.5"].iter().for_each(|address| server.post_views(address, &["new1", "new2"]));
    worker.advance_and_run(TimeDelta::days(31));
    wait_until("real new records get a list", || server.get_list("new1") == ["new2"]);
}

#[test]
fn titles_are_learnt_only_by_agreement_and_never_over_a_keyed_one() {
    for (learning, expected) in [(true, json!("From pages")), (false, Value::Null)] {
        let installation = Installation::for_pages(&format!("learn_titles = {learning}"));
        let server = installation.serve();
        server.seed_sessions(&[&["a", "b"]]);
        let claim = |addresses: &[u8], title| {
            for address in addresses {
                server
                    .post_from_page(
                        "views",
                        &format!("192.0.2.{address}"),
                        &[],
                        json!({"document_id": "b", "title": title}),
                    )
                    .assert_ok();
            }
            server.recompute();
            server.get_entries(&["a"])[0]["title"].take()
        };
        assert_eq!(claim(&[1, 1, 1, 2], "From pages"), Value::Null);
        assert_eq!(claim(&[3], "From pages"), expected);
        if learning {
            assert_contains(
                &installation.import("documents", installation.run(&["export", "documents"]), &[]),
                " 0 new or changed",
            );
        }
        server.post("documents", json!([{"document_id": "b", "title": "Keyed"}])).assert_ok();
        assert_eq!(claim(&[4, 5, 6], "Defaced"), "Keyed");
        server
            .post_from_page("views", "192.0.2.1", &[], json!({"document_id": "b", "url": "https://x.example"}))
            .assert_problem(400, "url");
    }
}

#[test]
fn nothing_derived_from_an_address_outlives_its_salt() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    server.post_views("192.0.2.1", &["a", "b"]);
    worker.end_visits(&server);
    let rows =
        || ["salts", "ledger"].map(|table| installation.query_sql(&format!("SELECT count(*) FROM {table}")) != "0");
    assert_eq!(rows(), [true; 2]);
    worker.advance_and_run(TimeDelta::hours(49));
    assert_eq!(rows(), [false; 2]);
    assert_eq!(installation.export_baskets(), ["a b"]);
}
