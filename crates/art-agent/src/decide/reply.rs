//! Turns a collected reply into what the journal keeps: think blocks apart from text, and a useless reply as a failure.

use art_core::{
    Error, ErrorKind, FinishReason, Message, Part, Reply, Role, Text,
    journal::{Lane, ModelFailure, ModelReply},
};

use super::{LaneSettings, Strategy, shortfall};
use crate::{
    state::{Exchange, Last, thinking_blocks},
    think::Split,
};

pub(crate) fn judge(
    reply: Reply,
    split: Split,
    strategy: &dyn Strategy,
    lane_settings: LaneSettings,
    lane: &Lane,
    exchange: &Exchange,
) -> Result<ModelReply, Box<ModelFailure>> {
    let Reply { mut message, metadata, .. } = reply;
    let has_text = !split.visible.is_empty();
    if !split.blocks.is_empty() {
        message = without_tags(&message, split, lane_settings);
    }
    message = strategy.read_reply(lane, message);
    // The calls of a reply that did not end well stay, so that the model can be told why they did not run.
    if matches!(metadata.finish, Some(FinishReason::ContentFilter | FinishReason::Refusal)) {
        let parts = message.parts().iter().filter(|part| !matches!(part, Part::ToolCall(_)));
        message = Message::new(Role::Assistant, parts.cloned());
    }
    let has_calls = message.tool_calls().next().is_some();
    let error = if has_calls { None } else { fault(metadata.finish.as_ref(), has_text, exchange) };
    let Some(error) = error else {
        return Ok(ModelReply::new(message, metadata));
    };
    let mut failure = ModelFailure::new(error);
    failure.usage = metadata.usage;
    failure.thinking = thinking_blocks(&message).collect();
    Err(Box::new(failure))
}

/// What is wrong with a reply that has no calls.
fn fault(finish: Option<&FinishReason>, has_text: bool, exchange: &Exchange) -> Option<Error> {
    let progress = &exchange.progress;
    let may_be_empty = matches!(progress.last, Last::ToolResult) || progress.was_asked_for_answer;
    let (kind, why) = match finish {
        // Such as a call that the provider could not parse. What a second try leaves unfinished is kept, as partial.
        Some(FinishReason::Other(_)) if has_text && progress.failures.is_empty() => {
            (ErrorKind::InvalidOutput, shortfall(finish)?)
        }
        _ if has_text => return None,
        Some(FinishReason::ContentFilter) => {
            (ErrorKind::ContentFilter, "the provider's filter withheld the reply".into())
        }
        Some(FinishReason::Refusal) => (ErrorKind::Refusal, "the model refused to reply".into()),
        Some(FinishReason::Length) => {
            (ErrorKind::TokenLimit, "the reply reached the token cap before any text; raise max_tokens".into())
        }
        Some(FinishReason::Paused) => return None,
        Some(FinishReason::Other(word)) => (ErrorKind::EmptyReply, format!("the model's reply was empty ({word})")),
        _ if may_be_empty => return None,
        _ => (ErrorKind::EmptyReply, "the model's reply was empty".to_owned()),
    };
    Some(Error::new(kind, why))
}

/// The hidden blocks and then the visible text take the place of the first text part.
fn without_tags(message: &Message, Split { visible, blocks }: Split, lane_settings: LaneSettings) -> Message {
    let mut text = Text::new(visible);
    text.opaque = message.parts().iter().rev().find_map(|part| match part {
        Part::Text(text) => text.opaque.clone(),
        _ => None,
    });
    let hidden = blocks.into_iter().filter(|(_, block)| !block.is_empty()).filter_map(|(tag, block)| {
        if tag.is_thought { Some(Part::Reasoning(Text::new(block))) } else { lane_settings.ui_metadata?(&block) }
    });
    let mut replacement: Vec<_> = hidden.collect();
    if !text.text.is_empty() || text.opaque.is_some() {
        replacement.push(Part::Text(text));
    }
    let parts = message.parts().iter().flat_map(|part| match part {
        Part::Text(_) => std::mem::take(&mut replacement),
        other => vec![other.clone()],
    });
    Message::new(Role::Assistant, parts)
}
