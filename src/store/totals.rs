//! Daily totals.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::{Day, DayRange};
use crate::base::named::impl_named;
use crate::ingest::{Arm, ExperimentId, ExperimentStep, IgnoreReason, Outcome};
use crate::recommend::EntryKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DailyTotal {
    /// The views in baskets, each on its own day.
    Views,
    Loans,
    Events,
    PageViews,
    /// Ids that pages added to the catalogue.
    PageIds,
    Feedback(FeedbackCounter),
    /// Feedback on one kind of entry.
    FeedbackOn(FeedbackCounter, EntryKind),
    Ignored(IgnoreReason),
    Outcomes(Outcome),
    /// Those on a record that the reader had opened from a box in that visit.
    OutcomesAfterClick(Outcome),
    Experiment(ExperimentId, Arm, ExperimentStep),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum FeedbackCounter {
    Impressions,
    Clicks,
    VotesUp,
    VotesDown,
}

impl_named!(FeedbackCounter);

impl DailyTotal {
    /// The value of `daily_totals.name`.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::Views => "views".into(),
            Self::Loans => "loans".into(),
            Self::Events => "events".into(),
            Self::PageViews => "page_views".into(),
            Self::PageIds => "page_ids".into(),
            Self::Feedback(feedback) => feedback.name().into(),
            Self::FeedbackOn(feedback, kind) => format!("{}_{}", feedback.name(), kind.name()).into(),
            Self::Ignored(reason) => format!("ignored_{}", reason.name()).into(),
            Self::Outcomes(outcome) => format!("outcomes_{}", outcome.name()).into(),
            Self::OutcomesAfterClick(outcome) => format!("outcomes_{}_after_click", outcome.name()).into(),
            Self::Experiment(ExperimentId(id), arm, step) => {
                format!("experiment_{id}_{}_{}", arm.name(), step.name()).into()
            }
        }
    }
}

impl WriteTransaction {
    pub async fn add_totals(&mut self, totals: &BTreeMap<(Day, Cow<'_, str>), u64>) -> Result<()> {
        if totals.is_empty() {
            return Ok(());
        }
        sqlx::query(
            "INSERT INTO daily_totals (catalog, day, name, amount) SELECT $1, * FROM unnest($2::date[], $3::text[], $4::bigint[])
             ON CONFLICT (catalog, day, name) DO UPDATE SET amount = daily_totals.amount + excluded.amount",
        )
        .bind(self.catalog.id)
        .bind(totals.keys().map(|&(day, _)| day).collect::<Vec<_>>())
        .bind(totals.keys().map(|(_, name)| &name[..]).collect::<Vec<_>>())
        .bind(totals.values().map(|&amount| amount as i64).collect::<Vec<_>>())
        .execute(&mut *self.connection)
        .await?;
        Ok(())
    }

    /// Returns the sum of `total` from day `since`.
    pub async fn sum_total(&mut self, total: DailyTotal, since: Day) -> Result<i64> {
        let statement = sqlx::query_scalar(
            "SELECT coalesce(sum(amount), 0)::bigint FROM daily_totals WHERE catalog = $1 AND name = $2 AND day >= $3",
        );
        Ok(statement.bind(self.catalog.id).bind(total.name()).bind(since).fetch_one(&mut *self.connection).await?)
    }

    pub(super) async fn delete_total(&mut self, total: DailyTotal, from: Day, to: Day) -> Result<()> {
        let statement =
            sqlx::query("DELETE FROM daily_totals WHERE catalog = $1 AND name = $2 AND day BETWEEN $3 AND $4");
        statement.bind(self.catalog.id).bind(total.name()).bind(from).bind(to).execute(&mut *self.connection).await?;
        Ok(())
    }
}

impl ReadTransaction {
    /// Returns the sum of each total from day `since`, by name.
    pub async fn sum_totals(&mut self, since: Day) -> Result<BTreeMap<String, i64>> {
        let statement = sqlx::query_as(
            "SELECT name, sum(greatest(amount, expired))::bigint FROM daily_totals WHERE catalog = $1 AND day >= $2 GROUP BY name",
        );
        let rows = statement.bind(self.catalog.id).bind(since).fetch_all(&mut *self.connection).await?;
        Ok(rows.into_iter().collect())
    }

    /// Loads `(day, name, amount)` for `days`, oldest first.
    pub async fn load_daily_totals(&mut self, days: DayRange) -> Result<Vec<(Day, String, i64)>> {
        let statement = sqlx::query_as(
            "SELECT day, name, greatest(amount, expired) FROM daily_totals
             WHERE catalog = $1 AND day BETWEEN $2 AND $3 ORDER BY day",
        );
        Ok(statement.bind(self.catalog.id).bind(days.first).bind(days.last).fetch_all(&mut *self.connection).await?)
    }

    /// Loads the view counts of `days` days, oldest first, ending on the last day up to `latest` that has views.
    pub async fn load_views_by_day(&mut self, days: i32, latest: Day) -> Result<Vec<(Day, i64)>> {
        let statement = sqlx::query_as(
            "WITH views AS (SELECT day, greatest(amount, expired) AS amount FROM daily_totals
                            WHERE catalog = $1 AND name = $2 AND day <= $4 AND greatest(amount, expired) > 0)
             SELECT last - back, coalesce(amount, 0) FROM (SELECT max(day) AS last FROM views) latest
             CROSS JOIN generate_series($3 - 1, 0, -1) AS back LEFT JOIN views ON day = last - back
             WHERE last IS NOT NULL ORDER BY 1",
        );
        Ok(statement
            .bind(self.catalog.id)
            .bind(DailyTotal::Views.name())
            .bind(days)
            .bind(latest)
            .fetch_all(&mut *self.connection)
            .await?)
    }
}
