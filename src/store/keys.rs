//! The table `keys`. Its changes do not take the catalogue's lock, so no import can delay a revocation.

use chrono::{DateTime, Utc};
use sqlx::{Executor, FromRow, Postgres};

use super::audit::insert_events;
use super::configuration::replace_configuration_token;
use super::{AuditId, CatalogId, Result, Store};
use crate::catalog::audit::{AuditAction, AuditEvent};
use crate::settings::Role;

#[derive(Debug, Clone, FromRow)]
pub struct StoredKey {
    /// The name of its catalogue.
    pub catalog: String,
    pub name: String,
    #[sqlx(json)]
    pub role: Role,
    pub hash: [u8; 32],
    pub created: DateTime<Utc>,
    pub created_by: String,
}

impl Store {
    /// Returns `None` if the catalogue has a key called `name`.
    pub async fn add_key(
        &self,
        catalog: CatalogId,
        name: &str,
        role: Role,
        hash: blake3::Hash,
        actor: &str,
    ) -> Result<Option<AuditId>> {
        let statement = sqlx::query(
            "INSERT INTO keys (catalog, name, role, hash, created, created_by) VALUES ($1, $2, $3, $4, now(), $5) ON CONFLICT DO NOTHING",
        );
        let statement = statement.bind(catalog).bind(name).bind(role.name()).bind(*hash.as_bytes()).bind(actor);
        self.change_keys(catalog, statement, actor, format!("Made the key “{name}” with the role {}.", role.name()))
            .await
    }

    /// Returns `None` if there is no such key.
    pub async fn delete_key(&self, catalog: CatalogId, name: &str, actor: &str) -> Result<Option<AuditId>> {
        let statement = sqlx::query("DELETE FROM keys WHERE catalog = $1 AND name = $2").bind(catalog).bind(name);
        self.change_keys(catalog, statement, actor, format!("Revoked the key “{name}”.")).await
    }

    async fn change_keys(
        &self,
        catalog: CatalogId,
        statement: sqlx::query::Query<'_, Postgres, sqlx::postgres::PgArguments>,
        actor: &str,
        summary: String,
    ) -> Result<Option<AuditId>> {
        let (mut connection, mut entry) = (self.acquire().await?, None);
        connection.execute("BEGIN").await?;
        if statement.execute(&mut *connection).await?.rows_affected() > 0 {
            entry =
                insert_events(&mut connection, catalog, actor, &[AuditEvent::new(AuditAction::Key, summary)]).await?;
            replace_configuration_token(&mut connection).await?;
        }
        connection.execute("COMMIT").await?;
        Ok(connection.release(entry))
    }
}
