//! Folds a run's events into the answer to one message.

use std::collections::{BTreeMap, HashMap};

use art_agent::{ChildEvent, RunEvent, RunResult, RunStatus, ToolCallRecord};
use art_core::{
    ArgumentsDelta, ToolCall, ToolContent,
    journal::{Plan, Resolution, Suspension, SuspensionKind},
};
use serde_json::{Value, json};

use super::{Call, Child, Kind, Outcome, Part, Text};
use crate::public;

/// The name of the part that a question for the user makes.
const QUESTION: &str = "question";
const NOT_FINISHED: &str = "The call did not finish.";

type Author = Option<usize>;

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) parts: Vec<Part>,
    /// Set while the run has ended or is suspended.
    pub(crate) ending: Option<Ending>,
    shows_thinking: bool,
    /// The parts that are new or have changed since somebody last asked.
    changed: Vec<usize>,
    /// Each author's last reply.
    replies: BTreeMap<Author, Reply>,
    /// The parts of calls by their ids, and those of children by their threads.
    by_id: HashMap<String, usize>,
}

pub(crate) struct Ending {
    pub(crate) status: RunStatus,
    pub(crate) notice: Option<String>,
}

#[derive(Default)]
struct Reply {
    id: String,
    first_part: usize,
    text: Option<usize>,
    thinking: Option<usize>,
    streamed_call: Option<usize>,
}

impl Answer {
    pub(crate) fn new(shows_thinking: bool) -> Self {
        Self { shows_thinking, ..Self::default() }
    }

    /// An answer that is only this text.
    pub(crate) fn whole(id: String, text: Option<String>) -> Self {
        let mut answer = Self::default();
        let Some(text) = text else {
            answer.ending = Some(Ending { status: RunStatus::Error, notice: Some("It has had no answer.".into()) });
            return answer;
        };
        for event in [RunEvent::TurnStarted, RunEvent::MessageId(id), RunEvent::Text(text)] {
            answer.take(event);
        }
        answer.hand_over();
        answer
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// The indexes of the parts that have changed, in order.
    pub(crate) fn take_changes(&mut self) -> Vec<usize> {
        self.changed.sort_unstable();
        self.changed.dedup();
        std::mem::take(&mut self.changed)
    }

    pub(crate) fn kept_parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.parts.iter().enumerate().filter(|(_, part)| !part.is_discarded)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.kept_parts().filter_map(|(_, part)| if let Kind::Call(call) = &part.kind { Some(&**call) } else { None })
    }

    pub(crate) fn child(&self, author: Author) -> Option<&Child> {
        if let Kind::Child(child) = &self.parts[author?].kind { Some(child) } else { None }
    }

    pub(crate) fn take(&mut self, event: RunEvent) {
        match event {
            RunEvent::Finished(result) => self.finish(&result),
            RunEvent::Started { .. } => self.ending = None,
            event => self.take_from(None, event),
        }
    }

    /// Ends it where the run turns to another message.
    pub(crate) fn hand_over(&mut self) {
        self.close_everything();
        self.ending = Some(Ending { status: RunStatus::Success, notice: None });
    }

    fn take_from(&mut self, author: Author, event: RunEvent) {
        match event {
            RunEvent::TurnStarted => self.begin_reply(author),
            RunEvent::MessageId(id) => self.reply(author).id = id,
            RunEvent::Text(delta) => self.write(author, false, &delta),
            RunEvent::Thinking(delta) if self.shows_thinking => self.write(author, true, &delta),
            RunEvent::ToolArguments(delta) if author.is_none() => self.write_arguments(&delta),
            RunEvent::TextReset => self.discard_reply(author),
            RunEvent::TurnEnded => self.close_texts(author),
            RunEvent::ToolStarted(call) => self.call_of(author, &call).outcome = None,
            RunEvent::ToolFinished(record) => self.finish_call(author, *record),
            RunEvent::WaitEnded(resolution) => self.end_wait(*resolution),
            RunEvent::Plan(plan) => self.show_plan(author, &plan),
            RunEvent::HandedOff(name) => {
                self.add(author, Kind::Handoff(name));
            }
            RunEvent::Child(child) => self.take_from_child(author, *child),
            RunEvent::Started { .. } => self.set_status(author, None),
            RunEvent::Finished(result) => self.set_status(author, Some(result.status)),
            _ => {}
        }
    }

    fn add(&mut self, author: Author, kind: Kind) -> usize {
        self.changed.push(self.parts.len());
        self.parts.push(Part { kind, author, is_discarded: false });
        self.parts.len() - 1
    }

    fn change(&mut self, index: usize) -> &mut Part {
        if self.changed.last() != Some(&index) {
            self.changed.push(index);
        }
        &mut self.parts[index]
    }

    fn reply(&mut self, author: Author) -> &mut Reply {
        self.replies.entry(author).or_default()
    }

    fn begin_reply(&mut self, author: Author) {
        self.close_texts(author);
        if let Some(index) = self.reply(author).streamed_call {
            self.give_up_call(index);
        }
        if author.is_none() {
            self.add(None, Kind::Step);
        }
        *self.reply(author) = Reply { first_part: self.parts.len(), ..Reply::default() };
    }

    fn write(&mut self, author: Author, is_thinking: bool, delta: &str) {
        let next = self.parts.len();
        let reply = self.reply(author);
        let thinking_before = if is_thinking { None } else { reply.thinking.take() };
        let open_part = if is_thinking { &mut reply.thinking } else { &mut reply.text };
        let index = *open_part.get_or_insert(next);
        if index == next {
            let id = if is_thinking { format!("{}-thinking-{next}", reply.id) } else { reply.id.clone() };
            self.add(author, Kind::Text(Text { id, is_thinking, text: String::new(), is_done: false }));
        }
        self.close_text(thinking_before);
        if let Kind::Text(text) = &mut self.change(index).kind {
            text.text.push_str(delta);
        }
    }

    fn close_text(&mut self, index: Option<usize>) {
        if let Some(Kind::Text(text)) = index.map(|index| &mut self.change(index).kind) {
            text.is_done = true;
        }
    }

    fn close_texts(&mut self, author: Author) {
        let reply = self.reply(author);
        for index in [reply.thinking.take(), reply.text.take()] {
            self.close_text(index);
        }
    }

    /// Only a reply's first call is shown as it is written. A later one may not begin before the first has had its
    /// approval, and clients send no approval while a call beside it is unfinished.
    fn write_arguments(&mut self, delta: &ArgumentsDelta) {
        let index = match self.reply(None).streamed_call {
            Some(index) => index,
            None => self.call_part(None, delta.id.as_str(), &delta.tool_name),
        };
        self.reply(None).streamed_call = Some(index);
        let call = self.call_at(index);
        if call.id == delta.id.as_str() {
            call.written.push_str(&delta.text);
        }
    }

    fn discard_reply(&mut self, author: Author) {
        let reply = self.reply(author);
        *reply = Reply { id: std::mem::take(&mut reply.id), first_part: reply.first_part, ..Reply::default() };
        for index in reply.first_part..self.parts.len() {
            let part = &self.parts[index];
            if part.author == author && !part.is_discarded && matches!(part.kind, Kind::Text(_) | Kind::Call(_)) {
                self.change(index).is_discarded = true;
            }
        }
    }

    fn call_part(&mut self, author: Author, id: &str, name: &str) -> usize {
        if let Some(&index) = self.by_id.get(id).filter(|&&index| !self.parts[index].is_discarded) {
            return index;
        }
        let reply = Some(self.reply(author).id.clone()).filter(|reply| !reply.is_empty());
        let call = Call {
            id: id.to_owned(),
            reply: reply.unwrap_or_else(|| format!("{id}-reply")),
            name: name.to_owned(),
            written: String::new(),
            input: None,
            wait: None,
            decision: None,
            outcome: None,
        };
        let index = self.add(author, Kind::Call(Box::new(call)));
        self.by_id.insert(id.to_owned(), index);
        index
    }

    fn call_at(&mut self, index: usize) -> &mut Call {
        match &mut self.change(index).kind {
            Kind::Call(call) => call,
            _ => unreachable!("only a call's id leads to this index"),
        }
    }

    fn call_of(&mut self, author: Author, made: &ToolCall) -> &mut Call {
        let index = self.call_part(author, made.id().as_str(), made.name());
        let call = self.call_at(index);
        call.input = Some(made.parse_arguments().unwrap_or_else(|_| made.arguments().into()));
        call
    }

    fn finish_call(&mut self, author: Author, record: ToolCallRecord) {
        let index = self.call_part(author, record.id.as_str(), &record.tool_name);
        let call = self.call_at(index);
        let was_denied = call.approval().is_some() && call.decision.as_ref().is_some_and(|it| !it.approved);
        let is_unknown = record.is_outcome_unknown();
        call.input.get_or_insert(record.arguments);
        call.outcome = Some(match record.output.content {
            _ if was_denied => Outcome::Denied,
            _ if is_unknown => Outcome::Failed(public::OUTCOME_UNKNOWN),
            ToolContent::Text(text) => Outcome::Output(text.into()),
            ToolContent::Json(value) => Outcome::Output(value),
            ToolContent::Rejected(_) | ToolContent::NeedsApproval(_) => Outcome::Failed(public::NOT_ALLOWED),
            _ => Outcome::Failed(public::TOOL_FAILED),
        });
    }

    fn give_up_call(&mut self, index: usize) {
        if matches!(&self.parts[index].kind, Kind::Call(call) if call.outcome.is_none()) {
            let call = self.call_at(index);
            call.input.get_or_insert(json!({}));
            call.outcome = Some(Outcome::Failed(NOT_FINISHED));
        }
    }

    fn show_plan(&mut self, author: Author, plan: &Plan) {
        let item = |item: &art_core::journal::TodoItem| json!({"id": item.id, "description": item.description, "status": item.status});
        let kind = Kind::Plan(json!({"title": plan.title, "items": plan.items.iter().map(item).collect::<Value>()}));
        match self.parts.iter().position(|part| part.author == author && matches!(part.kind, Kind::Plan(_))) {
            Some(index) => self.change(index).kind = kind,
            None => {
                self.add(author, kind);
            }
        }
    }

    fn take_from_child(&mut self, parent: Author, ChildEvent { agent, thread_id, step, event, .. }: ChildEvent) {
        let index = self.by_id.get(thread_id.as_str()).copied().unwrap_or_else(|| {
            let child =
                Child { thread: thread_id.clone(), name: agent.unwrap_or(step.name), call: step.call, status: None };
            let index = self.add(parent, Kind::Child(child));
            self.by_id.insert(thread_id.to_string(), index);
            index
        });
        self.take_from(Some(index), event);
    }

    fn set_status(&mut self, author: Author, status: Option<RunStatus>) {
        if let Some(Kind::Child(child)) = author.map(|index| &mut self.change(index).kind) {
            child.status = status;
        }
    }

    fn finish(&mut self, result: &RunResult) {
        if result.status == RunStatus::Suspended {
            self.show_waits(&result.suspensions);
        } else {
            self.close_everything();
        }
        if result.answer().is_some() {
            for citation in &result.citations {
                self.add(None, Kind::Source(citation.clone()));
            }
        }
        self.ending = Some(Ending { status: result.status, notice: public::notice(result) });
    }

    fn close_everything(&mut self) {
        for author in self.replies.keys().copied().collect::<Vec<_>>() {
            self.close_texts(author);
        }
        for index in 0..self.parts.len() {
            self.give_up_call(index);
            if self.child(Some(index)).is_some_and(|child| child.status.is_none_or(|it| it == RunStatus::Suspended)) {
                self.set_status(Some(index), Some(RunStatus::Cancelled));
            }
        }
    }

    fn show_waits(&mut self, waits: &[Suspension]) {
        use SuspensionKind::{Approval, Question, ToolResult};
        let for_user = waits.iter().filter(|wait| matches!(wait.kind, Approval | Question | ToolResult));
        let part_id = |wait: &Suspension| {
            if wait.kind == Question { wait.id.clone() } else { wait.request.call.id().to_string() }
        };
        let waiting: Vec<_> = for_user.clone().map(part_id).collect();
        // Clients send their answers once every call of the last step has one, and a delegate's call has none yet.
        let mut last_step = self.parts.iter().rev().take_while(|part| !matches!(part.kind, Kind::Step));
        let is_at_work = |part: &Part| matches!(&part.kind, Kind::Call(call) if call.outcome.is_none() && !waiting.contains(&call.id));
        if last_step.any(|part| !part.is_discarded && is_at_work(part))
            && waiting.iter().any(|id| !self.by_id.contains_key(id))
        {
            self.add(None, Kind::Step);
        }
        for wait in for_user {
            let author = wait.child.as_ref().and_then(|thread| self.by_id.get(thread.as_str())).copied();
            let call = if wait.kind == Question {
                let index = self.call_part(author, &wait.id, QUESTION);
                let call = self.call_at(index);
                call.input = Some(json!({"question": wait.request.reason, "schema": wait.answer_schema}));
                call
            } else {
                self.call_of(author, &wait.request.call)
            };
            call.wait = Some(wait.clone());
            call.decision = None;
            call.outcome = None;
        }
    }

    fn end_wait(&mut self, Resolution { suspension, decision, .. }: Resolution) {
        let is_it = |part: &Part| matches!(&part.kind, Kind::Call(call) if call.wait.as_ref().is_some_and(|wait| wait.id == suspension));
        let Some(index) = self.parts.iter().rposition(is_it) else { return };
        let call = self.call_at(index);
        if call.is_question() {
            call.outcome = Some(match (decision.approved, call.approval()) {
                (true, _) => Outcome::Output(decision.answer.clone().unwrap_or(true.into())),
                (false, Some(_)) => Outcome::Denied,
                (false, None) => Outcome::Failed("It was not answered."),
            });
        }
        call.decision = Some(decision);
    }
}
