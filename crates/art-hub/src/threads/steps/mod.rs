//! Pairs a stretch of records into steps: a request with its reply, a tool's start with its output.

mod tree;

use std::collections::{HashMap, HashSet};

use art_core::{
    CallId, CallRef, FinishReason, Message, Notice, Role, ToolContent,
    journal::{
        Entry, Lane, ModelFailure, ModelReply, Record, Resolution, RunEnd, RunStart, StepRef, Suspension,
        SuspensionKind, ToolEnd,
    },
};
pub(super) use tree::nest;

use super::{
    parts::Excerpts,
    step::{Kind, RUNNING, Step, WAITING, millis_between},
};
use crate::{
    excerpt::{Excerpt, gist, indented},
    redact,
    text::{count, duration, json_name},
};

const SLEEP: &str = "Sleep";

/// What a later record refers to a step by.
#[derive(PartialEq)]
enum Key {
    Model(Lane),
    Tool(CallId),
    Step(StepRef),
    Wait(String),
}

struct Builder<'a> {
    excerpts: Excerpts<'a>,
    steps: Vec<Step>,
    open: Vec<(Key, usize)>,
    /// Each call's arguments, and the record that has them.
    arguments: HashMap<CallId, (u64, String)>,
    /// The calls that have no output yet. While there is one, the thread cannot be forked.
    unanswered: HashSet<CallId>,
    run: Option<usize>,
}

/// The steps of `records`. An end whose start is not among them is a step of its own.
pub(super) fn of(records: &[Record], excerpts: Excerpts<'_>) -> Vec<Step> {
    let mut builder = Builder {
        excerpts,
        steps: Vec::new(),
        open: Vec::new(),
        arguments: HashMap::new(),
        unanswered: HashSet::new(),
        run: None,
    };
    records.iter().for_each(|record| builder.add(record));
    builder.steps
}

impl Builder<'_> {
    fn add(&mut self, record: &Record) {
        match record.entry() {
            Entry::RunStarted(start) => self.run_started(record, start),
            Entry::RunResumed => {
                self.pause("interrupted", RUNNING);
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
            Entry::RunSuspended => self.pause("suspended", WAITING),
            Entry::HandedOff(start) => {
                self.push(record, Kind::Handoff, "Handoff").gist = gist(&format!("To {}", who_runs(start)))
            }
            Entry::StepStarted(start) => self.step_started(record, start),
            Entry::ChildSpent(spending) => self.child_spent(spending),
            Entry::StepFinished(end) => self.step_finished(record, end),
            Entry::Signalled(signal) => self.note(record, "Signal", &format!("{}: {:#}", signal.name, signal.value)),
            Entry::Substituted(substitute) => self.note(record, "Replaced in prompts", &substitute.message.text()),
            Entry::ArgumentsChanged(change) => {
                self.arguments.insert(change.call.clone(), (record.seq, change.arguments.clone()));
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
        if let Some(durable) = self.find(&key).filter(|&index| self.steps[index].is_durable) {
            return &mut self.steps[durable];
        }
        if let Some(earlier) = self.take(&key) {
            self.steps[earlier].state = Some("interrupted".into());
        }
        let (kind, state) = match key {
            Key::Model(_) => (Kind::Model, RUNNING),
            Key::Tool(_) => (Kind::Tool, RUNNING),
            Key::Step(_) => (Kind::Step, RUNNING),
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
        step.state = None;
        step.end_seq = Some(record.seq);
        step.duration_ms = Some(millis_between(step.at, record.at));
        step
    }

    fn find(&self, key: &Key) -> Option<usize> {
        self.open.iter().find(|(open, _)| open == key).map(|(_, index)| *index)
    }

    /// The calls and steps that are still open will never end. A wait outlives its process.
    fn interrupt(&mut self) {
        for (_, index) in self.open.extract_if(.., |(key, _)| !matches!(key, Key::Wait(_))) {
            self.steps[index].state = Some("interrupted".into());
        }
    }

    /// Ends the open work as `ended_state`. Children and durable functions stay open, as `durable_state`.
    fn pause(&mut self, ended_state: &str, durable_state: &str) {
        self.open.retain(|(key, index)| {
            if matches!(key, Key::Wait(_)) {
                return true;
            }
            let step = &mut self.steps[*index];
            step.state = Some(if step.is_durable { durable_state } else { ended_state }.into());
            step.has_waited = true;
            step.is_durable
        });
    }

    fn excerpt(&self, record: &Record, label: &str, text: &str) -> Excerpt {
        self.excerpts.text(record.seq, label, text)
    }

    fn fork_point(&self, record: &Record) -> Option<u64> {
        self.unanswered.is_empty().then_some(record.seq)
    }

    fn note(&mut self, record: &Record, title: &str, text: &str) {
        let excerpt = self.excerpt(record, "", text);
        let step = self.push(record, Kind::Note, title);
        step.gist = gist(text);
        step.excerpts = vec![excerpt];
    }

    fn run_started(&mut self, record: &Record, start: &RunStart) {
        self.interrupt();
        self.run = Some(self.steps.len());
        let step = self.push(record, Kind::Run, "Run");
        step.gist = gist(&who_runs(start));
        step.add_fact("Trace", record.trace_id.as_ref().map(ToString::to_string));
        step.add_fact("User", start.user_id.clone());
        step.add_fact("Session", start.session_id.clone());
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
        self.unanswered.clear();
        let step = self.push(record, Kind::End, "End");
        step.fork_at = Some(record.seq);
        step.gist = excerpts.first().map(|first| gist(&first.text)).unwrap_or_default();
        step.state = Some(end.status.to_string());
        step.duration_ms = took;
        step.usage = end.usage.clone();
        step.excerpts = excerpts;
    }

    fn message(&mut self, record: &Record, message: &Message) {
        let title = match message.role() {
            Role::System => "System",
            Role::User => "User",
            Role::Assistant => "Assistant",
            _ => "Message",
        };
        let excerpts = self.excerpts.message(record.seq, message);
        let fork_at = self.fork_point(record).filter(|_| message.role() == Role::User);
        let step = self.push(record, Kind::Message, title);
        step.gist = gist(&message.question());
        step.excerpts = excerpts;
        step.fork_at = fork_at;
    }

    fn notice(&mut self, record: &Record, notice: &Notice) {
        let call = Key::Model(record.lane.clone());
        let shown = Notice::new(notice.kind, redact::text(&notice.message));
        match self.find(&call) {
            Some(index) => self.steps[index].notices.push(shown),
            None => {
                let step = self.push(record, Kind::Note, "Notice");
                step.gist = gist(&notice.message);
                step.notices = vec![shown];
            }
        }
    }

    fn replied(&mut self, record: &Record, ModelReply { message, metadata, .. }: &ModelReply) {
        for call in message.tool_calls() {
            self.arguments.insert(call.id().clone(), (record.seq, call.arguments().to_owned()));
            self.unanswered.insert(call.id().clone());
        }
        let excerpts = self.excerpts.message(record.seq, message);
        let fork_at = self.fork_point(record);
        let called: Vec<_> = message.tool_calls().map(|call| call.name()).collect();
        let step = self.end(&Key::Model(record.lane.clone()), record, Kind::Model, "Model");
        step.gist = match message.text() {
            text if text.trim().is_empty() && !called.is_empty() => gist(&format!("Calls {}", called.join(", "))),
            text => gist(&text),
        };
        step.usage = metadata.usage.clone();
        step.excerpts = excerpts;
        step.duration_ms = step.duration_ms.or(metadata.generation_ms);
        step.fork_at = fork_at;
        step.add_fact("Served by", metadata.served_by.clone());
        step.add_fact("First token", metadata.first_token_ms.as_ref().map(duration));
        step.add_fact("Cached tokens", metadata.usage.cached_tokens.as_ref().map(count));
        step.add_fact("Reasoning tokens", metadata.usage.reasoning_tokens.as_ref().map(count));
        let finish = metadata.finish.as_ref().map(|finish| match finish {
            FinishReason::Other(word) => word.clone(),
            known => json_name(known),
        });
        step.add_fact("Finish", finish);
    }

    fn failed(&mut self, record: &Record, failure: &ModelFailure) {
        let thinking = failure.thinking.iter().map(|text| self.excerpt(record, "Thinking", text).folded());
        let excerpts = thinking.chain([self.excerpt(record, "Error", failure.error.message())]).collect();
        let step = self.end(&Key::Model(record.lane.clone()), record, Kind::Model, "Model");
        step.state = Some("failed".into());
        step.gist = gist(failure.error.message());
        step.usage = failure.usage.clone();
        step.excerpts = excerpts;
        step.add_fact("Kind", Some(failure.error.kind().to_string()));
        step.add_fact("HTTP status", failure.error.status().map(|status| status.to_string()));
    }

    /// A call's arguments are in the reply that made it, which may lie before these records.
    fn arguments_of(&self, call: &CallRef) -> Option<Excerpt> {
        self.arguments.get(call.id()).map(|(seq, json)| self.excerpts.text(*seq, "Arguments", &indented(json)))
    }

    fn tool_started(&mut self, record: &Record, call: &CallRef) {
        let arguments = self.arguments_of(call);
        let step = self.begin(Key::Tool(call.id().clone()), record, call.name());
        step.gist = arguments.as_ref().map(|arguments| gist(&arguments.text)).unwrap_or_default();
        step.excerpts = arguments.into_iter().collect();
    }

    fn tool_finished(&mut self, record: &Record, end: &ToolEnd) {
        let output = self.excerpt(record, "Output", &end.output.render());
        let arguments = self.arguments_of(&end.call);
        let attachments = self.excerpts.media(record.seq, &end.output.attachments);
        self.unanswered.remove(end.call.id());
        let fork_at = self.fork_point(record);
        let step = self.end(&Key::Tool(end.call.id().clone()), record, Kind::Tool, end.call.name());
        step.gist = gist(&output.text);
        step.excerpts = arguments.into_iter().chain([output]).chain(attachments).collect();
        step.usage += &end.usage;
        step.fork_at = fork_at;
        if !step.has_waited {
            step.duration_ms = end.duration_ms.or(step.duration_ms);
        }
        step.state = match end.output.content {
            ToolContent::Error(_) => Some("failed".into()),
            ToolContent::Rejected(_) | ToolContent::NeedsApproval(_) => Some("denied".into()),
            _ => None,
        };
    }

    fn suspended(&mut self, record: &Record, wait: &Suspension) {
        let Suspension { id, kind, request, .. } = wait;
        let within = wait.step.as_ref().and_then(|step| self.row_above(step));
        // A tool that asks a question stops there, and the answer becomes its output.
        if wait.step.is_none()
            && let Some(asker) = self.take(&Key::Tool(request.call.id().clone()))
        {
            self.steps[asker].state = Some("asked".into());
        }
        let mut excerpts = vec![self.excerpt(record, "", &request.reason)];
        let (title, summary) = match kind {
            SuspensionKind::Timer => (SLEEP, request.reason.clone()),
            SuspensionKind::Signal => ("Signal", request.reason.clone()),
            _ => {
                if let Some(preview) = &request.preview {
                    excerpts.push(self.excerpt(record, "What it would do", preview));
                }
                excerpts.push(self.excerpt(record, "Arguments", &indented(request.call.arguments())));
                ("Decision", format!("{}: {}", request.call.name(), request.reason))
            }
        };
        let step = self.begin(Key::Wait(id.clone()), record, title);
        step.gist = gist(&summary);
        step.excerpts = excerpts;
        step.within = within;
        step.add_fact("Asked by", wait.agent.clone());
    }

    fn resolved(
        &mut self,
        record: &Record,
        Resolution { suspension, decision, timed_out, withdrawn, .. }: &Resolution,
    ) {
        let reason = decision.reason.as_ref().map(|reason| self.excerpt(record, "Answer", reason));
        let value = decision.answer.as_ref().map(|json| self.excerpt(record, "Value", &format!("{json:#}")));
        let edited = decision.arguments.as_ref().map(|json| self.excerpt(record, "Changed to", &format!("{json:#}")));
        let step = self.end(&Key::Wait(suspension.clone()), record, Kind::Wait, "Decision");
        let state = match (timed_out, decision.approved) {
            _ if *withdrawn => "withdrawn",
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
        Some(name) if start.agent == "workflow" => format!("{name}, a workflow"),
        Some(name) => format!("{name}, a {} agent on {}", start.agent, start.model),
        None => format!("{} agent on {}", start.agent, start.model),
    }
}
