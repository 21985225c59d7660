//! One content block of a reply, from its start to its stop.

use art_core::{Channel, EventKind, Result, ToolCall, ToolSet};
use art_http::{ArgumentDeltas, Output};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{failure::unreadable, family::Author};

/// A whole call, or the start of a streamed one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolUse<'a> {
    #[serde(default)]
    tool_use_id: String,
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

pub(crate) enum ReplyBlock {
    Reasoning {
        signature: String,
        redacted: Vec<u8>,
    },
    Call {
        id: String,
        name: String,
        is_provider_tool: bool,
        input: String,
        deltas: ArgumentDeltas,
    },
    /// What one of the provider's own tools gave.
    Result(Value),
    /// Such as a generated image.
    Other,
}

impl ReplyBlock {
    pub(crate) fn reasoning() -> Self {
        Self::Reasoning { signature: String::new(), redacted: Vec::new() }
    }

    pub(crate) fn call(start: ToolUse<'_>) -> Self {
        Self::Call {
            id: start.tool_use_id,
            name: start.name,
            is_provider_tool: start.kind.as_deref() == Some("server_tool_use"),
            input: start.input.map_or("", RawValue::get).into(),
            deltas: ArgumentDeltas::default(),
        }
    }

    /// Takes a piece of reasoning's signature, and of its redacted bytes in base64.
    pub(crate) fn add_signature(&mut self, signature_piece: &str, redacted_piece: &str) -> Result<()> {
        let Self::Reasoning { signature, redacted } = self else { return Err(misplaced()) };
        signature.push_str(signature_piece);
        STANDARD.decode_vec(redacted_piece, redacted).map_err(|_| unreadable("its redacted reasoning is not base64"))
    }

    /// Takes a piece of a call's input, and passes it on if `shown` has the tools.
    pub(crate) fn add_input(&mut self, piece: &str, shown: Option<&ToolSet>, out: &mut Output) -> Result<()> {
        let Self::Call { name, is_provider_tool, input, deltas, .. } = self else { return Err(misplaced()) };
        input.push_str(piece);
        if let Some(tools) = shown.filter(|_| !*is_provider_tool) {
            deltas.update(tools, name, input, out);
        }
        Ok(())
    }

    pub(crate) fn add_content(&mut self, items: Vec<Value>) -> Result<()> {
        let Self::Result(Value::Object(result)) = self else { return Err(misplaced()) };
        result.entry("content").or_insert_with(|| json!([])).as_array_mut().ok_or_else(misplaced)?.extend(items);
        Ok(())
    }

    /// Gives out the event that ends the block.
    pub(crate) fn stop(self, author: &Author, tools: &ToolSet, out: &mut Output) {
        let event = match self {
            Self::Reasoning { signature, redacted } => {
                let signed = (!signature.is_empty()).then(|| author.keep("signature", signature.into()));
                let hidden = (!redacted.is_empty()).then(|| author.keep("redacted", STANDARD.encode(redacted).into()));
                EventKind::part_end(Channel::Thinking, hidden.or(signed))
            }
            Self::Call { id, name, is_provider_tool: false, input, deltas } => {
                let call = ToolCall::new(tools.registered_name(&name), input).with_provider_id(&*author.provider, id);
                deltas.finish(call, out).into()
            }
            Self::Call { id, name, input, .. } => {
                let input = serde_json::from_str(&input).unwrap_or_else(|_| json!({}));
                let used = json!({ "toolUseId": id, "name": name, "input": input, "type": "server_tool_use" });
                author.keep("block", json!({ "toolUse": used })).into()
            }
            Self::Result(mut result) => {
                // The API refuses its own empty list.
                if result.is_object() && result["content"].as_array().is_none_or(Vec::is_empty) {
                    result["content"] = json!([{ "json": null }]);
                }
                author.keep("block", json!({ "toolResult": result })).into()
            }
            Self::Other => {
                EventKind::warning("the reply has content other than text, such as an image; it is left out")
            }
        };
        out.push(event);
    }
}

fn misplaced() -> art_core::Error {
    unreadable("a delta does not fit its block")
}
