//! No contributor creates a pair alone, or raises its count without bound.

use std::fmt::Write;

use crate::support::*;

/// One visit on a day of 2024.
fn append_visit(log: &mut String, client: &str, day: u32, records: &[u32]) {
    let date = chrono::NaiveDate::from_yo_opt(2024, day).unwrap().format("%d/%b/%Y");
    for record in records {
        writeln!(log, r#"{client} [{date}:10:00:00 +0000] "GET /bib/{record} HTTP/1.1" 200 1 "-" "{BROWSER}""#)
            .unwrap();
    }
}

#[test]
fn one_address_makes_no_pair_over_days_imports_and_the_widget_together() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    for day in 1..=6 {
        let mut log = String::new();
        append_visit(&mut log, &format!("2001:db8:1:{day}::1 - -"), day * 5, &[1, 2]);
        append_visit(&mut log, &format!("192.0.2.{day} - one-user"), day * 5, &[3, 4]);
        installation.import("log", log, &["--preset", "koha"]);
        server.post_views(&format!("2001:db8:1:f{day}::1"), &["1", "2"]);
    }
    worker.end_visits(&server);
    assert_eq!((installation.export_baskets().len(), server.get_stats()["lists"].take()), (18, 0.into()));
}

#[test]
fn one_person_makes_no_pair_by_signing_in_and_out() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    for day in 1..=3 {
        let mut log = String::new();
        for person in 1..=20 {
            let user = if day == 1 { "-".into() } else { format!("user{person}") };
            append_visit(&mut log, &format!("192.0.2.{person} - {user}"), day, &[2 * person, 2 * person + 1]);
        }
        assert_contains(&installation.import("log", log, &["--preset", "koha"]), "Pass: 0 lists");
    }
    assert_eq!(installation.export_baskets().len(), 60);
    let exported = installation.write_file("exported", installation.run(&["export", "sessions"]));
    assert_eq!(installation.run(&["compute", exported]).lines().count(), 1);
}

#[test]
fn three_different_people_make_a_pair_nine_times_in_ten() {
    for is_signed_in in [false, true] {
        let mut log = String::new();
        for (pair, person) in (0..1_000).flat_map(|pair| (0..3).map(move |person| (pair, person))) {
            append_visit(
                &mut log,
                &if is_signed_in {
                    format!("192.0.2.1 - user{pair}-{person}")
                } else {
                    format!("10.{person}.{}.{} - -", pair / 200, 1 + pair % 200)
                },
                1,
                &[2 * pair + 1, 2 * pair + 2],
            );
        }
        let installation = Installation::new();
        installation.import("log", log, &["--preset", "koha"]);
        let pairs = installation.run(&["export", "lists"]).lines().count() / 2;
        assert!((900..975).contains(&pairs), "{pairs}");
    }
}

#[test]
fn one_address_cannot_raise_a_count_beyond_the_cap() {
    let mut log = String::new();
    for person in 1..=250 {
        append_visit(
            &mut log,
            &format!("10.0.0.{person} - -"),
            1,
            if person <= 40 {
                &[1, 2]
            } else if person <= 46 {
                &[1, 3]
            } else {
                &[8, 9]
            },
        );
    }
    (1..=300).for_each(|day| append_visit(&mut log, "192.0.2.1 - -", day, &[1, 3]));
    let installation = Installation::new().with_settings("[catalogs.main.lists]\nmethod = 'posici'");
    installation.import("log", log, &["--preset", "koha"]);
    let explained: serde_json::Value = serde_json::from_str(&installation.run(&["explain", "1", "--json"])).unwrap();
    let [first, second] = [0, 1].map(|index| &explained["neighbours"][index]);
    assert!(first["count"] == 40 && second["count"].as_u64().unwrap() <= 3 * 6 + 1, "{explained}");
}
