//! The protocol library's errors in ART's kinds and words.

use std::{error::Error as StdError, fmt, time::Duration};

use art_core::{Error, ErrorKind};
use reqwest::Url;
use rmcp::{
    ServiceError,
    model::{ErrorCode, ErrorData},
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use crate::{McpServer, process::Process, wire};

const MAX_MESSAGE_BYTES: usize = 2_000;

/// What a server did, as the rest of a sentence that starts with its name.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    kind: ErrorKind,
    what: String,
    pub(crate) remedy: Option<Remedy>,
}

/// The server turned a request away without acting on it, and may take it after this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remedy {
    NewSession,
    ListAgain,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, what: impl Into<String>) -> Self {
        Self { kind, what: what.into(), remedy: None }
    }

    pub(crate) fn silence(limit: Duration) -> Self {
        Self::new(ErrorKind::Timeout, format!("timed out: no answer came within {limit:.0?}"))
    }

    pub(crate) fn unreachable(url: &Url, error: &reqwest::Error) -> Self {
        // The origin alone, since a path or query may hold a token.
        let origin = url.origin().ascii_serialization();
        let (kind, cause) = match art_http::shared::explain(url.as_str(), error) {
            Some(explained) => (explained.kind(), explained.message().to_owned()),
            None => (ErrorKind::Connection, root_cause(error)),
        };
        Self::new(kind, format!("could not be reached at {origin}: {cause}"))
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        Self::new(ErrorKind::TooLarge, format!("sent a message of more than {limit} bytes"))
    }

    fn stopped() -> Self {
        Self::new(ErrorKind::Connection, "stopped before it answered")
    }

    /// The full error. Of a process that died or hangs, it quotes the last words.
    pub(crate) async fn explain(self, server: &McpServer, process: Option<&Process>) -> Error {
        let mut what = server.without_secrets(self.what);
        what.truncate(what.floor_char_boundary(MAX_MESSAGE_BYTES));
        if let (Some(process), ErrorKind::Connection | ErrorKind::Timeout) = (process, self.kind) {
            what += &process.last_words().await;
        }
        server.error(self.kind, what)
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::stopped(),
            ServiceError::ResponseTooLarge { max_line_length } => Self::too_large(max_line_length),
            other => Self::new(ErrorKind::Protocol, format!("gave an answer that cannot be used: {other}")),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::stopped(),
            ClientInitializeError::ResponseTooLarge { max_line_length } => Self::too_large(max_line_length),
            other => Self::new(ErrorKind::Protocol, format!("failed the handshake: {other}")),
        }
    }
}

impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        let mut what = format!("answered with error {}: {}", error.code.0, error.message);
        // Revision 2025-11-25 lets a server fail a call until the user has visited a page.
        if let Some(data) = &error.data
            && let Some(pages) = data["elicitations"].as_array()
        {
            for url in pages.iter().filter_map(|page| page["url"].as_str()) {
                what += &format!("; the user must first open {url}");
            }
        }
        match error.code {
            wire::UNREADABLE => Self::new(ErrorKind::Protocol, error.message),
            wire::TOO_LARGE => Self::too_large(wire::MAX_MESSAGE_BYTES),
            ErrorCode::INTERNAL_ERROR => Self::new(ErrorKind::Server, what),
            ErrorCode::HEADER_MISMATCH => {
                Self { remedy: Some(Remedy::ListAgain), ..Self::new(ErrorKind::InvalidRequest, what) }
            }
            _ => Self::new(ErrorKind::InvalidRequest, what),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            None => Self::stopped(),
            Some(StreamableHttpError::Client(failure)) => failure.clone(),
            Some(StreamableHttpError::SessionExpired) => Self {
                remedy: Some(Remedy::NewSession),
                ..Self::new(ErrorKind::InvalidState, "no longer knows the session that it gave out")
            },
            Some(other) => Self::new(ErrorKind::Protocol, format!("failed: {other}")),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

impl StdError for Failure {}

pub(crate) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
