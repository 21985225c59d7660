//! Chat Completions.

mod answer;
mod rules;

use art_core::{Error, Result};
use serde_json::{Value, json};

use super::{
    Asked, Block, ErrorResponse, Frames, Turn, WireFormat, WireRequest,
    json::{data_event, text},
    openai::{error_object, require_key},
};

/// A server of Chat Completions. All of them check tool names, strict schemas, the JSON of earlier arguments, and that
/// calls and results pair up. Each adds rules of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChatHost {
    /// A self-hosted server. It knows only `max_tokens`, and its chat template wants one leading system message and
    /// alternating roles.
    Compatible,
    /// Its reasoning models refuse `max_tokens`, sampling settings and some efforts, and from GPT-5.4 on tools while
    /// they reason.
    OpenAi,
    /// It wants `reasoning_content` back on its tool-call turns.
    DeepSeek,
    /// Call ids are exactly nine letters and digits, and each model takes only some efforts.
    Mistral,
    /// It wants the signature in `extra_content` back.
    Gemini,
    /// It wants `reasoning_details` back.
    OpenRouter,
    /// As `Compatible`, and it refuses an object `tool_choice`, `json_object` output and bare parameters.
    LmStudio,
}

impl ChatHost {
    fn is_self_hosted(self) -> bool {
        matches!(self, Self::Compatible | Self::LmStudio)
    }

    fn call_id(self, call: &Block) -> String {
        if self == Self::Mistral { format!("{:.9}", call.id) } else { format!("call_{:.24}", call.id) }
    }
}

impl WireFormat for ChatHost {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        request.require_path("/v1/chat/completions")?;
        if !self.is_self_hosted() {
            require_key(request)?;
        }
        rules::check(*self, &request.body, earlier)?;
        Ok(Asked::new(text(&request.body["model"]), request.body["stream"] == true))
    }

    fn whole(&self, turn: &Turn) -> Value {
        answer::whole(*self, turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        answer::streamed(*self, turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        ErrorResponse::new(error, json!({"error": error_object(error)}))
    }

    fn error_frame(&self, error: &Error) -> String {
        data_event(&json!({"error": error_object(error)}))
    }

    fn base_path(&self) -> &str {
        "/v1"
    }
}
