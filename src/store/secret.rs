//! The fingerprint of the secret, and the daily salts.

use super::{Error, Result, Store};
use crate::base::day::Day;
use crate::base::secret::Credential;
use crate::ingest::Salts;

impl Store {
    /// Fails with [`Error::WrongSecret`] if the data was written under another secret. A new installation adopts
    /// `secret`.
    pub async fn check_secret(&self, secret: &Credential) -> Result<()> {
        let mut connection = self.acquire().await?;
        sqlx::query("INSERT INTO installation (secret_fingerprint) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(secret.fingerprint())
            .execute(&mut *connection)
            .await?;
        let check = sqlx::query_scalar("SELECT secret_fingerprint = $1 FROM installation").bind(secret.fingerprint());
        let matches = check.fetch_one(&mut *connection).await?;
        connection.release(if matches { Ok(()) } else { Err(Error::WrongSecret) })
    }

    pub async fn adopt_secret(&self, secret: &Credential) -> Result<()> {
        let mut connection = self.acquire().await?;
        sqlx::query(
            "INSERT INTO installation (secret_fingerprint) VALUES ($1)
             ON CONFLICT (only_row) DO UPDATE SET secret_fingerprint = $1",
        )
        .bind(secret.fingerprint())
        .execute(&mut *connection)
        .await?;
        connection.release(Ok(()))
    }

    /// Loads the salts of `day` and of the day before, creating any that is missing.
    pub async fn load_salts(&self, day: Day) -> Result<Salts> {
        Ok(Salts {
            day,
            today: self.load_or_create_salt(day).await?,
            yesterday: self.load_or_create_salt(day.add_days(-1)).await?,
        })
    }

    async fn load_or_create_salt(&self, day: Day) -> Result<Vec<u8>> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query_scalar(
            "INSERT INTO salts (day, salt)
             VALUES ($1, $2) ON CONFLICT (day) DO UPDATE SET salt = salts.salt RETURNING salt",
        );
        let salt = statement.bind(day).bind(rand::random::<[u8; 32]>()).fetch_one(&mut *connection).await?;
        Ok(connection.release(salt))
    }

    /// Deletes the salts from before yesterday, and every hash made with them. Salts dated after tomorrow are deleted
    /// too, since only a wrong clock creates them. Also deletes the commit ids of idle processes.
    pub async fn delete_expired_salts(&self, today: Day) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "WITH salts AS (DELETE FROM salts WHERE day NOT BETWEEN $1 AND $2),
                  ledger AS (DELETE FROM ledger WHERE day NOT BETWEEN $1 AND $2),
                  commits AS (DELETE FROM inbox_commits WHERE committed < now() - interval '1 day')
             UPDATE open_visits SET address_yesterday = 0 WHERE day <= $1 AND address_yesterday <> 0",
        );
        statement.bind(today.add_days(-1)).bind(today.add_days(1)).execute(&mut *connection).await?;
        connection.release(Ok(()))
    }
}
