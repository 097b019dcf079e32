//! Changes the ids of documents. Everything else refers to their numbers, and so follows.

use foldhash::HashMap;

use super::{Result, WriteTransaction};
use crate::base::strings::Interner;
use crate::catalog::{DocumentIds, DocumentIndex, MergeMap};

const IDS_PER_STATEMENT: usize = 65_536;

impl WriteTransaction {
    /// Stores `map_hash` as that of the last renumbering. Returns false if it was that already.
    pub async fn record_renumbering(&mut self, map_hash: &str) -> Result<bool> {
        let statement = sqlx::query(
            "UPDATE catalogs SET last_renumbering = $2 WHERE id = $1 AND last_renumbering IS DISTINCT FROM $2",
        );
        Ok(statement.bind(self.catalog.id).bind(map_hash).execute(&mut *self.connection).await?.rows_affected() > 0)
    }

    pub async fn load_merges(&mut self) -> Result<MergeMap> {
        let statement =
            sqlx::query_as("SELECT number, merged_into FROM records WHERE catalog = $1 AND merged_into IS NOT NULL");
        let mut merges = MergeMap::default();
        for (document, successor) in statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await? {
            merges.set(document, Some(successor));
        }
        Ok(merges)
    }

    /// Gives each document of `new_ids` its new id, which another of them may have had. `old_ids` are all current ids.
    pub async fn replace_ids(&mut self, old_ids: &DocumentIds, new_ids: &[(DocumentIndex, String)]) -> Result<()> {
        // Uniqueness is checked row by row, so the old ids are all removed first.
        for is_final in [false, true] {
            for chunk in new_ids.chunks(IDS_PER_STATEMENT) {
                let (documents, ids): (Vec<_>, Vec<_>) =
                    chunk.iter().map(|(document, id)| (*document, is_final.then_some(id))).unzip();
                let statement = sqlx::query(
                    "UPDATE documents SET id = new.id FROM unnest($2::integer[], $3::text[]) AS new (number, id)
                     WHERE catalog = $1 AND documents.number = new.number AND documents.number = ANY($2)",
                );
                statement.bind(self.catalog.id).bind(documents).bind(ids).execute(&mut *self.connection).await?;
            }
        }
        self.replace_ids_in_open_visits(
            &new_ids.iter().map(|(document, id)| (old_ids.get(*document), id.as_str())).collect(),
        )
        .await?;
        self.detach_audit_from_ids().await?;
        // Ids break ties and select each work's representative, so all lists are rebuilt.
        (self.catalog.baskets_revision, self.catalog.purge_revision) = (self.revision, self.revision);
        self.invalidate_ids().await
    }

    /// An open visit holds ids, since its documents may not be stored yet.
    async fn replace_ids_in_open_visits(&mut self, new_ids: &HashMap<&str, &str>) -> Result<()> {
        let (mut ids, mut visits) = (Interner::default(), Vec::new());
        while self.has_ended_visits(i64::MAX).await? {
            visits.extend(self.take_open_visits(&[], Some(i64::MAX), &mut ids).await?);
        }
        let ids: DocumentIds = ids.strings().iter().map(|id| new_ids.get(id).copied().unwrap_or(id)).collect();
        self.insert_open_visits(&visits, &ids).await
    }
}
