use serde_json::{Value, json};

use crate::support::*;

fn build_event(session: &str, document: &str) -> Value {
    json!({"session_id": session, "document_id": document})
}

#[test]
fn three_sessions_give_a_list_automatically_that_survives_a_restart() {
    let installation = Installation::new();
    let server = installation.serve();
    let events: Value =
        ["s1", "s2", "s3"].iter().flat_map(|session| [build_event(session, "a"), build_event(session, "b")]).collect();
    assert_eq!(server.post("events", events).assert_ok(), json!({"accepted": 6}));
    wait_until("the list appears", || server.get_list("a") == ["b"]);
    assert_eq!(
        server.get_entries(&["b"]),
        [json!({"document_id": "a", "title": null, "url": null, "test": "multinomial"})]
    );
    assert_eq!(
        server.get("recommendations?document=unknown").assert_ok(),
        json!({"picks": [], "recommendations": [], "similar": []})
    );
    server.process.terminate();
    assert_eq!(installation.serve_replica().get_list("a"), ["b"]);
}

#[test]
fn events_in_any_order_and_twice_give_the_lists_of_import_and_compute() {
    let mut views = generate_views(1_500);
    let (imported, posted) = (Installation::new(), Installation::new());
    imported.import("sessions", compress_gzip(to_csv(&views)), &[]);
    let expected = imported.run(&["compute", "import"]);
    ["lsd", "posici", "pomici", "multinomial"].iter().for_each(|test| assert_contains(&expected, test));
    assert_eq!(imported.run(&["export", "lists"]), expected);

    let server = posted.serve();
    views.sort_by_key(|view| *blake3::hash(format!("{view:?}").as_bytes()).as_bytes());
    for batch in views.chunks(700).chain(views.rchunks(900)) {
        let lines: Vec<_> =
            batch.iter().map(|(session, document)| build_event(session, document).to_string()).collect();
        server.post("events", lines.join("\r\n")).assert_ok();
        server.recompute();
    }
    assert_eq!(posted.run(&["export", "lists"]), expected);
    let first: Vec<_> = expected.lines().filter_map(|line| line.strip_prefix("d0,")?.split(',').nth(1)).collect();
    assert_eq!(server.get_list("d0"), first);
}

#[test]
fn ids_are_opaque() {
    let installation = Installation::new();
    let server = installation.serve();
    let ids = ["10.1/a:b", "a+b c%20", "007", "7", "Ab", "ab", "..", " padded ", "עברית", "\"q\"\\", &"x".repeat(512)];
    let pairs: Vec<_> = ids.iter().zip(0..).map(|(id, index)| [id.to_string(), format!("with{index}")]).collect();
    for [id, partner] in &pairs {
        server.seed_sessions(&[&[id, partner]]);
    }
    for [id, partner] in &pairs {
        assert_eq!((server.get_list(id), server.get_list(partner)), (vec![partner.clone()], vec![id.clone()]));
    }
    for session in 1..=3 {
        server.post("events", format!(r#"{{"session_id": {session}, "document_id": 990037818200205131}}"#)).assert_ok();
        server.post("events", build_event(&session.to_string(), "partner")).assert_ok();
    }
    server.recompute();
    assert_eq!(server.get_list("partner"), ["990037818200205131"]);
}

#[test]
fn several_documents_get_one_list_merged_by_rank() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions_with_count(
        9,
        &[&["a", "b"], &["a", "only-a"], &["a", "shared"], &["b", "only-b"], &["b", "shared"], &["b", "z"]],
    );
    server.seed_sessions_with_count(300, &[&["unrelated", "pair"]]);
    let merged: Vec<_> =
        server.get_entries(&["b", "a", "unknown"]).iter().map(|entry| entry["document_id"].clone()).collect();
    assert_eq!(merged, ["only-a", "only-b", "shared", "z"]);
    assert_eq!(server.get_entries(&["a", "b"]), server.get_entries(&["b", "a"]));
    assert_eq!(
        server.get("recommendations?document=b&limit=2").assert_ok()["recommendations"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn reads_can_be_cached_and_shared() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    let first = server.request("GET", "recommendations?document=a", &[("origin", "https://anywhere.example")], "");
    assert_eq!(
        (first.header("cache-control"), first.header("access-control-allow-origin")),
        ("public, max-age=60", "*")
    );
    let revalidate =
        || server.request("GET", "recommendations?document=a", &[("if-none-match", first.header("etag"))], "").status;
    assert_eq!(revalidate(), 304);
    server.post("documents", json!([{"document_id": "b", "title": "B"}])).assert_ok();
    assert_eq!(revalidate(), 200);
}

#[test]
fn an_invalid_request_names_its_cause_stores_nothing_and_affects_no_other() {
    let installation = Installation::new();
    let server = installation.serve();
    let good = build_event("refused", "refused");
    let timed = |timestamp: Value| json!({"session_id": "s", "document_id": "d", "timestamp": timestamp}).to_string();
    let bad_bodies = [
        (String::new(), "empty"),
        (format!("{good}\n{{\"session_id\""), "line 2"),
        (format!("{good}\n\n{}", build_event("s", "")), "line 3: document_id is empty"),
        (json!([good, build_event("s", "nul\0")]).to_string(), "item 2: document_id holds a control character"),
        (
            json!([good, build_event(&"s".repeat(513), "d")]).to_string(),
            "session_id has 513 bytes, and the limit is 512",
        ),
        (json!([good, {"session_id": "s"}]).to_string(), "missing field `document_id`"),
        (json!([good, ["s", "d"]]).to_string(), "item 2: expected a JSON object"),
        (json!({"session_id": 1.5, "document_id": "d"}).to_string(), "session_id must be a string or an integer"),
        (json!({"session_id": "s", "document_id": "d", "timestmp": 1}).to_string(), "timestmp"),
        (timed("yesterday".into()), "timestamp must be"),
        (timed(1_700_000_000_000i64.into()), "timestamp is more than a day in the future"),
    ];
    std::thread::scope(|scope| {
        for (index, (body, cause)) in bad_bodies.iter().enumerate() {
            let server = &server;
            scope.spawn(move || server.post("events", body).assert_problem(400, cause));
            scope.spawn(move || server.post("events", build_event(&index.to_string(), "kept")).assert_ok());
        }
    });
    server.post("/v1/catalogs/nowhere/events", &good).assert_problem(404, "nowhere");
    server.request("POST", "events", &[], good.to_string()).assert_problem(401, "key is needed");
    server
        .request("POST", "events", &[("authorization", "Bearer wrong")], good.to_string())
        .assert_problem(401, "not valid");
    assert_eq!(installation.export_baskets(), vec!["kept"; bad_bodies.len()]);

    let many = "document=a&".repeat(101);
    for (query, cause) in [
        ("", "document=ID"),
        ("document=", "empty"),
        ("document=%ff", "UTF-8"),
        ("document=a&limit=0", "limit"),
        ("document=a&limit=x", "limit"),
        (&many, "100"),
    ] {
        server.get(&format!("recommendations?{query}")).assert_problem(400, cause);
    }
    server.get("events").assert_problem(405, "method");
    server.get("/nothing").assert_problem(404, "route");
}

#[test]
fn body_limits_apply_after_decompression() {
    let installation = Installation::new();
    let server = installation.serve();
    let key = format!("Bearer {ADMIN_KEY}");
    let send = |encoding, body: &[u8]| {
        server.request("POST", "events", &[("authorization", &key), ("content-encoding", encoding)], body)
    };
    let huge = vec![b' '; (16 << 20) + 1];
    send("gzip", &compress_gzip(build_event("s", "d").to_string())).assert_ok();
    send("gzip", &compress_gzip(&huge)).assert_problem(413, "16 MiB");
    send("identity", &huge).assert_problem(413, "16 MiB");
    send("gzip", b"not gzip").assert_problem(400, "cannot be read");
    send("br", b"{}").assert_problem(415, "gzip");
    server
        .post_from_page("views", "192.0.2.1", &[], json!({"document_id": "d", "title": "x".repeat(5_000)}))
        .assert_problem(413, "4 KiB");
}

#[test]
fn catalogues_share_neither_data_nor_keys_nor_settings() {
    let settings =
        "[catalogs.main]\ningest_keys = ['old', 'new']\n[catalogs.law]\ningest_keys = ['law']\nlists.support_floor = 2";
    let installation = Installation::new().with_settings(settings);
    let server = installation.serve();
    let events =
        json!([build_event("1", "a"), build_event("1", "b"), build_event("2", "a"), build_event("2", "b")]).to_string();
    let send = |path, key| server.request("POST", path, &[("authorization", &format!("Bearer {key}"))], &events);
    send("events", "old").assert_ok();
    send("events", "new").assert_ok();
    send("/v1/catalogs/law/events", "law").assert_ok();
    send("events", "law").assert_problem(403, "for another catalog");
    for route in ["documents", "recompute"] {
        send(route, "new").assert_problem(403, "only add events");
    }
    assert_eq!(server.recompute()["lists"], 0);
    assert_eq!(server.post("/v1/catalogs/law/recompute", "").assert_ok()["lists"], 2);
    assert!(server.get_list("a").is_empty());
    assert_eq!(installation.query_sql("SELECT count(DISTINCT key) FROM baskets"), "4");
    drop(server);

    // A command without the settings file uses the stored settings.
    let installation = installation.with_variable("ALSOVIEWED_CONFIG", "");
    assert_contains(&installation.run(&["recompute", "--catalog", "law"]), "2 lists");
    assert_contains(&installation.run_failing(&["recompute", "--catalog", "lwa"]), "law, main");
}

#[test]
fn operators_get_health_metrics_json_logs_and_a_description() {
    let installation = Installation::new().with_variable("ALSOVIEWED_LOG_FORMAT", "json");
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    server.get("/made/up/path");
    assert_eq!((server.get("/healthz").status, server.get("/readyz").status), (200, 200));
    for (series, value) in [
        (r#"views_accepted_total{catalog="main",source="key"}"#, 6.0),
        (r#"lists{catalog="main",test="multinomial"}"#, 2.0),
        (r#"coverage_ratio{catalog="main",of="views"}"#, 1.0),
        (r#"http_requests_total{route="other",status="404"}"#, 1.0),
        (r#"http_request_duration_seconds_count{route="events"}"#, 1.0),
        ("leader", 1.0),
    ] {
        assert_eq!(server.get_metric(series), Some(value), "{series}");
    }
    assert_eq!(server.get("/openapi.json").assert_ok()["paths"].as_object().unwrap().len(), 24);
    for path in ["/docs", "/docs/swagger-ui-bundle.js", "/docs/swagger-ui.css", "/docs/start.js", "/widget.js"] {
        assert_eq!(server.get(path).status, 200, "{path}");
    }
    let get_gzipped_size = |path: &str| {
        let response = server.request("GET", path, &[("accept-encoding", "br, gzip")], "");
        assert_eq!(response.header("content-encoding"), "gzip");
        response.header("content-length").parse::<u32>().unwrap()
    };
    // Greek has the longest labels.
    let size = get_gzipped_size("/widget.js") + get_gzipped_size("/v1/labels/el");
    assert!(size < 10_000, "a page downloads {size} bytes");
    let log = server.process.terminate();
    assert!(
        log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line["message"].is_string())),
        "{log}"
    );
}
