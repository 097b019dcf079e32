//! What the catalogue hides or no longer has, beside what staff suppress.

use serde_json::json;

use crate::support::marc::build_record;
use crate::support::*;

#[test]
fn neither_staff_nor_the_catalogue_undoes_the_other() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    let staff =
        |suppressed: bool| server.post("documents", json!({"document_id": "b", "suppressed": suppressed})).assert_ok();
    let import = |file: &[u8]| {
        installation.import("documents", file, &[]);
        server.recompute();
    };
    let is_shown = || server.get_list("a") == ["b"];
    staff(true);
    import(b"document_id,title,suppressed\nb,B,0\n");
    import(&build_record("001 b\n245 10$aB."));
    assert!(!is_shown());
    import(&build_record("LDR d\n001 b"));
    staff(false);
    assert!(!is_shown() && server.get_list("b").is_empty());
    assert_contains(&installation.run(&["explain", "a"]), "withdrawn by the catalogue");
    import(b"document_id,title\nb,Reinstated\n");
    assert!(is_shown());

    import(b"document_id,title,suppressed\nb,B,1\n");
    import(b"document_id,title\nb,Corrected\n");
    assert!(!is_shown());
    import(b"document_id,suppressed\nb,0\n");
    assert!(is_shown());
}

#[test]
fn kohas_and_folios_flags_need_no_setting_and_an_operator_can_add_rules() {
    let installation = Installation::new().with_settings("[catalogs.main.records]\nhide_when = ['998$e=N']");
    let _database = installation.hold_database();
    let flags = ["942   $n1", "999 ff$t1", "998   $en", "590   $aStaff", "942   $n0", "999   $t1", "998   $e-"];
    let file: Vec<_> =
        flags.iter().enumerate().map(|(id, flag)| build_record(&format!("001 {id}\n245 10$aA.\n{flag}"))).collect();
    installation.import("documents", file.concat(), &["--hide-when", "590$a"]);
    let hidden = || {
        installation.query_sql("SELECT string_agg(id, '' ORDER BY id) FROM records JOIN documents USING (number) WHERE withdrawn IS NOT NULL")
    };
    assert_eq!(hidden(), "0123");
    installation.import("documents", build_record("245 10$aA.\n942   $n0\n999   $c0"), &[]);
    assert_eq!(hidden(), "123");
}

#[test]
fn a_complete_import_withdraws_missing_records_unless_it_is_truncated() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions_with_count(9, &[&["0", "1", "99", "never-catalogued"]]);
    let file = |ids: std::ops::Range<u32>| {
        ids.fold("document_id,title\n".to_owned(), |file, id| file + &format!("{id},T{id}\n"))
    };
    let list_after = |file: String, flags: &[&str]| {
        installation.import("documents", file, flags);
        server.recompute();
        server.get_list("0")
    };
    assert_eq!(list_after(file(0..100), &[]), ["1", "99", "never-catalogued"]);
    assert_eq!(list_after(file(0..95), &["--complete"]), ["1"]);
    assert_eq!(server.get_list("never-catalogued"), ["0", "1"]);

    let before = installation.export_records();
    let said = installation.import_failing("documents", file(0..70).replace('T', "New"), &["--complete"]);
    assert_contains(&said, "lack 25 of the catalogue's 95 records");
    let damaged = file(0..94) + "94,T,extra\n";
    assert_contains(
        &installation.import_failing("documents", damaged, &["--complete", "--skip-bad-rows"]),
        "could not be read",
    );
    assert_eq!(installation.export_records(), before);
    assert_eq!(list_after(file(2..100) + "0,T0\n", &["--complete"]), ["99"]);
    assert_eq!(list_after(file(0..2), &["--complete", "--force"]), ["1"]);
}
