//! Holds, loans and downloads, as the widget sends them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::Id;
use super::parameters::CatalogPath;
use super::responses::{BodyErrorResponses, CommonErrorResponses, PageErrorResponses, ServerErrorResponses};
use super::visitor::{ACCEPTED, PageResponse, identify_visitor, respond_ignored};
use crate::http::body::{self, BodyLimit};
use crate::http::{App, Problem};
use crate::ingest::Outcome;
use crate::store::{DailyTotal, InboxMessage, MessageBatch};

/// A click on any of this many of the work's most viewed editions counts.
const MAX_EDITIONS: usize = 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OutcomeRequest<'a> {
    kind: Outcome,
    #[serde(borrow)]
    document_id: Id<'a>,
    token: Option<String>,
}

/// Report a hold, a loan or a download
///
/// Kept as two daily totals: all of them, and those of a work that the reader had opened from a box in that visit. The record is not kept.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/outcomes", operation_id = "outcomes", tag = "pages", params(CatalogPath),
    request_body(content = OutcomeRequest, example = json!({"kind": "hold", "document_id": "b17"})),
    responses(
        (status = 200, description = "Accepted, or ignored for the reason given", body = PageResponse),
        CommonErrorResponses, PageErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_outcome(State(app): State<Arc<App>>, request: Request) -> Result<Json<PageResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let catalog = &app.find_catalog_in_path(parts.uri.path())?;
    let body = body::read_body(&parts.headers, body, BodyLimit::Anonymous).await?;
    let OutcomeRequest { kind: outcome, document_id, token } = body::parse_single_object(&body)?;
    let id = document_id.parse("document_id").map_err(Problem::bad_request)?;
    let visitor = match identify_visitor(&app, catalog, &parts, Some(&id), token.as_deref()) {
        Ok((visitor, _)) => visitor,
        Err(reason) => return respond_ignored(reason),
    };
    let editions = {
        let state = catalog.cache.read();
        let works = state.recommender().works();
        state.find(&id).map_or_default(|document| {
            works.editions_of(works.work_of(document)).take(MAX_EDITIONS).chain([document]).collect()
        })
    };
    let mut batch = MessageBatch::default();
    batch.push_total(DailyTotal::Outcomes(outcome), 1);
    batch.push(&InboxMessage::Outcome { visitor, at: Utc::now().timestamp_millis(), outcome, editions });
    app.submit(catalog, batch).await.map(|()| Json(ACCEPTED))
}
