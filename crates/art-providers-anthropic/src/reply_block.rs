//! One content block of a reply, from its start to its stop.

use art_core::{Channel, Citation, Error, ErrorKind, EventKind, Metadata, Opaque, Result, ToolCall, ToolSet};
use art_http::{ArgumentDeltas, Output, Str, parse};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::provider_tools::is_call;

#[derive(Deserialize)]
struct BlockType<'a> {
    #[serde(rename = "type", borrow)]
    kind: Str<'a>,
}

#[derive(Deserialize)]
struct BlockFields<'a> {
    #[serde(borrow, alias = "thinking")]
    text: Option<Str<'a>>,
    citations: Option<Vec<Value>>,
    signature: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    caller: Option<Value>,
}

enum Kind {
    Text {
        citations: Vec<Value>,
    },
    Thinking {
        signature: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: String,
        caller: Option<Value>,
        deltas: ArgumentDeltas,
    },
    /// Redacted thinking, the provider's own tools, and whatever it adds later.
    Other(Map<String, Value>),
}

pub(crate) struct ReplyBlock {
    kind: Kind,
    /// The signature or the input, as far as its deltas have come. It replaces what the start gave.
    streamed: String,
}

impl ReplyBlock {
    /// Reads a block's start, or a whole block, and passes on the text that is already in it.
    pub(crate) fn start(json: &str, out: &mut Output) -> Result<Self> {
        out.hold_json(json)?;
        let kind = match &*parse::<BlockType>(json)?.kind {
            "text" => {
                let BlockFields { text, citations, .. } = parse(json)?;
                out.text(Channel::Response, &text.unwrap_or_default());
                Kind::Text { citations: citations.unwrap_or_default() }
            }
            "thinking" => {
                let BlockFields { text, signature, .. } = parse(json)?;
                out.text(Channel::Thinking, &text.unwrap_or_default());
                Kind::Thinking { signature: signature.unwrap_or_default() }
            }
            "tool_use" => {
                let BlockFields { id, name, input, caller, .. } = parse(json)?;
                let name = name.ok_or_else(|| Error::new(ErrorKind::Protocol, "a tool call has no name"))?;
                let caller = caller.filter(|caller| caller["type"] != "direct");
                Kind::ToolUse {
                    id: id.unwrap_or_default(),
                    name,
                    input: input.map_or("", RawValue::get).into(),
                    caller,
                    deltas: ArgumentDeltas::default(),
                }
            }
            _ => Kind::Other(parse(json)?),
        };
        Ok(Self { kind, streamed: String::new() })
    }

    /// Takes a piece of the signature or of the input.
    pub(crate) fn append(&mut self, piece: &str) {
        self.streamed.push_str(piece);
    }

    /// Passes on what a call's input has gained.
    pub(crate) fn show_arguments(&mut self, tools: &ToolSet, out: &mut Output) {
        if let Kind::ToolUse { name, deltas, .. } = &mut self.kind {
            deltas.update(tools, name, &self.streamed, out);
        }
    }

    /// Takes a citation, or a delta of a kind that only the provider knows: its strings grow and the rest is replaced.
    pub(crate) fn absorb(&mut self, mut delta: Map<String, Value>) {
        delta.remove("type");
        match &mut self.kind {
            Kind::Text { citations } => citations.extend(delta.remove("citation")),
            Kind::Other(block) => {
                for (field, value) in delta {
                    match (block.entry(field).or_insert(Value::Null), value) {
                        (Value::String(known), Value::String(more)) => known.push_str(&more),
                        (known, value) => *known = value,
                    }
                }
            }
            Kind::Thinking { .. } | Kind::ToolUse { .. } => {}
        }
    }

    /// Notes the pages that it cites, and a call of the provider's own tools.
    pub(crate) fn report(&self, metadata: &mut Metadata) {
        match &self.kind {
            Kind::Text { citations } => {
                for citation in citations {
                    let url = citation["url"].as_str().unwrap_or_default();
                    Citation::add_to(&mut metadata.citations, url, citation["title"].as_str());
                }
            }
            Kind::Other(block) if block.get("type").is_some_and(is_call) => {
                *metadata.provider_tool_calls.get_or_insert(0) += 1;
            }
            _ => {}
        }
    }

    /// Gives out the event that ends the block.
    pub(crate) fn stop(self, provider: &str, tools: &ToolSet, out: &mut Output) {
        let Self { kind, streamed } = self;
        let opaque_of = |data| Opaque::new(provider, data);
        let event = match kind {
            Kind::Text { citations } => {
                let opaque = (!citations.is_empty()).then(|| opaque_of(json!({ "citations": citations })));
                EventKind::part_end(Channel::Response, opaque)
            }
            Kind::Thinking { signature } => {
                let signature = if streamed.is_empty() { signature } else { streamed };
                let opaque = (!signature.is_empty()).then(|| opaque_of(json!({ "signature": signature })));
                EventKind::part_end(Channel::Thinking, opaque)
            }
            Kind::ToolUse { id, name, input, caller, deltas } => {
                let input = if streamed.is_empty() { input } else { streamed };
                let mut call = ToolCall::new(tools.registered_name(&name), input).with_provider_id(provider, id);
                if let Some(caller) = caller {
                    call = call.with_opaque(opaque_of(json!({ "caller": caller })));
                }
                deltas.finish(call, out).into()
            }
            Kind::Other(block) if streamed.is_empty() => opaque_of(block.into()).into(),
            Kind::Other(mut block) => match serde_json::from_str(&streamed) {
                Ok(input) => {
                    block.insert("input".into(), input);
                    opaque_of(block.into()).into()
                }
                Err(_) => {
                    EventKind::warning("a call to one of the provider's own tools was cut short, and is not kept")
                }
            },
        };
        out.push(event);
    }
}
