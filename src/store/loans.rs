//! The table `loan_days`: what was lent on each day, apart from who borrowed it.

use futures_util::TryStreamExt;

use super::day_arrays::group_by_day;
use super::{DailyTotal, PurgeScope, ReadTransaction, Result, WriteTransaction};
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::ingest::Loan;
use crate::recommend::UserBucket;

impl WriteTransaction {
    pub(super) async fn add_loans(&mut self, loans: impl Iterator<Item = Loan>) -> Result<()> {
        let pack = |Loan { day, document, borrower }| {
            (day, (document.index() * UserBucket::BUCKET_COUNT + borrower.code()) as i32)
        };
        let by_day = group_by_day(loans.map(pack));
        let totals = by_day.iter().map(|(&day, loans)| ((day, DailyTotal::Loans.name()), loans.len() as u64)).collect();
        self.extend_day_arrays("loan_days", "loans", by_day).await?;
        self.add_totals(&totals).await
    }

    /// Deletes the loans of `scope.document`, or else of the days that no basket of loans spans any more. Call it after
    /// the baskets are deleted. Returns whether any was.
    pub(super) async fn purge_loans(&mut self, scope: PurgeScope) -> Result<bool> {
        let statement = sqlx::query_scalar(
            "WITH spans AS (SELECT coalesce(range_agg(daterange(day, coalesce(last_day, day), '[]')), '{}') AS days
                            FROM (SELECT DISTINCT day, last_day FROM baskets WHERE catalog = $1 AND is_loans AND NOT undated) different),
                  kept AS (SELECT day, cardinality(loans) AS old_count,
                                  ARRAY(SELECT loan FROM unnest(loans) AS loan
                                        WHERE days @> day AND (loan / 4 IS DISTINCT FROM $4 OR day NOT BETWEEN $2 AND $3) ORDER BY 1) AS loans
                           FROM loan_days, spans WHERE catalog = $1 AND ($4::integer IS NOT NULL OR NOT days @> day)),
                  changed AS (SELECT * FROM kept WHERE cardinality(loans) < old_count),
                  deleted AS (DELETE FROM loan_days d USING changed WHERE catalog = $1 AND d.day = changed.day AND changed.loans = '{}'),
                  thinned AS (UPDATE loan_days d SET loans = changed.loans FROM changed
                              WHERE catalog = $1 AND d.day = changed.day AND changed.loans <> '{}'),
                  lowered AS (UPDATE daily_totals t
                              SET amount = cardinality(loans), expired = CASE WHEN $6 THEN greatest(amount, expired) ELSE 0 END
                              FROM changed WHERE catalog = $1 AND name = $5 AND t.day = changed.day)
             SELECT EXISTS (TABLE changed)",
        );
        let statement = statement.bind(self.catalog.id).bind(scope.from).bind(scope.to).bind(scope.document);
        Ok(statement.bind(DailyTotal::Loans.name()).bind(scope.keeps_totals).fetch_one(&mut *self.connection).await?)
    }
}

impl ReadTransaction {
    pub async fn load_loans(&mut self) -> Result<Vec<Loan>> {
        let statement = sqlx::query_as("SELECT day, loans FROM loan_days WHERE catalog = $1");
        let (mut rows, mut loans) = (statement.bind(self.catalog.id).fetch(&mut *self.connection), Vec::new());
        while let Some((day, packed)) = rows.try_next().await? {
            let unpack = |loan: i32| Loan {
                day,
                document: DocumentIndex::new(loan as usize / UserBucket::BUCKET_COUNT),
                borrower: UserBucket::from_hash(loan as u64),
            };
            loans.extend(Vec::into_iter(packed).map(unpack));
        }
        Ok(loans)
    }
}
