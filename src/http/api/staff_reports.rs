use std::sync::Arc;

use axum::Json;
use axum::extract::{RawQuery, State};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use super::fields::IdText;
use super::parameters::{CatalogPath, list_parameter_names};
use super::query::{QueryParameters, missing_document_error};
use super::responses::{AuthErrorResponses, CommonErrorResponses, ServerErrorResponses};
use crate::base::day::Day;
use crate::http::access::{Authorized, Viewer};
use crate::http::{App, Problem};
use crate::reports::explanation::{self as report, Explanation};
use crate::reports::overview::Overview;
use crate::reports::usage::{self, Interval, UsageReport};
use crate::settings::Role;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct ExplanationParameters<'a> {
    #[param(value_type = IdText, example = "b16")]
    document: &'a str,
}

/// Explain a list
///
/// The histogram, the test and its working, and why each neighbour is in or out. Pairs below the
/// support floor appear in the histogram only. Also the record's editions, and what each similar title shares with it.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/explanation", operation_id = "explanation", tag = "staff", security(("key" = [])),
    params(CatalogPath, ExplanationParameters),
    responses(
        (status = 200, description = "Also for an unknown document", body = Explanation),
        CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
    )
)]
pub async fn get_explanation(
    State(app): State<Arc<App>>,
    Authorized { catalog, .. }: Authorized<Viewer>,
    RawQuery(query): RawQuery,
) -> Result<Json<Explanation>, Problem> {
    let query = QueryParameters::parse(query.as_deref(), &list_parameter_names::<ExplanationParameters>())?;
    let parameters = ExplanationParameters { document: query.get_one("document")?.ok_or_else(missing_document_error)? };
    app.with_database(report::load_explanation(&app.store, &catalog.cache, parameters.document)).await.map(Json)
}

#[derive(Serialize, ToSchema)]
#[schema(as = Stats)]
pub struct StatsResponse {
    #[serde(flatten)]
    overview: Overview,
    /// The report, if `from`, `to` or `by` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    usage: Option<UsageReport>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct StatsParameters {
    /// The first day, in UTC. 30 days up to the last, unless given
    #[param(value_type = Option<chrono::NaiveDate>, nullable = false)]
    from: Option<Day>,
    /// The last day. Today, unless given
    #[param(value_type = Option<chrono::NaiveDate>, nullable = false)]
    to: Option<Day>,
    /// Day, unless given
    #[param(nullable = false)]
    by: Option<Interval>,
}

/// The catalogue's figures
///
/// What the dashboard's overview shows, and a report for any period.
#[utoipa::path(get, path = "/v1/catalogs/{catalog}/stats", operation_id = "stats", tag = "staff", security(("key" = [])),
    params(CatalogPath, StatsParameters),
    responses(
        (status = 200, description = "The figures", body = StatsResponse),
        CommonErrorResponses, AuthErrorResponses, ServerErrorResponses,
    )
)]
pub async fn get_stats(
    State(app): State<Arc<App>>,
    Authorized { catalog, principal, .. }: Authorized<Viewer>,
    RawQuery(query): RawQuery,
) -> Result<Json<StatsResponse>, Problem> {
    let query = QueryParameters::parse(query.as_deref(), &list_parameter_names::<StatsParameters>())?;
    let parameters = StatsParameters {
        from: query.get_day("from")?,
        to: query.get_day("to")?,
        by: query.get_enum("by", &Interval::named())?,
    };
    let usage = match parameters {
        StatsParameters { from: None, to: None, by: None } => None,
        StatsParameters { from, to, by } => Some(
            app.load_usage(
                &catalog,
                usage::resolve_period(from, to).map_err(Problem::bad_request)?,
                by.unwrap_or_default(),
            )
            .await?,
        ),
    };
    Ok(Json(StatsResponse { overview: app.load_overview(&catalog, principal.role == Role::Admin).await?, usage }))
}
