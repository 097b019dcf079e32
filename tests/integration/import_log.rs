use std::io::Write;

use chrono::{DateTime, FixedOffset, TimeDelta, Utc};
use serde_json::json;

use crate::support::*;

const KOHA: [&str; 2] = ["--preset", "koha"];

#[derive(Clone)]
struct LogHit {
    address: String,
    time: DateTime<FixedOffset>,
    target: String,
}

impl LogHit {
    /// A view of `record` by client `client`, `minute` minutes after 00:30 UTC on 5 March 2024.
    fn new(client: u32, minute: i64, record: u32) -> Self {
        Self {
            address: format!("192.0.2.{client}"),
            time: DateTime::parse_from_rfc3339("2024-03-04T19:30:00-05:00").unwrap() + TimeDelta::minutes(minute),
            target: format!("/cgi-bin/koha/opac-detail.pl?biblionumber={record}"),
        }
    }

    fn to_common(&self) -> String {
        format!(
            r#"{} - - [{}] "GET {} HTTP/1.1" 200 512"#,
            self.address,
            self.time.format("%d/%b/%Y:%H:%M:%S %z"),
            self.target
        )
    }

    fn to_combined(&self) -> String {
        format!(r#"{} "https://x.example/?q=\"a b\"" "{BROWSER}""#, self.to_common())
    }
}

/// Three visits of records 1 and 2, then one client's return after a pause.
fn build_hits() -> Vec<LogHit> {
    [(1, 0, 1), (2, 1, 1), (1, 2, 2), (3, 3, 1), (2, 4, 2), (3, 5, 2), (1, 90, 3)]
        .map(|(client, minute, record)| LogHit::new(client, minute, record))
        .into()
}

const BASKETS: [&str; 4] = ["1 2", "1 2", "1 2", "3"];

fn format_log(hits: &[LogHit], line: impl Fn(&LogHit) -> String) -> String {
    hits.iter().map(|hit| line(hit) + "\n").collect()
}

#[test]
fn every_format_gives_the_same_visits() {
    let reversed: Vec<_> = build_hits().into_iter().rev().collect();
    let nginx = r#"log_format json '{"t":"$time_iso8601","ip":"$remote_addr",' '"uri":"$uri$is_args$args","s":$status,"ua":"$http_user_agent"}';"#;
    let apache = r#"%{X-Forwarded-For}i %{%Y-%m-%d %H:%M:%S %z}t %m %U%q %>s \"%{User-Agent}i\" %D"#;
    let iis = format_log(&build_hits(), |hit| {
        let (time, (path, query)) = (hit.time.to_utc().format("%F %T"), hit.target.split_once('?').unwrap());
        let fields = "#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status";
        match hit.address.as_str() {
            "192.0.2.2" => {
                format!("#Fields: c-ip date time cs-uri sc-status\n{} {time} {} 200", hit.address, hit.target)
            }
            _ => format!(
                "#Date: {time}\n{fields}\n{time} GET {path} {query} {} {} 200",
                hit.address,
                BROWSER.replace(' ', "+")
            ),
        }
    });
    let caddy = format_log(&build_hits(), |hit| {
        let request = json!({"remote_ip": "10.0.0.1", "client_ip": hit.address, "method": "GET", "uri": hit.target, "headers": {"User-Agent": [BROWSER]}});
        json!({"ts": hit.time.timestamp() as f64 + 0.5, "request": request, "status": 200}).to_string()
    });
    let haproxy = format_log(&build_hits(), |hit| {
        let time = hit.time.to_utc().format("%d/%b/%Y:%T%.3f");
        format!(
            r#"Mar  5 lb haproxy[7]: {}:80 [{time}] in be/s 0/0/1/2/3 200 9 - - ---- 1/1/0/0/0 0/0 {{opac|{BROWSER}}} "GET {} HTTP/1.1""#,
            hit.address, hit.target
        )
    });
    let split = format_log(&build_hits(), |hit| {
        let (time, (path, query)) = (hit.time.format("%d/%b/%Y %T.007 %z"), hit.target.split_once('?').unwrap());
        format!(r#"{} [{time}] "{path}" "{query}" 200 31"#, hit.address)
    });
    let behind = |head: &str, tail: &str| -> Vec<u8> {
        format_log(&build_hits(), |hit| {
            (hit.to_combined().replace(&hit.address, head) + tail).replace('@', &hit.address)
        })
        .into()
    };
    let cases: [(Vec<u8>, &[&str]); 21] = [
        (iis.into(), &[]),
        (caddy.into(), &[]),
        (haproxy.into(), &[]),
        (split.into(), &["--log-format", r#"%h [%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] "%U" "%q" %s %^FB"#]),
        (behind("pc-@.example.org", ""), &[]),
        (behind("@, 127.0.0.1", ""), &[]),
        (behind("127.0.0.1 @", ""), &[]),
        (behind("opac.example.org:80 127.0.0.1", r#" "DE" "10.0.0.1:80" "@""#), &[]),
        (behind("@", r#" "@""#), &[]),
        (
            behind("::1", r#" "@""#),
            &[
                "--log-format",
                r#"Logformat "%h %l %u %t \"%r\" %s %b \"%{Referer}i\" \"%{User-Agent}i\" \"%{CF-Connecting-IP}i\"" own"#,
            ],
        ),
        (
            format_log(&build_hits(), |hit| hit.to_combined().replace(BROWSER, "-")).into(),
            &["--log-format", "combined"],
        ),
        (
            format_log(&build_hits(), |hit| {
                hit.to_common().replace(&format!("{} -", hit.address), &format!("0.0.0.0 s{}", hit.address))
            })
            .into(),
            &["--log-format", r#"LogFormat %h %{ezproxy-session}i %u %t "%r" %s %b"#],
        ),
        (format_log(&build_hits(), LogHit::to_combined).replace('\n', "\r").into(), &[]),
        (format_log(&build_hits(), LogHit::to_combined).into(), &[]),
        (compress_gzip(format_log(&reversed, LogHit::to_common).replace('\n', "\r\n")), &[]),
        (
            zstd::encode_all(
                format_log(&build_hits(), |hit| format!("opac.example.org:443 {}", hit.to_combined())).as_bytes(),
                0,
            )
            .unwrap(),
            &[],
        ),
        (
            format_log(&build_hits(), |hit| hit.to_common().replace("GET /", "GET http://opac.example.org:80/")).into(),
            &[],
        ),
        (
            format_log(&build_hits(), |hit| {
                format!(r#"{} "{}""#, hit.to_combined().replace(&hit.address, "127.0.0.1"), hit.address)
            })
            .into(),
            &[],
        ),
        (format_log(&build_hits(), |hit| format!("{} 1234", hit.to_combined())).into(), &[]),
        (
            format_log(&build_hits(), |hit| {
                format!(
                    r#"{{"t":"{}","ip":"{}","uri":"{}","s":304,"ua":"{BROWSER}"}}"#,
                    hit.time.to_rfc3339(),
                    hit.address,
                    hit.target
                )
            })
            .into(),
            &["--log-format", nginx],
        ),
        (
            format_log(&build_hits(), |hit| {
                format!(
                    r#"10.9.9.9, {} {} GET {} 200 "{BROWSER}" 7"#,
                    hit.address,
                    hit.time.format("%Y-%m-%d %H:%M:%S %z"),
                    hit.target
                )
            })
            .into(),
            &["--log-format", apache],
        ),
    ];
    let installation = Installation::new();
    let _database = installation.hold_database();
    for (content, flags) in cases {
        assert_contains(&installation.import("log", content, &[&KOHA, flags].concat()), "Read 7 lines: 7 used");
        assert_eq!(installation.export_baskets(), BASKETS);
        // The lines' own offset puts them on this day. Purging it lets the next log cover it anew.
        assert_contains(&installation.run(&["purge", "--from", "2024-03-05", "--to", "2024-03-05"]), "7 views");
    }
}

#[test]
fn what_does_not_count_is_reported_by_reason() {
    let view = LogHit::new(9, 0, 9).to_combined();
    let extras = [
        view.replace("GET", "POST"),
        view.replace(" 200 ", " 404 "),
        view.replace(BROWSER, "Googlebot/2.1"),
        view.replace("opac-detail", "opac-search"),
        view[..view.len() - 10].into(),
        "x".repeat(3 << 20),
    ];
    let crawl: Vec<_> = (100..201).map(|record| LogHit::new(7, 1, record)).collect();
    let future = vec![LogHit::new(8, 60 * 24 * 365 * 70, 5)];
    let installation = Installation::new();
    let summary = installation.import(
        "log",
        extras.join("\n") + "\n" + &format_log(&[build_hits(), crawl, future].concat(), LogHit::to_combined),
        &KOHA,
    );
    for part in [
        "Read 115 lines: 7 used",
        "1  not a GET",
        "1  a status other",
        "1  the user agent is a robot's\n              first: import, line 3",
        "1  not a record's page",
        "2  not in the log format\n              first: import, line 5",
        "101  part of a visit with more than",
        "1  a time in the future",
    ] {
        assert_contains(&summary, part);
    }
    assert!(!summary.contains("192.0.2.") && !installation.run(&["database", "pg_dump"]).contains("192.0.2."));
    assert_eq!(installation.query_sql("SELECT (SELECT count(*) FROM documents), (SELECT count(*) FROM ledger)"), "3|0");
}

#[test]
fn a_log_without_views_says_why() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let good = format_log(&build_hits(), LogHit::to_combined);
    assert_contains(&installation.import_failing("log", &good, &["--preset", "vufind"]), "Check --preset or --pattern");
    assert_contains(&installation.import_failing("log", "a,b\n1,2\n", &KOHA), "--log-format");
    assert_contains(
        &installation.import_failing("log", good.replace(BROWSER, "Googlebot"), &KOHA),
        "every view of a record was set aside",
    );
    assert_contains(&installation.import_failing("log", &good, &["--pattern", "number=([0-9]+)"]), "a group named id");
    assert_contains(
        &installation.import_failing("log", &good, &["--preset", "koha", "--log-format", "%h %r"]),
        "lacks the time",
    );
    assert_contains(
        &installation.import("log", &good, &["--pattern", "number=(?P<id>[0-9]+)", "--dry-run"]),
        "would store 4 visits",
    );
    assert!(installation.export_baskets().is_empty());
}

#[test]
fn a_client_that_cannot_be_one_person_is_not_counted_as_one() {
    let mut installation = Installation::new();
    let _database = installation.hold_database();
    let behind = |head: &str, tail: &str| {
        format_log(&build_hits(), |hit| {
            (hit.to_combined().replace(&hit.address, head) + tail).replace('@', &hit.address)
        })
    };
    let browsers: String = (0..9)
        .map(|number| LogHit::new(1, number, 1).to_combined().replace("128.0\"", &format!("{number}\"")) + "\n")
        .collect();
    for (file, cause) in [
        (behind("0.0.0.0", ""), "most views come from 0.0.0.0, which is masked"),
        (behind("192.0.0.0", ""), "is masked"),
        (behind("::1", ""), "the server itself"),
        (behind("@, 10.0.0.1", ""), "one address, 10.0.0.1, sent most of the views"),
        (behind("10.0.0.1", r#" "@""#), "ALSOVIEWED_TRUSTED_PROXIES=10.0.0.1"),
        (browsers, "cannot be one person"),
    ] {
        assert_contains(&installation.import_failing("log", file, &KOHA), cause);
    }
    installation = installation.with_variable("ALSOVIEWED_TRUSTED_PROXIES", "10.0.0.1");
    let file = behind("@, 10.0.0.1", "") + &LogHit::new(1, 0, 9).to_combined().replace("192.0.2.1", "127.0.0.1");
    let said = installation.import("log", file, &KOHA);
    assert!(said.contains("1  from an address that stands for many") && said.contains("from 4 clients"), "{said}");
    assert_eq!(installation.export_baskets(), BASKETS);
}

#[test]
fn repeats_and_overlaps_count_once_and_a_second_server_counts_too() {
    let (installation, hits) = (Installation::new(), build_hits());
    let _database = installation.hold_database();
    let (older, newer) = (
        installation.write_file("access.log.2", format_log(&hits[..4], LogHit::to_combined)),
        installation.write_file("access.log.1", format_log(&hits[2..6], LogHit::to_combined)),
    );
    installation.run(&["import", "log", newer, older, "--preset", "koha"]);
    let mut piped = installation.spawn(&["import", "log", "-", "--preset", "koha"]);
    piped.child.stdin.take().unwrap().write_all(format_log(&hits, LogHit::to_combined).as_bytes()).unwrap();
    piped.wait_for("6  in a period already imported");
    piped.wait_for("Pass:");
    assert_contains(&installation.import("log", format_log(&hits, LogHit::to_combined), &KOHA), "Stored 0 visits");
    assert_eq!(installation.export_baskets(), BASKETS);

    let other_server = format_log(&[LogHit::new(20, 0, 7), LogHit::new(20, 5, 8)], LogHit::to_combined);
    assert_contains(&installation.import_failing("log", &other_server, &KOHA), "--source web2");
    assert_contains(
        &installation.import("log", &other_server, &["--preset", "koha", "--source", "web2"]),
        "Stored 1 visit",
    );
}

#[test]
fn a_period_that_the_widget_collected_is_skipped() {
    let installation = Installation::for_pages("");
    let server = installation.serve();
    let now = LogHit { time: Utc::now().fixed_offset(), ..LogHit::new(1, 0, 50) };
    server.post_from_page("views", "192.0.2.1", &[], json!({"document_id": "50"})).assert_ok();
    let summary =
        installation.import("log", format_log(&[build_hits(), vec![now.clone()]].concat(), LogHit::to_combined), &KOHA);
    assert_contains(&summary, "1  in a period that the widget or events covered");
    assert_eq!(installation.export_baskets(), BASKETS);
    let flags = ["--preset", "koha", "--despite-widget", "--source", "production"];
    assert_contains(&installation.import("log", now.to_combined(), &flags), "Stored 1 visit");
}

#[test]
fn a_day_that_events_covered_is_not_counted_again() {
    let installation = Installation::new();
    let server = installation.serve();
    server
        .post("events", serde_json::json!({"session_id": "s", "document_id": "1", "timestamp": "2025-03-01T10:00:00Z"}))
        .assert_ok();
    let log: String = [1, 5]
        .map(|day| format!("192.0.2.1 - - [0{day}/Mar/2025:10:00:00 +0000] \"GET /bib/{day} HTTP/1.1\" 200 1\n"))
        .concat();
    assert_contains(&installation.import("log", log, &["--preset", "koha"]), "the widget or events covered");
    assert_eq!(installation.export_baskets(), ["1", "5"]);
}

#[test]
fn one_site_is_taken_from_a_shared_log() {
    let format_line = |host: &str, id: u32| {
        format!(
            "{host} 203.0.113.7 - - [01/Mar/2024:10:00:0{id} +0000] \"GET /bib/{id} HTTP/1.1\" 200 5 \"-\" \"{BROWSER}\"\n"
        )
    };
    let log = [("town.example:443", 1), ("www.Town.example:80", 5), ("college.example:443", 8)]
        .map(|(host, id)| format_line(host, id))
        .concat();
    let installation = Installation::new();
    for flags in [&[][..], &["--host", "other.example"]] {
        let message = installation.import_failing("log", &log, &[&["--preset", "koha"], flags].concat());
        assert_contains(&message, "Its hosts are `town.example` (2 requests), `college.example` (1 request)");
    }
    installation.import("log", &log, &["--preset", "koha", "--host", "college.example"]);
    assert_eq!(installation.export_baskets(), ["8"]);
    let configured = Installation::new().with_settings("[catalogs.main]\norigins = ['https://town.example']");
    configured.import("log", &log, &["--preset", "koha"]);
    assert_eq!(configured.export_baskets(), ["1 5"]);
}

#[test]
fn tabs_repeated_variables_and_traefiks_json_are_read() {
    let installation = Installation::new();
    let _database = installation.hold_database();
    let repeated = "$remote_addr [$time_local] $time_iso8601 \"$request\" $uri $status";
    let traefik = r#"{"ClientHost":"203.0.113.7","DownstreamStatus":200,"RequestMethod":"GET","RequestPath":"/bib/3?a\u0026b","StartUTC":"2024-03-03T10:00:10.123456789Z"}"#;
    for (log, flags) in [
        (
            "#Fields: date time c-ip cs-method cs-uri-stem sc-status\n2024-03-01\t10:00:10\t203.0.113.7\tGET\t/bib/1\t200\n",
            &[][..],
        ),
        (
            "203.0.113.7 [02/Mar/2024:10:00:10 +0000] 2024-03-02T10:00:10+00:00 \"GET /opac-detail.pl?bib=2 HTTP/1.1\" /opac-detail.pl 200\n",
            &["--log-format", repeated],
        ),
        (traefik, &[]),
    ] {
        installation.import("log", log, &[&["--preset", "koha", "--no-pass"], flags].concat());
    }
    assert_eq!(installation.export_baskets(), ["1", "2", "3"]);
}
