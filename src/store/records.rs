//! Reads and updates the table `records`.

use foldhash::{HashMap, HashSet};
use sqlx::PgConnection;

use super::columns::to_sorted;
use super::copy::{self, CopyIn, RowReader};
use super::{CatalogId, Error, ReadTransaction, Result, WriteTransaction};
use crate::base::index_vec::Idx;
use crate::base::strings::Interner;
use crate::catalog::{DocumentIndex, Field, MergeMap, Record, RecordFields, RecordStatus, RecordTable, Withdrawal};

/// The number of records per statement.
const CHUNK_SIZE: usize = 16_384;
/// The columns that precede the bibliographic fields.
const STATUS_COLUMNS: [&str; 8] =
    ["number", "suppressed", "withdrawn", "described", "merged_into", "title_from_pages", "origin", "content_revision"];

fn format_columns(fields: &[Field]) -> String {
    STATUS_COLUMNS.into_iter().chain(fields.iter().map(|field| field.name())).collect::<Vec<_>>().join(", ")
}

fn decode_record(mut row: RowReader, fields: &[Field]) -> Option<(DocumentIndex, Record)> {
    let (document, suppressed, withdrawn) = (row.read_nullable_document()??, row.read_boolean()?, row.read_text()?);
    let withdrawn = Withdrawal::ALL.into_iter().find(|kind| kind.name() == withdrawn);
    let status = RecordStatus {
        suppressed,
        withdrawn,
        has_metadata: row.read_boolean()?,
        merged_into: row.read_nullable_document()?,
    };
    let (title_from_pages, origin, content_revision) =
        (row.read_boolean()?, row.read_nullable_integer()?, row.read_bigint()?);
    let mut values = [""; Field::ALL.len()];
    for &field in fields {
        values[field as usize] = row.read_text()?;
    }
    Some((document, Record { fields: RecordFields::new(&values), title_from_pages, status, origin, content_revision }))
}

/// Calls `on_record` for each record that satisfies the SQL `condition`. Only `fields` are loaded.
pub(super) async fn for_each_record(
    connection: &mut PgConnection,
    catalog: CatalogId,
    fields: &[Field],
    condition: &str,
    mut on_record: impl FnMut(DocumentIndex, Record),
) -> Result<()> {
    let query =
        format!("SELECT {} FROM records WHERE catalog = {} AND ({condition})", format_columns(fields), catalog.0);
    copy::for_each_row(connection, &query, |row| {
        decode_record(row, fields).map(|(document, record)| on_record(document, record))
    })
    .await
}

async fn load_records(
    connection: &mut PgConnection,
    catalog: CatalogId,
    fields: &[Field],
    documents: &[DocumentIndex],
) -> Result<HashMap<DocumentIndex, Record>> {
    let (documents, mut records) = (to_sorted(documents), HashMap::default());
    if let (Some(first), Some(last)) = (documents.first(), documents.last()) {
        // Without the range, the planner may scan the whole catalogue for each chunk of a large import.
        let condition = format!(
            "number = ANY({}) AND number BETWEEN {} AND {}",
            copy::format_array(&documents),
            first.index(),
            last.index()
        );
        for_each_record(connection, catalog, fields, &condition, |document, record| {
            _ = records.insert(document, record)
        })
        .await?;
    }
    Ok(records)
}

impl WriteTransaction {
    /// Loads those of `documents` that have a record, with only `fields`.
    pub async fn load_records(
        &mut self,
        fields: &[Field],
        documents: &[DocumentIndex],
    ) -> Result<HashMap<DocumentIndex, Record>> {
        load_records(&mut self.connection, self.catalog.id, fields, documents).await
    }

    /// Sets titles reported by pages, given as `(id, title)`, except where an authenticated source supplied one.
    pub async fn set_titles_from_pages(&mut self, titles: &[(&str, &str)]) -> Result<()> {
        let mut ids = Interner::default();
        let indexes: Vec<_> = titles.iter().map(|&(id, _)| ids.intern(id)).collect();
        let first_new = self.catalog.document_count;
        let catalog_indexes = self.intern_documents(ids.strings()).await?;
        let titles =
            indexes.into_iter().zip(titles).map(|(index, &(_, title))| (catalog_indexes[index], title)).collect();
        self.edit_records(titles, first_new, |record, title| record.set_title_from_pages(title)).await.map(drop)
    }

    /// Applies `edits` in order, writes the changed records, and returns their count. Documents from index `first_new`
    /// on were just inserted, so no record is loaded for them.
    pub(super) async fn edit_records<E>(
        &mut self,
        mut edits: Vec<(DocumentIndex, E)>,
        first_new: usize,
        mut apply: impl FnMut(&mut Record, &E),
    ) -> Result<usize> {
        edits.sort_by_key(|&(document, _)| document);
        let mut total = 0;
        for by_record in edits.chunk_by(|a, b| a.0 == b.0).collect::<Vec<_>>().chunks(CHUNK_SIZE) {
            let documents: Vec<_> =
                by_record.iter().map(|edits| edits[0].0).filter(|document| document.index() < first_new).collect();
            let stored = load_records(&mut self.connection, self.catalog.id, &Field::ALL, &documents).await?;
            let empty_record = Record::default();
            let edit = |edits: &[(DocumentIndex, E)]| {
                let before = stored.get(&edits[0].0).unwrap_or(&empty_record);
                let mut record = before.clone();
                edits.iter().for_each(|(_, edit)| apply(&mut record, edit));
                if !record.has_same_content(before) {
                    record.content_revision = self.revision;
                }
                (record != *before).then_some((edits[0].0, record))
            };
            let changed: Vec<_> = by_record.iter().copied().filter_map(edit).collect();
            let replaced: Vec<_> = changed
                .iter()
                .map(|&(document, _)| document)
                .filter(|document| stored.contains_key(document))
                .collect();
            self.replace_records(&replaced, &changed).await?;
            total += changed.len();
        }
        Ok(total)
    }

    async fn replace_records(&mut self, old: &[DocumentIndex], new: &[(DocumentIndex, Record)]) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        if !old.is_empty() {
            let delete = sqlx::query(delete_rows_with!("records", "number"));
            delete.bind(self.catalog.id).bind(to_sorted(old)).execute(&mut *self.connection).await?;
        }
        let target = format!("records (catalog, revision, {})", format_columns(&Field::ALL));
        let mut copy = CopyIn::start(&mut self.connection, &target).await?;
        for (document, Record { fields: description, title_from_pages, status, origin, content_revision }) in new {
            self.catalog.content_revision = self.catalog.content_revision.max(*content_revision);
            let row = copy
                .start_row((2 + STATUS_COLUMNS.len() + Field::ALL.len()) as u16)
                .await?
                .write_field(self.catalog.id.0.to_be_bytes())
                .write_field(self.revision.to_be_bytes())
                .write_document(Some(*document))
                .write_field([status.suppressed.into()])
                .write_nullable(status.withdrawn.map(Withdrawal::name))
                .write_field([status.has_metadata.into()])
                .write_document(status.merged_into)
                .write_field([(*title_from_pages).into()])
                .write_nullable(origin.map(i32::to_be_bytes))
                .write_field(content_revision.to_be_bytes());
            description
                .values()
                .into_iter()
                .for_each(|value| _ = row.write_nullable((!value.is_empty()).then_some(value)));
        }
        self.rows_added += copy.finish().await?;
        self.catalog.records_revision = self.revision;
        Ok(())
    }

    /// Lifts the suppression of the records that were merged into one of `restored`, which would otherwise inherit it.
    pub(super) async fn restore_predecessors(&mut self, restored: &HashSet<DocumentIndex>) -> Result<usize> {
        if restored.is_empty() {
            return Ok(0);
        }
        let (mut suppressed, condition) = (Vec::new(), "suppressed AND merged_into IS NOT NULL");
        for_each_record(&mut self.connection, self.catalog.id, &[], condition, |document, _| suppressed.push(document))
            .await?;
        let merges = self.load_merges_from(suppressed.clone()).await?;
        let edits = suppressed
            .into_iter()
            .filter(|&document| restored.contains(&merges.successor(document)))
            .map(|document| (document, ()));
        self.edit_records(edits.collect(), self.catalog.document_count, |record, ()| record.status.suppressed = false)
            .await
    }

    /// Loads the merge chains that start at `documents`.
    pub(super) async fn load_merges_from(&mut self, mut documents: Vec<DocumentIndex>) -> Result<MergeMap> {
        let mut merges = MergeMap::default();
        let mut seen: HashSet<DocumentIndex> = documents.iter().copied().collect();
        while !documents.is_empty() {
            let records = load_records(&mut self.connection, self.catalog.id, &[], &documents).await?;
            documents.clear();
            for (document, record) in records {
                merges.set(document, record.status.merged_into);
                documents.extend(record.status.merged_into.filter(|&successor| seen.insert(successor)));
            }
        }
        Ok(merges)
    }
}

impl ReadTransaction {
    pub async fn load_records(&mut self, documents: &[DocumentIndex]) -> Result<HashMap<DocumentIndex, Record>> {
        load_records(&mut self.connection, self.catalog.id, &Field::ALL, documents).await
    }

    /// Returns up to `limit` documents whose content changed after `revision`, each with the revision of that change.
    pub async fn load_content_changes(&mut self, revision: i64, limit: usize) -> Result<Vec<(DocumentIndex, i64)>> {
        let statement = sqlx::query_as(
            "SELECT number, content_revision FROM records WHERE catalog = $1 AND revision > $2 AND content_revision > $2 LIMIT $3",
        );
        Ok(statement.bind(self.catalog.id).bind(revision).bind(limit as i64).fetch_all(&mut *self.connection).await?)
    }

    /// Calls `on_record` for each record that changed after `revision`. Only `fields` are loaded.
    pub async fn for_each_changed_record(
        &mut self,
        revision: i64,
        fields: &[Field],
        on_record: impl FnMut(DocumentIndex, Record),
    ) -> Result<()> {
        for_each_record(&mut self.connection, self.catalog.id, fields, &format!("revision > {revision}"), on_record)
            .await
    }

    /// Loads every record, with only `fields`.
    pub async fn load_all_records(&mut self, fields: &[Field]) -> Result<RecordTable> {
        let mut records = RecordTable::default();
        records.visibility.is_complete = self.catalog.is_complete;
        let is_all_needed = self.catalog.is_complete || !fields.is_empty();
        let condition =
            if is_all_needed { "true" } else { "suppressed OR withdrawn IS NOT NULL OR merged_into IS NOT NULL" };
        for_each_record(&mut self.connection, self.catalog.id, fields, condition, |document, record| {
            records.set(document, record)
        })
        .await?;
        records.visibility.resolve_merges().map_err(|document| Error::MergeCycle(format!("{document:?}")))?;
        Ok(records)
    }
}
