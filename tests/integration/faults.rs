//! Real processes under real faults. Every event that was acknowledged must be there afterwards.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

/// Sends events from several threads, and records those that were acknowledged.
#[derive(Default)]
struct AcknowledgedEvents(Mutex<Vec<String>>);

impl AcknowledgedEvents {
    fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    fn wait_for_more(&self) {
        let before = self.len();
        wait_until("more events are acknowledged", || self.len() > before + 40);
    }

    fn load_during(&self, server: &TestServer, fault: impl FnOnce()) {
        let done = AtomicBool::new(false);
        let send = || {
            while !done.load(Ordering::Relaxed) {
                let id = format!("e{}", rand::random::<u64>());
                match server.try_post("events", json!({"session_id": id, "document_id": id})) {
                    Ok(reply) if reply.status == 200 => self.0.lock().unwrap().push(id),
                    Ok(reply) => reply.assert_problem(503, ""),
                    Err(_) => {}
                }
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(send));
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (self.wait_for_more(), fault())));
            done.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
    }

    fn assert_all_stored(&self, installation: &Installation) {
        let stored = installation.export_baskets();
        let lost: Vec<_> =
            self.0.lock().unwrap().iter().filter(|id| stored.binary_search(id).is_err()).cloned().collect();
        assert!(lost.is_empty(), "lost {} of {}", lost.len(), self.len());
    }
}

/// Sends a signal to the embedded server's main process.
fn signal_database(installation: &Installation, signal: Signal) {
    let pid_file = std::fs::read_to_string(installation.data_dir().join("postgres/data/postmaster.pid")).unwrap();
    kill_process(Pid::from_raw(pid_file.lines().next().unwrap().parse().unwrap()).unwrap(), signal).unwrap();
}

/// Returns the child process in which `server` is running a recomputation.
fn find_recompute_process(server: &TestServer) -> Option<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.child.id())).unwrap();
    let children: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok()).collect();
    let is_pass = |child: &&str| {
        std::fs::read_to_string(format!("/proc/{child}/cmdline")).is_ok_and(|line| line.contains("run-pass"))
    };
    children.split_whitespace().find(is_pass).and_then(|child| Pid::from_raw(child.parse().ok()?))
}

fn is_leader(server: &TestServer) -> bool {
    server.get_metric("leader") == Some(1.0)
}

#[test]
fn no_acknowledged_event_is_lost_to_kill_or_sigterm() {
    let (installation, acknowledged_events) = (Installation::new(), AcknowledgedEvents::default());
    for signal in [Signal::KILL, Signal::TERM, Signal::KILL] {
        let mut server = installation.serve();
        acknowledged_events.load_during(&server, || server.process.signal(signal));
        assert_eq!(server.process.child.wait().unwrap().success(), signal == Signal::TERM);
    }
    acknowledged_events.assert_all_stored(&installation);
}

#[test]
fn sigterm_lets_a_request_in_progress_finish() {
    let installation = Installation::new();
    let server = installation.serve_replica();
    let lock = installation.hold_lock("records");
    std::thread::scope(|scope| {
        let request = scope.spawn(|| server.post("documents", json!([{"document_id": "a", "title": "Emma"}])));
        installation.wait_until_blocked();
        server.process.signal(Signal::TERM);
        server.process.wait_for("stopping");
        drop(lock);
        request.join().unwrap().assert_ok();
    });
    server.process.wait_for("stopped");
    assert_contains(&installation.run(&["export", "documents"]), "Emma");
}

#[test]
fn the_database_may_crash_and_restart() {
    let (installation, acknowledged_events) = (Installation::new(), AcknowledgedEvents::default());
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    acknowledged_events.load_during(&server, || {
        for signal in [Signal::INT, Signal::QUIT, Signal::KILL] {
            let started = installation.query_sql("SELECT pg_postmaster_start_time()");
            signal_database(&installation, signal);
            assert_eq!(server.get_list("a"), ["b"]);
            let query = ["database", "psql", "-XqAt", "-c", "SELECT pg_postmaster_start_time()"];
            wait_until(
                "it has restarted",
                || matches!(installation.try_run(&query), (true, now, _) if now.trim() != started),
            );
            acknowledged_events.wait_for_more();
        }
    });
    server.seed_sessions(&[&["c", "d"]]);
    assert_eq!(server.get_list("c"), ["d"]);
    acknowledged_events.assert_all_stored(&installation);
}

#[test]
fn reads_succeed_and_writes_fail_while_the_database_is_unreachable_or_stalled() {
    let (database, acknowledged_events) = (Proxy::new(), AcknowledgedEvents::default());
    let installation = database.create_client();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    acknowledged_events.load_during(&server, || {
        for fault in [LinkState::Cut, LinkState::Stalled] {
            database.set_link(fault);
            let refused = server.post("events", json!({"session_id": "s", "document_id": "x"}));
            refused.assert_problem(503, "database");
            assert_eq!(refused.header("retry-after"), "2");
            server.post("documents", json!([{"document_id": "x"}])).assert_problem(503, "database");
            server.post("recompute", "").assert_problem(503, "database");
            wait_until("the metrics show it", || server.get_metric("database_up") == Some(0.0));
            assert_eq!((server.get_list("a"), server.get("/readyz").status), (vec!["b".into()], 200));
            database.set_link(LinkState::Open);
            acknowledged_events.wait_for_more();
            wait_until("it has recovered", || server.get_metric("database_up") == Some(1.0) && is_leader(&server));
        }
    });
    server.seed_sessions(&[&["c", "d"]]);
    assert_eq!(server.get_list("c"), ["d"]);
    acknowledged_events.assert_all_stored(&installation);
}

#[test]
fn a_full_queue_rejects_immediately_and_recovers() {
    let database = Proxy::new();
    let installation = database.create_client();
    let server = installation.serve_replica();
    let batch = format!("{}\n", json!({"session_id": 1, "document_id": "d".repeat(512)})).repeat(25_000);
    database.set_link(LinkState::Stalled);
    let errors: Vec<TestResponse> = std::thread::scope(|scope| {
        let requests: Vec<_> = (0..4).map(|_| scope.spawn(|| server.post("events", &batch))).collect();
        requests.into_iter().map(|request| request.join().unwrap()).collect()
    });
    errors.iter().for_each(|error| error.assert_problem(503, ""));
    assert!(errors.iter().any(|error| error.text.contains("is full, at 32 MiB")), "{errors:?}");
    database.set_link(LinkState::Open);
    server.post("events", &batch).assert_ok();
    assert_eq!(server.get_metric("queue_bytes"), Some(0.0));
}

#[test]
fn a_recomputation_killed_while_publishing_leaves_the_old_lists_intact() {
    let installation = Installation::new();
    let replica = installation.serve_replica();
    installation.import("sessions", to_csv(&generate_views(300)), &[]);
    let old = installation.run(&["export", "lists"]);
    installation.import("sessions", to_csv(&generate_views(1_500)), &["--no-pass"]);

    // The blocks are written before the row of `passes`, which this lock blocks.
    let lock = installation.hold_lock("passes IN SHARE MODE");
    let pass = installation.spawn(&["recompute"]);
    installation.wait_until_blocked();
    drop(pass);
    wait_until("the pass ends with its parent", || {
        installation.query_sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "0"
    });
    drop(lock);
    assert_eq!(installation.run(&["export", "lists"]), old);

    let _worker = installation.spawn(&["worker"]);
    replica.recompute();
    let new = installation.run(&["export", "lists"]);
    assert!(new != old && new == installation.run(&["compute", "import"]));
}

#[test]
fn a_paused_leader_is_replaced_and_cannot_publish_on_resuming() {
    let installation = Installation::new();
    let first = installation.serve();
    first.seed_sessions(&[&["a", "b"]]);
    let second = installation.serve();

    // Its recomputation has taken its snapshot, and waits to read the records.
    let lock = installation.hold_lock("records");
    installation.query_sql("UPDATE pass_requests SET requested = requested + 1");
    installation.wait_until_blocked();
    let pass = find_recompute_process(&first).unwrap();
    first.process.signal(Signal::STOP);
    kill_process(pass, Signal::STOP).unwrap();
    drop(lock);
    wait_until("the second leads", || is_leader(&second));
    second.seed_sessions(&[&["c", "d"]]);
    let passes = installation.query_sql("SELECT max(number) FROM passes");

    kill_process(pass, Signal::CONT).unwrap();
    wait_until("its pass gives up", || find_recompute_process(&first).is_none());
    first.process.signal(Signal::CONT);
    wait_until("the first follows", || !is_leader(&first) && first.get_list("c") == ["d"]);
    assert_eq!(installation.query_sql("SELECT max(number) FROM passes"), passes);
    drop(second);
    first.seed_sessions(&[&["e", "f"]]);
    assert_eq!(first.get_list("e"), ["f"]);
}

#[test]
fn a_killed_recomputation_fails_no_read() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    let lock = installation.hold_lock("blocks IN SHARE MODE");
    std::thread::scope(|scope| {
        let request = scope.spawn(|| server.post("recompute", ""));
        installation.wait_until_blocked();
        kill_process(find_recompute_process(&server).unwrap(), Signal::KILL).unwrap();
        request.join().unwrap().assert_problem(503, "out of memory");
    });
    assert_contains(&server.find_warning("job_failed").unwrap(), "out of memory");
    assert_eq!(server.get_list("a"), ["b"]);
    drop(lock);
    server.seed_sessions(&[&["c", "d"]]);
    wait_until("the warning goes", || server.find_warning("job_failed").is_none());
}

#[test]
fn disconnecting_during_a_read_corrupts_no_connection() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    installation.query_sql(
        "INSERT INTO baskets (catalog, day, key, documents)
         SELECT 1, current_date, key, '{0,1}' FROM generate_series(1, 100000) key",
    );
    for round in 0..8 {
        // First before the server responds, then while the rows arrive.
        let lock = (round < 2).then(|| installation.hold_lock("baskets"));
        let mut stream = TcpStream::connect(&server.address).unwrap();
        write!(stream, "GET /v1/catalogs/main/explanation?document=a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\r\n").unwrap();
        match lock {
            Some(_) => installation.wait_until_blocked(),
            None => std::thread::sleep(std::time::Duration::from_millis(10 * round)),
        }
        drop((stream, lock));
        for _ in 0..8 {
            server.get_stats();
            server.post("documents", json!({"document_id": "a", "title": round.to_string()})).assert_ok();
        }
    }
    assert!(!server.process.log().contains("panicked"));
}

#[test]
fn writes_that_wait_for_an_import_leave_connections_for_others() {
    let installation = Installation::new().with_settings("[catalogs.main]\n[catalogs.law]");
    let server = installation.serve_replica();
    let import = installation.hold_lock("periods; SELECT FROM catalogs WHERE name = 'main' FOR NO KEY UPDATE");
    std::thread::scope(|scope| {
        let server = &server;
        let suppress =
            |id| scope.spawn(move || server.post("documents", json!({"document_id": id, "suppressed": true})));
        let waiting: Vec<_> = (0..20).map(suppress).collect();
        installation.wait_until_blocked();
        server.get_stats();
        server.post("/v1/catalogs/law/documents", json!({"document_id": "a", "title": "A"})).assert_ok();
        drop(import);
        waiting.into_iter().for_each(|request| _ = request.join().unwrap().assert_ok());
    });
}

#[test]
fn simultaneous_first_starts_migrate_once_and_elect_one_leader() {
    let database = Proxy::new();
    let installation = database.create_client();
    let starting: Vec<_> = (0..4).map(|_| installation.spawn(&["serve"])).collect();
    let servers: Vec<_> = starting.into_iter().map(TestServer::new).collect();
    servers[3].seed_sessions(&[&["a", "b"]]);
    wait_until("all serve the list", || servers.iter().all(|server| server.get_list("a") == ["b"]));
    assert_eq!(servers.iter().filter(|server| is_leader(server)).count(), 1);

    database.owner.query_sql(
        "INSERT INTO _sqlx_migrations (version, description, installed_on, success, checksum, execution_time)
         VALUES (9999, 'future', now(), true, '', 0)",
    );
    assert_contains(&installation.run_failing(&["serve"]), "newer than this binary");
}

#[test]
fn slow_idle_and_oversized_requests_are_closed_and_affect_no_other() {
    let installation = Installation::new().with_variable("ALSOVIEWED_IDLE_TIMEOUT", "3s");
    let server = installation.serve_replica();
    let open = |text: &str| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    let response = |mut stream: TcpStream| {
        let mut text = String::new();
        stream.read_to_string(&mut text).expect("the server ends the connection");
        text
    };
    let post =
        |length: u64| format!("POST /v1/catalogs/main/views HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n{{");
    let idle: Vec<_> = (0..200).map(|index| open(if index % 2 == 0 { "" } else { "GET /healthz HTT" })).collect();
    let slow_body = open(&post(100));
    assert_eq!(server.get("/readyz").status, 200);
    assert_contains(&response(open(&post(1 << 40))), "413");
    assert_contains(&response(open(&format!("GET / HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(600_000)))), "431");
    idle.into_iter().for_each(|stream| assert!(!response(stream).contains("200")));
    assert_contains(&response(slow_body), "408");
}
