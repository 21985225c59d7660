//! An answer as the chunks of a UI message stream.

use art_agent::RunStatus;
use art_host::Handle;
use http::HeaderMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::{VERSION_HEADER, messages};
use crate::{
    sse::Frames,
    view::{Answer, Call, Kind, Outcome, Part, Protocol, Text},
};

const BROKE_OFF: &str = "\n\n[This reply broke off.]";
const DONE: &str = "data: [DONE]\n\n";

pub(super) struct Chunks {
    message_id: String,
    /// Version 6 has no chunk that takes anything back.
    can_reset: bool,
    /// Whether the client has the answer as it is where the stream joins it.
    is_continuing: bool,
    sent: Vec<Sent>,
}

/// What the client has of one part.
#[derive(Default)]
struct Sent {
    has_begun: bool,
    bytes: usize,
    input: Option<Value>,
    approval: Option<String>,
    is_done: bool,
}

/// A token's chunk, which is worth writing without a tree.
#[derive(Serialize)]
struct Delta<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    id: &'a str,
    delta: &'a str,
}

impl Chunks {
    pub(super) fn new(run: &Handle, headers: &HeaderMap) -> Self {
        let can_reset = headers.get(VERSION_HEADER).is_none_or(|version| version != "6");
        Self { message_id: messages::answer_id(run.id()), can_reset, is_continuing: false, sent: Vec::new() }
    }

    pub(super) fn continuing(self) -> Self {
        Self { is_continuing: true, ..self }
    }

    /// The parts that are discarded are all that the last step has.
    fn take_back(&mut self, answer: &Answer, discarded: &[usize], out: &mut Frames) {
        if self.can_reset {
            return out.push(json!({"type": "reset-step"}));
        }
        let mark = json!({"art": {"discarded": true}});
        for &index in discarded {
            match &answer.parts[index].kind {
                Kind::Text(text) if !self.sent[index].is_done => {
                    let [_, delta, end] = chunk_types(text);
                    out.push(Delta { kind: delta, id: &text.id, delta: BROKE_OFF });
                    out.push(json!({"type": end, "id": text.id, "providerMetadata": mark}));
                }
                Kind::Call(call) => out.push(json!({
                    "type": "tool-output-error", "toolCallId": call.id, "errorText": BROKE_OFF.trim(),
                    "providerExecuted": true, "providerMetadata": mark,
                })),
                _ => {}
            }
        }
        out.push(json!({"type": "start-step"}));
    }
}

impl Protocol for Chunks {
    fn begin(&mut self, out: &mut Frames) {
        let metadata = messages::metadata(&Answer::default());
        out.push(json!({"type": "start", "messageId": self.message_id, "messageMetadata": metadata}));
    }

    fn join(&mut self, answer: &mut Answer, _: &mut Frames) {
        if self.is_continuing {
            self.update(answer, &mut Frames::default());
        }
    }

    fn update(&mut self, answer: &mut Answer, out: &mut Frames) {
        let changed = answer.take_changes();
        self.sent.resize_with(answer.parts.len(), Sent::default);
        let was_sent = |index: &usize| answer.parts[*index].is_discarded && self.sent[*index].has_begun;
        let discarded: Vec<_> = changed.iter().copied().filter(was_sent).collect();
        if !discarded.is_empty() {
            self.take_back(answer, &discarded, out);
            for index in discarded {
                self.sent[index].has_begun = false;
            }
        }
        for index in changed {
            let part = &answer.parts[index];
            let sent = &mut self.sent[index];
            match &part.kind {
                _ if part.is_discarded => {}
                Kind::Step => {
                    if index > 0 {
                        out.push(json!({"type": "finish-step"}));
                    }
                    out.push(json!({"type": "start-step"}));
                }
                Kind::Text(text) if part.author.is_none() => sent.send_text(text, out),
                Kind::Call(call) => sent.send_call(answer, part, call, out),
                _ => {
                    if let Some(chunk) = messages::data_part(answer, index, part) {
                        out.push(chunk);
                    }
                }
            }
        }
    }

    fn end(&mut self, answer: &Answer, out: &mut Frames) {
        let Some(ending) = &answer.ending else { return };
        let reason = match ending.status {
            RunStatus::Success => "stop",
            RunStatus::Suspended => "tool-calls",
            RunStatus::Error => "error",
            _ => "other",
        };
        out.push(json!({"type": "finish-step"}));
        // A client reads nothing after an error.
        out.push(json!({"type": "finish", "finishReason": reason, "messageMetadata": messages::metadata(answer)}));
        if ending.status == RunStatus::Error {
            out.push(json!({"type": "error", "errorText": ending.notice}));
        }
        out.push_raw(DONE);
    }

    fn refuse(&mut self, why: &str, out: &mut Frames) {
        out.push(json!({"type": "message-metadata", "messageMetadata": {"status": "error", "notice": why}}));
        out.push(json!({"type": "error", "errorText": why}));
        out.push_raw(DONE);
    }
}

fn chunk_types(text: &Text) -> [&'static str; 3] {
    if text.is_thinking {
        ["reasoning-start", "reasoning-delta", "reasoning-end"]
    } else {
        ["text-start", "text-delta", "text-end"]
    }
}

impl Sent {
    fn send_text(&mut self, text: &Text, out: &mut Frames) {
        let [start, delta, end] = chunk_types(text);
        if !std::mem::replace(&mut self.has_begun, true) {
            out.push(json!({"type": start, "id": text.id}));
        }
        if self.bytes < text.text.len() {
            out.push(Delta { kind: delta, id: &text.id, delta: &text.text[self.bytes..] });
            self.bytes = text.text.len();
        }
        if text.is_done && !std::mem::replace(&mut self.is_done, true) {
            out.push(json!({"type": end, "id": text.id}));
        }
    }

    fn send_call(&mut self, answer: &Answer, part: &Part, call: &Call, out: &mut Frames) {
        let id = &call.id;
        let Some(input) = &call.input else {
            if !std::mem::replace(&mut self.has_begun, true) {
                out.push(json!({"type": "tool-input-start", "toolCallId": id, "toolName": call.name}));
            }
            out.push(
                json!({"type": "tool-input-delta", "toolCallId": id, "inputTextDelta": call.written[self.bytes..]}),
            );
            self.bytes = call.written.len();
            return;
        };
        let approval = call.approval().filter(|wait| self.approval.as_ref() != Some(&wait.id));
        // Whoever is asked again must see the arguments that count now.
        if self.input.is_none() || approval.is_some() && self.input.as_ref() != Some(input) {
            // Unless it is marked as the provider's, a client runs it.
            let mut chunk =
                json!({"type": "tool-input-available", "toolCallId": id, "toolName": call.name, "input": input});
            if !call.is_for_client() {
                chunk["providerExecuted"] = true.into();
            }
            if let Some(metadata) = messages::call_metadata(answer, part) {
                chunk["providerMetadata"] = metadata;
            }
            out.push(chunk);
            self.has_begun = true;
            self.input = Some(input.clone());
        }
        if call.is_waiting()
            && let Some(wait) = approval
        {
            let descriptor = messages::descriptor(wait);
            out.push(json!({"type": "tool-approval-request", "approvalId": wait.id, "toolCallId": id, "approvalDescriptor": descriptor}));
            self.approval = Some(wait.id.clone());
        }
        self.send_outcome(call, out);
    }

    fn send_outcome(&mut self, call: &Call, out: &mut Frames) {
        let was_done = std::mem::replace(&mut self.is_done, call.outcome.is_some());
        if was_done {
            return;
        }
        let id = &call.id;
        match &call.outcome {
            Some(Outcome::Output(output)) => {
                out.push(json!({"type": "tool-output-available", "toolCallId": id, "output": output, "providerExecuted": true}));
            }
            Some(Outcome::Failed(why)) => {
                out.push(
                    json!({"type": "tool-output-error", "toolCallId": id, "errorText": why, "providerExecuted": true}),
                );
            }
            Some(Outcome::Denied) => out.push(json!({"type": "tool-output-denied", "toolCallId": id})),
            None => {}
        }
    }
}
