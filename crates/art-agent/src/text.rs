//! Measuring and shortening text for prompts.

use std::borrow::Cow;

use art_core::{Message, Part, ToolContent, ToolOutput, ToolSet, journal::ModelReply};

/// Roughly true of English and code on current tokenizers.
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_MESSAGE: usize = 4;
const TOKENS_PER_ATTACHMENT: usize = 1_500;
const MOST_OUTPUT_CHARS: usize = 50_000;

pub(crate) fn tokens_in(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

pub(crate) fn bytes_of(tokens: u64) -> usize {
    usize::try_from(tokens).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN)
}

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

/// The size of the prompt that led to `reply`, with what the provider's own tools have added to it.
pub(crate) fn prompt_tokens(reply: &ModelReply, estimate: u64) -> u64 {
    let reported = reply.metadata.usage.input_tokens.unwrap_or(estimate);
    if reply.metadata.provider_tool_calls.is_none() {
        return reported;
    }
    // The provider has read the prompt once more for each call, and counted it each time.
    let found = reply.message.parts().iter().filter_map(|part| match part {
        Part::Opaque(opaque) => opaque.data_for(opaque.provider()).map(|data| tokens_in(&data.to_string())),
        _ => None,
    });
    reported.min(estimate.saturating_add(found.sum()))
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

/// The largest size to which texts of these sizes can be cut so that together they fit in `room`.
pub(crate) fn fair_share(sizes: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Bounds an output that has passed no executor: a child's answer, or a result that the caller brought.
pub(crate) fn clip_output(output: ToolOutput) -> ToolOutput {
    clip_output_to(output, MOST_OUTPUT_CHARS)
}

pub(crate) fn clip_output_to(output: ToolOutput, most: usize) -> ToolOutput {
    rewrite_output(output, |text| (text.chars().count() > most).then(|| clip(text, most).into_owned()))
}

/// Changes the text of a success or an error, if `change` gives another.
pub(crate) fn rewrite_output(mut output: ToolOutput, change: impl FnOnce(&str) -> Option<String>) -> ToolOutput {
    let changed = match &output.content {
        ToolContent::Error(reason) => change(reason).map(ToolContent::Error),
        _ if output.is_success() => change(&output.render()).map(ToolContent::Text),
        _ => None,
    };
    if let Some(content) = changed {
        output.content = content;
    }
    output
}
