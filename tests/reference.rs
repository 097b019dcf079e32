//! Checks against public data sets and against vectors from an independent implementation. They are not part of this
//! repository: `REFERENCE_DIR` names their directory.

#[expect(dead_code, unused_imports)]
#[path = "integration/support/mod.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use alsoviewed::stats::lsd::{self, LsdModel, Selector};
use alsoviewed::stats::{Histogram, pomici, posici};
use serde_json::{Value, json};
use support::*;

fn reference_path(name: &str) -> String {
    let directory =
        std::env::var("REFERENCE_DIR").expect("REFERENCE_DIR must name the directory with data/ and vectors/");
    std::path::absolute(format!("{directory}/{name}")).unwrap().to_str().unwrap().into()
}

fn read_gzip(name: &str) -> String {
    let mut bytes = Vec::new();
    flate2::read::MultiGzDecoder::new(std::fs::File::open(reference_path(name)).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    String::from_utf8_lossy(&bytes).into()
}

/// The lists in a CSV that starts `document_id,rank,recommended_id`.
fn parse_lists(csv: &str) -> BTreeMap<String, Vec<String>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for cells in csv.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        lists.entry(cells[0].into()).or_default().push(cells[2].into());
    }
    lists
}

#[test]
fn the_three_tests_agree_with_every_vector() {
    let vectors: Value = serde_json::from_slice(&std::fs::read(reference_path("vectors/tests.json")).unwrap()).unwrap();
    let cases = |test: &str| vectors[test].as_array().filter(|cases| !cases.is_empty()).unwrap();
    for case in cases("lsd") {
        let histogram =
            Histogram::from_classes(serde_json::from_value::<Vec<(u32, u32)>>(case["histogram"].clone()).unwrap());
        let model = LsdModel::fit_robust(&histogram, 0.025);
        assert!((model.map_or(-1.0, LsdModel::q) - case["q"].as_f64().unwrap_or(-1.0)).abs() < 1e-9, "{case}");
        let cuts = [Selector::Option1, Selector::Option2, Selector::Option3]
            .map(|selector| model?.outliers(&histogram, &lsd::LsdParameters { selector, ..Default::default() }).cut());
        assert_eq!(json!(cuts), case["cut_by_option"], "{case}");
    }
    let inputs = |case: &Value| (case["k"].as_u64().unwrap(), case["t"].as_f64().unwrap());
    for (case, (k, t)) in cases("posici").iter().map(|case| (case, inputs(case))) {
        assert_eq!(json!(posici::find_cut(k, t)), case["cut"], "{case}");
    }
    for (case, (k, t)) in cases("pomici").iter().map(|case| (case, inputs(case))) {
        let test = pomici::Pomici::new(k as u32, t);
        let rare = pomici::list_partitions(k as u32).iter().filter(|partition| test.is_rare(partition)).count();
        assert_eq!(&json!({"k": k, "t": t, "stable_n": test.stable_n, "s": test.s, "rare_partitions": rare}), case);
    }
}

#[test]
fn epub_gives_the_reference_lists_through_every_interface() {
    let (epub, imported, posted) =
        (reference_path("data/sessions/epub.csv.gz"), Installation::new(), Installation::new());
    let compute = |method| parse_lists(&imported.run(&["compute", &epub, "--method", method]));
    assert_eq!(compute("classic"), parse_lists(&read_gzip("vectors/epub-classic.csv.gz")));
    // The ranker orders the entries of `auto`, so only their sets must equal the reference.
    let (expected, mut sorted) =
        (compute("auto"), [compute("auto"), parse_lists(&read_gzip("vectors/epub-auto.csv.gz"))]);
    sorted.iter_mut().flat_map(|lists| lists.values_mut()).for_each(|list| list.sort());
    assert_eq!((&sorted[0], expected.len()), (&sorted[1], 548));

    let text = read_gzip("data/sessions/epub.csv.gz");
    let rows: Vec<Vec<_>> = text.lines().skip(1).map(|line| line.split(',').collect()).collect();
    imported.run(&["import", "sessions", &epub]);
    let servers = [imported.serve(), posted.serve()];
    for batch in rows.rchunks(1_000).chain(rows.chunks(7_000)) {
        servers[1]
            .post(
                "events",
                batch
                    .iter()
                    .map(|row| json!({"session_id": row[0], "document_id": row[1], "timestamp": row[2]}))
                    .collect::<Value>(),
            )
            .assert_ok();
    }
    servers[1].recompute();
    for id in rows.iter().map(|row| row[1]).collect::<BTreeSet<_>>() {
        let expected = expected.get(id).cloned().unwrap_or_default();
        for list in [servers[0].get_list(id), servers[1].get_list(id), servers[0].get_explained_list(id)] {
            assert_eq!(list, expected, "{id}");
        }
    }
}

#[test]
fn evaluate_matches_the_independent_scores() {
    // Hit rate, precision and view coverage in thousandths, for count, cosine, classic and auto.
    let expected = [
        ("epub", [[307, 101, 836], [295, 98, 836], [182, 163, 559], [234, 133, 619]]),
        ("unilib-loans", [[143, 41, 948], [119, 34, 948], [62, 105, 252], [62, 117, 202]]),
        ("yoochoose", [[482, 131, 998], [444, 118, 998], [397, 154, 845], [420, 152, 841]]),
        ("msweb", [[818, 270, 1000], [753, 229, 1000], [805, 273, 996], [722, 224, 981]]),
        ("online-retail", [[544, 190, 983], [508, 174, 983], [503, 222, 946], [537, 197, 963]]),
    ];
    for (data, rows) in expected {
        let output =
            Installation::new().run(&["evaluate", "--json", &reference_path(&format!("data/sessions/{data}.csv.gz"))]);
        let scores: Vec<Value> = serde_json::from_str(&output).unwrap();
        let score = |method: &str, name: &str| {
            scores.iter().find(|score| score["method"] == method).unwrap()[name].as_f64().unwrap()
        };
        for (method, row) in ["count", "cosine", "classic", "auto"].into_iter().zip(rows) {
            for (name, thousandths) in ["hit_rate", "precision", "view_coverage"].into_iter().zip(row) {
                assert!(
                    (score(method, name) - f64::from(thousandths) / 1e3).abs() <= 0.002,
                    "{name} of {method} on {data}"
                );
            }
        }
        assert!(score("auto", "chance_rate") <= 0.01, "{data}");
    }
}

#[test]
fn every_sessions_and_documents_file_imports() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let file = |name: &str| reference_path(&format!("data/sessions/{name}.csv.gz"));
    installation.run(&["import", "sessions", &file("msweb")]);
    assert_contains(
        &installation.run_failing(&["import", "sessions", &file("yoochoose")]),
        "21,169 of its session ids",
    );
    for (name, sessions) in [("yoochoose", "21,210"), ("unilib-loans", "7,838"), ("online-retail", "19,773")] {
        assert_contains(
            &installation.run(&["import", "sessions", &file(name), "--prefix", name, "--no-pass"]),
            &format!("{sessions} new sessions"),
        );
    }
    for (name, records) in [("msweb", "285"), ("unilib-loans", "15,"), ("online-retail", "3,791")] {
        assert_contains(
            &installation.run(&["import", "documents", &file(&format!("{name}.documents")), "--no-pass"]),
            &format!("Read {records}"),
        );
    }
}

#[test]
fn all_marc_records_give_clean_titles() {
    let installation = Installation::new();
    let files: Vec<String> = std::fs::read_dir(reference_path("data/marc"))
        .unwrap()
        .map(|file| file.unwrap().path().to_str().unwrap().into())
        .collect();
    installation.run(&["import", "documents"].into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>());
    let exported = installation.run(&["export", "documents"]);
    let rows: Vec<_> = csv::Reader::from_reader(exported.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 151);
    for (id, title) in rows.iter().map(|row| (&row[0], &row[1])) {
        let clean = !title.is_empty()
            && !title.ends_with([' ', '/', ':', ';', ',', '='])
            && !title.contains(|c: char| c.is_control() || c == '\u{fffd}');
        assert!(clean && id == id.trim(), "{id}: {title}");
    }
    assert_contains(
        &exported,
        "Por uma outra globalização: do pensamemto único à consciência universal,\"Santos, Mílton\"",
    );
}

#[test]
fn the_three_logs_give_the_counts_of_an_independent_script() {
    let logs = [
        ("ezproxy-cairn-2013", "[?&]ID_ARTICLE=(?P<id>[^&]+)"),
        ("scielo-caribbean-2024", "[?&]pid=(?P<id>[^&]+)"),
        ("semicomplete-2015", r"^/blog/(?P<id>[^?]+\.html)"),
    ];
    for (name, pattern) in logs {
        let (installation, file) = (Installation::new(), reference_path(&format!("data/logs/{name}.log.gz")));
        let summary = installation.run(&["import", "log", &file, "--pattern", pattern]);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/count_log.py");
        let counted = std::process::Command::new("python3").args([script, &file, pattern]).output().unwrap();
        let counted: Value = serde_json::from_slice(&counted.stdout).unwrap_or_else(|_| panic!("{counted:?}"));
        assert_contains(
            &summary.replace(',', ""),
            &format!("Read {} lines: {} used", counted["lines"], counted["used"]),
        );
        let baskets = installation.export_baskets();
        assert_eq!(json!(baskets), counted["baskets"], "{name}");
        let pairs = installation.query_sql("SELECT count(*) FROM baskets WHERE cardinality(documents) > 1");
        assert_eq!(pairs == "0", name.starts_with("scielo"), "{name}");
    }
}

/// The ids of what rises in the 30 days up to each of `ends`, from rows of session, document and day.
fn find_rising(rows: &[[String; 3]], ends: &[&str]) -> Vec<Vec<String>> {
    let installation = Installation::new();
    let csv: String = rows.iter().map(|row| row.join(",") + "\n").collect();
    installation.import("sessions", format!("session_id,document_id,timestamp\n{csv}"), &[]);
    let ids = |end: &&str| {
        let exported = installation.run(&["export", "usage", "--table", "rising", "--to", end]);
        exported.lines().skip(1).map(|row| row.split(',').next().unwrap().into()).collect()
    };
    ends.iter().map(ids).collect()
}

#[test]
fn with_shuffled_dates_almost_nothing_rises_but_a_planted_rise_does() {
    use rand::SeedableRng;
    use rand::seq::SliceRandom;
    for (name, ends) in [
        ("epub", ["2007-03-31", "2007-11-30", "2008-05-31", "2008-12-31"]),
        ("online-retail", ["2011-03-31", "2011-06-30", "2011-09-30", "2011-11-30"]),
    ] {
        let text = read_gzip(&format!("data/sessions/{name}.csv.gz"));
        let mut rows: Vec<[String; 3]> = text
            .lines()
            .skip(1)
            .map(|row| row.split(',').map(String::from).collect::<Vec<_>>().try_into().unwrap())
            .collect();
        let sessions: BTreeMap<String, String> =
            rows.iter().map(|[session, _, time]| (session.clone(), time.clone())).collect();
        let mut times: Vec<_> = sessions.values().collect();
        times.shuffle(&mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(15));
        let shuffled_times: BTreeMap<_, _> = sessions.keys().zip(times).collect();
        rows.iter_mut().for_each(|[session, _, time]| time.clone_from(shuffled_times[session]));

        let planted = rows[rows.len() / 2][1].clone();
        rows.extend((0..100).map(|session| [format!("planted{session}"), planted.clone(), ends[3].into()]));
        let mut risen = find_rising(&rows, &ends);
        assert_eq!(risen[3].remove(0), planted);
        assert!(risen.concat().len() <= 1, "{name}: {risen:?}");
    }
}
