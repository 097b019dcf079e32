//! The routes under `/v1/catalogs/{catalog}`.

mod audit;
mod browse;
mod document;
mod documents;
mod events;
mod experiment;
mod feedback;
mod fields;
mod keys;
mod outcomes;
pub mod parameters;
pub mod query;
mod recommendations;
mod recompute;
mod response_cache;
mod responses;
mod rules;
mod settings;
mod staff_reports;
mod trends;
mod views;
mod visitor;

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderValue, Method, header};
use axum::middleware::from_fn;
use axum::response::Response;
use axum::routing::options;
pub use fields::IdText;
pub use parameters::FilterValue;
pub use recommendations::Switch;
pub use response_cache::{ResponseCache, ResponseVersion};
use tower_http::cors::{AllowOrigin, Any, CorsLayer};
use tower_http::decompression::RequestDecompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;

pub fn build_router(app: &Arc<App>) -> OpenApiRouter<Arc<App>> {
    let cors = CorsLayer::new()
        .allow_headers([header::CONTENT_TYPE, header::IF_NONE_MATCH])
        .max_age(Duration::from_secs(3_600));
    // Reads are nearly all the traffic, and a CORS layer would add a tenth to their time. They therefore set the header
    // themselves, and only their preflights use the layer.
    let preflight =
        options(async || ()).route_layer(cors.clone().allow_methods(Method::GET).allow_origin(Any).vary([]));
    let reads = [
        routes!(recommendations::get_recommendations),
        routes!(trends::get_popular),
        routes!(trends::get_rising),
        routes!(browse::get_series),
        routes!(browse::get_editions),
        routes!(browse::get_shelf),
        routes!(browse::get_new),
    ];
    let public = reads.into_iter().fold(OpenApiRouter::new(), |router, (schemas, paths, get)| {
        router.routes((schemas, paths, get.merge(preflight.clone())))
    });

    let app = app.clone();
    let allowed_origin = AllowOrigin::predicate(move |origin, request| {
        app.find_catalog_in_path(request.uri.path()).is_ok_and(|catalog| catalog.allows_origin(origin.as_bytes()))
    });
    let pages = OpenApiRouter::new()
        .routes(routes!(views::post_view))
        .routes(routes!(feedback::post_feedback))
        .routes(routes!(outcomes::post_outcome))
        .routes(routes!(experiment::post_step))
        .route_layer(from_fn(query::reject_parameters))
        .layer(cors.allow_methods(Method::POST).allow_origin(allowed_origin))
        .layer(SetResponseHeaderLayer::if_not_present(header::ACCESS_CONTROL_ALLOW_ORIGIN, expose_refusal));

    let keyed = OpenApiRouter::new()
        .routes(routes!(documents::post_documents))
        .routes(routes!(rules::get_rules, rules::post_rules))
        .routes(routes!(recompute::post_recompute))
        .routes(routes!(keys::get_keys, keys::post_key))
        .routes(routes!(keys::delete_key))
        .routes(routes!(settings::get_settings, settings::patch_settings))
        .route_layer(from_fn(query::reject_parameters))
        .routes(routes!(events::post_events))
        .routes(routes!(audit::get_audit))
        .routes(routes!(staff_reports::get_explanation))
        .routes(routes!(staff_reports::get_stats))
        .layer(SetResponseHeaderLayer::overriding(header::CACHE_CONTROL, HeaderValue::from_static("no-store")));

    public.merge(pages.merge(keyed).layer(RequestDecompressionLayer::new().pass_through_unaccepted(true)))
}

/// Lets a page of any origin read why it was refused. The browser would otherwise report only a CORS error.
fn expose_refusal(response: &Response) -> Option<HeaderValue> {
    response.status().is_client_error().then_some(HeaderValue::from_static("*"))
}
