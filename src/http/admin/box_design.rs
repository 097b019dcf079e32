//! The page that chooses the box's options beside a preview, and gives the code for them.

use askama::Template;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};

use super::page_context::PageContext;
use super::responses::render_page;
use super::systems::{CatalogSystem, EXAMPLE_BASE, SYSTEMS, build_snippet};
use crate::base::cpu::run_blocking;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::catalog::search::SearchQuery;
use crate::http::api::query::QueryParameters;
use crate::http::assets::list_languages;
use crate::recommend::recommender::RecommendationQuery;
use crate::reports::record_summary::RecordSummary;

const PREVIEW_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src * data:; frame-ancestors 'self'";
/// The default record is the one with the fullest box among this many.
const MAX_EXAMINED_DOCUMENTS: usize = 500;
const CATALOG_LISTS: [&str; 3] = ["new", "popular", "rising"];

/// Each is an attribute of the widget, its label, and its values with their labels. An empty value is the default.
type Choice = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const CHOICES: [Choice; 5] = [
    ("list", "Content", &[("", "Recommendations"), ("series", "The series"), ("editions", "Other editions"), ("shelf", "The shelf"), ("new", "New titles"), ("popular", "Popular titles"), ("rising", "Rising titles")]),
    ("layout", "Layout", &[("", "List"), ("grid", "Grid"), ("carousel", "Carousel"), ("plain", "Plain, for your own CSS")]),
    ("covers", "Covers", &[("", "As suits the layout"), ("on", "On"), ("off", "Off")]),
    ("similar", "Similar titles", &[("", "On"), ("off", "Off")]),
    ("votes", "Readers’ votes", &[("", "Off"), ("on", "On")]),
];

/// Code that names the service's address, which `dashboard.js` corrects.
pub struct ShownCode {
    pub before: String,
    pub address: String,
    pub after: String,
}

impl ShownCode {
    pub fn new(code: &str, service_address: &str) -> Self {
        let (before, after) = code.rsplit_once(EXAMPLE_BASE).unwrap_or((code, ""));
        Self { before: before.into(), address: service_address.into(), after: after.into() }
    }
}

/// Only the browser knows a proxy's scheme and sub-path.
pub fn find_service_address(headers: &HeaderMap) -> String {
    format!("http://{}/", headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost"))
}

/// Returns the widget's attributes that `query` sets.
fn list_attributes<'a>(page: &'a PageContext, query: &'a QueryParameters) -> Vec<(&'static str, &'a str)> {
    let names = CHOICES.iter().map(|&(name, ..)| name).chain(["lang", "heading"]);
    let chosen = names.map(|name| (name, query.get_text(name).trim())).filter(|(_, value)| !value.is_empty());
    [("catalog", page.catalog.name.as_str())].into_iter().chain(chosen).collect()
}

#[derive(Template)]
#[template(path = "http/admin/templates/box.html")]
struct DesignPage<'a> {
    page: &'a PageContext,
    query: &'a QueryParameters<'a>,
    system: &'static CatalogSystem,
    record: Option<RecordSummary>,
    preview_link: String,
    instructions: &'static str,
    code: ShownCode,
}

/// Returns the record with the id or the words `search_text`, or one with a full box if that is empty.
async fn find_record(page: &PageContext, search_text: &str) -> Option<RecordSummary> {
    let (cache, words) = (page.catalog.cache.clone(), SearchQuery::new(search_text));
    let by_id = cache.read().find(search_text.trim());
    run_blocking(move || {
        let count_entries = |&document: &DocumentIndex| {
            cache.read().recommender().recommend(&[document], &RecommendationQuery::with_limit(20)).len()
        };
        let examined_count = cache.read().ids().len().min(MAX_EXAMINED_DOCUMENTS);
        let document = by_id.or_else(|| match words.is_empty() {
            true => DocumentIndex::range(examined_count).max_by_key(count_entries),
            false => cache.search(&words, None, 1).0.pop(),
        })?;
        let state = cache.read();
        state.ids().get_live(document).map(|_| RecordSummary::new(&state, document))
    })
    .await
}

pub async fn show_page(page: PageContext, headers: HeaderMap) -> Response {
    let render = async {
        let query = &page.query();
        let (attributes, record) = (list_attributes(&page, query), find_record(&page, query.get_text("record")).await);
        let [.., generic_system] = &SYSTEMS;
        let named = SYSTEMS.iter().find(|system| system.name == query.get_text("system"));
        let system = named
            .or(page.catalog.settings.url_template.as_deref().and_then(CatalogSystem::recognize))
            .unwrap_or(generic_system);
        let (instructions, code) = match query.get_text("list") {
            "" => (system.instructions, system.build_page_code(&attributes)),
            list if CATALOG_LISTS.contains(&list) => {
                ("Put this where the list should appear, on any page.", build_snippet("<script>", &attributes))
            }
            _ => (generic_system.instructions, build_snippet(r#"<script data-document="RECORD_ID">"#, &attributes)),
        };
        let document = [("document", record.as_ref().map_or("", |record| &record.document_id))];
        let preview_link = page.link_with("/preview", &[&attributes[1..], &document].concat());
        let code = ShownCode::new(&code, &find_service_address(&headers));
        render_page(&DesignPage { page: &page, query, system, record, preview_link, instructions, code })
    };
    page.respond(render).await
}

#[derive(Template)]
#[template(path = "http/admin/templates/preview.html")]
struct PreviewPage<'a> {
    attributes: Vec<(&'static str, &'a str)>,
    document: &'a str,
}

/// The widget runs in a frame, so that the dashboard's styles do not reach it.
pub async fn show_preview(page: PageContext) -> Response {
    let query = page.query();
    let preview = PreviewPage { attributes: list_attributes(&page, &query), document: query.get_text("document") };
    ([(header::CONTENT_SECURITY_POLICY, PREVIEW_POLICY)], render_page(&preview)).into_response()
}
