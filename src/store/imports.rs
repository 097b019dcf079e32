//! The history of imports, and the state of the uploads among them.
//!
//! The process that holds an upload's files follows its row in `uploads`, so any replica can show and steer it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::{CatalogId, ReadTransaction, Result, Store, WriteTransaction};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct ImportId(pub i64);

/// The values of import options, by name. A switch has an empty one.
pub type UploadOptions = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum UploadStage {
    /// The dry run is due or running.
    Checking,
    Ready,
    /// The dry run or the import has failed. Other options may help.
    Refused,
    Importing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ImportOutcome {
    Imported,
    Abandoned,
    /// The process that held the files has ended.
    Interrupted,
}

pub struct NewImport<'a> {
    pub actor: &'a str,
    pub kind: &'a str,
    pub file_names: &'a [String],
}

#[derive(Debug, FromRow)]
pub struct ImportEntry {
    pub id: ImportId,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub kind: String,
    pub file_names: Vec<String>,
    /// `None` while it is an upload in progress.
    pub outcome: Option<ImportOutcome>,
    pub summary: String,
}

#[derive(Debug, FromRow)]
pub struct Upload {
    pub stage: UploadStage,
    #[sqlx(json)]
    pub options: UploadOptions,
    /// The share of the files that the current run has read.
    pub progress: f32,
    pub report: String,
}

async fn insert_import(connection: &mut PgConnection, catalog: CatalogId, import: &NewImport<'_>) -> Result<ImportId> {
    let statement = sqlx::query_scalar(
        "INSERT INTO imports (catalog, at, actor, kind, file_names) VALUES ($1, now(), $2, $3, $4) RETURNING id",
    );
    Ok(statement
        .bind(catalog)
        .bind(import.actor)
        .bind(import.kind)
        .bind(import.file_names)
        .fetch_one(connection)
        .await?)
}

/// Returns false if `import` has ended already.
async fn end_import(
    connection: &mut PgConnection,
    catalog: CatalogId,
    import: ImportId,
    outcome: ImportOutcome,
    summary: &str,
) -> Result<bool> {
    let statement = sqlx::query(
        "WITH deleted AS (DELETE FROM uploads WHERE catalog = $1 AND import_id = $2)
         UPDATE imports SET outcome = $3, summary = $4 WHERE catalog = $1 AND id = $2 AND outcome IS NULL",
    );
    Ok(statement.bind(catalog).bind(import).bind(outcome).bind(summary).execute(connection).await?.rows_affected() > 0)
}

impl Store {
    pub async fn begin_upload(
        &self,
        catalog: CatalogId,
        import: &NewImport<'_>,
        options: &UploadOptions,
    ) -> Result<ImportId> {
        let mut connection = self.acquire().await?;
        let id = insert_import(&mut connection, catalog, import).await?;
        let statement = sqlx::query(
            "INSERT INTO uploads (catalog, import_id, stage, options, seen) VALUES ($1, $2, $3, $4, now())",
        );
        statement
            .bind(catalog)
            .bind(id)
            .bind(UploadStage::Checking)
            .bind(Json(options))
            .execute(&mut *connection)
            .await?;
        Ok(connection.release(id))
    }

    /// Records a heartbeat with `progress`. Returns `None` once the upload has ended.
    pub async fn touch_upload(&self, import: ImportId, progress: f32) -> Result<Option<Upload>> {
        let mut connection = self.acquire().await?;
        let statement =
            sqlx::query_as("UPDATE uploads SET seen = now(), progress = $2 WHERE import_id = $1 RETURNING *");
        let upload = statement.bind(import).bind(progress).fetch_optional(&mut *connection).await?;
        Ok(connection.release(upload))
    }

    /// Stores the result of a run that has not ended the upload.
    pub async fn report_upload(&self, import: ImportId, stage: UploadStage, report: &str) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query("UPDATE uploads SET stage = $2, report = $3 WHERE import_id = $1");
        statement.bind(import).bind(stage).bind(report.replace('\0', "")).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }

    /// Asks for the import that was previewed with `options`. It has no effect unless the upload is ready with those.
    pub async fn confirm_upload(&self, catalog: CatalogId, import: ImportId, options: &UploadOptions) -> Result<()> {
        let statement = "UPDATE uploads SET stage = 'importing', progress = 0 WHERE catalog = $1 AND import_id = $2 AND stage = 'ready' AND options = $3";
        self.update_upload(statement, catalog, import, options).await
    }

    /// Asks for another dry run with `options`. It has no effect while one is running.
    pub async fn recheck_upload(&self, catalog: CatalogId, import: ImportId, options: &UploadOptions) -> Result<()> {
        let statement = "UPDATE uploads SET stage = 'checking', progress = 0, options = $3
                         WHERE catalog = $1 AND import_id = $2 AND stage IN ('ready', 'refused')";
        self.update_upload(statement, catalog, import, options).await
    }

    async fn update_upload(
        &self,
        statement: &'static str,
        catalog: CatalogId,
        import: ImportId,
        options: &UploadOptions,
    ) -> Result<()> {
        let mut connection = self.acquire().await?;
        sqlx::query(statement).bind(catalog).bind(import).bind(Json(options)).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }

    /// Ends an upload without importing it. It has no effect on one that has ended.
    pub async fn end_upload(
        &self,
        catalog: CatalogId,
        import: ImportId,
        outcome: ImportOutcome,
        summary: &str,
    ) -> Result<()> {
        let mut connection = self.acquire().await?;
        end_import(&mut connection, catalog, import, outcome, summary).await?;
        connection.release(Ok(()))
    }

    /// Ends the uploads without a recent heartbeat.
    pub async fn end_interrupted_uploads(&self, catalog: CatalogId) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(concat!(
            "WITH alive AS (SELECT import_id FROM uploads WHERE catalog = $1 AND ",
            is_process_alive!(),
            "), deleted AS (DELETE FROM uploads WHERE catalog = $1 AND import_id NOT IN (TABLE alive))
             UPDATE imports SET outcome = $2
             WHERE catalog = $1 AND outcome IS NULL AND id NOT IN (TABLE alive) AND at < now() - interval '5 seconds'"
        ));
        statement.bind(catalog).bind(ImportOutcome::Interrupted).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}

impl WriteTransaction {
    pub async fn begin_import(&mut self, import: &NewImport<'_>) -> Result<ImportId> {
        insert_import(&mut self.connection, self.catalog.id, import).await
    }

    /// Marks `import` as imported with this transaction. Returns false if it was abandoned meanwhile.
    pub async fn complete_import(&mut self, import: ImportId, summary: &str) -> Result<bool> {
        end_import(&mut self.connection, self.catalog.id, import, ImportOutcome::Imported, summary).await
    }
}

impl ReadTransaction {
    /// Returns up to `limit` imports with an id up to `last`, newest first.
    pub async fn load_imports(&mut self, last: Option<ImportId>, limit: u32) -> Result<Vec<ImportEntry>> {
        let statement =
            sqlx::query_as("SELECT * FROM imports WHERE catalog = $1 AND id <= $2 ORDER BY id DESC LIMIT $3");
        let statement = statement.bind(self.catalog.id).bind(last.unwrap_or(ImportId(i64::MAX))).bind(i64::from(limit));
        Ok(statement.fetch_all(&mut *self.connection).await?)
    }

    pub async fn load_upload(&mut self, import: ImportId) -> Result<Option<Upload>> {
        let statement = sqlx::query_as("SELECT * FROM uploads WHERE catalog = $1 AND import_id = $2");
        Ok(statement.bind(self.catalog.id).bind(import).fetch_optional(&mut *self.connection).await?)
    }
}
