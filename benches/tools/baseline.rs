//! The obvious ways to serve a list with axum: one SELECT of ready-made JSON, and, as a probe of
//! the machine's limit, constant bytes.

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

#[tokio::main]
pub async fn serve(database_url: &str, address: &str) -> anyhow::Result<()> {
    let plain = PgPool::connect(database_url).await?;
    // By default, sqlx pings a connection on each acquire.
    let tuned = PgPoolOptions::new().max_connections(16).test_before_acquire(false).connect(database_url).await?;
    let router = Router::new()
        .route("/plain", get(get_list).with_state(plain))
        .route("/tuned", get(get_list).with_state(tuned))
        .route("/bare", get(async || &[b' '; 1_050]));
    Ok(axum::serve(tokio::net::TcpListener::bind(address).await?, router).await?)
}

async fn get_list(State(pool): State<PgPool>, RawQuery(id): RawQuery) -> Result<impl IntoResponse, StatusCode> {
    let json = sqlx::query_scalar::<_, String>("SELECT json FROM ready WHERE id = $1").bind(id).fetch_one(&pool).await;
    json.map(|json| ([(header::CONTENT_TYPE, "application/json")], json)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
