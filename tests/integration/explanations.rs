use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

/// Sessions that give the document `java` the histogram of the LSD paper's example.
fn build_paper_sessions() -> String {
    let classes = [(1, 87), (2, 17), (3, 2), (4, 5), (5, 3), (6, 1), (7, 1), (8, 1)];
    let neighbours = classes
        .into_iter()
        .flat_map(|(count, neighbours)| (0..neighbours).map(move |index| (count, format!("site{count}-{index}"))));
    let sessions =
        neighbours.flat_map(|(count, id)| (0..count).map(move |round| (format!("{id}-{round}"), id.clone())));
    to_csv(&sessions.flat_map(|(session, id)| [(session.clone(), "java".into()), (session, id)]).collect::<Vec<_>>())
}

#[test]
fn explain_prints_the_papers_table() {
    let installation = Installation::new().with_settings("[catalogs.main.lists]\nmethod = 'classic'");
    installation.import("sessions", build_paper_sessions(), &[]);
    let printed = installation.run(&["explain", "java"]).split_whitespace().collect::<Vec<_>>().join(" ");
    // The paper's solver stopped early, so three of its figures differ in the last digit.
    for part in [
        "11 are listed",
        "n = 117, mean 1.5641, q = 0.56683, chi-square 2.368",
        "n = 115, mean 1.4609, q = 0.51109, chi-square 1.100",
        "11, 11, 13 by options",
        "1 87 83.566 117 117.000",
        "4 5 2.789 11 4.804 0.558 5",
        "8 1 0.095 1 0.176",
        "site3-0 Out: no outlier by LSD",
    ] {
        assert_contains(&printed, part);
    }
    assert!(!printed.contains("site2-") && !printed.contains("site1-"), "a pair below the floor is named");
}

#[test]
fn every_explanation_agrees_with_the_list_served() {
    let views = generate_views(600);
    let ids: BTreeSet<_> = views.iter().map(|(_, id)| id).collect();
    for lists in [
        "length = 3",
        "method = 'classic'\nlsd.selector = 'error_budget'\nlsd.error_budget = 0.3",
        "lsd.require_fit = true",
    ] {
        let installation = Installation::new().with_settings(&format!("[catalogs.main.lists]\n{lists}"));
        let server = installation.serve();
        server
            .post(
                "documents",
                json!([{"document_id": "d1", "suppressed": true}, {"document_id": "d7", "merged_into": "d6"}]),
            )
            .assert_ok();
        installation.import("sessions", to_csv(&views), &[]);
        assert!(server.recompute()["lists"].as_u64() > Some(10));
        ids.iter().for_each(|id| assert_eq!(server.get_explained_list(id), server.get_list(id), "{id} with {lists}"));
    }
}

#[test]
fn an_empty_list_gets_its_reason_and_new_views_a_notice() {
    let installation = Installation::new();
    let server = installation.serve();
    let bestsellers: Vec<_> = (0..30).map(|index| format!("book{index}")).collect();
    let baskets: Vec<_> = bestsellers.iter().map(|id| [id.as_str(), "bestseller"]).collect();
    server.seed_sessions(
        &[&baskets.iter().map(|basket| &basket[..]).collect::<Vec<_>>()[..], &[&["alone"], &["hidden", "x"]]].concat(),
    );
    server.post("documents", json!([{"document_id": "hidden", "suppressed": true}])).assert_ok();
    server
        .post("events", json!([{"session_id": 1, "document_id": "rare"}, {"session_id": 1, "document_id": "secret"}]))
        .assert_ok();
    server.recompute();
    let explain = |id: &str| server.get_as_admin(&format!("explanation?document={id}")).assert_ok();
    for (id, reason) in [
        ("nothing", "no view and no record"),
        ("alone", "together with another"),
        ("rare", "the support floor"),
        ("book1", "popularity alone"),
        ("hidden", "record is suppressed"),
        ("x", "would be on it is hidden"),
    ] {
        assert_contains(explain(id)["summary"].as_str().unwrap(), reason);
    }
    assert!(!explain("rare").to_string().contains("secret"));
    assert_eq!(explain("rare")["notice"], Value::Null);
    server.post("events", json!({"session_id": 2, "document_id": "rare"})).assert_ok();
    assert_contains(explain("rare")["notice"].as_str().unwrap(), "Views have arrived");
    server.get("explanation?document=rare").assert_problem(401, "key");
}

#[test]
fn a_pair_that_fails_only_multiple_testing_is_not_attributed_to_popularity() {
    let installation = Installation::new();
    let server = installation.serve();
    let pairs: Vec<_> = (0..300).map(|n| [format!("x{n}"), format!("y{n}")]).collect();
    let mut baskets: Vec<Vec<&str>> = pairs.iter().map(|[x, y]| vec![&x[..], y]).collect();
    baskets.extend([
        vec!["a", "b"],
        vec!["a", "b"],
        vec!["a", "b"],
        vec!["c", "d"],
        vec!["c", "d"],
        vec!["c", "d"],
        vec!["c", "d", "e", "f", "g"],
    ]);
    baskets.extend(pairs[..10].iter().flat_map(|[x, y]| [vec!["a", &x[..]], vec!["b", y]]));
    server.post_sessions(&baskets.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let explain = |id| server.get_as_admin(&format!("explanation?document={id}")).assert_ok();
    assert_contains(
        explain("a")["summary"].as_str().unwrap(),
        "shares 3 sessions with it, where popularity would give 0.",
    );
    let entry = &explain("c")["box"][0];
    assert_contains(entry["why"].as_str().unwrap(), "Both were opened in 4 sessions");
    assert_eq!(entry["weight"], 3.5);
}

#[test]
fn evaluate_matches_a_calculated_example() {
    // Eight training sessions, then {a, b, c} and {e, f}. Only a and b reach the minimum support.
    let sessions = ["a b", "a b", "a b", "c d", "e", "e", "e", "e", "a b c", "e f"];
    let views: Vec<_> = (0..)
        .zip(sessions)
        .flat_map(|(session, ids)| ids.split(' ').map(move |id| (format!("s{session}"), id.into())))
        .collect();
    let installation = Installation::new();
    let file = installation.write_file("sessions.csv", to_csv(&views));
    let scores: Vec<Value> = serde_json::from_str(&installation.run(&["evaluate", file, "--json"])).unwrap();
    let score = |method: &str| {
        let score = scores.iter().find(|score| score["method"] == method).unwrap();
        ["hit_rate", "precision", "view_coverage", "title_coverage"]
            .map(|name| score[name].as_f64().map(|share| (share * 300.0).round() as u32))
    };
    assert_eq!(scores.len(), 10);
    assert_eq!(score("auto"), [100, 300, 100, 120].map(Some));
    assert_eq!(score("count"), [100, 200, 150, 240].map(Some));
    assert_eq!(score("lsd"), [Some(0), None, Some(0), Some(0)]);
}

#[test]
fn evaluate_sweeps_a_threshold_over_the_stored_baskets() {
    let installation = Installation::new();
    assert_contains(&installation.run_failing(&["evaluate"]), "no installation");
    installation.import("documents", "document_id,title\na,A\n", &[]);
    assert_contains(&installation.run_failing(&["evaluate"]), "no sessions");
    installation.import("sessions", to_csv(&generate_views(1_000)), &[]);
    let scores: Vec<Value> =
        serde_json::from_str(&installation.run(&["evaluate", "--json", "--sweep", "posici", "--values", "0.01,0.5"]))
            .unwrap();
    assert_eq!((&scores[0]["threshold"], &scores[1]["method"]), (&json!(0.01), &json!("posici")));
    assert!(scores[0]["recommendations"].as_u64() < scores[1]["recommendations"].as_u64());
    assert_contains(&installation.run(&["evaluate"]), "Learnt from the first 800 sessions");
    assert_contains(
        &installation.run_failing(&["evaluate", "--sweep", "pomici", "--values", "2"]),
        "pomici_threshold is 2",
    );
}
