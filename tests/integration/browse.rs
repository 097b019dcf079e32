//! The lists `series`, `editions`, `shelf` and `new`.

use alsoviewed::base::day::Day;
use serde_json::{Value, json};

use crate::support::*;

/// Returns the ids of a list. `*` marks the current document, and `>` the next volume.
fn get_list(server: &TestServer, target: &str) -> String {
    let format_entry = |entry: &Value| {
        let mark = [("current", "*"), ("next_in_series", ">")].into_iter().find(|(name, _)| entry[name] == true);
        format!("{}{}", mark.map_or("", |(_, mark)| mark), entry["document_id"].as_str().unwrap())
    };
    server.get(target).assert_ok()["documents"]
        .as_array()
        .unwrap()
        .iter()
        .map(format_entry)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_series_is_in_order_around_the_record_and_editions_are_listed_apart() {
    let installation = Installation::new();
    let volumes: String = (1..=300).map(|number| format!("v{number},Tides. Vol. {number},Ann Ode,book,\n")).collect();
    let others = "e2,Tides. Vol. 2,Ann Ode,ebook,fre\ne9,Tides. Vol. 9,Ann Ode,ebook,\ne299,Tides. Vol. 299,Ann Ode,ebook,\nx,Knots,Bo Pim,,\n";
    installation.import("documents", format!("id,title,author,format,language\n{volumes}{others}"), &[]);
    let server = installation.serve();
    for (target, expected) in [
        ("series?document=v2&limit=5", "v1 *v2 >v3 v4 v5"),
        ("series?document=e2&limit=3", "v1 *e2 >v3"),
        ("series?document=v12&limit=4", "v11 *v12 >v13 v14"),
        ("series?document=v300&limit=2&format=book", "v299 *v300"),
        ("series?document=v2&format=ebook", "*e2 e9 e299"),
        ("series?document=v12&limit=2&exclude=v12&exclude=v13", "v11 v14"),
        ("editions?document=v2", "e2"),
        ("editions?document=e2", "v2"),
        ("editions?document=v2&format=book", ""),
        ("series?document=x", ""),
        ("editions?document=x", ""),
        ("series?document=unknown", ""),
    ] {
        assert_eq!(get_list(&server, target), expected, "{target}");
    }
    assert_eq!(server.get("series?document=v12&limit=1").assert_ok()["documents"][0]["series_number"], json!(12));
    assert_eq!(server.get("editions?document=v2").assert_ok()["documents"][0]["language"], "fre");
    assert_eq!(
        ["series", "shelf?document=v1&days=3", "new?document=v1"].map(|target| server.get(target).status),
        [400; 3]
    );

    server.post("rules", json!({"document_id": "v12", "block": "v11"})).assert_ok();
    let changes = json!([{"document_id": "v13", "suppressed": true}, {"document_id": "e2", "withdrawn": true}]);
    server.post("documents", changes).assert_ok();
    assert_eq!(get_list(&server, "series?document=v12&limit=3"), "v10 *v12 v14");
    assert_eq!(
        ["series?document=v13", "editions?document=v2", "editions?document=e2"].map(|target| get_list(&server, target)),
        [""; 3]
    );
}

#[test]
fn the_shelf_follows_class_marks_and_their_changes_under_the_rules_of_the_box() {
    let installation = Installation::new();
    let far: String = (0..600).map(|number| format!("f{number},Far{number}x,,QA500.{number:03},,\n")).collect();
    let records = "id,title,author,class_mark,audience,locations
q100,Geometry,,QA100,children,East
q9,Logic,,QA9,children,
j4,Lisp,,QA76.73.J4,adult,
j38,Java,Ann Ode,QA76.73.J38 O3 1999,,
j38b,Java,Ann Ode,QA76.73.J38 O3 2005,,
q76,Machines,,QA76 .A1,,East
z,Books,,Z4,children,East
none,Unclassed,,,,
";
    installation.import("documents", format!("{records}{far}"), &[]);
    let server = installation.serve();
    for (target, expected) in [
        ("document=j4&limit=7", "q9 q76 j38b *j4 q100 f0 f1"),
        ("document=j38&limit=3", "q76 *j38 j4"),
        ("document=q100", "q9 *q100 z"),
        ("document=j4&location=east", "q76 q100 z"),
        ("document=none", ""),
    ] {
        assert_eq!(get_list(&server, &format!("shelf?{target}")), expected, "{target}");
    }
    let changes = json!([
        {"document_id": "z", "class_mark": "QA76.73.J39"},
        {"document_id": "q100", "class_mark": null},
        {"document_id": "f0", "merged_into": "j4"},
        {"document_id": "f1", "suppressed": true},
    ]);
    server.post("documents", changes).assert_ok();
    assert_eq!(get_list(&server, "shelf?document=f0&limit=3"), "z *j4 f2");
}

#[test]
fn new_titles_are_those_of_the_period_with_the_newest_first() {
    let installation = Installation::new();
    let to_row = |(id, title, age_days, location): (&str, &str, i32, &str)| {
        format!("{id},{title},Ann Ode,{},{location}\n", Day::today().add_days(-age_days))
    };
    let rows = [
        ("old", "Ants", 30, ""),
        ("edge", "Bees", 29, "East"),
        ("twin", "Cats", 9, ""),
        ("cats", "Cats", 0, ""),
        ("due", "Dogs", -5, ""),
    ];
    let many: String =
        (0..1_200).map(|number| to_row((&format!("m{number}"), &format!("Many{number}x"), 20, ""))).collect();
    installation.import(
        "documents",
        format!("id,title,author,added,locations\n{}{many}", rows.map(to_row).concat()),
        &[],
    );
    let server = installation.serve();
    for (target, expected) in
        [("days=10", "cats"), ("location=East", "edge"), ("days=20&exclude=twin", ""), ("limit=1", "cats")]
    {
        assert_eq!(get_list(&server, &format!("new?{target}")), expected, "{target}");
    }
    server
        .post(
            "documents",
            json!([{"document_id": "cats", "suppressed": true}, {"document_id": "eels", "title": "Eels"}]),
        )
        .assert_ok();
    assert_eq!(get_list(&server, "new?days=10"), "eels twin");
}
