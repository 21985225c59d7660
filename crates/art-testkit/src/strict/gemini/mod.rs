//! Gemini's `generateContent`.

mod answer;
mod rules;

use art_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{Asked, Block, Content, ErrorResponse, Frames, Turn, WireFormat, WireRequest, format::status_of};

pub(super) struct Gemini;

/// The block that carries a turn's signature: its first call, else its last text if it reasoned.
fn signed_block(turn: &Turn) -> Option<&Block> {
    let has_reasoned = turn.blocks_of(&Content::Thinking).next().is_some();
    let last_text = turn.blocks_of(&Content::Text).last().filter(|_| has_reasoned);
    turn.calls().next().map(|(call, _)| call).or(last_text)
}

impl WireFormat for Gemini {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        let asked = match request.path.strip_prefix("/v1beta/models/").and_then(|rest| rest.rsplit_once(':')) {
            Some((model, "generateContent")) => Asked::new(model, false),
            Some((model, "streamGenerateContent")) => Asked::new(model, true),
            _ => return Err(request.no_route()),
        };
        if !request.has_header("x-goog-api-key") {
            return Err(Error::new(ErrorKind::Auth, "Method doesn't allow unregistered callers.").with_status(403));
        }
        require!(!asked.stream || request.query.contains("alt=sse"), "This server streams only with alt=sse.");
        rules::check(&asked.model, &request.body, earlier)?;
        Ok(asked)
    }

    fn whole(&self, turn: &Turn) -> Value {
        answer::whole(turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        answer::streamed(turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        // The wait is in the body alone.
        ErrorResponse { headers: Vec::new(), ..ErrorResponse::new(error, error_body(error)) }
    }

    fn error_frame(&self, error: &Error) -> String {
        answer::event(&error_body(error))
    }
}

fn error_body(error: &Error) -> Value {
    let code = status_of(error);
    let status = match code {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        500 => "INTERNAL",
        503 => "UNAVAILABLE",
        _ => "INVALID_ARGUMENT",
    };
    let message = match error.kind() {
        ErrorKind::ContextOverflow => format!("The input token count exceeds the maximum number allowed. {error}"),
        _ => error.to_string(),
    };
    let period = if error.kind() == ErrorKind::Quota { "Day" } else { "Minute" };
    let violation = json!({"quotaId": format!("GenerateRequestsPer{period}PerProjectPerModel"), "quotaValue": "10"});
    let quota = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]});
    let retry = error.retry_after().map(|wait| {
        json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{}s", wait.as_secs_f64())})
    });
    let details: Vec<_> = (code == 429).then_some(quota).into_iter().chain(retry).collect();
    json!({"error": {"code": code, "message": message, "status": status, "details": details}})
}
