//! CSV files of sessions, lists and documents, in the forms that `import` reads.

use std::io::Write;

use rayon::prelude::*;

use super::writer::create_writer;
use crate::base::csv_escape::{escape_cell, format_basket_name};
use crate::base::index_vec::IndexVec;
use crate::catalog::works::find_series_number;
use crate::catalog::{DocumentIds, DocumentIndex, Field, Record, Withdrawal};
use crate::recommend::Attribution;
use crate::recommend::RecommendationReason;
use crate::recommend::coview::ListParameters;
use crate::recommend::recommender::{RecommendationQuery, Recommender};
use crate::serving::CatalogCache;
use crate::store::ReadTransaction;

/// The number of documents whose rows one task formats.
const CHUNK_SIZE: usize = 1_024;

/// Writes the list of each of `documents`, for `export lists` and `compute` alike.
pub fn write_lists(
    mut output: impl Write,
    recommender: Recommender,
    documents: &[DocumentIndex],
    query: &RecommendationQuery,
) -> std::io::Result<()> {
    let ranks: Vec<String> = (1..=ListParameters::MAX_LENGTH).map(|rank| rank.to_string()).collect();
    let columns = if query.include_similar { 5 } else { 4 };
    // An id is written many times, so it is quoted once, and only if some id needs it.
    let is_plain = |id: &str| !id.contains([',', '"']) && escape_cell(id) == id;
    let quoted: Option<DocumentIds> = (!recommender.ids.iter().all(is_plain)).then(|| {
        let quote = |id: &str| {
            if id.contains([',', '"']) {
                format!("\"{}\"", escape_cell(id).replace('"', "\"\""))
            } else {
                escape_cell(id).into()
            }
        };
        recommender.ids.iter().map(quote).collect::<Vec<String>>().iter().map(String::as_str).collect()
    });
    let cells = quoted.as_ref().unwrap_or(recommender.ids);
    let format = |documents: &[DocumentIndex]| {
        let mut text = Vec::new();
        let seeds =
            documents.iter().filter(|&&document| recommender.records.visibility.resolve_seed(document) == Ok(document));
        for &document in seeds {
            for (entry, rank) in recommender.recommend(&[document], query).into_iter().zip(&ranks) {
                let test = entry.reason.test_name();
                let reason = match entry.reason {
                    RecommendationReason::Similar(reason) => reason.name(),
                    RecommendationReason::Pick | RecommendationReason::Tested(_) => "",
                };
                for (index, cell) in [cells.get(document), rank, cells.get(entry.document), test, reason]
                    .into_iter()
                    .enumerate()
                    .take(columns)
                {
                    text.extend_from_slice(cell.as_bytes());
                    text.push(if index + 1 == columns { b'\n' } else { b',' });
                }
            }
        }
        text
    };
    writeln!(output, "{}", ["document_id", "rank", "recommended_id", "test", "reason"][..columns].join(","))?;
    for documents in documents.chunks(16 * CHUNK_SIZE) {
        for text in documents.par_chunks(CHUNK_SIZE).map(format).collect::<Vec<_>>() {
            output.write_all(&text)?;
        }
    }
    output.flush()
}

/// Writes the lists as they are served, in id order. With `similar`, also picks and similar titles.
pub async fn export_lists(reader: ReadTransaction, similar: bool, output: impl Write) -> anyhow::Result<()> {
    let query = RecommendationQuery {
        include_picks: similar,
        include_similar: similar,
        ..RecommendationQuery::with_limit(reader.catalog.settings.lists.length as usize)
    };
    let cache = CatalogCache::load(reader).await?;
    let state = cache.read();
    Ok(write_lists(output, state.recommender(), &state.ids().sorted_indexes(), &query)?)
}

/// Writes every basket with its ids as they were viewed, oldest first.
pub async fn export_sessions(mut reader: ReadTransaction, output: impl Write) -> anyhow::Result<()> {
    let ((rows, baskets), ids) = (reader.load_basket_rows().await?, reader.load_all_ids().await?);
    reader.finish().await?;
    let mut csv = create_writer(output, ["session_id", "document_id", "timestamp"])?;
    for (row, documents) in rows.iter().zip(baskets.iter()) {
        let session = format_basket_name(row.key, row.contributor.map(Attribution::code));
        let [first, last] = [row.day, row.last_day.unwrap_or(row.day)]
            .map(|day| if row.undated { String::new() } else { day.to_string() });
        for (view_number, &document) in (1..).zip(documents) {
            // The day of each view is not stored. These timestamps preserve the session's first and last day.
            csv.write_record([
                &session[..],
                &escape_cell(ids.get(document)),
                if view_number > 1 && view_number == documents.len() { &last } else { &first },
            ])?;
        }
    }
    Ok(csv.flush()?)
}

/// Writes every document that has a record, in id order.
pub async fn export_documents(mut reader: ReadTransaction, output: impl Write) -> anyhow::Result<()> {
    let ids = reader.load_all_ids().await?;
    let mut records = IndexVec::filled(ids.len(), Record::default());
    reader.for_each_changed_record(0, &Field::ALL, |document, record| records[document] = record).await?;
    let is_complete = reader.finish().await?.is_complete;
    // The first seven columns keep their positions from the first release, for existing scripts.
    let (first, remaining_fields) = Field::ALL.split_at(3);
    let names = |fields: &'static [Field]| fields.iter().map(|field| field.name());
    let header = ["document_id"].into_iter().chain(names(first)).chain([
        "suppressed",
        "merged_into",
        "title_from_pages",
        "withdrawn",
    ]);
    let mut csv = create_writer(output, header.chain(names(remaining_fields)).chain(["catalog_complete"]))?;
    for document in ids.sorted_indexes() {
        let Record { fields: description, title_from_pages, status, .. } = &records[document];
        let flag = |set: bool| if set { "true" } else { "" };
        let withdrawn = match status.withdrawn {
            Some(Withdrawal::Deleted) => "deleted",
            hidden => flag(hidden.is_some()),
        };
        let successor = status.merged_into.map_or("", |successor| ids.get(successor));
        let (mut values, series_number) =
            (description.values(), find_series_number(description).map(|number| number.to_string()));
        values[Field::SeriesNumber as usize] =
            series_number.as_deref().or(description.get(Field::SeriesNumber)).unwrap_or_default();
        let cells =
            [&values[..3], &[flag(status.suppressed), successor, flag(*title_from_pages), withdrawn], &values[3..]]
                .concat();
        if cells.iter().any(|cell| !cell.is_empty()) {
            csv.write_field(&*escape_cell(ids.get(document)))?;
            csv.write_record(
                cells
                    .iter()
                    .chain([&flag(is_complete)])
                    .map(|cell| escape_cell(&cell.replace('\n', "; ")).into_owned()),
            )?;
        }
    }
    Ok(csv.flush()?)
}
