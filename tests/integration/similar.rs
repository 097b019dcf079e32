use serde_json::{Value, json};

use crate::support::*;

const RECORDS: &str = "document_id,title,author,subjects,series,class_mark,audience
own,Keeping bumblebees,\"Ode, Ann\",Apiculture--History,Garden lore ; 3,595.799 ODE,
series,Roses,,,Garden lore ; 4,,
author,Zithers,Ann Ode,,,,
subject,Honey,,Apiculture--History,,,
class,Wasps,,,,595.798 PIM,
title,Bumblebees,,,,,
bestseller,Something else,\"Pim, Bo\",Ships,,623.8,
";

fn get_reasons(server: &TestServer, id: &str) -> Value {
    let similar = server.get(&format!("recommendations?limit=20&document={id}")).assert_ok()["similar"].take();
    similar
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| (entry["document_id"].as_str().unwrap().to_owned(), entry["reason"].clone()))
        .collect()
}

#[test]
fn a_record_that_nobody_viewed_has_similar_titles_each_with_its_reason() {
    let installation = Installation::new();
    installation.import("documents", RECORDS, &[]);
    let server = installation.serve();
    server.post_sessions(&[&["bestseller"][..]; 50]);
    let expected =
        json!({"series": "series", "author": "author", "subject": "subject", "class": "class_mark", "title": "title"});
    assert_eq!((get_reasons(&server, "own"), get_reasons(&server, "bestseller")), (expected, json!({})));
    assert_eq!((server.get_list("own").len(), server.get_summary("document=own&similar=off")), (0, String::new()));
    let explained = installation.run(&["explain", "own"]);
    for shared in [
        "series “Garden lore”",
        "author “Ann Ode”",
        "subject “Apiculture--History”",
        "class “595.79”",
        "title word “Bumblebees”",
    ] {
        assert_contains(&explained, &format!("It shares the {shared}."));
    }
    assert_contains(&installation.run(&["explain", "bestseller"]), "There are no similar titles: no other work shares");
    server.as_admin().patch_settings(json!({"url_template": "https://lib.test/{id}"})).assert_ok();
    assert_eq!(server.get_stats()["coverage"]["records"], json!({"all": 7, "tested": 0, "similar": 6}));

    server.seed_sessions(&[&["own", "subject"]]);
    let shown = server.get_summary("document=own");
    assert!(
        shown.starts_with("subject ~") && shown.matches("subject").count() == 1 && shown.matches('~').count() == 4,
        "{shown}"
    );
    assert_eq!(server.get_summary("document=series&document=author"), "~own");
    server.post("documents", json!({"document_id": "author", "suppressed": true})).assert_ok();
    assert!(!server.get_summary("document=own").contains("author"));

    server.recompute();
    let files =
        ["sessions", "documents"].map(|name| installation.write_file(name, installation.run(&["export", name])));
    let exported = installation.run(&["export", "lists", "--with-similar"]);
    assert_contains(&exported, "\nseries,1,own,similar,series\n");
    assert_eq!(installation.run(&["compute", files[0], "--documents", files[1], "--with-similar"]), exported);
    assert!(!installation.run(&["export", "lists"]).contains("similar"));
}

#[test]
fn title_words_match_in_any_script() {
    let installation = Installation::new();
    let titles = [
        "日本の歴史",
        "世界の歴史入門",
        "猫と暮らす",
        "История России",
        "Новая ИСТОРИЯ",
        "تاريخ مصر",
        "مِصْر الحديثة",
        "The art of war",
        "The end of it",
    ];
    let rows: String = titles.iter().enumerate().map(|(id, title)| format!("{id},{title}\n")).collect();
    let file = installation.write_file("records", format!("document_id,title\n{rows}"));
    let pairs =
        ["0,1,1", "1,1,0", "3,1,4", "4,1,3", "5,1,6", "6,1,5"].map(|pair| format!("{pair},similar,title\n")).concat();
    assert_eq!(
        installation.run(&["compute", "--documents", file, "--with-similar"]),
        format!("document_id,rank,recommended_id,test,reason\n{pairs}")
    );
}

/// The same records with the same numbers of views, paired in two ways.
#[test]
fn views_together_below_the_floor_neither_add_an_entry_nor_move_one() {
    let installation = Installation::new();
    let rows: String = (0..40)
        .map(|id| format!("d{id},Title{id},Writer {},Subject{}\n", ["Ann", "Bo", "Cy"][id % 3], id % 7))
        .collect();
    let records = installation.write_file("records", format!("document_id,title,author,subjects\n{rows}"));
    let boxes = |step: usize| {
        let sessions =
            (0..80).map(|session| format!("{session},d{}\n{session},d{}\n", session % 40, (session + step) % 40));
        let popular = (0..30).map(|session| format!("p{session},d{}\n", session * session % 11));
        let file = installation
            .write_file("sessions", format!("session_id,document_id\n{}", sessions.chain(popular).collect::<String>()));
        installation.run(&["compute", file, "--documents", records, "--with-similar"])
    };
    let first = boxes(1);
    assert!(first.lines().count() > 400);
    for step in [3, 7, 11] {
        assert_eq!(boxes(step), first);
    }
}

#[test]
fn views_order_similar_titles_only_once_the_snapshot_advances_and_a_purge_applies_at_once() {
    let installation = Installation::new();
    installation.import("documents", "document_id,title,author\na,Ants,Ann Ode\nb,Bees,Ann Ode\nc,Cats,Ann Ode\n", &[]);
    let server = installation.serve();
    server.post("events", json!({"session_id": "early", "document_id": "c"})).assert_ok();
    server.post_sessions(&[&["unrelated"][..]; 98]);
    assert_eq!(server.get_summary("document=a"), "~b ~c");
    server.post_sessions(&[&["unrelated"]]);
    assert_eq!(server.get_summary("document=a"), "~c ~b");

    // A session that grows counts as it was in the snapshot.
    server.post("events", json!({"session_id": "early", "document_id": "b"})).assert_ok();
    server.post_sessions(&[&["b"], &["b"]]);
    assert_eq!(server.get_summary("document=a"), "~c ~b");
    installation.run(&["purge", "--document", "c"]);
    wait_until("the purge is served", || server.get_summary("document=a") == "~b ~c");
}

#[test]
fn records_for_children_and_young_adults_show_only_what_suits_them() {
    let installation = Installation::new();
    let adults: String = (0..200).map(|id| format!("adult{id},Dark tale {id},Ann Ode,adult\n")).collect();
    let file = format!(
        "document_id,title,author,audience\n{adults}kid,Dark bears,Ann Ode,children\nkid2,Ducks,Ann Ode,children\nteen,Dark,Ann Ode,young_adult\nunknown,Bears,Ann Ode,\n"
    );
    installation.import("documents", file, &[]);
    let server = installation.serve();
    assert_eq!(server.get_summary("document=kid&limit=50"), "~teen ~kid2");
    server.seed_sessions_with_count(9, &[&["kid", "teen", "adult1", "unknown"], &["other", "another"]]);
    assert_eq!(
        (server.get_summary("document=kid"), server.get_explained_list("kid")),
        ("teen ~kid2".into(), vec!["teen".into()])
    );
    assert_eq!(server.get_list("teen"), ["kid", "unknown"]);
    assert!(!server.get_summary("document=teen&limit=50").contains("adult"));
    assert_eq!(server.get_list("adult1"), ["kid", "teen", "unknown"]);
    server
        .post("rules", json!([{"document_id": "kid", "pick": "unknown"}, {"document_id": "kid", "pick": "adult1"}]))
        .assert_ok();
    assert_eq!(server.get_summary("document=kid"), "*unknown teen ~kid2");
}

#[test]
fn an_ungrouped_duplicate_replaces_a_hidden_record() {
    let installation = Installation::new();
    let file = "document_id,title,author,work\na,Ants,Ann Ode,\nb1,Bees,Ann Ode,one\nb2,Bees,Ann Ode,two\n";
    installation.import("documents", file, &[]);
    let server = installation.serve();
    assert_eq!(server.get_summary("document=a"), "~b1");
    server.post("documents", json!({"document_id": "b1", "suppressed": true})).assert_ok();
    assert_eq!(server.get_summary("document=a"), "~b2");
    server.recompute();
    assert_eq!(server.get_summary("document=a"), "~b2");
    server.post("documents", json!({"document_id": "b1", "suppressed": false})).assert_ok();
    assert_eq!(server.get_summary("document=a"), "~b1");
    server.post("rules", json!({"document_id": "a", "block": "b1"})).assert_ok();
    assert_eq!(server.get_summary("document=a"), "");
}

#[test]
fn feedback_is_counted_by_kind_and_clicks_are_not_training_data() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    installation.import("documents", RECORDS, &[]);
    worker.run_during(|| server.seed_sessions(&[&["own", "bestseller"]]));
    let send =
        |body| assert_eq!(server.post_from_page("feedback", "198.51.100.1", &[], body).assert_ok()["accepted"], true);
    server.post_views("198.51.100.1", &["own"]);
    send(json!({"kind": "impression", "document_id": "own", "shown": ["tested", "similar", "similar"]}));
    send(json!({"kind": "impression", "document_id": "title", "shown": ["similar"]}));
    for (kind, id) in [("click", "author"), ("vote_down", "author"), ("vote_up", "bestseller")] {
        send(json!({"kind": kind, "document_id": "own", "recommended_id": id}));
    }
    server.post_views("198.51.100.1", &["author"]);
    worker.end_visits(&server);
    let recent = server.get_stats()["recent"].take();
    let figures = |totals: &Value| json!(["impressions", "clicks", "votes_up", "votes_down"].map(|name| &totals[name]));
    assert_eq!(
        [&recent, &recent["by_kind"]["tested"], &recent["by_kind"]["similar"]].map(figures),
        [json!([2, 1, 1, 1]), json!([1, 0, 1, 0]), json!([2, 1, 0, 1])]
    );
    assert!(installation.export_baskets().contains(&"own".into()));
}

#[test]
fn a_shared_forename_or_common_subdivision_is_no_tie() {
    let installation = Installation::new();
    let fillers: String =
        (0..1_500).map(|id| format!("f{id},,Topic{id}x{}\n", if id < 10 { "--Technique" } else { "" })).collect();
    let records = "document_id,title,subjects\na,Antigone,\"Anouilh, Jean--Antigone\"\nb,Graffiti,\"Basquiat, Jean\"\n\
        c,Prose,Writing--Technique\nd,Bandages,Nursing--Technique\ne,Plays,\"Anouilh, Jean\"\n";
    let lists = installation.run(&[
        "compute",
        "--with-similar",
        "--documents",
        installation.write_file("records", records.to_owned() + &fillers),
    ]);
    let pairs: Vec<_> = lists.lines().skip(1).filter(|line| !line.starts_with('f')).map(|line| &line[..5]).collect();
    assert_eq!(pairs, ["a,1,e", "e,1,a"]);
}
