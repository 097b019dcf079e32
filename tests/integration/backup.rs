//! `backup` and `restore`, and commands that are given the wrong data directory.

use std::fs;

use serde_json::json;

use crate::support::*;

fn export_all(installation: &Installation) -> [String; 5] {
    ["sessions", "documents", "lists", "rules", "usage"].map(|what| installation.run(&["export", what]))
}

#[test]
fn a_backup_moves_an_installation_to_an_external_database_and_back() {
    let original = Installation::new().with_variable("ALSOVIEWED_SECRET", "the-shared-secret");
    let server = original.serve();
    original.import("sessions", to_csv(&generate_views(500)), &[]);
    server
        .post("documents", json!({"document_id": "d1", "title": "Back\\slash", "subjects": ["One", "Two"]}))
        .assert_ok();
    server.post("rules", json!({"document_id": "d1", "pick": "d2", "note": "Ünïcode"})).assert_ok();
    server.recompute();
    let path = original.path().join("backup");
    let file = path.to_str().unwrap();
    assert_contains(&original.run(&["backup", file]), "1 catalogue, 1 record and 500 sessions");
    let expected = export_all(&original);

    let proxy = Proxy::new();
    let (external, embedded) =
        (proxy.create_client(), Installation::new().with_variable("ALSOVIEWED_SECRET", "the-shared-secret"));
    for installation in [&external, &embedded] {
        assert_contains(&installation.run(&["restore", file]), "The secret is the right one");
        assert_eq!(export_all(installation), expected);
        assert_contains(&installation.run_failing(&["restore", file]), "never overwrites");
        installation.run(&["backup", file]);
    }
    // Identity columns continue after the restored values.
    let embedded = embedded.with_settings("[catalogs.main]\n[catalogs.second]");
    embedded.serve().seed_sessions(&[&["new1", "new2"]]);
    assert_contains(&embedded.run(&["export", "lists"]), "new1,1,new2");
}

#[test]
fn a_restore_says_which_files_it_needs_and_generates_neither() {
    let new_installation =
        || Installation::new().with_variable("ALSOVIEWED_SECRET", "").with_variable("ALSOVIEWED_ADMIN_KEY", "");
    let (original, restored) = (new_installation(), new_installation());
    original.serve().process.terminate();
    assert_contains(&original.run(&["backup", "backup"]), "the files `secret` and `admin_key`");
    let path = original.path().join("backup");
    assert_contains(&restored.run(&["restore", path.to_str().unwrap()]), "put back the files `secret` and `admin_key`");
    for name in ["secret", "admin_key"] {
        assert!(!restored.data_dir().join(name).exists());
        fs::copy(original.data_dir().join(name), restored.data_dir().join(name)).unwrap();
    }
    let key = format!("Bearer {}", fs::read_to_string(original.data_dir().join("admin_key")).unwrap().trim());
    restored.serve().request("GET", "stats", &[("authorization", &key)], "").assert_ok();
}

#[test]
fn a_corrupt_backup_restores_nothing() {
    let (original, restored) = (Installation::new(), Installation::new());
    original.import("sessions", to_csv(&generate_views(500)), &[]);
    original.run(&["backup", "backup"]);
    let bytes = fs::read(original.path().join("backup")).unwrap();
    let mut altered = bytes.clone();
    *altered.last_mut().unwrap() ^= 1;
    for damaged in [&bytes[..bytes.len() / 2], &bytes[..bytes.len() - 1], &altered, b"PGDMP", b""] {
        assert_contains(&restored.run_failing(&["restore", restored.write_file("damaged", damaged)]), "damaged");
        assert!(!restored.data_dir().exists());
    }
    // A stream is checked while it is loaded, and the transaction is rolled back.
    let input = fs::File::open(restored.path().join(restored.write_file("damaged", &altered))).unwrap();
    assert!(!restored.build_command(&["restore", "-"]).stdin(input).output().unwrap().status.success());
    restored.run(&["restore", restored.write_file("whole", &bytes)]);
    assert_eq!(restored.export_baskets(), original.export_baskets());
}

#[test]
fn a_command_that_only_reads_creates_no_installation_and_replaces_no_backup() {
    let installation = Installation::new().with_variable("ALSOVIEWED_SECRET", "");
    let good = installation.write_file("good", "yesterday's backup");
    let commands: [&[&str]; 9] = [
        &["backup", good],
        &["database", "pg_dump", "--file", good],
        &["export", "sessions"],
        &["explain", "a"],
        &["evaluate"],
        &["recompute"],
        &["purge", "--from", "2025-01-01"],
        &["delete-catalog", "main"],
        &["adopt-secret"],
    ];
    commands
        .iter()
        .for_each(|arguments| assert_contains(&installation.run_failing(arguments), "there is no installation"));
    assert_eq!(fs::read_dir(installation.path()).unwrap().count(), 1);
    // A database without our tables is no installation either.
    installation.query_sql("SELECT");
    commands[..3]
        .iter()
        .for_each(|arguments| assert_contains(&installation.run_failing(arguments), "there is no installation"));
    assert_eq!(fs::read_to_string(installation.path().join(good)).unwrap(), "yesterday's backup");
}

#[test]
fn a_backup_holds_every_table_that_outlasts_a_restart() {
    let installation = Installation::new();
    let _server = installation.serve();
    let (stored, tables) = (
        installation.read_backup_text(),
        installation.query_sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"),
    );
    let omitted: Vec<_> = tables.lines().filter(|table| !stored.contains(&format!("\"{table}\":["))).collect();
    assert_eq!(
        omitted,
        [
            "_sqlx_migrations",
            "inbox_commits",
            "ledger",
            "pending_format_upgrade",
            "processes",
            "salts",
            "sign_ins",
            "uploads"
        ]
    );
}
