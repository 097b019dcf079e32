//! One client, one stall or one lost reply must not affect the rest.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use crate::support::*;

#[test]
fn a_commit_whose_acknowledgement_is_lost_counts_once() {
    let proxy = Proxy::new();
    let installation = proxy.create_client().with_settings(&format!("[catalogs.main]\norigins = ['{ORIGIN}']"));
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    // The sync task's polls get the same response as a commit, so a loss does not always hit one.
    for _ in 0..10 {
        proxy.set_link(LinkState::LosingAcknowledgement);
        server
            .post_from_page("feedback", "192.0.2.1", &[], json!({"kind": "impression", "document_id": "a"}))
            .assert_ok();
    }
    proxy.set_link(LinkState::Open);
    wait_until("a pass has run", || server.post("recompute", "").status == 200);
    assert_eq!(server.get_stats()["recent"]["impressions"], 10);
}

#[test]
fn a_permanent_database_error_returns_500() {
    let installation = Installation::new();
    let server = installation.serve();
    installation.query_sql("ALTER TABLE records ADD CHECK (false); ALTER TABLE inbox ADD CHECK (false)");
    for (route, body) in [
        ("documents", json!({"document_id": "a", "title": "A"})),
        ("events", json!({"session_id": 1, "document_id": "a"})),
    ] {
        let reply = server.post(route, body);
        reply.assert_problem(500, "would do so again");
        assert_eq!(reply.header("retry-after"), "");
    }
}

#[test]
fn a_locked_table_aborts_no_running_job() {
    for (table, sign_of_stall) in [("passes", Some("cannot poll for work")), ("records", None)] {
        let repository = Repository::new(&["a", "b", "c", "d", "e"]);
        repository.inject_faults(&[RepositoryFault::None, RepositoryFault::Paused]);
        let installation =
            Installation::new().with_settings(&format!("[catalogs.main.harvest]\nurl = '{}'", repository.url));
        let server = installation.serve();
        wait_until("the second page is requested", || repository.state().requests.len() == 2);
        let lock = installation.hold_lock(table);
        if let Some(message) = sign_of_stall {
            server.process.wait_for(message);
        }
        repository.resume();
        let long_waits = "SELECT count(*) FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '1s'";
        wait_until("a statement has waited for a second", || installation.query_sql(long_waits) != "0");
        drop(lock);
        server.process.wait_for("Harvested every record");
        assert_eq!(repository.state().requests.len(), 3, "{table}");
    }
}

#[test]
fn clients_that_vary_the_period_cause_no_errors() {
    let installation = Installation::new();
    let server = installation.serve();
    let events = (0..2_000).map(|session| json!({"session_id": session, "document_id": session % 7, "timestamp": 1_500_000_000 + session * 86_400}));
    server.post("events", events.collect::<serde_json::Value>()).assert_ok();
    server.recompute();
    std::thread::scope(|scope| {
        for days in 1..=64 {
            let server = &server;
            scope.spawn(move || server.get(&format!("popular?days={}", 50 * days)).assert_ok());
        }
    });
}

#[test]
fn hundreds_of_filter_values_give_the_same_recommendations() {
    let installation = Installation::new();
    installation.import(
        "documents",
        "document_id,title,author,format\na,Ants,Ann Ode,book\nb,Bees,Ann Ode,book\nc,Cats,Ann Ode,video\n",
        &[],
    );
    let unmatched: String = (0..99).map(|index| format!("&format=other{index}")).collect();
    assert_eq!(installation.serve().get_summary(&format!("document=a{unmatched}&format=VIDEO")), "~c");
}

#[test]
fn a_client_that_never_reads_is_disconnected() {
    let installation = Installation::new().with_settings("idle_timeout = '1s'");
    let server = installation.serve();
    let mut client = TcpStream::connect(&server.address).unwrap();
    let request = b"GET /openapi.json HTTP/1.1\r\nHost: x\r\n\r\n";
    client.write_all(&request.repeat(1_000)).unwrap();
    wait_until("the connection is reset", || client.take_error().unwrap().is_some());
}
