//! Makes way for a new run. Every call gets a result, so that every wire accepts the thread.

use art_core::{
    Error, ErrorKind, Result, ThreadId, ToolOutput,
    journal::{Entry, RunStatus, SuspensionKind, Timestamp, ToolEnd},
};

use crate::{
    decide::Entries,
    driver::{Log, steps::close_children, waits::due_resolutions},
    state::RunState,
    tool_record::unknown_outcome,
};

#[derive(Default)]
pub(super) struct Abandonment {
    entries: Entries,
    children: Vec<ThreadId>,
}

/// Fails if the last run still waits for something.
pub(super) fn last_run(log: &Log) -> Result<Abandonment> {
    let thread = &log.machine.thread;
    let Some(run) = &thread.run else { return Ok(Abandonment::default()) };
    let mut entries = due_resolutions(run, Timestamp::now());
    refuse_if_waiting(&log.thread_id, run, &entries)?;
    if run.end.is_none() {
        entries.extend(run.stopped(RunStatus::Cancelled, "the run was interrupted, and a new one began".into()));
    }
    entries.extend(thread.open_calls().map(|(lane, open)| {
        let not_run = || ToolOutput::error("The run was interrupted before this call, so it was not made.");
        let may_have_run = open.started || open.waited_for() == Some(SuspensionKind::ToolResult);
        let output = if may_have_run { unknown_outcome() } else { not_run() };
        (lane.clone(), Entry::ToolFinished(ToolEnd::new(open.call.reference().clone(), output)))
    }));
    entries.extend(log.machine.tidy());
    Ok(Abandonment { entries, children: run.functions.open_children(None) })
}

fn refuse_if_waiting(thread: &ThreadId, run: &RunState, settled: &Entries) -> Result<()> {
    if run.has_woken && run.end.is_none() {
        let message = format!("thread {thread} has a run whose wait is over; resume that to its end first");
        return Err(Error::new(ErrorKind::InvalidState, message));
    }
    let is_settled =
        |id: &str| settled.iter().any(|(_, entry)| matches!(entry, Entry::Resolved(it) if it.suspension == id));
    // Work that only slept is due to go on, not to be dropped.
    let has_slept = |kind| matches!(kind, SuspensionKind::Timer | SuspensionKind::Signal);
    let Some(wait) =
        run.waits.open.iter().map(|it| &it.suspension).find(|it| !is_settled(&it.id) || has_slept(it.kind))
    else {
        return Ok(());
    };
    let tool = wait.request.call.name();
    let advice = match wait.kind {
        SuspensionKind::Timer | SuspensionKind::Signal => {
            format!("has a run that waits in `{tool}`; resume that to its end first")
        }
        _ => format!("is waiting for a decision on a call of {tool}; approve or deny that first"),
    };
    Err(Error::new(ErrorKind::InvalidState, format!("thread {thread} {advice}")))
}

impl Abandonment {
    pub(super) async fn store(self, log: &mut Log) -> Result<()> {
        if !self.children.is_empty() {
            close_children(&log.threads, self.children).await?;
        }
        log.append_and_apply(self.entries).await
    }
}
