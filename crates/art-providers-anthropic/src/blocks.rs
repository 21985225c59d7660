//! The content blocks that a message is sent as.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Media, MediaSource, Message, Opaque, Part, Result, Role, Text, ToolCall, ToolResult};
use art_http::conversation::raw_arguments;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

const FAILED: &str = "The tool failed.";

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Block<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        citations: Vec<&'a Value>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<&'a str>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: &'a RawValue,
        #[serde(skip_serializing_if = "Option::is_none")]
        caller: Option<&'a Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    /// A block that goes back as it came.
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Text { media_type: &'a str, data: String },
    Url { url: &'a str },
}

impl Block<'_> {
    pub(crate) fn is_thinking(&self) -> bool {
        match self {
            Self::Thinking { .. } => true,
            Self::Verbatim(block) => block["type"] == "redacted_thinking",
            _ => false,
        }
    }
}

/// The blocks of `message` that `provider` accepts. There may be none.
pub(crate) fn blocks<'a>(message: &'a Message, provider: &str) -> Result<Vec<Block<'a>>> {
    let mut blocks = Vec::new();
    for part in message.parts() {
        blocks.extend(block(part, message.role(), provider)?);
    }
    // A reply that was cut while it thought: the API refuses a message that ends in thinking.
    while blocks.pop_if(|last| last.is_thinking()).is_some() {}
    Ok(if message.role() == Role::Tool { inside_results(blocks) } else { blocks })
}

fn block<'a>(part: &'a Part, role: Role, provider: &str) -> Result<Option<Block<'a>>> {
    let takes_media = matches!(role, Role::User | Role::Tool);
    Ok(match part {
        Part::Text(text) => text_block(&text.text, citations(text, provider)),
        Part::Reasoning(text) => kept_field(text.opaque.as_ref(), provider, "signature")
            .and_then(Value::as_str)
            .map(|signature| Block::Thinking { thinking: &text.text, signature }),
        Part::Image(media) if takes_media => Some(Block::Image { source: source(media)? }),
        Part::Document(media) if takes_media => Some(document(media)?),
        Part::ToolCall(call) => Some(tool_use(call, provider)?),
        Part::ToolResult(result) => Some(tool_result(result, provider)),
        Part::Opaque(opaque) => opaque.data_for(provider).map(Block::Verbatim),
        _ => return Err(unsupported("Anthropic takes images and documents only in user and tool messages")),
    })
}

fn kept_field<'a>(opaque: Option<&'a Opaque>, provider: &str, field: &str) -> Option<&'a Value> {
    opaque?.data_for(provider)?.get(field)
}

/// The API refuses blank text, although it writes some itself.
fn text_block<'a>(text: &'a str, citations: Vec<&'a Value>) -> Option<Block<'a>> {
    (!text.trim().is_empty()).then_some(Block::Text { text, citations })
}

/// Only those of a web search go back. The others count documents, which a shortened history may no longer hold.
fn citations<'a>(text: &'a Text, provider: &str) -> Vec<&'a Value> {
    let all = kept_field(text.opaque.as_ref(), provider, "citations").and_then(Value::as_array).into_iter().flatten();
    all.filter(|citation| citation.get("encrypted_index").is_some()).collect()
}

fn source(media: &Media) -> Result<Source<'_>> {
    match &media.source {
        MediaSource::Base64(data) => Ok(Source::Base64 { media_type: &media.media_type, data }),
        MediaSource::Url(url) => Ok(Source::Url { url }),
        _ => Err(unsupported("Anthropic takes images and documents only as bytes or by URL")),
    }
}

fn document(media: &Media) -> Result<Block<'_>> {
    let source = match source(media)? {
        Source::Base64 { media_type, data } if media_type != "application/pdf" => {
            let text = STANDARD.decode(data).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let refusal = || unsupported(format!("Anthropic reads PDF and UTF-8 text documents, not {media_type}"));
            Source::Text { media_type: "text/plain", data: text.ok_or_else(refusal)? }
        }
        pdf => pdf,
    };
    Ok(Block::Document { source, title: media.name.as_deref() })
}

fn tool_use<'a>(call: &'a ToolCall, provider: &str) -> Result<Block<'a>> {
    Ok(Block::ToolUse {
        id: call.reference().wire_id(provider),
        name: call.reference().wire_name(),
        input: raw_arguments(call)?,
        caller: kept_field(call.opaque(), provider, "caller"),
    })
}

fn tool_result<'a>(result: &'a ToolResult, provider: &str) -> Block<'a> {
    // The API refuses a failure that has no content.
    let fallback = || text_block(if result.is_error { FAILED } else { "" }, Vec::new());
    Block::ToolResult {
        tool_use_id: result.call.wire_id(provider),
        content: text_block(&result.content, Vec::new()).or_else(fallback).into_iter().collect(),
        is_error: result.is_error,
    }
}

/// Moves what else a tool message holds into its last result, since nothing may stand between a turn's results.
fn inside_results(blocks: Vec<Block<'_>>) -> Vec<Block<'_>> {
    let (mut results, others): (Vec<_>, Vec<_>) =
        blocks.into_iter().partition(|block| matches!(block, Block::ToolResult { .. }));
    if let Some(Block::ToolResult { content, is_error, .. }) = results.last_mut() {
        // A result that is marked as failed may hold only text, so words take the mark's place.
        if *is_error && others.iter().any(|block| !matches!(block, Block::Text { .. })) {
            *is_error = false;
            content.insert(0, Block::Text { text: FAILED, citations: Vec::new() });
        }
        content.extend(others);
    }
    results
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
