//! What a chat shows of its stored thread, and how it takes a turn back.

use std::collections::HashMap;

use art_agent::{Filter, RunStatus, Threads};
use art_core::{
    Error, ErrorKind, Role, ThreadId, Usage,
    journal::{Entry, JournalExt, ThreadStatus},
};
use art_host::Host;

use crate::{
    exit::Failure,
    terminal::{self, Waiter, command_line, gist},
};

const RECALLED_TURNS: usize = 3;

/// Shows the last turns of a thread that is opened again, and what it has left open.
pub(super) async fn recall(threads: &Threads, id: &ThreadId) -> Result<(), Failure> {
    let Some(versions) = threads.get(id).versions().await? else { return Ok(()) };
    let thread = threads.get(&versions.current.id);
    let messages = thread.history(Filter::only([Role::User, Role::Assistant])).await?;
    let turns: Vec<_> = messages.chunk_by(|_, next| next.role != Role::User).collect();
    let (earlier, last) = turns.split_at(turns.len().saturating_sub(RECALLED_TURNS));
    if !earlier.is_empty() {
        terminal::note(&format!(
            "`{}` has the earlier turns.",
            command_line("art threads show", thread.id().as_str(), &[])
        ));
    }
    for message in last.iter().copied().flatten() {
        match message.role {
            Role::User => terminal::show_question(&message.text),
            _ => terminal::show_earlier_answer(&message.text),
        }
    }
    match threads.journal().status(&versions.current).await? {
        ThreadStatus::Running => terminal::note("Another process is answering on this thread now."),
        ThreadStatus::Interrupted => {
            let resume = command_line("art resume", id.as_str(), &[]);
            terminal::note(&format!(
                "The last turn was interrupted. `{resume}` continues it; a new message gives it up."
            ));
        }
        ThreadStatus::Stopped(RunStatus::Suspended) => {
            terminal::list_waits(&thread.suspensions().await?, Waiter::Thread(id.as_str()));
        }
        _ => {}
    }
    Ok(())
}

/// Makes a fork without the last run the thread's current version.
pub(super) async fn undo(host: &Host, id: &ThreadId) -> Result<(), Failure> {
    let threads = host.threads();
    let nothing = || Failure::usage("there is no turn to take back");
    let versions = threads.get(id).versions().await?.ok_or_else(nothing)?;
    let current = threads.get(&versions.current.id);
    let last_run = versions.current.last_run.ok_or_else(nothing)?;
    if threads.journal().is_claimed(current.id()).await? {
        let why = format!("another process is answering on thread {id}; try again when it has finished");
        return Err(Error::new(ErrorKind::ThreadBusy, why).into());
    }
    // Otherwise a server would go on with what has been taken back.
    for message in versions.current.inbox() {
        host.withdraw(current.id(), message).await?;
    }
    if versions.current.has_open_run() {
        current.cancel_run(host.last_run(current.id()).await?.id()).await?;
    }
    let questions = current.history(Filter::only([Role::User])).await?;
    let fork = current.fork_before(versions.next_id(), last_run).await?;
    // A fork stands for the thread only once something has been written to it.
    fork.update_config(|_| {}).await?;
    let what = match questions.iter().find(|question| question.id > last_run) {
        Some(question) => format!("\"{}\". What its tools did stays done", gist(&question.text, 50)),
        None => "the last step".to_owned(),
    };
    terminal::note(&format!("Took back {what}."));
    Ok(())
}

/// What the runs that have ended used, with their delegates. A turn that was taken back has still been paid for.
pub(super) async fn cost(threads: &Threads, id: &ThreadId) -> Result<String, Failure> {
    let Some(versions) = threads.get(id).versions().await? else {
        return Ok("Nothing has been spent on this thread.".into());
    };
    let mut runs = HashMap::new();
    let newest_first: Vec<_> = versions.ids().collect();
    for version in newest_first.iter().rev() {
        for record in threads.journal().read_all(version).await? {
            // A run that went on after its end has a later one, which counts all of it.
            if let Entry::RunEnded(end) = record.entry() {
                runs.insert(record.trace_id.clone(), end.usage.clone());
            }
        }
    }
    let caveat = if versions.current.has_open_run() { " The turn that has not ended is not counted yet." } else { "" };
    if runs.is_empty() {
        return Ok(format!("No turn has ended.{caveat}"));
    }
    let mut total = Usage::default();
    for usage in runs.values() {
        total += usage;
    }
    let count = |tokens: Option<u64>| tokens.map_or("unknown".into(), |tokens| tokens.to_string());
    let cost =
        total.cost.map_or("unknown; the model has no price, or reported no tokens".into(), |cost| cost.to_string());
    Ok(format!("Tokens: {} in, {} out. Cost: {cost}.{caveat}", count(total.input_tokens), count(total.output_tokens)))
}
