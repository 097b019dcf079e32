use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::request::Parts;
use serde::Serialize;
use utoipa::ToSchema;

use super::parameters::CatalogPath;
use super::responses::{AuthErrorResponses, CommonErrorResponses, ServerErrorResponses};
use crate::http::{App, Problem};
use crate::settings::Role;
use crate::store::{self, CatalogId, Store};

/// Longer than a leader failover takes.
const LEADER_TIMEOUT_SECONDS: u32 = 12;

#[derive(Serialize, ToSchema, Default)]
#[schema(as = Recomputed)]
pub struct RecomputeResponse {
    /// The number of documents with a list.
    #[schema(example = 548)]
    lists: u64,
    #[schema(example = 15729)]
    baskets: u64,
    /// How long the pass ran.
    #[schema(example = 0.02)]
    seconds: f64,
}

/// Run a pass now
///
/// Answers once this process serves lists that include every event acknowledged, and every visit
/// ended, before the call. It takes a manager's key.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/recompute", operation_id = "recompute", tag = "ingest", security(("key" = [])),
    params(CatalogPath),
    responses(
        (status = 200, description = "The new lists are served", body = RecomputeResponse),
        CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_recompute(State(app): State<Arc<App>>, request: Parts) -> Result<Json<RecomputeResponse>, Problem> {
    let (catalog, _) = app.authorize(&request, Role::Manager)?;
    let (id, reload_count) = (catalog.cache.catalog_id()?, catalog.cache.sync_state().reload_count);
    let request_seq = app.with_database(app.store.request_recompute(id, chrono::Utc::now())).await?;
    tokio::select! {
        () = catalog.cache.wait_until(|sync_state| sync_state.completed_request_seq >= request_seq || sync_state.reload_count != reload_count) => {}
        () = app.stop.cancelled() => return Err(Problem::unavailable("the service is shutting down")),
        cause = wait_for_blocking_failure(&app.store, id, request_seq) => return Err(Problem::unavailable(format!("{cause}; the pass stays requested"))),
    }
    if catalog.cache.sync_state().reload_count != reload_count {
        return Err(store::Error::RolledBack.into());
    }
    let state = catalog.cache.read();
    let describe = |run: &store::RecomputeRun| RecomputeResponse {
        lists: run.report.summary.lists,
        baskets: run.report.summary.baskets,
        seconds: run.seconds,
    };
    Ok(Json(state.last_run().map(describe).unwrap_or_default()))
}

/// Returns the cause once request `request_seq` is blocked by a failed job or by the lack of a leader.
async fn wait_for_blocking_failure(store: &Store, catalog: CatalogId, request_seq: i64) -> String {
    let mut last_seen = tokio::time::Instant::now();
    while last_seen.elapsed().as_secs() < LEADER_TIMEOUT_SECONDS.into() {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if store::with_timeout(store::QUERY_TIMEOUT, store.has_leader()).await.unwrap_or(false) {
            last_seen = tokio::time::Instant::now();
            if let Ok(status) = store.load_status(catalog).await
                && let Some(failure) = status.find_blocking_failure(request_seq)
            {
                return format!("the worker's {} failed: {}", failure.job, failure.cause);
            }
        }
    }
    "no worker is running, or the database is unreachable".into()
}
