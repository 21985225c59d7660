//! A conversation as AG-UI's messages.

use art_core::{MediaSource, Message};
use serde_json::{Value, json};

use crate::{
    input::url_of,
    view::{Answer, Call, Exchange, Kind, Outcome, Part},
};

pub(super) fn of(exchanges: &[Exchange]) -> Vec<Value> {
    let mut messages = Vec::new();
    for exchange in exchanges {
        messages.extend(exchange.question.as_ref().map(|question| of_question(exchange.question_id(), question)));
        messages.extend(of_answer(exchange.question_id(), &exchange.answer));
    }
    messages
}

pub(super) fn of_question(id: &str, question: &Message) -> Value {
    let part = |part: &art_core::Part| {
        let (kind, media) = match part {
            art_core::Part::Text(text) => return Some(json!({"type": "text", "text": text.text})),
            art_core::Part::Image(media) => ("image", media),
            art_core::Part::Document(media) => ("document", media),
            _ => return None,
        };
        let source = match &media.source {
            MediaSource::Base64(data) => json!({"type": "data", "value": data, "mimeType": media.media_type}),
            _ => json!({"type": "url", "value": url_of(media), "mimeType": media.media_type}),
        };
        Some(json!({"type": kind, "source": source, "metadata": {"filename": media.name}}))
    };
    let content: Value = match question.parts() {
        [art_core::Part::Text(only)] => only.text.as_str().into(),
        parts => parts.iter().filter_map(part).collect(),
    };
    json!({"id": id, "role": "user", "content": content})
}

/// Without the call that is still being written.
pub(super) fn of_answer(question_id: &str, answer: &Answer) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for (index, part) in answer.kept_parts() {
        let with_author = |message| with_author(message, answer, part);
        match &part.kind {
            Kind::Text(text) if text.is_thinking => {
                messages.push(with_author(json!({"id": text.id, "role": "reasoning", "content": text.text})));
            }
            Kind::Text(text) => reply_in(&mut messages, &text.id, with_author)["content"] = text.text.as_str().into(),
            Kind::Call(call) if !call.is_question() => {
                let Some(input) = &call.input else { continue };
                let function = json!({"name": call.name, "arguments": input.to_string()});
                let made = json!({"id": call.id, "type": "function", "function": function});
                match &mut reply_in(&mut messages, &call.reply, with_author)["toolCalls"] {
                    Value::Array(calls) => calls.push(made),
                    none => *none = json!([made]),
                }
                let result = |content| json!({"id": result_id(&call.id), "role": "tool", "toolCallId": call.id, "content": content});
                messages.extend(result_of(call).map(result).map(with_author));
            }
            _ => messages.extend(activity(part).map(|(kind, content)| {
                let id = activity_id(question_id, index);
                with_author(json!({"id": id, "role": "activity", "activityType": kind, "content": content}))
            })),
        }
    }
    messages
}

fn reply_in<'a>(messages: &'a mut Vec<Value>, id: &str, with_author: impl Fn(Value) -> Value) -> &'a mut Value {
    let index = messages.iter().rposition(|message| message["id"] == id).unwrap_or_else(|| {
        messages.push(with_author(json!({"id": id, "role": "assistant"})));
        messages.len() - 1
    });
    &mut messages[index]
}

/// Marks a message or an event as the sub-agent's that `part` is from.
pub(super) fn with_author(mut value: Value, answer: &Answer, part: &Part) -> Value {
    if let Some(child) = answer.child(part.author) {
        value["subagentRunId"] = child.thread.as_str().into();
    }
    value
}

pub(super) fn activity(part: &Part) -> Option<(&'static str, Value)> {
    match &part.kind {
        Kind::Plan(plan) => Some(("plan", plan.clone())),
        Kind::Handoff(to) => Some(("handoff", json!({"to": to}))),
        Kind::Source(page) => Some(("source", json!(page))),
        _ => None,
    }
}

pub(super) fn activity_id(question_id: &str, index: usize) -> String {
    format!("{question_id}-activity-{index}")
}

pub(super) fn result_id(call: &str) -> String {
    format!("{call}-art-result")
}

pub(super) fn result_of(call: &Call) -> Option<String> {
    Some(match call.outcome.as_ref()? {
        Outcome::Output(Value::String(text)) => text.clone(),
        Outcome::Output(value) => value.to_string(),
        Outcome::Failed(why) => (*why).to_owned(),
        Outcome::Denied => "The call was denied.".to_owned(),
    })
}
