//! Deletes baskets and the data derived from them.

use super::schema::CATALOG_TABLES;
use sqlx::PgConnection;

use super::{CatalogId, DailyTotal, ReadTransaction, Result, WriteTransaction};
use crate::base::day::Day;
use crate::catalog::DocumentIndex;

/// The views to delete: those from day `from` to day `to` inclusive, restricted to `document` if it is set.
#[derive(Debug, Clone, Copy)]
pub struct PurgeScope {
    pub from: Day,
    pub to: Day,
    pub document: Option<DocumentIndex>,
    /// Also delete sessions that have views both inside and outside the range.
    pub includes_overlapping: bool,
    /// Also delete undated sessions that were imported in the range. Otherwise they are deleted only if the range
    /// covers every day up to their import.
    pub includes_undated: bool,
    /// The views were genuine, so usage reports keep their totals.
    pub keeps_totals: bool,
}

impl PurgeScope {
    pub const ALL: Self = Self {
        from: Day::MIN,
        to: Day::MAX,
        document: None,
        includes_overlapping: false,
        includes_undated: false,
        keeps_totals: false,
    };
}

#[derive(Debug, Default, Clone, Copy, sqlx::FromRow)]
pub struct PurgeCounts {
    pub baskets: i64,
    pub views: i64,
    /// The numbers of sessions that were kept although they may have views in the range.
    pub kept_overlapping: i64,
    pub kept_undated: i64,
}

#[derive(sqlx::FromRow)]
struct DeletedBaskets {
    #[sqlx(flatten)]
    counts: PurgeCounts,
    /// The days that the deleted baskets of several days spanned.
    spanned_days: Vec<Day>,
}

/// An SQL condition: the basket is to be deleted, or to lose the document `$4`.
macro_rules! is_in_purge_scope {
    () => {
        "catalog = $1 AND ($4::integer IS NULL OR $4 = ANY(documents)) AND CASE
             WHEN undated THEN day BETWEEN $2 AND $3 AND ($6 OR $2 <= '1970-01-01')
             WHEN $5 THEN day <= $3 AND coalesce(last_day, day) >= $2
             ELSE day >= $2 AND coalesce(last_day, day) <= $3 END"
    };
}

async fn count_baskets_through(
    connection: &mut PgConnection,
    catalog: CatalogId,
    day: Day,
) -> Result<(Option<Day>, i64)> {
    let statement = sqlx::query_as("SELECT min(day), count(*) FROM baskets WHERE catalog = $1 AND day <= $2");
    Ok(statement.bind(catalog).bind(day).fetch_one(connection).await?)
}

impl ReadTransaction {
    pub async fn count_baskets_through(&mut self, day: Day) -> Result<i64> {
        Ok(count_baskets_through(&mut self.connection, self.catalog.id, day).await?.1)
    }
}

impl WriteTransaction {
    /// Returns the earliest day and the count of the baskets up to `day`.
    pub async fn count_baskets_through(&mut self, day: Day) -> Result<(Option<Day>, i64)> {
        count_baskets_through(&mut self.connection, self.catalog.id, day).await
    }

    pub async fn purge(&mut self, scope: PurgeScope) -> Result<PurgeCounts> {
        // Daily totals are lowered only for sessions of one day. For a longer one, the day of each view is unknown.
        let statement = sqlx::query_as(concat!(
            "WITH gone AS (DELETE FROM baskets WHERE ", is_in_purge_scope!(), " AND ($4 IS NULL OR cardinality(documents) = 1)
                           RETURNING day, last_day, undated OR is_loans AS undated, cardinality(documents) AS views, 1 AS whole),
                  thinned AS (UPDATE baskets SET documents = array_remove(documents, $4)
                              WHERE ", is_in_purge_scope!(), " AND $4 IS NOT NULL AND cardinality(documents) > 1
                              RETURNING day, last_day, undated OR is_loans, 1, 0),
                  lost AS (TABLE gone UNION ALL TABLE thinned),
                  lowered AS (UPDATE daily_totals SET amount = greatest(amount - by_day.views, 0)
                              FROM (SELECT day, sum(views) AS views FROM lost WHERE last_day IS NULL AND NOT undated GROUP BY day) by_day
                              WHERE catalog = $1 AND name = $7 AND NOT $8 AND daily_totals.day = by_day.day),
                  kept AS (SELECT undated FROM baskets WHERE catalog = $1 AND ($4 IS NULL OR $4 = ANY(documents)) AND NOT (", is_in_purge_scope!(), ")
                           AND coalesce(last_day, day) >= $2 AND (undated OR day <= $3))
             SELECT coalesce(sum(whole), 0) AS baskets, coalesce(sum(views), 0) AS views,
                    (SELECT count(*) FROM kept WHERE NOT undated) AS kept_overlapping, (SELECT count(*) FROM kept WHERE undated) AS kept_undated,
                    ARRAY(SELECT DISTINCT day + generate_series(0, last_day - day)
                          FROM (SELECT DISTINCT day, last_day FROM gone WHERE last_day IS NOT NULL) spans) AS spanned_days
             FROM lost"
        ));
        let statement = statement.bind(self.catalog.id).bind(scope.from).bind(scope.to).bind(scope.document);
        let statement = statement
            .bind(scope.includes_overlapping)
            .bind(scope.includes_undated)
            .bind(DailyTotal::Views.name())
            .bind(scope.keeps_totals);
        let DeletedBaskets { counts: purged, spanned_days } = statement.fetch_one(&mut *self.connection).await?;
        self.reset_purged_days(scope, &spanned_days).await?;
        if self.purge_loans(scope).await? || purged.views > 0 {
            (self.catalog.baskets_revision, self.catalog.purge_revision) = (self.revision, self.revision);
            self.prune_recent_baskets().await?;
            self.update_has_people().await?;
        }
        self.erase_unused_ids().await?;
        let votes = sqlx::query(
            "WITH clicks AS (DELETE FROM box_clicks WHERE catalog = $1 AND (
                 ($4::integer IS NULL OR $4 = document) AND day BETWEEN $2 AND $3
                 OR EXISTS (SELECT FROM documents WHERE catalog = $1 AND number = document AND id IS NULL)))
             DELETE FROM votes WHERE catalog = $1 AND (
                 ($4::integer IS NULL OR $4 IN (document, recommended)) AND day BETWEEN $2 AND $3
                 OR EXISTS (SELECT FROM documents WHERE catalog = $1 AND number IN (document, recommended) AND id IS NULL))",
        );
        votes
            .bind(self.catalog.id)
            .bind(scope.from)
            .bind(scope.to)
            .bind(scope.document)
            .execute(&mut *self.connection)
            .await?;
        Ok(purged)
    }

    async fn update_has_people(&mut self) -> Result<()> {
        let statement = sqlx::query_scalar(
            "UPDATE catalogs SET has_people = has_people AND EXISTS (SELECT FROM baskets WHERE catalog = $1 AND contributor IS NOT NULL)
             WHERE id = $1 RETURNING has_people",
        );
        self.catalog.has_people = statement.bind(self.catalog.id).fetch_one(&mut *self.connection).await?;
        Ok(())
    }

    /// Resets the totals of the purged days and lets them be imported again, except where a remaining
    /// basket spans a day. `spanned_days` are purged too, since deleted baskets had views on them.
    async fn reset_purged_days(&mut self, scope: PurgeScope, spanned_days: &[Day]) -> Result<()> {
        let PurgeScope { from, to, keeps_totals, document: None, .. } = scope else { return Ok(()) };
        self.delete_total(DailyTotal::PageIds, from, to).await?;
        let statement = sqlx::query(
            "WITH spans AS (SELECT range_agg(daterange(CASE WHEN undated THEN '1970-01-01' ELSE day END,
                                                       CASE WHEN undated THEN '1970-01-01' ELSE coalesce(last_day, day) END, '[]')) AS days
                            FROM (SELECT DISTINCT day, last_day, undated FROM baskets WHERE catalog = $1) different),
                  kept AS (SELECT coalesce(days, '{}') AS days FROM spans),
                  views AS (UPDATE daily_totals
                            SET amount = CASE WHEN days @> day THEN amount ELSE 0 END,
                                expired = CASE WHEN $5 THEN greatest(amount, expired) WHEN day BETWEEN $2 AND $3 THEN 0 ELSE expired END
                            FROM kept WHERE catalog = $1 AND name = $4 AND (day BETWEEN $2 AND $3 OR (day = ANY($6) AND NOT $5))),
                  rows AS (DELETE FROM imported_views USING kept WHERE catalog = $1 AND NOT days @> day),
                  undecoded AS (DELETE FROM set_aside WHERE catalog = $1 AND day BETWEEN $2 AND $3)
             DELETE FROM periods WHERE catalog = $1 AND date '1970-01-01' + (first_second / 86400)::integer BETWEEN $2 AND $3",
        );
        let statement = statement.bind(self.catalog.id).bind(from).bind(to).bind(DailyTotal::Views.name());
        statement.bind(keeps_totals).bind(spanned_days).execute(&mut *self.connection).await?;
        Ok(())
    }

    /// Erases ids that have no view, record or rule, since they would still reveal a past view. Indexes must stay
    /// dense, so the row remains with a NULL id.
    async fn erase_unused_ids(&mut self) -> Result<()> {
        let statement = sqlx::query(
            "WITH unused AS (
                 SELECT number FROM documents WHERE catalog = $1 AND id IS NOT NULL
                 EXCEPT SELECT unnest(ARRAY[number, merged_into]) FROM records
                        WHERE catalog = $1 AND (described OR suppressed OR withdrawn IS NOT NULL OR merged_into IS NOT NULL)
                 EXCEPT SELECT unnest(ARRAY[document, other]) FROM rules WHERE catalog = $1
                 EXCEPT SELECT unnest(documents) FROM baskets WHERE catalog = $1
                 EXCEPT SELECT unnest(loans) / 4 FROM loan_days WHERE catalog = $1
             ), learnt_titles AS (DELETE FROM records USING unused WHERE catalog = $1 AND records.number = unused.number)
             UPDATE documents SET id = NULL FROM unused WHERE catalog = $1 AND documents.number = unused.number",
        );
        if statement.bind(self.catalog.id).execute(&mut *self.connection).await?.rows_affected() > 0 {
            self.invalidate_ids().await?;
        }
        Ok(())
    }

    /// Makes every replica load the catalogue again, after the id of a stored document has changed.
    pub(super) async fn invalidate_ids(&mut self) -> Result<()> {
        (self.catalog.erasures, self.catalog.records_revision) = (self.catalog.erasures + 1, self.revision);
        let statement = sqlx::query("UPDATE catalogs SET erasures = $2 WHERE id = $1");
        statement.bind(self.catalog.id).bind(self.catalog.erasures).execute(&mut *self.connection).await?;
        Ok(())
    }

    /// Deletes the catalogue with all that is stored for it, and commits.
    pub async fn delete_catalog(mut self) -> Result<()> {
        for table in CATALOG_TABLES {
            let statement = sqlx::query(sqlx::AssertSqlSafe(format!("DELETE FROM {table} WHERE catalog = $1")));
            statement.bind(self.catalog.id).execute(&mut *self.connection).await?;
        }
        super::configuration::replace_configuration_token(&mut self.connection).await?;
        sqlx::query("DELETE FROM catalogs WHERE id = $1").bind(self.catalog.id).execute(&mut *self.connection).await?;
        self.commit().await.map(drop)
    }
}
