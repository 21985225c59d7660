//! Measuring and shortening text for prompts.

use std::borrow::Cow;

use art_core::{Message, Part, ToolSet};

/// Roughly true of English and code on current tokenizers.
pub(crate) const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_MESSAGE: usize = 4;
const TOKENS_PER_ATTACHMENT: usize = 1_500;

pub(crate) fn estimate_tokens(message: &Message) -> u64 {
    let bytes = message.parts().iter().map(|part| match part {
        Part::Text(text) | Part::Reasoning(text) => text.text.len(),
        Part::ToolCall(call) => call.name().len() + call.arguments().len(),
        Part::ToolResult(result) => result.content.len(),
        Part::Image(_) | Part::Document(_) => TOKENS_PER_ATTACHMENT * BYTES_PER_TOKEN,
        _ => 0,
    });
    (bytes.sum::<usize>().div_ceil(BYTES_PER_TOKEN) + TOKENS_PER_MESSAGE) as u64
}

pub(crate) fn estimate_tool_tokens(tools: &ToolSet) -> u64 {
    let bytes = tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len());
    bytes.sum::<usize>().div_ceil(BYTES_PER_TOKEN) as u64
}

/// At most `most` characters of `text`, with a note if that is not all.
pub(crate) fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        None => text.into(),
        Some((end, _)) => format!("{} [cut: {most} of {} characters]", &text[..end], text.chars().count()).into(),
    }
}
