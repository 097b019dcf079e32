//! The path and query parameters of the routes. Each struct is its own OpenAPI description.

use std::sync::LazyLock;

use axum::http::Uri;
use serde::Deserialize;
use utoipa::openapi::path::ParameterIn;
use utoipa::{IntoParams, ToSchema};

use super::query::QueryParameters;
use crate::base::day::DayRange;
use crate::catalog::{Audience, Field, RecordFilter};
use crate::http::Problem;
use crate::recommend::coview::ListParameters;
use crate::recommend::recommender::RecommendationQuery;
use crate::serving::{CatalogCache, CatalogState};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "handlers take it from the URI, which is cheaper than an extractor")]
pub struct CatalogPath {
    #[param(example = "main")]
    catalog: String,
}

/// Returns the names of the query parameters that `T` describes.
pub fn list_parameter_names<T: IntoParams>() -> Vec<String> {
    T::into_params(|| Some(ParameterIn::Query)).into_iter().map(|parameter| parameter.name).collect()
}

/// Unlike an id, it has no example, which `/docs` would send as a filter.
#[derive(ToSchema)]
#[schema(description = "One accepted value.", min_length = 1, max_length = 512, pattern = r"^[^\x00-\x1f\x7f]+$")]
#[expect(dead_code, reason = "only its schema is used")]
pub struct FilterValue(String);

/// Each can be repeated. A record must have one of the values given for each, ignoring case and accents.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FilterParameters<'a> {
    /// Only records of this format, such as book, ebook or video
    #[param(value_type = Vec<FilterValue>, max_items = 100, required = false, explode)]
    format: Vec<&'a str>,
    /// Only records in this language, as the records spell it
    #[param(value_type = Vec<FilterValue>, max_items = 100, required = false, explode)]
    language: Vec<&'a str>,
    /// Only records that this library holds
    #[param(value_type = Vec<FilterValue>, max_items = 100, required = false, explode)]
    location: Vec<&'a str>,
    /// Only records for this audience
    #[param(max_items = 100, required = false, explode)]
    audience: Vec<Audience>,
    /// No edition of this document
    #[param(value_type = Vec<FilterValue>, max_items = 100, required = false, explode)]
    exclude: Vec<&'a str>,
}

impl<'a> FilterParameters<'a> {
    pub fn parse(query: &'a QueryParameters) -> Result<Self, Problem> {
        let values = |name| query.get_all(name).map(Iterator::collect);
        let parse_audience = |value| {
            Audience::parse(value)
                .ok()
                .flatten()
                .ok_or_else(|| Problem::bad_request("audience must be children, young_adult or adult"))
        };
        Ok(Self {
            format: values("format")?,
            language: values("language")?,
            location: values("location")?,
            audience: query.get_all("audience")?.map(parse_audience).collect::<Result<_, _>>()?,
            exclude: values("exclude")?,
        })
    }

    /// Builds a query for up to `limit` entries. Unknown ids in `exclude` are ignored.
    pub fn into_query(self, state: &CatalogState, limit: usize) -> RecommendationQuery {
        let mut filter = RecordFilter::default();
        filter.require_any(Field::Format, self.format);
        filter.require_any(Field::Language, self.language);
        filter.require_any(Field::Locations, self.location);
        filter.require_any(Field::Audience, self.audience.into_iter().map(Audience::name));
        RecommendationQuery {
            filter,
            exclude: self.exclude.into_iter().filter_map(|id| state.find(id)).collect(),
            ..RecommendationQuery::with_limit(limit)
        }
    }
}

/// The parameters of a list that covers a period.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PeriodParameters {
    /// The period ends today, in UTC. 30 unless given
    #[param(value_type = u32, minimum = 1, maximum = 36_500, required = false)]
    days: DayRange,
    /// 10 unless given
    #[param(minimum = 1, maximum = 100, required = false)]
    limit: u32,
}

impl PeriodParameters {
    const DEFAULT_LIMIT: u32 = 10;

    /// Returns the period of the request to `uri`, and a query with its limit and filters.
    pub fn parse_with_filters(uri: &Uri, cache: &CatalogCache) -> Result<(DayRange, RecommendationQuery), Problem> {
        static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
            [list_parameter_names::<PeriodParameters>(), list_parameter_names::<FilterParameters>()].concat()
        });
        let query = QueryParameters::parse(uri.query(), &NAMES)?;
        let parameters = Self {
            days: query.get_period()?,
            limit: query.get_number("limit", 1..=ListParameters::MAX_LENGTH)?.unwrap_or(Self::DEFAULT_LIMIT),
        };
        Ok((parameters.days, FilterParameters::parse(&query)?.into_query(&cache.read(), parameters.limit as usize)))
    }
}
