//! A conversation whose messages were edited or regenerated: a thread, and the forks that have taken its place.
//!
//! The forks are numbered without gaps, and are found by their names.

use art_core::{
    Result, ThreadId,
    journal::{Entry, ThreadSummary},
};

use super::Thread;

/// A thread and the forks that stand for it, as when a chat's message was edited.
///
/// Fork the [`current`](Self::current) one to the [`next_id`](Self::next_id). That fork is current once it has been
/// sent something, so a crash in between changes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Versions {
    /// The thread itself.
    pub original: ThreadSummary,
    /// The newest one that has been used.
    pub current: ThreadSummary,
    forks: u64,
}

impl Versions {
    /// What follows the original's id in a fork's.
    #[doc(hidden)]
    pub const MARK: char = '~';

    /// The id for the fork that is to stand for the thread next.
    pub fn next_id(&self) -> ThreadId {
        self.id(self.forks + 1)
    }

    /// The ids of all of them, the newest first.
    pub fn ids(&self) -> impl Iterator<Item = ThreadId> {
        (1..=self.forks).rev().map(|number| self.id(number)).chain([self.original.id.clone()])
    }

    /// The time tells these forks from those of an earlier thread that had the same id.
    fn id(&self, number: u64) -> ThreadId {
        format!("{}{}{number}.{}", self.original.id, Self::MARK, self.original.created_at.as_millis()).into()
    }
}

impl Thread {
    /// Its versions, if it exists.
    pub async fn versions(&self) -> Result<Option<Versions>> {
        let journal = &*self.threads.journal;
        let Some(original) = journal.summary(&self.id).await? else { return Ok(None) };
        let mut versions = Versions { current: original.clone(), original, forks: 0 };
        let mut stride = 1;
        // Finds the number of the last fork, in steps that double while forks exist and halve when they do not.
        while stride > 0 {
            if journal.summary(&versions.id(versions.forks + stride)).await?.is_some() {
                versions.forks += stride;
                stride *= 2;
            } else {
                stride /= 2;
            }
        }
        for number in (1..=versions.forks).rev() {
            let Some(fork) = journal.summary(&versions.id(number)).await? else { continue };
            let last = journal.read(&fork.id, fork.records - 1, 1).await?;
            if !last.iter().any(|record| matches!(record.entry(), Entry::Forked(_))) {
                versions.current = fork;
                break;
            }
        }
        Ok(Some(versions))
    }

    /// The thread that this one is a version of, while that exists.
    pub(super) async fn original(&self) -> Result<Option<ThreadId>> {
        let Some((original, _)) = self.id.as_str().rsplit_once(Versions::MARK) else { return Ok(None) };
        let versions = self.threads.get(original).versions().await?;
        Ok(versions.filter(|versions| versions.ids().any(|id| id == self.id)).map(|versions| versions.original.id))
    }
}
