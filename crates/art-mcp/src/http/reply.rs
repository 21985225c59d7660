//! What an HTTP response means to the protocol.

use std::io;

use art_core::{ErrorKind, Secret, masking::Known};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Response, StatusCode, header::CONTENT_TYPE};
use rmcp::{
    model::ErrorCode,
    transport::{
        common::{client_side_sse::BoxedSseResponse, http_header::HEADER_SESSION_ID},
        streamable_http_client::{SseError, StreamableHttpError, StreamableHttpPostResponse},
    },
};
use serde_json::Value;
use tokio_util::io::StreamReader;

use super::Outcome;
use crate::{failure::Failure, wire};

pub(super) struct Reply {
    pub(super) response: Response,
    /// What the request carried, which a complaint may quote.
    pub(super) token: Option<Secret>,
}

impl Reply {
    pub(super) async fn answer_to(self, sent: &Value, had_session: bool) -> Outcome<StreamableHttpPostResponse> {
        let status = self.response.status();
        let request = sent.get("method").and(sent.get("id"));
        if !status.is_success() {
            return self.complaint(sent, request, had_session).await;
        }
        if request.is_none() || status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let session = self.header(HEADER_SESSION_ID).map(String::from);
        if self.is_event_stream() {
            return Ok(StreamableHttpPostResponse::Sse(self.events(request.cloned()), session));
        }
        let body = bounded_body(self.response).await.map_err(StreamableHttpError::Client)?;
        let text = String::from_utf8_lossy(&body);
        match wire::message(&text, request).filter(|message| message.get("method").is_none()) {
            Some(answer) => Ok(StreamableHttpPostResponse::Json(serde_json::from_value(answer)?, session)),
            None => Err(failed(status, "the body is no MCP answer")),
        }
    }

    /// The reply to a GET. rmcp asks again after any error but the one that says that there is no stream.
    pub(super) fn stream(self) -> Outcome<BoxedSseResponse> {
        match self.response.status() {
            status if status.is_success() && self.is_event_stream() => Ok(self.events(None)),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => Err(failed(status, "")),
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }

    async fn complaint(
        self,
        sent: &Value,
        request: Option<&Value>,
        had_session: bool,
    ) -> Outcome<StreamableHttpPostResponse> {
        let status = self.response.status();
        let mut text = String::from_utf8_lossy(&bounded_body(self.response).await.unwrap_or_default()).into_owned();
        if let Some(token) = self.token {
            text = Known::exactly([token.expose()]).mask(&text);
        }
        if had_session && ends_session(status, &text) {
            return Err(StreamableHttpError::SessionExpired);
        }
        let Some(id) = request else { return Err(failed(status, &text)) };
        let mut report: Value = serde_json::from_str(&text).unwrap_or_default();
        let answer = if report["error"]["code"].is_i64() && report.get("jsonrpc").is_some() {
            // A server that turns a request away unread gives no id, or one that it made up.
            report["id"] = id.clone();
            wire::message(&report.to_string(), request)
        } else if sent["method"] == "server/discover" && status.is_client_error() {
            Some(wire::error(id, ErrorCode::INVALID_REQUEST, "an older server does not know the probe"))
        } else {
            None
        };
        let answer = answer.ok_or_else(|| failed(status, &text))?;
        Ok(StreamableHttpPostResponse::Json(serde_json::from_value(answer)?, None))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    fn is_event_stream(&self) -> bool {
        self.header(CONTENT_TYPE.as_str()).is_some_and(|it| it.to_ascii_lowercase().starts_with("text/event-stream"))
    }

    fn events(self, request: Option<Value>) -> BoxedSseResponse {
        let body = self.response.bytes_stream().map_err(|error| io::Error::other(error.without_url())).boxed();
        wire::events(StreamReader::new(body), request).map_err(|error| SseError::Body(error.into())).boxed()
    }
}

/// The specification says 404. Servers that follow the TypeScript SDK's examples say 400, in words like these.
fn ends_session(status: StatusCode, text: &str) -> bool {
    let text = text.to_lowercase();
    status == StatusCode::NOT_FOUND
        || status == StatusCode::BAD_REQUEST && (text.contains("session") || text.contains("not initialized"))
}

fn failed(status: StatusCode, text: &str) -> StreamableHttpError<Failure> {
    let what = format!("failed: HTTP {status}: {}", text.trim());
    StreamableHttpError::Client(Failure::new(ErrorKind::Protocol, what.trim_end_matches([':', ' '])))
}

pub(crate) async fn bounded_body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let url = response.url().clone();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::unreachable(&url, &error.without_url()))? {
        if body.len() + chunk.len() > wire::MAX_MESSAGE_BYTES {
            return Err(Failure::too_large(wire::MAX_MESSAGE_BYTES));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
