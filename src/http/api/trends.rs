use std::sync::Arc;

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use super::document::DocumentResponse;
use super::parameters::{CatalogPath, FilterParameters, PeriodParameters};
use super::response_cache::{self, CachedResponse};
use super::responses::CommonErrorResponses;
use crate::base::day::DayRange;
use crate::http::{App, Problem, ServedCatalog};
use crate::recommend::recommender::RecommendationQuery;
use crate::recommend::trends::{Trend, TrendEntry};
use crate::serving::{CatalogState, HiddenWorks};

#[derive(Serialize, ToSchema)]
#[schema(as = Documents)]
struct TrendResponse {
    /// One edition of each work, best first.
    #[schema(value_type = Vec<DocumentResponse>)]
    documents: Vec<Box<RawValue>>,
}

/// The most viewed works
///
/// A work needs ten visits in the period. Visits that may all be one person's do not count, and nor do those that came through a box.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/popular", operation_id = "popular", tag = "lists", params(CatalogPath, PeriodParameters, FilterParameters), responses(
    (status = 200, description = "The works", body = TrendResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_popular(State(app): State<Arc<App>>, request: Parts) -> Response {
    response_cache::build_public_response(&request.headers, get_trend(&app, &request, Trend::Popular).await)
}

/// The works that are rising
///
/// Popular works whose share of the period's views is too high for their share in the year before.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/rising", operation_id = "rising", tag = "lists", params(CatalogPath, PeriodParameters, FilterParameters), responses(
    (status = 200, description = "The works", body = TrendResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_rising(State(app): State<Arc<App>>, request: Parts) -> Response {
    response_cache::build_public_response(&request.headers, get_trend(&app, &request, Trend::Rising).await)
}

async fn get_trend(app: &App, request: &Parts, trend: Trend) -> Result<CachedResponse, Problem> {
    let catalog = &app.find_catalog_in_path(request.uri.path())?;
    let (period, trend_query) = PeriodParameters::parse_with_filters(&request.uri, &catalog.cache)?;

    let (catalog, client) = (catalog.clone(), app.resolve_client_subnet(request));
    let trends = match catalog.cache.trend_cache().get(period) {
        Some(trends) => trends,
        None => {
            let queue =
                if period.count() == DayRange::DEFAULT_COUNT { &app.default_rankings } else { &app.other_rankings };
            let cache = catalog.cache.clone();
            queue.run(client, move || cache.trend_cache().get_or_rank(period)).await
        }
    };
    if trend_query.filter.is_empty() {
        return Ok(render_ranking(&catalog, trends.ranking(trend), &trend_query));
    }
    Ok(app.expensive_reads.run(client, move || render_ranking(&catalog, trends.ranking(trend), &trend_query)).await)
}

fn render_ranking(catalog: &ServedCatalog, ranking: &[TrendEntry], query: &RecommendationQuery) -> CachedResponse {
    let show = |state: &CatalogState, document, _| {
        to_raw_value(&DocumentResponse::new(catalog, state, document)).expect("an entry is plain JSON")
    };
    let documents = catalog.cache.select_trending(ranking, query, HiddenWorks::Skip, show);
    CachedResponse::new(&serde_json::to_vec(&TrendResponse { documents }).expect("a list is plain JSON"))
}
