//! Endpoints for load balancers and monitoring.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{App, Problem, ServedCatalog};
use crate::base::metrics::{self as series, Metrics};
use crate::ingest::IgnoreReason;
use crate::recommend::EntryKind;
use crate::reports;
use crate::store::{FeedbackCounter, Store};

/// A worker whose heartbeat is older than this is unhealthy.
const HEARTBEAT_TIMEOUT_SECONDS: f64 = 60.0;

/// Builds the router of a process that runs only the worker.
pub fn build_worker_router(store: Store, metrics: Arc<Metrics>) -> Router {
    let health = async |State((_, metrics)): State<(Store, Arc<Metrics>)>| {
        let heartbeat_age = chrono::Utc::now().timestamp() as f64 - series::get_gauge(&metrics.heartbeat);
        if heartbeat_age < HEARTBEAT_TIMEOUT_SECONDS {
            Ok(get_health().await)
        } else {
            Err(Problem::unavailable("the worker has not looked for work for a minute"))
        }
    };
    let scrape = async |State((store, metrics)): State<(Store, Arc<Metrics>)>| {
        series::set_gauge(&metrics.database_up, reports::metrics::refresh_gauges(&store, &metrics).await.is_ok());
        render_metrics(&metrics)
    };
    Router::new().route("/healthz", get(health)).route("/metrics", get(scrape)).with_state((store, metrics))
}

pub fn build_router() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(get_health)).routes(routes!(get_readiness)).routes(routes!(get_metrics))
}

/// The process is alive
#[utoipa::path(get, path = "/healthz", operation_id = "healthz", tag = "operations",
    responses((status = 200, description = "Alive", body = String, example = "ok\n")))]
async fn get_health() -> &'static str {
    "ok\n"
}

/// The process serves lists
///
/// Lists are loaded before the first connection is taken, and are served while the database is
/// away. So only a shutdown makes a replica unready.
#[utoipa::path(get, path = "/readyz", operation_id = "readyz", tag = "operations", responses(
    (status = 200, description = "Ready", body = String, example = "ready\n"),
    (status = 503, description = "Shutting down", body = Problem, content_type = "application/problem+json"),
))]
async fn get_readiness(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    if app.stop.is_cancelled() { Err(Problem::unavailable("the service is shutting down")) } else { Ok("ready\n") }
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", tag = "operations",
    responses((status = 200, description = "The text format", body = String)))]
async fn get_metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Problem> {
    _ = reports::metrics::refresh_gauges(&app.store, &app.metrics).await;
    series::set_gauge(&app.metrics.queue, app.commit_queue.queued_bytes() as f64);
    app.list_catalogs().for_each(|catalog| update_catalog_metrics(&app, &catalog));
    render_metrics(&app.metrics)
}

fn render_metrics(metrics: &Metrics) -> Result<impl IntoResponse + use<>, Problem> {
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics.render().map_err(Problem::unavailable)?))
}

fn update_catalog_metrics(app: &App, catalog: &ServedCatalog) {
    let (metrics, name) = (&app.metrics, catalog.name.as_str());
    // A counter that appears only with its first increase would hide that increase from rate().
    metrics.accepted.with_label_values(&[name, "page"]);
    IgnoreReason::ALL.iter().for_each(|reason| _ = metrics.ignored.with_label_values(&[name, reason.name()]));
    for feedback in FeedbackCounter::ALL.map(FeedbackCounter::name) {
        metrics.feedback.with_label_values(&[name, feedback]);
        EntryKind::all().for_each(|kind| _ = metrics.entry_feedback.with_label_values(&[name, feedback, kind.name()]));
    }

    if let Some(run) = catalog.cache.read().last_run() {
        let summary = &run.report.summary;
        for (test, &lists) in &summary.lists_by_test {
            metrics.lists.with_label_values(&[name, test.name()]).set(lists as f64);
        }
        for (of, share) in [("titles", summary.title_coverage()), ("views", summary.view_coverage())] {
            metrics.coverage.with_label_values(&[name, of]).set(share.unwrap_or(0.0));
        }
    }
}
