//! Acme's side of the wire.

use art_core::{Error, ErrorKind, FinishReason, Result};
use art_testkit::strict::{Asked, Block, Content, ErrorResponse, Frames, Turn, WireFormat, WireRequest};
use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) struct Acme;

impl WireFormat for Acme {
    fn admit(&self, request: &WireRequest, _earlier: &[Turn]) -> Result<Asked> {
        if !request.headers.contains_key("authorization") {
            return Err(Error::new(ErrorKind::Auth, "no key"));
        }
        match (&request.body["model"], &request.body["turns"]) {
            (Value::String(model), Value::Array(_)) => Ok(Asked::new(model, request.body["stream"] == true)),
            _ => Err(Error::new(ErrorKind::InvalidRequest, "a request needs a model and turns")),
        }
    }

    fn whole(&self, turn: &Turn) -> Value {
        let mut reply = closing(turn);
        reply["thought"] = turn.joined(&Content::Thinking).into();
        reply["text"] = turn.joined(&Content::Text).into();
        reply["calls"] = turn.calls().map(|(block, name)| call(block, name)).collect();
        reply
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        let pieces = turn.blocks.iter().flat_map(|block| match &block.content {
            Content::Call(name) => vec![json!({"calls": [call(block, name)]})],
            Content::Thinking => block.pieces.iter().map(|piece| json!({"thought": piece})).collect(),
            _ => block.pieces.iter().map(|piece| json!({"text": piece})).collect(),
        });
        Frames::new("application/x-ndjson", pieces.map(line).collect(), vec![line(closing(turn))])
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        let fault = (error.kind() == ErrorKind::ContextOverflow).then_some("overfull");
        ErrorResponse::new(error, json!({"error": error.message(), "fault": fault}))
    }

    fn error_frame(&self, error: &Error) -> String {
        line(self.error_response(error).body)
    }
}

fn call(block: &Block, name: &str) -> Value {
    json!({"id": block.id, "name": name, "arguments": block.text()})
}

fn closing(turn: &Turn) -> Value {
    let stop = match &turn.finish {
        FinishReason::Length => "cap",
        FinishReason::Other(word) => word,
        _ => "done",
    };
    json!({"stop": stop, "tokens": turn.usage.input_tokens.zip(turn.usage.output_tokens)})
}

fn line(piece: Value) -> String {
    format!("{piece}\n")
}
