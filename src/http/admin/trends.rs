use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use chrono::NaiveDate;

use super::page_context::PageContext;
use super::responses::render_form;
use crate::base::cpu::run_blocking;
use crate::base::day::{Day, DayRange};
use crate::base::format;
use crate::catalog::Field;
use crate::http::Problem;
use crate::http::api::parameters::FilterParameters;
use crate::http::api::query::QueryParameters;
use crate::recommend::recommender::RecommendationQuery;
use crate::reports::trends::{self, EmptyTrendReasons, TrendRow};
use crate::reports::usage::MAX_ROWS;
use crate::serving::{CatalogCache, HiddenWorks};

/// Each filter's parameter and field.
const FILTERS: [(&str, Field); 3] =
    [("format", Field::Format), ("language", Field::Language), ("location", Field::Locations)];
const MAX_FILTER_VALUES: usize = 500;
/// The filters offer the values of about this many records.
const MAX_SAMPLED_DOCUMENTS: usize = 100_000;

#[derive(Template)]
#[template(path = "http/admin/templates/trends.html")]
struct TrendsPage<'a> {
    page: &'a PageContext,
    query: &'a QueryParameters<'a>,
    days: u32,
    /// Each filter's parameter and the values that it offers.
    filters: [(&'static str, BTreeSet<String>); FILTERS.len()],
    popular: Vec<TrendRow>,
    rising: Vec<TrendRow>,
    empty_reasons: EmptyTrendReasons,
    /// The last day with a visit, if that is before the period.
    ended: Option<NaiveDate>,
    error: Option<Problem>,
}

fn collect_filter_values(cache: &CatalogCache) -> [(&'static str, BTreeSet<String>); FILTERS.len()] {
    let mut filters = FILTERS.map(|(name, _)| (name, BTreeSet::new()));
    cache.for_each_sampled_record(MAX_SAMPLED_DOCUMENTS, |fields| {
        for ((_, field), (_, values)) in FILTERS.iter().zip(&mut filters) {
            for value in fields.items(*field) {
                if values.len() < MAX_FILTER_VALUES && !values.contains(value) {
                    values.insert(value.into());
                }
            }
        }
    });
    filters
}

pub async fn show_page(page: PageContext) -> Response {
    let (query, cache) = (&page.query(), page.catalog.cache.clone());
    let parsed = query
        .get_period()
        .and_then(|period| Ok((period, FilterParameters::parse(query)?.into_query(&cache.read(), MAX_ROWS))));
    let ((period, recommendation_query), error) = match parsed {
        Ok(parsed) => (parsed, None),
        Err(error) => (
            (DayRange::ending_on(Day::today(), DayRange::DEFAULT_COUNT), RecommendationQuery::with_limit(MAX_ROWS)),
            Some(error),
        ),
    };
    let [popular, rising] = trends::rank_trends(&cache, period, &recommendation_query, HiddenWorks::Skip).await;
    let ended = cache.last_day().filter(|&last| last < period.first).map(Day::date);
    let empty_reasons = EmptyTrendReasons::new(&cache, period, !recommendation_query.filter.is_empty());
    let mut filters = run_blocking(move || collect_filter_values(&cache)).await;
    // A link can name a value that no sampled record has.
    filters.iter_mut().for_each(|(name, values)| {
        values.extend(Some(query.get_text(name).into()).filter(|value: &String| !value.is_empty()))
    });
    let template =
        TrendsPage { page: &page, query, days: period.count(), filters, popular, rising, empty_reasons, ended, error };
    render_form(&template, template.error.as_ref())
}
