//! One run, from the outside.

use std::{fmt, sync::Arc};

use art_agent::{RunEvent, RunResult};
use art_core::{Error, ErrorKind, Message, Result, ThreadId, TraceId};

use crate::{
    Events,
    follow::Until,
    launch::{Launched, Task},
    shared::Shared,
    steering,
};

/// A run that is stored. It goes on whether or not this is kept.
pub struct Handle {
    shared: Arc<Shared>,
    thread: ThreadId,
    id: TraceId,
    position: u64,
    /// Only a run that the caller has set up is tied to one task. Any other goes on wherever it can.
    task: Option<Task>,
    aborts_on_drop: bool,
}

impl Handle {
    pub(crate) fn stored(shared: Arc<Shared>, thread: ThreadId, id: TraceId, position: u64) -> Self {
        Self { shared, thread, id, position, task: None, aborts_on_drop: false }
    }

    pub(crate) fn launched(shared: Arc<Shared>, Launched { thread, id, position, task }: Launched) -> Self {
        Self { shared, thread, id, position, task: Some(task), aborts_on_drop: false }
    }

    /// Its thread.
    pub fn thread_id(&self) -> &ThreadId {
        &self.thread
    }

    /// The id of the run, or of the message that waits for one.
    pub fn id(&self) -> &TraceId {
        &self.id
    }

    /// Where the thread stood when this handle was made. [`events_from`](Self::events_from) it gives what came of a
    /// decision.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The run's events from its start, until it has ended or is suspended. A message that was given to another run
    /// has that run's from then on.
    pub fn events(&self) -> Events {
        self.events_from(0)
    }

    /// The same from a [position](RunEvent::Position) on.
    pub fn events_from(&self, position: u64) -> Events {
        let until = Until::RunStops { id: self.id.clone(), is_tied_to_task: self.task.is_some() };
        Events::new(self.shared.clone(), self.thread.clone(), position, until)
    }

    /// Waits until the run has ended or is suspended. A run that failed is a result with an
    /// [`error`](RunResult::error); an `Err` means that the message got no run, or that the outcome cannot be told.
    pub async fn result(mut self) -> Result<RunResult> {
        if let Some(task) = &mut self.task {
            return task.result().await;
        }
        let mut events = self.events_from(u64::MAX);
        let mut last = None;
        while let Some(event) = events.next().await {
            if let RunEvent::Finished(result) = event? {
                last = Some(*result);
            }
        }
        last.ok_or_else(|| Error::new(ErrorKind::Interrupted, format!("run {} has no result", self.id)))
    }

    /// Sends the run a [steering](crate::Delivery::Steer) message, and gives that message's id. `None` if the run has
    /// not begun or has ended.
    ///
    /// It is for this one run, also a [launched](crate::Host::launch) one. To send a message to a thread, whatever runs
    /// there, use [`Start::delivery`](crate::Start::delivery). If a launched run ends before it reads the message,
    /// that stays in the [inbox](crate::Host::inbox) for the thread's next run.
    pub async fn steer(&self, message: impl Into<Message>) -> Result<Option<TraceId>> {
        steering::steer(&self.shared, &self.thread, &self.id, message.into()).await
    }

    /// Makes dropping the handle of a [launched](crate::Host::launch) run interrupt that run, as a crash would.
    #[must_use]
    #[doc(hidden)]
    pub fn abort_on_drop(mut self) -> Self {
        self.aborts_on_drop = true;
        self
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(task) = self.task.as_ref().filter(|_| self.aborts_on_drop) {
            task.abort();
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("thread", &self.thread).field("id", &self.id).finish_non_exhaustive()
    }
}
