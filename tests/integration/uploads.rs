//! Imports through the dashboard.

use std::io::{Read, Write};

use rustix::process::Signal;

use crate::support::*;

const LOANS: &str =
    "Patron Id,Barcode,Loan Date\nreader-one,31,2024-03-14\nreader-one,32,2024-03-15\nreader-two,31,someday\n";

/// Returns the page of the import `id` once it contains `text`.
fn wait_for_page(client: &StaffClient, id: u32, text: &str) -> String {
    let mut page = String::new();
    wait_until(text, || {
        page = client.get(&format!("/admin/imports?id={id}")).text;
        page.contains(text)
    });
    page
}

fn upload_loans(client: &StaffClient) {
    let items = compress_gzip("document_id,barcode\na,31\nb,32\n");
    let parts = [("files", Some("loans.csv"), LOANS.as_bytes()), ("items", Some("items.csv.gz"), &items)];
    assert_eq!(client.upload("/admin/imports-upload?kind=loans", &parts).status, 303);
}

#[test]
fn an_upload_is_previewed_corrected_and_imported_through_any_replica_and_leaves_no_borrower() {
    let installation = Installation::new();
    let (server, replica) = (installation.serve(), installation.serve_replica());
    let (first, second) = (server.as_admin(), replica.as_admin());
    upload_loans(&first);
    let error_page = wait_for_page(&second, 1, "cannot be imported yet");
    ["loans.csv, line 4", "“Skip bad rows”"].iter().for_each(|part| assert_contains(&error_page, part));
    second.submit_form("/admin/imports", "id=1&check=true&encoding=klingon");
    assert_contains(&wait_for_page(&second, 1, "not a known encoding"), "“Encoding”");
    // Options that have not been previewed are not imported.
    second.submit_form("/admin/imports", "id=1&confirm=true&skip_bad_rows=on");
    let preview = wait_for_page(&second, 1, "It would store 2 new loans of 1 borrower");
    assert_contains(&preview, "<code>Patron Id</code> as borrower");
    assert!(installation.export_baskets().is_empty());

    second.submit_form("/admin/imports", "id=1&confirm=true&skip_bad_rows=on");
    wait_for_page(&first, 1, "Stored 2 new loans of 1 borrower");
    assert_eq!(installation.export_baskets(), ["a b"]);
    wait_until("a pass has followed", || server.get_stats()["baskets"] == 1);
    assert_eq!(first.search_audit("import"), ["Imported loans from loans.csv. Stored 2 new loans of 1 borrower."]);
    let dump = installation.create_dump();
    assert!(!dump.contains("reader-") && !dump.contains("someday"));
    second.submit_form("/admin/imports", "id=1&confirm=true&skip_bad_rows=on");
    assert_eq!(installation.export_baskets().len(), 1);
}

#[test]
fn every_kind_of_file_can_be_uploaded() {
    let installation = Installation::new();
    let server = installation.serve();
    let log = format!("192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] \"GET /bib/7 HTTP/1.1\" 200 1 \"-\" \"{BROWSER}\"\n");
    let (manager, uploads) = (
        server.create_staff("main", "manager"),
        [
            ("documents", "document_id,title\n7,Ants\n", ("complete", "on"), "1 new or changed record"),
            ("sessions", "session_id,document_id\ns,7\n", ("prefix", "--dry-run"), "1 new view"),
            ("log", &log, ("preset", "koha"), "1 visit"),
            ("rules", "document_id,block\n7,8\n", ("encoding", "latin1"), "1 new or changed rule"),
        ],
    );
    for (id, (kind, content, (option, value), stored)) in (1..).zip(uploads) {
        manager.upload(
            &format!("/admin/imports-upload?kind={kind}"),
            &[(option, None, value.as_bytes()), ("files", Some("file"), content.as_bytes())],
        );
        wait_for_page(&manager, id, &format!("It would store {stored}"));
        manager.submit_form("/admin/imports", &format!("id={id}&confirm=true&{option}={value}"));
        wait_for_page(&manager, id, &format!("Stored {stored}"));
    }
    assert!(installation.is_complete());
    assert_eq!(manager.get("rules").assert_ok()[0]["by"], "manager");
}

#[test]
fn an_abandoned_or_interrupted_upload_stores_nothing_and_says_what_to_send_again() {
    let installation = Installation::new();
    let (_database, server) = (installation.hold_database(), installation.serve());
    for id in 1..=2 {
        upload_loans(&server.as_admin());
        wait_for_page(&server.as_admin(), id, "someday");
    }
    server.as_admin().submit_form("/admin/imports", "id=1&abandon=true");
    wait_for_page(&server.as_admin(), 1, "The files are deleted");
    server.process.terminate();

    let server = installation.serve();
    assert_contains(
        &wait_for_page(&server.as_admin(), 2, "The service was stopped"),
        "Send <bdi>loans.csv</bdi> again",
    );
    upload_loans(&server.as_admin());
    wait_for_page(&server.as_admin(), 3, "someday");
    server.process.signal(Signal::KILL);
    let server = installation.serve();
    installation.query_sql(
        "UPDATE uploads SET seen = seen - interval '1 minute'; UPDATE imports SET at = at - interval '1 minute'",
    );
    wait_for_page(&server.as_admin(), 3, "Send <bdi>loans.csv</bdi> again");
    assert!(installation.export_baskets().is_empty() && !installation.create_dump().contains("someday"));
    let files = installation
        .data_dir()
        .read_dir()
        .unwrap()
        .filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
    assert!(files.into_iter().all(|content| !content.contains("reader-")));
}

#[test]
fn an_upload_over_the_limit_is_refused_before_its_body_is_sent() {
    let installation = Installation::new();
    let server = installation.serve();
    let (mut connection, mut response) = (std::net::TcpStream::connect(&server.address).unwrap(), String::new());
    let head = format!(
        "POST /admin/imports-upload HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: 5000000000\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).unwrap();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 413") && response.contains("limit of 4 GiB"), "{response}");
}
