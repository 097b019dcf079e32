//! Loads baskets for a recomputation, an explanation or an export.

use foldhash::HashSet;

use super::{ReadTransaction, Result, copy};
use crate::base::day::Day;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::ingest::merge::BasketRow;
use crate::recommend::{Attribution, Baskets};

/// A basket's first day. It is NULL for an undated basket, for loans, and as in [`Day::if_within_week_of`].
pub(super) const BASKET_DAY: &str =
    "CASE WHEN NOT undated AND NOT is_loans AND coalesce(last_day - day, 0) <= 7 THEN day END";

impl ReadTransaction {
    /// Returns the views of up to `basket_count` baskets, sorted. Keys are hashes, so the first are a random sample.
    pub async fn sample_views(&mut self, basket_count: usize) -> Result<Vec<DocumentIndex>> {
        let statement = sqlx::query_scalar(
            "SELECT unnest(documents) FROM (SELECT documents FROM baskets WHERE catalog = $1 ORDER BY key LIMIT $2) sample
             WHERE cardinality(documents) <= $3 ORDER BY 1",
        );
        let statement = statement.bind(self.catalog.id).bind(basket_count as i64);
        Ok(statement.bind(i64::from(self.catalog.settings.lists.max_basket)).fetch_all(&mut *self.connection).await?)
    }

    /// Loads the baskets that contain any of `documents`.
    pub async fn load_baskets_containing(&mut self, documents: &[DocumentIndex]) -> Result<Baskets<DocumentIndex>> {
        // PostgreSQL compares each document with each view, so for many documents a full scan is faster.
        if documents.len() > 12 {
            let (all, requested) = (self.read_baskets("", "", |_, _| Some(())).await?, HashSet::from_iter(documents));
            let matching =
                all.iter_positioned().filter(|(_, basket)| basket.iter().any(|document| requested.contains(document)));
            return Ok(all.select(matching.map(|(position, _)| position)));
        }
        let conditions: String =
            documents.iter().map(|document| format!(" OR {} = ANY(documents)", document.index())).collect();
        self.read_baskets("", &format!("AND (false{conditions})"), |_, _| Some(())).await
    }

    /// Loads every basket and its day, as [`BASKET_DAY`] defines it.
    pub async fn load_baskets(&mut self) -> Result<(Baskets<DocumentIndex>, Vec<Option<Day>>)> {
        let (column, mut days) = (format!(", {BASKET_DAY}"), Vec::new());
        let baskets =
            self.read_baskets(&column, "", |_, fields| fields.read_nullable_day().map(|day| days.push(day))).await?;
        Ok((baskets, days))
    }

    /// Loads the latest `count` baskets with at most `max_basket` documents, oldest first, and their days.
    pub async fn load_latest_baskets(&mut self, count: usize) -> Result<(Baskets<DocumentIndex>, Vec<Option<Day>>)> {
        let max_basket = self.catalog.settings.lists.max_basket;
        let filter = format!("AND cardinality(documents) <= {max_basket} ORDER BY day DESC, key DESC LIMIT {count}");
        let mut days = Vec::new();
        let baskets = self
            .read_baskets(&format!(", {BASKET_DAY}"), &filter, |_, fields| {
                fields.read_nullable_day().map(|day| days.push(day))
            })
            .await?;
        let positions: Vec<_> = baskets.iter_positioned().map(|(position, _)| position).collect();
        days.reverse();
        Ok((baskets.select(positions.into_iter().rev()), days))
    }

    /// Loads every basket with its row, oldest first. Loans count as undated, so that no export dates a history.
    pub async fn load_basket_rows(&mut self) -> Result<(Vec<BasketRow>, Baskets<DocumentIndex>)> {
        let mut rows = Vec::new();
        let read_row = |contributor, fields: &mut copy::RowReader| {
            let (key, day, last_day, undated) = (
                fields.read_bigint()?,
                fields.read_nullable_day()??,
                fields.read_nullable_day()?,
                fields.read_boolean()?,
            );
            rows.push(BasketRow { key, day, last_day, undated, contributor });
            Some(())
        };
        let baskets = self.read_baskets(", key, day, last_day, undated OR is_loans", "", read_row).await?;
        let mut rows: Vec<_> = rows.into_iter().zip(baskets.iter_positioned().map(|(position, _)| position)).collect();
        rows.sort_unstable_by_key(|(row, _)| (row.day, row.key));
        let baskets = baskets.select(rows.iter().map(|&(_, position)| position));
        Ok((rows.into_iter().map(|(row, _)| row).collect(), baskets))
    }

    async fn read_baskets(
        &mut self,
        extra_columns: &str,
        filter: &str,
        mut read_extra: impl FnMut(Option<Attribution>, &mut copy::RowReader) -> Option<()>,
    ) -> Result<Baskets<DocumentIndex>> {
        let query = format!(
            "SELECT contributor, documents {extra_columns} FROM baskets WHERE catalog = {} {filter}",
            self.catalog.id.0
        );
        let (mut baskets, mut documents) = (Baskets::default(), Vec::new());
        copy::for_each_row(&mut self.connection, &query, |mut fields| {
            let contributor = fields.read_nullable_smallint()?.and_then(Attribution::from_code);
            documents.clear();
            documents.extend(fields.read_documents()?);
            baskets.push_with_contributor(contributor.and_then(Attribution::capped), &documents);
            read_extra(contributor, &mut fields)
        })
        .await?;
        Ok(baskets)
    }
}
