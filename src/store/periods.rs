//! What has already been imported, so that a re-import skips it: time ranges for logs, and row fingerprints for
//! histories.

use std::collections::BTreeMap;

use super::day_arrays::group_by_day;
use super::{Result, WriteTransaction};
use crate::base::day::Day;
use crate::ingest::{Period, PeriodSource};

/// The value of the column `periods.source`.
fn to_column_value(source: PeriodSource<'_>) -> &str {
    match source {
        PeriodSource::Live => "",
        PeriodSource::Log(name) => name,
    }
}

impl WriteTransaction {
    pub async fn load_periods(&mut self, source: PeriodSource<'_>) -> Result<Vec<Period>> {
        let statement = sqlx::query_as(
            "SELECT first_second, last_second, first_mark, last_mark FROM periods
             WHERE catalog = $1 AND source = $2 ORDER BY first_second, last_second",
        );
        let rows =
            statement.bind(self.catalog.id).bind(to_column_value(source)).fetch_all(&mut *self.connection).await?;
        let period = |(first_second, last_second, first_fingerprint, last_fingerprint)| Period {
            first_second,
            last_second,
            first_fingerprint,
            last_fingerprint,
        };
        Ok(rows.into_iter().map(period).collect())
    }

    pub async fn add_periods(&mut self, source: PeriodSource<'_>, periods: &[Period]) -> Result<()> {
        let (firsts, lasts, first_fingerprints, last_fingerprints): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = periods
            .iter()
            .map(|period| (period.first_second, period.last_second, period.first_fingerprint, period.last_fingerprint))
            .collect();
        sqlx::query(
            "INSERT INTO periods (catalog, source, first_second, last_second, first_mark, last_mark)
             SELECT $1, $2, * FROM unnest($3::bigint[], $4::bigint[], $5::smallint[], $6::smallint[])",
        )
        .bind(self.catalog.id)
        .bind(to_column_value(source))
        .bind(firsts)
        .bind(lasts)
        .bind(first_fingerprints)
        .bind(last_fingerprints)
        .execute(&mut *self.connection)
        .await?;
        Ok(())
    }

    /// Records that the widget was collecting during `minutes`, which count from the Unix epoch.
    pub async fn extend_widget_periods(&mut self, minutes: &[i64]) -> Result<()> {
        sqlx::query(
            "INSERT INTO periods (catalog, source, first_second, last_second, first_mark, last_mark)
             SELECT $1, '', min(minute) * 60, max(minute) * 60 + 59, 0, 0
             FROM unnest($2::bigint[]) AS minute GROUP BY minute / 1440
             ON CONFLICT (catalog, (first_second / 86400)) WHERE source = ''
             DO UPDATE SET first_second = least(periods.first_second, excluded.first_second),
                           last_second = greatest(periods.last_second, excluded.last_second)",
        )
        .bind(self.catalog.id)
        .bind(minutes)
        .execute(&mut *self.connection)
        .await?;
        Ok(())
    }

    /// Loads the fingerprints of the history rows imported for `days`.
    pub async fn load_imported_views(&mut self, days: &[Day]) -> Result<BTreeMap<Day, Vec<i32>>> {
        let statement =
            sqlx::query_as("SELECT day, fingerprints FROM imported_views WHERE catalog = $1 AND day = ANY($2)");
        Ok(statement.bind(self.catalog.id).bind(days).fetch_all(&mut *self.connection).await?.into_iter().collect())
    }

    pub async fn add_imported_views(&mut self, fingerprints: &[(Day, i32)]) -> Result<()> {
        self.extend_day_arrays("imported_views", "fingerprints", group_by_day(fingerprints.iter().copied())).await
    }
}
