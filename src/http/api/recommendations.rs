use std::sync::{Arc, LazyLock};

use axum::extract::{Request, State};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::response::Response;
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use super::document::DocumentResponse;
use super::fields::IdText;
use super::parameters::{CatalogPath, FilterParameters, list_parameter_names};
use super::query::{QueryParameters, missing_document_error};
use super::response_cache::{self, CachedResponse};
use super::responses::CommonErrorResponses;
use crate::http::{App, Problem, ServedCatalog};
use crate::recommend::RecommendationReason;
use crate::recommend::coview::{ListParameters, SignificanceTest};
use crate::recommend::recommender::{Recommendation, RecommendationQuery};
use crate::recommend::similar::SimilarityReason;

const DEFAULT_LIMIT: u32 = 5;
static PARAMETERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    [list_parameter_names::<RecommendationParameters>(), list_parameter_names::<FilterParameters>()].concat()
});

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct RecommendationParameters<'a> {
    #[param(value_type = Vec<IdText>, min_items = 1, max_items = 100, explode, example = json!(["b16"]))]
    document: Vec<&'a str>,
    /// For all parts together. 5 unless given
    #[param(minimum = 1, maximum = 100, required = false)]
    limit: u32,
    /// Off leaves out similar titles
    #[param(required = false)]
    similar: Switch,
    /// Off leaves out tested entries
    #[param(required = false)]
    tested: Switch,
}

#[derive(Clone, Copy, PartialEq, Eq, ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Switch {
    On,
    Off,
}

impl<'a> RecommendationParameters<'a> {
    fn parse(query: &'a QueryParameters) -> Result<Self, Problem> {
        let get_switch = |name| {
            query.get_enum(name, &[("on", Switch::On), ("off", Switch::Off)]).map(|switch| switch.unwrap_or(Switch::On))
        };
        Ok(Self {
            document: Some(query.get_all("document")?.collect::<Vec<_>>())
                .filter(|ids| !ids.is_empty())
                .ok_or_else(missing_document_error)?,
            limit: query.get_number("limit", 1..=ListParameters::MAX_LENGTH)?.unwrap_or(DEFAULT_LIMIT),
            similar: get_switch("similar")?,
            tested: get_switch("tested")?,
        })
    }
}

/// The box, in the order in which it is filled. Each part has its best entry first.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Recommendations)]
struct RecommendationsResponse<'a> {
    /// Chosen by staff.
    picks: Vec<EntryResponse<'a>>,
    /// Viewed together with the document too often for chance.
    recommendations: Vec<CoviewEntry<'a>>,
    /// Records that resemble the document's. They passed no test.
    similar: Vec<SimilarEntry<'a>>,
    /// Present while an experiment runs. The widget then asks for the reader's arm.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    experiment: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Entry)]
struct EntryResponse<'a> {
    #[serde(flatten)]
    document: DocumentResponse<'a>,
    /// Present on the volume that follows the document in its series.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    next_in_series: bool,
}

#[derive(Serialize, ToSchema)]
struct SimilarEntry<'a> {
    #[serde(flatten)]
    entry: EntryResponse<'a>,
    reason: SimilarityReason,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Recommendation)]
struct CoviewEntry<'a> {
    #[serde(flatten)]
    entry: EntryResponse<'a>,
    test: SignificanceTest,
}

/// Read a box
///
/// Answered from memory, and nothing is recorded. A document that is unknown or hidden
/// gives empty arrays. With several documents, their lists are merged by rank
/// and they themselves are left out.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/recommendations", operation_id = "recommendations", tag = "lists",
    params(CatalogPath, RecommendationParameters, FilterParameters),
    responses(
        (status = 200, description = "The list", body = RecommendationsResponse),
        (status = 304, description = "The list still has the ETag in If-None-Match"),
        CommonErrorResponses,
    )
)]
pub async fn get_recommendations(State(app): State<Arc<App>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    response_cache::build_public_response(&request.headers, get_or_render(&app, &request).await)
}

async fn get_or_render(app: &App, request: &Parts) -> Result<CachedResponse, Problem> {
    let (uri, catalog) = (&request.uri, &app.find_catalog_in_path(request.uri.path())?);
    let target = uri.path_and_query().map_or("", PathAndQuery::as_str);
    if response_cache::is_small_request(target) {
        let version = catalog.response_version();
        if let Some(response) = app.response_cache.get(target, version) {
            return Ok(response);
        }
        return render_recommendations(catalog, uri)
            .inspect(|response| app.response_cache.insert(target, version, response.clone()));
    }
    let (catalog, uri) = (catalog.clone(), uri.clone());
    app.expensive_reads.run(app.resolve_client_subnet(request), move || render_recommendations(&catalog, &uri)).await
}

fn render_recommendations(catalog: &ServedCatalog, uri: &Uri) -> Result<CachedResponse, Problem> {
    let query = QueryParameters::parse(uri.query(), &PARAMETERS)?;
    let RecommendationParameters { document: ids, limit, similar, tested } = RecommendationParameters::parse(&query)?;
    let (filters, limit) = (FilterParameters::parse(&query)?, limit.min(catalog.settings.lists.length));
    let state = catalog.cache.read();
    let documents: Vec<_> = ids.into_iter().filter_map(|id| state.find(id)).collect();
    let entries = state.recommender().recommend(
        &documents,
        &RecommendationQuery {
            include_similar: similar == Switch::On,
            include_tested: tested == Switch::On,
            ..filters.into_query(&state, limit as usize)
        },
    );

    let mut response = RecommendationsResponse {
        recommendations: Vec::with_capacity(entries.len()),
        experiment: catalog.experiment.is_some(),
        ..Default::default()
    };
    for &Recommendation { document, reason, is_next_in_series, .. } in &entries {
        let document = DocumentResponse::new(catalog, &state, document);
        let entry = EntryResponse { document, next_in_series: is_next_in_series };
        match reason {
            RecommendationReason::Pick => response.picks.push(entry),
            RecommendationReason::Tested(test) => response.recommendations.push(CoviewEntry { entry, test }),
            RecommendationReason::Similar(reason) => response.similar.push(SimilarEntry { entry, reason }),
        }
    }
    let mut json = Vec::with_capacity(64 + 320 * entries.len());
    serde_json::to_writer(&mut json, &response).expect("the response always serializes");
    Ok(CachedResponse::new(&json))
}
