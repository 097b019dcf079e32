//! The visits of each day, stored as rows of `blocks` whose block number is the day.

use foldhash::HashMap;
use futures_util::TryStreamExt;

use super::blocks::BlockWriter;
use super::{ReadTransaction, Result};
use crate::base::day::Day;
use crate::recommend::trends::{ChangedDay, DayVisits};

const DAYS_PER_STATEMENT: usize = 64;

impl BlockWriter<'_> {
    /// A day that lost all its visits keeps an empty row, so that replicas see the change.
    pub async fn write_days(&mut self, changed: &[ChangedDay]) -> Result<()> {
        for days in changed.chunks(DAYS_PER_STATEMENT) {
            sqlx::query(
                "INSERT INTO blocks (catalog, kind, pass, format, block, checksum, data)
                 SELECT $1, 'days', $2, $3, * FROM unnest($4::integer[], $5::bigint[], $6::bytea[])
                 ON CONFLICT (catalog, kind, block)
                 DO UPDATE SET pass = $2, format = $3, checksum = excluded.checksum, data = excluded.data",
            )
            .bind(self.catalog)
            .bind(self.run_number)
            .bind(DayVisits::FORMAT)
            .bind(days.iter().map(|changed| changed.day.0).collect::<Vec<_>>())
            .bind(days.iter().map(|changed| changed.checksum as i64).collect::<Vec<_>>())
            .bind(days.iter().map(|changed| changed.visits.to_bytes()).collect::<Vec<_>>())
            .execute(&mut *self.connection)
            .await?;
        }
        Ok(())
    }
}

impl ReadTransaction {
    pub async fn load_day_checksums(&mut self) -> Result<HashMap<Day, u64>> {
        let statement =
            sqlx::query_as("SELECT block, coalesce(checksum, 1) FROM blocks WHERE catalog = $1 AND kind = 'days'");
        let rows = statement.bind(self.catalog.id).fetch(&mut *self.connection);
        Ok(rows.map_ok(|(day, checksum): (i32, i64)| (Day(day), checksum as u64)).try_collect().await?)
    }

    /// Loads the days that changed after `run_number`. A corrupt day is returned as empty.
    pub async fn load_days_after(&mut self, run_number: i64) -> Result<Vec<(Day, DayVisits)>> {
        let catalog = &self.catalog;
        let statement = sqlx::query_as(
            "SELECT block, format, data FROM blocks WHERE catalog = $1 AND kind = 'days' AND pass > $2 AND block BETWEEN 0 AND $3",
        );
        let decode = |(day, format, data): (i32, i16, Vec<u8>)| {
            let visits = DayVisits::from_bytes(format, &data, catalog.document_count).unwrap_or_else(|| {
                tracing::error!(catalog = %catalog.name, "the visits of {} cannot be decoded, and are left out of trends", Day(day));
                DayVisits::default()
            });
            (Day(day), visits)
        };
        let rows = statement.bind(catalog.id).bind(run_number).bind(Day::MAX.0).fetch(&mut *self.connection);
        Ok(rows.map_ok(decode).try_collect().await?)
    }
}
