//! An open-loop load. Latency counts from when a request was due, so a stall shows in full.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::Instant;

const CONNECTION_COUNT: u32 = 100;

#[derive(clap::Args)]
pub struct PacedLoad {
    address: String,
    key: String,
    /// A file with a document id on each line
    ids: PathBuf,
    /// Of reads, and again of events
    per_second: u32,
    seconds: u32,
}

impl PacedLoad {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<Value> {
        let ids: Vec<String> = std::fs::read_to_string(&self.ids)?.lines().map(Into::into).collect();
        let shared = Arc::new((self, ids, Instant::now() + Duration::from_millis(200)));
        let start = |writes| {
            (0..CONNECTION_COUNT)
                .map(|connection| tokio::spawn(send_requests(shared.clone(), connection, writes)))
                .collect::<Vec<_>>()
        };
        let mut report = json!({});
        for (name, tasks) in [("reads", start(false)), ("events", start(true))] {
            let mut samples = Vec::new();
            for task in tasks {
                samples.extend(task.await??);
            }
            samples.sort_unstable();
            let percentile =
                |quantile: f64| samples[((samples.len() - 1) as f64 * quantile) as usize].0.as_secs_f64() * 1e3;
            let errors = samples.iter().filter(|(_, ok)| !ok).count();
            report[name] = json!({"sent": samples.len(), "errors": errors, "p50_ms": percentile(0.5), "p99_ms": percentile(0.99), "max_ms": percentile(1.0)});
        }
        Ok(report)
    }
}

async fn send_requests(
    shared: Arc<(PacedLoad, Vec<String>, Instant)>,
    connection: u32,
    writes: bool,
) -> anyhow::Result<Vec<(Duration, bool)>> {
    let (load, ids, start) = &*shared;
    let mut stream = BufReader::new(TcpStream::connect(&load.address).await?);
    let mut samples = Vec::new();
    for number in (connection..load.per_second * load.seconds).step_by(CONNECTION_COUNT as usize) {
        let id = &ids[(number as usize * 7_919) % ids.len()];
        let request = if writes {
            let body = json!({"session_id": format!("paced{}", number / 5), "document_id": id}).to_string();
            format!(
                "POST /v1/catalogs/main/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Length: \
                 {}\r\n\r\n{body}",
                load.key,
                body.len()
            )
        } else {
            format!("GET /v1/catalogs/main/recommendations?document={id} HTTP/1.1\r\nHost: x\r\n\r\n")
        };
        let due = *start + Duration::from_secs(1) * number / load.per_second;
        tokio::time::sleep_until(due).await;
        stream.write_all(request.as_bytes()).await?;

        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            anyhow::ensure!(stream.read_line(&mut head).await? > 0, "the server closed a connection");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await?;
        samples.push((due.elapsed(), head.starts_with("HTTP/1.1 200")));
    }
    Ok(samples)
}
