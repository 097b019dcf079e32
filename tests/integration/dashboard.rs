//! Dashboard cases that a browser cannot produce. `tests/browser` covers the pages themselves.

use serde_json::json;

use crate::support::*;

#[test]
fn the_dashboard_needs_the_key_and_rejects_forged_posts() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    for page in ["/admin", "/admin/document?q=a", "/admin/setup"] {
        assert_eq!((server.get(page).status, server.get_as_admin(page).status), (401, 200), "{page}");
    }
    assert_eq!([server.get("/").header("location"), server.get("/docs/").header("location")], ["admin", "../docs"]);
    assert_eq!(server.request("POST", "/admin/login", &[FORM], "key=wrong").status, 401);
    let signed_in =
        server.request("POST", "/admin/login", &[FORM], format!("key={ADMIN_KEY}&next=//elsewhere.example"));
    assert_eq!(signed_in.header("location"), "../admin");
    assert_contains(signed_in.header("set-cookie"), "HttpOnly; SameSite=Lax");
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    assert_eq!(server.request("GET", "/admin", &[("cookie", &cookie.replace('=', "=0"))], "").status, 401);

    let page = server.request("GET", "/admin/document?q=b", &[("cookie", cookie)], "").text;
    let token = page.split(r#"name="token" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let suppress = |token, site| {
        let headers = [FORM, ("cookie", cookie), ("sec-fetch-site", site)];
        server.request("POST", "/admin/suppress", &headers, format!("token={token}&id=b&suppressed=true")).status
    };
    assert_eq!((suppress("guessed", "same-origin"), suppress(token, "same-site")), (403, 403));
    assert_eq!(server.get_list("a"), ["b"]);
    assert_eq!(suppress(token, "same-origin"), 303);
    assert!(server.get_list("a").is_empty());
}

#[test]
fn signing_out_ends_a_copied_cookie_everywhere_and_forgets_the_page() {
    let installation = Installation::new();
    let (server, replica) = (installation.serve(), installation.serve_replica());
    let sign_in = || {
        server
            .request("POST", "/admin/login", &[FORM], format!("key={ADMIN_KEY}"))
            .header("set-cookie")
            .split(';')
            .next()
            .unwrap()
            .to_owned()
    };
    let (cookie, other) = (sign_in(), sign_in());
    let status =
        |server: &TestServer, cookie: &str| server.request("GET", "/admin/rules", &[("cookie", cookie)], "").status;
    assert_eq!(status(&replica, &cookie), 200);
    let signed_out = server.request(
        "POST",
        "/admin/logout",
        &[FORM, ("cookie", &cookie)],
        "token=old&next=/admin/rules%3Fcatalog=main",
    );
    assert_eq!(signed_out.header("location"), "../admin");
    assert_eq!(
        [status(&replica, &cookie), status(&installation.serve_replica(), &cookie), status(&replica, &other)],
        [401, 401, 200]
    );
    let late = [FORM, ("cookie", &cookie), ("referer", "https://x.example/sub/admin/document?id=a")];
    assert_contains(
        &server.request("POST", "/admin/suppress", &late, "id=a&suppressed=true").text,
        r#"value="/admin/document?id=a&#38;done=unsaved""#,
    );
    drop((server, replica));
    assert_eq!(status(&installation.with_variable("ALSOVIEWED_ADMIN_KEY", "another-key").serve_replica(), &other), 401);
}

#[test]
fn search_ranks_pages_and_does_not_let_an_id_hide_titles() {
    let installation = Installation::new();
    let server = installation.serve();
    let mut records: Vec<_> = (0..60)
        .map(|n| json!({"document_id": format!("h{n}"), "title": format!("Histoire {n} de la Suisse romande")}))
        .collect();
    records.extend([
        json!({"document_id": "exact", "title": "Histoire de la Suisse", "year": 1999, "suppressed": true}),
        json!({"document_id": "1984", "title": "Les années glorieuses"}),
        json!({"document_id": "orwell", "title": "1984"}),
        json!({"document_id": "genji", "title": "源氏物語", "romanised_title": "Genji monogatari"}),
    ]);
    server.post("documents", json!(records)).assert_ok();
    let page = |query: &str| server.get_as_admin(&format!("/admin/document?{query}")).text;
    let found = |query| {
        page(query).split("<code>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        [found("q=1984"), found("q=annees+glorieuses"), found("q=monogatari")],
        [&["1984", "orwell"][..], &["1984"], &["genji"]]
    );
    let (first, second) = (found("q=histoire+de+la+suisse"), found("q=histoire+de+la+suisse&page=2"));
    assert_eq!((&first[0][..], first.len(), second.len()), ("exact", 50, 11));
    ["Suppressed", "1999", "61 records", "Next page"]
        .iter()
        .for_each(|part| assert_contains(&page("q=histoire+suisse"), part));
}

#[test]
fn traffic_warnings_clear_once_the_cause_is_fixed() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    let view = |address: &str, origin, browser: u32| {
        server.post_from_page(
            "views",
            address,
            &[("origin", origin), ("user-agent", &format!("{BROWSER}{browser}"))],
            json!({"document_id": "a"}),
        );
    };
    (0..30).for_each(|_| view("192.0.2.1", ORIGIN, 0));
    assert_eq!(server.find_warning("one_address"), None);
    (0..3).for_each(|browser| view("192.0.2.1", ORIGIN, browser));
    view("192.0.2.1", "https://other.example", 0);
    assert_contains(&server.find_warning("one_address").unwrap(), "33 came from one address");
    assert_contains(&server.find_warning("origin_refused").unwrap(), "https://other.example");
    (0..200).for_each(|reader| view(&format!("198.51.100.{reader}"), ORIGIN, 0));
    assert_eq!(server.find_warning("one_address").or(server.find_warning("origin_refused")), None);
}

#[test]
fn set_up_mistakes_get_warnings() {
    let installation = Installation::new();
    let replica = installation.serve_replica();
    let kinds = || {
        replica.get_stats()["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|warning| warning["kind"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(), ["no_views"]);
    replica.post("events", json!({"session_id": "s", "document_id": "a"})).assert_ok();
    assert_eq!(kinds(), ["stale_pass"]);
    let _worker = installation.spawn(&["worker"]);
    replica.seed_sessions(&[&["a", "b"]]);
    assert_eq!(kinds(), ["untitled_records", "unlinked_records"]);
    replica
        .post("documents", json!(["a", "b"].map(|id| json!({"document_id": id, "title": "T", "url": ORIGIN}))))
        .assert_ok();
    assert!(kinds().is_empty());
    let stats = replica.get_stats();
    assert_eq!(
        (&stats["views_by_day"][59]["views"], &stats["lsd_models"]["too_few_neighbours"]),
        (&json!(7), &json!(2))
    );
}

#[test]
fn the_demo_is_isolated_from_real_data() {
    let installation = Installation::new().with_variable("DATABASE_URL", "postgres://127.0.0.1:1/real");
    let demo = TestServer::new(installation.spawn(&["demo"]));
    assert_contains(&demo.get("/?q=austen").text, "Persuasion");
    assert_contains(&demo.get("/record?id=b1").text, "usage is generated");
    assert_eq!(
        demo.get("/v1/catalogs/demo/recommendations?document=b1").assert_ok()["recommendations"][0]["title"],
        "Dracula"
    );
    assert!(!installation.data_dir().join("postgres").exists());
}

#[test]
fn two_installations_use_different_cookies() {
    let [first, second] = [Installation::new(), Installation::new()].map(|installation| {
        let signed_in = installation.serve().request("POST", "/admin/login", &[FORM], format!("key={ADMIN_KEY}"));
        signed_in.header("set-cookie").split('=').next().unwrap().to_owned()
    });
    assert_ne!(first, second);
}

#[test]
fn a_mistake_keeps_its_form_and_says_what_is_wrong() {
    let installation = Installation::new();
    let server = installation.serve();
    server.seed_sessions(&[&["a", "b"]]);
    for (path, status, parts) in [
        ("/admin/report?from=2025-02-30", 400, ["from must be", r#"value="2025-02-30""#]),
        ("/admin/trends?days=0", 400, ["days must be", r#"name="days""#]),
        ("/admin/trends?format=scroll&utm_source=mail", 200, ["matches these filters", "nothing to compare it with"]),
        ("/admin/setup?system=Koha&site=my+opac", 400, ["<code>my opac</code> is not", r#"value="my opac""#]),
        ("/admin/document?id=absent", 404, ["Nothing has the id", r#"value="absent""#]),
        ("/admin/no/such/page", 404, ["no page at this address", r#"href="../../../admin/style.css""#]),
    ] {
        let response = server.get_as_admin(path);
        assert_eq!(response.status, status, "{path}");
        parts.iter().for_each(|part| assert_contains(&response.text, part));
    }
    assert_eq!(server.as_admin().submit_form("/admin/suppress", "id=absent&suppressed=true").status, 404);
    assert_contains(&server.as_admin().submit_form("/admin/suppress", "id=a").text, "<h1>That did not work");
}

#[test]
fn the_shares_count_only_boxes_that_readers_can_see() {
    let installation = Installation::new();
    let server = installation.serve();
    let titles =
        ["Ants", "Bees", "Cats", "Dogs"].map(|title| json!({"document_id": title[..1].to_lowercase(), "title": title}));
    server.post("documents", json!(titles)).assert_ok();
    server.seed_sessions(&[&["a", "b"]]);
    let get_shares = || server.get_stats()["coverage"]["records"].take();
    assert_eq!(get_shares(), json!({"all": 4, "tested": 0, "similar": 0}));
    server.as_admin().patch_settings(json!({"url_template": "https://lib.test/{id}"})).assert_ok();
    assert_eq!(get_shares(), json!({"all": 4, "tested": 2, "similar": 0}));
    server.post("rules", json!([{"document_id": "a", "block": "b"}, {"document_id": "c", "pick": "d"}])).assert_ok();
    assert_eq!(get_shares(), json!({"all": 4, "tested": 0, "similar": 1}));
}
