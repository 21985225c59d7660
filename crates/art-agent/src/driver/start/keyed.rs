//! Makes a run with a key happen once.

use art_core::{
    Error, ErrorKind, Result, TraceId,
    journal::{Entry, JournalExt, Record},
};

use crate::{RunResult, driver::Log, kinds::Machine, state::key_used_by};

fn is_start(record: &Record) -> bool {
    matches!(record.entry(), Entry::RunStarted(_))
}

/// The result of the run `key`, if later runs have followed it.
pub(super) async fn earlier_result(log: &Log, key: &TraceId) -> Result<Option<RunResult>> {
    let thread = &log.thread_id;
    let state = &log.machine.thread;
    if state.run.as_ref().is_some_and(|run| run.trace_id == *key) || !state.past.may_have_used(key) {
        return Ok(None);
    }
    let records = log.threads.journal().read_all(thread).await?;
    if records.iter().any(|record| !is_start(record) && key_used_by(record) == Some(key)) {
        let message = format!("the message `{key}` has left the inbox of thread {thread} without a run of its own");
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    let Some(start) = records.iter().rposition(|record| is_start(record) && record.trace_id.as_ref() == Some(key))
    else {
        return Ok(None);
    };
    let Some(next_start) = (start + 1..records.len()).find(|&index| is_start(&records[index])) else { return Ok(None) };
    Ok(Some(RunResult::of(thread.clone(), Machine::fold(&records[..next_start])?, None)))
}

/// Whether the run `key` has begun. If it has not, this fails unless it is that run's turn.
pub(super) fn has_begun(log: &Log, key: &TraceId) -> Result<bool> {
    let thread = &log.machine.thread;
    let obstacle = match &thread.run {
        Some(run) if run.trace_id == *key => return Ok(true),
        Some(run) if run.is_suspended => "has a run that waits; answer that first",
        Some(run) if run.end.is_none() => "has a run that was interrupted; resume that first",
        _ if !thread.inbox.admits(key) => "has messages in its inbox, which a host takes first",
        _ => return Ok(false),
    };
    Err(Error::new(ErrorKind::ThreadBusy, format!("thread {} {obstacle}", log.thread_id)))
}
