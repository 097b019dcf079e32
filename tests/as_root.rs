//! What only root can set up: a data directory of another account's, and a full disk.

#[expect(dead_code, unused_imports)]
#[path = "integration/support/mod.rs"]
mod support;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown, symlink};
use std::process::Command;

use support::*;

const NOBODY: u32 = 65_534;

/// Its data directory is the service account's, inside a directory of root's.
fn create_service_owned_installation() -> Installation {
    assert!(rustix::process::geteuid().is_root(), "these tests need root");
    let installation = Installation::new();
    fs::set_permissions(installation.path(), Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(installation.data_dir()).unwrap();
    chown(installation.data_dir(), Some(NOBODY), Some(NOBODY)).unwrap();
    installation
}

#[test]
fn root_reads_root_files_and_writes_as_the_directory_owner() {
    let installation = create_service_owned_installation();
    let file = installation.write_file("sessions.csv", build_sessions_csv(&[&["a", "b"]]));
    fs::set_permissions(installation.path().join(file), Permissions::from_mode(0o600)).unwrap();
    assert_contains(&installation.run(&["import", "sessions", file]), "2 lists");
    for entry in fs::read_dir(installation.data_dir()).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().uid(), NOBODY, "{entry:?}");
    }
    assert_eq!(installation.run(&["database", "id", "-u"]).trim(), NOBODY.to_string());
}

#[test]
fn root_backs_up_to_and_restores_from_a_root_directory() {
    let (original, restored) = (create_service_owned_installation(), create_service_owned_installation());
    original.import("sessions", build_sessions_csv(&[&["a", "b"]]), &[]);
    original.run(&["backup", "backup"]);
    let path = original.path().join("backup");
    assert_eq!((path.metadata().unwrap().uid(), path.metadata().unwrap().mode() & 0o777), (0, 0o600));
    restored.run(&["restore", path.to_str().unwrap()]);
    assert_eq!(restored.export_baskets(), original.export_baskets());
}

#[test]
fn root_follows_no_link_that_the_owner_has_planted() {
    for (name, is_directory) in
        [("postgres.log", false), ("start.lock", false), ("secret", false), ("postgres", true), ("demo", true)]
    {
        let installation = create_service_owned_installation().with_variable("ALSOVIEWED_SECRET", "");
        let (target, link) = (installation.path().join("roots-own"), installation.data_dir().join(name));
        if is_directory { fs::create_dir(&target) } else { fs::write(&target, "precious") }.unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o700)).unwrap();
        symlink(&target, &link).unwrap();
        lchown(&link, Some(NOBODY), Some(NOBODY)).unwrap();

        let file = installation.write_file("sessions.csv", build_sessions_csv(&[&["a", "b"]]));
        let command: &[&str] = if name == "demo" { &["demo"] } else { &["import", "sessions", file] };
        assert_contains(&installation.run_failing(command), "Permission denied");
        assert_eq!(target.metadata().unwrap().uid(), 0);
        assert!(if is_directory {
            target.read_dir().unwrap().count() == 0
        } else {
            fs::read(&target).unwrap() == b"precious"
        });
    }
}

#[test]
fn starting_on_a_full_disk_says_so() {
    let installation = create_service_owned_installation();
    let disk = installation.data_dir();
    // The mount is in a private namespace, and disappears with the shell.
    let script = r#"mount -t tmpfs -o size=80m,mode=700 none "$1" || exit 9
                    printf 'session_id,document_id\ns,a\n' | "$0" import sessions - || exit 9
                    cat /dev/zero > "$1/ballast"; "$0" serve"#;
    let mut shell = Command::new("unshare");
    shell.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_alsoviewed")]).arg(&disk);
    let environment =
        [("ALSOVIEWED_LISTEN", "127.0.0.1:0"), ("ALSOVIEWED_ADMIN_KEY", ADMIN_KEY), ("ALSOVIEWED_SECRET", "secret")];
    let output = shell.env("ALSOVIEWED_DATA_DIR", &disk).envs(environment).env_remove("DATABASE_URL").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{errors}");
    assert_contains(&errors, "is full");
}
