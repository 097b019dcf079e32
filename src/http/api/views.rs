//! Page views, as the widget sends them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::Id;
use super::parameters::CatalogPath;
use super::responses::{BodyErrorResponses, CommonErrorResponses, PageErrorResponses, ServerErrorResponses};
use super::visitor::{ACCEPTED, PageResponse, identify_visitor, respond_ignored};
use crate::catalog::normalize_text;
use crate::http::body::{self, BodyLimit, with_field_name};
use crate::http::{App, Problem};
use crate::ingest::IgnoreReason;
use crate::reports::text::traffic::ViewOutcome;
use crate::store::{InboxMessage, MessageBatch};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = View)]
struct ViewRequest<'a> {
    #[serde(borrow)]
    document_id: Id<'a>,
    /// Used only if the catalogue learns titles.
    title: Option<String>,
    /// Tells apart people who share an address and a browser. It is only ever hashed.
    token: Option<String>,
}

/// Record a page view
///
/// The visit is recognised by a salted hash of address and user agent, with no cookie.
#[utoipa::path(post, path = "/v1/catalogs/{catalog}/views", operation_id = "views", tag = "pages", params(CatalogPath),
    request_body(content = ViewRequest, example = json!({"document_id": "b17"})),
    responses(
        (status = 200, description = "Accepted, or ignored for the reason given", body = PageResponse),
        CommonErrorResponses, PageErrorResponses, BodyErrorResponses, ServerErrorResponses,
    )
)]
pub async fn post_view(State(app): State<Arc<App>>, request: Request) -> Result<Json<PageResponse>, Problem> {
    let (parts, body) = request.into_parts();
    let catalog = &app.find_catalog_in_path(parts.uri.path())?;
    let body = body::read_body(&parts.headers, body, BodyLimit::Anonymous).await?;
    let view: ViewRequest = body::parse_single_object(&body)?;
    let document = view.document_id.parse("document_id").map_err(Problem::bad_request)?;
    let title = with_field_name("title", normalize_text(view.title.as_deref().unwrap_or_default()))
        .map_err(Problem::bad_request)?;
    let (visitor, client) = match identify_visitor(&app, catalog, &parts, Some(&document), view.token.as_deref()) {
        Ok(sender) => sender,
        Err(reason) => {
            app.count_ignored(catalog, reason);
            match reason {
                IgnoreReason::OriginNotAllowed => {
                    catalog.traffic.record(ViewOutcome::OriginRefused(parse_origin(&parts.headers)))
                }
                IgnoreReason::UntrustedProxy => catalog.traffic.record(ViewOutcome::UntrustedProxy),
                _ => {}
            }
            return respond_ignored(reason);
        }
    };
    catalog.traffic.record(ViewOutcome::Accepted(visitor));
    let title = title.as_deref().filter(|_| catalog.settings.visits.learn_titles);
    let mut batch = MessageBatch::with_capacity(128);
    batch.push(&InboxMessage::View {
        visitor,
        at: Utc::now().timestamp_millis(),
        document: &document,
        title,
        contributor: Some(catalog.contributors.hash_address(client)),
    });
    app.submit(catalog, batch).await?;
    app.metrics.accepted.with_label_values(&[&catalog.name, "page"]).inc();
    Ok(Json(ACCEPTED))
}

/// The Origin header is untrusted, so only a short and well-formed one is shown to staff.
fn parse_origin(headers: &HeaderMap) -> Option<String> {
    let url = url::Url::parse(headers.get(header::ORIGIN)?.to_str().ok()?).ok()?;
    Some(url.origin().ascii_serialization()).filter(|origin| origin.len() <= 100)
}
