//! The dashboard's kinds of response: pages, error pages and downloads.

use askama::Template;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use crate::http::Problem;

pub fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

pub fn render_page(page: &impl Template) -> Result<Response, Problem> {
    Ok(render(StatusCode::OK, page))
}

/// Renders a form again with `error`'s status, or else with 200.
pub fn render_form(page: &impl Template, error: Option<&Problem>) -> Response {
    render(error.map_or(StatusCode::OK, Problem::status), page)
}

/// Returns the relative path from the page at `uri` to the service's root.
pub fn find_root(uri: &Uri) -> String {
    "../".repeat(uri.path().matches('/').count().saturating_sub(1))
}

/// Returns `problem` as a page for a browser or under `/admin`, and otherwise as JSON.
pub fn render_routing_error(request: &Parts, problem: Problem) -> Response {
    let accepts_html =
        request.headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
    if request.uri.path().starts_with("/admin") || (accepts_html && !request.uri.path().starts_with("/v1/")) {
        let detail = if problem.status() == StatusCode::NOT_FOUND {
            "there is no page at this address"
        } else {
            "this address only takes a form"
        };
        ErrorPage::new(&find_root(&request.uri), Problem::new(problem.status(), detail)).into_response()
    } else {
        problem.into_response()
    }
}

/// `name` goes into a header unescaped, so it must not contain user input.
pub fn download_csv(name: &str, write: impl FnOnce(&mut Vec<u8>) -> csv::Result<()>) -> Response {
    // Without a byte-order mark, Excel reads UTF-8 as a Windows encoding.
    let mut csv = Vec::from("\u{feff}");
    write(&mut csv).expect("writing to memory cannot fail");
    let attachment = format!("attachment; filename=\"{name}.csv\"");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &attachment)], csv)
        .into_response()
}

#[derive(Template)]
#[template(path = "http/admin/templates/error.html")]
pub struct ErrorPage {
    pub root: String,
    /// The link to the overview.
    pub home: String,
    pub problem: Problem,
}

impl From<Problem> for ErrorPage {
    fn from(problem: Problem) -> Self {
        Self::new("../", problem)
    }
}

impl ErrorPage {
    pub fn new(root: &str, problem: Problem) -> Self {
        Self { root: root.into(), home: format!("{root}admin"), problem }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let page = render(self.problem.status(), &self);
        (self.problem.headers(), page).into_response()
    }
}
