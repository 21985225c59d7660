//! The one stream that every way of running an agent reads.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use art_core::{
    ArgumentsDelta, CancelToken, Message, Notice, ThreadId, ToolCall, TraceId, Usage,
    journal::{Aside, Plan, Resolution, StepEnd, StepRef, StepStart, Suspension},
};
use futures_core::Stream;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};

use crate::{RunResult, ToolCallRecord};

/// Something that happens in a run. Whatever the journal records has been stored before its event comes.
///
/// In JSON it is `{"type": "text", "data": "Hi"}`, and a call has `id`, `tool_name` and `arguments`. Events hold hidden
/// reasoning, tool outputs and providers' errors, so choose which of them an end user gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEvent {
    /// The run has begun or has been resumed.
    #[non_exhaustive]
    Started {
        /// The thread.
        thread_id: ThreadId,
        /// The run.
        trace_id: TraceId,
    },
    /// A reply to the user begins. In a PES run that is only the synthesis.
    TurnStarted,
    /// More visible text of that reply. It never holds a think block.
    Text(String),
    /// Forget the text since [`TurnStarted`](Self::TurnStarted): the reply starts again.
    TextReset,
    /// The reply is over, once for each turn, also on failure or cancellation.
    TurnEnded,
    /// More hidden reasoning.
    Thinking(String),
    /// A model call, a tool or a child reported these tokens.
    Usage(Usage),
    /// A tool is about to run.
    ToolStarted(#[serde(with = "crate::tool_record::started")] Box<ToolCall>),
    /// A call has its output, whether the tool ran or was refused.
    ToolFinished(Box<ToolCallRecord>),
    /// The plan, or the status of one of its items, has changed.
    Plan(Box<Plan>),
    /// A warning, a retry or a fallback.
    Notice(Notice),
    /// Always last. A failure is a result with [`error`](RunResult::error) set.
    Finished(Box<RunResult>),
    /// The agent of this name has taken the run over.
    HandedOff(String),
    /// Something has happened in a child. A grandchild's event lies inside the child's.
    Child(Box<ChildEvent>),
    /// [Detailed](crate::Run::detailed_events): the thread has this many records, and the events of all of them have
    /// come. A reader that is cut off reads the journal from here.
    Position(u64),
    /// Detailed: follows [`TurnStarted`](Self::TurnStarted) and names that reply. The name stays the same when the
    /// reply is tried again, also after a crash.
    MessageId(String),
    /// Detailed: more of the arguments of a call that the model is still writing. The call may never be completed.
    ToolArguments(Box<ArgumentsDelta>),
    /// Detailed: a wait has begun. Other work may go on beside it.
    Waiting(Box<Suspension>),
    /// Detailed: a step of a durable function is about to run.
    StepStarted(Box<StepStart>),
    /// Detailed: a step has its outcome.
    StepFinished(Box<StepEnd>),
    /// Detailed: a wait is over.
    WaitEnded(Box<Resolution>),
    /// Only when a host follows a thread: the user has said this.
    #[non_exhaustive]
    Asked {
        /// The run that it began, or its id in the inbox if it was given to a run that was under way.
        id: TraceId,
        /// The message, as the hooks let it pass.
        message: Message,
    },
    /// Only when a host follows a thread: a message has been answered beside the suspended run.
    AnsweredAside(Box<Aside>),
}

/// An event of a child run, marked with whose it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChildEvent {
    /// The name of the agent that was given the task.
    pub agent: Option<String>,
    /// The child's thread.
    pub thread_id: ThreadId,
    /// The parent's step that the child is. A delegate's has the id of the tool call.
    pub step: StepRef,
    /// What happened.
    pub event: RunEvent,
}

impl ChildEvent {
    /// `event` of the child on `thread_id`, which is its parent's `step`.
    #[doc(hidden)]
    pub fn new(agent: Option<String>, thread_id: ThreadId, step: StepRef, event: RunEvent) -> Self {
        Self { agent, thread_id, step, event }
    }
}

/// The events of a run. The run advances only while they are read.
///
/// Dropping them interrupts it as a crash would, so that it can be resumed; see [`cancel_on_drop`](Self::cancel_on_drop).
pub struct RunEvents {
    events: BoxStream<'static, RunEvent>,
    cancel: CancelToken,
    cancels_on_drop: bool,
}

impl RunEvents {
    pub(crate) fn new(events: BoxStream<'static, RunEvent>, cancel: CancelToken) -> Self {
        Self { events, cancel, cancels_on_drop: false }
    }

    /// Makes dropping these events cancel the run, as when a browser's tab closes. A task then records its end.
    #[must_use]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// The token that cancels this run alone.
    pub fn cancel_token(&self) -> &CancelToken {
        &self.cancel
    }

    /// The next event, or `None` after [`RunEvent::Finished`].
    pub async fn next(&mut self) -> Option<RunEvent> {
        self.events.next().await
    }
}

impl Stream for RunEvents {
    type Item = RunEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        self.events.as_mut().poll_next(cx)
    }
}

impl Drop for RunEvents {
    fn drop(&mut self) {
        if self.cancels_on_drop
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.cancel.cancel();
            runtime.spawn(std::mem::replace(&mut self.events, stream::empty().boxed()).count());
        }
    }
}

impl fmt::Debug for RunEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RunEvents(..)")
    }
}
