//! Tells running threads from interrupted ones, which takes their claims as well as their summaries.

use super::{Journal, ThreadFilter, ThreadQuery, ThreadStatus, ThreadSummary};
use crate::Result;

pub(super) async fn status(journal: &(impl Journal + ?Sized), thread: &ThreadSummary) -> Result<ThreadStatus> {
    if thread.status != ThreadStatus::Running || journal.is_claimed(&thread.id).await? {
        return Ok(thread.status);
    }
    // The run may have stopped in good order since its summary was read.
    Ok(match journal.summary(&thread.id).await? {
        Some(now) if now.status != ThreadStatus::Running => now.status,
        _ => ThreadStatus::Interrupted,
    })
}

pub(super) async fn threads(
    journal: &(impl Journal + ?Sized),
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>> {
    let Some(wanted @ (ThreadStatus::Running | ThreadStatus::Interrupted)) = filter.status else {
        return with_statuses(journal, journal.select(filter, query).await?).await;
    };
    // A store cannot cut this page, since it does not know which of these threads belong on it.
    let all = ThreadQuery { offset: 0, limit: usize::MAX, ..query.clone() };
    let open = journal.select(&filter.clone().with_status(ThreadStatus::Running), &all).await?;
    let open = with_statuses(journal, open).await?.into_iter();
    Ok(open.filter(|thread| thread.status == wanted).skip(query.offset).take(query.limit).collect())
}

async fn with_statuses(
    journal: &(impl Journal + ?Sized),
    mut threads: Vec<ThreadSummary>,
) -> Result<Vec<ThreadSummary>> {
    for thread in &mut threads {
        thread.status = status(journal, thread).await?;
    }
    Ok(threads)
}
