//! An answer as AG-UI's events. No event takes anything back, so a snapshot of all messages does that.

use art_agent::RunStatus;
use art_core::journal::SuspensionKind;
use axum::response::Response;
use serde_json::{Value, json};

use super::{
    messages::{self, with_author},
    request::RunInput,
};
use crate::{
    chat::{MessageKey, Question},
    limits::Slot,
    sse::{self, Frames},
    view::{Answer, Call, Child, Exchange, Kind, Part, Protocol, Text},
};

pub(super) struct AgUiEvents {
    thread_id: String,
    run_id: String,
    question_id: String,
    /// The messages that stand before and after the answer.
    before: Vec<Value>,
    after: Vec<Value>,
    sent: Vec<Sent>,
}

/// What the client has of one part.
#[derive(Default)]
struct Sent {
    /// Whether it has had a start event in this run, and no end event.
    is_open: bool,
    bytes: usize,
    has_input: bool,
    is_done: bool,
}

impl AgUiEvents {
    pub(super) fn new(input: &RunInput, before: Vec<Value>, after: Vec<Value>) -> Self {
        let thread_id = input.thread_id.clone();
        let run_id = input.run_id.clone();
        Self { thread_id, run_id, question_id: String::new(), before, after, sent: Vec::new() }
    }

    pub(super) fn asking(mut self, question: &Question) -> Self {
        self.question_id = MessageKey::client_id(&question.key.0).to_owned();
        self.before.push(messages::of_question(&self.question_id, &question.message));
        self
    }

    pub(super) fn asked(mut self, exchange: &Exchange) -> Self {
        self.question_id = exchange.question_id().to_owned();
        self.before
            .extend(exchange.question.as_ref().map(|question| messages::of_question(&self.question_id, question)));
        self
    }

    /// The whole response for a thread that has had no run.
    pub(super) fn without_a_run(mut self, slot: Slot) -> Response {
        let mut out = Frames::default();
        self.begin(&mut out);
        self.send_snapshot(&Answer::default(), &mut out);
        self.finish(json!({"type": "success"}), &mut out);
        sse::response(futures_util::stream::iter(out.into_bytes().map(Ok)), slot)
    }

    fn finish(&self, outcome: Value, out: &mut Frames) {
        out.push(json!({"type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id, "outcome": outcome}));
    }

    fn send_snapshot(&mut self, answer: &Answer, out: &mut Frames) {
        self.sent.resize_with(answer.parts.len(), Sent::default);
        let mut own = messages::of_answer(&self.question_id, answer);
        for (part, sent) in answer.parts.iter().zip(&mut self.sent) {
            let was_sent = sent.bytes > 0;
            match &part.kind {
                Kind::Text(text) => {
                    // A client keeps reasoning that a snapshot leaves out.
                    if part.is_discarded && text.is_thinking && was_sent {
                        own.push(with_author(json!({"id": text.id, "role": "reasoning", "content": ""}), answer, part));
                    }
                    sent.close(answer, part, out);
                    sent.bytes = if part.is_discarded { 0 } else { text.text.len() };
                }
                Kind::Call(call) => {
                    sent.close(answer, part, out);
                    *sent =
                        Sent { has_input: call.input.is_some(), is_done: call.outcome.is_some(), ..Sent::default() };
                }
                Kind::Child(child) if !sent.is_open => sent.is_done = has_ended(child),
                _ => {}
            }
        }
        let all: Vec<_> = self.before.iter().chain(&own).chain(&self.after).collect();
        out.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": all}));
    }

    /// A sub-agent is announced in each run, after its parent and before anything that it says.
    fn open_child(&mut self, answer: &Answer, index: Option<usize>, out: &mut Frames) {
        let (Some(index), Some(child)) = (index, answer.child(index)) else { return };
        if self.sent[index].is_open || self.sent[index].is_done {
            return;
        }
        let parent = answer.parts[index].author;
        self.open_child(answer, parent, out);
        let mut event = json!({"type": "SUBAGENT_STARTED", "subagentRunId": child.thread, "name": child.name});
        if answer.calls().any(|call| call.id == child.call.as_str()) {
            event["parentToolCallId"] = child.call.as_str().into();
        }
        if let Some(parent) = answer.child(parent.filter(|&parent| self.sent[parent].is_open)) {
            event["parentSubagentRunId"] = parent.thread.as_str().into();
        }
        out.push(event);
        self.sent[index].is_open = true;
    }

    fn close_child(&mut self, answer: &Answer, index: usize, out: &mut Frames) {
        let Some(child) = answer.child(Some(index)).filter(|_| self.sent[index].is_open) else { return };
        let finished =
            |outcome| json!({"type": "SUBAGENT_FINISHED", "subagentRunId": child.thread, "outcome": {"type": outcome}});
        out.push(match child.status {
            Some(RunStatus::Success) => finished("success"),
            None | Some(RunStatus::Suspended) => finished("suspended"),
            Some(status) => {
                json!({"type": "SUBAGENT_ERROR", "subagentRunId": child.thread, "message": "It did not finish.", "code": status})
            }
        });
        self.sent[index] = Sent { is_done: true, ..Sent::default() };
    }
}

fn has_ended(child: &Child) -> bool {
    child.status.is_some_and(|status| status != RunStatus::Suspended)
}

impl Protocol for AgUiEvents {
    fn begin(&mut self, out: &mut Frames) {
        out.push(
            json!({"type": "RUN_STARTED", "threadId": self.thread_id, "runId": self.run_id, "protocolVersion": "1.0"}),
        );
    }

    fn join(&mut self, answer: &mut Answer, out: &mut Frames) {
        self.send_snapshot(answer, out);
    }

    fn update(&mut self, answer: &mut Answer, out: &mut Frames) {
        let changed = answer.take_changes();
        self.sent.resize_with(answer.parts.len(), Sent::default);
        let was_sent = |sent: &Sent| sent.is_open || sent.bytes > 0;
        if changed.iter().any(|&index| answer.parts[index].is_discarded && was_sent(&self.sent[index])) {
            self.send_snapshot(answer, out);
        }
        // A call's result follows all that its sub-agent has said.
        let kept = || changed.iter().map(|&index| (index, &answer.parts[index])).filter(|(_, part)| !part.is_discarded);
        for (index, part) in kept() {
            self.open_child(answer, part.author, out);
            match &part.kind {
                Kind::Text(text) => self.sent[index].send_text(answer, part, text, out),
                Kind::Call(call) if !call.is_question() => self.sent[index].send_call(answer, part, call, out),
                Kind::Child(_) => self.open_child(answer, Some(index), out),
                _ => {
                    let Some((kind, content)) = messages::activity(part) else { continue };
                    let id = messages::activity_id(&self.question_id, index);
                    let event =
                        json!({"type": "ACTIVITY_SNAPSHOT", "messageId": id, "activityType": kind, "content": content});
                    out.push(with_author(event, answer, part));
                }
            }
        }
        for (index, part) in kept().rev() {
            match &part.kind {
                Kind::Child(child) if has_ended(child) => self.close_child(answer, index, out),
                Kind::Call(call) if !call.is_question() => self.sent[index].send_result(answer, part, call, out),
                _ => {}
            }
        }
    }

    fn end(&mut self, answer: &Answer, out: &mut Frames) {
        let Some(ending) = &answer.ending else { return };
        for (index, part) in answer.parts.iter().enumerate().rev() {
            self.close_child(answer, index, out);
            self.sent[index].close(answer, part, out);
        }
        let interrupts: Vec<_> = answer.kept_parts().filter_map(|(_, part)| interrupt(answer, part)).collect();
        let pending = answer.calls().filter(|call| call.is_for_client());
        let pending: Vec<_> = pending.map(|call| &call.id).collect();
        match ending.status {
            RunStatus::Suspended if !interrupts.is_empty() => {
                self.finish(json!({"type": "interrupt", "interrupts": interrupts}), out)
            }
            RunStatus::Suspended if !pending.is_empty() => {
                self.finish(json!({"type": "success", "pendingToolCallIds": pending}), out)
            }
            // Until a time or a signal. The client has nothing to answer, and nothing has succeeded yet.
            RunStatus::Suspended => {
                out.push(json!({"type": "CUSTOM", "name": "art.suspended", "value": {}}));
                self.finish(json!({"type": "success"}), out);
            }
            RunStatus::Success => self.finish(json!({"type": "success"}), out),
            RunStatus::Cancelled => self.finish(json!({"type": "cancelled"}), out),
            status => out.push(json!({"type": "RUN_ERROR", "message": ending.notice, "code": status})),
        }
    }

    fn refuse(&mut self, why: &str, out: &mut Frames) {
        out.push(json!({"type": "RUN_ERROR", "message": why, "code": "refused"}));
    }
}

fn interrupt(answer: &Answer, part: &Part) -> Option<Value> {
    let Kind::Call(call) = &part.kind else { return None };
    let wait = call.wait.as_ref().filter(|wait| call.is_waiting() && wait.kind != SuspensionKind::ToolResult)?;
    let yes_or_no = || {
        let fields = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
        json!({"type": "object", "properties": fields, "required": ["approved"]})
    };
    let mut interrupt = json!({
        "id": wait.id,
        "reason": match (call.is_question(), &wait.answer_schema) {
            (false, _) => "tool_call",
            (true, None) => "confirmation",
            (true, Some(_)) => "input_required",
        },
        "message": wait.request.reason,
        "responseSchema": wait.answer_schema.clone().filter(Value::is_object).unwrap_or_else(yes_or_no),
        "metadata": {"preview": wait.request.preview},
    });
    if !call.is_question() {
        interrupt["toolCallId"] = call.id.as_str().into();
    }
    let deadline =
        wait.expires_at.and_then(|at| jiff::Timestamp::from_millisecond(at.as_millis().try_into().ok()?).ok());
    if let Some(deadline) = deadline {
        interrupt["expiresAt"] = deadline.to_string().into();
    }
    Some(with_author(interrupt, answer, part))
}

impl Sent {
    fn close(&mut self, answer: &Answer, part: &Part, out: &mut Frames) {
        let ends = match &part.kind {
            _ if !self.is_open => return,
            Kind::Text(text) if text.is_thinking => {
                ["REASONING_MESSAGE_END", "REASONING_END"].map(|end| json!({"type": end, "messageId": text.id})).into()
            }
            Kind::Text(text) => vec![json!({"type": "TEXT_MESSAGE_END", "messageId": text.id})],
            Kind::Call(call) => vec![json!({"type": "TOOL_CALL_END", "toolCallId": call.id})],
            _ => return,
        };
        for end in ends {
            out.push(with_author(end, answer, part));
        }
        self.is_open = false;
    }

    fn send_text(&mut self, answer: &Answer, part: &Part, text: &Text, out: &mut Frames) {
        let mut send = |event| out.push(with_author(event, answer, part));
        if self.bytes < text.text.len() {
            match (std::mem::replace(&mut self.is_open, true), text.is_thinking) {
                (true, _) => {}
                (false, true) => {
                    send(json!({"type": "REASONING_START", "messageId": text.id}));
                    send(json!({"type": "REASONING_MESSAGE_START", "messageId": text.id, "role": "reasoning"}));
                }
                (false, false) => {
                    send(json!({"type": "TEXT_MESSAGE_START", "messageId": text.id, "role": "assistant"}))
                }
            }
            let kind = if text.is_thinking { "REASONING_MESSAGE_CONTENT" } else { "TEXT_MESSAGE_CONTENT" };
            send(json!({"type": kind, "messageId": text.id, "delta": text.text[self.bytes..]}));
            self.bytes = text.text.len();
        }
        if text.is_done {
            self.close(answer, part, out);
        }
    }

    fn send_call(&mut self, answer: &Answer, part: &Part, call: &Call, out: &mut Frames) {
        if self.has_input {
            return;
        }
        let Some(input) = &call.input else { return self.send_arguments(answer, part, call, &call.written, out) };
        // A client that is sent a call again replaces its arguments, as when they were mended.
        if serde_json::from_str::<Value>(&call.written[..self.bytes]).ok().as_ref() != Some(input) {
            self.close(answer, part, out);
            self.bytes = 0;
            self.send_arguments(answer, part, call, &input.to_string(), out);
        }
        self.close(answer, part, out);
        self.has_input = true;
    }

    fn send_arguments(&mut self, answer: &Answer, part: &Part, call: &Call, arguments: &str, out: &mut Frames) {
        if !std::mem::replace(&mut self.is_open, true) {
            let start = json!({"type": "TOOL_CALL_START", "toolCallId": call.id, "toolCallName": call.name, "parentMessageId": call.reply});
            out.push(with_author(start, answer, part));
        }
        if self.bytes < arguments.len() {
            let more = json!({"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": arguments[self.bytes..]});
            out.push(with_author(more, answer, part));
            self.bytes = arguments.len();
        }
    }

    fn send_result(&mut self, answer: &Answer, part: &Part, call: &Call, out: &mut Frames) {
        let was_done = std::mem::replace(&mut self.is_done, call.outcome.is_some());
        if !was_done && let Some(content) = messages::result_of(call) {
            let id = messages::result_id(&call.id);
            let result =
                json!({"type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call.id, "content": content});
            out.push(with_author(result, answer, part));
        }
    }
}
