//! The protocol library's errors in ART's kinds and words.

use std::{error::Error as StdError, time::Duration};

use art_core::{Error, ErrorKind};
use rmcp::{
    ServiceError,
    model::{ErrorCode, ErrorData},
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use crate::{McpServer, process::Process};

const MAX_MESSAGE_BYTES: usize = 2_000;

/// What a server did, as the rest of a sentence that starts with its name.
pub(crate) struct Failure {
    kind: ErrorKind,
    what: String,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, what: impl Into<String>) -> Self {
        Self { kind, what: what.into() }
    }

    pub(crate) fn silence(limit: Duration) -> Self {
        Self::new(ErrorKind::Timeout, format!("timed out: no answer came within {limit:.0?}"))
    }

    fn too_large(limit: usize) -> Self {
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
        let kind = if error.code == ErrorCode::INTERNAL_ERROR { ErrorKind::Server } else { ErrorKind::InvalidRequest };
        Self::new(kind, format!("answered with error {}: {}", error.code.0, error.message))
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        let Some(error) = error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() else {
            return Self::stopped();
        };
        match error {
            _ if is_refusal(error) => Self::new(ErrorKind::Auth, "refused the credentials; check its headers"),
            StreamableHttpError::Client(error) => {
                Self::new(ErrorKind::Connection, format!("could not be reached{}: {}", place(error), root_cause(error)))
            }
            StreamableHttpError::ResponseBodyTooLarge { max_size } => Self::too_large(*max_size),
            other => Self::new(ErrorKind::Protocol, format!("failed: {other}")),
        }
    }
}

fn is_refusal(error: &StreamableHttpError<reqwest::Error>) -> bool {
    match error {
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => true,
        // Without a challenge header, the library keeps the status only as text.
        StreamableHttpError::UnexpectedServerResponse(text) => {
            text.starts_with("HTTP 401") || text.starts_with("HTTP 403")
        }
        _ => false,
    }
}

/// The origin alone, since a path or query may hold a token.
fn place(error: &reqwest::Error) -> String {
    error.url().map(|url| format!(" at {}", url.origin().ascii_serialization())).unwrap_or_default()
}

pub(crate) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
