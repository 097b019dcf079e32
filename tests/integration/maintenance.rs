//! Export, purge, retention, backup and upgrade.

use serde_json::json;

use crate::support::*;

fn export_all(installation: &Installation) -> [String; 3] {
    ["sessions", "documents", "lists"].map(|what| installation.run(&["export", what]))
}

#[test]
fn exports_import_anywhere_to_the_same_lists_and_run_no_formula() {
    let (original, copy) = (Installation::new(), Installation::new());
    let server = original.serve();
    server.seed_sessions_with_count(
        20,
        &[
            &["-5", "+x", "=1+1", "@a", "'=q", "'tis", " pad ", "1E+5", "a,\"b\""],
            &["old", "y"],
            &["new", "z", "hidden"],
        ],
    );
    server.seed_sessions_with_count(600, &[&["unrelated", "pair"]]);
    let records = json!([
        {"document_id": "-5", "title": "=HYPERLINK(\"x\")", "author": "-", "url": "https://x.example/?a=1,2"},
        {"document_id": "old", "merged_into": "new"},
        {"document_id": "older", "merged_into": "-5"},
        {"document_id": "hidden", "suppressed": true}
    ]);
    server.post("documents", records).assert_ok();
    server.recompute();
    let exported = export_all(&original);
    for text in &exported {
        let rows = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap);
        assert!(
            rows.into_iter().all(|row| row.iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@']))),
            "{text}"
        );
    }

    assert_contains(&original.import("sessions", &exported[0], &[]), " 0 new views");
    assert_contains(&original.import("documents", &exported[1], &[]), " 0 new or changed");
    assert_eq!(export_all(&original), exported);

    let replica = copy.serve_replica();
    copy.import("documents", &exported[1], &[]);
    copy.import("sessions", &exported[0], &[]);
    assert_eq!(export_all(&copy)[1..], exported[1..]);
    wait_until("the copy serves them", || replica.get_list("-5").len() == 8);
    ["-5", "+x", " pad ", "old", "z"]
        .iter()
        .for_each(|id| assert_eq!(replica.get_entries(&[id]), server.get_entries(&[id])));
}

#[test]
fn retention_deletes_only_what_is_older_and_reports_still_count_it() {
    let installation = Installation::new().with_settings("[catalogs.main]\nretention_days = 30");
    let server = installation.serve();
    let now = chrono::Utc::now().timestamp();
    let events = [(29, "kept"), (32, "gone")]
        .map(|(days, id)| json!({"session_id": id, "document_id": id, "timestamp": now - days * 86_400}));
    for _ in 0..2 {
        server.post("events", json!(events)).assert_ok();
        server.recompute();
        assert_eq!(installation.export_baskets(), ["kept"]);
        installation.run(&["purge", "--from", "2099-01-01"]);
        assert_eq!(server.get_as_admin("stats?from=2025-01-01").assert_ok()["usage"]["total"]["views"], 2);
    }
}

#[test]
fn a_dump_restored_elsewhere_gives_the_same_lists() {
    let (original, outside) = (Installation::new(), Proxy::new());
    original.import("sessions", to_csv(&generate_views(500)), &[]);
    outside.owner.run(&["database", "pg_restore", "--no-owner", "--dbname=postgres", &original.create_dump()]);

    let restored = outside.create_client().with_variable("ALSOVIEWED_SECRET", "the-secret");
    assert_eq!(export_all(&restored), export_all(&original));
    assert_contains(&restored.import("sessions", to_csv(&generate_views(500)), &[]), " 0 new views");
    assert_eq!(export_all(&restored), export_all(&original));
}

/// Each release adds a directory to `tests/fixtures`, whose README says how.
#[test]
fn the_database_of_every_release_migrates_without_loss() {
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let releases: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let read = |name| std::fs::read_to_string(release.join(name)).unwrap();
        let installation = Installation::new().with_variable("ALSOVIEWED_SECRET", "fixture");
        let _database = installation.hold_database();
        installation.run(&[
            "database",
            "psql",
            "-Xq",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            installation.write_file("dump.sql", read("dump.sql")),
        ]);
        // A backup leaves the schema as it is, and a restore migrates it.
        let restored = Installation::new().with_variable("ALSOVIEWED_SECRET", "fixture");
        installation.run(&["backup", "backup"]);
        restored.run(&["restore", installation.path().join("backup").to_str().unwrap()]);
        assert_eq!(restored.run(&["export", "lists"]), read("lists.csv"));
        // The stored lists, and then the same again from the stored baskets and settings.
        assert_eq!(installation.run(&["export", "lists"]), read("lists.csv"));
        if release.join("rules.csv").exists() {
            assert_eq!(installation.run(&["export", "rules"]), read("rules.csv"));
            assert_eq!(installation.run(&["export", "lists", "--with-similar"]), read("boxes.csv"));
        }
        installation.run(&["recompute"]);
        let recomputed = if release.join("recomputed.csv").exists() { "recomputed.csv" } else { "lists.csv" };
        assert_eq!(installation.run(&["export", "lists"]), read(recomputed));
        let usage = installation.run(&["export", "usage", "--from", "2025-03-01", "--to", "2025-03-01"]);
        assert!(!usage.contains("2025-03-01,0,"), "{usage}");
        // Later releases add columns after those that an earlier one wrote.
        let (now, then) = (installation.run(&["export", "documents"]), read("documents.csv"));
        assert!(
            now.lines().count() == then.lines().count()
                && now.lines().zip(then.lines()).all(|(now, then)| format!("{now},").starts_with(&format!("{then},"))),
            "{now}"
        );
        // What was waiting in the inbox and in an open visit arrives, and session ids still match.
        let baskets = installation.export_baskets();
        assert!(
            ["waiting-event", "open-visit waiting-view"].iter().all(|basket| baskets.contains(&basket.to_string())),
            "{baskets:?}"
        );
        assert_contains(
            &installation.import("sessions", "session_id,document_id\nwaiting,waiting-event\n", &[]),
            " 0 new views",
        );
    }
}
