//! The baskets that have changed since the popularity snapshot last advanced.

use sqlx::AssertSqlSafe;

use super::basket_reader::BASKET_DAY;
use super::copy::CopyIn;
use super::{ReadTransaction, Result, WriteTransaction};
use crate::base::day::Day;
use crate::catalog::DocumentIndex;
use crate::ingest::merge::RecentBaskets;
use crate::recommend::{Attribution, SnapshotDelta};

type Documents = Vec<DocumentIndex>;

impl WriteTransaction {
    pub(super) async fn load_recent_baskets(&mut self) -> Result<RecentBaskets> {
        let statement = sqlx::query_as("SELECT key, snapshot_documents FROM recent_baskets WHERE catalog = $1");
        let rows = statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?;
        Ok(RecentBaskets { snapshot_documents: Some(rows.into_iter().collect()), is_modified: false })
    }

    pub(super) async fn save_recent_baskets(&mut self, recent: RecentBaskets) -> Result<()> {
        if !recent.is_modified {
            return Ok(());
        }
        let delete = sqlx::query("DELETE FROM recent_baskets WHERE catalog = $1");
        delete.bind(self.catalog.id).execute(&mut *self.connection).await?;
        let Some(by_key) = recent.snapshot_documents else { return Ok(()) };
        let mut copy = CopyIn::start(&mut self.connection, "recent_baskets (catalog, key, snapshot_documents)").await?;
        for (key, documents) in by_key {
            copy.start_row(3)
                .await?
                .write_field(self.catalog.id.0.to_be_bytes())
                .write_field(key.to_be_bytes())
                .write_documents(&documents);
        }
        copy.finish().await.map(drop)
    }

    /// Removes from the snapshot the views that a purge has removed from the baskets.
    pub(super) async fn prune_recent_baskets(&mut self) -> Result<()> {
        let statement = sqlx::query(
            "WITH deleted AS (DELETE FROM recent_baskets r WHERE catalog = $1
                              AND NOT EXISTS (SELECT FROM baskets WHERE catalog = $1 AND key = r.key))
             UPDATE recent_baskets r
             SET snapshot_documents = ARRAY(SELECT unnest(snapshot_documents) INTERSECT SELECT unnest(b.documents))
             FROM baskets b WHERE r.catalog = $1 AND b.catalog = $1 AND b.key = r.key",
        );
        statement.bind(self.catalog.id).execute(&mut *self.connection).await?;
        Ok(())
    }
}

impl ReadTransaction {
    pub async fn load_snapshot_delta(&mut self) -> Result<SnapshotDelta<DocumentIndex>> {
        let statement = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT contributor, documents, snapshot_documents, {BASKET_DAY} FROM recent_baskets r,
             LATERAL (SELECT * FROM baskets WHERE catalog = $1 AND key = r.key OFFSET 0) basket WHERE r.catalog = $1",
        )));
        let rows: Vec<(Option<Attribution>, Documents, Documents, Option<Day>)> =
            statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?;
        let mut delta = SnapshotDelta::default();
        for (attribution, current, in_snapshot, day) in rows {
            delta.days.push(day);
            let contributor = attribution.and_then(Attribution::capped);
            delta.current.push_with_contributor(contributor, &current);
            delta.in_snapshot.push_with_contributor(contributor, &in_snapshot);
        }
        Ok(delta)
    }
}
