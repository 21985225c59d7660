//! From Acme's reply to events.

use art_core::{Channel, ErrorKind, FinishReason, Metadata, ProviderConfig, Result, ToolCall, ToolSet, Usage};
use art_http::{Decoder, Frame, Output, Str};
use serde::{Deserialize, de::IgnoredAny};

/// A whole reply, or one line of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece<'a> {
    #[serde(borrow)]
    thought: Option<Str<'a>>,
    #[serde(borrow)]
    text: Option<Str<'a>>,
    calls: Vec<Call>,
    /// Input and output.
    tokens: Option<(u64, u64)>,
    /// Only the last line has it.
    stop: Option<String>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    name: String,
    arguments: String,
}

pub(crate) struct AcmeDecoder {
    pub(crate) config: ProviderConfig,
    pub(crate) tools: ToolSet,
}

impl Decoder for AcmeDecoder {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        self.whole(frame.data(), out)
    }

    fn whole(&mut self, json: &str, out: &mut Output) -> Result<()> {
        let piece: Piece = art_http::parse(json)?;
        if piece.error.is_some() {
            return Err(art_http::reported_error(json));
        }
        out.text(Channel::Thinking, piece.thought.as_deref().unwrap_or_default());
        out.text(Channel::Response, piece.text.as_deref().unwrap_or_default());
        for Call { id, name, arguments } in piece.calls {
            let call = ToolCall::new(self.tools.registered_name(&name), arguments);
            out.push(call.with_provider_id(self.config.provider_name(), id));
        }
        if let Some(stop) = piece.stop {
            let usage = piece.tokens.map(|(input, output)| Usage::new(input, output)).unwrap_or_default();
            out.push(Metadata::new().with_usage(usage).with_finish(finish(stop)));
            out.done();
        }
        Ok(())
    }

    fn refusal_kind(_status: u16, body: &str) -> Option<ErrorKind> {
        let refusal: serde_json::Value = art_http::parse(body).ok()?;
        (refusal["fault"] == "overfull").then_some(ErrorKind::ContextOverflow)
    }
}

fn finish(stop: String) -> FinishReason {
    match stop.as_str() {
        "done" => FinishReason::Stop,
        "cap" => FinishReason::Length,
        _ => FinishReason::Other(stop),
    }
}
