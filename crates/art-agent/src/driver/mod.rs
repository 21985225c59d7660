//! Does the I/O for the moves that `decide` chooses, and records what comes of them.
//!
//! The driver is a state machine that the event stream polls, so a token costs no task, channel or lock.

mod log;
mod model;
mod open;
mod opening;
mod reply;
mod tools;

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use art_core::{
    CallOptions, Result, Schema, ToolContext,
    journal::{Entry, Lane, Record, RunStatus, ThreadClaim},
};
use futures_core::Stream;
use futures_util::{StreamExt, future::BoxFuture, stream};
use tokio::time::Instant;
use tracing::Span;

pub(crate) use open::stored_schema;

use crate::{
    Agent, RunEvent, RunResult, StateSaving,
    decide::{Entries, Move, decide},
    request::Request,
    spans,
};

pub(crate) fn events(request: Request) -> impl Stream<Item = RunEvent> + Send + 'static {
    stream::once(Box::pin(open::open(request))).flat_map(|opened| match opened {
        Ok(driver) => stream::unfold(driver, Driver::next_event).right_stream(),
        Err(result) => stream::iter([RunEvent::Finished(result)]).left_stream(),
    })
}

struct Driver {
    agent: Agent,
    log: log::Log,
    claim: Option<ThreadClaim>,
    /// What every model call of the run shares.
    options: CallOptions,
    context: ToolContext,
    output: Option<Schema>,
    cancellation: Cancellation,
    activity: Activity,
    outbox: VecDeque<RunEvent>,
    is_turn_open: bool,
    /// When this process took the run, and how long the run had taken by then.
    clock: (Instant, Duration),
    span: Span,
}

enum Activity {
    Deciding,
    Asking(Box<model::Pending>),
    Reading(Box<model::Reading>),
    Using(Box<tools::Batch>),
    Finished,
}

/// Waits for the run's cancel token, through one future that lasts the whole run.
struct Cancellation(futures_util::future::Fuse<BoxFuture<'static, ()>>);

impl Cancellation {
    /// `None` if the run is cancelled while `work` waits.
    async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending if futures_core::FusedFuture::is_terminated(&self.0) => Poll::Ready(None),
            Poll::Pending => Pin::new(&mut self.0).poll(cx).map(|()| None),
        })
        .await
    }
}

impl Driver {
    async fn next_event(mut self: Box<Self>) -> Option<(RunEvent, Box<Self>)> {
        loop {
            if let Some(event) = self.outbox.pop_front() {
                return Some((event, self));
            }
            let outcome = match std::mem::replace(&mut self.activity, Activity::Deciding) {
                Activity::Reading(reading) => self.read(reading).await,
                // Boxed, so that the future which is made for each token stays small.
                Activity::Deciding => Box::pin(self.make_move()).await,
                Activity::Asking(pending) => Box::pin(self.ask(*pending)).await,
                Activity::Using(batch) => Box::pin(self.finish_next_call(*batch)).await,
                Activity::Finished => return None,
            };
            if let Err(error) = outcome {
                Box::pin(self.finish(Some(error))).await;
            }
        }
    }

    async fn make_move(&mut self) -> Result<()> {
        let next = decide(&self.log.state, self.output.as_ref());
        if let (Move::Ask(_) | Move::Use { .. }, Some(ending)) = (&next, self.reason_to_stop()) {
            return self.write(ending).await;
        }
        match next {
            Move::Write(entries) => self.write(entries).await,
            Move::Ask(ask) => self.request(ask).await,
            Move::Use { lane, count } => self.start_calls(lane, count).await,
            Move::Stop => {
                self.finish(None).await;
                Ok(())
            }
        }
    }

    /// The two reasons that the journal cannot know.
    fn reason_to_stop(&self) -> Option<Entries> {
        let run = self.log.state.run.as_ref()?;
        if self.context.cancel_token().is_cancelled() {
            return Some(run.stopped(RunStatus::Cancelled, "the run was cancelled".into()));
        }
        let cap = run.settings.budget.time.filter(|&cap| self.clock.1 + self.clock.0.elapsed() >= cap)?;
        Some(run.over_budget(&format!("{cap:?} of time")))
    }

    async fn write_one(&mut self, lane: &Lane, entry: Entry) -> Result<()> {
        self.write(vec![(lane.clone(), entry)]).await
    }

    async fn write(&mut self, entries: Entries) -> Result<()> {
        for record in self.log.append(entries).await? {
            self.log.state.apply(&record)?;
            self.announce(&record);
        }
        Ok(())
    }

    fn announce(&mut self, record: &Record) {
        let state = &self.log.state;
        let (event, usage) = match record.entry() {
            Entry::Notice(notice) => (Some(RunEvent::Notice(notice.clone())), None),
            Entry::Planned(_) | Entry::ItemChanged(_) => (state.plan.clone().map(Box::new).map(RunEvent::Plan), None),
            Entry::ModelReplied(reply) => (None, Some(&reply.metadata.usage)),
            Entry::ModelFailed(failure) => (None, Some(&failure.usage)),
            Entry::ToolFinished(end) => {
                let made = state.run.as_ref().and_then(|run| run.tool_calls.last());
                (made.cloned().map(Box::new).map(RunEvent::ToolFinished), Some(&end.usage))
            }
            _ => (None, None),
        };
        self.outbox.extend(event);
        self.outbox.extend(usage.filter(|usage| !usage.is_unknown()).cloned().map(RunEvent::Usage));
    }

    fn close_turn(&mut self) {
        if std::mem::take(&mut self.is_turn_open) {
            self.outbox.push_back(RunEvent::TurnEnded);
        }
    }

    /// A failure here is one that the journal could not take, so the run stays open there and can be resumed.
    async fn finish(&mut self, failure: Option<art_core::Error>) {
        self.activity = Activity::Finished;
        self.close_turn();
        let tidied = self.leave_thread().await;
        if let Some(claim) = self.claim.take() {
            claim.release().await;
        }
        let result =
            RunResult::of(self.log.thread.clone(), std::mem::take(&mut self.log.state), failure.or(tidied.err()));
        spans::record_result(&std::mem::replace(&mut self.span, Span::none()), &result);
        self.outbox.push_back(RunEvent::Finished(Box::new(result)));
    }

    async fn leave_thread(&mut self) -> Result<()> {
        let agent = self.agent.clone();
        let thread = agent.threads().get(&self.log.thread);
        if let Some(edited) = thread.take_edited_state().filter(|_| agent.0.state_saving == StateSaving::Implicit) {
            self.write_one(&Lane::Main, Entry::StateSet(edited)).await?;
        }
        let Some((_, suspension)) = self.log.state.run.as_ref().and_then(|run| run.suspension.clone()) else {
            return Ok(());
        };
        self.log.keep_in(agent.threads()).await?;
        thread.expire_in_time(suspension);
        Ok(())
    }
}
