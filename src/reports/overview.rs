//! The statistics of a catalogue, for the dashboard and the API.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::coverage::{Coverage, MAX_SAMPLED_BASKETS};
use super::reasons::RankerSummary;
use super::text::traffic::TrafficSampler;
use super::text::warnings::{self, Warning};
use super::usage::{FeedbackTotals, TotalsByName};
use crate::base::cpu::run_blocking;
use crate::base::day::Day;
use crate::ingest::IgnoreReason;
use crate::recommend::EntryKind;
use crate::recommend::coview::Method;
use crate::recommend::summary::RecomputeSummary;
use crate::serving::CatalogCache;
use crate::store::{DailyTotal, HarvestRow, Result, SettingsChange, Store, VoteCount};

/// The days that the totals cover.
pub const RECENT_DAYS: i32 = 30;
const CHART_DAYS: i32 = 60;

#[derive(Debug, Serialize, ToSchema)]
pub struct Overview {
    pub catalog: String,
    pub method: Method,
    pub warnings: Vec<Warning>,
    /// As of the last pass, like the two fields that follow.
    #[serde(flatten)]
    pub summary: RecomputeSummary,
    pub title_coverage: Option<f64>,
    pub view_coverage: Option<f64>,
    /// The stored views, each on its own day, for the 60 days up to the latest. Undated views are left out.
    pub views_by_day: Vec<DayViews>,
    /// How much of the catalogue has a box that readers can see. A large one is sampled.
    pub coverage: Coverage,
    /// When the records were last compared.
    pub coverage_at: Option<DateTime<Utc>>,
    /// What the ranker has learnt, in a sentence or two.
    #[schema(value_type = String)]
    pub ranker: RankerSummary,
    pub recent: RecentTotals,
    /// Since the catalogue began.
    pub votes_by_test: Vec<VoteCount>,
    pub open_visits: i64,
    /// Messages that the worker has yet to take. A very long backlog is estimated.
    pub backlog: i64,
    /// Newest first.
    pub passes: Vec<RecomputeRunSummary>,
    /// The repositories that have been harvested with success.
    pub harvests: Vec<HarvestSummary>,
    /// The latest changes to the stored settings, newest first.
    pub settings_changes: Vec<SettingsChange>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DayViews {
    pub day: NaiveDate,
    pub views: u64,
}

/// Totals of the last 30 days.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Recent)]
pub struct RecentTotals {
    pub events: i64,
    /// Accepted from pages. Some are ignored later, when their visit ends.
    pub page_views: i64,
    pub ignored: BTreeMap<IgnoreReason, i64>,
    /// For the box as a whole.
    #[serde(flatten)]
    pub feedback: FeedbackTotals,
    /// One box can show several kinds of entry.
    pub by_kind: BTreeMap<EntryKind, FeedbackTotals>,
}

impl RecentTotals {
    fn new(amounts: TotalsByName) -> Self {
        let ignored = IgnoreReason::ALL.map(|reason| (reason, amounts.get(DailyTotal::Ignored(reason))));
        Self {
            events: amounts.get(DailyTotal::Events),
            page_views: amounts.get(DailyTotal::PageViews),
            ignored: ignored.into_iter().filter(|&(_, views)| views > 0).collect(),
            feedback: amounts.sum_feedback(None),
            by_kind: amounts.by_kind(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PassLine)]
pub struct RecomputeRunSummary {
    pub finished: DateTime<Utc>,
    pub seconds: f64,
    pub baskets: u64,
    pub lists: u64,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = HarvestLine)]
pub struct HarvestSummary {
    pub source: String,
    /// When the last successful harvest began, and the last that asked for every record.
    pub last: DateTime<Utc>,
    pub last_full: DateTime<Utc>,
}

pub async fn load_overview(store: &Store, cache: Arc<CatalogCache>, traffic: &TrafficSampler) -> Result<Overview> {
    let status = store.load_status(cache.catalog_id()?).await?;
    let mut reader = store.begin_read(status.id).await?;
    let mut passes = reader.load_recompute_runs().await?;
    // A refresh repeats the figures of the run before it.
    passes.dedup_by_key(|run| (run.finished, run.revision));
    let report = passes.first().map(|run| run.report.clone()).unwrap_or_default();
    let recent = RecentTotals::new(TotalsByName(reader.sum_totals(Day::today().add_days(1 - RECENT_DAYS)).await?));
    let views_by_day = reader.load_views_by_day(CHART_DAYS, Day::today().add_days(1)).await?;
    let backlog = reader.count_backlog().await?;
    let mut warnings = warnings::check_service(&mut reader, &status, backlog).await?;
    let latest = TotalsByName(reader.sum_totals(Day::today().add_days(-1)).await?);
    let arrived = [DailyTotal::Events, DailyTotal::PageViews, DailyTotal::Views].map(|total| latest.get(total));
    warnings.extend(warnings::check_views(&reader.catalog, arrived.iter().sum::<i64>() + backlog == 0));
    warnings.extend(traffic.list_warnings());
    let (has_link_template, view_count) = (reader.catalog.settings.url_template.is_some(), report.summary.views);
    let sampled_views = reader.sample_views(MAX_SAMPLED_BASKETS).await?;
    let coverage = run_blocking(move || Coverage::measure(&cache, has_link_template, &sampled_views, view_count)).await;
    warnings.extend(warnings::check_records(&coverage));

    let line = |run: &crate::store::RecomputeRun| RecomputeRunSummary {
        finished: run.finished,
        seconds: run.seconds,
        baskets: run.report.summary.baskets,
        lists: run.report.summary.lists,
    };
    let harvest_line = |harvest: &HarvestRow| {
        harvest.success.as_ref().map(|success| HarvestSummary {
            source: harvest.source.to_string(),
            last: success.began,
            last_full: success.full_began,
        })
    };
    Ok(Overview {
        harvests: status.current_harvests().filter_map(harvest_line).collect(),
        warnings,
        title_coverage: report.summary.title_coverage(),
        view_coverage: report.summary.view_coverage(),
        summary: report.summary,
        views_by_day: views_by_day
            .iter()
            .map(|&(day, views)| DayViews { day: day.date(), views: views as u64 })
            .collect(),
        ranker: RankerSummary(report.content_stage.as_ref().map_or_default(|stage| stage.ranker.clone())),
        coverage_at: report.content_stage.as_ref().map(|stage| stage.at),
        coverage,
        recent,
        votes_by_test: reader.count_votes_by_test().await?,
        open_visits: reader.count_open_visits().await?,
        backlog,
        passes: passes.iter().map(line).collect(),
        method: reader.catalog.settings.lists.method,
        settings_changes: reader.load_settings_changes().await?,
        catalog: reader.finish().await?.name,
    })
}
