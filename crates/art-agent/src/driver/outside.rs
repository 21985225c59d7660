//! Ends an open run without its agent.

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Entry, Lane, RunEnd, RunStatus},
};

use super::{Log, steps::close_children};
use crate::{Threads, threads::deadlines};

/// Fails the run with `error`, or else cancels it. Says whether it was open.
pub(crate) async fn end_from_outside(
    threads: &Threads,
    thread: &ThreadId,
    id: &TraceId,
    error: Option<Error>,
) -> Result<bool> {
    let claim = threads.journal().claim(thread).await?;
    let outcome = loop {
        match try_to_end(threads, thread, id, error.as_ref()).await {
            Err(conflict) if conflict.kind() == ErrorKind::Conflict => {}
            outcome => break outcome,
        }
    };
    claim.release().await;
    outcome
}

async fn try_to_end(threads: &Threads, thread: &ThreadId, id: &TraceId, error: Option<&Error>) -> Result<bool> {
    let mut log = Log::load(threads.clone(), thread.clone()).await?;
    let Some(run) = log.machine.thread.run.as_ref().filter(|run| run.trace_id == *id && run.end.is_none()) else {
        return Ok(false);
    };
    if let Some(parent) = &run.start.parent {
        let message = format!("thread {thread} is a child's; end the run of its parent, thread {}", parent.thread_id);
        return Err(Error::new(ErrorKind::InvalidState, message));
    }
    close_children(threads, run.functions.open_children(None)).await?;
    let mut entries = match error {
        None => run.stopped(RunStatus::Cancelled, "the run was cancelled".into()),
        Some(error) => {
            let mut end = RunEnd::new(RunStatus::Error);
            end.usage = run.usage();
            end.error = Some(error.clone());
            end.reason = Some("the run was given up".into());
            vec![(Lane::Main, Entry::RunEnded(end))]
        }
    };
    entries.extend(log.machine.tidy());
    let watched = deadlines::ids(&run.waits);
    log.append_and_apply(entries).await?;
    deadlines::stop_watching(&watched);
    Ok(true)
}
