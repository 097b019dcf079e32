//! The HTTP server: connection limits, timeouts and request metrics.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus::{Histogram, IntCounter};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tower::Service;
use tracing::Instrument;

use crate::base::metrics::Metrics;

const MAX_CONNECTIONS: u32 = 10_000;
/// Large enough for 100 ids of 512 bytes in a query.
const MAX_HEAD_BYTES: usize = 256 * 1024;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// The values of the `route` label. The last stands for every other path.
const ROUTES: [&str; 29] = [
    "recommendations",
    "events",
    "views",
    "feedback",
    "documents",
    "explanation",
    "stats",
    "recompute",
    "rules",
    "popular",
    "rising",
    "series",
    "editions",
    "shelf",
    "new",
    "keys",
    "settings",
    "audit",
    "outcomes",
    "experiment",
    "widget.js",
    "labels",
    "admin",
    "metrics",
    "healthz",
    "readyz",
    "openapi.json",
    "docs",
    "other",
];

/// The number of leading [`ROUTES`] that are under `/v1/catalogs/{catalog}`.
const CATALOG_ROUTE_COUNT: usize = 20;

/// The remote address of a request's connection.
#[derive(Clone, Copy)]
pub struct PeerAddress(pub IpAddr);

pub struct Server {
    router: Router,
    /// The timeout for reading a request's headers, from the start of the connection or the last response. It is also
    /// the write timeout.
    idle_timeout: Duration,
    metrics: Arc<Metrics>,
    /// For each of [`ROUTES`], its latency histogram and its counter for status 200.
    route_metrics: [(Histogram, IntCounter); ROUTES.len()],
    stop: CancellationToken,
}

impl Server {
    pub fn new(router: Router, idle_timeout: Duration, metrics: Arc<Metrics>, stop: CancellationToken) -> Self {
        let route_metrics = ROUTES.map(|route| {
            (metrics.latency.with_label_values(&[route]), metrics.requests.with_label_values(&[route, "200"]))
        });
        Self { router, idle_timeout, metrics, route_metrics, stop }
    }

    /// Serves until `stop` is cancelled, and then until the requests in progress have finished.
    pub async fn run(self, listener: TcpListener) {
        let server = Arc::new(self);
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        let accept = async {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, peer)) => {
                        let server = server.clone();
                        tokio::spawn(async move {
                            server.serve_connection(stream, PeerAddress(peer.ip())).await;
                            drop(permit);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        server.stop.run_until_cancelled(accept).await;
        drop(listener);
        _ = tokio::time::timeout(SHUTDOWN_GRACE, permits.acquire_many(MAX_CONNECTIONS)).await;
    }

    async fn serve_connection(&self, mut stream: TcpStream, peer: PeerAddress) {
        _ = stream.set_nodelay(true);
        let stop = self.stop.child_token();
        let result = {
            let service = hyper::service::service_fn(|request| self.handle_request(request, peer));
            let mut options = hyper::server::conn::http1::Builder::new();
            options
                .timer(TokioTimer::new())
                .header_read_timeout(self.idle_timeout)
                .max_buf_size(MAX_HEAD_BYTES)
                .writev(false);
            let mut timed_stream = std::pin::pin!(TimeoutStream::new(&mut stream));
            timed_stream.as_mut().set_write_timeout_pinned(Some(self.idle_timeout));
            let mut connection = std::pin::pin!(options.serve_connection(TokioIo::new(timed_stream), service));
            let Some(result) = stop.run_until_cancelled(connection.as_mut()).await else {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
                return;
            };
            result
        };
        if result.is_err_and(|error| is_write_timeout(&error)) {
            // A reset frees the unread responses. After a normal close, the kernel would keep trying to send them.
            _ = stream.set_zero_linger();
            return;
        }
        // Closing while the client is still sending would reset the connection before it reads the error response.
        _ = stream.shutdown().await;
        _ = tokio::time::timeout(Duration::from_secs(2), tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }

    async fn handle_request(&self, mut request: Request<Incoming>, peer: PeerAddress) -> Result<Response, Infallible> {
        let (started, route) = (Instant::now(), find_route_index(request.uri().path()));
        // Omits the client and the query, so that the log does not reveal who viewed what.
        let span = tracing::debug_span!("request", route = ROUTES[route]);
        request.extensions_mut().insert(peer);
        let response = self.router.clone().call(request).instrument(span.clone()).await?;

        let ((latency, successes), status, elapsed) =
            (&self.route_metrics[route], response.status(), started.elapsed());
        latency.observe(elapsed.as_secs_f64());
        match status {
            StatusCode::OK => successes.inc(),
            _ => self.metrics.requests.with_label_values(&[ROUTES[route], status.as_str()]).inc(),
        }
        tracing::debug!(
            parent: &span,
            route = ROUTES[route],
            status = status.as_u16(),
            microseconds = elapsed.as_micros() as u64,
            "request"
        );
        Ok(response)
    }
}

fn is_write_timeout(error: &hyper::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::TimedOut)
}

fn find_route_index(path: &str) -> usize {
    let name = match path.strip_prefix("/v1/catalogs/") {
        Some(rest) => rest.split('/').nth(1),
        None => path.trim_prefix("/v1").split('/').nth(1).filter(|name| !ROUTES[..CATALOG_ROUTE_COUNT].contains(name)),
    };
    ROUTES.iter().position(|&route| Some(route) == name).unwrap_or(ROUTES.len() - 1)
}
