//! Durable functions, from the driver's side.
//!
//! A [`Function`] is one pass through one function, from its top. It answers from the stored steps where it can,
//! and otherwise asks the driver through a [`Mailbox`], since only the driver writes to the journal.

mod child;
mod copied_waits;
mod function;
mod mailbox;
mod serve;
mod workflow;

use std::{sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result, ThreadId, ToolCall, ToolContext, TraceId, journal::RunStatus};
use futures_util::future::BoxFuture;

pub(crate) use self::{
    child::{Child, run_child},
    function::Function,
};
pub(super) use self::{
    copied_waits::CopiedWaits,
    mailbox::{Halt, Mailbox, StepRequest},
    serve::WaitingSteps,
};
use super::{ApiKeys, Driver, Log, Meter, calls::Batch};
use crate::Threads;

/// What a run's children and waits take from it.
pub(crate) struct Lineage {
    threads: Threads,
    thread: ThreadId,
    trace_id: TraceId,
    agent: Option<String>,
    user_id: Option<String>,
    session_id: Option<String>,
    meter: Arc<Meter>,
    suspension_timeout: Option<Duration>,
    streams: bool,
    is_detailed: bool,
    pub(crate) context: ToolContext,
    pub(crate) api_keys: ApiKeys,
}

impl Lineage {
    pub(crate) fn usd_left(&self) -> Option<f64> {
        self.meter.usd_left()
    }
}

impl Driver {
    pub(super) fn function_for(&mut self, call: &ToolCall, batch: &Batch) -> Result<Arc<Function>> {
        let run = self.log.run()?;
        let lineage = self.lineage.get_or_insert_with(|| {
            Arc::new(Lineage {
                threads: self.log.threads.clone(),
                thread: self.log.thread_id.clone(),
                trace_id: run.trace_id.clone(),
                agent: run.current().name.clone(),
                user_id: run.start.user_id.clone(),
                session_id: run.start.session_id.clone(),
                meter: self.meter.clone(),
                suspension_timeout: run.settings().suspension_timeout,
                streams: run.settings().stream.unwrap_or(false),
                is_detailed: self.is_detailed,
                context: self.context.clone(),
                api_keys: self.api_keys.clone(),
            })
        });
        let stored = run.functions.of(call.id()).cloned().unwrap_or_default();
        Ok(Arc::new(Function::new(call.clone(), stored, lineage.clone(), batch.mailbox.clone())))
    }
}

/// Ends the open runs of children that nobody waits for any more, and of theirs, so that none is left an orphan.
/// They end as cancelled, which a parent that is resumed can take up again.
pub(super) fn close_children(threads: &Threads, children: Vec<ThreadId>) -> BoxFuture<'_, Result<()>> {
    Box::pin(async move {
        for child in children {
            // An append of a child that was dropped just now may still land.
            match close(threads, &child).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => close(threads, &child).await?,
                closed => closed?,
            }
        }
        Ok(())
    })
}

async fn close(threads: &Threads, child: &ThreadId) -> Result<(), Error> {
    let mut log = Log::load(threads.clone(), child.clone()).await?;
    let Some(run) = log.machine.thread.run.as_ref().filter(|run| run.start.parent.is_some()) else { return Ok(()) };
    close_children(threads, run.functions.open_children(None)).await?;
    if run.end.is_some() {
        return Ok(());
    }
    let mut entries = run.stopped(RunStatus::Cancelled, "its parent no longer waits for it".into());
    entries.extend(log.machine.tidy());
    log.append_and_apply(entries).await
}
