//! Turns a view or a failure into a page, or into JSON under `/api`.

use std::{convert::Infallible, time::Duration};

use art_core::{Error, ErrorKind, Result};
use askama::Template;
use axum::{
    Form, Json,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{login, redact};

const STORE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_FAILURE_BYTES: usize = 256 * 1024;

/// What a handler returns.
pub(crate) type Reply = Result<Response, Failure>;

/// The data of one page. Its template and its JSON show the same fields.
pub(crate) trait View: Template + Serialize {
    /// The tab that it belongs to.
    const SECTION: &str;

    fn title(&self) -> String;

    /// Whether it can change while it is open.
    fn is_live(&self) -> bool {
        true
    }
}

#[derive(Template)]
#[template(path = "shell.html")]
struct Shell<'a> {
    title: &'a str,
    section: &'a str,
    is_live: bool,
    body: String,
}

/// `body` in the frame of every page, with the tab of `section` marked.
pub(crate) fn page(title: &str, section: &str, is_live: bool, body: &impl Template) -> Response {
    match body.render().and_then(|body| Shell { title, section, is_live, body }.render()) {
        Ok(html) => Html(html).into_response(),
        Err(error) => Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Whether a person or a program is asking.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Html,
    Json,
}

impl Format {
    fn of(path: &str) -> Self {
        if path.starts_with("/api/") || matches!(path, "/healthz" | "/metrics") { Self::Json } else { Self::Html }
    }

    pub(crate) fn show<V: View>(self, view: V) -> Reply {
        Ok(match self {
            Self::Html => page(&view.title(), V::SECTION, view.is_live(), &view),
            Self::Json => Json(view).into_response(),
        })
    }

    /// The answer to a change: a browser goes to `next`, and a program gets `outcome`.
    pub(crate) fn done(self, next: &str, outcome: impl Serialize) -> Reply {
        Ok(match self {
            Self::Html => Redirect::to(next).into_response(),
            Self::Json => Json(outcome).into_response(),
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Format {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts.uri.path()))
    }
}

/// A request's body: a form from a page, JSON under `/api`.
pub(crate) struct Input<T>(pub(crate) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        Ok(Self(match Format::of(request.uri().path()) {
            Format::Html => Form::from_request(request, state).await.map_err(IntoResponse::into_response)?.0,
            Format::Json => Json::from_request(request, state).await.map_err(IntoResponse::into_response)?.0,
        }))
    }
}

/// Fails a call to a store that hangs, so that the page can say so.
pub(crate) async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = || Error::new(ErrorKind::Timeout, format!("the store gave no answer in {STORE_TIMEOUT:?}"));
    tokio::time::timeout(STORE_TIMEOUT, call).await.map_err(|_| silent())?
}

/// A refusal. It answers in plain text, as axum's own do, and [`explain_failures`] dresses both.
pub(crate) struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::InvalidRequest => StatusCode::BAD_REQUEST,
            ErrorKind::InvalidState | ErrorKind::Conflict | ErrorKind::ThreadBusy => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.message())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, redact::text(&self.message)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    heading: &'a str,
    message: &'a str,
}

/// Gives every failure in plain text the form that its client reads.
pub(crate) async fn explain_failures(request: Request, next: Next) -> Response {
    let (uri, only_reads) = (request.uri().clone(), request.method().is_safe());
    let response = next.run(request).await;
    let status = response.status();
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_none_or(|it| it.as_bytes().starts_with(b"text/plain"));
    if !is_plain || status.as_u16() < 400 {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, MAX_FAILURE_BYTES).await.unwrap_or_default();
    let heading = status.canonical_reason().unwrap_or("Failed");
    let message = if body.is_empty() { heading.into() } else { String::from_utf8_lossy(&body) };
    let dressed = match Format::of(uri.path()) {
        Format::Json => Json(json!({"error": {"status": status.as_u16(), "message": message}})).into_response(),
        Format::Html if status == StatusCode::UNAUTHORIZED => {
            login::form(uri.path_and_query().filter(|_| only_reads).map_or("/", |next| next.as_str()), false)
        }
        Format::Html => {
            let may_mend = only_reads && status == StatusCode::SERVICE_UNAVAILABLE;
            page(heading, "", may_mend, &FailurePage { heading, message: &message })
        }
    };
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    (status, parts.headers, dressed).into_response()
}
