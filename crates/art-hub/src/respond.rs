//! Turns a view or a failure into a page, or into JSON under `/api`.

use std::{convert::Infallible, time::Duration};

use art_core::{Error, ErrorKind, Result};
use askama::Template;
use axum::{
    Form, Json,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::{HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{access::SignedIn, login, redact};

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

/// What stands around every page.
#[derive(Default)]
pub(crate) struct Frame<'a> {
    pub(crate) title: &'a str,
    /// The tab to mark.
    pub(crate) section: &'a str,
    pub(crate) is_live: bool,
    pub(crate) can_sign_out: bool,
}

#[derive(Template)]
#[template(path = "shell.html")]
struct Shell<'a> {
    frame: Frame<'a>,
    body: String,
}

impl Frame<'_> {
    pub(crate) fn around(self, body: &impl Template) -> Response {
        match body.render().and_then(|body| Shell { frame: self, body }.render()) {
            Ok(html) => Html(html).into_response(),
            Err(error) => Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}

/// Whether a person or a program is asking.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Html { can_sign_out: bool },
    Json,
}

fn is_for_programs(path: &str) -> bool {
    path.starts_with("/api/") || matches!(path, "/healthz" | "/metrics")
}

impl Format {
    pub(crate) fn show<V: View>(self, view: V) -> Reply {
        Ok(match self {
            Self::Html { can_sign_out } => {
                Frame { title: &view.title(), section: V::SECTION, is_live: view.is_live(), can_sign_out }.around(&view)
            }
            Self::Json => Json(view).into_response(),
        })
    }

    /// The answer to a change: a browser goes to `next`, and a program gets `outcome`.
    pub(crate) fn done(self, next: &str, outcome: impl Serialize) -> Reply {
        Ok(match self {
            Self::Html { .. } => Redirect::to(next).into_response(),
            Self::Json => Json(outcome).into_response(),
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Format {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let can_sign_out = parts.extensions.get::<SignedIn>().is_some();
        Ok(if is_for_programs(parts.uri.path()) { Self::Json } else { Self::Html { can_sign_out } })
    }
}

/// A request's body: a form from a page, JSON under `/api`.
pub(crate) struct Input<T>(pub(crate) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        Ok(Self(if is_for_programs(request.uri().path()) {
            Json::from_request(request, state).await.map_err(IntoResponse::into_response)?.0
        } else {
            Form::from_request(request, state).await.map_err(IntoResponse::into_response)?.0
        }))
    }
}

/// A request's query.
pub(crate) struct Params<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let fault = match Query::try_from_uri(&parts.uri) {
            Ok(Query(params)) => return Ok(Self(params)),
            Err(rejection) => rejection.body_text(),
        };
        // The parser says what it was doing, which parameter it was at, and what it found there.
        let message = match fault.splitn(3, ": ").collect::<Vec<_>>()[..] {
            [_, "from", _] => "`from` in the address must be a position in the list: a whole number from 0 up".into(),
            [_, name, why] => match why.rsplit_once(", expected ") {
                Some((_, choices)) => format!("`{name}` in the address must be {choices}"),
                None => format!("`{name}` in the address must be `true` or `false`"),
            },
            _ => "the address has a parameter twice".to_owned(),
        };
        Err(Failure::new(StatusCode::BAD_REQUEST, message).back_to("the page", parts.uri.path()))
    }
}

/// Fails a call to a store that hangs, so that the page can say so.
pub(crate) async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = || Error::new(ErrorKind::Timeout, format!("the store gave no answer in {STORE_TIMEOUT:?}"));
    tokio::time::timeout(STORE_TIMEOUT, call).await.map_err(|_| silent())?
}

/// A refusal. It answers in plain text, as axum's own do, and [`explain_failures`] turns both into a page or JSON.
pub(crate) struct Failure {
    status: StatusCode,
    message: String,
    details: PageDetails,
}

/// What a failure's page has besides the message.
#[derive(Clone, Default)]
struct PageDetails {
    heading: Option<&'static str>,
    /// The name and the address of the page to go back to.
    back: Option<(&'static str, String)>,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), details: PageDetails::default() }
    }

    pub(crate) fn titled(mut self, heading: &'static str) -> Self {
        self.details.heading = Some(heading);
        self
    }

    pub(crate) fn back_to(mut self, name: &'static str, url: &str) -> Self {
        self.details.back = Some((name, url.to_owned()));
        self
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::InvalidRequest | ErrorKind::InvalidConfig => StatusCode::BAD_REQUEST,
            ErrorKind::InvalidState | ErrorKind::Conflict | ErrorKind::ThreadBusy => StatusCode::CONFLICT,
            _ => return Self::new(StatusCode::SERVICE_UNAVAILABLE, error.message()).titled("The store cannot be used"),
        };
        Self::new(status, error.message())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, redact::text(&self.message)).into_response();
        response.extensions_mut().insert(self.details);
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
    back: (&'a str, String),
}

/// Gives every failure in plain text the form that its client reads.
pub(crate) async fn explain_failures(request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let only_reads = request.method().is_safe();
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
    let explained = if is_for_programs(uri.path()) {
        Json(json!({"error": {"status": status.as_u16(), "message": message}})).into_response()
    } else if status == StatusCode::UNAUTHORIZED {
        login::form(uri.path_and_query().filter(|_| only_reads).map_or("/", |next| next.as_str()), false)
    } else {
        let details: PageDetails = parts.extensions.remove().unwrap_or_default();
        let heading = details.heading.unwrap_or(heading);
        let back = details.back.unwrap_or(("the threads", "/".into()));
        let may_recover = only_reads && status == StatusCode::SERVICE_UNAVAILABLE;
        Frame { title: heading, is_live: may_recover, ..Frame::default() }.around(&FailurePage {
            heading,
            message: &message,
            back,
        })
    };
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    (status, parts.headers, explained).into_response()
}
