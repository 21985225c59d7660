//! Refusals, as a client gets them.

use art_core::{Error, ErrorKind};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use serde_json::json;

pub(crate) type RouteResult = Result<Response, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// `field` is a path into the request's JSON, such as `messages[2].id`.
    pub(crate) fn in_field(field: &str, fault: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{field}: {fault}"))
    }

    /// The cause is for the operator alone.
    pub(crate) fn internal(error: &Error) -> Self {
        tracing::error!(%error, "a request has failed");
        match error.kind() {
            ErrorKind::Storage | ErrorKind::Interrupted => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server cannot do this now; try again")
            }
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server has failed; its log says why"),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            // It is a provider's answer, as to a guardrail's call.
            _ if error.status().is_some() => return Self::internal(&error),
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::InvalidRequest | ErrorKind::Blocked => StatusCode::BAD_REQUEST,
            ErrorKind::InvalidState | ErrorKind::Conflict | ErrorKind::ThreadBusy => StatusCode::CONFLICT,
            ErrorKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            _ => return Self::internal(&error),
        };
        Self::new(status, error.message())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = Json(json!({"error": {"status": self.status.as_u16(), "message": self.message}}));
        let mut response = (self.status, body).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "5")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
