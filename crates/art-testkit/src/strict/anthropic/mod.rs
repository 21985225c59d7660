//! Anthropic's Messages.

mod answer;
mod binding;
mod messages;
pub(super) mod settings;

use art_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{
    Asked, Block, ErrorResponse, Frames, Turn, WireFormat, WireRequest,
    json::{text, typed_event},
};

pub(super) struct Anthropic;

fn call_id(block: &Block) -> String {
    format!("toolu_{:.24}", block.id)
}

impl WireFormat for Anthropic {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        request.require_path("/v1/messages")?;
        if !request.has_header("x-api-key") && !request.has_header("authorization") {
            return Err(Error::new(ErrorKind::Auth, "x-api-key header is required"));
        }
        require!(request.has_header("anthropic-version"), "anthropic-version: header is required");
        settings::check(&request.body)?;
        if request.headers["anthropic-version"].as_str() >= "2026-10-21" {
            for name in ["temperature", "top_p", "top_k"] {
                require!(request.body[name].is_null(), "{name}: Extra inputs are not permitted");
            }
        }
        messages::check(&request.body, earlier)?;
        binding::check(request, earlier)?;
        Ok(Asked::new(text(&request.body["model"]), request.body["stream"] == true))
    }

    fn whole(&self, turn: &Turn) -> Value {
        answer::whole(turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        answer::streamed(turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        let mut response = ErrorResponse::new(error, error_body(error));
        match error.kind() {
            ErrorKind::Overloaded => response.status = 529,
            ErrorKind::Quota => response.status = 400,
            _ => {}
        }
        response
    }

    fn error_frame(&self, error: &Error) -> String {
        typed_event(&error_body(error))
    }
}

fn error_body(error: &Error) -> Value {
    let (kind, wording) = match error.kind() {
        ErrorKind::Auth => ("authentication_error", ""),
        ErrorKind::NotFound => ("not_found_error", ""),
        ErrorKind::TooLarge => ("request_too_large", ""),
        ErrorKind::RateLimited => ("rate_limit_error", ""),
        ErrorKind::Overloaded => ("overloaded_error", ""),
        ErrorKind::Server => ("api_error", ""),
        ErrorKind::Quota => ("invalid_request_error", "You have reached your specified API usage limits. "),
        ErrorKind::ContextOverflow => ("invalid_request_error", "prompt is too long: "),
        _ => ("invalid_request_error", ""),
    };
    json!({"type": "error", "error": {"type": kind, "message": format!("{wording}{error}")}})
}
