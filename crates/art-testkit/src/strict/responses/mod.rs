//! OpenAI's Responses.

mod answer;
mod rules;

use art_core::{Error, Result};
use serde_json::{Value, json};

use super::{
    Asked, Block, Content, ErrorResponse, Frames, Turn, WireFormat, WireRequest,
    json::{text, typed_event},
    openai::{error_object, require_key},
};

pub(super) struct Responses;

fn item_id(block: &Block) -> String {
    let prefix = match block.content {
        Content::Text => "msg",
        Content::Thinking => "rs",
        Content::Call(_) => "fc",
    };
    format!("{prefix}_{}", block.id)
}

fn call_id(block: &Block) -> String {
    format!("call_{:.24}", block.id)
}

impl WireFormat for Responses {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        request.require_path("/v1/responses")?;
        require_key(request)?;
        rules::check(&request.body, earlier)?;
        Ok(Asked::new(text(&request.body["model"]), request.body["stream"] == true))
    }

    fn whole(&self, turn: &Turn) -> Value {
        answer::whole(turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        answer::streamed(turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        ErrorResponse::new(error, json!({"error": error_object(error)}))
    }

    fn error_frame(&self, error: &Error) -> String {
        let error = error_object(error);
        typed_event(&json!({"type": "error", "code": error["code"], "message": error["message"], "param": null}))
    }

    fn base_path(&self) -> &str {
        "/v1"
    }
}
