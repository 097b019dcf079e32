//! The table `documents`, which maps ids to dense indexes. Rows are never deleted.

use foldhash::HashMap;
use sqlx::PgConnection;

use super::columns::to_sorted;
use super::copy::CopyIn;
use super::{CatalogId, CatalogRow, Error, ReadTransaction, Result, WriteTransaction};
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::strings::Interner;
use crate::catalog::{DocumentIds, DocumentIndex, ERASED_ID_PREFIX};

/// The number of ids per statement.
const CHUNK_SIZE: usize = 16_384;

async fn find_indexes(
    connection: &mut PgConnection,
    catalog: CatalogId,
    ids: &[&str],
) -> Result<Vec<Option<DocumentIndex>>> {
    let mut documents = Vec::with_capacity(ids.len());
    for ids in ids.chunks(CHUNK_SIZE) {
        let statement = sqlx::query_as(concat!("SELECT id, number FROM ", rows_with!("documents", "id")));
        let found: Vec<(String, DocumentIndex)> =
            statement.bind(catalog).bind(to_sorted(ids)).fetch_all(&mut *connection).await?;
        let found: HashMap<_, _> = found.into_iter().collect();
        documents.extend(ids.iter().map(|&id| found.get(id).copied()));
    }
    Ok(documents)
}

pub(super) async fn load_ids(
    connection: &mut PgConnection,
    catalog: CatalogId,
    documents: &[DocumentIndex],
) -> Result<HashMap<DocumentIndex, String>> {
    let statement =
        sqlx::query_as(concat!("SELECT number, id FROM ", rows_with!("documents", "number"), " WHERE id IS NOT NULL"));
    let rows: Vec<(DocumentIndex, String)> =
        statement.bind(catalog).bind(to_sorted(documents)).fetch_all(connection).await?;
    Ok(rows.into_iter().collect())
}

async fn for_each_id_chunk(
    connection: &mut PgConnection,
    catalog: &CatalogRow,
    from: usize,
    mut on_chunk: impl FnMut(std::str::Split<'_, char>),
) -> Result<()> {
    for start in (from..catalog.document_count).step_by(CHUNK_SIZE) {
        // One value is much cheaper to send than many rows, and no id contains a line break.
        let statement = sqlx::query_scalar(
            "SELECT array_to_string(ARRAY(
                 SELECT coalesce(id, $4 || number) FROM documents
                 WHERE catalog = $1 AND number >= $2 AND number < $3 ORDER BY number
             ), E'\\n')",
        );
        let statement =
            statement.bind(catalog.id).bind(start as i32).bind((start + CHUNK_SIZE) as i32).bind(ERASED_ID_PREFIX);
        let lines: String = statement.fetch_one(&mut *connection).await?;
        // A missing row would shift every later id to the wrong index.
        if lines.split('\n').count() != CHUNK_SIZE.min(catalog.document_count - start) || lines.is_empty() {
            return Err(Error::Restoring);
        }
        on_chunk(lines.split('\n'));
    }
    Ok(())
}

async fn load_all_ids(connection: &mut PgConnection, catalog: &CatalogRow) -> Result<DocumentIds> {
    let mut ids = DocumentIds::default();
    for_each_id_chunk(connection, catalog, 0, |chunk| chunk.for_each(|id| _ = ids.push(id))).await?;
    Ok(ids)
}

impl WriteTransaction {
    /// Returns the index of each of `ids`, or `None` for an unknown id.
    pub async fn find_documents(&mut self, ids: &[&str]) -> Result<Vec<Option<DocumentIndex>>> {
        if self.catalog.document_count == 0 {
            return Ok(vec![None; ids.len()]);
        }
        find_indexes(&mut self.connection, self.catalog.id, ids).await
    }

    /// Loads the ids of `documents`, omitting unknown and erased ones.
    pub async fn load_ids(&mut self, documents: &[DocumentIndex]) -> Result<HashMap<DocumentIndex, String>> {
        load_ids(&mut self.connection, self.catalog.id, documents).await
    }

    pub async fn load_all_ids(&mut self) -> Result<DocumentIds> {
        load_all_ids(&mut self.connection, &self.catalog).await
    }

    /// Returns a sample of viewed ids, each with whether it has a record.
    pub async fn sample_viewed_ids(&mut self) -> Result<Vec<(String, bool)>> {
        let statement = sqlx::query_as(
            "SELECT id, coalesce(described, false) FROM documents LEFT JOIN records USING (catalog, number)
             WHERE catalog = $1 AND number = ANY(ARRAY(
                 SELECT unnest(documents[1:5]) FROM (SELECT documents FROM baskets WHERE catalog = $1 LIMIT 1000) some_baskets
             ))",
        );
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }

    /// Returns the number of records, but at most `limit`, and the id of one.
    pub async fn count_records_up_to(&mut self, limit: usize) -> Result<(usize, Option<String>)> {
        let statement = sqlx::query_as(
            "SELECT count, (SELECT id FROM documents WHERE catalog = $1 AND number = first)
             FROM (SELECT count(*), min(number) AS first FROM (SELECT number FROM records WHERE catalog = $1 AND described LIMIT $2) some_records) counted",
        );
        let (count, id): (i64, _) =
            statement.bind(self.catalog.id).bind(limit as i64).fetch_one(&mut *self.connection).await?;
        Ok((count as usize, id))
    }

    /// Returns how many of `ids` have a record, or have been merged into one.
    pub async fn count_ids_with_records(&mut self, ids: &[&str]) -> Result<usize> {
        let documents: Vec<_> = self.find_documents(ids).await?.into_iter().flatten().collect();
        let statement = sqlx::query_scalar(concat!(
            "SELECT count(*) FROM ",
            rows_with!("records", "number"),
            " WHERE described OR merged_into IS NOT NULL"
        ));
        let count: i64 = statement.bind(self.catalog.id).bind(documents).fetch_one(&mut *self.connection).await?;
        Ok(count as usize)
    }

    /// Returns the catalogue's index for each of `ids`, which must be distinct. Unknown ids are inserted.
    pub async fn intern_documents(&mut self, ids: &DocumentIds) -> Result<IndexVec<DocumentIndex, DocumentIndex>> {
        self.intern_documents_with_cache(ids, None).await
    }

    /// Like [`Self::intern_documents`]. With `id_cache`, loads the catalogue's ids into it once and looks them up
    /// there.
    pub(super) async fn intern_documents_with_cache(
        &mut self,
        ids: &DocumentIds,
        id_cache: Option<&mut Interner<DocumentIndex>>,
    ) -> Result<IndexVec<DocumentIndex, DocumentIndex>> {
        if ids.is_empty() {
            return Ok(IndexVec::default());
        }
        // In id order, both B-tree indexes are searched and filled sequentially.
        let order = ids.sorted_indexes();
        let sorted: Vec<&str> = order.iter().map(|&index| ids.get(index)).collect();
        let found = match id_cache {
            Some(id_cache) => {
                let from = id_cache.strings().len();
                for_each_id_chunk(&mut self.connection, &self.catalog, from, |ids| {
                    id_cache.intern_all(&ids.collect(), drop)
                })
                .await?;
                sorted.iter().map(|id| id_cache.find(id)).collect()
            }
            None => self.find_documents(&sorted).await?,
        };

        let mut documents = IndexVec::filled(ids.len(), DocumentIndex::default());
        let mut copy = CopyIn::start(&mut self.connection, "documents (catalog, number, id)").await?;
        for ((index, id), found) in order.into_iter().zip(sorted).zip(found) {
            let document = found.unwrap_or(DocumentIndex::new(self.catalog.document_count));
            if found.is_none() {
                copy.start_row(3)
                    .await?
                    .write_field(self.catalog.id.0.to_be_bytes())
                    .write_document(Some(document))
                    .write_field(id);
                self.catalog.document_count += 1;
            }
            documents[index] = document;
        }
        self.rows_added += copy.finish().await?;
        Ok(documents)
    }
}

impl ReadTransaction {
    pub async fn find_document(&mut self, id: &str) -> Result<Option<DocumentIndex>> {
        Ok(find_indexes(&mut self.connection, self.catalog.id, &[id]).await?[0])
    }

    /// Loads the ids of `documents`, omitting unknown and erased ones.
    pub async fn load_ids(&mut self, documents: &[DocumentIndex]) -> Result<HashMap<DocumentIndex, String>> {
        // Looking up one id costs as much as scanning ten.
        if documents.len() < self.catalog.document_count / 10 {
            return load_ids(&mut self.connection, self.catalog.id, documents).await;
        }
        let all = self.load_all_ids().await?;
        Ok(documents.iter().filter_map(|&document| Some((document, all.get_live(document)?.into()))).collect())
    }

    /// Calls `on_chunk` with successive chunks of the ids from index `from`, in order.
    pub async fn for_each_id_chunk(
        &mut self,
        from: usize,
        on_chunk: impl FnMut(std::str::Split<'_, char>),
    ) -> Result<()> {
        for_each_id_chunk(&mut self.connection, &self.catalog, from, on_chunk).await
    }

    pub async fn load_all_ids(&mut self) -> Result<DocumentIds> {
        load_all_ids(&mut self.connection, &self.catalog).await
    }
}
