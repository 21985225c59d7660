//! Runs an agent's decisions again over a stored thread, with the journal standing in for models and tools.

use art_core::{
    Error, ErrorKind, Message, NoticeKind, Role, Schema, ThreadId,
    journal::{Entry, ItemStatus, Lane, Record, RunEnd, RunStatus},
};

use crate::{
    RunError, RunResult, decide::Move, driver::stored_schema, kinds::Machine, settings::EDITION, state::RunState,
    text::clip,
};

/// Replays every run of a thread, with no network and no tool, and gives the last run's result.
///
/// Replies, tool outputs, steps, decisions of people and hooks, and ART's own wording come from `records`. Everything
/// that the agent itself decided must come out the same again, or the error is [`Diverged`](ErrorKind::Diverged) and
/// names the record. A run of a release with other rules need only agree with its own history.
pub fn replay(thread: impl Into<ThreadId>, records: &[Record]) -> Result<RunResult, RunError> {
    let thread = thread.into();
    let mut replay = Replay::default();
    let outcome = replay.follow(records).and_then(|()| replay.machine.thread.last_run(&thread).map(drop));
    RunResult::of(thread, replay.machine, outcome.err()).into_outcome()
}

#[derive(Default)]
struct Replay {
    machine: Machine,
    output: Option<Schema>,
    /// The lane whose model call has no outcome yet.
    asked: Option<Lane>,
    last_reply: Option<Message>,
}

impl Replay {
    fn follow(&mut self, mut records: &[Record]) -> Result<(), Error> {
        while let [first, ..] = records {
            let count = if self.comes_from_outside(records) {
                1
            } else {
                match self.check_decision(records) {
                    Ok(count) => count,
                    Err(_) if self.is_earlier_rule(first) => 1,
                    Err(error) => return Err(error),
                }
            };
            for record in &records[..count] {
                self.apply(record)?;
            }
            records = &records[count..];
        }
        match self.machine.decide(self.output.as_ref()) {
            Move::Stop => Ok(()),
            _ => Err(Error::new(ErrorKind::Diverged, "the journal ends before the run does; resume the thread first")),
        }
    }

    fn apply(&mut self, record: &Record) -> Result<(), Error> {
        self.machine.apply(record)?;
        match (record.entry(), &self.machine.thread.run) {
            (Entry::RunStarted(_) | Entry::HandedOff(_), Some(run)) => {
                self.output = stored_schema(run)?;
                self.asked = None;
            }
            (Entry::ModelRequested(_), _) => self.asked = Some(record.lane.clone()),
            (Entry::ModelReplied(reply), _) => {
                self.asked = None;
                self.last_reply = Some(reply.message.clone());
            }
            (Entry::ModelFailed(_) | Entry::RunResumed, _) => self.asked = None,
            _ => {}
        }
        Ok(())
    }

    /// Whether the first of `records` is not for the agent to decide.
    fn comes_from_outside(&self, records: &[Record]) -> bool {
        let record = &records[0];
        let thread = &self.machine.thread;
        let Some(run) = thread.run.as_ref().filter(|run| run.end.is_none()) else { return true };
        let is_open = |id| thread.exchange(&record.lane).is_some_and(|it| it.progress.open_call(id).is_some());
        let is_asked = self.asked.as_ref() == Some(&record.lane);
        let is_hooked_answer =
            || matches!(records.get(1).map(Record::entry), Some(Entry::RunEnded(end)) if end.changed_by_hook);
        match record.entry() {
            Entry::Message(saved) => {
                record.lane == Lane::Main
                    && (run.is_before_first_call() || saved.message.role() == Role::System || is_hooked_answer())
            }
            Entry::ToolsOffered(_) => record.lane == Lane::Main,
            Entry::Notice(notice) => is_asked || notice.kind == NoticeKind::Retry,
            Entry::ModelReplied(_) => is_asked,
            Entry::ModelFailed(failure) => is_asked || failure.error.kind() == ErrorKind::Blocked,
            Entry::ToolFinished(end) => is_open(end.call.id()),
            Entry::Suspended(wait) => wait.step.is_some() || is_open(wait.request.call.id()),
            Entry::Resolved(answer) => run.waits.find(&answer.suspension).is_some() || run.functions.were_used,
            Entry::RunEnded(end) => is_ended_from_outside(run, end),
            Entry::ModelRequested(_) | Entry::ToolStarted(_) | Entry::Compacted(_) => false,
            Entry::RunStarted(_) | Entry::Planned(_) | Entry::ItemChanged(_) => false,
            _ => true,
        }
    }

    /// How many of `records` the agent's next move accounts for.
    fn check_decision(&mut self, records: &[Record]) -> Result<usize, Error> {
        let first = &records[0];
        let expected = match self.machine.decide(self.output.as_ref()) {
            Move::Write(entries) => entries,
            Move::Ask(ask) => {
                let (_, request) = self.machine.thread.exchange_mut(&ask.lane).request(ask.stream);
                vec![(ask.lane, Entry::ModelRequested(request))]
            }
            Move::RunTools { lane, count } => {
                let calls = self.machine.thread.exchange_mut(&lane).progress.open.iter().take(count);
                let mut starts = calls.map(|open| Entry::ToolStarted(open.call.reference().clone()));
                if lane == first.lane && starts.any(|start| start == *first.entry()) {
                    return Ok(1);
                }
                return Err(diverged(first, "run a tool"));
            }
            // A workflow's own code decides.
            Move::EnterWorkflow => return Ok(1),
            Move::Stop => return Err(diverged(first, "wait for a decision")),
        };
        for (index, (lane, entry)) in expected.iter().enumerate() {
            let stored = records.get(index).unwrap_or(first);
            if *lane != stored.lane || !is_same_decision(entry, stored.entry()) {
                return Err(diverged(stored, &format!("write {}", differing(entry, stored.entry()))));
            }
        }
        Ok(expected.len())
    }

    /// Whether `record` is what another edition of the rules may have decided.
    fn is_earlier_rule(&mut self, record: &Record) -> bool {
        let thread = &mut self.machine.thread;
        if thread.run.as_ref().is_none_or(|run| run.stored.edition == EDITION) {
            return false;
        }
        match record.entry() {
            Entry::ModelRequested(request) => thread.exchange_mut(&record.lane).request(request.stream).1 == *request,
            Entry::ToolStarted(call) => thread.exchange_mut(&record.lane).progress.open_call(call.id()).is_some(),
            Entry::RunEnded(RunEnd { status: RunStatus::Success, response: Some(answer), .. }) => {
                self.output.is_some() || self.last_reply.as_ref().is_some_and(|reply| reply.text().trim() == answer)
            }
            Entry::ModelReplied(_) | Entry::ModelFailed(_) | Entry::ToolFinished(_) | Entry::RunStarted(_) => false,
            _ => true,
        }
    }
}

fn is_ended_from_outside(run: &RunState, end: &RunEnd) -> bool {
    let is_in_a_tree = run.functions.were_used || run.start.parent.is_some();
    let may_lack_a_price = (run.settings().budget.usd.is_some() || is_in_a_tree)
        && end.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::InvalidConfig);
    match end.status {
        RunStatus::Cancelled => true,
        RunStatus::Error if may_lack_a_price => true,
        RunStatus::BudgetExceeded => run.settings().budget.time.is_some() || is_in_a_tree,
        RunStatus::Error => end.changed_by_hook || end.reason.is_some() || run.functions.were_used,
        _ => end.changed_by_hook,
    }
}

/// Whether the two differ at most in ART's own wording.
fn is_same_decision(ours: &Entry, stored: &Entry) -> bool {
    match (ours, stored) {
        (Entry::Message(a), Entry::Message(b)) if a.message.role() != Role::Assistant => {
            a.message.role() == b.message.role()
        }
        (Entry::Notice(a), Entry::Notice(b)) => a.kind == b.kind,
        (Entry::ModelRequested(a), Entry::ModelRequested(b)) if b.changed_by_hook => {
            (a.tools, a.stream) == (b.tools, b.stream)
        }
        (Entry::Compacted(a), Entry::Compacted(b)) => {
            (a.through, a.keeps, a.is_stopgap) == (b.through, b.keeps, b.is_stopgap)
        }
        (Entry::Substituted(a), Entry::Substituted(b)) => a.replaces == b.replaces,
        (Entry::ItemChanged(a), Entry::ItemChanged(b)) if a.status != ItemStatus::Completed => {
            (&a.id, a.status) == (&b.id, b.status)
        }
        (Entry::RunEnded(a), Entry::RunEnded(b)) => {
            let gist = |end: &RunEnd| {
                let answer =
                    end.response.clone().filter(|_| matches!(end.status, RunStatus::Success | RunStatus::Partial));
                (end.status, answer, end.ui_metadata.clone(), end.error.as_ref().map(Error::kind), end.usage.clone())
            };
            gist(a) == gist(b)
        }
        _ => ours == stored,
    }
}

fn diverged(record: &Record, instead: &str) -> Error {
    let stored = clip(&serde_json::json!(record.entry()).to_string(), 300).into_owned();
    let message =
        format!("the replay diverges at record {}: it holds {stored}, but the agent would {instead}", record.seq);
    Error::new(ErrorKind::Diverged, message)
}

/// `entry` as JSON, from a little before where it differs from `other`.
fn differing(entry: &Entry, other: &Entry) -> String {
    let [ours, theirs] = [entry, other].map(|entry| serde_json::json!(entry).to_string());
    let shared = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(60);
    format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&ours.chars().skip(skipped).collect::<String>(), 300))
}
