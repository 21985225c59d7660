//! A conversation as the SDK's UI messages, and the pieces that its chunks share with those.

use art_agent::RunStatus;
use art_core::{Citation, Message, TraceId, journal::Suspension};
use serde_json::{Value, json};

use crate::{
    input::url_of,
    view::{Answer, Call, Conversation, Kind, Outcome, Part},
};

pub(super) fn of(conversation: &Conversation) -> Vec<Value> {
    let mut messages = Vec::new();
    for exchange in &conversation.exchanges {
        if let Some(question) = &exchange.question {
            messages.push(json!({"id": exchange.question_id(), "role": "user", "parts": user_parts(question)}));
        }
        let answer = &exchange.answer;
        let mut parts: Vec<_> = answer.kept_parts().filter_map(|(index, it)| part(answer, index, it)).collect();
        // A message needs a part, and an answer that failed at once has only its metadata.
        if parts.is_empty() && answer.ending.is_some() {
            parts.push(json!({"type": "step-start"}));
        }
        if !parts.is_empty() {
            let id = answer_id(&exchange.key);
            messages.push(json!({"id": id, "role": "assistant", "metadata": metadata(answer), "parts": parts}));
        }
    }
    messages
}

pub(super) fn answer_id(key: &TraceId) -> String {
    format!("{key}-answer")
}

pub(super) fn metadata(answer: &Answer) -> Value {
    match &answer.ending {
        Some(ending) => json!({"status": ending.status, "notice": ending.notice}),
        None => json!({"status": "running", "notice": null}),
    }
}

fn user_parts(question: &Message) -> Vec<Value> {
    let part = |part: &art_core::Part| match part {
        art_core::Part::Text(text) => Some(json!({"type": "text", "text": text.text})),
        art_core::Part::Image(media) | art_core::Part::Document(media) => {
            let mut file = json!({"type": "file", "mediaType": media.media_type, "url": url_of(media)});
            if let Some(name) = &media.name {
                file["filename"] = name.as_str().into();
            }
            Some(file)
        }
        _ => None,
    };
    question.parts().iter().filter_map(part).collect()
}

fn part(answer: &Answer, index: usize, part: &Part) -> Option<Value> {
    match &part.kind {
        Kind::Step => Some(json!({"type": "step-start"})),
        Kind::Text(text) if part.author.is_none() => {
            let kind = if text.is_thinking { "reasoning" } else { "text" };
            Some(json!({"type": kind, "text": text.text, "state": if text.is_done { "done" } else { "streaming" }}))
        }
        Kind::Call(call) => Some(tool_part(answer, part, call)),
        _ => data_part(answer, index, part),
    }
}

/// A part that is its own chunk: a source, or what the SDK has no part for. A child's text is among that.
pub(super) fn data_part(answer: &Answer, index: usize, part: &Part) -> Option<Value> {
    let agent = answer.child(part.author).map(|child| &child.name);
    let (kind, data) = match &part.kind {
        Kind::Child(child) => {
            let status = child.status.as_ref().map_or("running".to_owned(), RunStatus::to_string);
            ("data-agent", json!({"name": child.name, "status": status, "toolCallId": child.call, "parent": agent}))
        }
        Kind::Text(text) if text.is_done && !text.is_thinking => {
            ("data-agent-text", json!({"agent": agent, "text": text.text}))
        }
        Kind::Plan(plan) => ("data-plan", json!({"agent": agent, "title": plan["title"], "items": plan["items"]})),
        Kind::Handoff(to) => ("data-handoff", json!({"agent": agent, "to": to})),
        Kind::Source(page) => return Some(source_part(index, page)),
        _ => return None,
    };
    Some(json!({"type": kind, "id": format!("part-{index}"), "data": data}))
}

fn source_part(index: usize, page: &Citation) -> Value {
    let mut part = json!(page);
    part["type"] = "source-url".into();
    part["sourceId"] = format!("part-{index}").into();
    part
}

/// Names the child that has made a call.
pub(super) fn call_metadata(answer: &Answer, part: &Part) -> Option<Value> {
    Some(json!({"art": {"agent": answer.child(part.author)?.name}}))
}

/// All that the person is to see before they approve, besides the arguments.
pub(super) fn descriptor(wait: &Suspension) -> Value {
    json!({"reason": wait.request.reason, "preview": wait.request.preview, "expiresAt": wait.expires_at})
}

fn tool_part(answer: &Answer, part: &Part, call: &Call) -> Value {
    let mut shown = json!({"type": format!("tool-{}", call.name), "toolCallId": call.id, "input": call.input});
    shown["state"] = match (&call.outcome, call.approval(), &call.decision) {
        (Some(Outcome::Output(output)), ..) => {
            shown["output"] = output.clone();
            "output-available"
        }
        (Some(Outcome::Failed(why)), ..) => {
            shown["errorText"] = (*why).into();
            "output-error"
        }
        (Some(Outcome::Denied), ..) => "output-denied",
        (None, Some(_), None) => "approval-requested",
        (None, ..) => "input-available",
    }
    .into();
    if !call.is_for_client() {
        shown["providerExecuted"] = true.into();
    }
    if let Some(metadata) = call_metadata(answer, part) {
        shown["callProviderMetadata"] = metadata;
    }
    // The SDK allows an approval only in these states, and only with the matching answer.
    let approved = match (&call.outcome, &call.decision) {
        (None, None) => None,
        (Some(Outcome::Denied), _) => Some(false),
        (Some(_), Some(decision)) if decision.approved => Some(true),
        _ => return shown,
    };
    if let Some(wait) = call.approval() {
        shown["approval"] = json!({"id": wait.id, "descriptor": descriptor(wait)});
        if let Some(approved) = approved {
            shown["approval"]["approved"] = approved.into();
        }
    }
    shown
}
