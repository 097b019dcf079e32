use crate::support::*;

const CLEAN: &str = "session_id,document_id,timestamp
1,é1,2024-03-04T10:00:00Z
1,007,2024-03-04T10:01:00Z
2,é1,2024-03-05T10:00:00Z
2,007,2024-03-05T10:01:00Z
3,é1,2024-03-25T10:00:00Z
3,007,2024-03-25T10:01:00Z
";
const LISTS: &str = "document_id,rank,recommended_id,test\n007,1,é1,multinomial\né1,1,007,multinomial\n";

/// The clean file with each data row rewritten from its three cells.
fn rewrite_rows(header: &str, row: impl Fn(&str, &str, &str) -> String) -> String {
    let rows = CLEAN
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect::<Vec<_>>())
        .map(|cells| row(cells[0], cells[1], cells[2]) + "\n");
    header.to_owned() + &rows.collect::<String>()
}

fn format_dates(format: &str) -> String {
    let time = |text| chrono::DateTime::parse_from_rfc3339(text).unwrap().format(format).to_string();
    CLEAN
        .lines()
        .skip(1)
        .filter_map(|line| line.rsplit_once(','))
        .fold("session_id,document_id,timestamp\n".into(), |csv, (ids, at)| format!("{csv}{ids},{}\n", time(at)))
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (first_half, second_half) = CLEAN.split_at(60);
    let variations: Vec<(Vec<u8>, &[&str])> = vec![
        (CLEAN.trim_end().into(), &[]),
        (format!("\u{feff}{}", CLEAN.replace(',', ";").replace('\n', "\r\n")).into(), &[]),
        (CLEAN.replace(',', " | ").replace('\n', "\r").into(), &[]),
        (format!("Usage report, March\n\nsep=,\n{}\n,,\n  \n", CLEAN.replace("\n2,é", "\n\n2,é")).into(), &[]),
        (format!("{CLEAN}{CLEAN}").into(), &[]),
        (utf16, &[]),
        (encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), &["--encoding", "latin1"]),
        ([compress_gzip(first_half), compress_gzip(second_half)].concat(), &[]),
        (zstd::encode_all(CLEAN.as_bytes(), 0).unwrap(), &[]),
        (
            rewrite_rows("Note,Time Stamp, Document ID ,SESSION-ID\n", |s, d, t| format!("\"a,\nb\",{t},\"{d}\",{s}"))
                .into(),
            &[],
        ),
        (
            rewrite_rows("who,what\n", |s, d, _| format!("{s},=\"{d}\"")).into(),
            &["--session-column", "Who", "--document-column", "what"],
        ),
        (
            rewrite_rows("", |s, d, t| {
                format!(r#"{{"sessionId": {s}, "document_id": "{d}", "timestamp": "{t}", "x": []}}"#)
            })
            .into(),
            &[],
        ),
    ];
    let installation = Installation::new();
    for (content, flags) in variations {
        let lists = installation.run(&[&["compute", installation.write_file("file", &content)], flags].concat());
        assert_eq!(lists, LISTS, "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn every_spelling_of_a_date_gives_the_same_days() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let cases: [(&str, &[&str]); 6] = [
        ("%s", &[]),
        ("%d/%m/%Y %H:%M", &[]),
        ("%-m/%-d/%y %-I:%M %p", &[]),
        ("%d.%m.%Y", &[]),
        ("%e %b %Y", &[]),
        ("%Y|%j", &["--date-format", "%Y|%j"]),
    ];
    for (format, flags) in cases {
        installation.import("sessions", format_dates(format), flags);
        let days = installation.query_sql(
            "WITH gone AS (DELETE FROM baskets RETURNING day) SELECT string_agg(day::text, ' ' ORDER BY day) FROM gone",
        );
        assert_eq!(days, "2024-03-04 2024-03-05 2024-03-25", "{format}");
    }
}

#[test]
fn an_invalid_file_is_rejected_with_its_cause_and_line() {
    let cases: [(Vec<u8>, &str); 12] = [
        ("".into(), "is empty"),
        ("user,item_id\n1,2\n".into(), "lacks session_id (--session-column"),
        ("session_id,document_id,Document ID\n".into(), "two columns"),
        (CLEAN.replace("2,007", "\n2,").replace('\n', "\r\n").into(), "line 6: document_id is empty"),
        (CLEAN.replace("2,007", "2,9.91254E+16").into(), "line 5: document_id is 9.91254E+16: a spreadsheet"),
        (CLEAN.replace("2,007", "2,0,07").into(), "line 5: the header has 3 cells, and this row has 4"),
        (CLEAN.replace("2,007,", "2,007,\"").into(), "line 5: a quotation mark"),
        (CLEAN.replace("2024-03-25T10:00:00Z", "soon").into(), "line 6: the timestamp `soon`"),
        (format_dates("%d/%m/%Y").replace("25/", "06/").into(), "day and month cannot be told apart"),
        (encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), "line 2: the text is not UTF-8"),
        (format!("{CLEAN}4,{}\n", "x".repeat(1 << 21)).into(), "line 8 is over the limit of 1 MiB"),
        (compress_gzip(CLEAN)[..70].into(), "cannot read"),
    ];
    let installation = Installation::new();
    let _database = installation.hold_database();
    for (content, cause) in cases {
        assert_contains(
            &installation.run_failing(&[
                "import",
                "sessions",
                installation.write_file("good", CLEAN),
                installation.write_file("bad", content),
            ]),
            cause,
        );
    }
    assert_contains(&installation.import_failing("sessions", "session_id,document_id\n", &[]), "no row below it");
    assert!(installation.export_baskets().is_empty());
}

#[test]
fn bad_rows_can_be_skipped_and_a_dry_run_stores_nothing() {
    let installation = Installation::new();
    let file = format!("{CLEAN}4,,\n5,,\n6,x,never\n");
    let summary = installation.import("sessions", &file, &["--skip-bad-rows", "--dry-run"]);
    for part in [
        "Read 9 rows: 6 used, 3 set aside",
        "2  a bad id",
        "first: import, line 8",
        "1  a bad time",
        "would store 6 new views",
    ] {
        assert_contains(&summary, part);
    }
    assert!(!installation.data_dir().exists());
    assert_contains(&installation.import("sessions", &file, &["--skip-bad-rows"]), "2 lists");
    let baskets = installation.export_baskets();
    installation.import("sessions", "session_id,document_id\nnew,new\n", &["--dry-run"]);
    assert_eq!(installation.export_baskets(), baskets);
}

#[test]
fn idle_splits_a_users_history() {
    let installation = Installation::new();
    let history = "User ID,Record ID,Date,Time\nu,c,2024-03-04,11:00\nu,a,2024-03-04,10:00\nv,x,2024-03-04,10:10\nu,b,2024-03-04,10:30\nu,d,2024-03-04,11:31\n";
    for _ in 0..2 {
        installation.import("sessions", history, &["--idle", "30m"]);
    }
    assert_eq!(installation.export_baskets(), ["a b c", "d", "x"]);
    assert_contains(
        &installation.import_failing("sessions", build_sessions_csv(&[&["a"]]), &["--idle", "30m"]),
        "--idle needs a time",
    );
}

#[test]
fn reused_session_ids_are_rejected() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    installation.import("sessions", CLEAN, &[]);
    assert_contains(&installation.import("sessions", CLEAN, &[]), " 0 new views");
    installation.import(
        "sessions",
        "session_id,document_id,timestamp\n3,continued,2024-03-26\n4,new,2024-03-26\n",
        &[],
    );
    assert_eq!(installation.export_baskets(), ["007 continued é1", "007 é1", "007 é1", "new"]);

    let next_year = CLEAN.replace("2024", "2025").replace("é1", "other");
    let next_day = "session_id,document_id,timestamp\n1,p,2024-03-05\n2,q,2024-03-06\n";
    for reused in [&next_year[..], next_day, "session_id,document_id\n1,p\n2,q\n"] {
        let error = installation.import_failing("sessions", reused, &[]);
        assert!(error.contains("--prefix") && error.contains("--same-sessions"), "{error}");
    }
    assert_contains(&installation.import("sessions", &next_year, &["--prefix", "2025-"]), "3 new sessions");
    assert_contains(
        &installation.import("sessions", &next_year, &["--same-sessions"]),
        "3 new views and 0 new sessions",
    );
}

#[test]
fn an_interrupted_import_leaves_nothing_and_runs_again_beside_a_server() {
    let installation = Installation::new();
    let server = installation.serve();
    let lock = installation.hold_lock("baskets IN SHARE MODE");
    let import = installation.spawn(&["import", "sessions", installation.write_file("clean", CLEAN)]);
    installation.wait_until_blocked();
    server.post("events", r#"{"session_id": "live", "document_id": "live"}"#).assert_ok();
    drop((import, lock));
    assert_eq!(installation.export_baskets(), ["live"]);
    installation.import("sessions", CLEAN, &[]);
    wait_until("the server has the list", || server.get_list("007") == ["é1"]);
}

#[test]
fn page_addresses_are_never_stored_as_ids() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let rows = "1,/cgi-bin/koha/opac-search.pl?q=divorce\n1,/search/divorce\n1,/cgi-bin/koha/opac-detail.pl?biblionumber=7&query_desc=divorce\n";
    for (column, flags) in [("url", &["--document-column", "url"][..]), ("document_id", &[])] {
        let file = format!("session_id,{column}\n{rows}");
        assert_contains(
            &installation.import_failing("sessions", &file, flags),
            "line 2: document_id is a page address",
        );
        assert_contains(
            &installation.import("sessions", &file, &[flags, &["--preset", "koha"]].concat()),
            "2  not a record's page",
        );
    }
    assert_eq!(installation.export_baskets(), ["7"]);
    assert!(!installation.read_backup_text().contains("divorce"));
}
