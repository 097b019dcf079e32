//! The usage report for a period: totals by day or month, top works, and the most down-voted pairs.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::record_summary::RecordSummary;
use super::trends::{self, TrendRow};
use crate::base::day::{Day, DayRange};
use crate::base::format::compute_ratio;
use crate::base::named::impl_named;
use crate::catalog::DocumentIndex;
use crate::ingest::Outcome;
use crate::recommend::EntryKind;
use crate::recommend::recommender::RecommendationQuery;
use crate::serving::{CatalogCache, HiddenWorks};
use crate::store::{DailyTotal, FeedbackCounter, PairVotes, ReadTransaction, Result};

/// The maximum length of each list in the report.
pub const MAX_ROWS: usize = 50;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Interval {
    #[default]
    Day,
    Month,
}

impl_named!(Interval);

impl Interval {
    fn format_label(self, day: Day) -> String {
        day.date().format(if self == Self::Day { "%Y-%m-%d" } else { "%Y-%m" }).to_string()
    }
}

/// Returns the range from `from` to `to`. By default it ends today and lasts 30 days. Fails if it is reversed.
pub fn resolve_period(from: Option<Day>, to: Option<Day>) -> Result<DayRange, String> {
    let last = to.unwrap_or(Day::today());
    let first = from.unwrap_or(DayRange::ending_on(last, DayRange::DEFAULT_COUNT).first);
    if first > last {
        Err(format!("the period starts on {first}, which is after its end on {last}"))
    } else {
        Ok(DayRange { first, last })
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FeedbackTotals {
    /// How often a box was shown.
    pub impressions: i64,
    pub clicks: i64,
    pub click_rate: Option<f64>,
    pub votes_up: i64,
    pub votes_down: i64,
}

/// The amount of each daily total, by name.
#[derive(Default)]
pub(super) struct TotalsByName(pub BTreeMap<String, i64>);

impl TotalsByName {
    pub fn get(&self, total: DailyTotal) -> i64 {
        self.0.get(&*total.name()).copied().unwrap_or(0)
    }

    /// Returns the feedback on one `kind` of entry, or on the whole widget.
    pub fn sum_feedback(&self, kind: Option<EntryKind>) -> FeedbackTotals {
        let total =
            |feedback| kind.map_or(DailyTotal::Feedback(feedback), |kind| DailyTotal::FeedbackOn(feedback, kind));
        let [impressions, clicks, votes_up, votes_down] =
            FeedbackCounter::ALL.map(|feedback| self.get(total(feedback)));
        FeedbackTotals {
            impressions,
            clicks,
            click_rate: compute_ratio(clicks as f64, impressions as f64),
            votes_up,
            votes_down,
        }
    }

    pub fn by_kind(&self) -> BTreeMap<EntryKind, FeedbackTotals> {
        EntryKind::all().map(|kind| (kind, self.sum_feedback(Some(kind)))).collect()
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Figures)]
pub struct PeriodTotals {
    /// A day, a month, or `total`.
    #[schema(example = "2025-03-01")]
    pub period: String,
    /// A record counts once in a session, on the day of its first view there.
    pub views: i64,
    /// From `import loans`. They are not among the views.
    pub loans: i64,
    #[serde(flatten)]
    pub feedback: FeedbackTotals,
    /// One box can show several kinds of entry.
    pub by_kind: BTreeMap<EntryKind, FeedbackTotals>,
    /// As pages reported them.
    pub outcomes: BTreeMap<Outcome, OutcomeTotals>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OutcomeTotals {
    pub all: i64,
    /// Those of a work that the reader had opened from a box in that visit.
    pub followed_click: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ClickedWork {
    #[serde(flatten)]
    pub record: RecordSummary,
    pub clicks: i64,
}

/// Sums the clicks of each work's editions. `documents` are sorted by their clicks, so a work keeps its most clicked.
fn sum_clicks_by_work(cache: &CatalogCache, documents: Vec<(DocumentIndex, i64)>) -> Vec<ClickedWork> {
    let (state, mut by_work) = (cache.read(), BTreeMap::new());
    for (document, clicks) in documents.into_iter().filter(|&(document, _)| state.ids().get_live(document).is_some()) {
        let new_row = || ClickedWork { record: RecordSummary::new(&state, document), clicks: 0 };
        by_work.entry(state.recommender().works().work_of(document)).or_insert_with(new_row).clicks += clicks;
    }
    let mut works: Vec<_> = by_work.into_values().collect();
    works.sort_by_key(|work| -work.clicks);
    works.truncate(MAX_ROWS);
    works
}

impl PeriodTotals {
    fn new((period, amounts): (String, TotalsByName)) -> Self {
        Self {
            period,
            views: amounts.get(DailyTotal::Views),
            loans: amounts.get(DailyTotal::Loans),
            feedback: amounts.sum_feedback(None),
            by_kind: amounts.by_kind(),
            outcomes: Outcome::ALL
                .map(|outcome| {
                    (
                        outcome,
                        OutcomeTotals {
                            all: amounts.get(DailyTotal::Outcomes(outcome)),
                            followed_click: amounts.get(DailyTotal::OutcomesAfterClick(outcome)),
                        },
                    )
                })
                .into(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VotedPair {
    pub document: RecordSummary,
    pub recommended: RecordSummary,
    pub votes_up: i64,
    pub votes_down: i64,
    pub blocked: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Usage)]
pub struct UsageReport {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub by: Interval,
    pub total: PeriodTotals,
    /// One for each day or month, oldest first.
    pub periods: Vec<PeriodTotals>,
    /// As of the last pass, like `rising`. A work that has been hidden since is marked.
    pub most_viewed: Vec<TrendRow>,
    pub rising: Vec<TrendRow>,
    /// The works most often opened from a box or a list.
    pub most_opened: Vec<ClickedWork>,
    /// The pairs with more votes against than for.
    pub worst_pairs: Vec<VotedPair>,
}

impl UsageReport {
    /// Works and titles come from `cache`, which may be empty if only the totals are needed.
    pub async fn load(mut reader: ReadTransaction, cache: &CatalogCache, days: DayRange, by: Interval) -> Result<Self> {
        let mut periods: BTreeMap<String, TotalsByName> =
            days.iter().map(|day| (by.format_label(day), TotalsByName::default())).collect();
        let mut total = TotalsByName::default();
        for (day, name, amount) in reader.load_daily_totals(days).await? {
            *periods.entry(by.format_label(day)).or_default().0.entry(name.clone()).or_default() += amount;
            *total.0.entry(name).or_default() += amount;
        }
        let votes = reader.load_worst_pairs(days, MAX_ROWS).await?;
        let ids = reader
            .load_ids(&votes.iter().flat_map(|pair| [pair.document, pair.recommended]).collect::<Vec<_>>())
            .await?;
        let clicked = reader.load_most_clicked(days, 20 * MAX_ROWS).await?;
        reader.finish().await?;

        let [most_viewed, rising] =
            trends::rank_trends(cache, days, &RecommendationQuery::with_limit(MAX_ROWS), HiddenWorks::Keep).await;
        let pair = |PairVotes { document, recommended, up, down }| {
            let state = cache.read();
            let recommender = state.recommender();
            Some(VotedPair {
                document: RecordSummary::from_id(&state, ids.get(&document)?),
                recommended: RecordSummary::from_id(&state, ids.get(&recommended)?),
                votes_up: up,
                votes_down: down,
                blocked: recommender
                    .records
                    .rules
                    .is_blocked(recommender.works().work_of(document), recommender.works().work_of(recommended)),
            })
        };
        Ok(Self {
            from: days.first.date(),
            to: days.last.date(),
            by,
            total: PeriodTotals::new(("total".into(), total)),
            periods: periods.into_iter().map(PeriodTotals::new).collect(),
            worst_pairs: votes.into_iter().filter_map(pair).collect(),
            most_opened: sum_clicks_by_work(cache, clicked),
            most_viewed,
            rising,
        })
    }
}
