//! Runs an agent's decisions again over a stored thread, with the journal standing in for models and tools.

use art_core::{
    Error, ErrorKind, Schema, ThreadId,
    journal::{Entry, Lane, Record, RunStatus},
};

use crate::{
    RunError, RunResult,
    decide::{Move, decide},
    driver::stored_schema,
    state::ThreadState,
    text::clip,
};

/// Replays every run of a thread, with no network and no tool, and gives the last run's result.
///
/// Replies, tool outputs and decisions of people come from `records`. Everything that the agent itself decided must
/// come out the same again, or the error is [`Diverged`](ErrorKind::Diverged) and names the record.
pub fn replay(thread: impl Into<ThreadId>, records: &[Record]) -> Result<RunResult, RunError> {
    let thread = thread.into();
    let mut replay = Replay::default();
    let outcome = replay.follow(records).and_then(|()| replay.state.last_run(&thread).map(drop));
    RunResult::of(thread, replay.state, outcome.err()).into_outcome()
}

#[derive(Default)]
struct Replay {
    state: ThreadState,
    output: Option<Schema>,
    /// The lane whose model call has no outcome yet.
    asked: Option<Lane>,
}

impl Replay {
    fn follow(&mut self, mut records: &[Record]) -> Result<(), Error> {
        while let [first, ..] = records {
            let count = if self.comes_from_outside(first) { 1 } else { self.check_decision(first, records)? };
            for record in &records[..count] {
                self.apply(record)?;
            }
            records = &records[count..];
        }
        match decide(&self.state, self.output.as_ref()) {
            Move::Stop => Ok(()),
            _ => Err(Error::new(ErrorKind::Diverged, "the journal ends before the run does; resume the thread first")),
        }
    }

    fn apply(&mut self, record: &Record) -> Result<(), Error> {
        self.state.apply(record)?;
        match (record.entry(), &self.state.run) {
            (Entry::RunStarted(_), Some(run)) => (self.output, self.asked) = (stored_schema(run)?, None),
            (Entry::ModelRequested(_), _) => self.asked = Some(record.lane.clone()),
            (Entry::ModelReplied(_) | Entry::ModelFailed(_) | Entry::RunResumed, _) => self.asked = None,
            _ => {}
        }
        Ok(())
    }

    fn comes_from_outside(&self, record: &Record) -> bool {
        let Some(run) = self.state.run.as_ref().filter(|run| run.end.is_none()) else { return true };
        let is_open = |id| self.state.exchange(&record.lane).is_some_and(|it| it.progress.open_call(id).is_some());
        let is_asked = self.asked.as_ref() == Some(&record.lane);
        match record.entry() {
            Entry::ConfigSet(_) | Entry::StateSet(_) | Entry::RunResumed => true,
            Entry::Message(_) => record.lane == Lane::Main && run.is_opening(),
            Entry::ToolsOffered(_) => record.lane == Lane::Main,
            Entry::Notice(notice) => is_asked || notice.kind == art_core::NoticeKind::Retry,
            Entry::ModelReplied(_) | Entry::ModelFailed(_) => is_asked,
            Entry::ToolFinished(end) => is_open(end.call.id()),
            Entry::Suspended(suspension) => is_open(suspension.request.call.id()),
            Entry::Resolved(_) => run.suspension.is_some(),
            Entry::RunEnded(end) => {
                end.status == RunStatus::Cancelled
                    || end.status == RunStatus::BudgetExceeded && run.settings.budget.time.is_some()
            }
            _ => false,
        }
    }

    /// How many of `records` the agent's next move accounts for.
    fn check_decision(&mut self, first: &Record, records: &[Record]) -> Result<usize, Error> {
        let expected = match decide(&self.state, self.output.as_ref()) {
            Move::Write(entries) => entries,
            Move::Ask(ask) => {
                let (_, request) = self.state.exchange_mut(&ask.lane).request(ask.stream);
                vec![(ask.lane, Entry::ModelRequested(request))]
            }
            Move::Use { lane, count } => {
                let calls = self.state.exchange_mut(&lane).progress.open.iter().take(count);
                let mut starts = calls.map(|open| Entry::ToolStarted(open.call.reference().clone()));
                if lane == first.lane && starts.any(|start| start == *first.entry()) {
                    return Ok(1);
                }
                return Err(diverged(first, "run a tool"));
            }
            Move::Stop => return Err(diverged(first, "wait for a decision")),
        };
        for (index, (lane, entry)) in expected.iter().enumerate() {
            let stored = records.get(index).unwrap_or(first);
            if (lane, entry) != (&stored.lane, stored.entry()) {
                return Err(diverged(stored, &format!("write {}", differing(entry, stored.entry()))));
            }
        }
        Ok(expected.len())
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
