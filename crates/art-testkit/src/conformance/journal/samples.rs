//! Records for the checks to store.

use std::ops::Range;

use art_core::{
    ApprovalRequest, Error, ErrorKind, FinishReason, Media, Message, Metadata, Notice, NoticeKind, Opaque, Part,
    ProviderConfig, Role, Text, ToolCall, ToolKind, ToolOutput, ToolSpec, Usage,
    journal::{
        AgentState, Aside, ChangedArguments, ChildSpending, Compaction, Decision, Dismissal, Entry, FailedSteps, Fork,
        FunctionSpending, InboxMessage, ItemChange, ItemStatus, Lane, ModelFailure, ModelReply, ModelRequest, Parent,
        Persona, Plan, PromptRef, Record, Resolution, RunEnd, RunStart, RunStatus, Signal, Steering, StepEnd, StepRef,
        StepStart, Substitute, Suspension, SuspensionKind, ThreadConfig, Timestamp, TodoItem, ToolEnd,
    },
};
use serde::Deserialize;
use serde_json::json;

pub(super) fn said(seq: u64, text: &str) -> Record {
    Record::new(seq, Message::user(text).into())
}

pub(super) fn numbered(range: Range<u64>) -> Vec<Record> {
    range.map(|seq| said(seq, &format!("message {seq}"))).collect()
}

/// Entries that hold JSON of this depth, each in another place.
pub(super) fn nested(depth: usize) -> [Entry; 3] {
    let value = (0..depth).fold(json!(0), |inner, _| json!([inner]));
    let finished = |output| Entry::ToolFinished(ToolEnd::new(ToolCall::new("dig", "{}").reference().clone(), output));
    [
        finished(ToolOutput::json(value.clone())),
        finished(ToolOutput::text("found").with_metadata("tree", value.clone())),
        Entry::StateSet(AgentState::new(value)),
    ]
}

pub(super) fn suspension() -> Suspension {
    let request = ApprovalRequest::new(ToolCall::new("shell", r#"{"command": "ls"}"#), "it starts a process");
    Suspension::new("wait-1", SuspensionKind::Approval, request)
}

/// A wait of the step `name`, beside which others can be open. Its id is that name too.
pub(super) fn step_wait(name: &str, kind: SuspensionKind) -> Suspension {
    let mut wait = Suspension::new(name, kind, suspension().request);
    wait.step = Some(StepRef::new("call-1".into(), name));
    wait.signal = (kind == SuspensionKind::Signal).then(|| name.into());
    wait
}

pub(super) fn child_start(parent: &str) -> RunStart {
    let mut start = RunStart::new("loop", ProviderConfig::new("provider", "model"));
    start.name = Some("billing".into());
    start.context = json!({"tenant": 7});
    start.credential = Some("tenant-7".into());
    start.parent = Some(Parent::new(parent.into(), "trace-0".into(), 4));
    start
}

/// One record of each kind, spread over the lanes.
pub(super) fn every_kind() -> Vec<Record> {
    let lanes = [Lane::Main, Lane::Planning, Lane::Step("step \"1\"".into()), Lane::Synthesis, Lane::Compaction];
    let entries = opening().into_iter().chain(exchange()).chain(closing()).chain(team()).chain(steps()).chain(inbox());
    let start = Timestamp::now().as_millis();
    let place = |(seq, entry): (u64, Entry)| {
        let mut record = Record::new(seq, entry);
        record.at = Timestamp::from_millis(start + seq);
        record.trace_id = (seq > 1).then(|| "trace-1".into());
        record.lane = lanes[seq as usize % lanes.len()].clone();
        record
    };
    (0..).zip(entries).map(place).collect()
}

fn opening() -> Vec<Entry> {
    let mut config = ThreadConfig::default();
    config.persona = Persona::named("Guide");
    let picture = Part::Image(Media::from_bytes("image/png", [0, 159, 255]));
    vec![
        Message::new(Role::User, [Part::text("nul \0, \"quotes\", \\ \r\n\u{2028} é 🦀"), picture]).into(),
        Entry::ConfigSet(config),
        // A store that parses JSON with doubles, or cannot tell `[]` from `{}`, changes these.
        Entry::StateSet(AgentState::new(json!({"big": u64::MAX, "sum": 0.1 + 0.2, "list": [], "map": {}, "no": null}))),
        Entry::RunStarted(RunStart::new("loop", ProviderConfig::new("provider", "model:8b"))),
        Entry::RunResumed,
        Entry::ToolsOffered([ToolSpec::new("add", "Adds.", json!({"type": "object"}))].into_iter().collect()),
    ]
}

fn exchange() -> Vec<Entry> {
    let call = ToolCall::new("add", "{\"cut\": ").with_provider_id("provider", "call_1");
    let thought = Text::new("Hm.").with_opaque(Opaque::new("provider", json!({"signature": "c2ln"})));
    let reply = Message::new(Role::Assistant, [Part::Reasoning(thought), Part::ToolCall(call.clone())]);
    let metadata = Metadata::new().with_usage(Usage::new(12, 3)).with_finish(FinishReason::ToolCalls);
    let mut prompt = PromptRef::default();
    prompt.spans.push((0, 0));
    vec![
        Entry::ModelRequested(ModelRequest::new(prompt)),
        Entry::Notice(Notice::new(NoticeKind::Retry, "trying again")),
        Entry::ModelFailed(ModelFailure::new(Error::new(ErrorKind::Overloaded, "busy").with_status(529))),
        Entry::ModelReplied(ModelReply::new(reply, metadata)),
        Entry::ToolStarted(call.reference().clone()),
        Entry::ToolFinished(ToolEnd::new(call.reference().clone(), ToolOutput::text("long ".repeat(220_000)))),
    ]
}

fn closing() -> Vec<Entry> {
    let mut plan = Plan::default();
    let mut item = TodoItem::default();
    item.id = "1".into();
    plan.items.push(item);
    vec![
        Entry::Suspended(suspension()),
        Entry::Resolved(Resolution::new(&suspension(), Decision::deny().with_reason("not now"))),
        Entry::Compacted(Compaction::new(Message::user("So far: nothing."), 3)),
        Entry::Planned(plan),
        Entry::ItemChanged(ItemChange::new("1", ItemStatus::Completed, Some("done".into()))),
        Entry::RunEnded(RunEnd::new(RunStatus::Success)),
    ]
}

/// What format 2 adds for agents and hooks.
fn team() -> Vec<Entry> {
    let mut delegate = ToolSpec::new("audit", "Audits.", json!({"type": "object"}));
    delegate.kind = ToolKind::Delegate;
    let mut left_out = Substitute::new(Message::user("(left out)"), Some(0));
    left_out.is_on_trial = true;
    let mut request = ModelRequest::new(PromptRef::default());
    request.changed_by_hook = true;
    let mut successor = RunStart::new("loop", ProviderConfig::new("provider", "other"));
    successor.name = Some("refunds".into());
    vec![
        Entry::RunStarted(child_start("parent")),
        Entry::ToolsOffered([delegate].into_iter().collect()),
        Entry::Substituted(left_out),
        Entry::ModelRequested(request),
        Entry::ArgumentsChanged(ChangedArguments::new("call-1".into(), "{\"cents\": 5}")),
        Entry::HandedOff(successor),
    ]
}

/// What format 2 adds for durable functions.
fn steps() -> Vec<Entry> {
    let step = |name| StepRef::new("call-1".into(), name);
    let mut spending = ChildSpending::new(step("review"));
    spending.usage = Usage::new(30, 4);
    spending.tool_calls = 2;
    let mut question = step_wait("sign-off", SuspensionKind::Question);
    question.answer_schema = Some(json!({"type": ["integer", "null"]}));
    question.child = Some("kinds/call-1/review".into());
    let mut timer = step_wait("nap", SuspensionKind::Timer);
    timer.expires_at = Some(Timestamp::from_millis(1));
    let mut end = RunEnd::new(RunStatus::Success);
    end.changed_by_hook = true;
    let signal = Signal::deserialize(json!({"name": "shipped", "value": {"parcels": []}})).expect("it is a signal");
    vec![
        Entry::StepStarted(StepStart::new(step("review"), question.child.clone())),
        Entry::ChildSpent(spending),
        Entry::FunctionSpent(FunctionSpending::new("call-1".into(), Usage::new(5, 1))),
        Entry::StepsFailed(FailedSteps::new("call-1".into(), vec!["fetch".into()], vec!["notify".into()])),
        Entry::Suspended(question.clone()),
        Entry::Suspended(timer.clone()),
        Entry::Suspended(step_wait("paid", SuspensionKind::Signal)),
        Entry::Suspended(Suspension::new("result", SuspensionKind::ToolResult, suspension().request)),
        Entry::RunSuspended,
        Entry::Signalled(signal),
        // An answer of `null` is not the lack of one.
        Entry::Resolved(Resolution::new(&question, Decision::answer(json!(null)))),
        Entry::Resolved(Resolution::timed_out(&timer)),
        Entry::StepFinished(StepEnd::new(step("review"), Ok(json!({"big": u64::MAX})))),
        Entry::StepFinished(StepEnd::new(step("pay"), Err(Error::new(ErrorKind::StepFailed, "declined")))),
        Entry::RunEnded(end),
    ]
}

/// What format 2 adds for hosts.
fn inbox() -> Vec<Entry> {
    let mut message = InboxMessage::new("key-1".into(), "billing", Message::user("And my parcel?"));
    message.options = json!({"context": {"tenant": 7}});
    vec![
        Entry::Received(message.clone()),
        Entry::Steered(Steering::new(message.id, message.message)),
        Entry::AnsweredAside(Aside::new("key-2".into(), "kinds/aside/7".into(), "Is it sent?")),
        Entry::Dismissed(Dismissal::new("key-3".into(), Error::new(ErrorKind::Blocked, "not allowed"))),
        Entry::StopRequested,
        Entry::RunLeft,
        Entry::LimitsChanged(json!({"max_iterations": 20})),
        Entry::Forked(Fork::new("original".into(), 7)),
    ]
}
