//! Chunked upsert of records from files or a harvest, and withdrawal of the records that a full import lacks.

use super::records;
use super::{Error, Result, WriteTransaction};
use crate::base::day::Day;
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::strings::Interner;
use crate::catalog::{
    DocumentIndex, Field, MissingRecords, Record, RecordPatch, RecordSource, SourceConflict, Withdrawal,
};

/// On the day of a catalogue's first load, a chunk with this many new ids is taken to continue that load.
const MIN_FIRST_LOAD_CHUNK: usize = 100;

pub struct RecordUpsert {
    source: RecordSource,
    today: Day,
    /// The records are the library's existing stock, so their arrival is no date of acquisition.
    pub is_first_load: bool,
    /// A cache of the catalogue's ids, loaded once the upsert exceeds one chunk.
    ids: Interner<DocumentIndex>,
    /// The catalogue's `erasures` when `ids` was read. A purge between two chunks makes it stale.
    erasures: i64,
    is_received: IndexVec<DocumentIndex, bool>,
    merged: Vec<DocumentIndex>,
    /// The number of distinct records received, and how many of them were new or changed.
    pub record_count: usize,
    pub changed_count: usize,
    /// The patches that were skipped because their ids are another source's, and the first of them.
    pub conflict_count: usize,
    pub first_conflict: Option<SourceConflict>,
}

impl RecordUpsert {
    /// The recommended number of patches per call of [`Self::add`].
    pub const CHUNK_SIZE: usize = 4_096;

    pub fn new(source: RecordSource, today: Day) -> Self {
        let (
            is_first_load,
            ids,
            erasures,
            is_received,
            merged,
            record_count,
            changed_count,
            conflict_count,
            first_conflict,
        ) = Default::default();
        Self {
            source,
            today,
            is_first_load,
            ids,
            erasures,
            is_received,
            merged,
            record_count,
            changed_count,
            conflict_count,
            first_conflict,
        }
    }

    /// Applies `patches` in order. Unchanged records are not written.
    pub async fn add(&mut self, writer: &mut WriteTransaction, patches: &[RecordPatch]) -> Result<()> {
        if std::mem::replace(&mut self.erasures, writer.catalog.erasures) != writer.catalog.erasures {
            self.ids = Interner::default();
        }
        let mut ids = Interner::default();
        let mut intern = |id: &String| ids.intern(id);
        let indexes: Vec<_> = patches
            .iter()
            .map(|patch| {
                (intern(&patch.id), patch.merged_into.as_ref().map(|successor| successor.as_ref().map(&mut intern)))
            })
            .collect();
        let first_new = writer.catalog.document_count;
        let catalog_indexes = writer
            .intern_documents_with_cache(
                ids.strings(),
                (self.record_count >= Self::CHUNK_SIZE).then_some(&mut self.ids),
            )
            .await?;

        let mut edits = Vec::with_capacity(patches.len());
        for (patch, (index, successor)) in patches.iter().zip(indexes) {
            let (document, merged_into) =
                (catalog_indexes[index], successor.map(|successor| successor.map(|index| catalog_indexes[index])));
            self.merged.extend(merged_into.flatten().map(|_| document));
            self.record_count += usize::from(!std::mem::replace(self.is_received.get_or_grow(document), true));
            edits.push((document, (patch, merged_into)));
        }
        let restored = edits.iter().filter(|(_, (patch, _))| patch.suppressed == Some(false));
        self.changed_count += writer.restore_predecessors(&restored.map(|&(document, _)| document).collect()).await?;
        let new_id_count = edits.iter().filter(|(document, _)| document.index() >= first_new).count();
        self.is_first_load |=
            writer.catalog.first_load_day.is_none_or(|day| day == self.today && new_id_count >= MIN_FIRST_LOAD_CHUNK);
        let (today, mut has_arrivals) = (self.today.to_string(), false);
        let apply = |record: &mut Record, &(patch, successor): &(&RecordPatch, _)| {
            let had_metadata = record.status.has_metadata;
            if let Err(conflict) = self.source.apply(record, patch, successor) {
                self.conflict_count += 1;
                self.first_conflict.get_or_insert(conflict);
            }
            let is_arrival = record.status.has_metadata && !had_metadata;
            has_arrivals |= is_arrival;
            if is_arrival && !self.is_first_load && record.fields.get(Field::Added).is_none() {
                record.fields = record.fields.with_changes([(Field::Added, today.as_str())]);
            }
        };
        self.changed_count += writer.edit_records(edits, first_new, apply).await?;
        if has_arrivals && writer.catalog.first_load_day.is_none() {
            writer.catalog.first_load_day = Some(self.today);
            let statement = sqlx::query("UPDATE catalogs SET first_load = $2 WHERE id = $1");
            statement.bind(writer.catalog.id).bind(self.today).execute(&mut *writer.connection).await?;
        }
        Ok(())
    }

    /// Fails with [`Error::MergeCycle`] if this upsert created a cycle of merges.
    pub async fn reject_cycles(&mut self, writer: &mut WriteTransaction) -> Result<()> {
        let Err(document) = writer.load_merges_from(std::mem::take(&mut self.merged)).await?.flatten() else {
            return Ok(());
        };
        Err(Error::MergeCycle(writer.load_ids(&[document]).await?.into_values().collect()))
    }

    /// Returns the source's active records that this upsert did not receive.
    pub async fn find_missing(&self, writer: &mut WriteTransaction) -> Result<MissingRecords> {
        let origin_condition = self.source.origin().map_or("IS NULL".into(), |origin| format!("= {origin}"));
        let condition =
            format!("described AND withdrawn IS NULL AND merged_into IS NULL AND origin {origin_condition}");
        let mut missing = MissingRecords { documents: Vec::new(), total_count: 0 };
        records::for_each_record(&mut writer.connection, writer.catalog.id, &[], &condition, |document, _| {
            missing.total_count += 1;
            missing.documents.extend((self.is_received.get(document) != Some(&true)).then_some(document));
        })
        .await?;
        Ok(missing)
    }
}

impl WriteTransaction {
    /// Applies `patches` from the API as a single chunk. Returns the number of records that changed.
    pub async fn patch_records(&mut self, patches: &[RecordPatch]) -> Result<usize> {
        let mut upsert = RecordUpsert::new(RecordSource::Api, Day::today());
        upsert.add(self, patches).await?;
        upsert.reject_cycles(self).await.map(|()| upsert.changed_count)
    }

    pub async fn withdraw(&mut self, missing: &MissingRecords) -> Result<()> {
        let edits = missing.documents.iter().map(|&document| (document, ())).collect();
        let withdraw = |record: &mut Record, (): &()| record.status.withdrawn = Some(Withdrawal::Deleted);
        self.edit_records(edits, self.catalog.document_count, withdraw).await.map(drop)
    }

    /// While a catalogue is complete, ids without a record are never shown.
    pub async fn set_complete(&mut self, is_complete: bool) -> Result<()> {
        if std::mem::replace(&mut self.catalog.is_complete, is_complete) != is_complete {
            let statement = sqlx::query("UPDATE catalogs SET complete = $2 WHERE id = $1");
            statement.bind(self.catalog.id).bind(is_complete).execute(&mut *self.connection).await?;
            self.catalog.records_revision = self.revision;
        }
        Ok(())
    }
}
