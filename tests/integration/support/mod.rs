mod installation;
pub mod marc;
mod proxy;
mod repository;
mod server;
mod staff;
mod worker;

use std::fmt::Write;
use std::time::{Duration, Instant};

pub use installation::{ChildProcess, Installation};
pub use proxy::{LinkState, Proxy};
pub use repository::{Repository, RepositoryFault};
pub use server::{ADMIN_KEY, BROWSER, FORM, ORIGIN, TestResponse, TestServer};
pub use staff::StaffClient;
pub use worker::TestWorker;

/// Polls `condition` until it is true. Panics with `description` after 60 seconds.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}

/// A sessions file with each of `baskets` in three sessions, which is enough for a list.
pub fn build_sessions_csv(baskets: &[&[&str]]) -> String {
    let mut csv = String::from("session_id,document_id\n");
    for (basket, round) in baskets.iter().flat_map(|basket| (0..3).map(move |round| (basket, round))) {
        basket.iter().for_each(|id| writeln!(csv, "{}-{round},{id}", basket.concat()).unwrap());
    }
    csv
}

/// `(session, document)` views with topics and bestsellers, on which every test finds something.
pub fn generate_views(sessions: u32) -> Vec<(String, String)> {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(7);
    let mut views = Vec::new();
    for session in 0..sessions {
        let topic = (rng.random::<f64>().powi(3) * 70.0) as u32;
        for _ in 0..rng.random_range(1..6) {
            let near = topic * 6 + (rng.random::<f64>().powi(2) * 6.0) as u32;
            let document = if topic > 50 || rng.random_bool(0.75) { near } else { rng.random_range(0..300) };
            views.push((format!("s{session}"), format!("d{document}")));
        }
    }
    views
}

pub fn to_csv(views: &[(String, String)]) -> String {
    views
        .iter()
        .fold("session_id,document_id\n".into(), |csv, (session, document)| csv + session + "," + document + "\n")
}

pub fn compress_gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut gzipped = Vec::new();
    std::io::copy(&mut flate2::read::GzEncoder::new(bytes.as_ref(), flate2::Compression::fast()), &mut gzipped)
        .unwrap();
    gzipped
}
