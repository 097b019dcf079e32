//! Experiments, outcomes and the quality page.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_address_has_one_arm_and_counts_once_a_day_on_every_replica() {
    let installation = Installation::for_pages("");
    let (server, replica) = (installation.serve(), installation.serve_replica());
    let send = |server: &TestServer, address: &str, headers: &[(&'static str, &str)], body: Value| {
        server.post_from_page("experiment", address, headers, body).assert_ok()
    };
    let assign = |server: &TestServer, address: &str| send(server, address, &[], json!({"kind": "assignment"}));
    assert_eq!(assign(&server, "192.0.2.1"), json!({}));
    let admin = server.as_admin();
    assert_eq!(admin.submit_form("/admin/experiments", "alternative=host_box&selector=a%7Bcolor:red%7D").status, 400);
    assert_eq!(
        ["similar_only", "grid"]
            .map(|kind| admin.submit_form("/admin/experiments", &format!("alternative={kind}")).status),
        [303, 409]
    );
    wait_until("the replica announces it", || {
        replica.get("recommendations?document=a").assert_ok()["experiment"] == true
    });

    let assigned = assign(&server, "2001:db8:0:1::1");
    for network in 2..40 {
        let (address, browser) = (format!("2001:db8:0:{network:x}::1"), format!("{BROWSER} {network}"));
        let click = json!({"kind": "click", "assignment": assigned["assignment"], "token": browser});
        assert_eq!(send([&server, &replica][network % 2], &address, &[("user-agent", &browser)], click), assigned);
    }
    assert_eq!(send(&server, "192.0.2.2", &[("sec-gpc", "1")], json!({"kind": "assignment"})), json!({}));
    assert_eq!(send(&server, "192.0.2.2", &[], json!({"kind": "click", "assignment": "1-2020-01-01-ours"})), json!({}));
    server.recompute();
    let totals = "SELECT string_agg(split_part(name, '_', 4) || amount, ' ' ORDER BY name) FROM daily_totals WHERE name LIKE 'experiment%'";
    assert_eq!(installation.query_sql(totals), "assignment1 click1 impression1");
    let ours_count =
        (0..100).filter(|number| assign(&server, &format!("198.51.100.{number}"))["arm"] == "ours").count();
    assert!((20..=80).contains(&ours_count), "{ours_count}");

    assert_contains(
        &admin.follow_redirect(&admin.submit_form("/admin/experiments", "stop=1")),
        "Stopped the experiment",
    );
    assert_eq!(
        (assign(&server, "192.0.2.1"), server.get("recommendations?document=a").assert_ok()["experiment"].take()),
        (json!({}), json!(null))
    );
}

#[test]
fn an_outcome_follows_only_a_click_on_its_work_in_the_same_visit() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    let records = ["a", "b", "b2", "c"].map(|id| json!({"document_id": id, "title": id, "work": &id[..1]}));
    server.post("documents", json!(records)).assert_ok();
    worker.run_during(|| server.seed_sessions(&[&["a", "b"]]));
    assert_eq!(server.get_summary("document=a&tested=off"), "");
    let report = |address, kind: &str, id: &str| {
        server.post_from_page("outcomes", address, &[], json!({"kind": kind, "document_id": id})).assert_ok()
    };
    report("192.0.2.1", "hold", "b");
    std::thread::sleep(std::time::Duration::from_millis(2));
    server
        .post_from_page(
            "feedback",
            "192.0.2.1",
            &[],
            json!({"kind": "click", "document_id": "a", "recommended_id": "b"}),
        )
        .assert_ok();
    worker.run_due_jobs();
    for (address, kind, id) in [
        ("192.0.2.1", "hold", "b2"),
        ("192.0.2.1", "hold", "c"),
        ("192.0.2.2", "hold", "b"),
        ("192.0.2.3", "download", "secret-id"),
    ] {
        report(address, kind, id);
    }
    worker.end_visits(&server);
    report("192.0.2.1", "loan", "b");
    worker.run_due_jobs();

    let get_usage = || {
        server.get_as_admin(&format!("stats?to={}", (chrono::Utc::now() + TimeDelta::days(1)).date_naive())).assert_ok()
            ["usage"]
            .take()
    };
    let count = |all, followed| json!({"all": all, "followed_click": followed});
    assert_eq!(
        get_usage()["total"]["outcomes"],
        json!({"hold": count(4, 1), "loan": count(1, 0), "download": count(1, 0)})
    );
    assert_contains(&installation.run(&["export", "usage", "--table", "most-opened"]), "b,b,,,1");
    assert!(
        !installation.create_dump().contains("secret-id")
            && installation.query_sql("SELECT count(*) FROM open_visits") == "0"
    );
    installation.run(&["purge", "--document", "b"]);
    assert_eq!(get_usage()["most_opened"], json!([]));
}

#[test]
fn the_worker_scores_the_box_beside_uploaded_lists_as_evaluate_does() {
    let installation = Installation::new();
    let (server, mut worker) = installation.serve_with_clock();
    let get_page = || server.get_as_admin("/admin/quality").text;
    installation.import("sessions", to_csv(&generate_views(2_000)), &[]);
    assert_contains(&get_page(), "not been scored yet");
    worker.advance_and_run(TimeDelta::minutes(1));
    assert_contains(&get_page(), "of the time, less often than plain counting");

    // The third entry is unknown, and the sixth is past the five that count.
    let to_rows = |id: u32| {
        [format!("d{}", id ^ 1), "d400".into(), "x".into(), "d401".into(), "d402".into(), format!("d{}", id / 6 * 6)]
            .map(|other| format!("d{id},{other}\n"))
    };
    let lists = format!("document_id,recommended_id\n{}", (0..420).flat_map(to_rows).collect::<String>());
    assert_contains(
        &installation.import_failing("baseline", "document_id,recommended_id\nx,y\n", &[]),
        "no pair of the catalogue's ids",
    );
    installation.import("baseline", &lists, &[]);
    worker.run_due_jobs();
    let scores: Value = serde_json::from_str(&installation.run(&[
        "evaluate",
        "--json",
        "--baseline",
        installation.write_file("lists.csv", lists),
    ]))
    .unwrap();
    let baseline = scores.as_array().unwrap().last().unwrap();
    assert!(baseline["method"] == "baseline" && baseline["hit_rate"].as_f64() > Some(0.05), "{baseline}");
    assert_contains(
        &get_page(),
        &format!("more often than the uploaded lists ({:.1}%)", 100.0 * baseline["hit_rate"].as_f64().unwrap()),
    );
}
