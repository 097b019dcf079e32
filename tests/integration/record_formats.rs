//! What each format's fields become.

use serde_json::{Value, json};

use crate::support::marc::build_record;
use crate::support::*;

fn import_records(content: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("documents", content, flags);
    installation.export_records()
}

#[test]
fn marc21_fields_are_mapped() {
    let file = [
        "001 1
         008 200101s1998    enk    j      000 1 eng d
         020   $a0-306-40615-2 (pbk.) :$c£5$z9999999999
         050 00$aPZ7.B3
         082 04$a823/.914
         100 1 $aBaker, Ida B.,$d1950-
         240 10$aGarden tales.$lEnglish
         245 14$a\u{88}The \u{89}miller&#x2019;s garden :$ba story /$cIda Baker.
         490 1 $aGarden books ;$v3
         600 10$aDarwin, Charles,$d1809-1882$vFiction.
         650  0$aBees$zEngland$vJuvenile fiction.
         650  7$aBees.$2fast
         856 42$3Cover image$uhttps://covers.example.org/1.jpg
         952   $aEAST$bWEST$oFIC BAK
         952   $aEAST
         952 ff$aA university$cNorth library
         852 0 $aXX$bstacks",
        "001 2
         008 200101suuuu    ko     eo     000 0 und d
         041 0 $akor
         245 10$6880-01$aSŏul ŭi pom.
         264  1$c[2011]
         880 10$6245-01$a서울의 봄.",
        "001 3\n245 10$6880-01$a<>.\n880 10$6245-01$a봄.",
        "LDR nas\n001 4\n008 200101c19509999xx mr pa      0   a0fre d\n245 00$aUne revue.",
        "LDR dx \n001 1\n004 2\n852 0 $bmain",
        "LDR 00000\n001 5\n245 10$aNo leader to speak of.",
    ];
    let expected = json!({
        "1": {
            "title": "The miller’s garden: a story", "author": "Baker, Ida B.", "year": "1998", "format": "book",
            "isbn": "0306406152", "cover_url": "https://covers.example.org/1.jpg", "language": "eng", "audience": "children",
            "locations": "EAST; North library; stacks", "subjects": "Darwin, Charles--Fiction; Bees--England--Juvenile fiction; Bees",
            "series": "Garden books", "series_number": "3", "added": "2020-01-01", "class_mark": "823.914", "uniform_title": "Garden tales",
        },
        "2": {"title": "서울의 봄", "romanised_title": "Sŏul ŭi pom", "year": "2011", "format": "ebook", "language": "kor", "audience": "adult", "added": "2020-01-01"},
        "3": {"title": "봄", "format": "book"},
        "4": {"title": "Une revue", "year": "1950", "format": "serial", "language": "fre", "added": "2020-01-01"},
        "5": {"title": "No leader to speak of"},
    });
    assert_eq!(import_records(file.map(build_record).concat(), &[]), expected);
    let elsewhere = build_record("001 1\n245 10$aA.\n945   $lnorth\n952   $aEAST");
    assert_eq!(import_records(elsewhere, &["--location-field", "945$l"])["1"]["locations"], "north");
}

#[test]
fn unimarc_fields_are_mapped() {
    let file = build_record(
        "LDR nam0 
         001 1
         010   $a978-0-306-40615-7$bbr.
         100   $a20240101d2019    e  y0frey50      ba
         101 0 $afre
         200 1 $aUn été à Sète$erécit$fLéa Martin
         225 2 $aVoyages$v4
         606   $aPorts$yFrance
         676   $a914.4
         700  1$aMartin$bLéa$f1970-....
         995   $bCENTRE$kR MAR",
    );
    let expected = json!({
        "title": "Un été à Sète : récit", "author": "Martin, Léa", "year": "2019", "format": "book", "isbn": "9780306406157",
        "language": "fre", "audience": "young_adult", "locations": "CENTRE", "subjects": "Ports--France", "series": "Voyages",
        "series_number": "4", "added": "2024-01-01",
        "class_mark": "914.4",
    });
    assert_eq!(import_records(file, &[])["1"], expected);
}

#[test]
fn dublin_core_and_deletions_are_read_from_a_saved_harvest() {
    let file = r#"<OAI-PMH><ListRecords>
      <record><header><identifier>oai:example.org:10/7</identifier></header><metadata><o:dc>
        <dc:title>On bees</dc:title><dc:title>Über Bienen</dc:title><dc:creator>Ode, A.</dc:creator><dc:creator>Pim, B.</dc:creator>
        <dc:subject>Bees; Honey</dc:subject><dc:date>2021-03-01T10:00:00Z</dc:date><dc:date>2019</dc:date><dc:language>en</dc:language>
        <dc:type>PeerReviewed</dc:type><dc:type>info:eu-repo/semantics/article</dc:type><dc:identifier>urn:ISBN:0-306-40615-2</dc:identifier>
        <dc:identifier>https://example.org/10/7/1/bees.pdf</dc:identifier><dc:relation>https://example.org/10/7/</dc:relation>
      </o:dc></metadata></record>
      <record><header status="deleted"><identifier>oai:example.org:8</identifier></header></record>
    </ListRecords></OAI-PMH>"#;
    let expected = json!({
        "10/7": {
            "added": "2021-03-01", "title": "On bees", "author": "Ode, A.; Pim, B.", "subjects": "Bees; Honey", "year": "2019", "language": "en",
            "format": "article", "isbn": "0306406152", "url": "https://example.org/10/7/",
        },
        "8": {"withdrawn": "deleted"},
    });
    assert_eq!(import_records(file, &[]), expected);
}

#[test]
fn list_cells_and_per_language_columns_are_read() {
    let dspace = "id,dc.contributor.author,dc.title,dc.title[],dc.title[de],dc.subject[de],dc.subject[en],dc.date.issued\n\
                  1,\"Ode, A.||Pim, B.\",Plain,,,,Bees||Honey,2019-03\n2,,,,Deutsch,Bienen,Bees,n.d.\n3,,,Blank,,,,\n";
    let expected = json!({
        "1": {"title": "Plain", "author": "Ode, A.; Pim, B.", "subjects": "Bees; Honey", "year": "2019"},
        "2": {"title": "Deutsch", "subjects": "Bienen; Bees"},
        "3": {"title": "Blank"},
    });
    assert_eq!(import_records(dspace, &[]), expected);
    assert_eq!(import_records(dspace, &["--title-column", "dc.title"]), expected);
    let lines = r#"{"document_id": 1, "subjects": ["Bees", "Honey"], "isbn": [], "year": 2019, "audience": "YA"}"#;
    assert_eq!(
        import_records(lines, &[]),
        json!({"1": {"subjects": "Bees; Honey", "year": "2019", "audience": "young_adult"}})
    );
}

#[test]
fn every_field_and_both_kinds_of_hiding_survive_an_export() {
    let installation =
        Installation::new().with_settings("[catalogs.main]\ncover_template = 'https://covers.example.org/{isbn}.jpg'");
    let server = installation.serve();
    let full = json!({
        "document_id": "b", "title": "=A; B", "author": "Ode, A.", "url": "https://example.org/b", "year": 1998, "format": "book",
        "isbn": ["12", "0-306-40615-2"], "language": "eng", "audience": "adult", "locations": ["East", "West"],
        "subjects": ["Bees--History", "One; two"], "series": "S", "class_mark": "595.7", "work": 7, "uniform_title": "U", "romanised_title": "R",
    });
    let hidden = json!([
        {"document_id": "c", "title": "C", "suppressed": true, "cover_url": "https://example.org/c.jpg"},
        {"document_id": "d", "title": "D", "withdrawn": true},
        {"document_id": "e", "withdrawn": true, "suppressed": true},
    ]);
    server.post("documents", &full).assert_ok();
    server.post("documents", hidden).assert_ok();
    installation.import("documents", build_record("LDR d\n001 f\n245 10$aF"), &[]);
    server.seed_sessions(&[&["a", "b"]]);
    let entry = server.get_entries(&["a"]).remove(0);
    let shown = ["year", "format", "isbn", "cover_url"].map(|field| entry[field].clone());
    assert_eq!(json!(shown), json!([1998, "book", ["12", "0306406152"], "https://covers.example.org/0306406152.jpg"]));

    let records = installation.export_records();
    assert_eq!(records["b"].as_object().unwrap().len(), full.as_object().unwrap().len() - 1);
    assert_eq!(records["b"]["subjects"], "Bees--History; One, two");
    assert_eq!(records["e"], json!({"withdrawn": "true", "suppressed": "true"}));
    assert_eq!(import_records(installation.run(&["export", "documents"]), &["--complete"]), records);
    for (field, value) in [
        ("year", json!("soon")),
        ("subjects", json!("Bees")),
        ("audience", json!("dogs")),
        ("cover_url", json!("data:x")),
    ] {
        server
            .post("documents", json!({"document_id": "b", field: value}))
            .assert_problem(400, &format!("{field} must"));
    }
}
