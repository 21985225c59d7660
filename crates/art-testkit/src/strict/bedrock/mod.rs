//! Amazon Bedrock's Converse and ConverseStream.

mod answer;
mod messages;
mod settings;

use art_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{Asked, Block, ErrorResponse, Frames, Turn, WireFormat, WireRequest};

pub(super) struct Bedrock;

fn call_id(block: &Block) -> String {
    format!("tooluse_{:.22}", block.id)
}

impl WireFormat for Bedrock {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        let route = request.path.strip_prefix("/model/").and_then(|rest| rest.split_once('/'));
        let (model, stream) = match route {
            Some((model, "converse")) => (model, false),
            Some((model, "converse-stream")) => (model, true),
            _ => return Err(request.no_route()),
        };
        check_authorization(request)?;
        let model = model.replace("%3A", ":").replace("%2F", "/");
        settings::check(&request.body, &model)?;
        messages::check(&request.body, &model, earlier)?;
        Ok(Asked::new(model, stream))
    }

    fn whole(&self, turn: &Turn) -> Value {
        answer::whole(turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        answer::streamed(turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        let (name, body) = exception(error);
        let mut response = ErrorResponse::new(error, body);
        response.headers.push(("x-amzn-errortype".into(), name[..1].to_uppercase() + &name[1..]));
        if error.kind() == ErrorKind::Auth {
            response.status = error.status().unwrap_or(403);
        }
        response
    }

    fn error_frame(&self, error: &Error) -> String {
        let (name, body) = exception(error);
        answer::frame(name, &body)
    }

    fn frame_bytes(&self, frame: String) -> Vec<u8> {
        answer::message(&frame)
    }
}

/// Any key and any signature will do.
fn check_authorization(request: &WireRequest) -> Result<()> {
    let authorization = request.headers.get("authorization").map_or("", String::as_str);
    let is_signed = authorization.starts_with("AWS4-HMAC-SHA256 ") && request.has_header("x-amz-date");
    if is_signed || authorization.starts_with("Bearer ") {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Auth, "Missing Authentication Token"))
}

fn exception(error: &Error) -> (&'static str, Value) {
    let (name, wording) = match error.kind() {
        ErrorKind::Auth => ("accessDeniedException", ""),
        ErrorKind::NotFound => ("resourceNotFoundException", ""),
        ErrorKind::RateLimited => ("throttlingException", ""),
        ErrorKind::Quota => ("throttlingException", "Too many tokens per day, please wait before trying again. "),
        ErrorKind::Overloaded => ("serviceUnavailableException", ""),
        ErrorKind::Server => ("internalServerException", ""),
        ErrorKind::Timeout => ("modelTimeoutException", ""),
        ErrorKind::ContextOverflow => ("validationException", "Input is too long for requested model. "),
        _ => ("validationException", ""),
    };
    (name, json!({"message": format!("{wording}{error}")}))
}
