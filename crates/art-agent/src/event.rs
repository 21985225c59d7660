//! The one stream that every way of running an agent reads.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use art_core::{CancelToken, Notice, ThreadId, ToolCall, TraceId, Usage, journal::Plan};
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
    /// A model call or a tool reported these tokens.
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
