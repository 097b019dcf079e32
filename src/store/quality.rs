//! The scores of the box, and the other recommender's lists that are scored beside it.

use chrono::{DateTime, Utc};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::{CatalogId, ReadTransaction, Result, Store, WriteTransaction};
use crate::catalog::DocumentIndex;
use crate::recommend::evaluate::BaselineLists;
use crate::recommend::quality::QualityReport;

#[derive(Debug, Default, FromRow)]
pub struct QualityRow {
    #[sqlx(rename = "requests")]
    pub request_count: i64,
    #[sqlx(rename = "completed_requests")]
    pub completed_request_count: i64,
    #[sqlx(json(nullable))]
    pub report: Option<QualityReport>,
}

async fn request_scoring(connection: &mut PgConnection, catalog: CatalogId) -> Result<()> {
    let statement = sqlx::query(
        "INSERT INTO quality (catalog, requests) VALUES ($1, 1) ON CONFLICT (catalog) DO UPDATE SET requests = quality.requests + 1",
    );
    statement.bind(catalog).execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn request_scoring(&self, catalog: CatalogId) -> Result<()> {
        let mut connection = self.acquire().await?;
        request_scoring(&mut connection, catalog).await?;
        connection.release(Ok(()))
    }

    /// `request_count` and `baskets_revision` are those that the scoring read.
    pub async fn save_quality(
        &self,
        catalog: CatalogId,
        request_count: i64,
        baskets_revision: i64,
        next_due: DateTime<Utc>,
        report: &QualityReport,
    ) -> Result<()> {
        let mut connection = self.acquire().await?;
        let statement = sqlx::query(
            "INSERT INTO quality (catalog, completed_requests, baskets_revision, next_due, report) SELECT id, $2, $3, $4, $5 FROM catalogs WHERE id = $1
             ON CONFLICT (catalog) DO UPDATE SET completed_requests = $2, baskets_revision = $3, next_due = $4, report = $5",
        );
        statement
            .bind(catalog)
            .bind(request_count)
            .bind(baskets_revision)
            .bind(next_due)
            .bind(Json(report))
            .execute(&mut *connection)
            .await?;
        connection.release(Ok(()))
    }
}

impl WriteTransaction {
    /// Replaces the stored lists, and requests a scoring.
    pub async fn replace_baseline(&mut self, lists: &BaselineLists) -> Result<()> {
        sqlx::query("DELETE FROM baseline_lists WHERE catalog = $1")
            .bind(self.catalog.id)
            .execute(&mut *self.connection)
            .await?;
        for chunk in lists.chunks(50_000) {
            let pairs = chunk.iter().flat_map(|(document, list)| list.iter().map(move |other| (*document, *other)));
            let (documents, recommended): (Vec<DocumentIndex>, Vec<DocumentIndex>) = pairs.unzip();
            let statement = sqlx::query(
                "INSERT INTO baseline_lists (catalog, document, recommended)
                 SELECT $1, document, array_agg(other) FROM unnest($2::integer[], $3::integer[]) AS pair (document, other) GROUP BY document",
            );
            statement.bind(self.catalog.id).bind(documents).bind(recommended).execute(&mut *self.connection).await?;
        }
        request_scoring(&mut self.connection, self.catalog.id).await
    }
}

impl ReadTransaction {
    pub async fn load_quality(&mut self) -> Result<QualityRow> {
        let statement = sqlx::query_as("SELECT * FROM quality WHERE catalog = $1");
        Ok(statement.bind(self.catalog.id).fetch_optional(&mut *self.connection).await?.unwrap_or_default())
    }

    pub async fn load_baseline(&mut self) -> Result<BaselineLists> {
        let statement =
            sqlx::query_as("SELECT document, recommended FROM baseline_lists WHERE catalog = $1 ORDER BY document");
        Ok(statement.bind(self.catalog.id).fetch_all(&mut *self.connection).await?)
    }
}
