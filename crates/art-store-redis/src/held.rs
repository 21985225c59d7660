//! The threads that a journal and its clones have claimed, each with the summary that they last stored.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::ThreadId;

#[derive(Clone, Default)]
pub(crate) struct HeldClaims(Arc<Mutex<HashMap<ThreadId, Held>>>);

#[derive(Default)]
struct Held {
    /// Clones with other prefixes can each claim a thread of this name.
    claims: usize,
    summary: Option<String>,
}

/// Counts as a claim until it is dropped.
pub(crate) struct ClaimGuard(HeldClaims, ThreadId);

impl HeldClaims {
    pub(crate) fn any(&self) -> bool {
        !self.lock().is_empty()
    }

    pub(crate) fn add(&self, thread: &ThreadId) -> ClaimGuard {
        self.lock().entry(thread.clone()).or_default().claims += 1;
        ClaimGuard(self.clone(), thread.clone())
    }

    /// Only a guess at what Redis has, since a claim does not stop the appends of others.
    pub(crate) fn last_summary(&self, thread: &ThreadId) -> Option<String> {
        self.lock().get(thread)?.summary.clone()
    }

    /// Forgotten when the claim ends, and at once if there is none.
    pub(crate) fn remember_summary(&self, thread: &ThreadId, summary: String) {
        if let Some(held) = self.lock().get_mut(thread) {
            held.summary = Some(summary);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ThreadId, Held>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ClaimGuard {
    fn drop(&mut self) {
        let mut threads = self.0.lock();
        match threads.get_mut(&self.1) {
            Some(held) if held.claims > 1 => held.claims -= 1,
            _ => drop(threads.remove(&self.1)),
        }
    }
}

/// A summary holds a user's words, so only the count is shown.
impl fmt::Debug for HeldClaims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HeldClaims").field(&self.lock().len()).finish()
    }
}
