//! What a program asks of its host.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use art_agent::{Decision, Run, Team, Threads};
use art_core::{
    Error, ErrorKind, Message, Result, ThreadId, TraceId,
    journal::{Entry, InboxMessage, Journal, JournalExt},
};
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    Events, Handle, HostBuilder, Spending, Start, aside, attend, follow::Until, inbox, launch, lock::lock,
    shared::Shared,
};

/// Runs agents in tasks of its own, whether or not anybody reads them. Cheap to clone.
///
/// Dropping it ends the search for work, and lets the runs in hand go on. To stop those, use
/// [`shutdown`](Self::shutdown).
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

impl Host {
    /// A host that keeps its threads in `journal`.
    pub fn builder(journal: impl Journal + 'static) -> HostBuilder {
        HostBuilder::new(Arc::new(journal))
    }

    /// Its agents and workflows.
    pub fn team(&self) -> &Team {
        &self.0.team
    }

    /// Its stored threads, to read, list, fork and delete.
    pub fn threads(&self) -> &Threads {
        &self.0.threads
    }

    /// How many runs are going on in it now.
    pub fn running(&self) -> usize {
        *self.0.running.borrow()
    }

    /// What its runs have cost so far. Each call counts as soon as it is stored.
    pub fn spending(&self) -> Spending {
        lock(&self.0.spending).clone()
    }

    /// Prepares to send `message` to the agent of this name. Await it, and the message is stored.
    pub fn start(&self, agent: impl Into<String>, message: impl Into<Message>) -> Start {
        Start::new(self.0.clone(), agent.into(), message.into())
    }

    /// Runs a run that you have set up yourself, with an agent that has this host's journal. It returns once the run
    /// has a place and its start is stored, and fails if the thread is busy.
    pub async fn launch(&self, run: Run) -> Result<Handle> {
        let launched = launch::launch(&self.0, run, self.0.place().await?).await?;
        Ok(Handle::launched(self.0.clone(), launched))
    }

    /// Takes up a run that failed, was cancelled or stopped at a limit, as in
    /// `resume(thread, |run| run.max_iterations(20))`.
    pub async fn resume(&self, thread: impl Into<ThreadId>, adjust: impl FnOnce(Run) -> Run) -> Result<Handle> {
        let thread = self.0.existing(&thread.into()).await?;
        self.launch(adjust(self.0.continuation(&thread.id, &self.0.last_run(&thread).await?.start)?)).await
    }

    /// Answers the wait `suspension` of the thread's run, which then goes on. Of several answers one counts.
    pub async fn decide(&self, thread: impl Into<ThreadId>, suspension: &str, decision: Decision) -> Result<Handle> {
        let thread = thread.into();
        let run = self.own_run(&thread).await?;
        let record = self.0.journal().resolve(&thread, suspension, decision).await?;
        attend::wake(&self.0, &thread);
        Ok(Handle::stored(self.0.clone(), thread, run, record.seq))
    }

    /// Sends the thread's run the signal `name`, which is kept until a step waits for it.
    pub async fn signal(&self, thread: impl Into<ThreadId>, name: &str, value: Value) -> Result<Handle> {
        let thread = thread.into();
        let run = self.own_run(&thread).await?;
        let record = self.0.journal().signal(&thread, name, value).await?;
        attend::wake(&self.0, &thread);
        Ok(Handle::stored(self.0.clone(), thread, run, record.seq))
    }

    /// Has the thread's open run cancelled, in whichever process it is, with its waits and children. `None` if there
    /// is no such run. Messages in the inbox stay, and get their runs.
    ///
    /// While a message is being answered [aside](crate::Delivery::Aside), it stops that answer, and the run waits on.
    pub async fn stop(&self, thread: impl Into<ThreadId>) -> Result<Option<Handle>> {
        let thread = self.0.existing(&thread.into()).await?;
        inbox::refuse_child(&thread)?;
        let target = aside::at_work(&self.0, &thread).await?.map_or(thread.id.clone(), |side| side.id);
        let run = request_stop(&self.0, &target).await?;
        Ok(run.map(|run| Handle::stored(self.0.clone(), thread.id, run, thread.records)))
    }

    /// Takes the message `id` out of the thread's inbox, and says whether it was there. If it is being answered aside,
    /// that stops.
    pub async fn withdraw(&self, thread: impl Into<ThreadId>, id: &TraceId) -> Result<bool> {
        let thread = thread.into();
        let why = Error::new(ErrorKind::InvalidState, "the message was withdrawn");
        if let Some(side) = aside::begun(&self.0, &thread, id).await? {
            request_stop(&self.0, &side.id).await?;
        }
        inbox::dismiss(&self.0, &thread, id, why).await
    }

    /// The messages that wait for the thread, oldest first.
    pub async fn inbox(&self, thread: impl Into<ThreadId>) -> Result<Vec<InboxMessage>> {
        let thread = self.0.existing(&thread.into()).await?;
        let mut messages = Vec::new();
        for seq in thread.inbox_records() {
            messages.push(inbox::message_at(&self.0, &thread.id, seq).await?);
        }
        Ok(messages)
    }

    /// The handle of the thread's run or message `id`. If there is none yet, its events wait for it.
    pub fn handle(&self, thread: impl Into<ThreadId>, id: impl Into<TraceId>) -> Handle {
        Handle::stored(self.0.clone(), thread.into(), id.into(), 0)
    }

    /// The handle of the thread's last run, whoever began it.
    pub async fn last_run(&self, thread: impl Into<ThreadId>) -> Result<Handle> {
        let thread = self.0.existing(&thread.into()).await?;
        let run = self.0.last_run(&thread).await?.id;
        Ok(Handle::stored(self.0.clone(), thread.id, run, thread.records))
    }

    /// The thread's events from a [position](art_agent::RunEvent::Position) on, through all its runs, until it has
    /// nothing more to do. 0 is its beginning.
    pub fn follow(&self, thread: impl Into<ThreadId>, position: u64) -> Events {
        Events::new(self.0.clone(), thread.into(), position, Until::AtRest)
    }

    /// As [`follow`](Self::follow), but the events end with what is stored now.
    pub fn retell(&self, thread: impl Into<ThreadId>, position: u64) -> Events {
        Events::new(self.0.clone(), thread.into(), position, Until::CaughtUp)
    }

    /// Begins no more runs, and gives those in hand up to `grace` to stop. What is left is interrupted, for the next
    /// host to continue. Messages and decisions are still stored.
    ///
    /// In the second half of `grace` a run stops before its next model call, so that few are cut inside a tool. With
    /// no grace at all, the runs are left as a crash would leave them.
    pub async fn shutdown(&self, grace: Duration) {
        let shared = &self.0;
        let mut running = shared.running.subscribe();
        shared.places.close();
        shared.leaves_in_order.fetch_or(!grace.is_zero(), Ordering::Relaxed);
        for next_stage in [&shared.leaving, &shared.closed] {
            drop(timeout(grace / 2, running.wait_for(|runs| *runs == 0)).await);
            next_stage.cancel();
        }
        drop(running.wait_for(|runs| *runs == 0).await);
    }

    /// The id of the thread's last run, or why this host cannot continue that.
    #[doc(hidden)]
    pub async fn own_run(&self, thread: &ThreadId) -> Result<TraceId> {
        let summary = self.0.existing(thread).await?;
        inbox::refuse_child(&summary)?;
        let run = self.0.last_run(&summary).await?;
        self.0.continuation(thread, &run.start).map(|_| run.id)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("team", &self.0.team).field("running", &self.running()).finish_non_exhaustive()
    }
}

/// Asks whoever has the thread's open run to cancel it, and gives that run.
async fn request_stop(shared: &Arc<Shared>, thread: &ThreadId) -> Result<Option<TraceId>> {
    loop {
        let mut summary = shared.existing(thread).await?;
        if !summary.has_open_run() {
            return Ok(None);
        }
        let run = shared.last_run(&summary).await?.id;
        if inbox::try_append(shared, &mut summary, Entry::StopRequested).await? {
            attend::act_on(shared, &summary);
            return Ok(Some(run));
        }
    }
}
