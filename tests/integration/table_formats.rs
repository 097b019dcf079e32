//! Tables that are not plain CSV: workbooks, zip archives, JSON arrays and the output of other programs.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

const CLEAN: &str = "session_id,document_id,timestamp\n1,101,2024-03-15 12:00\n1,b c,2024-03-16\n";

fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each sheet is given as its rows. A cell that starts with `@` is a date's serial number.
fn build_workbook(sheets: &[&[&[&str]]]) -> Vec<u8> {
    let format_cell = |cell: &&str| match cell.strip_prefix('@') {
        Some(serial) => format!(r#"<c s="1"><v>{serial}</v></c>"#),
        None if cell.parse::<f64>().is_ok() => format!("<c><v>{cell}</v></c>"),
        None => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    let (mut parts, mut names, mut relations) = (Vec::new(), String::new(), String::new());
    for (index, rows) in sheets.iter().enumerate() {
        let rows: String =
            rows.iter().map(|row| format!("<row>{}</row>", row.iter().map(format_cell).collect::<String>())).collect();
        parts.push((
            format!("xl/worksheets/{index}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
        names += &format!(r#"<sheet name="Sheet {index}" r:id="r{index}"/>"#);
        relations +=
            &format!(r#"<Relationship Id="r{index}" Type="{RELATION}/worksheet" Target="worksheets/{index}.xml"/>"#);
    }
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let root = format!(
        r#"<Relationships><Relationship Id="r" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
    );
    parts.extend([
        ("_rels/.rels".into(), root),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{names}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{relations}</Relationships>")),
        (
            "xl/styles.xml".into(),
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#.into(),
        ),
    ]);
    build_zip(&parts.iter().map(|(name, content)| (name.as_str(), content.as_bytes())).collect::<Vec<_>>())
}

#[test]
fn each_form_of_a_table_reads_like_the_clean_one() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let import = |content: &[u8]| {
        installation.import("sessions", content, &["--no-pass"]);
        let exported = installation.run(&["export", "sessions"]);
        installation.run(&["purge", "--from", "1970-01-01"]);
        exported
    };
    let workbook = build_workbook(&[
        &[&["Parameters"], &["Branch", "All"]],
        &[
            &["Views, by session"],
            &[],
            &["Session ID", "Document\nID", "Timestamp"],
            &["1", "101", "@45366.5"],
            &["1", "b c", "@45367"],
            &["Total", "2"],
        ],
    ]);
    let array = json!([
        {"session_id": 1, "document_id": 101, "timestamp": "2024-03-15 12:00"},
        {"session_id": "1", "document_id": "b c", "timestamp": "2024-03-16", "note": ["]"]},
    ]);
    let psql = " session_id | document_id | timestamp\n----+----+----\n 1 | 101 | 2024-03-15 12:00\n 1 | b c | 2024-03-16\n(2 rows)\n";
    let robots = "session_id,document_id,time,isBot,userAgent\n1,101,2024-03-15 12:00,false,Mozilla/5.0\n1,b c,2024-03-16,false,\n\
                  2,x,2024-03-16,true,Mozilla/5.0\n3,x,2024-03-16,false,Googlebot/2.1\n";
    let expected = import(CLEAN.as_bytes());
    for (index, content) in [
        build_zip(&[("export/views.csv", CLEAN.as_bytes()), ("__MACOSX/._views.csv", b"\0\x05")]),
        build_zip(&[("views.xlsx", &workbook)]),
        workbook,
        array.to_string().into(),
        format!("\u{feff}{array:#}\r\n").into(),
        psql.into(),
        robots.into(),
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(import(content), expected, "form {index}");
    }
    installation.import("documents", build_workbook(&[&[&["id", "title"], &["7", "Ants, &quot;bees&quot;"]]]), &[]);
    assert_eq!(installation.export_records()["7"]["title"], "Ants, \"bees\"");
}

#[test]
fn a_bad_or_oversized_file_is_refused_with_its_cause() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let header = ["session_id", "document_id"];
    // The unpacked size is at offset 24 of a directory entry.
    let with_stated_size = |mut archive: Vec<u8>, size: u32| {
        let entries: Vec<_> = memchr::memmem::find_iter(&archive, b"PK\x01\x02").collect();
        entries.iter().for_each(|entry| archive[entry + 24..][..4].copy_from_slice(&size.to_le_bytes()));
        archive
    };
    let files = ["a", "b", "c"].map(|name| (name, CLEAN.as_bytes()));
    for (content, cause) in [
        (
            build_workbook(&[&[&header, &["1", "a"], &["1", "9912345678901234567"]]]),
            "“Sheet 0” in import, line 3: document_id is 9.91235E+18",
        ),
        (build_workbook(&[&[&["a", "b"]]]), "has no header row that fits"),
        (build_workbook(&[&[&header, &["1", &"x".repeat(3 << 20)]]]), "a cell is over the limit of 1 MiB"),
        (with_stated_size(build_workbook(&[&[&header]]), 1 << 29), "over the limit of 1 GiB"),
        (with_stated_size(build_workbook(&[&[&header]]), 10), "cannot read"),
        (with_stated_size(build_zip(&files), 3 << 30), "over the limit of 8 GiB"),
        (with_stated_size(build_zip(&files), 40), "cannot unpack"),
        (build_zip(&[("inner.zip", &build_zip(&files))]), "an archive inside an archive"),
        (br#"[{"session_id": 1, "document_id": 2}, 3]"#.into(), "item 2: it is not an object"),
        (br#"[{"session_id": 1, "document_id": 2},"#.into(), "the array is cut off"),
    ] {
        assert_contains(&installation.import_failing("sessions", content, &[]), cause);
    }
    assert_eq!(installation.export_baskets(), [""; 0]);
}

#[test]
fn matomos_visit_log_gives_the_records_of_each_visit_and_one_visitor_makes_no_pair() {
    let installation = Installation::new();
    let view = |id| json!({"type": "action", "url": format!("https://x.example/nde/fulldisplay?query=private&docid={id}"), "timestamp": 1_710_497_100});
    let actions = json!([view("alma1"), {"type": "search", "url": null}, {"type": "ecommerceOrder"}, view("alma2")]);
    let visits: Vec<_> = (1..=6)
        .map(|number| json!({"idVisit": number, "visitorId": "a1b2", "actionDetails": actions, "plugins": []}))
        .collect();
    assert_contains(
        &installation.import("sessions", json!(visits).to_string(), &["--preset", "primo"]),
        "Pass: 0 lists",
    );
    assert_eq!(installation.export_baskets(), ["alma1 alma2"; 6]);
}
