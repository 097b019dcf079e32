//! Settings that are changed through the dashboard or the API while the service runs.

use serde_json::json;

use crate::support::*;

#[test]
fn a_change_reaches_every_replica_survives_a_restart_and_yields_to_the_file() {
    let installation = Installation::new().with_settings("[catalogs.main]\nlists.length = 30");
    let (server, replica) = (installation.serve(), installation.serve_replica());
    server.seed_sessions(&[&["a", "b"]]);
    wait_until("the replica has the list", || replica.get_list("a") == ["b"]);
    let patch = json!({"origins": [ORIGIN], "url_template": "https://lib.test/{id}", "lists": {"length": 30, "max_basket": 60}});
    assert_eq!(server.as_admin().patch_settings(patch).assert_ok()["lists"]["max_basket"], 60);
    wait_until("the replica links to the site", || replica.get_entries(&["a"])[0]["url"] == "https://lib.test/b");
    replica.post_views("192.0.2.1", &["a"]);
    assert_eq!(server.find_warning("settings_disagree"), None);

    for (patch, status, cause) in [
        (json!({"lists": {"length": 31}}), 409, "settings.toml sets it"),
        (json!({"lists": null}), 409, "lists.length is locked"),
        (json!({"cover_template": "https://c.test/{id}", "lists": {"support_floor": 1}}), 400, "lists.support_floor"),
        (json!({"lists": {"suport_floor": 5}}), 400, "suport_floor"),
        (json!({"staff_keys": {"x": "a-long-key"}}), 400, "only be set in the settings file"),
        (json!({"visits": {"robots": ["a\0"]}}), 400, "NUL"),
    ] {
        server.as_admin().patch_settings(patch).assert_problem(status, cause);
    }
    assert_contains(&server.get_as_admin("/admin/settings").text, "Locked: the file");
    assert_eq!(server.as_admin().search_audit("settings").len(), 1);

    for server in [server, replica] {
        server.process.terminate();
    }
    let installation = installation.with_variable("ALSOVIEWED_CATALOGS__MAIN__LISTS__MAX_BASKET", "70");
    let get_settings = |installation: &Installation| {
        let server = installation.serve();
        let settings = server.get_as_admin("settings").assert_ok();
        server.process.terminate();
        json!([settings["lists"]["max_basket"], settings["url_template"], settings["cover_template"]])
    };
    assert_eq!(get_settings(&installation), json!([70, "https://lib.test/{id}", null]));
    assert_eq!(get_settings(&installation.with_variable("ALSOVIEWED_CATALOGS__MAIN__LISTS__MAX_BASKET", ""))[0], 60);
}

#[test]
fn a_form_shows_the_effect_of_deleting_data_or_weakening_privacy_and_asks_first() {
    let installation = Installation::new();
    let server = installation.serve();
    server
        .post("events", json!({"session_id": 1, "document_id": "a", "timestamp": "2020-01-01T00:00:00Z"}))
        .assert_ok();
    server.recompute();
    let manager = server.create_staff("main", "manager");
    let fields =
        "section=privacy&was:retention_days=&retention_days=30&was:lists.support_floor=3&lists.support_floor=2";
    let question = manager.submit_form("/admin/settings", fields).text;
    ["deletes 1 session for good", "after 2 visits, and not 3"]
        .iter()
        .for_each(|part| assert_contains(&question, part));
    let hash = question.split_once(r#"name="confirmed" value=""#).unwrap().1.split('"').next().unwrap();
    assert_eq!(
        manager.submit_form("/admin/settings", &format!("{}&confirmed={hash}", fields.replace("30", "20"))).status,
        200
    );
    assert_eq!(manager.get("settings").assert_ok()["retention_days"], json!(null));
    let saved = manager.follow_redirect(&manager.submit_form("/admin/settings", &format!("{fields}&confirmed={hash}")));
    assert_contains(&saved, "Changed lists.support_floor from 3 to 2; retention_days from unset to 30.");

    // A field that was not edited does not undo a colleague's change.
    let stale = "section=privacy&was:lists.support_floor=3&lists.support_floor=3";
    assert_contains(
        &manager.follow_redirect(&manager.submit_form("/admin/settings", stale)),
        "Nothing needed changing",
    );
    let refused = manager.submit_form("/admin/settings", &format!("{stale},5"));
    assert!(
        refused.status == 400 && refused.text.contains("must be a number") && refused.text.contains(r#"value="3,5""#)
    );
}

#[test]
fn only_the_admin_key_sets_a_harvests_address_and_a_manager_can_run_it() {
    let (installation, repository) = (Installation::new(), Repository::new(&["a1", "a2", "a3"]));
    let server = installation.serve();
    let (admin, manager) = (server.as_admin(), server.create_staff("main", "manager"));
    let url = format!("{}?apikey=hidden", repository.url);
    let fields = format!("section=harvest&was:harvest.url=&harvest.url={url}");
    manager.patch_settings(json!({"harvests": {"x": {"url": url}}})).assert_problem(403, "only the admin key");
    assert_eq!(manager.submit_form("/admin/settings", &format!("{fields}&try=true")).status, 403);
    assert_eq!(manager.submit_form("/admin/setup", &format!("harvest_url={url}&is_trial=true")).status, 403);
    assert!(repository.state().requests.is_empty());

    assert_contains(
        &admin.submit_form("/admin/settings", &format!("{fields}&try=true")).text,
        "first page has 2 records",
    );
    assert_eq!(installation.export_records(), json!({}));
    assert_contains(
        &admin.follow_redirect(&admin.submit_form("/admin/setup", &format!("harvest_url={url}"))),
        "Started a harvest",
    );
    wait_until("the harvest has run", || server.get_stats()["harvests"][0].is_object());
    assert!(
        ["settings", "/admin/settings", "/admin/setup?system=Koha&site=lib.test", "audit"]
            .iter()
            .all(|path| !manager.get(path).text.contains("=hidden"))
    );

    repository.set_record("a4", Some("A4"));
    assert_eq!(manager.submit_form("/admin/settings-harvest", "name=default").status, 303);
    wait_until("the new record has arrived", || installation.export_records()["a4"].is_object());
    manager.patch_settings(json!({"harvest": {"every": "2h"}})).assert_ok();
    let removal = format!("section=harvest&was:harvest.url={url}&harvest.url=");
    assert_eq!(admin.submit_form("/admin/settings", &removal).status, 303);
    assert_eq!(admin.get("settings").assert_ok()["harvest"], json!(null));
}
