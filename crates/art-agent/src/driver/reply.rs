//! Turns a collected reply into what the journal keeps: think blocks apart from text, and emptiness as a failure.

use art_core::{
    Error, ErrorKind, FinishReason, Message, Part, Reply, Role, Text,
    journal::{Lane, ModelFailure, ModelReply},
};

use crate::{pes, state::thinking_blocks, think::Split};

pub(super) fn judge(
    reply: Reply,
    split: Split,
    lane: &Lane,
    follows_tools: bool,
) -> Result<ModelReply, Box<ModelFailure>> {
    let Reply { mut message, metadata, .. } = reply;
    let has_text = !split.visible.is_empty();
    if !split.blocks.is_empty() {
        message = without_tags(&message, split);
    }
    if matches!(lane, Lane::Step(_)) {
        message = pes::with_written_calls(message);
    }
    let (kind, why) = match &metadata.finish {
        _ if has_text || message.tool_calls().next().is_some() => return Ok(ModelReply::new(message, metadata)),
        Some(FinishReason::ContentFilter) => {
            (ErrorKind::ContentFilter, "the provider's filter withheld the reply".into())
        }
        Some(FinishReason::Refusal) => (ErrorKind::Refusal, "the model refused to reply".into()),
        Some(FinishReason::Length) => {
            (ErrorKind::TokenLimit, "the reply reached the token cap before any text; raise max_tokens".into())
        }
        Some(FinishReason::Paused) => return Ok(ModelReply::new(message, metadata)),
        // Such as a call that the provider could not parse: not an end that the model chose.
        Some(FinishReason::Other(word)) => (ErrorKind::EmptyReply, format!("the model's reply was empty ({word})")),
        _ if follows_tools => return Ok(ModelReply::new(message, metadata)),
        _ => (ErrorKind::EmptyReply, "the model's reply was empty".to_owned()),
    };
    let mut failure = ModelFailure::new(Error::new(kind, why));
    (failure.usage, failure.thinking) = (metadata.usage, thinking_blocks(&message).collect());
    Err(Box::new(failure))
}

/// The hidden blocks and then the visible text take the place of the first text part.
fn without_tags(message: &Message, Split { visible, blocks }: Split) -> Message {
    let mut text = Text::new(visible);
    text.opaque = message.parts().iter().rev().find_map(|part| match part {
        Part::Text(text) => text.opaque.clone(),
        _ => None,
    });
    let hidden = blocks.into_iter().filter(|(_, block)| !block.is_empty()).filter_map(|(tag, block)| {
        if tag.is_thought { Some(Part::Reasoning(Text::new(block))) } else { pes::ui_metadata_part(&block) }
    });
    let mut replacement: Vec<_> = hidden.collect();
    replacement.extend((!text.text.is_empty() || text.opaque.is_some()).then_some(Part::Text(text)));
    let parts = message.parts().iter().flat_map(|part| match part {
        Part::Text(_) => std::mem::take(&mut replacement),
        other => vec![other.clone()],
    });
    Message::new(Role::Assistant, parts)
}
