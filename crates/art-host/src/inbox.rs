//! Writes to a thread beside whoever runs it.

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Dismissal, Entry, InboxMessage, Record, ThreadSummary},
};

use crate::shared::Shared;

#[derive(Clone, Copy, Default)]
pub(crate) struct Checks {
    pub(crate) is_keyed: bool,
    pub(crate) needs_own_thread: bool,
}

/// Stores `message`, unless it has a key that the thread knows. Gives the thread as it then is.
pub(crate) async fn post(
    shared: &Shared,
    thread: &ThreadId,
    message: InboxMessage,
    checks: Checks,
) -> Result<ThreadSummary> {
    loop {
        let summary = shared.journal().summary(thread).await?;
        let mut summary = summary.unwrap_or_else(|| ThreadSummary::new(thread.clone()));
        refuse_child(&summary)?;
        if checks.needs_own_thread {
            summary.check_owner(message.user_id.as_deref())?;
        }
        if checks.is_keyed && shared.threads.get(thread).has_key(&message.id).await? {
            return Ok(summary);
        }
        let most = shared.settings.max_inbox;
        if summary.inbox().len() >= most {
            let why = format!("the inbox of thread {thread} is full, with {most} messages; send this one later");
            return Err(Error::new(ErrorKind::RateLimited, why));
        }
        if try_append(shared, &mut summary, Entry::Received(message.clone())).await? {
            return Ok(summary);
        }
    }
}

pub(crate) async fn message_at(shared: &Shared, thread: &ThreadId, seq: u64) -> Result<InboxMessage> {
    match shared.journal().read(thread, seq, 1).await?.first().map(Record::entry) {
        Some(Entry::Received(message)) => Ok(message.clone()),
        _ => Err(Error::new(ErrorKind::Conflict, format!("thread {thread} has been replaced"))),
    }
}

pub(crate) async fn dismiss(shared: &Shared, thread: &ThreadId, id: &TraceId, why: Error) -> Result<bool> {
    take_out(shared, thread, id, Entry::Dismissed(Dismissal::new(id.clone(), why))).await
}

/// Stores `entry`, by which the message `id` leaves the inbox. Says whether it was still there.
pub(crate) async fn take_out(shared: &Shared, thread: &ThreadId, id: &TraceId, entry: Entry) -> Result<bool> {
    loop {
        let mut summary = shared.existing(thread).await?;
        if !summary.inbox().any(|waiting| waiting == id) {
            return Ok(false);
        }
        if try_append(shared, &mut summary, entry.clone()).await? {
            return Ok(true);
        }
    }
}

/// Appends `entry` and brings `thread` up to date, or gives `false` if another writer came first.
pub(crate) async fn try_append(shared: &Shared, thread: &mut ThreadSummary, entry: Entry) -> Result<bool> {
    let records = [Record::new(thread.records, entry)];
    match shared.journal().append(&thread.id, &records).await {
        Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
        stored => stored?,
    }
    shared.feeds.announce(&thread.id);
    thread.append(&records).map(|()| true)
}

pub(crate) fn refuse_child(thread: &ThreadSummary) -> Result<()> {
    let Some(parent) = &thread.parent else { return Ok(()) };
    let why = format!("thread {} is a child's; use its parent, thread {parent}", thread.id);
    Err(Error::new(ErrorKind::InvalidState, why))
}
