//! Pairs a stretch of records into steps: a request with its reply, a tool's start with its output.

use std::collections::HashMap;

use art_core::{
    CallId, CallRef, FinishReason, Message, Notice, Role, ToolContent,
    journal::{
        Entry, Lane, ModelFailure, ModelReply, Record, Resolution, RunEnd, RunStart, StepEnd, StepStart, Suspension,
        SuspensionKind, ToolEnd,
    },
};

use super::{
    parts, record_url,
    step::{Kind, RUNNING, Step, WAITING, millis_between},
};
use crate::{
    redact,
    text::{Excerpt, count, duration, gist, indented, json_name},
};

const EXCERPT_CHARS: usize = 8_000;
const SLEEP: &str = "Sleep";

/// What a later record refers to a step by.
#[derive(PartialEq)]
enum Key {
    Model(Lane),
    Tool(CallId),
    Wait(String),
}

struct Builder<'a> {
    thread_url: &'a str,
    steps: Vec<Step>,
    open: Vec<(Key, usize)>,
    arguments: HashMap<CallId, String>,
    run: Option<usize>,
}

/// The steps of `records`. An end whose start is not among them is a step of its own.
pub(super) fn of(records: &[Record], thread_url: &str) -> Vec<Step> {
    let mut builder = Builder { thread_url, steps: Vec::new(), open: Vec::new(), arguments: HashMap::new(), run: None };
    records.iter().for_each(|record| builder.add(record));
    builder.steps
}

impl Builder<'_> {
    fn add(&mut self, record: &Record) {
        match record.entry() {
            Entry::RunStarted(start) => self.run_started(record, start),
            Entry::RunResumed => {
                self.interrupt();
                self.push(record, Kind::Note, "Resumed");
            }
            // What an agent tells the model in its other lanes belongs to the prompts, and is shown there.
            Entry::Message(saved) if record.lane == Lane::Main => self.message(record, &saved.message),
            Entry::ModelRequested(_) => self.begin(Key::Model(record.lane.clone()), record, "Model").has_prompt = true,
            Entry::Notice(notice) => self.notice(record, notice),
            Entry::ModelReplied(reply) => self.replied(record, reply),
            Entry::ModelFailed(failure) => self.failed(record, failure),
            Entry::ToolStarted(call) => self.tool_started(record, call),
            Entry::ToolFinished(end) => self.tool_finished(record, end),
            Entry::Suspended(suspension) => self.suspended(record, suspension),
            Entry::Resolved(resolution) => self.resolved(record, resolution),
            Entry::Compacted(compaction) => self.note(record, "Compacted", &compaction.summary.text()),
            Entry::Planned(plan) => {
                let items = plan.items.iter().map(|item| format!("\n{}. {}", item.id, item.description));
                self.note(record, "Plan", format!("{}\n{}", plan.approach, items.collect::<String>()).trim());
            }
            Entry::RunEnded(end) => self.run_ended(record, end),
            Entry::RunSuspended => self.stop_open_work("suspended"),
            Entry::HandedOff(start) => self.note(record, "Handoff", &format!("To {}", who_runs(start))),
            Entry::StepStarted(StepStart { step, child: Some(child), .. }) => {
                let shown = self.push(record, Kind::Note, "Child");
                shown.gist = gist(&step.name);
                shown.child = Some(child.clone());
            }
            Entry::StepFinished(end) => self.step_finished(record, end),
            Entry::Signalled(signal) => self.note(record, "Signal", &format!("{}: {:#}", signal.name, signal.value)),
            Entry::Substituted(substitute) => self.note(record, "Replaced in prompts", &substitute.message.text()),
            Entry::ArgumentsChanged(change) => {
                self.arguments.insert(change.call.clone(), change.arguments.clone());
                self.note(record, "Arguments changed", &indented(&change.arguments));
            }
            Entry::Received(received) => self.note(record, "Inbox", &received.message.text()),
            Entry::Steered(steering) => self.note(record, "Given to the run", &steering.message.text()),
            Entry::AnsweredAside(aside) => {
                self.note(record, "Answered aside", aside.answer.as_deref().unwrap_or("There was no answer."));
            }
            Entry::Dismissed(dismissal) => self.note(record, "Left the inbox", dismissal.error.message()),
            Entry::StopRequested => self.note(record, "Stop", "Somebody asked for the run to be cancelled."),
            Entry::RunLeft => self.note(record, "Left", "Its host has shut down."),
            Entry::Forked(fork) => self.note(record, "Fork", &format!("From thread {}", fork.from)),
            Entry::Skipped => self.note(record, "Unknown", "A record of a later release."),
            _ => {}
        }
    }

    fn push(&mut self, record: &Record, kind: Kind, title: &str) -> &mut Step {
        self.steps.push_mut(Step::new(record, kind, title))
    }

    fn begin(&mut self, key: Key, record: &Record, title: &str) -> &mut Step {
        if let Some(earlier) = self.take(&key) {
            self.steps[earlier].state = Some("interrupted".into());
        }
        let (kind, state) = match key {
            Key::Model(_) => (Kind::Model, RUNNING),
            Key::Tool(_) => (Kind::Tool, RUNNING),
            Key::Wait(_) => (Kind::Wait, WAITING),
        };
        self.open.push((key, self.steps.len()));
        let step = self.push(record, kind, title);
        step.state = Some(state.into());
        step
    }

    fn take(&mut self, key: &Key) -> Option<usize> {
        let position = self.open.iter().position(|(open, _)| open == key)?;
        Some(self.open.remove(position).1)
    }

    fn end(&mut self, key: &Key, record: &Record, kind: Kind, title: &str) -> &mut Step {
        let Some(index) = self.take(key) else { return self.push(record, kind, title) };
        let step = &mut self.steps[index];
        (step.state, step.end_seq) = (None, Some(record.seq));
        step.duration_ms = Some(millis_between(step.at, record.at));
        step
    }

    /// The calls and tools that are still open will never end. A wait outlives its process.
    fn interrupt(&mut self) {
        self.stop_open_work("interrupted");
    }

    fn stop_open_work(&mut self, state: &str) {
        for (_, index) in self.open.extract_if(.., |(key, _)| !matches!(key, Key::Wait(_))) {
            self.steps[index].state = Some(state.into());
        }
    }

    fn excerpt(&self, record: &Record, label: &str, text: &str) -> Excerpt {
        Excerpt::new(label, text, EXCERPT_CHARS).linked_to(&record_url(self.thread_url, record.seq))
    }

    fn note(&mut self, record: &Record, title: &str, text: &str) {
        let excerpt = self.excerpt(record, "", text);
        let step = self.push(record, Kind::Note, title);
        (step.gist, step.excerpts) = (gist(text), vec![excerpt]);
    }

    fn run_started(&mut self, record: &Record, start: &RunStart) {
        self.interrupt();
        self.run = Some(self.steps.len());
        let step = self.push(record, Kind::Run, "Run");
        step.gist = gist(&who_runs(start));
        step.note("Trace", record.trace_id.as_ref().map(ToString::to_string));
        step.note("User", start.user_id.clone());
        step.note("Session", start.session_id.clone());
    }

    fn run_ended(&mut self, record: &Record, end: &RunEnd) {
        self.interrupt();
        for (_, unanswered) in self.open.drain(..) {
            self.steps[unanswered].state = Some("unanswered".into());
        }
        let took = self.run.take().map(|run| millis_between(self.steps[run].at, record.at));
        let error = end.error.as_ref().map(ToString::to_string);
        let texts = [("Error", &error), ("Reason", &end.reason), ("Answer", &end.response)];
        let excerpts = texts.iter().filter_map(|(label, text)| Some(self.excerpt(record, label, text.as_ref()?)));
        let excerpts: Vec<_> = excerpts.collect();
        let step = self.push(record, Kind::End, "End");
        step.gist = excerpts.first().map(|first| gist(&first.text)).unwrap_or_default();
        (step.state, step.duration_ms) = (Some(end.status.to_string()), took);
        (step.usage, step.excerpts) = (end.usage.clone(), excerpts);
    }

    fn message(&mut self, record: &Record, message: &Message) {
        let title = match message.role() {
            Role::System => "System",
            Role::User => "User",
            Role::Assistant => "Assistant",
            _ => "Message",
        };
        let excerpts = parts::excerpts(message, EXCERPT_CHARS, &record_url(self.thread_url, record.seq));
        let step = self.push(record, Kind::Message, title);
        (step.gist, step.excerpts) = (gist(&message.text()), excerpts);
    }

    fn notice(&mut self, record: &Record, notice: &Notice) {
        let call = Key::Model(record.lane.clone());
        let shown = Notice::new(notice.kind, redact::text(&notice.message));
        match self.open.iter().find(|(key, _)| *key == call) {
            Some((_, index)) => self.steps[*index].notices.push(shown),
            None => {
                let step = self.push(record, Kind::Note, "Notice");
                (step.gist, step.notices) = (gist(&notice.message), vec![shown]);
            }
        }
    }

    fn replied(&mut self, record: &Record, ModelReply { message, metadata, .. }: &ModelReply) {
        self.arguments.extend(message.tool_calls().map(|call| (call.id().clone(), call.arguments().to_owned())));
        let excerpts = parts::excerpts(message, EXCERPT_CHARS, &record_url(self.thread_url, record.seq));
        let called: Vec<_> = message.tool_calls().map(|call| call.name()).collect();
        let step = self.end(&Key::Model(record.lane.clone()), record, Kind::Model, "Model");
        step.gist = match message.text() {
            text if text.trim().is_empty() && !called.is_empty() => gist(&format!("Calls {}", called.join(", "))),
            text => gist(&text),
        };
        (step.usage, step.excerpts) = (metadata.usage.clone(), excerpts);
        step.duration_ms = step.duration_ms.or(metadata.generation_ms);
        step.note("Served by", metadata.served_by.clone());
        step.note("First token", metadata.first_token_ms.as_ref().map(duration));
        step.note("Cached tokens", metadata.usage.cached_tokens.as_ref().map(count));
        step.note("Reasoning tokens", metadata.usage.reasoning_tokens.as_ref().map(count));
        let finish = metadata.finish.as_ref().map(|finish| match finish {
            FinishReason::Other(word) => word.clone(),
            known => json_name(known),
        });
        step.note("Finish", finish);
    }

    fn failed(&mut self, record: &Record, failure: &ModelFailure) {
        let thinking = failure.thinking.iter().map(|text| self.excerpt(record, "Thinking", text).folded());
        let excerpts = thinking.chain([self.excerpt(record, "Error", failure.error.message())]).collect();
        let step = self.end(&Key::Model(record.lane.clone()), record, Kind::Model, "Model");
        (step.state, step.gist) = (Some("failed".into()), gist(failure.error.message()));
        (step.usage, step.excerpts) = (failure.usage.clone(), excerpts);
        step.note("Kind", Some(failure.error.kind().to_string()));
        step.note("HTTP status", failure.error.status().map(|status| status.to_string()));
    }

    /// A call's arguments are in the reply that made it, which may lie before these records.
    fn arguments_of(&self, call: &CallRef) -> Option<Excerpt> {
        self.arguments.get(call.id()).map(|json| Excerpt::new("Arguments", &indented(json), EXCERPT_CHARS))
    }

    fn tool_started(&mut self, record: &Record, call: &CallRef) {
        let arguments = self.arguments_of(call);
        let step = self.begin(Key::Tool(call.id().clone()), record, call.name());
        step.gist = arguments.as_ref().map(|arguments| gist(&arguments.text)).unwrap_or_default();
        step.excerpts.extend(arguments);
    }

    fn tool_finished(&mut self, record: &Record, end: &ToolEnd) {
        let output = self.excerpt(record, "Output", &end.output.render());
        let arguments = self.arguments_of(&end.call);
        let step = self.end(&Key::Tool(end.call.id().clone()), record, Kind::Tool, end.call.name());
        step.gist = gist(&output.text);
        step.excerpts = arguments.into_iter().chain([output]).collect();
        (step.usage, step.duration_ms) = (end.usage.clone(), end.duration_ms.or(step.duration_ms));
        step.state = match end.output.content {
            ToolContent::Error(_) => Some("failed".into()),
            ToolContent::Rejected(_) | ToolContent::NeedsApproval(_) => Some("denied".into()),
            _ => None,
        };
    }

    fn step_finished(&mut self, record: &Record, StepEnd { step, value, error, .. }: &StepEnd) {
        let outcome = match error {
            Some(error) => self.excerpt(record, "Error", error.message()),
            None => self.excerpt(record, "Result", &format!("{value:#}")),
        };
        let shown = self.push(record, Kind::Note, "Step");
        shown.gist = gist(&step.name);
        shown.state = error.as_ref().map(|_| "failed".into());
        shown.excerpts = vec![outcome];
    }

    fn suspended(&mut self, record: &Record, Suspension { id, kind, request, .. }: &Suspension) {
        // A tool that asks a question stops there, and the answer becomes its output.
        if let Some(asker) = self.take(&Key::Tool(request.call.id().clone())) {
            self.steps[asker].state = Some("asked".into());
        }
        let arguments = self.excerpt(record, "Arguments", &indented(request.call.arguments()));
        let excerpts = vec![self.excerpt(record, "", &request.reason), arguments];
        let step =
            self.begin(Key::Wait(id.clone()), record, if *kind == SuspensionKind::Timer { SLEEP } else { "Decision" });
        (step.gist, step.excerpts) = (gist(&format!("{}: {}", request.call.name(), request.reason)), excerpts);
    }

    fn resolved(&mut self, record: &Record, Resolution { suspension, decision, timed_out, .. }: &Resolution) {
        let reason = decision.reason.as_ref().map(|reason| self.excerpt(record, "Answer", reason));
        let value = decision.answer.as_ref().map(|json| self.excerpt(record, "Value", &format!("{json:#}")));
        let edited = decision.arguments.as_ref().map(|json| self.excerpt(record, "Changed to", &format!("{json:#}")));
        let step = self.end(&Key::Wait(suspension.clone()), record, Kind::Wait, "Decision");
        let state = match (timed_out, decision.approved) {
            _ if step.title == SLEEP => "over",
            (true, _) => "timed_out",
            (false, true) if value.is_some() => "answered",
            (false, true) => "approved",
            (false, false) => "denied",
        };
        step.state = Some(state.into());
        step.excerpts.extend(reason.into_iter().chain(value).chain(edited));
    }
}

fn who_runs(start: &RunStart) -> String {
    match &start.name {
        Some(name) => format!("{name}, a {} agent on {}", start.agent, start.model),
        None => format!("{} agent on {}", start.agent, start.model),
    }
}
