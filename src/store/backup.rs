//! Backups that need no PostgreSQL client, and that any server version can restore.
//!
//! A backup is a tar archive compressed with zstd. It holds the manifest, then each table in COPY's text
//! format as entries named `TABLE/CHUNK`, and last the row count of each table.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{Connection, Executor, PgConnection};

use super::Store;
use super::schema::{self, CATALOG_TABLES};

const MANIFEST_NAME: &str = "manifest.json";
const ROW_COUNTS_NAME: &str = "row_counts.json";
const CHUNK_BYTES: usize = 4 << 20;
/// A chunk ends with a whole row, so it can exceed [`CHUNK_BYTES`]. No row comes near this size.
const MAX_ENTRY_BYTES: u64 = 1 << 30;

/// The number of rows, by table.
pub type RowCounts = BTreeMap<String, u64>;

/// The tables that a backup holds, with `catalogs` before those that refer to it. Salts are left out, so
/// that no backup can link an address to a visit. So is the state of running processes, sign-ins and uploads.
fn list_backup_tables() -> impl Iterator<Item = &'static str> {
    let catalog_tables = CATALOG_TABLES.into_iter().filter(|table| !["ledger", "processes", "uploads"].contains(table));
    ["installation", "catalogs"].into_iter().chain(catalog_tables)
}

#[derive(Serialize, Deserialize)]
struct BackupManifest {
    schema_version: i64,
    /// The column names, by table.
    columns: BTreeMap<String, Vec<String>>,
    /// The last value that the column `id` was given, by table.
    sequences: BTreeMap<String, i64>,
}

impl BackupManifest {
    async fn load(connection: &mut PgConnection) -> anyhow::Result<Self> {
        let schema_version = schema::load_version(connection).await?.context("the database holds no installation")?;
        schema::check_version(schema_version)?;
        let statement = sqlx::query_as(
            "SELECT name, array_agg(attname::text ORDER BY attnum),
                    max(pg_sequence_last_value(pg_get_serial_sequence(name, attname)::regclass))
             FROM unnest($1::text[]) AS name JOIN pg_attribute ON attrelid = to_regclass(name)
             WHERE attnum > 0 AND NOT attisdropped GROUP BY name",
        );
        let rows: Vec<(String, Vec<String>, Option<i64>)> =
            statement.bind(list_backup_tables().collect::<Vec<_>>()).fetch_all(connection).await?;
        let sequences = rows.iter().filter_map(|(table, _, last_id)| Some((table.clone(), (*last_id)?))).collect();
        Ok(Self {
            schema_version,
            sequences,
            columns: rows.into_iter().map(|(table, columns, _)| (table, columns)).collect(),
        })
    }

    /// Returns `table (column, ...)` for a COPY statement. `None` unless the table is one of ours and in the backup.
    fn copy_target(&self, table: &str) -> Option<String> {
        let columns = self.columns.get(list_backup_tables().find(|&known| known == table)?)?;
        let quoted: Vec<_> = columns.iter().map(|column| format!("\"{}\"", column.replace('"', "\"\""))).collect();
        Some(format!("{table} ({})", quoted.join(", ")))
    }
}

fn append_entry(archive: &mut tar::Builder<impl Write>, name: &str, state: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(state.len() as u64);
    header.set_mode(0o600);
    archive.append_data(&mut header, name, state)
}

impl Store {
    /// Writes a consistent snapshot of all catalogues to `output`. Other processes may write meanwhile.
    pub async fn write_backup(&self, output: impl Write) -> anyhow::Result<()> {
        let connection = &mut self.connect().await?.0;
        connection
            .execute("SET idle_in_transaction_session_timeout = 0; SET DateStyle = ISO; SET extra_float_digits = 3")
            .await?;
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        let manifest = BackupManifest::load(connection).await?;
        let mut encoder = zstd::Encoder::new(output, 1)?;
        encoder.include_checksum(true)?;
        let (mut archive, mut row_counts) = (tar::Builder::new(encoder), RowCounts::new());
        append_entry(&mut archive, MANIFEST_NAME, &serde_json::to_vec(&manifest)?)?;
        for (table, target) in list_backup_tables().filter_map(|table| Some((table, manifest.copy_target(table)?))) {
            // The server sends one row to a message.
            let mut rows = connection.copy_out_raw(&format!("COPY {target} TO STDOUT")).await?;
            let (mut chunk, mut row_count, mut is_done) = (Vec::new(), 0, false);
            while !is_done {
                match rows.try_next().await? {
                    Some(row) => {
                        chunk.extend_from_slice(&row);
                        row_count += 1;
                    }
                    None => is_done = true,
                }
                if chunk.len() >= CHUNK_BYTES || is_done {
                    append_entry(&mut archive, &format!("{table}/{row_count}"), &chunk)?;
                    chunk.clear();
                }
            }
            row_counts.insert(table.into(), row_count);
        }
        append_entry(&mut archive, ROW_COUNTS_NAME, &serde_json::to_vec(&row_counts)?)?;
        Ok(archive.into_inner()?.finish()?.flush()?)
    }

    /// Loads a backup and migrates it, in one transaction. Fails if the database already holds an installation.
    pub async fn restore_backup(&self, input: impl Read) -> anyhow::Result<RowCounts> {
        let connection = &mut self.connect().await?.0;
        connection.execute("SET idle_in_transaction_session_timeout = 0").await?;
        let mut transaction = connection.begin().await?;
        ensure!(
            schema::load_version(&mut transaction).await?.is_none(),
            "there is already an installation here, and a restore never overwrites one. Use a new data directory or an empty database"
        );
        let mut is_schema_created = false;
        let load_chunk = async |manifest: &BackupManifest, table: &str, chunk: &[u8]| {
            if !std::mem::replace(&mut is_schema_created, true) {
                schema::migrate(&mut transaction, Some(manifest.schema_version)).await?;
            }
            let target =
                manifest.copy_target(table).with_context(|| format!("it holds the unknown table {table:?}"))?;
            let mut copy = transaction.copy_in_raw(&format!("COPY {target} FROM STDIN")).await?;
            copy.send(chunk).await?;
            copy.finish().await?;
            if let Some(last_id) = manifest.sequences.get(table) {
                let statement = sqlx::query("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)");
                statement.bind(table).bind(last_id).execute(&mut *transaction).await?;
            }
            Ok(())
        };
        let row_counts = read_backup(input, load_chunk).await?;
        schema::migrate(&mut transaction, None).await?;
        transaction.execute("ANALYZE documents, records, baskets").await?;
        transaction.commit().await?;
        Ok(row_counts)
    }
}

/// Reads a whole backup, and fails unless its checksum and its row counts are right.
pub async fn verify_backup(input: impl Read) -> anyhow::Result<RowCounts> {
    read_backup(input, async |_, _, _| Ok(())).await
}

/// Calls `take_chunk` with the manifest, a table's name and some of its rows, for each chunk in turn.
async fn read_backup(
    input: impl Read,
    mut on_chunk: impl AsyncFnMut(&BackupManifest, &str, &[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<RowCounts> {
    const CORRUPT_MESSAGE: &str = "the backup is damaged or incomplete";
    let mut archive = tar::Archive::new(zstd::Decoder::new(input)?);
    let mut entries = archive.entries()?.map(|entry| {
        let (entry, mut state) = (entry?, Vec::new());
        let name = entry.path()?.to_string_lossy().into_owned();
        entry.take(MAX_ENTRY_BYTES).read_to_end(&mut state).map(|_| (name, state))
    });
    let manifest: BackupManifest = match entries.next() {
        Some(Ok((name, state))) if name == MANIFEST_NAME => serde_json::from_slice(&state).context(CORRUPT_MESSAGE)?,
        _ => bail!(
            "it is damaged, or is not a file that `alsoviewed backup` wrote. A file from pg_dump is restored with pg_restore"
        ),
    };
    schema::check_version(manifest.schema_version)?;
    let (mut row_counts, mut expected_row_counts) = (RowCounts::new(), None);
    for entry in entries {
        let (name, state) = entry.context(CORRUPT_MESSAGE)?;
        match name.split_once('/') {
            Some((table, _)) => {
                *row_counts.entry(table.into()).or_default() += memchr::memchr_iter(b'\n', &state).count() as u64;
                on_chunk(&manifest, table, &state).await?;
            }
            None => expected_row_counts = Some(serde_json::from_slice::<RowCounts>(&state).context(CORRUPT_MESSAGE)?),
        }
    }
    // The decoder verifies its checksum only at the end of the stream.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(CORRUPT_MESSAGE)?;
    ensure!(expected_row_counts.as_ref() == Some(&row_counts), CORRUPT_MESSAGE);
    Ok(row_counts)
}
