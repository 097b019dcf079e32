use serde_json::json;

use crate::support::*;

const SETTINGS: &str =
    "[catalogs.main]\ningest_keys = ['ingest-key']\n[catalogs.law]\nstaff_keys.desk = 'the-desk-key'";

const VIEWERS: &str = "viewer editor desk manager admin";
const EDITORS: &str = "editor desk manager admin";
const MANAGERS: &str = "manager admin";

/// Each route that takes a key: its method, its path, a valid body, and the holders who may use it.
#[rustfmt::skip]
const ROUTES: [(&str, &str, &str, &str); 43] = [
    ("GET", "rules", "", VIEWERS),
    ("GET", "stats?by=month", "", VIEWERS),
    ("GET", "explanation?document=a", "", VIEWERS),
    ("GET", "audit", "", VIEWERS),
    ("POST", "rules", r#"{"document_id": "a", "block": "b", "by": "nobody"}"#, EDITORS),
    ("POST", "documents", r#"{"document_id": "b", "suppressed": true, "staff_work": "w"}"#, EDITORS),
    ("POST", "documents", r#"{"document_id": "b", "suppressed": true, "title": "T"}"#, MANAGERS),
    ("POST", "documents", r#"{"document_id": "b", "withdrawn": false}"#, MANAGERS),
    ("POST", "documents", r#"{"document_id": "c", "merged_into": "b"}"#, MANAGERS),
    ("POST", "events", r#"{"session_id": 1, "document_id": "a"}"#, "ingest manager admin"),
    ("POST", "recompute", "", MANAGERS),
    ("GET", "keys", "", MANAGERS),
    ("POST", "keys", r#"{"name": "by-HOLDER", "role": "viewer"}"#, MANAGERS),
    ("DELETE", "keys/by-HOLDER", "", MANAGERS),
    ("GET", "settings", "", MANAGERS),
    ("PATCH", "settings", r#"{"lists": {"length": 9}}"#, MANAGERS),
    ("GET", "/admin", "", VIEWERS),
    ("GET", "/admin/document", "", VIEWERS),
    ("GET", "/admin/suppressed", "", VIEWERS),
    ("GET", "/admin/rules", "", VIEWERS),
    ("GET", "/admin/rules.csv", "", VIEWERS),
    ("GET", "/admin/trends", "", VIEWERS),
    ("GET", "/admin/report", "", VIEWERS),
    ("GET", "/admin/audit", "", VIEWERS),
    ("GET", "/admin/quality", "", VIEWERS),
    ("GET", "/admin/experiments", "", VIEWERS),
    ("POST", "/admin/quality", "", MANAGERS),
    ("POST", "/admin/experiments", "stop=0", MANAGERS),
    ("GET", "/admin/box", "", VIEWERS),
    ("GET", "/admin/preview", "", VIEWERS),
    ("POST", "/admin/suppress", "id=b&suppressed=false", EDITORS),
    ("POST", "/admin/rules", "document_id=a&pick=b", EDITORS),
    ("POST", "/admin/editions", "id=a&part=a", EDITORS),
    ("POST", "/admin/audit", "entry=0&back=/admin", EDITORS),
    ("GET", "/admin/imports", "", MANAGERS),
    ("POST", "/admin/imports-upload", "", MANAGERS),
    ("POST", "/admin/imports", "id=1&abandon=true", MANAGERS),
    ("GET", "/admin/settings", "", MANAGERS),
    ("POST", "/admin/settings", "section=box&was:lists.length=9&lists.length=8", MANAGERS),
    ("POST", "/admin/settings-harvest", "name=default", MANAGERS),
    ("GET", "/admin/keys", "", MANAGERS),
    ("POST", "/admin/keys", "name=form-HOLDER&role=viewer", MANAGERS),
    ("POST", "/admin/setup", "url_template=https://lib.test/%7Bid%7D", MANAGERS),
];

#[test]
fn every_route_admits_only_its_roles_in_its_catalogue() {
    let installation = Installation::new().with_settings(SETTINGS);
    let server = installation.serve();
    let records = json!([{"document_id": "a", "title": "Ants"}, {"document_id": "b", "title": "Bees"}]);
    server.post("/v1/catalogs/law/documents", records).assert_ok();
    let mut holders =
        Vec::from(["ingest", "viewer", "editor", "manager"].map(|role| (role, server.create_staff("law", role))));
    holders.extend([("desk", server.with_key("the-desk-key")), ("admin", server.as_admin())]);
    holders.extend([("stranger", server.create_staff("main", "manager")), ("stranger", server.with_key("ingest-key"))]);
    for (method, route, body, admitted) in ROUTES {
        for (holder, client) in &holders {
            let (is_page, body) = (route.starts_with("/admin"), body.replace("HOLDER", holder));
            let path = if is_page {
                format!("{route}?catalog=law")
            } else {
                format!("/v1/catalogs/law/{}", route.replace("HOLDER", holder))
            };
            let response = match method {
                _ if route.ends_with("-upload") => {
                    client.upload(&path, &[("files", Some("r.csv"), b"document_id,title\nz,Z\n")])
                }
                "POST" if is_page => client.submit_form(&path, &body),
                _ => client.send(method, &path, &[], &body),
            };
            // A refusal must be for the role, and not for a missing form token.
            let is_refused = response.status == 403 && !response.text.contains("out of date");
            let is_admitted = admitted.split(' ').any(|name| name == *holder);
            assert!(
                if is_admitted { response.status < 400 } else { is_refused },
                "{holder}: {method} {path}: {}",
                response.text
            );
            assert_eq!(server.request(method, &path, &[], "").status, 401, "{method} {path}");
        }
    }
    assert_eq!(server.get_as_admin("/v1/catalogs/law/rules").assert_ok()[0]["by"], json!("editor"));

    let description = server.get("/openapi.json").assert_ok();
    for (path, operations) in description["paths"].as_object().unwrap() {
        let route = path.trim_prefix("/v1/catalogs/{catalog}/").replace("{name}", "by-HOLDER");
        for (method, _) in
            operations.as_object().unwrap().iter().filter(|(_, operation)| operation["security"].is_array())
        {
            let is_tested = |&(tested_method, tested, ..): &(&str, &str, _, _)| {
                tested_method.eq_ignore_ascii_case(method) && tested.split('?').next() == Some(&route)
            };
            assert!(ROUTES.iter().any(is_tested), "{method} {path}");
        }
    }
    for line in include_str!("../../src/http/admin/mod.rs")
        .lines()
        .filter(|line| line.contains("::show_") || line.contains("post("))
    {
        let path = line.split('"').nth(1).unwrap();
        assert!(path.starts_with("/admin/log") || ROUTES.iter().any(|route| route.1 == path), "{path}");
    }
}

#[test]
fn a_key_is_stored_as_a_hash_and_revoking_it_ends_its_sign_ins_on_every_replica() {
    let installation = Installation::new().with_settings(SETTINGS);
    let (server, replica) = (installation.serve(), installation.serve_replica());
    let editor = server.create_staff("main", "editor");
    wait_until("the replica has the key", || replica.with_key(&editor.key).get("rules").status == 200);
    let signed_in = replica.request("POST", "/admin/login", &[FORM], format!("key={}", editor.key));
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let get_status = |server: &TestServer| server.request("GET", "/admin", &[("cookie", cookie)], "").status;
    assert_eq!([get_status(&server), get_status(&replica)], [200, 200]);
    let listed = server.get_as_admin("keys");
    assert_eq!(
        [&listed.assert_ok()[0]["name"], &listed.assert_ok()[0]["created_by"], &listed.assert_ok()[1]["name"]],
        ["editor", "admin", "ingest"]
    );
    assert!(!listed.text.contains(&editor.key) && !installation.create_dump().contains(&editor.key));
    for (request, status, cause) in [
        (json!({"name": "Editor", "role": "viewer"}), 409, "already"),
        (json!({"name": "admin", "role": "viewer"}), 409, "already"),
        (json!({"name": " ", "role": "viewer"}), 400, "name must"),
        (json!({"name": "x", "role": "admin"}), 400, "role must"),
    ] {
        server.post("keys", request).assert_problem(status, cause);
    }
    server.as_admin().send("DELETE", "keys/ingest", &[], "").assert_problem(409, "settings file");

    // An import locks its catalogue for as long as it runs.
    let _import = installation.hold_lock("catalogs IN EXCLUSIVE MODE");
    server.as_admin().send("DELETE", "keys/editor", &[], "").assert_ok();
    assert_eq!((get_status(&server), editor.get("rules").status), (401, 401));
    wait_until("the replica has ended the sign-in", || get_status(&replica) == 401);
    server.create_staff("main", "editor");
    assert_eq!(get_status(&server), 401);
}

#[test]
fn failed_attempts_are_rate_limited_and_a_short_key_is_rejected() {
    let installation = Installation::new();
    let server = installation.serve();
    let ask = |address, key: &str| {
        server.request("GET", "rules", &[("authorization", &format!("Bearer {key}")), ("x-forwarded-for", address)], "")
    };
    assert!((0..30).all(|_| ask("192.0.2.1", "one-outdated-key").status == 401));
    assert_eq!(ask("192.0.2.1", ADMIN_KEY).status, 200);

    assert!((0..10).all(|guess| ask("192.0.2.2", &format!("guess-{guess}")).status == 401));
    assert_eq!(ask("192.0.2.2", ADMIN_KEY).header("retry-after"), "60");
    let typed =
        server.request("POST", "/admin/login", &[FORM, ("x-forwarded-for", "192.0.2.2")], format!("key={ADMIN_KEY}"));
    assert_eq!((typed.status, ask("192.0.2.3", ADMIN_KEY).status), (429, 200));
    assert_contains(
        &Installation::new().with_variable("ALSOVIEWED_ADMIN_KEY", "x").run_failing(&["serve"]),
        "at least 8 characters",
    );
}
