//! What a strict provider needs to know about a wire.

use std::collections::BTreeMap;

use art_core::{Error, ErrorKind, Result};
use serde_json::Value;

use super::Turn;

/// The provider's side of one wire protocol. Implement it to test an adapter for a wire that ART does not know; the
/// server, the script, cuts and stalls are then done for you.
pub trait WireFormat: Send + Sync + 'static {
    /// Checks a request as the provider would. `earlier` holds the turns that this server has answered with, so that
    /// ids and signatures that come back can be verified.
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked>;

    /// The body of a whole reply.
    fn whole(&self, turn: &Turn) -> Value;

    /// The frames of a streamed reply.
    fn streamed(&self, turn: &Turn) -> Frames;

    /// The response that refuses a request with this error.
    fn error_response(&self, error: &Error) -> ErrorResponse;

    /// The frame that ends a stream with this error.
    fn error_frame(&self, error: &Error) -> String;

    /// The bytes that a frame is sent as, for a wire whose framing is binary.
    fn frame_bytes(&self, frame: String) -> Vec<u8> {
        frame.into_bytes()
    }

    /// The path that the base URL ends in, such as `/v1`.
    fn base_path(&self) -> &str {
        ""
    }

    /// The answer to a request that is no model call, such as a list of models. It uses up no reply of the script.
    fn side_route(&self, _request: &WireRequest) -> Option<Value> {
        None
    }
}

/// An HTTP request as the provider sees it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WireRequest {
    /// The path, without the query.
    pub path: String,
    /// The query, without its `?`.
    pub query: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The JSON body, or null if there is none.
    pub body: Value,
}

impl WireRequest {
    /// A request without headers. `target` is a path and its query.
    pub fn new(target: &str, body: Value) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Self { path: path.into(), query: query.into(), headers: BTreeMap::new(), body }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    pub(super) fn has_header(&self, name: &str) -> bool {
        self.headers.get(name).is_some_and(|value| !value.is_empty())
    }

    pub(super) fn require_path(&self, path: &str) -> Result<()> {
        if self.path == path { Ok(()) } else { Err(self.no_route()) }
    }

    pub(super) fn no_route(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("Invalid URL (POST {})", self.path))
    }
}

/// What an admitted request asks for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Asked {
    /// The model's id.
    pub model: String,
    /// Whether the reply is to be streamed.
    pub stream: bool,
}

impl Asked {
    /// A reply from `model`, streamed or whole.
    pub fn new(model: impl Into<String>, stream: bool) -> Self {
        Self { model: model.into(), stream }
    }
}

/// A streamed reply. Each frame is sent [as it is](WireFormat::frame_bytes), so it includes its own line ends.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Frames {
    /// The response's content type.
    pub content_type: String,
    /// The frames that carry the content.
    pub content: Vec<String>,
    /// The frames that say that the reply is complete. A reply that is cut, stalls or fails goes without them.
    pub closing: Vec<String>,
}

impl Frames {
    /// The frames of one reply.
    pub fn new(content_type: impl Into<String>, content: Vec<String>, closing: Vec<String>) -> Self {
        Self { content_type: content_type.into(), content, closing }
    }

    pub(super) fn sse(content: Vec<String>, closing: Vec<String>) -> Self {
        Self::new("text/event-stream", content, closing)
    }
}

/// An HTTP error response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorResponse {
    /// The status.
    pub status: u16,
    /// Headers beside the content type.
    pub headers: Vec<(String, String)>,
    /// The JSON body.
    pub body: Value,
}

impl ErrorResponse {
    /// A response with the error's status, or the usual one for its kind, and its wait as `Retry-After`.
    pub fn new(error: &Error, body: Value) -> Self {
        let wait = error.retry_after().map(|wait| ("retry-after".into(), wait.as_secs_f64().ceil().to_string()));
        Self { status: status_of(error), headers: wait.into_iter().collect(), body }
    }
}

pub(super) fn status_of(error: &Error) -> u16 {
    error.status().unwrap_or(match error.kind() {
        ErrorKind::Auth => 401,
        ErrorKind::NotFound => 404,
        ErrorKind::Timeout => 408,
        ErrorKind::TooLarge => 413,
        ErrorKind::RateLimited | ErrorKind::Quota => 429,
        ErrorKind::Server => 500,
        ErrorKind::Overloaded => 503,
        _ => 400,
    })
}
