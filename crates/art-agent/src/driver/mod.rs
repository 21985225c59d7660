//! Does the I/O for the moves that `decide` chooses, and records what comes of them.
//!
//! The driver is a state machine that the event stream polls, so a token costs no task, channel or lock.

mod calls;
mod cancellation;
mod ending;
mod log;
mod meter;
mod model;
mod outside;
mod price;
mod prompt;
mod staging;
mod start;
mod steering;
mod steps;
mod waits;

use std::{collections::VecDeque, sync::Arc};

use art_core::{
    CallOptions, Result, Schema, ToolContext,
    journal::{Entry, Lane, Record, RunStatus, ThreadClaim},
};
use futures_core::Stream;
use futures_util::{StreamExt, stream};
use tracing::Span;

use self::{
    cancellation::Cancellation,
    log::{IfAnswered, Log},
    meter::{Meter, Next},
    staging::Staging,
    start::AgentChain,
};
pub(crate) use self::{
    outside::end_from_outside,
    start::{ApiKeys, RememberedModels, Templates, stored_schema},
    steps::{Child, Function, run_child},
};
use crate::{
    Agent, RunEvent,
    budget::Counts,
    decide::{Entries, Move},
    hook::Hooks,
    request::RunRequest,
    retelling::announce,
};

pub(crate) fn events(request: RunRequest) -> impl Stream<Item = RunEvent> + Send + 'static {
    stream::once(Box::pin(start::new_driver(request))).flat_map(|started| match started {
        Ok(driver) => stream::unfold(driver, Driver::next_event).right_stream(),
        Err(result) => stream::iter([RunEvent::Finished(result)]).left_stream(),
    })
}

struct Driver {
    /// The agent that has the run now. After a handoff that is not the one that the caller asked.
    agent: Agent,
    chain: AgentChain,
    hooks: Hooks,
    api_keys: ApiKeys,
    log: Log,
    staging: Staging,
    claim: Option<ThreadClaim>,
    /// What every model call of the agent shares.
    options: CallOptions,
    context: ToolContext,
    output: Option<Schema>,
    meter: Arc<Meter>,
    /// What the run's children inherit, once it has been needed.
    lineage: Option<Arc<steps::Lineage>>,
    /// How the run is joined to its parent, if it is a child.
    child: Option<Child>,
    /// Whether a child's trouble, or code that no longer fits the journal, has ended the run.
    was_halted: bool,
    cancellation: Cancellation,
    activity: Activity,
    /// Events that the reader has not had yet.
    outbox: VecDeque<RunEvent>,
    is_detailed: bool,
    is_turn_open: bool,
    span: Span,
}

enum Activity {
    Deciding,
    Calling(Box<model::RecordedCall>),
    Streaming(Box<model::StreamingCall>),
    RunningTools(Box<calls::Batch>),
    Finished,
}

impl Driver {
    async fn next_event(mut self: Box<Self>) -> Option<(RunEvent, Box<Self>)> {
        loop {
            if self.staging.is_empty()
                && let Some(event) = self.outbox.pop_front()
            {
                return Some((event, self));
            }
            let outcome = match std::mem::replace(&mut self.activity, Activity::Deciding) {
                Activity::Streaming(reading) => self.read(reading).await,
                // Boxed, so that the future which is made for each token stays small.
                Activity::Deciding => Box::pin(self.make_move()).await,
                Activity::Calling(call) => Box::pin(self.call_model(*call)).await,
                Activity::RunningTools(batch) => Box::pin(self.follow_calls(batch)).await,
                Activity::Finished => return None,
            };
            if let Err(error) = outcome {
                Box::pin(self.finish(Some(error))).await;
            }
        }
    }

    async fn make_move(&mut self) -> Result<()> {
        let mut next = self.log.machine.decide(self.output.as_ref());
        let begins_work = matches!(next, Move::Ask(_) | Move::EnterWorkflow | Move::RunTools { .. });
        if begins_work && let Some(ending) = self.early_ending() {
            next = Move::Write(ending);
        }
        if !self.staging.is_empty() && !self.can_join_staged(&next) {
            return self.write(Entries::new()).await;
        }
        match next {
            Move::Write(entries) if matches!(entries.last(), Some((_, Entry::RunEnded(_)))) => {
                Box::pin(self.end_run(entries)).await
            }
            Move::Write(entries) => self.write_unless_answered(entries).await.map(drop),
            Move::Ask(ask) if self.lacks_price() => Box::pin(self.end_without_price(&ask.lane)).await,
            Move::Ask(ask) if self.has_messages_before(&ask) => Box::pin(self.steer()).await,
            Move::Ask(ask) => self.record_request(ask).await,
            Move::RunTools { lane, count } => self.start_calls(lane, count).await,
            Move::EnterWorkflow => self.enter_workflow(),
            Move::Stop => {
                Box::pin(self.finish(None)).await;
                Ok(())
            }
        }
    }

    /// The run's end, if it must stop for a reason that `decide` cannot see: cancellation, the clock, or what its
    /// parents and their other children have spent.
    fn early_ending(&self) -> Option<Entries> {
        let run = self.log.machine.thread.run.as_ref()?;
        if self.context.cancel_token().is_cancelled() || run.is_told_to_stop {
            return Some(run.stopped(RunStatus::Cancelled, "the run was cancelled".into()));
        }
        self.meter.reached_before(Next::Work).map(|cap| run.over_budget(&cap))
    }

    async fn write_one(&mut self, lane: &Lane, entry: Entry) -> Result<()> {
        self.write(vec![(lane.clone(), entry)]).await
    }

    async fn write(&mut self, entries: Entries) -> Result<()> {
        if !self.staging.is_empty() && self.write_with_staged(entries.clone()).await? {
            return Ok(());
        }
        if entries.is_empty() {
            return Ok(());
        }
        let records = self.log.append(entries, IfAnswered::Append).await?;
        self.apply_records(&records.unwrap_or_default())
    }

    /// Says whether the entries were stored.
    async fn write_unless_answered(&mut self, entries: Entries) -> Result<bool> {
        if !self.staging.is_empty() {
            return self.write_with_staged(entries).await;
        }
        let Some(records) = self.log.append(entries, IfAnswered::Yield).await? else { return Ok(false) };
        self.apply_records(&records)?;
        Ok(true)
    }

    /// Acts on records that have just been stored or staged.
    fn apply_records(&mut self, records: &[Record]) -> Result<()> {
        for record in records {
            let before = self.spent();
            self.log.machine.apply(record)?;
            let more = self.spent().since(before);
            // A child has put its spending on the meter itself.
            if more != Counts::default() && !matches!(record.entry(), Entry::ChildSpent(_)) {
                self.meter.add(more);
            }
            announce(&self.log.machine, record, self.is_detailed, &mut self.outbox);
        }
        if self.is_detailed {
            self.outbox.push_back(RunEvent::Position(self.log.machine.thread.next_seq));
        }
        Ok(())
    }

    fn spent(&self) -> Counts {
        self.log.machine.thread.run.as_ref().map(|run| run.spent.counts).unwrap_or_default()
    }

    fn close_turn(&mut self) {
        if std::mem::take(&mut self.is_turn_open) {
            self.outbox.push_back(RunEvent::TurnEnded);
        }
    }
}
