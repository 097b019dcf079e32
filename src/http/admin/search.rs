//! Record search, to open a record or to relate it to another.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::page_context::{PageContext, Pagination};
use super::record;
use super::responses::render;
use crate::base::cpu::run_blocking;
use crate::base::format;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::catalog::search::SearchQuery;
use crate::http::Problem;
use crate::reports::record_summary::RecordSummary;

const PAGE_SIZE: usize = 50;
const MAX_PAGE: u32 = 1_000;

#[derive(Template)]
#[template(path = "http/admin/templates/search.html")]
struct SearchPage<'a> {
    page: &'a PageContext,
    query: &'a str,
    /// The record for which a pick, a block or an edition is being chosen.
    seed: Option<RecordSummary>,
    matches: Vec<RecordSummary>,
    paging: Pagination,
}

pub async fn show_page(page: PageContext) -> Response {
    page.respond(search_records(&page)).await
}

async fn search_records(page: &PageContext) -> Result<Response, Problem> {
    let (query, cache, paging) = (page.query(), &page.catalog.cache, Pagination::new(page, PAGE_SIZE, MAX_PAGE));
    let (requested_id, number) = (query.get_text("id"), paging.number);
    if cache.read().find(requested_id).is_some() {
        return record::show_record(page, requested_id).await;
    }
    // An unknown id is searched for, since it may be a part of a title.
    let (search_text, status) = if requested_id.is_empty() {
        (query.get_text("q"), StatusCode::OK)
    } else {
        (requested_id, StatusCode::NOT_FOUND)
    };
    let seed =
        Some(RecordSummary::from_id(&cache.read(), query.get_text("for"))).filter(|seed| !seed.document_id.is_empty());
    let by_id = [search_text, search_text.trim()].into_iter().find_map(|id| cache.read().find(id));

    let (words, shared_cache) = (SearchQuery::new(search_text), cache.clone());
    let (mut found, mut total) = if search_text.is_empty() {
        // An empty query lists all documents.
        let documents = cache.read().ids().len();
        (DocumentIndex::range(documents).take(number * PAGE_SIZE).collect(), documents)
    } else {
        run_blocking(move || shared_cache.search(&words, by_id, number * PAGE_SIZE)).await
    };
    if let Some(document) = by_id {
        found.insert(0, document);
        total += 1;
    }
    let paging = Pagination { total: total.min(MAX_PAGE as usize * PAGE_SIZE), ..paging };
    let matches: Vec<_> = {
        let state = cache.read();
        // After a purge or a restore, a document may no longer exist.
        let exists = |&document: &DocumentIndex| state.ids().get_live(document).is_some();
        found
            .into_iter()
            .skip(paging.offset())
            .take(PAGE_SIZE)
            .filter(exists)
            .map(|document| RecordSummary::new(&state, document))
            .collect()
    };
    match &matches[..] {
        [only] if by_id.is_some() && total == 1 && seed.is_none() => record::show_record(page, &only.document_id).await,
        _ => Ok(render(status, &SearchPage { page, query: search_text.trim(), seed, matches, paging })),
    }
}
