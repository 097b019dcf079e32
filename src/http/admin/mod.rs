//! The dashboard at `/admin`, rendered on the server.

mod audit;
mod box_design;
mod experiments;
mod harvests;
mod imports;
mod keys;
mod menu;
mod notice;
mod overview;
mod page_context;
mod plots;
mod quality;
mod record;
mod report;
mod responses;
mod rules;
mod search;
mod session;
mod settings;
mod setup;
mod site_address;
mod submission;
mod suppressed;
mod systems;
mod trends;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, header};
use axum::response::Redirect;
use axum::routing::{get, post};
pub use responses::{render, render_routing_error};
use tower_http::set_header::SetResponseHeaderLayer;

use super::{App, assets};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; \
    frame-ancestors 'none'; base-uri 'none'";

pub fn build_router() -> Router<Arc<App>> {
    let set_header = |name, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    Router::new()
        .route("/admin", get(overview::show_page))
        .route("/admin/", get(async || Redirect::to("../admin")))
        .route("/admin/document", get(search::show_page))
        .route("/admin/suppress", post(record::set_suppression))
        .route("/admin/suppressed", get(suppressed::show_page))
        .route("/admin/editions", post(record::change_editions))
        .route("/admin/audit", get(audit::show_page).post(audit::undo_entry))
        .route("/admin/quality", get(quality::show_page).post(quality::request_scoring))
        .route("/admin/experiments", get(experiments::show_page).post(experiments::submit_form))
        .route("/admin/box", get(box_design::show_page))
        .route("/admin/preview", get(box_design::show_preview))
        .route("/admin/imports", get(imports::show_page).post(imports::submit_decision))
        .route("/admin/imports-upload", post(imports::receive_upload).layer(DefaultBodyLimit::disable()))
        .route("/admin/settings", get(settings::show_page).post(settings::submit_section))
        .route("/admin/settings-harvest", post(harvests::start_harvest))
        .route("/admin/keys", get(keys::show_page).post(keys::change_keys))
        .route("/admin/rules", get(rules::show_page).post(rules::change_rule))
        .route("/admin/rules.csv", get(rules::download_rules))
        .route("/admin/trends", get(trends::show_page))
        .route("/admin/report", get(report::show_page))
        .route("/admin/setup", get(setup::show_page).post(setup::submit_step))
        .route("/admin/login", get(async || Redirect::to("../admin")).post(session::sign_in))
        .route("/admin/logout", post(session::sign_out))
        .route("/admin/preview.css", get(async || ([(header::CONTENT_TYPE, "text/css")], include_str!("preview.css"))))
        .route("/admin/style.css", get(async || ([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .route(
            "/admin/dashboard.js",
            get(async || ([(header::CONTENT_TYPE, assets::JAVASCRIPT_CONTENT_TYPE)], include_str!("dashboard.js"))),
        )
        .layer(DefaultBodyLimit::max(32 << 10))
        .layer(SetResponseHeaderLayer::if_not_present(
            header::CONTENT_SECURITY_POLICY,
            HeaderValue::from_static(CONTENT_SECURITY_POLICY),
        ))
        .layer(set_header(header::CACHE_CONTROL, "no-store"))
        .layer(set_header(header::REFERRER_POLICY, "same-origin"))
        .layer(set_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
}
