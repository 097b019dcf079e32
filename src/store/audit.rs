//! The table `audit`: who changed what, and when.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::{CatalogId, ReadTransaction, Result, WriteTransaction};
use crate::catalog::audit::{AuditAction, AuditEvent, UndoStep};
use crate::catalog::tokenizer::fold_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, sqlx::Type)]
#[sqlx(transparent)]
pub struct AuditId(pub i64);

#[derive(Debug, Serialize, FromRow, ToSchema)]
pub struct AuditEntry {
    #[schema(value_type = i64)]
    pub id: AuditId,
    pub at: DateTime<Utc>,
    /// The name of the key, or else the command or process.
    #[schema(example = "reference-desk")]
    #[serde(rename = "by")]
    pub actor: String,
    #[schema(example = "suppression")]
    pub action: String,
    pub document_id: Option<String>,
    #[schema(example = "Suppressed “Emma” (b16).")]
    pub summary: String,
    /// The dashboard has a button to undo it.
    pub can_undo: bool,
}

/// Returns the id of the last of `events`, or `None` if there is none.
pub(super) async fn insert_events(
    connection: &mut PgConnection,
    catalog: CatalogId,
    actor: &str,
    events: &[AuditEvent],
) -> Result<Option<AuditId>> {
    if events.is_empty() {
        return Ok(None);
    }
    let to_search_text =
        |event: &AuditEvent| fold_text(&format!("{actor} {} {}", event.action.name(), event.summary)).into();
    let statement = sqlx::query_scalar(
        "WITH inserted AS (
             INSERT INTO audit (catalog, at, actor, action, document_id, summary, search_text, undo)
             SELECT $1, now(), $2, * FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::jsonb[]) RETURNING id)
         SELECT max(id) FROM inserted",
    );
    let statement = statement
        .bind(catalog)
        .bind(actor)
        .bind(events.iter().map(|event| event.action.name()).collect::<Vec<_>>())
        .bind(events.iter().map(|event| event.document_id.as_deref()).collect::<Vec<_>>())
        .bind(events.iter().map(|event| event.summary.as_str()).collect::<Vec<_>>())
        .bind(events.iter().map(to_search_text).collect::<Vec<String>>())
        .bind(events.iter().map(|event| event.undo.as_ref().map(Json)).collect::<Vec<_>>());
    Ok(statement.fetch_one(connection).await?)
}

impl WriteTransaction {
    /// Returns the id of the last of `events`, or `None` if there is none.
    pub async fn add_audit_events(&mut self, actor: &str, events: &[AuditEvent]) -> Result<Option<AuditId>> {
        insert_events(&mut self.connection, self.catalog.id, actor, events).await
    }

    /// Returns the step that reverts `entry`, at most once.
    pub async fn take_undo_step(&mut self, entry: AuditId) -> Result<Option<UndoStep>> {
        let statement = sqlx::query_scalar(
            "WITH cleared AS (UPDATE audit SET undo = NULL WHERE catalog = $1 AND id = $2)
             SELECT undo FROM audit WHERE catalog = $1 AND id = $2 AND undo IS NOT NULL",
        );
        let step = statement.bind(self.catalog.id).bind(entry).fetch_optional(&mut *self.connection).await?;
        Ok(step.map(|Json(step)| step))
    }

    /// Call it when ids change, since the stored ones may then name other records.
    pub(super) async fn detach_audit_from_ids(&mut self) -> Result<()> {
        let statement = sqlx::query(
            "UPDATE audit SET undo = NULL, document_id = NULL WHERE catalog = $1 AND document_id IS NOT NULL",
        );
        statement.bind(self.catalog.id).execute(&mut *self.connection).await?;
        Ok(())
    }
}

/// The columns of [`AuditEntry`].
macro_rules! entry_columns {
    () => {
        "id, at, actor, action, document_id, summary, undo IS NOT NULL AS can_undo"
    };
}

impl ReadTransaction {
    /// Returns up to `limit` entries below the id `before` that contain every word of `search_text`, newest first.
    pub async fn search_audit(
        &mut self,
        search_text: &str,
        before: Option<AuditId>,
        limit: u32,
    ) -> Result<Vec<AuditEntry>> {
        let to_pattern =
            |word: &str| format!("%{}%", word.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"));
        let patterns: Vec<_> = fold_text(&search_text.replace('\0', " ")).split_whitespace().map(to_pattern).collect();
        let statement = sqlx::query_as(concat!(
            "SELECT ",
            entry_columns!(),
            " FROM audit WHERE catalog = $1 AND id < $2 AND search_text LIKE ALL($3) ORDER BY id DESC LIMIT $4"
        ));
        let statement = statement.bind(self.catalog.id).bind(before.unwrap_or(AuditId(i64::MAX))).bind(patterns);
        Ok(statement.bind(i64::from(limit)).fetch_all(&mut *self.connection).await?)
    }

    pub async fn load_audit_entry(&mut self, entry: AuditId) -> Result<Option<AuditEntry>> {
        let statement =
            sqlx::query_as(concat!("SELECT ", entry_columns!(), " FROM audit WHERE catalog = $1 AND id = $2"));
        Ok(statement.bind(self.catalog.id).bind(entry).fetch_optional(&mut *self.connection).await?)
    }

    /// Returns the latest entry of `action` for each of `document_ids` that has one.
    pub async fn load_latest_audit_entries(
        &mut self,
        action: AuditAction,
        document_ids: &[String],
    ) -> Result<Vec<AuditEntry>> {
        let statement = sqlx::query_as(concat!(
            "SELECT DISTINCT ON (document_id) ",
            entry_columns!(),
            " FROM audit WHERE catalog = $1 AND action = $2 AND document_id = ANY($3) ORDER BY document_id, id DESC"
        ));
        Ok(statement
            .bind(self.catalog.id)
            .bind(action.name())
            .bind(document_ids)
            .fetch_all(&mut *self.connection)
            .await?)
    }
}
