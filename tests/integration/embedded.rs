use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn is_running(installation: &Installation) -> bool {
    installation.data_dir().join("postgres/data/postmaster.pid").exists()
}

#[test]
fn the_server_runs_until_its_last_user_exits() {
    let installation = Installation::new();
    let first = installation.serve();
    let second = installation.serve_replica();
    assert_eq!(
        installation.query_sql("SELECT current_setting('fsync') || ':' || current_setting('listen_addresses')"),
        "on:"
    );
    drop(first);
    assert_contains(&installation.import("sessions", build_sessions_csv(&[&["a", "b"]]), &[]), "2 lists");
    wait_until("the replica follows", || second.get_list("a") == ["b"]);
    drop(second);
    installation.wait_for_database_to_stop();
    assert!(!is_running(&installation));
    assert_contains(&installation.try_run(&["export", "lists"]).2, "database: embedded PostgreSQL in");
    assert!(!is_running(&installation));
}

#[test]
fn a_deep_private_directory_works_and_holds_private_keys() {
    let installation = Installation::new().with_variable("ALSOVIEWED_SECRET", "");
    std::fs::set_permissions(installation.path(), std::fs::Permissions::from_mode(0o700)).unwrap();
    let deep = installation.path().join("with space, and long".repeat(8));
    let installation = installation
        .with_variable("ALSOVIEWED_DATA_DIR", deep.to_str().unwrap())
        .with_variable("ALSOVIEWED_ADMIN_KEY", "");
    let server = installation.serve();
    let key_file = server.process.wait_for("the admin key is in ");
    let key = format!("Bearer {}", std::fs::read_to_string(&key_file).unwrap().trim());
    server.request("GET", "stats", &[("authorization", &key)], "").assert_ok();
    for file in ["admin_key", "secret"] {
        assert_eq!(deep.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(!server.process.terminate().contains(&key[7..]));
}

#[test]
fn an_external_database_needs_the_key_and_the_secret() {
    let database = Proxy::new();
    let error = database
        .create_client()
        .with_variable("ALSOVIEWED_SECRET", "")
        .with_variable("ALSOVIEWED_ADMIN_KEY", "")
        .run_failing(&["serve"]);
    assert_contains(&error, "\nexport ALSOVIEWED_ADMIN_KEY=");
    assert_contains(&error, "\nexport ALSOVIEWED_SECRET=");
    let client = database.create_client();
    let log = client.serve().process.terminate();
    assert!(log.contains("from DATABASE_URL") && !log.contains("unprintable"), "{log}");
    assert!(!client.data_dir().exists());
}

#[test]
fn another_secret_cannot_write_until_it_is_adopted() {
    let database = Proxy::new();
    let (original, other) =
        (database.create_client(), database.create_client().with_variable("ALSOVIEWED_SECRET", "another"));
    let server = original.serve();
    server.seed_sessions(&[&["a", "b"]]);
    assert_contains(&other.run_failing(&["serve"]), "adopt-secret");
    assert_contains(&other.import_failing("sessions", build_sessions_csv(&[&["c", "d"]]), &[]), "adopt-secret");
    other.run(&["adopt-secret"]);
    server.post("events", r#"{"session_id": 1, "document_id": 1}"#).assert_problem(503, "secret");
    assert_contains(&other.import("sessions", build_sessions_csv(&[&["c", "d"]]), &[]), "4 lists");
}
