//! The wires that ART ships adapters for.

use art_core::{Error, Result};
use serde_json::Value;

use super::{
    Asked, ChatHost, ErrorResponse, Frames, Turn, WireFormat, WireRequest, anthropic::Anthropic, bedrock::Bedrock,
    gemini::Gemini, ollama::Ollama, responses::Responses,
};

/// A wire that ART ships an adapter for. Where a rule depends on the model, the requested model's name decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wire {
    /// Chat Completions, as [`ChatHost::Compatible`] serves it.
    ChatCompletions,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Ollama's `/api/chat`.
    Ollama,
    /// Amazon Bedrock's Converse.
    Bedrock,
}

impl Wire {
    /// Every wire.
    pub const ALL: &[Self] =
        &[Self::ChatCompletions, Self::Responses, Self::Anthropic, Self::Gemini, Self::Ollama, Self::Bedrock];

    fn format(self) -> &'static dyn WireFormat {
        match self {
            Self::ChatCompletions => &ChatHost::Compatible,
            Self::Responses => &Responses,
            Self::Anthropic => &Anthropic,
            Self::Gemini => &Gemini,
            Self::Ollama => &Ollama,
            Self::Bedrock => &Bedrock,
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl WireFormat for Wire {
    fn admit(&self, request: &WireRequest, earlier: &[Turn]) -> Result<Asked> {
        self.format().admit(request, earlier)
    }

    fn whole(&self, turn: &Turn) -> Value {
        self.format().whole(turn)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        self.format().streamed(turn)
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        self.format().error_response(error)
    }

    fn error_frame(&self, error: &Error) -> String {
        self.format().error_frame(error)
    }

    fn frame_bytes(&self, frame: String) -> Vec<u8> {
        self.format().frame_bytes(frame)
    }

    fn base_path(&self) -> &str {
        self.format().base_path()
    }

    fn side_route(&self, request: &WireRequest) -> Option<Value> {
        self.format().side_route(request)
    }
}
