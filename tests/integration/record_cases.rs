//! Series, summaries and dates of acquisition from every source, and the oddities of real exports.

use serde_json::{Value, json};

use crate::support::marc::{build_record, encode_iso2709};
use crate::support::*;

/// Returns the exported `field` of each record in id order, separated by `|`.
fn join_field(records: &Value, field: &str) -> String {
    let values = records.as_object().unwrap().values().map(|record| record[field].as_str().unwrap_or_default());
    values.collect::<Vec<_>>().join("|")
}

/// Imports MARC records that are numbered from 0, each with a title unless it has one.
fn import_marc(installation: &Installation, records: &[&str]) -> Value {
    let build = |(id, lines): (usize, &&str)| {
        let title = if lines.contains("245 ") || lines.contains("200 ") { "" } else { "245 00$aTitle\n" };
        build_record(&format!("001 {id}\n{title}{lines}"))
    };
    let file: Vec<u8> = records.iter().enumerate().flat_map(build).collect();
    installation.import("documents", file, &["--no-pass"]);
    installation.export_records()
}

#[test]
fn series_summary_and_date_are_mapped_from_marc21_and_unimarc() {
    let records = import_marc(
        &Installation::new(),
        &[
            "008 990315s1999
             490 1 $aTides ;$vv. 7
             520 4 $aContains peril.
             520   $aA voyage.$bAnd back.
             830  0$aSea tales.$pTides.",
            "008 200101s1999
             800 1 $aOde, Ann.$tTides ;$v2.5.
             952   $aEast$d2024-05-02
             952   $aWest$d2023-01-09",
            "100   $a20020304d2002
             200 1 $aТ. 3
             330   $aО садах.
             461  1$1001set$12001 $aСадоводство$v3",
            "100   $a20020304d2002
             200 1 $aLe jusant
             225 2 $aMarées$v4
             995   $bEast$52021-06-07",
        ],
    );
    assert_eq!(join_field(&records, "title"), "Title|Title|Садоводство. Т. 3|Le jusant");
    assert_eq!(join_field(&records, "series"), "Sea tales. Tides|Tides|Садоводство|Marées");
    assert_eq!(join_field(&records, "series_number"), "7|2.5|3|4");
    assert_eq!(join_field(&records, "summary"), "A voyage. And back.||О садах.|");
    assert_eq!(join_field(&records, "added"), "1999-03-15|2023-01-09|2002-03-04|2021-06-07");
}

#[test]
fn marc21_headings_links_and_copies_are_mapped() {
    let records = import_marc(
        &Installation::new(),
        &[
            "110 1 $aFreedonia.$bDept.$bOffice of Tides.
             630 00$aKoran.$pFatihah$vCommentaries.
             647  7$aGreat Frost$d(1709)",
            "245 00$6880-01$a潮汐表.
             880 00$6245-01/x$aチョウセキヒョウ.
             880 00$6245-01/(B$aChosekihyo.",
            "856 40$zCoverage: 2001-$uhttps://example.org/a
             856 42$3Book cover$uhttps://example.org/b
             338   $aonline resource",
            "952 ff$cMain$eQA76 .O3$t0
             952 ff$cAnnex$t1
             852 4 $bA$bB$j500 ODE
             852 4 $bC$xhidden",
            "082 04$a791.43
             952   $aEast$oCD1234",
        ],
    );
    assert_eq!(records["0"]["author"], "Freedonia. Dept. Office of Tides");
    assert_eq!(records["0"]["subjects"], "Koran. Fatihah--Commentaries; Great Frost");
    assert_eq!([&records["1"]["title"], &records["1"]["romanised_title"]], ["潮汐表", "Chosekihyo"]);
    assert_eq!([&records["2"]["cover_url"], &records["2"]["format"]], ["https://example.org/b", "ebook"]);
    assert_eq!(join_field(&records, "locations"), "|||Main; A; B|East");
    assert_eq!(join_field(&records, "class_mark"), "|||QA76 .O3|791.43");
}

#[test]
fn the_audience_follows_the_subjects_unless_it_is_stated() {
    let installation = Installation::new();
    let server = installation.serve();
    let marked = ["650  0$aCats$xJuvenile poetry.", "650  1$aCats.", "385   $aTeenagers", "650  0$aJuvenile courts."];
    assert_eq!(join_field(&import_marc(&installation, &marked), "audience"), "children|children|young_adult|");
    let file =
        "id,subjects,audience\n0,Cats,\n2,Cats--Juvenile fiction,\n3,Juvenile works,adult\n4,Young adult fiction,\n";
    installation.import("documents", file, &["--no-pass"]);
    server.post("documents", json!({"document_id": "5", "subjects": ["Cats--Juvenile films"]})).assert_ok();
    assert_eq!(
        join_field(&installation.export_records(), "audience"),
        "|children|young_adult|adult|young_adult|children"
    );
}

#[test]
fn a_marc_record_over_99999_bytes_is_read_however_its_offsets_overflow() {
    let copy = format!("  $aEast$z{}", "x".repeat(40));
    let fields = [vec![("245", &b"00$aBig"[..])], vec![("952", copy.as_bytes()); 2_500], vec![("001", b"1")]].concat();
    let mut widened = encode_iso2709('n', 'a', &fields);
    // The record's length has six digits too.
    widened.remove(0);
    let directory_end = widened.iter().position(|&byte| byte == 0x1e).unwrap();
    let wrap =
        |(offset, (tag, field)): (usize, &(&str, &[u8]))| format!("{tag}{:04}{:05}", field.len() + 1, offset % 100_000);
    let offsets =
        fields.iter().scan(0, |offset, (_, field)| Some(std::mem::replace(offset, *offset + field.len() + 1)));
    let directory: String = offsets.zip(&fields).map(wrap).collect();
    let wrapped = [&widened[..24], directory.as_bytes(), &widened[directory_end..]].concat();
    for file in [widened, wrapped] {
        let installation = Installation::new();
        let _database = installation.hold_database();
        installation.import("documents", file, &["--no-pass"]);
        assert_eq!(
            installation.export_records(),
            json!({"1": {"title": "Big", "format": "book", "locations": "East"}})
        );
    }
}

#[test]
fn marc_in_json_is_read_in_every_layout_and_pica_is_named() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let build = |id: &str| json!({"leader": "00000nam a22", "fields": [{"001": id}, {"245": {"ind1": "0", "subfields": [{"a": "Tides."}]}}]});
    let array = json!([build("c"), build("d")]).to_string();
    for file in [format!("{}\n\n{}\n", build("a"), build("b")), array.clone(), format!("{:#}", build("e"))] {
        installation.import("documents", file, &["--no-pass"]);
    }
    assert_eq!(join_field(&installation.export_records(), "title"), ["Tides"; 5].join("|"));
    assert_contains(
        &installation.import_failing("documents", array.trim_end_matches(']'), &[]),
        "the array is cut off",
    );
    for file in
        [r#"<record><datafield tag="021A"><subfield code="a">Ebbe</subfield></datafield></record>"#, "003@ $0123\n"]
    {
        assert_contains(&installation.import_failing("documents", file, &[]), "this is PICA");
    }
}

#[test]
fn dublin_core_and_dspace_give_summaries_series_and_dates() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let dublin_core =
        "<dc><identifier>a</identifier><title>Tides</title><date>2019</date><date>2020-02-03T04:05:06Z</date>
        <description>Thesis</description><description>On the tides.</description><isPartOf>Papers;5</isPartOf></dc>";
    installation.import("documents", dublin_core, &["--no-pass"]);
    let dspace = "id,dc.title[en],dc.contributor.author,dc.description.abstract[en],dc.date.accessioned,dc.relation.ispartofseries
b,Ebb||Ebbe,\"Ode, Ann::7f3a::600||Pim, Bo\",Low water.||Niedrigwasser.,2021-03-04T05:06:07Z,Papers;no. 6\n";
    installation.import("documents", dspace, &["--no-pass"]);
    let records = installation.export_records();
    assert_eq!(
        ["title", "author", "summary", "added", "series_number"].map(|field| join_field(&records, field)),
        ["Tides|Ebb", "|Ode, Ann; Pim, Bo", "On the tides.|Low water.", "2020-02-03|2021-03-04", "5|6"]
    );
}

#[test]
fn what_a_spreadsheet_has_damaged_is_left_out_and_reported() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let file = "id,title,isbn,work,added,series_number,Shelf colour
a,Ants,9.78031E+12,#N/A,03/04/2024,1-3,red
b,Bees,0306406152 | 080442957X,#REF!,25/04/2024,\"2,5\",
Total,2,,,,,\n";
    let printed = installation.import("documents", file, &["--no-pass"]);
    for note in
        ["a row of totals", "rounded the ISBN, as in `9.78031E+12`", "ignored: `Shelf colour`", "not one number"]
    {
        assert_contains(&printed, note);
    }
    let bees =
        json!({"title": "Bees", "isbn": "0306406152; 080442957X", "added": "2024-04-25", "series_number": "2.5"});
    assert_eq!(installation.export_records(), json!({"a": {"title": "Ants", "added": "2024-04-03"}, "b": bees}));

    let ambiguous = "id,added\na,05/06/2024\n";
    assert_contains(&installation.import("documents", ambiguous, &["--no-pass"]), "Say which, as in --date-format");
    installation.import("documents", ambiguous, &["--no-pass", "--date-format", "%m/%d/%Y"]);
    assert_eq!(installation.export_records()["a"]["added"], "2024-05-06");
}

#[test]
fn an_empty_cell_clears_its_field_only_in_a_complete_file() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("documents", "id,title,locations,year\na,Ants,East,1999\n", &["--no-pass"]);
    installation.import("documents", "id,title,locations\na,Ants,\n", &["--no-pass"]);
    assert_eq!(installation.export_records()["a"]["locations"], "East");
    installation.import("documents", "id,title,locations\na,Ants,\n", &["--no-pass", "--complete"]);
    assert_eq!(installation.export_records(), json!({"a": {"title": "Ants", "year": "1999"}}));
}

#[test]
fn a_record_is_added_on_the_day_it_arrives_unless_it_is_part_of_the_first_load() {
    let installation = Installation::new();
    let server = installation.serve();
    let build_batch = |prefix| {
        (0..100).map(|id| json!({"document_id": format!("{prefix}{id}"), "title": "Stock"})).collect::<Value>()
    };
    for prefix in ["a", "b"] {
        server.post("documents", build_batch(prefix)).assert_ok();
    }
    let first_day = chrono::Utc::now().date_naive().to_string();
    let long =
        json!({"document_id": "dated", "added": "2020-01-02", "series_number": 7.5, "summary": "Long. ".repeat(5_000)});
    server
        .post(
            "documents",
            json!([long, {"document_id": "new", "title": "New"}, {"document_id": "a0", "title": "Edited"}]),
        )
        .assert_ok();
    server.post("documents", json!({"document_id": "x", "added": "May"})).assert_problem(400, "added must be a date");

    let records = installation.export_records();
    let dated: Vec<_> = records
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, record)| record["added"].is_string())
        .map(|(id, _)| id)
        .collect();
    assert_eq!(dated, ["dated", "new"]);
    assert!(records["new"]["added"].as_str().unwrap() >= first_day.as_str());
    assert_eq!([&records["dated"]["added"], &records["dated"]["series_number"]], ["2020-01-02", "7.5"]);
    assert_eq!(records["dated"]["summary"].as_str().unwrap().len(), 4_000);
    assert_contains(
        &installation.import("documents", installation.run(&["export", "documents"]), &[]),
        "Stored 0 new or changed",
    );
}
