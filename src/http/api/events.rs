use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::{Id, OneOrMany, Timestamp};
use super::parameters::CatalogPath;
use super::query::QueryParameters;
use super::responses::{
    AcceptedResponse, AuthErrorResponses, BodyErrorResponses, CommonErrorResponses, ServerErrorResponses,
};
use crate::base::day::Day;
use crate::http::body::{self, BodyLimit};
use crate::http::{App, Problem};
use crate::ingest::SessionHasher;
use crate::settings::Role;
use crate::store::{InboxMessage, MessageBatch};

/// One view of a document in a session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Event)]
pub struct EventRequest<'a> {
    /// Stored only as a keyed hash.
    #[serde(borrow)]
    session_id: Id<'a>,
    #[serde(borrow)]
    document_id: Id<'a>,
    /// Now, unless given. Only its day in UTC is kept.
    #[serde(borrow)]
    timestamp: Option<Timestamp<'a>>,
}

/// Add events
///
/// The body is one event, an array, or one event to a line, and may be gzipped. It is stored whole
/// or not at all, and answered after the commit. Sending an event again changes nothing. It takes an
/// ingest key or the admin key. A pair is listed once three sessions hold it and a pass has run.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/events", operation_id = "events", tag = "ingest", security(("key" = [])), params(CatalogPath),
    request_body(content = inline(OneOrMany<EventRequest>), example = json!([
        {"session_id": "s1", "document_id": "b16", "timestamp": "2025-03-01T10:15:00Z"},
        {"session_id": "s1", "document_id": "b17", "timestamp": "2025-03-01T10:16:00Z"},
        {"session_id": "s2", "document_id": "b16"}, {"session_id": "s2", "document_id": "b17"},
        {"session_id": "s3", "document_id": "b16"}, {"session_id": "s3", "document_id": "b17"}
    ])),
    responses(
        (status = 200, description = "Committed", body = AcceptedResponse),
        CommonErrorResponses, AuthErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_events(State(app): State<Arc<App>>, request: Request) -> Result<Json<AcceptedResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let (catalog, _) = &app.authorize(&parts, Role::Ingest)?;
    QueryParameters::parse::<&str>(parts.uri.query(), &[])?;
    let body = body::read_body(&parts.headers, body, BodyLimit::Authenticated).await?;
    let sessions = catalog.sessions.clone();
    let batch = body::parse(body, move |body| encode_events(body, &sessions)).await?;
    let accepted = batch.len();
    if accepted > 0 {
        app.submit(catalog, batch).await?;
        catalog.events_accepted.inc_by(accepted.into());
    }
    Ok(Json(AcceptedResponse { accepted: accepted as usize }))
}

fn encode_events(body: &[u8], sessions: &SessionHasher) -> Result<MessageBatch, Problem> {
    let now = Utc::now().timestamp();
    let mut batch = MessageBatch::with_capacity(body.len() / 2);
    // A session's events are usually adjacent, so the last key is cached.
    let mut last = ("", 0);
    body::for_each_object(body, |event: EventRequest| {
        if last.0 != event.session_id.0.get() {
            last = (event.session_id.0.get(), sessions.hash_session(&event.session_id.parse("session_id")?));
        }
        let document = event.document_id.parse("document_id")?;
        let second = event.timestamp.map_or(Ok(now), |timestamp| timestamp.parse(now))?;
        batch.push(&InboxMessage::Event { session: last.1, day: Day::from_unix_time(second), document: &document });
        Ok(())
    })?;
    Ok(batch)
}
