//! Loan histories: no stored data identifies a borrower, and no loan counts twice.

use std::ops::Range;

use alsoviewed::ingest::SessionHasher;
use serde_json::json;

use crate::support::*;

/// Each of twenty borrowers takes two books on each of these days in March.
fn build_loans_csv(days: Range<u32>) -> String {
    let rows = days.flat_map(|day| {
        (0..20).flat_map(move |borrower| {
            [0, 1].map(|book| {
                format!("p{borrower},b{},2024-03-{day:02} 10:{borrower:02}\n", (borrower + day * book) % 30 + 30 * book)
            })
        })
    });
    format!("session_id,document_id,timestamp\n{}", rows.collect::<String>())
}

fn count_views(installation: &Installation) -> String {
    installation.query_sql("SELECT sum(cardinality(documents)) FROM baskets")
}

/// How many baskets someone with the secret finds under the borrowers' numbers.
fn count_linkable_baskets(installation: &Installation) -> String {
    let hasher = SessionHasher::new(&"the-secret".to_owned().into(), "main");
    let starts =
        |borrower: i64| (0..31).map(move |day| format!("p{borrower}@{}", 1_709_287_200 + day * 86_400 + borrower * 60));
    let names = (0..20).flat_map(|borrower| starts(borrower).chain([format!("p{borrower}")]));
    let keys: Vec<_> = names.map(|name| hasher.hash_session(&name).to_string()).collect();
    installation.query_sql(&format!("SELECT count(*) FROM baskets WHERE key IN ({})", keys.join(",")))
}

#[test]
fn overlapping_exports_count_once_and_identify_nobody() {
    for (flags, first, all) in
        [(&["--idle", "1h"][..], "400", "600"), (&["--idle", "2days"], "220", "340"), (&[], "220", "340")]
    {
        let installation = Installation::new();
        let _database = installation.hold_database();
        for file in [build_loans_csv(1..11), build_loans_csv(1..11), build_loans_csv(3..5)] {
            installation.import("sessions", file, flags);
            assert_eq!(count_views(&installation), first, "{flags:?}");
        }
        assert_contains(
            &installation.import("sessions", build_loans_csv(6..16), flags),
            "200 rows had been imported before",
        );
        assert_eq!(
            (count_views(&installation), count_linkable_baskets(&installation)),
            (all.into(), "0".into()),
            "{flags:?}"
        );

        installation.run(&["purge", "--from", "2024-01-01"]);
        installation.import("sessions", build_loans_csv(1..11), flags);
        assert_eq!(count_views(&installation), first);
    }
}

#[test]
fn importing_a_file_again_replaces_the_histories_that_were_stored_under_borrowers() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    // Under the heading session_id, one day's loans are stored as earlier releases stored them.
    installation.import("sessions", build_loans_csv(1..2), &[]);
    assert_eq!(count_linkable_baskets(&installation), "20");
    assert_contains(&installation.import("sessions", build_loans_csv(1..11), &[]), "180 new views and 0 new sessions");
    assert_eq!((count_views(&installation), count_linkable_baskets(&installation)), ("220".into(), "0".into()));
}

#[test]
fn one_borrowers_repeated_loans_make_no_pair() {
    let month = |month: u32| {
        format!(
            "session_id,document_id,timestamp\np,a,2024-{month:02}-01\np,b,2024-{month:02}-01\np,c,2024-{month:02}-20\n"
        )
    };
    for flags in [&["--idle", "1day"][..], &[]] {
        let installation = Installation::new();
        let _database = installation.hold_database();
        (1..=9).for_each(|number| {
            assert_contains(&installation.import("sessions", month(number), flags), "Pass: 0 lists")
        });
        assert_contains(&installation.run(&["explain", "a"]), "may all be one reader's");
        let exported = installation.write_file("exported", installation.run(&["export", "sessions"]));
        assert_eq!(installation.run(&["compute", exported]).lines().count(), 1);
    }
}

#[test]
fn exports_of_library_systems_import_unmodified() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let koha = "borrowernumber\tbiblionumber\tissuedate\nNULL\t1\t2024-03-01\nNULL\t2\t2024-03-01\n\\N\t3\t2024-03-01\n7\tNULL\t2024-03-01\n7\t4\t2024-03-01\n";
    let said = installation.import(
        "sessions",
        koha,
        &["--session-column", "borrowernumber", "--time-column", "issuedate", "--idle", "1day"],
    );
    assert_contains(&said, "4  an id that is NULL");
    let alma = "Patron,Record ID,Loan Date,Loan Time\n1,a,3/14/2024,09:00:00\n1,b,3/14/2024,09:01:00\n1,c,3/14/2024,17:00:00\n";
    installation.import(
        "sessions",
        alma,
        &["--session-column", "Patron", "--time-column", "Loan Date", "--idle", "1h"],
    );
    assert_eq!(installation.export_baskets(), ["4", "a b", "c"]);
}

#[test]
fn two_branches_that_lend_one_title_on_one_day_both_count() {
    let installation = Installation::new();
    let loans = |branch: &str| {
        format!(
            "user,document_id,date\n{branch}1,same,2025-03-01\n{branch}2,{branch}a,2025-03-01\n{branch}3,{branch}b,2025-03-01\n"
        )
    };
    for (branch, stored) in [("north", "3 new views"), ("south", "3 new views"), ("south", " 0 new views")] {
        assert_contains(&installation.import("sessions", loans(branch), &["--idle", "1day"]), stored);
    }
}

#[test]
fn a_file_of_people_is_never_stored_under_their_numbers_whatever_its_span() {
    for (header, row_end, flags) in [
        ("patron,document_id,date", ",2025-03-01", &["--session-column", "patron"][..]),
        ("Lesernummer,document_id,date", ",2025-03-01", &["--session-column", "Lesernummer"]),
        ("patron,document_id", "", &["--session-column", "patron"]),
        ("session_id,document_id", "", &["--identifies", "person"]),
    ] {
        let installation = Installation::new();
        let server = installation.serve();
        installation.import("sessions", format!("{header}\np1,a{row_end}\np1,b{row_end}\n"), flags);
        assert_eq!(count_linkable_baskets(&installation), "0", "{header}");
        server.post("events", json!({"session_id": "p1", "document_id": "probe"})).assert_ok();
        // Nor does a later loan join the event that happens to have the borrower's number.
        installation.import("sessions", format!("{header}\np1,c{row_end}\n"), flags);
        assert_eq!(installation.export_baskets(), ["a b", "c", "probe"], "{header}");
    }
}

#[test]
fn one_borrower_makes_no_pair_across_weekly_files_prefixes_and_an_export() {
    for is_dated in [true, false] {
        let import_week = |installation: &Installation, week: u32| {
            let date = if is_dated { format!("2025-03-{:02}", 7 * week) } else { String::new() };
            let file = format!("patron,document_id,date\np1,a,{date}\np1,b,{date}\np1,week{week},{date}\n");
            installation.import("sessions", file, &["--session-column", "patron", "--prefix", &format!("{week}-")])
        };
        let (first, second) = (Installation::new(), Installation::new());
        let _databases = (first.hold_database(), second.hold_database());
        import_week(&first, 1);
        second.import("sessions", first.run(&["export", "sessions"]), &[]);
        for installation in [&first, &second] {
            (2..=4).for_each(|week| assert_contains(&import_week(installation, week), "Pass: 0 lists"));
            assert_eq!(installation.export_baskets().len(), 4);
        }
    }
}

#[test]
fn undated_loans_count_once_in_repeated_and_cumulative_files() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let import = |borrowers: Range<u32>, books: Range<u32>, prefix: &str| {
        let rows =
            borrowers.flat_map(|borrower| books.clone().map(move |book| format!("p{borrower},b{}\n", borrower + book)));
        let file = format!("patron,document_id\n{}", rows.collect::<String>());
        installation.import("sessions", file, &["--session-column", "patron", "--prefix", prefix]);
        (installation.export_baskets().len(), count_views(&installation))
    };
    for prefix in ["x", "y", "z"] {
        assert_eq!(import(0..10, 0..2, prefix), (10, "20".into()));
    }
    assert_eq!(import(0..12, 0..3, "x"), (12, "36".into()));
    assert_eq!(import(0..12, 1..4, "x"), (24, "72".into()));
    assert_eq!(import(0..12, 0..3, "x"), (24, "72".into()));
    assert_eq!(count_linkable_baskets(&installation), "0");
}

#[test]
fn a_prefix_does_not_make_a_dated_loan_new_again() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    for prefix in ["x", "y"] {
        installation.import("sessions", build_loans_csv(1..3), &["--identifies", "person", "--prefix", prefix]);
        assert_eq!(count_views(&installation), "60");
    }
}
