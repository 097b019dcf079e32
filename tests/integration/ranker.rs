//! What the ranker learns, which ties make a similar title, and the next volume.

use serde_json::{Value, json};

use crate::support::*;

const TOPIC_COUNT: usize = 300;

/// In each topic, record `a` shares its author with `b` and a subject with `c`. The prior prefers the author.
fn build_records() -> String {
    let format_topic = |topic| {
        format!(
            "a{topic},Alpha{topic}x,Writer{topic}x,Topic{topic}x\nb{topic},Beta{topic}x,Writer{topic}x,\nc{topic},Gamma{topic}x,Other{topic}x,Topic{topic}x; Rest{topic}x; More{topic}x\n"
        )
    };
    "document_id,title,author,subjects\n".to_owned() + &(0..TOPIC_COUNT).map(format_topic).collect::<String>()
}

/// Two sessions hold `a` and `c` of each topic but the first, which is below the support floor. Two hold `b` alone.
fn build_sessions() -> String {
    let format_pair = |number: usize| {
        let topic = 1 + number % (TOPIC_COUNT - 1);
        format!("p{number},a{topic}\np{number},c{topic}\nq{number},b{topic}\n")
    };
    "session_id,document_id\n".to_owned() + &(0..2 * (TOPIC_COUNT - 1)).map(format_pair).collect::<String>()
}

#[test]
fn the_ranker_learns_from_the_snapshot_alone_and_equally_in_every_interface() {
    let installation = Installation::new();
    let server = installation.serve();
    installation.import("documents", build_records(), &[]);
    assert_contains(server.get_stats()["ranker"].as_str().unwrap(), "standard order");
    let get_order = || server.get_summary("document=a0");
    assert_eq!(get_order(), "~b0 ~c0");
    server.post("events", json!({"session_id": "early", "document_id": "b9"})).assert_ok();
    server.recompute();
    installation.import("sessions", build_sessions(), &[]);
    wait_until("the fitted order is served", || get_order() == "~c0 ~b0");
    let summary = server.get_stats()["ranker"].take();
    assert_contains(summary.as_str().unwrap(), "orders similar titles");
    assert_contains(summary.as_str().unwrap(), "more weight to shared subjects");

    let export_lists = || installation.run(&["export", "lists", "--with-similar"]);
    let before = export_lists();
    let files =
        ["sessions", "documents"].map(|name| installation.write_file(name, installation.run(&["export", name])));
    assert_eq!(installation.run(&["compute", files[0], "--documents", files[1], "--with-similar"]), before);

    // Neither a new visit nor a longer one changes a weight, and two co-views move nothing.
    let load_weights =
        || installation.query_sql("SELECT report #> '{survey,ranker}' FROM passes ORDER BY number DESC LIMIT 1");
    let weights = load_weights();
    server.post("events", json!({"session_id": "early", "document_id": "a9"})).assert_ok();
    server.post_sessions(&[&["a0", "b0"], &["a0", "b0"], &["b5", "c6", "a7"]]);
    assert!(weights.contains("weights") && load_weights() == weights && export_lists() == before);
}

#[test]
fn a_function_word_a_number_a_placeholder_a_form_or_a_publishers_series_is_no_tie() {
    let pairs = [
        ["Droga na północ,Abel,,", "Zupy na zimę,Baum,,"],
        ["While they were sleeping,Cole,,", "They were engineers,Dunn,,"],
        ["Nurses in 1910,Eck,,", "Ships of 1910,Fox,,"],
        ["Jaguar habitats,Graf,,", "Jaguar repairs,Haas,,"],
        ["Oeuvres complètes,Ives,,", "Oeuvres complètes,Jung,,"],
        ["Ants,Various artists,,", "Zithers,Various artists,,"],
        ["Bees,Auteur inconnu,,", "Yachts,Auteur inconnu,,"],
        ["Cats,\"Kerr, Jo, 1950-\",,", "Xylophones,\"Kerr, Jo, 1702-1760\",,"],
        ["Dogs,Lund,Electronic books; Large type books,", "Wells,Moor,Electronic books; Large type books,"],
        ["Eels,Nash,,Pocket ; 1", "Vases,Orr,,Pocket ; 2"],
        ["Figs,Pike,,Pocket ; 3", "Urns,Quin,,Pocket ; 4"],
    ];
    let broad = (0..60).map(|number| format!("Tale{number}x,Teller{number}x,Cartoons,"));
    let rows =
        pairs.concat().into_iter().map(String::from).chain(broad).enumerate().map(|(id, row)| format!("{id},{row}\n"));
    let installation = Installation::new();
    let file =
        installation.write_file("records", "id,title,author,subjects,series\n".to_owned() + &rows.collect::<String>());
    assert_eq!(
        installation.run(&["compute", "--documents", file, "--with-similar"]).lines().skip(1).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_summary_or_a_heading_that_names_the_author_is_a_tie() {
    let installation = Installation::new();
    let file = "id,title,author,subjects,summary
a,Hives,\"Ode, Ann\",,How Beekeepers harvest honey and protect queens from mites.
b,Swarms,\"Pim, Bo\",,\"Queens, mites and honey: advice for Beekeepers.\"
c,A life,\"Rye, Cy\",\"Ode, Ann, 1950---Criticism\",It is not about any of that.\n";
    installation.import("documents", file, &[]);
    let explained = installation.run(&["explain", "a"]);
    assert_contains(&explained, "It shares the summary words “Beekeepers”, “Queens”");
    assert_contains(&explained, "It shares the subject “Ode, Ann, 1950---Criticism”.");
    assert_contains(&installation.run(&["export", "lists", "--with-similar"]), "\nb,1,a,similar,summary\n");
}

#[test]
fn the_next_volume_is_marked_and_among_the_first_five() {
    let installation = Installation::new();
    let volumes = (1..=60).map(|number| format!("v{number},Tides. Vol. {number},Ann Ode,Sailing\n"));
    installation.import(
        "documents",
        format!("id,title,author,subjects\nx,Knots,Bo Pim,Sailing; Ropes\n{}", volumes.collect::<String>()),
        &[],
    );
    let server = installation.serve();
    let find_marked = |id: &str| -> Vec<Value> {
        let parts = server.get(&format!("recommendations?document={id}")).assert_ok();
        let entries =
            ["recommendations", "similar"].into_iter().flat_map(|part| parts[part].as_array().unwrap().clone());
        entries.filter(|entry| entry["next_in_series"] == true).map(|entry| entry["document_id"].clone()).collect()
    };
    assert_eq!(server.get_summary("document=v7"), "~v8 ~v5 ~v6 ~v9 ~v10");
    assert_eq!([find_marked("v7"), find_marked("v60")], [vec![json!("v8")], vec![]]);
    assert_contains(&installation.run(&["explain", "v7"]), "It is the next volume.");

    let others: String = (0..4_000).map(|number| format!("s{},d{number}\n", number / 2)).collect();
    installation.import("sessions", format!("session_id,document_id\n{others}"), &["--force", "--no-pass"]);
    server.seed_sessions_with_count(9, &[&["v7", "t1", "t2", "t3", "t4", "t5"], &["v20", "t6", "v21"]]);
    assert_eq!(server.get_summary("document=v7"), "t1 t2 t3 t4 ~v8");
    assert!(server.get_summary("document=v20").starts_with("v21 t6 ~") && find_marked("v20") == ["v21"]);
    server.post("documents", json!({"document_id": "v8", "suppressed": true})).assert_ok();
    assert_eq!(server.get_summary("document=v7"), "t1 t2 t3 t4 t5");
}
