//! Ends a thread's run, or the thread itself, from outside.

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Journal, ThreadFilter, ThreadQuery},
};

use super::Thread;
use crate::driver::end_from_outside;

impl Thread {
    /// Cancels the run `id` if it is suspended or interrupted, with its waits and its children, and says whether it
    /// was. That needs no agent. While a process holds the thread, the error is [`ThreadBusy`](ErrorKind::ThreadBusy).
    pub async fn cancel_run(&self, id: &TraceId) -> Result<bool> {
        end_from_outside(&self.threads, &self.id, id, None).await
    }

    /// As [`cancel_run`](Self::cancel_run), but the run ends with `error`.
    #[doc(hidden)]
    pub async fn fail_run(&self, id: &TraceId, error: Error) -> Result<bool> {
        end_from_outside(&self.threads, &self.id, id, Some(error)).await
    }

    /// Deletes it, its children at any depth and its [versions](Self::versions), and says whether it existed. A thread
    /// that is running is refused. So is a child or a version by itself, which its thread would miss.
    pub async fn delete(&self) -> Result<bool> {
        let journal = &*self.threads.journal;
        // A thread that cannot be read can still be deleted.
        if let Some(parent) = journal.summary(&self.id).await.ok().flatten().and_then(|summary| summary.parent)
            && journal.summary(&parent).await?.is_some()
        {
            let message = format!("thread {} is a child's, and is deleted with thread {parent}", self.id);
            return Err(Error::new(ErrorKind::InvalidState, message));
        }
        if let Some(original) = self.original().await? {
            let message = format!("thread {} is a version of thread {original}, and is deleted with that", self.id);
            return Err(Error::new(ErrorKind::InvalidState, message));
        }
        let versions = self.versions().await.ok().flatten();
        let ids = versions.map_or_else(|| vec![self.id.clone()], |versions| versions.ids().collect());
        let mut existed = false;
        // The newest goes first, so that a kill half-way leaves no gap.
        for id in ids {
            let claim = journal.claim(&id).await?;
            let outcome = delete_family(journal, &id).await;
            claim.release().await;
            existed = outcome?;
        }
        Ok(existed)
    }
}

/// The top thread goes first, so that a kill half-way leaves nothing that could be resumed without its children. The
/// others go from the bottom up, so that deleting again finds what is left.
async fn delete_family(journal: &dyn Journal, top: &ThreadId) -> Result<bool> {
    let existed = journal.delete(top).await?;
    let mut family = vec![top.clone()];
    let mut visited = 0;
    while let Some(parent) = family.get(visited).cloned() {
        let filter = ThreadFilter::default().with_parent(parent);
        let children = journal.select(&filter, &ThreadQuery::page(0, usize::MAX)).await?;
        family.extend(children.into_iter().map(|child| child.id).filter(|child| child != top));
        visited += 1;
    }
    for child in family[1..].iter().rev() {
        journal.delete(child).await?;
    }
    Ok(existed)
}
