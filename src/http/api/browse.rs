//! The lists that follow from the records alone: series, editions, shelf and new.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use axum::extract::State;
use axum::http::Uri;
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::response::Response;
use serde::Serialize;
use serde_json::Number;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::{IntoParams, ToSchema};

use super::document::DocumentResponse;
use super::fields::IdText;
use super::parameters::{CatalogPath, FilterParameters, PeriodParameters, list_parameter_names};
use super::query::{QueryParameters, missing_document_error};
use super::response_cache::{self, CachedResponse};
use super::responses::CommonErrorResponses;
use crate::base::day::Day;
use crate::catalog::Field;
use crate::catalog::works::find_series_number;
use crate::http::{App, Problem, ServedCatalog};
use crate::recommend::coview::ListParameters;
use crate::recommend::recommender::{BrowseEntry, RecordList, ScanLimit};
use crate::serving::CatalogState;

const DEFAULT_SHELF_LIMIT: u32 = 11;
/// A list that needs more candidates could delay other reads, so it is made again in the queue.
const MAX_INLINE_CANDIDATES: usize = 256;
/// Bounds the time for which a record's list holds the read lock.
const MAX_RECORD_LIST_CANDIDATES: usize = 10_000;
static PARAMETERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    [list_parameter_names::<RecordListParameters>(), list_parameter_names::<FilterParameters>()].concat()
});

#[derive(Clone, Copy)]
enum BrowseList {
    Record(RecordList),
    New,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct RecordListParameters<'a> {
    #[param(value_type = IdText, example = "b16")]
    document: &'a str,
    /// 11 for a shelf and otherwise 100, unless given
    #[param(minimum = 1, maximum = 100, required = false)]
    limit: u32,
}

impl<'a> RecordListParameters<'a> {
    fn parse(query: &'a QueryParameters, list: RecordList) -> Result<Self, Problem> {
        let default_limit = if list == RecordList::Shelf { DEFAULT_SHELF_LIMIT } else { ListParameters::MAX_LENGTH };
        Ok(Self {
            document: query.get_one("document")?.ok_or_else(missing_document_error)?,
            limit: query.get_number("limit", 1..=ListParameters::MAX_LENGTH)?.unwrap_or(default_limit),
        })
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = BrowsedDocuments)]
struct BrowseResponse {
    #[schema(value_type = Vec<BrowsedDocument>)]
    documents: Vec<Box<RawValue>>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct BrowsedDocument<'a> {
    #[serde(flatten)]
    document: DocumentResponse<'a>,
    /// Present on the document that was asked for.
    #[schema(nullable = false)]
    current: Option<bool>,
    /// Present on the volume that follows it.
    #[schema(nullable = false)]
    next_in_series: Option<bool>,
    /// In a series.
    #[schema(nullable = false, value_type = Option<f32>)]
    series_number: Option<Number>,
    /// Among editions.
    #[schema(nullable = false)]
    language: Option<&'a str>,
    /// On a shelf.
    #[schema(nullable = false)]
    class_mark: Option<&'a str>,
    /// Among new documents.
    #[schema(nullable = false, format = Date)]
    added: Option<&'a str>,
}

impl<'a> BrowsedDocument<'a> {
    fn new(catalog: &'a ServedCatalog, state: &'a CatalogState, list: BrowseList, entry: BrowseEntry) -> Self {
        let fields = state.fields_of(entry.document);
        let mut response = Self {
            document: DocumentResponse::new(catalog, state, entry.document),
            current: entry.is_current.then_some(true),
            next_in_series: entry.is_next_in_series.then_some(true),
            series_number: None,
            language: None,
            class_mark: None,
            added: None,
        };
        match list {
            // By way of text, volume 7 is `7` and not `7.0`.
            BrowseList::Record(RecordList::Series) => {
                response.series_number = find_series_number(fields).and_then(|number| number.to_string().parse().ok())
            }
            BrowseList::Record(RecordList::Editions) => response.language = fields.get(Field::Language),
            BrowseList::Record(RecordList::Shelf) => response.class_mark = fields.get(Field::ClassMark),
            BrowseList::New => response.added = fields.get(Field::Added),
        }
        response
    }
}

/// The volumes of a document's series
///
/// In reading order, with the document itself. Of a longer series, the volumes around it. A publisher's series gives none.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/series", operation_id = "series", tag = "lists", params(CatalogPath, RecordListParameters, FilterParameters), responses(
    (status = 200, description = "The volumes", body = BrowseResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_series(State(app): State<Arc<App>>, request: Parts) -> Response {
    respond(&app, &request, BrowseList::Record(RecordList::Series)).await
}

/// A document's other editions
///
/// The most viewed first.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/editions", operation_id = "editions", tag = "lists", params(CatalogPath, RecordListParameters, FilterParameters), responses(
    (status = 200, description = "The editions", body = BrowseResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_editions(State(app): State<Arc<App>>, request: Parts) -> Response {
    respond(&app, &request, BrowseList::Record(RecordList::Editions)).await
}

/// A document's neighbours on the shelf
///
/// In the order of their class marks, with the document itself in the middle, and one edition of each work.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/shelf", operation_id = "shelf", tag = "lists", params(CatalogPath, RecordListParameters, FilterParameters), responses(
    (status = 200, description = "The neighbours", body = BrowseResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_shelf(State(app): State<Arc<App>>, request: Parts) -> Response {
    respond(&app, &request, BrowseList::Record(RecordList::Shelf)).await
}

/// The newest documents
///
/// Those whose `added` is in the period, the newest first, with one edition of each work.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/new", operation_id = "new", tag = "lists", params(CatalogPath, PeriodParameters, FilterParameters), responses(
    (status = 200, description = "The documents", body = BrowseResponse),
    (status = 304, description = "The list still has the ETag in If-None-Match"),
    CommonErrorResponses,
))]
pub async fn get_new(State(app): State<Arc<App>>, request: Parts) -> Response {
    respond(&app, &request, BrowseList::New).await
}

async fn respond(app: &App, request: &Parts, list: BrowseList) -> Response {
    response_cache::build_public_response(&request.headers, get_or_render(app, request, list).await)
}

async fn get_or_render(app: &App, request: &Parts, list: BrowseList) -> Result<CachedResponse, Problem> {
    let (uri, catalog) = (&request.uri, &app.find_catalog_in_path(request.uri.path())?);
    let target = uri.path_and_query().map_or("", PathAndQuery::as_str);
    let (key, max_candidates) = match list {
        BrowseList::Record(_) => (Cow::from(target), MAX_RECORD_LIST_CANDIDATES),
        // The period moves at midnight, even if the catalogue does not change.
        BrowseList::New => (format!("{} {target}", Day::today()).into(), usize::MAX),
    };
    let (is_small, version) = (response_cache::is_small_request(target), catalog.response_version());
    if let Some(response) = app.response_cache.get(&key, version) {
        return Ok(response);
    }
    let inline_limit = ScanLimit::new(MAX_INLINE_CANDIDATES);
    let response = match is_small.then(|| render_list(catalog, uri, list, &inline_limit)).transpose()? {
        Some(response) if !inline_limit.is_reached() => response,
        _ => {
            let (catalog, uri) = (catalog.clone(), uri.clone());
            let render = move || render_list(&catalog, &uri, list, &ScanLimit::new(max_candidates));
            app.expensive_reads.run(app.resolve_client_subnet(request), render).await?
        }
    };
    if is_small {
        app.response_cache.insert(&key, version, response.clone());
    }
    Ok(response)
}

fn render_list(
    catalog: &ServedCatalog,
    uri: &Uri,
    list: BrowseList,
    scan_limit: &ScanLimit,
) -> Result<CachedResponse, Problem> {
    let describe = |state: &CatalogState, entry| {
        to_raw_value(&BrowsedDocument::new(catalog, state, list, entry)).expect("an entry is plain JSON")
    };
    let documents = match list {
        BrowseList::Record(list) => {
            let query = QueryParameters::parse(uri.query(), &PARAMETERS)?;
            let RecordListParameters { document, limit } = RecordListParameters::parse(&query, list)?;
            let (filters, state) = (FilterParameters::parse(&query)?, catalog.cache.read());
            let query = filters.into_query(&state, limit as usize);
            let browse =
                |document| state.recommender().browse(list, document, state.browse_index(), &query, scan_limit);
            state.find(document).map_or_default(browse).into_iter().map(|entry| describe(&state, entry)).collect()
        }
        BrowseList::New => {
            let (period, query) = PeriodParameters::parse_with_filters(uri, &catalog.cache)?;
            catalog
                .cache
                .select_acquisitions(period, &query, scan_limit, |state, document| describe(state, document.into()))
        }
    };
    Ok(CachedResponse::new(&serde_json::to_vec(&BrowseResponse { documents }).expect("a list is plain JSON")))
}
