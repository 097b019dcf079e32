use axum::Json;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{self, SubmitError};

/// An error, as RFC 9457 describes it.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    /// The cause, with the field or line.
    pub detail: String,
    /// Why a page's view or feedback was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "origin_not_allowed")]
    reason: Option<&'static str>,
    #[serde(skip)]
    retry_seconds: u32,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.into(),
            reason: None,
            retry_seconds: 2,
        }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail.to_string())
    }

    pub fn with_reason(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn with_retry_after(self, wait: std::time::Duration) -> Self {
        Self { retry_seconds: wait.as_secs() as u32, ..self }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or_default()
    }

    /// Returns the Retry-After or WWW-Authenticate header that the status calls for, if any.
    pub fn headers(&self) -> HeaderMap {
        HeaderMap::from_iter(match self.status() {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                Some((header::RETRY_AFTER, self.retry_seconds.into()))
            }
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => None,
        })
    }

    /// Database messages go only to the log, since they can name hosts and roles.
    fn from_store_error(error: &store::Error) -> Self {
        match error {
            store::Error::MergeCycle(_) | store::Error::OverLimit(_) => {
                Self::new(StatusCode::CONFLICT, error.to_string())
            }
            store::Error::Database(_) => Self::unavailable("the database is unavailable; try again"),
            store::Error::Rejected(_) => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the database rejected the request, and would do so again; the service's log has the cause",
            ),
            _ => Self::unavailable(error),
        }
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        let problem = Self::from_store_error(&error);
        if problem.status().is_server_error() {
            tracing::warn!(%error, "a request failed");
        }
        problem
    }
}

impl From<SubmitError> for Problem {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Store(error) | SubmitError::Unconfirmed(error) => Self::from_store_error(&error),
            other => Self::unavailable(other),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status(), self.headers(), [(header::CONTENT_TYPE, "application/problem+json")], Json(self))
            .into_response()
    }
}
