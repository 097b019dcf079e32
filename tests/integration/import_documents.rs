use serde_json::json;

use crate::support::marc::encode_iso2709;
use crate::support::*;

const CSV: &str = "document_id,title,author,format,suppressed
1,Les misérables: roman. Tome 1,\"Hugo, Victor\",book,
2,Q & A,\"Wells, H. G.\",book,deleted";

fn build_marc21_records(coding: char, title: &[u8]) -> [Vec<u8>; 2] {
    [
        encode_iso2709(
            'n',
            coding,
            &[("001", b"  1 "), ("100", b"1 $aHugo, Victor,$d1802-1885."), ("245", title), ("999", b"  $c71$d71")],
        ),
        encode_iso2709(
            'd',
            coding,
            &[("001", b"2"), ("100", b"1 $aWells, H. G."), ("245", b"10$aQ & A."), ("999", b"  $c72")],
        ),
    ]
}

const TITLE: &str = "14$aLes mise\u{301}rables$h[text] :$broman.$nTome 1 /$cVictor Hugo.";

const XML: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<m:collection xmlns:m="http://www.loc.gov/MARC21/slim">
<m:record><m:leader>00000nam a2200000 a 4500</m:leader><m:controlfield tag="001">1</m:controlfield>
<m:datafield tag="100" ind1="1" ind2=" "><m:subfield code="a">Hugo, Victor,</m:subfield></m:datafield>
<m:datafield tag="245" ind1="1" ind2="4"><m:subfield code="a">Les misérables :</m:subfield><m:subfield code="b"><![CDATA[roman.]]></m:subfield>
<m:subfield code="n">Tome&#32;1 /</m:subfield><m:subfield code="c"/></m:datafield></m:record>
<m:record><m:leader>00000dam a2200000 a 4500</m:leader><m:controlfield tag="001">2</m:controlfield>
<m:datafield tag="100"><m:subfield code="a">Wells, H. G.</m:subfield></m:datafield>
<m:datafield tag="245"><m:subfield code="a">Q &amp; A.</m:subfield></m:datafield></m:record>
</m:collection>"#;

fn build_tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn every_format_gives_the_same_records() {
    let harvested = XML
        .replace("<m:record>", "<record><header/><metadata><m:record>")
        .replace("</m:record>", "</m:record></metadata></record>");
    let cases: [(Vec<u8>, &[&str]); 12] = [
        (CSV.into(), &[]),
        ("Export\r\nID;Titel;Author;Format;Withdrawn\r\n1;Les misérables: roman. Tome 1;Hugo, Victor;book;\r\n2;Q & A;Wells, H. \
          G.;book;Deleted\r\n".into(), &["--title-column", "Titel"]),
        (
            r#"{"document_id": 1, "title": "Les misérables: roman. Tome 1", "author": "Hugo, Victor", "format": "book"}
               {"document_id": "2", "title": "Q & A", "author": "Wells, H. G.", "format": "book", "withdrawn": "deleted", "url": null}"#.into(),
            &[],
        ),
        (build_marc21_records('a', TITLE.as_bytes()).concat(), &[]),
        (compress_gzip(build_marc21_records(' ', TITLE.as_bytes()).join(&b"\r\n"[..])), &[]),
        (build_marc21_records(' ', b"14$aLes mis\xe2erables :$broman.$nTome 1").concat(), &[]),
        (build_marc21_records(' ', b"14$aLes mis\xe9rables :$broman.$nTome 1").concat(), &["--encoding", "latin1"]),
        (XML.into(), &[]),
        (format!("\u{feff}{}", XML.replace("m:", "")).into(), &[]),
        (encoding_rs::WINDOWS_1252.encode(&XML.replace("UTF-8", "ISO-8859-1")).0.into(), &[]),
        (harvested.into(), &[]),
        (compress_gzip(build_tar(&[("._a.mrc", b"junk"), ("a.mrc", &build_marc21_records('a', TITLE.as_bytes())[0]), ("new/b.xml", XML.as_bytes())])), &[]),
    ];
    let installation = Installation::new();
    let _database = installation.hold_database();
    for (content, flags) in cases {
        installation.import("documents", &content, flags);
        assert_eq!(
            installation.export_records(),
            json!({
                "1": {"title": "Les misérables: roman. Tome 1", "series_number": "1", "author": "Hugo, Victor", "format": "book"},
                "2": {"title": "Q & A", "author": "Wells, H. G.", "format": "book", "withdrawn": "deleted"},
            }),
            "{}",
            String::from_utf8_lossy(&content)
        );
        installation.query_sql("DELETE FROM records; UPDATE catalogs SET first_load = NULL");
    }
    installation.import("documents", build_marc21_records('a', TITLE.as_bytes()).concat(), &["--id-field", "999$c"]);
    assert_contains(&installation.run(&["export", "documents"]), "\n72,Q & A");
}

#[test]
fn a_bad_record_stops_the_import_unless_it_is_skipped() {
    let [first, second] = build_marc21_records('a', TITLE.as_bytes());
    let cut_off = [&first[..], &second[..50]].concat();
    let cases: [(Vec<u8>, &str); 12] = [
        (cut_off.clone(), "record 2: it is cut off"),
        ([first.clone(), encode_iso2709('n', 'a', &[("245", b"10$aNo id")])].concat(), "record 2: it has no field 001"),
        (
            build_marc21_records('a', b"10$aBad \xe9").concat(),
            "record 1: its leader says UTF-8, but its text is not. Name the true encoding",
        ),
        ("=LDR  00000nam a2200000 a 4500\n=001  1\n".into(), "is MARC in MarcEdit's mnemonic form"),
        (
            encode_iso2709('n', ' ', &[("001", b"1"), ("200", b"1 $aL'\xe2et\xe2e")]),
            "it is UNIMARC, and its text is not UTF-8",
        ),
        ("document_id,audience\n1,dogs\n".into(), "line 2: audience must be children"),
        (build_tar(&[("one.xml", XML.as_bytes())])[..700].into(), "cut off"),
        (XML[..XML.len() - 40].into(), "record 2"),
        ("<html><body/></html>".into(), "holds no MARC record"),
        ("document_id,url\n1,https://x.example\n2,javascript:x\n".into(), "line 3: url must be"),
        ("document_id,suppressed\n1,maybe\n".into(), "line 2: suppressed is `maybe`"),
        ("document_id,title,merged_into\n1,A,2\n2,B,1\n".into(), "cycle"),
    ];
    let installation = Installation::new();
    let _database = installation.hold_database();
    cases
        .into_iter()
        .for_each(|(content, cause)| assert_contains(&installation.import_failing("documents", content, &[]), cause));
    assert_contains(&installation.import("documents", &first, &["--dry-run"]), "would store 1 new or changed record");
    assert_eq!(installation.export_records(), json!({}));
    assert_contains(&installation.import("documents", cut_off, &["--skip-bad-rows"]), "1 used, 1 set aside");
}

#[test]
fn an_unterminated_record_is_rejected_at_the_size_limit() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let title = r#"<record><datafield tag="245"><subfield code="a">"#;
    for (start, filler, cause) in [
        (title, "x", "record 1: it is over the limit of 16 MiB"),
        (title, "&amp;", "16 MiB"),
        ("<collection><!--", "x\n", "16 MiB"),
        ("<collection>", "<a>", "16 MiB"),
        ("document_id,title\n1,A\n2,\"", "x\n", "line 3: the row that starts here is over the limit of 1 MiB"),
    ] {
        let text = format!("{start}{}", filler.repeat((20 << 20) / filler.len()));
        assert_contains(
            &installation.import_failing("documents", zstd::encode_all(text.as_bytes(), 1).unwrap(), &[]),
            cause,
        );
    }
}

#[test]
fn mismatched_ids_are_reported_and_can_be_transformed() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("sessions", build_sessions_csv(&[&["41", "42"], &["43", "44"]]), &[]);
    let record = |id| {
        marc::build_record(&format!(
            "001 ocm{id}\n245 10$aA book.\n907   $a.b00{id}7\n952   $9{id}\n999   $c{id}$d{id}"
        ))
    };
    let file = [41, 42, 43, 44].map(record).concat();
    let said = installation.import("documents", &file, &["--dry-run"]);
    assert_contains(&said, "match almost none of those that were viewed");
    assert_contains(&said, "With --id-field '999$c', 4 of them would match");
    assert_contains(&installation.import_failing("documents", &file, &["--complete"]), "would hide nearly everything");
    let said = installation.import("documents", "id,number,title\nx,41,A\ny,42,B\n", &["--dry-run"]);
    assert_contains(&said, "With --document-column 'number'");

    let said = installation.import("documents", &file, &["--id-field", "907$a", "--id-pattern", r"b00(\d\d)"]);
    assert!(!said.contains("almost none") && installation.export_records()["44"]["title"] == "A book", "{said}");
    let said = installation.import("documents", record(45), &["--id-field", "999$c", "--id-template", "new-{id}"]);
    assert!(!said.contains("almost none") && installation.export_records()["new-45"].is_object(), "{said}");
    assert_contains(
        &installation.import_failing("documents", &file, &["--id-pattern", "^b"]),
        "record 1: the id `ocm41` does not match",
    );
}

#[test]
fn an_unchanged_record_causes_no_write_and_no_recomputation() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let rows: String = (0..40_000).map(|row| format!("{},Title {row},a; b\n", row * 7_919 % 40_000)).collect();
    let file = format!("document_id,title,subjects\n{rows}");
    assert_contains(&installation.import("documents", &file, &["--complete"]), "40,000 new or changed");
    let state = || {
        installation.query_sql("SELECT (SELECT sum(xmin::text::bigint) FROM records), (SELECT max(number) FROM passes), step FROM catalogs")
    };
    let before = state();
    assert_contains(&installation.import("documents", &file, &["--complete"]), "Nothing has changed");
    assert_contains(
        &installation.import_failing("documents", file.replace("Title", "New") + "x,y,z,too many\n", &[]),
        "line 40002",
    );
    assert_eq!(state(), before);
    assert_contains(
        &installation.import("documents", file.replace("Title 39999", "New"), &[]),
        "Stored 1 new or changed",
    );
}
