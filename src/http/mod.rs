//! The HTTP interface: the API, the widget, the dashboard and the operator's endpoints.

mod access;
mod admin;
mod api;
mod app;
mod assets;
mod background;
mod body;
mod changes;
mod configuration;
mod database;
mod fair_queue;
mod openapi;
mod operations;
mod problem;
mod server;
pub mod upload_process;

use std::sync::Arc;

pub use admin::render;
pub use app::{App, Credentials, ServedCatalog};
pub use assets::Snippet;
use axum::Router;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::get;
pub use operations::build_worker_router;
pub use problem::Problem;
pub use server::Server;

/// Builds the router for every route. Links and redirects are all relative, so they work under a proxy's sub-path.
pub fn build_router(app: Arc<App>) -> Router {
    let (api, description) =
        openapi::build_base_router().merge(api::build_router(&app)).merge(operations::build_router()).split_for_parts();
    api.merge(openapi::build_router(&description))
        .merge(admin::build_router())
        .route("/widget.js", get(assets::serve_widget))
        .route("/v1/labels/{tag}", get(assets::serve_labels))
        .fallback(async |request: Parts| {
            admin::render_routing_error(
                &request,
                Problem::new(StatusCode::NOT_FOUND, "there is no such route; /docs lists them"),
            )
        })
        .method_not_allowed_fallback(async |request: Parts| {
            admin::render_routing_error(
                &request,
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method"),
            )
        })
        .with_state(app)
}

/// Adds a redirect from the service's root to the dashboard.
pub fn add_front_page(router: Router) -> Router {
    router.route("/", get(async || Redirect::to("admin")))
}
