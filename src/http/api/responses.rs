//! The responses that several routes share. The enums describe errors in `/openapi.json`.

#![expect(dead_code, reason = "only the derives read the enums' variants")]

use serde::Serialize;
use utoipa::{IntoResponses, ToSchema};

use crate::http::Problem;

/// The answer to a write that was committed whole.
#[derive(Serialize, ToSchema)]
#[schema(as = Accepted)]
pub struct AcceptedResponse {
    /// How many events, records or rules the request held.
    #[schema(example = 3)]
    pub accepted: usize,
}

#[derive(IntoResponses)]
pub enum CommonErrorResponses {
    /// The request is not valid, and nothing was stored
    #[response(status = 400, content_type = "application/problem+json")]
    Invalid(Problem),
    /// There is no such catalog
    #[response(status = 404, content_type = "application/problem+json")]
    NoCatalog(Problem),
}

#[derive(IntoResponses)]
pub enum AuthErrorResponses {
    /// The key is missing or not valid
    #[response(status = 401, content_type = "application/problem+json")]
    NoKey(Problem),
    /// The key does not allow this
    #[response(status = 403, content_type = "application/problem+json")]
    WrongKey(Problem),
    /// The address has tried too many wrong keys
    #[response(status = 429, content_type = "application/problem+json")]
    TooManyFailures(Problem),
}

#[derive(IntoResponses)]
pub enum BodyErrorResponses {
    /// The body took over 30 seconds
    #[response(status = 408, content_type = "application/problem+json")]
    Timeout(Problem),
    /// The body is over 16 MiB with a key, or 4 KiB without
    #[response(status = 413, content_type = "application/problem+json")]
    TooLarge(Problem),
    /// The Content-Encoding is not gzip
    #[response(status = 415, content_type = "application/problem+json")]
    UnsupportedEncoding(Problem),
}

#[derive(IntoResponses)]
pub enum ServerErrorResponses {
    /// The database rejected the request, so sending it again will not help
    #[response(status = 500, content_type = "application/problem+json")]
    Permanent(Problem),
    /// The database is away or the queue is full. Send the request again after Retry-After
    #[response(status = 503, content_type = "application/problem+json")]
    Transient(Problem),
}

#[derive(IntoResponses)]
pub enum PageErrorResponses {
    /// The Origin header is not one of the catalogue's origins
    #[response(status = 403, content_type = "application/problem+json")]
    OriginNotAllowed(Problem),
    /// The address is over its rate limit
    #[response(status = 429, content_type = "application/problem+json")]
    RateLimited(Problem),
}
