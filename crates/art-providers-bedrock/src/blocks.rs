//! The content blocks that a message is sent as.

use std::borrow::Cow;

use art_core::{CallRef, Error, ErrorKind, Media, Message, Part, Result, Role, Text, ToolCall, ToolResult};
use art_http::conversation::raw_arguments;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use crate::{
    family::{Author, Family},
    media::{Documents, Source},
};

const FAILED: &str = "The tool failed.";
const NO_OUTPUT: &str = "(no output)";
/// A document needs a text in its message, and a cache point cannot follow one.
const AFTER_DOCUMENT: &str = "(End of the attachment.)";

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Block<'a> {
    Text(Cow<'a, str>),
    Image {
        format: &'static str,
        source: Source<'a>,
    },
    Document {
        format: &'static str,
        name: String,
        source: Source<'a>,
    },
    ReasoningContent(Reasoning<'a>),
    ToolUse {
        tool_use_id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
    },
    /// A use or a result of the provider's own tools, which goes back as it came.
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reasoning<'a> {
    ReasoningText { text: &'a str, signature: &'a Value },
    RedactedContent(&'a Value),
}

/// How the messages of one request are written.
#[derive(Clone, Copy, Hash)]
pub(crate) struct BlockWriter<'a> {
    pub(crate) author: &'a Author,
    /// Converse refuses calls and results in a request that offers no tool, so there they are written as text.
    pub(crate) has_tools: bool,
    pub(crate) sends_reasoning: bool,
}

impl BlockWriter<'_> {
    /// A message's blocks, if any. A tool message's include only the attachments that [fit](Self::fits_in_result).
    pub(crate) fn blocks<'a>(self, message: &'a Message, documents: &mut Documents) -> Result<Vec<Block<'a>>> {
        if message.role() == Role::Tool {
            return self.results(message, documents);
        }
        let mut blocks = Vec::new();
        for part in message.parts() {
            blocks.extend(self.block(part, message.role(), documents)?);
        }
        // A reply that was cut while it thought: the API refuses a message that ends in reasoning.
        while blocks.pop_if(|last| matches!(last, Block::ReasoningContent(_))).is_some() {}
        close_document(&mut blocks);
        Ok(blocks)
    }

    /// The attachments of a tool message that have to follow the turn's results.
    pub(crate) fn after_results<'a>(self, message: &'a Message, documents: &mut Documents) -> Result<Vec<Block<'a>>> {
        let mut blocks = Vec::new();
        for media in message.attachments().filter(|media| !self.fits_in_result(media)) {
            blocks.push(documents.block(media)?);
        }
        if !blocks.is_empty()
            && let Some(result) = message.tool_results().last()
        {
            let (name, id) = (result.call.wire_name(), self.id(&result.call));
            blocks.insert(
                0,
                Block::Text(format!("Attached to the result {id} of the tool `{name}`, and not from the user:").into()),
            );
        }
        close_document(&mut blocks);
        Ok(blocks)
    }

    fn fits_in_result(self, media: &Media) -> bool {
        self.has_tools && self.author.family.takes_inside_result(media)
    }

    fn block<'a>(self, part: &'a Part, role: Role, documents: &mut Documents) -> Result<Option<Block<'a>>> {
        Ok(match part {
            Part::Text(text) => text_block(&text.text),
            Part::Reasoning(text) => reasoning(text, self.author).filter(|_| self.sends_reasoning),
            Part::Image(media) | Part::Document(media) if role == Role::User => Some(documents.block(media)?),
            Part::ToolCall(call) => Some(self.tool_use(call)?),
            Part::Opaque(opaque) => {
                self.author.kept(Some(opaque), "block").filter(|_| self.has_tools).map(Block::Verbatim)
            }
            _ => {
                let message = "Bedrock takes images and documents only in user and tool messages";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        })
    }

    fn tool_use(self, call: &ToolCall) -> Result<Block<'_>> {
        let tool_use_id = self.id(call.reference());
        let name = call.reference().wire_name();
        let input = raw_arguments(call)?;
        if self.has_tools {
            Ok(Block::ToolUse { tool_use_id, name, input })
        } else {
            Ok(Block::Text(format!("[Call {tool_use_id} of the tool {name}: {input}]").into()))
        }
    }

    /// What else the message holds goes into its last result, since nothing may stand between a turn's results.
    fn results<'a>(self, message: &'a Message, documents: &mut Documents) -> Result<Vec<Block<'a>>> {
        let mut others = Vec::new();
        for part in message.parts() {
            match part {
                Part::Text(text) => others.extend(text_block(&text.text)),
                Part::Image(media) | Part::Document(media) if self.fits_in_result(media) => {
                    others.push(documents.block(media)?)
                }
                _ => {}
            }
        }
        let mut blocks = Vec::new();
        let mut results = message.tool_results().peekable();
        while let Some(result) = results.next() {
            let more = if results.peek().is_none() { std::mem::take(&mut others) } else { Vec::new() };
            blocks.extend(self.result(result, more));
        }
        Ok(blocks)
    }

    fn result<'a>(self, result: &'a ToolResult, more: Vec<Block<'a>>) -> Vec<Block<'a>> {
        // A result that is marked as failed may hold only text. Where there is no mark, words take its place.
        let is_marked =
            result.is_error && self.has_tools && self.author.family.takes_result_status() && more.is_empty();
        let mut content = Vec::new();
        if result.is_error && !is_marked {
            content.push(Block::Text(FAILED.into()));
        }
        content.push(text_block(&result.content).unwrap_or(Block::Text(NO_OUTPUT.into())));
        content.extend(more);
        let tool_use_id = self.id(&result.call);
        if self.has_tools {
            return vec![Block::ToolResult { tool_use_id, content, status: is_marked.then_some("error") }];
        }
        content.insert(0, Block::Text(format!("[Result of call {tool_use_id}:]").into()));
        content
    }

    /// Claude refuses the dots and colons that other models on Bedrock put in their ids.
    fn id(self, call: &CallRef) -> Cow<'_, str> {
        let id = call.wire_id(&self.author.provider);
        if self.author.family == Family::Claude && id.contains(['.', ':']) { call.wire_id("") } else { id }
    }
}

/// Whether the message has reasoning that can go back to `author`.
pub(crate) fn has_reasoning(message: &Message, author: &Author) -> bool {
    message.parts().iter().any(|part| matches!(part, Part::Reasoning(text) if reasoning(text, author).is_some()))
}

/// Unsigned reasoning stays behind: no model needs it, and some refuse it.
fn reasoning<'a>(text: &'a Text, author: &Author) -> Option<Block<'a>> {
    let kept = |field| author.kept(text.opaque.as_ref(), field);
    let signed = kept("signature").map(|signature| Reasoning::ReasoningText { text: &text.text, signature });
    signed.or_else(|| kept("redacted").map(Reasoning::RedactedContent)).map(Block::ReasoningContent)
}

/// The API refuses blank text, although it writes some itself.
fn text_block(text: &str) -> Option<Block<'_>> {
    (!text.trim().is_empty()).then_some(Block::Text(text.into()))
}

fn close_document(blocks: &mut Vec<Block<'_>>) {
    let last_but_images = blocks.iter().rfind(|block| !matches!(block, Block::Image { .. }));
    if matches!(last_but_images, Some(Block::Document { .. })) {
        blocks.push(Block::Text(AFTER_DOCUMENT.into()));
    }
}
