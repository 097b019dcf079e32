//! Every Prometheus metric. Labels come from fixed sets and from catalogue names, never from callers.

use prometheus::core::Collector;
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub latency: HistogramVec,
    pub accepted: IntCounterVec,
    pub ignored: IntCounterVec,
    pub feedback: IntCounterVec,
    pub entry_feedback: IntCounterVec,
    pub backlog: GaugeVec,
    pub pass_age: GaugeVec,
    pub pass_duration: GaugeVec,
    pub pass_pending: GaugeVec,
    pub lists: GaugeVec,
    pub coverage: GaugeVec,
    pub queue: GaugeVec,
    pub pool: GaugeVec,
    pub database_up: GaugeVec,
    pub reloads: IntCounterVec,
    pub leader: GaugeVec,
    pub heartbeat: GaugeVec,
    pub jobs: IntCounterVec,
    pub job_failures: GaugeVec,
    pub harvest_failures: GaugeVec,
    pub harvest_age: GaugeVec,
    pub warnings: GaugeVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let options = |name: &str, help: &str| Opts::new(name, help).namespace("alsoviewed");
        let counter =
            |name, help, labels: &[&str]| register(&registry, IntCounterVec::new(options(name, help), labels));
        let gauge = |name, help, labels: &[&str]| register(&registry, GaugeVec::new(options(name, help), labels));
        let latency = HistogramOpts {
            common_opts: options("http_request_duration_seconds", "Time from a request's headers to its response."),
            buckets: vec![0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0],
        };
        #[cfg(target_os = "linux")]
        registry
            .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))
            .expect("the process collector is registered once");
        Self {
            requests: counter("http_requests_total", "Requests answered.", &["route", "status"]),
            latency: register(&registry, HistogramVec::new(latency, &["route"])),
            accepted: counter(
                "views_accepted_total",
                "Views committed, sent with a key or by a page.",
                &["catalog", "source"],
            ),
            ignored: counter("views_ignored_total", "Page views that were not counted.", &["catalog", "reason"]),
            feedback: counter("feedback_total", "Impressions, clicks and votes from the box.", &["catalog", "kind"]),
            entry_feedback: counter(
                "entry_feedback_total",
                "Impressions, clicks and votes, by kind of entry.",
                &["catalog", "kind", "entry"],
            ),
            backlog: gauge("backlog_messages", "Committed messages that the worker has not processed.", &["catalog"]),
            pass_age: gauge("pass_age_seconds", "Time since the last pass finished.", &["catalog"]),
            pass_duration: gauge("pass_duration_seconds", "How long the last pass ran.", &["catalog"]),
            pass_pending: gauge("pass_pending", "1 if there are changes that no pass has seen.", &["catalog"]),
            lists: gauge("lists", "Lists, by the test that found their first entry.", &["catalog", "test"]),
            coverage: gauge(
                "coverage_ratio",
                "Share of viewed titles, or of views, that have a list.",
                &["catalog", "of"],
            ),
            queue: gauge("queue_bytes", "Size of the requests that wait for a commit.", &[]),
            pool: gauge("pool_connections", "Connections in the pool.", &["state"]),
            database_up: gauge("database_up", "1 if the last poll of the database succeeded.", &[]),
            leader: gauge("leader", "1 if this process's worker is the leader.", &[]),
            heartbeat: gauge(
                "worker_heartbeat_timestamp_seconds",
                "When this process's worker last looked for work.",
                &[],
            ),
            jobs: counter("jobs_total", "Job runs of this process's worker.", &["catalog", "job_name", "outcome"]),
            job_failures: gauge(
                "job_failures",
                "How often in a row a job has failed, in any process.",
                &["catalog", "job_name"],
            ),
            harvest_failures: gauge("harvest_failures", "How often in a row a harvest has failed.", &["catalog"]),
            harvest_age: gauge("harvest_age_seconds", "Time since the last successful harvest began.", &["catalog"]),
            warnings: gauge(
                "warning",
                "1 while the dashboard shows this warning about the service.",
                &["catalog", "kind"],
            ),
            reloads: counter("reloads_total", "Cache reloads after the database was rolled back.", &["catalog"]),
            registry,
        }
    }
}

impl Metrics {
    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

/// Sets a gauge that has no labels.
pub fn set_gauge(gauge: &GaugeVec, value: impl Into<f64>) {
    gauge.with_label_values::<&str>(&[]).set(value.into());
}

/// Reads a gauge that has no labels.
pub fn get_gauge(gauge: &GaugeVec) -> f64 {
    gauge.with_label_values::<&str>(&[]).get()
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("metric names are valid");
    registry.register(Box::new(metric.clone())).expect("metric names are distinct");
    metric
}
