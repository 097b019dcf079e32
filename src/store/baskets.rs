//! Merges views into the table `baskets`.

use std::collections::BTreeMap;

use foldhash::HashMap;
use futures_util::TryStreamExt;

use super::copy::CopyIn;
use super::{DailyTotal, Result, WriteTransaction};
use crate::base::day::Day;
use crate::catalog::DocumentIndex;
use crate::ingest::merge::{BasketMerger, BasketRow, MAX_STORED_BASKET_SIZE};
use crate::ingest::{AddedCounts, BasketBatch, BatchKind, Loan, NewBasket, StoredHistory};
use crate::recommend::{Attribution, Baskets, UserBucket};

/// The number of sessions per statement.
const CHUNK_SIZE: usize = 65_536;
const COLUMNS: &str = "baskets (catalog, key, day, last_day, undated, contributor, is_loans, documents)";

async fn write_basket(
    basket: BasketRow,
    copy: &mut CopyIn<'_>,
    catalog: super::CatalogId,
    is_loans: bool,
    documents: &[DocumentIndex],
) -> Result<()> {
    let row = copy
        .start_row(8)
        .await?
        .write_field(catalog.0.to_be_bytes())
        .write_field(basket.key.to_be_bytes())
        .write_day(basket.day)
        .write_day(basket.last_day);
    row.write_field([basket.undated.into()])
        .write_nullable(basket.contributor.map(|contributor| contributor.code().to_be_bytes()))
        .write_field([is_loans.into()])
        .write_documents(documents);
    Ok(())
}

struct StoredBasket {
    row: BasketRow,
    /// `None` if the basket has reached the maximum size.
    documents: Option<Vec<DocumentIndex>>,
}

impl WriteTransaction {
    /// Merges views into the stored baskets. Adding the same views again changes nothing.
    pub async fn add_baskets(&mut self, batch: BasketBatch, today: Day) -> Result<AddedCounts> {
        let BasketBatch { ids, baskets, sessions: mut new, kind, has_people } = batch;
        if new.is_empty() {
            return Ok(AddedCounts::default());
        }
        let (catalog_indexes, mut recent) = (self.intern_documents(&ids).await?, self.load_recent_baskets().await?);
        let mut merger = BasketMerger::new(&baskets, catalog_indexes, today, !self.catalog.has_people);
        // Inserting in key order fills the index three times as fast.
        new.sort_unstable_by_key(|basket| (basket.key, basket.day.is_none(), basket.day));
        let (catalog, had_baskets, randomizes_keys) =
            (self.catalog.id, self.catalog.baskets_revision > 0, kind != BatchKind::Sessions);
        let is_loans = matches!(kind, BatchKind::Loans(_));
        let (mut anonymous, mut anonymous_documents) = (Vec::new(), Baskets::default());
        let (mut sessions, rows_before) = (new.chunk_by(|a, b| a.key == b.key).peekable(), self.rows_added);
        while sessions.peek().is_some() {
            let chunk: Vec<&[NewBasket]> = sessions.by_ref().take(CHUNK_SIZE).collect();
            let keys: Vec<i64> = chunk.iter().map(|parts| parts[0].key).collect();
            let mut stored = if had_baskets { self.load_stored_baskets(&keys).await? } else { Vec::new() };
            if randomizes_keys {
                // A session whose id equals a borrower's number by chance is not that borrower's.
                stored.retain(|StoredBasket { row, documents }| {
                    let parts = keys.binary_search(&row.key).map_or(&[][..], |index| chunk[index]);
                    documents.as_ref().is_none_or(|documents| merger.shares_document(parts, documents))
                });
            }
            merger.added.reused += stored.len() as u64;

            // For each existing key: its new row and its new and old documents, or `None` if it is unchanged.
            let mut replacements = HashMap::default();
            for StoredBasket { row: before, documents } in stored {
                let merged = documents.zip(keys.binary_search(&before.key).ok()).and_then(|(documents, index)| {
                    let row = merger.merge(chunk[index], Some((before, &documents)));
                    (randomizes_keys || row != before || merger.documents != documents)
                        .then(|| (row, merger.documents.clone(), documents))
                });
                replacements.insert(before.key, merged);
            }
            let replaced: Vec<i64> =
                keys.iter().copied().filter(|key| matches!(replacements.get(key), Some(Some(_)))).collect();
            if !replaced.is_empty() {
                let delete = sqlx::query(delete_rows_with!("baskets", "key"));
                delete.bind(catalog).bind(replaced).execute(&mut *self.connection).await?;
            }

            let mut copy = CopyIn::start(&mut self.connection, COLUMNS).await?;
            for (index, parts) in chunk.iter().enumerate() {
                // Key order is random access into `baskets`, so prefetch.
                chunk.get(index + 16).into_iter().for_each(|ahead| baskets.prefetch(ahead[0].position));
                chunk
                    .get(index + 8)
                    .into_iter()
                    .flat_map(|ahead| baskets.get(ahead[0].position))
                    .for_each(|&document| merger.catalog_indexes.prefetch(document));
                let (row, documents, old_documents) = match replacements.get(&parts[0].key) {
                    Some(None) => continue,
                    Some(Some((row, documents, old_documents))) => (*row, documents, &old_documents[..]),
                    None => (merger.merge(parts, None), &merger.documents, &[][..]),
                };
                let key = if randomizes_keys { rand::random() } else { row.key };
                recent.record_change(row.key, old_documents, key, documents.len());
                if randomizes_keys {
                    anonymous.push((BasketRow { key, ..row }, anonymous_documents.push(documents)));
                } else {
                    write_basket(row, &mut copy, catalog, is_loans, documents).await?;
                }
            }
            self.rows_added += copy.finish().await?;
        }
        if randomizes_keys {
            // In the order of the old keys, a row's physical position would still identify the person.
            anonymous.sort_unstable_by_key(|(row, _)| row.key);
            let mut copy = CopyIn::start(&mut self.connection, COLUMNS).await?;
            for (row, position) in anonymous {
                write_basket(row, &mut copy, catalog, is_loans, anonymous_documents.get(position)).await?;
            }
            self.rows_added += copy.finish().await?;
        }
        if self.rows_added > rows_before {
            self.catalog.baskets_revision = self.revision;
        }
        self.save_recent_baskets(recent).await?;
        if has_people && (merger.added.baskets > 0 || !self.catalog.has_people) {
            self.record_people_added().await?;
        }
        if let BatchKind::Loans(loans) = kind {
            self.add_loans(
                loans.into_iter().map(|loan| Loan { document: merger.catalog_indexes[loan.document], ..loan }),
            )
            .await?;
        } else {
            let totals = merger.views_by_day.into_iter().map(|(day, views)| ((day, DailyTotal::Views.name()), views));
            self.add_totals(&totals.collect::<BTreeMap<_, _>>()).await?;
        }
        Ok(merger.added)
    }

    /// A second batch with people may hold the same ones as the first, so the contributor cap then applies to all.
    async fn record_people_added(&mut self) -> Result<()> {
        let statement = if std::mem::replace(&mut self.catalog.has_people, true) {
            sqlx::query("UPDATE baskets SET contributor = contributor + $2 WHERE catalog = $1 AND contributor < 0")
                .bind(self.catalog.id)
                .bind(UserBucket::BUCKET_COUNT as i16)
        } else {
            sqlx::query("UPDATE catalogs SET has_people = true WHERE id = $1").bind(self.catalog.id)
        };
        statement.execute(&mut *self.connection).await?;
        Ok(())
    }

    /// Loads the histories that were imported without times.
    pub async fn load_undated_histories(&mut self) -> Result<Vec<StoredHistory>> {
        let statement = sqlx::query_as(
            "SELECT key, contributor, documents FROM baskets
             WHERE catalog = $1 AND undated AND contributor IS NOT NULL ORDER BY documents, contributor",
        );
        let to_history = |(key, attribution, documents): (i64, Attribution, Vec<DocumentIndex>)| StoredHistory {
            key,
            contributor: attribution.contributor(),
            documents,
        };
        Ok(statement.bind(self.catalog.id).fetch(&mut *self.connection).map_ok(to_history).try_collect().await?)
    }

    async fn load_stored_baskets(&mut self, keys: &[i64]) -> Result<Vec<StoredBasket>> {
        let statement = sqlx::query_as(concat!(
            "SELECT key, day, last_day, undated, contributor, CASE WHEN cardinality(documents) < $3 THEN documents END AS documents
             FROM ",
rows_with!("baskets", "key")
        ));
        let rows =
            statement.bind(self.catalog.id).bind(keys).bind(MAX_STORED_BASKET_SIZE as i32).fetch(&mut *self.connection);
        let to_stored = |(key, day, last_day, undated, contributor, documents)| StoredBasket {
            row: BasketRow { key, day, last_day, undated, contributor },
            documents,
        };
        Ok(rows.map_ok(to_stored).try_collect().await?)
    }
}
