//! Answers a message beside a run that is suspended.

use std::sync::Arc;

use art_agent::{Filter, Run, RunResult, RunStatus, Thread};
use art_core::{
    Approval, Error, ErrorKind, Result, Role, ThreadId, TraceId,
    journal::{Aside, Entry, ThreadSummary},
};
use tokio::sync::OwnedSemaphorePermit;

use crate::{inbox, launch, shared::Shared};

const NO_APPROVAL: &str = "It needs approval, which cannot be asked for while an earlier request waits. Say so.";

/// The thread on which the message `id` is answered, once its run has begun.
pub(crate) async fn begun(shared: &Shared, thread: &ThreadId, id: &TraceId) -> Result<Option<ThreadSummary>> {
    Ok(shared.journal().summary(&thread.aside(id)).await?.filter(|side| side.last_run.is_some()))
}

/// The thread of the aside that is being answered now, if any is.
pub(crate) async fn at_work(shared: &Shared, thread: &ThreadSummary) -> Result<Option<ThreadSummary>> {
    for id in thread.inbox() {
        if let Some(side) = begun(shared, &thread.id, id).await?.filter(ThreadSummary::has_open_run) {
            return Ok(Some(side));
        }
    }
    Ok(None)
}

/// Runs `run` on a side thread, and stores its account in the main one. After a crash it can be called again, and
/// repeats no effect.
pub(crate) async fn answer(
    shared: &Arc<Shared>,
    thread: &ThreadId,
    id: &TraceId,
    run: Run,
    place: OwnedSemaphorePermit,
) -> Result<()> {
    let side = shared.threads.get(thread).aside(id).await?;
    shared.give_up_if_out_of_attempts(&shared.existing(side.id()).await?, id).await?;
    let run =
        run.thread(side.id()).tool_context(|policy| policy.with_approver(Approval::Deny(Some(NO_APPROVAL.into()))));
    let mut launched = launch::launch(shared, run, place).await?;
    shared.feeds.announce(thread);
    let result = launched.task.result().await?;
    if result.status == RunStatus::Suspended {
        side.cancel_run(id).await?;
    } else if shared.existing(side.id()).await?.has_open_run() {
        return Err(Error::new(ErrorKind::Interrupted, format!("the end of thread {} was not stored", side.id())));
    }
    let account = account_of(&side, id, &result).await?;
    inbox::take_out(shared, thread, id, Entry::AnsweredAside(account)).await?;
    shared.feeds.announce(side.id());
    Ok(())
}

async fn account_of(side: &Thread, id: &TraceId, result: &RunResult) -> Result<Aside> {
    // The stored question is the one that the hooks let pass.
    let started = side.records().await?.iter().rposition(|record| matches!(record.entry(), Entry::RunStarted(_)));
    let mut said = side.history(Filter::all()).await?.into_iter().filter(|message| message.role == Role::User);
    let question = said.find(|message| Some(message.id as usize) > started).map(|message| message.text);
    let mut aside = Aside::new(id.clone(), side.id().clone(), question.unwrap_or_default());
    let made = result.tool_calls_made.iter().filter(|call| call.output.is_success() || call.is_outcome_unknown());
    aside.calls = made.map(|call| format!("{} {}", call.tool_name, call.arguments)).collect();
    aside.answer = result.answer().filter(|_| result.status == RunStatus::Success).map(str::to_owned);
    Ok(aside)
}
