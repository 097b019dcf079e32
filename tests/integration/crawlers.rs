//! Generated logs with readers, crawlers with browser user agents, and proxies that strip the evidence of either.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const RECORDS: usize = 1_200;
const SITE: &str = "https://opac.example.org";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Crawler {
    Ascending,
    /// It fetches assets and sends referrers, so only its id order identifies it.
    DescendingBrowser,
    /// In the order of a sitemap, with the home page as its referrer.
    Shuffled,
    /// Each address takes two or three records.
    Swarm,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum LogVariant {
    Everything,
    NoAssets,
    NoReferrers,
    /// As under `Referrer-Policy: origin`.
    SitesOnly,
    /// A proxy dropped referrers for the second half of the time.
    ReferrersForAWhile,
}

struct LoggedRequest {
    second: i64,
    client: u32,
    target: String,
    referrer: String,
}

/// Ids have a prefix and wide, uneven gaps. Topics are scattered over them in sets of three.
fn format_record_path(record: usize) -> String {
    format!("/Record/lib-{}", 1_000_000 + record * 517 + record * record % 311)
}

fn generate_reader_requests() -> Vec<LoggedRequest> {
    let (mut random, mut requests) = (Xoshiro256PlusPlus::seed_from_u64(3), Vec::new());
    for client in 0..3_000 {
        let (mut second, topic, mut referrer) =
            (random.random_range(0..40 * 86_400), random.random_range(0..100), "-".to_owned());
        let mut targets: Vec<_> = (0..random.random_range(2..6))
            .map(|_| format_record_path(3 * (topic + 100 * random.random_range(0..4)) + random.random_range(0..3)))
            .collect();
        targets.splice(0..0, random.random_bool(0.4).then(|| "/Search?q=x".into()));
        for (step, target) in targets.into_iter().enumerate() {
            second += random.random_range(5..200);
            let page_url = format!("{SITE}{target}");
            requests.push(LoggedRequest { second, client, target, referrer });
            requests.extend((step == 0 && random.random_bool(0.3)).then(|| LoggedRequest {
                second,
                client,
                target: "/site.css".into(),
                referrer: page_url.clone(),
            }));
            referrer = page_url;
        }
    }
    requests
}

fn generate_crawler_requests(kind: Crawler) -> Vec<LoggedRequest> {
    let (mut random, mut requests, mut client) = (Xoshiro256PlusPlus::seed_from_u64(4), Vec::new(), 10_000);
    let mut order: Vec<usize> = (0..RECORDS).collect();
    match kind {
        Crawler::DescendingBrowser => order.reverse(),
        Crawler::Shuffled => order.shuffle(&mut random),
        _ => {}
    }
    for crawl in 0..8 {
        for (index, batch) in order.chunks(if kind == Crawler::Swarm { 3 } else { 20 }).enumerate() {
            client += 1;
            for (step, &record) in batch.iter().enumerate() {
                let second = crawl * 2 * 86_400 + index as i64 * 200 + step as i64 * 3;
                let referrer = match kind {
                    Crawler::DescendingBrowser => format!("{SITE}/Search"),
                    Crawler::Shuffled => format!("{SITE}/"),
                    _ => "-".into(),
                };
                let other = if kind == Crawler::DescendingBrowser { "/site.css" } else { "/robots.txt" };
                requests.extend([format_record_path(record), other.into()].map(|target| LoggedRequest {
                    second,
                    client,
                    target,
                    referrer: referrer.clone(),
                }));
            }
        }
    }
    requests
}

fn format_log<'a>(requests: impl Iterator<Item = &'a LoggedRequest>, logging: LogVariant) -> String {
    let logged = requests.filter(|request| logging != LogVariant::NoAssets || request.target.starts_with("/Record"));
    let line = |LoggedRequest { second, client, target, referrer }: &LoggedRequest| {
        let referrer = match logging {
            LogVariant::NoReferrers => "-",
            LogVariant::ReferrersForAWhile if *second >= 20 * 86_400 => "-",
            LogVariant::SitesOnly if referrer != "-" => "https://opac.example.org/",
            _ => referrer,
        };
        let time = chrono::DateTime::from_timestamp(1_704_067_200 + second, 0).unwrap().format("%d/%b/%Y:%H:%M:%S %z");
        format!(
            "10.{}.{}.7 - - [{time}] \"GET {target} HTTP/1.1\" 200 1 \"{referrer}\" \"{BROWSER}\"\n",
            client / 256,
            client % 256
        )
    };
    logged.map(line).collect()
}

#[test]
fn crawlers_create_no_pair_and_readers_are_kept() {
    let (installation, readers) = (Installation::new(), generate_reader_requests());
    let _database = installation.hold_database();
    let pairs = |log: String| {
        let said = installation.import("log", log, &["--preset", "vufind"]);
        let lists = installation.run(&["export", "lists"]);
        let pairs: BTreeSet<_> =
            lists.lines().skip(1).map(|row| row.split(',').step_by(2).collect::<Vec<_>>().join(" ")).collect();
        installation.run(&["purge", "--from", "1970-01-01"]);
        (pairs, said)
    };
    let (honest, said) = pairs(format_log(readers.iter(), LogVariant::Everything));
    assert!(honest.len() > 2_000 && !said.contains("part of a crawl") && said.contains("from 3,000 clients"), "{said}");
    for (crawler, logging) in [
        (Crawler::Ascending, LogVariant::NoReferrers),
        (Crawler::DescendingBrowser, LogVariant::Everything),
        (Crawler::Shuffled, LogVariant::Everything),
        (Crawler::Swarm, LogVariant::NoAssets),
        (Crawler::Swarm, LogVariant::SitesOnly),
        (Crawler::Swarm, LogVariant::ReferrersForAWhile),
    ] {
        let (found, said) = pairs(format_log(readers.iter().chain(&generate_crawler_requests(crawler)), logging));
        let (planted, lost) = (found.difference(&honest).count(), honest.difference(&found).count());
        assert!(
            100 * (planted + lost) < honest.len() && said.contains("part of a crawl"),
            "{crawler:?}, {logging:?}: {planted} planted, {lost} lost. {said}"
        );
    }
}

#[test]
fn a_crawl_that_runs_the_widget_is_ignored_too() {
    let installation = Installation::for_pages("");
    let (server, mut worker) = installation.serve_with_clock();
    server.post_views("192.0.2.1", &["21", "22", "24", "25", "26", "29", "30", "31", "32"]);
    server.post_views("192.0.2.2", &["21", "22", "23", "24"]);
    worker.end_visits(&server);
    assert_eq!(
        (installation.export_baskets(), server.get_stats()["recent"]["ignored"]["crawl"].take()),
        (vec!["21 22 23 24".into()], 9.into())
    );
}
