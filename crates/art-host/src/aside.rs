//! Answers a message beside a run that is suspended.

use std::sync::Arc;

use art_agent::{Agent, Filter, RunResult, RunStatus, Thread};
use art_core::{
    Approval, Error, ErrorKind, Result, Role, ThreadId, TraceId,
    journal::{Aside, Entry, InboxMessage},
};
use tokio::sync::OwnedSemaphorePermit;

use crate::{attend::give_up_if_out_of_attempts, inbox, launch, shared::Shared, start::run_of};

const NO_APPROVAL: &str = "It needs approval, which cannot be asked for while an earlier request waits. Say so.";

pub(crate) async fn has_begun(shared: &Shared, thread: &ThreadId, id: &TraceId) -> Result<bool> {
    let side = shared.journal().summary(&thread.aside(id)).await?;
    Ok(side.is_some_and(|side| side.last_run.is_some()))
}

/// Every step can be taken again after a crash, and none has its effect twice.
pub(crate) async fn answer(
    shared: &Arc<Shared>,
    agent: &Agent,
    thread: &ThreadId,
    message: &InboxMessage,
    place: OwnedSemaphorePermit,
) -> Result<()> {
    let side = shared.threads.get(thread).aside(&message.id).await?;
    give_up_if_out_of_attempts(shared, &shared.existing(side.id()).await?, &message.id).await?;
    let run = run_of(agent, side.id(), message)?
        .tool_context(|policy| policy.with_approver(Approval::Deny(Some(NO_APPROVAL.into()))));
    let mut launched = launch::launch(shared, run, place).await?;
    shared.feeds.announce(thread);
    let result = launched.task.result().await?;
    if result.status == RunStatus::Suspended {
        side.cancel_run(&message.id).await?;
    } else if shared.existing(side.id()).await?.has_open_run() {
        return Err(Error::new(ErrorKind::Interrupted, format!("the end of thread {} was not stored", side.id())));
    }
    let account = account_of(&side, &message.id, &result).await?;
    inbox::take_out(shared, thread, &message.id, Entry::AnsweredAside(account)).await?;
    shared.feeds.announce(side.id());
    Ok(())
}

async fn account_of(side: &Thread, id: &TraceId, result: &RunResult) -> Result<Aside> {
    // The stored question is the one that the hooks let pass.
    let started = side.records().await?.iter().rposition(|record| matches!(record.entry(), Entry::RunStarted(_)));
    let mut said = side.history(Filter::all()).await?.into_iter().filter(|message| message.role == Role::User);
    let question = said.find(|message| Some(message.id as usize) > started).map(|message| message.text);
    let mut aside = Aside::new(id.clone(), side.id().clone(), question.unwrap_or_default());
    let made = result.tool_calls_made.iter().filter(|call| call.output.is_success());
    aside.calls = made.map(|call| format!("{} {}", call.tool_name, call.arguments)).collect();
    aside.answer = result.answer().map(str::to_owned);
    Ok(aside)
}
