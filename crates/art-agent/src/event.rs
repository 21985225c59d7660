//! The one stream that every way of running an agent reads.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use art_core::{Notice, ThreadId, ToolCall, TraceId, Usage, journal::Plan};
use futures_core::Stream;
use futures_util::{StreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};

use crate::{RunResult, ToolCallRecord};

/// Something that happens in a run. Whatever the journal records has been stored before its event comes.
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
    ToolStarted(Box<ToolCall>),
    /// A call has its output, whether the tool ran or was refused.
    ToolFinished(Box<ToolCallRecord>),
    /// The plan, or the status of one of its items, has changed.
    Plan(Box<Plan>),
    /// A warning, a retry or a fallback.
    Notice(Notice),
    /// Always last. A failure is a result with [`error`](RunResult::error) set.
    Finished(Box<RunResult>),
}

/// The events of a run. The run advances only while they are read; dropping them interrupts it, as a crash would.
pub struct RunEvents(pub(crate) BoxStream<'static, RunEvent>);

impl RunEvents {
    /// The next event, or `None` after [`RunEvent::Finished`].
    pub async fn next(&mut self) -> Option<RunEvent> {
        self.0.next().await
    }
}

impl Stream for RunEvents {
    type Item = RunEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        self.0.as_mut().poll_next(cx)
    }
}

impl fmt::Debug for RunEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RunEvents(..)")
    }
}
