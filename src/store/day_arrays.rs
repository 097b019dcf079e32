//! Tables with one sorted array of integers for each day. Sorting keeps one person's values from standing side by side.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::copy::CopyIn;
use super::{Result, WriteTransaction};
use crate::base::day::Day;

pub(super) fn group_by_day(values: impl Iterator<Item = (Day, i32)>) -> BTreeMap<Day, Vec<i32>> {
    let mut by_day = foldhash::HashMap::<Day, Vec<i32>>::default();
    values.for_each(|(day, value)| by_day.entry(day).or_default().push(value));
    by_day.into_iter().collect()
}

impl WriteTransaction {
    /// Adds `by_day` to the arrays in `column` of `table`. They are merged here, which is several times as fast as in SQL.
    pub(super) async fn extend_day_arrays(
        &mut self,
        table: &'static str,
        column: &'static str,
        mut by_day: BTreeMap<Day, Vec<i32>>,
    ) -> Result<()> {
        if by_day.is_empty() {
            return Ok(());
        }
        let delete = format!("DELETE FROM {table} WHERE catalog = $1 AND day = ANY($2) RETURNING day, {column}");
        let delete = sqlx::query_as(sqlx::AssertSqlSafe(delete))
            .bind(self.catalog.id)
            .bind(Vec::from_iter(by_day.keys().copied()));
        let stored: Vec<(Day, Vec<i32>)> = delete.fetch_all(&mut *self.connection).await?;
        stored.into_iter().for_each(|(day, values)| by_day.entry(day).or_default().extend(values));
        by_day.par_iter_mut().for_each(|(_, values)| values.sort_unstable());
        let mut copy = CopyIn::start(&mut self.connection, &format!("{table} (catalog, day, {column})")).await?;
        for (day, values) in by_day {
            let row = copy.start_row(3).await?.write_field(self.catalog.id.0.to_be_bytes()).write_day(day);
            row.write_integers(values.into_iter());
        }
        copy.finish().await.map(drop)
    }
}
