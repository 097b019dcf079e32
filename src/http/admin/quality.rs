//! The box's score on the catalogue's own sessions.

use askama::Template;
use axum::response::{IntoResponse, Response};
use serde::de::IgnoredAny;

use super::page_context::PageContext;
use super::plots::ShareChart;
use super::responses::render_page;
use super::session::redirect_to_page;
use super::submission::Submission;
use crate::base::format;
use crate::http::access::Manager;
use crate::recommend::quality::{MIN_TEST_SESSIONS, QualityReport};

#[derive(Template)]
#[template(path = "http/admin/templates/quality.html")]
struct QualityPage<'a> {
    page: &'a PageContext,
    report: Option<QualityReport>,
    is_scoring: bool,
}

fn build_chart(report: &QualityReport) -> ShareChart {
    ShareChart::new(report.hit_rates.iter().map(|&(method, rate)| (method.describe().into(), rate, None)).collect())
}

pub async fn show_page(page: PageContext) -> Response {
    let render = async {
        let row = page.app.read_catalog(&page.catalog, |reader| Box::pin(reader.load_quality())).await?;
        render_page(&QualityPage {
            page: &page,
            is_scoring: row.request_count > row.completed_request_count,
            report: row.report,
        })
    };
    page.respond(render).await
}

pub async fn request_scoring(Submission { page, .. }: Submission<Manager, IgnoredAny>) -> Response {
    let render = async {
        page.app.with_database(page.app.store.request_scoring(page.catalog.cache.catalog_id()?)).await?;
        Ok(redirect_to_page(&page.build_path("/quality", &[])).into_response())
    };
    page.respond(render).await
}
