//! Valid dashboard sessions. They are stored so that a sign-out applies on every replica.

use chrono::{DateTime, Utc};

use super::{Result, Store};

impl Store {
    /// Stores only `cookie_hash`, so a database dump contains no usable cookie.
    pub async fn sign_in(&self, cookie_hash: &[u8], expires: DateTime<Utc>) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "WITH old AS (DELETE FROM sign_ins WHERE expires < now()) INSERT INTO sign_ins (cookie, expires)
             VALUES ($1, $2)",
        );
        statement.bind(cookie_hash).bind(expires).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }

    pub async fn is_signed_in(&self, cookie_hash: &[u8]) -> Result<bool> {
        let mut connection = self.acquire().await?;
        let statement =
            sqlx::query_scalar("SELECT EXISTS (SELECT FROM sign_ins WHERE cookie = $1 AND expires > now())");
        let found = statement.bind(cookie_hash).fetch_one(&mut *connection).await?;
        Ok(connection.release(found))
    }

    pub async fn sign_out(&self, cookie_hash: &[u8]) -> Result<()> {
        let mut connection = self.acquire().await?;
        sqlx::query("DELETE FROM sign_ins WHERE cookie = $1").bind(cookie_hash).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}
