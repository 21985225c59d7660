//! Gives a run a task of its own.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use art_agent::{Run, RunEvent, RunEvents, RunResult};
use art_core::{Error, ErrorKind, Result, ThreadId, TraceId, journal::Entry};
use tokio::{sync::OwnedSemaphorePermit, task::JoinHandle, time::timeout};

use crate::{
    attend,
    draining::ActiveWork,
    feed::Broadcast,
    inbox,
    lock::lock,
    shared::{Shared, shut_down},
};

const TIME_TO_NOTE_LEAVING: Duration = Duration::from_secs(2);

pub(crate) struct Launched {
    pub(crate) thread: ThreadId,
    pub(crate) id: TraceId,
    /// How many records the thread had once the run was taken up.
    pub(crate) position: u64,
    pub(crate) task: Task,
}

/// Dropping it lets the run go on.
pub(crate) struct Task(JoinHandle<Option<RunResult>>);

impl Task {
    pub(crate) async fn result(&mut self) -> Result<RunResult> {
        match (&mut self.0).await {
            Ok(result) => result.ok_or_else(shut_down),
            Err(_) => Err(Error::new(ErrorKind::Interrupted, "the run's task has panicked or was dropped")),
        }
    }

    pub(crate) fn abort(&self) {
        self.0.abort();
    }
}

/// Counts a run for as long as it lives.
struct RunCount(Arc<Shared>);

impl RunCount {
    fn new(shared: &Arc<Shared>) -> Self {
        shared.running.send_modify(|runs| *runs += 1);
        Self(shared.clone())
    }
}

impl Drop for RunCount {
    fn drop(&mut self) {
        self.0.running.send_modify(|runs| *runs -= 1);
    }
}

/// The fields drop in this order, so that the claim has ended before anybody is told that the run has stopped.
struct ActiveRun {
    events: RunEvents,
    broadcast: Broadcast,
    _place: OwnedSemaphorePermit,
    count: RunCount,
}

/// Returns when the run's start is stored, or with what has refused it.
pub(crate) async fn launch(shared: &Arc<Shared>, run: Run, place: OwnedSemaphorePermit) -> Result<Launched> {
    let count = RunCount::new(shared);
    let mut events = run.detailed_events();
    let first = tokio::select! {
        event = events.next() => event,
        () = shared.closed.cancelled() => return Err(shut_down()),
    };
    match (first, events.next().await) {
        (Some(RunEvent::Started { thread_id, trace_id, .. }), Some(RunEvent::Position(position))) => {
            let broadcast = shared.feeds.of(&thread_id).begin(events.cancel_token().clone(), position);
            let running = ActiveRun { events, broadcast, _place: place, count };
            let task = Task(tokio::spawn(drive(running, thread_id.clone())));
            Ok(Launched { thread: thread_id, id: trace_id, position, task })
        }
        (Some(RunEvent::Finished(result)), _) => never_ran(*result),
        _ => unreachable!("a run begins with its start and position, or is refused"),
    }
}

/// A run that was refused, or an earlier one with the same key.
fn never_ran(result: RunResult) -> Result<Launched> {
    match (result.trace_id.clone(), &result.error) {
        (Some(id), _) => {
            let thread = result.thread_id.clone();
            Ok(Launched { thread, id, position: 0, task: Task(tokio::spawn(async { Some(result) })) })
        }
        (None, Some(error)) => Err(error.clone()),
        (None, None) => unreachable!("a run without an id has an error"),
    }
}

async fn drive(mut running: ActiveRun, thread: ThreadId) -> Option<RunResult> {
    let shared = running.count.0.clone();
    let result = tokio::select! {
        biased;
        result = pass_events_on(&mut running) => result,
        () = shared.closed.cancelled() => None,
    };
    let ActiveRun { events, broadcast, _place: place, count } = running;
    drop(events);
    if result.is_none() && shared.has_agents() && shared.leaves_in_order.load(Ordering::Relaxed) {
        // Without the record, this only counts as a crash.
        drop(timeout(TIME_TO_NOTE_LEAVING, note_leaving(&shared, &thread)).await);
    }
    drop((broadcast, place, count));
    // A host without agents only runs what its owner launches, and the owner reads the result.
    if shared.has_agents() {
        if let Some(RunResult { error: Some(error), .. }) = &result {
            tracing::warn!(%thread, %error, "a run has failed");
        }
        attend::wake(&shared, &thread);
    }
    result
}

async fn note_leaving(shared: &Shared, thread: &ThreadId) -> Result<bool> {
    inbox::try_append(shared, &mut shared.existing(thread).await?, Entry::RunLeft).await
}

async fn pass_events_on(running: &mut ActiveRun) -> Option<RunResult> {
    let mut work = ActiveWork::default();
    loop {
        let event = running.events.next().await?;
        if let RunEvent::Usage(usage) = &event {
            lock(&running.count.0.spending).add(usage);
        }
        match event {
            RunEvent::Finished(result) => {
                lock(&running.count.0.spending).note_end(&result);
                return Some(*result);
            }
            event if work.is_idle_after(&event) && running.count.0.leaving.is_cancelled() => return None,
            event => running.broadcast.send(event),
        }
        tokio::task::coop::consume_budget().await;
    }
}
