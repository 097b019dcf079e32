//! Identifies the visitor behind a page's view or feedback, and builds the response.

use axum::Json;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::server::PeerAddress;
use crate::http::{App, Problem, ServedCatalog};
use crate::ingest::{self, ClientKey, IgnoreReason, Visitor};

#[derive(Serialize, ToSchema)]
#[schema(as = Outcome)]
pub struct PageResponse {
    /// A view that is accepted can still be left out when its visit ends.
    accepted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "robot")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "the user agent is a robot's")]
    detail: Option<&'static str>,
}

pub const ACCEPTED: PageResponse = PageResponse { accepted: true, reason: None, detail: None };
pub const NOT_LISTED: PageResponse =
    PageResponse { accepted: false, reason: Some("not_listed"), detail: Some("no list that is served matches") };
pub const ALREADY_VOTED: PageResponse = PageResponse {
    accepted: false,
    reason: Some("already_voted"),
    detail: Some("this address has voted on this entry"),
};

pub fn respond_ignored(reason: IgnoreReason) -> Result<Json<PageResponse>, Problem> {
    let problem = |status| Err(Problem::new(status, reason.description()).with_reason(reason.name()));
    match reason {
        IgnoreReason::OriginNotAllowed => problem(StatusCode::FORBIDDEN),
        IgnoreReason::RateLimited => problem(StatusCode::TOO_MANY_REQUESTS),
        _ => {
            Ok(Json(PageResponse { accepted: false, reason: Some(reason.name()), detail: Some(reason.description()) }))
        }
    }
}

pub fn identify_visitor(
    app: &App,
    catalog: &ServedCatalog,
    request: &Parts,
    document: Option<&str>,
    token: Option<&str>,
) -> Result<(Visitor, ClientKey), IgnoreReason> {
    let header = |name: &str| {
        request.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default()
    };
    let origin = header(header::ORIGIN.as_str());
    if !catalog.allows_origin(origin.as_bytes()) {
        return Err(IgnoreReason::OriginNotAllowed);
    }
    if header("sec-gpc") == "1" || header("dnt") == "1" {
        return Err(IgnoreReason::OptedOut);
    }
    if ["sec-purpose", "purpose", "x-purpose", "x-sec-purpose", "x-moz"]
        .iter()
        .any(|name| header(name).starts_with("pre"))
    {
        return Err(IgnoreReason::Prefetch);
    }

    // A proxy may add a header line instead of extending the client's. A proxy that uses only another header supplies
    // no usable address.
    let hops: Vec<_> = request
        .headers
        .get_all("x-forwarded-for")
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()))
        .collect();
    let forwarded =
        !hops.is_empty() || ["forwarded", "x-real-ip"].iter().any(|&name| request.headers.contains_key(name));
    let (hops, user_agent) = (hops.join(","), header(header::USER_AGENT.as_str()));
    let token = token.filter(|token| !token.is_empty());
    let PeerAddress(peer) = *request.extensions.get().ok_or(IgnoreReason::NoAddress)?;
    let sender = ingest::RequestInfo {
        peer: Some(ingest::Peer::Address(peer)),
        forwarded_for: forwarded.then_some(&hops),
        user_agent: Some(&user_agent),
        token,
    };
    let (client, _) = catalog.request_filter.filter_request(&sender)?;
    document.map_or(Ok(()), |id| catalog.request_filter.check_id(id))?;
    catalog.limiter.check_key(&client).map_err(|_| IgnoreReason::RateLimited)?;
    Ok((catalog.visitors.hash_visitor(&app.replica.salts(), client, &user_agent, token), client))
}
