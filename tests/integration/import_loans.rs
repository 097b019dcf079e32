use alsoviewed::base::day::Day;
use serde_json::{Value, json};

use crate::support::marc::build_record;
use crate::support::*;

fn get_usage(server: &TestServer, from: &str, to: &str) -> Value {
    server.get_as_admin(&format!("stats?from={from}&to={to}&by=month")).assert_ok()["usage"].take()
}

#[test]
fn each_systems_report_needs_no_flag_and_only_its_loans_count() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let marc = [
        build_record("001 a\n245 10$aAnts\n952   $p0031$97"),
        build_record("001 b\n245 10$aBees\n952 ff$m32\n852   $pX33\n945   $i34"),
    ];
    let (items, table) = (
        installation.write_file("items.mrc", marc.concat()),
        installation.write_file("items.csv", "id,barcodes\na,31\nb,9|32\n"),
    );
    let reports: [(&str, &[&str]); 7] = [
        (
            "borrowernumber,biblionumber,issuedate,timestamp\n1,a,2024-03-15 10:05:00,x\n1,b,2024-04-15 10:05:00,x\n,c,2024-03-15 10:05:00,x\n",
            &[],
        ),
        (
            "datetime,type,itemnumber,borrowernumber\n2024-03-15 10:05,issue,7,1\n2024-03-16 10:05,renew,7,1\n2024-03-17 10:05,return,7,2\n",
            &["--items", items],
        ),
        (
            "User Primary Identifier,MMS Id,Loan Date,Loan Time,In House Loan Indicator\nu,a,3/15/2024,10:05:00,N\nu,b,3/16/2024,10:05:00,N\nv,c,3/16/2024,11:00:00,Y\nNone,c,3/16/2024,12:00:00,N\n",
            &[],
        ),
        (
            "patron_record_id,document_id,op_code,transaction_gmt\n4,.a1,o,2024-03-15 10:05:00-05\n4,.b2,o,2024-03-15 10:06:00-05\n4,.c3,i,2024-03-15 10:07:00-05\n",
            &["--id-pattern", "[a-c]"],
        ),
        (
            "User barcode,Item barcode,Object,Circ action,Date\nu,31,Loan,Checked out,2024-03-15 10:05\nu,32,Loan,Checked out through override,2024-03-15 10:06\nu,,Fee/Fine,Billed,2024-03-15 10:07\n-,31,Loan,Checked out,2024-03-15 10:08\n",
            &["--items", table],
        ),
        (
            "Patron,Barcode,Checkout Date/Time,Parent Circulation\n4,31,2024-03-15 10:05,\n4,x33,2024-03-15 10:06,\n5,34,2024-03-15 10:07,81\n5,weeded,2024-03-15 10:08,\n",
            &["--items", items],
        ),
        (
            "patron,bib,date,branch\n1,a,2024-03-15,East\n1,b,2024-03-15,WEST\n1,c,2024-03-15,Depot\n",
            &["--where", "Branch=east", "--where", "branch=west"],
        ),
    ];
    for (report, flags) in reports {
        installation.import("loans", report, &[flags, &["--no-pass"]].concat());
        assert_eq!(
            installation.export_baskets(),
            [if report.contains("itemnumber") { "a" } else { "a b" }],
            "{report}"
        );
        installation.run(&["purge", "--from", "1970-01-01"]);
    }
    for (report, flags, cause) in [
        (reports[1].0, &[][..], "`itemnumber` names copies, not records"),
        ("patron,barcode\n1,99\n", &["--items", items], "lacks the copies of 1 row"),
        (reports[6].0, &["--where", "site=East"], "has no column `site`"),
    ] {
        assert_contains(&installation.import_failing("loans", report, flags), cause);
    }
}

#[test]
fn one_import_gives_whole_baskets_and_counts_each_loan_on_its_day() {
    let installation = Installation::new();
    let (recent, today) = (Day::today().add_days(-3), Day::today().to_string());
    let rows =
        (0..40).map(|borrower| format!("p{borrower},a,2024-01-10\np{borrower},a,2024-01-10\np{borrower},b,{recent}\n"));
    let shared = (0..600).map(|number| format!("7,shared{number},2024-01-10\n"));
    let file = format!("patron,bib,date\n{}", rows.chain(shared).collect::<String>());
    assert_contains(&installation.import("loans", &file, &[]), "Stored 120 new loans of 40 borrowers");
    assert_contains(&installation.import("loans", &file, &[]), "Stored 0 new loans");
    installation.import("sessions", "session_id,document_id,timestamp\ns,a,2024-01-10\n", &[]);
    let server = installation.serve();
    let january = get_usage(&server, "2024-01-01", "2024-01-31");
    assert_eq!(
        [&january["total"]["loans"], &january["total"]["views"], &january["most_viewed"][0]["visits"]],
        [80, 1, 81]
    );
    assert_eq!(
        server.get("popular").assert_ok()["documents"],
        json!([{"document_id": "b", "title": null, "url": null}])
    );
    assert_eq!(server.get_list("a"), ["b"]);
    assert!(
        installation
            .run(&["export", "sessions"])
            .lines()
            .filter(|line| line.contains(",b,"))
            .all(|line| line.ends_with(','))
    );

    let count_loans = || get_usage(&server, "2024-01-01", &today)["total"]["loans"].take();
    installation.run(&["purge", "--document", "b"]);
    assert_eq!(count_loans(), 80);
    wait_until("b is no longer popular", || server.get("popular").assert_ok()["documents"] == json!([]));
    installation.run(&["purge", "--from", "1970-01-01"]);
    assert_eq!((count_loans(), installation.query_sql("SELECT count(*) FROM loan_days")), (json!(0), "0".into()));
    installation.import("loans", &file, &[]);
    assert_eq!(count_loans(), 120);
}

#[test]
fn borrowers_of_the_same_titles_on_one_day_count_once_each_from_their_own_files() {
    // File names have few hashes, so the secret is fixed.
    let installation = Installation::new().with_variable("ALSOVIEWED_SECRET", "a secret for this test");
    let _database = installation.hold_database();
    // Five borrowers cannot all have different buckets.
    for borrower in (1..=5).chain(1..=5) {
        let name = format!("branch{borrower}.csv");
        installation.write_file(&name, format!("patron,bib,date\n{borrower},a,2024-03-15\n{borrower},b,2024-03-15\n"));
        installation.run(&["import", "loans", &name, "--no-pass"]);
    }
    let rows: String = (1..=6).map(|borrower| format!("{borrower},a,2024-03-15\n{borrower},b,2024-03-15\n")).collect();
    assert_contains(
        &installation.import("loans", format!("patron,bib,date\n{rows}"), &[]),
        "Stored 2 new loans of 1 borrower",
    );
    assert_eq!(installation.export_baskets(), ["a b"; 6]);
}

#[test]
fn usage_whose_ids_match_almost_no_record_is_refused() {
    let installation = Installation::new();
    let records: String = (100..140).map(|number| format!("b{number},Title{number}x\n")).collect();
    installation.import("documents", format!("id,title\n{records}"), &[]);
    let rows: String = (100..140).map(|number| format!("p{},.b{number}x\n", number / 2)).collect();
    let file = format!("session_id,document_id\n{rows}");
    for kind in ["sessions", "loans"] {
        assert_contains(
            &installation.import_failing(kind, &file, &[]),
            "0 of 40 ids do. An id here looks like `.b100x`, and a record's like `b100`",
        );
    }
    assert_eq!(installation.export_baskets(), [""; 0]);
    assert_contains(&installation.import("loans", &file, &["--id-pattern", "b[0-9]+"]), "40 new loans");
    assert_contains(&installation.import("sessions", &file, &["--force"]), "40 new views");
}
