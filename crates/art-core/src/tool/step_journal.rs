//! The port between [`Steps`](super::Steps) and the agent that stores them.

use std::{any::Any, cell::Cell, future::poll_fn, pin::pin, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;

use super::{Question, Trail};
use crate::{
    Error, ErrorKind, Result,
    journal::{Resolution, SuspensionKind},
};

/// Not part of the API: only art-agent implements it. A method never returns if the run stops while it waits.
#[doc(hidden)]
#[async_trait]
pub trait StepJournal: Any + Send + Sync {
    fn has(&self, name: &str) -> bool;

    fn retire(&self, name: &str);

    fn trail(&self) -> Arc<Trail>;

    /// The step's stored result, or `None` if it is to run.
    async fn look_up(&self, name: &str, is_idempotent: bool) -> Result<Option<Value>>;

    /// Returns when the step's start is stored. The step is at work until the guard is dropped.
    async fn start(&self, name: &str) -> Box<dyn Send + Sync>;

    /// Stores the step's outcome, and returns what was stored.
    async fn finish(&self, name: &str, outcome: Result<Value>) -> Result<Value>;

    async fn wait(&self, name: &str, kind: SuspensionKind, question: Question) -> Result<Resolution>;

    /// Stops the run, because the code no longer fits the journal.
    fn diverge(&self, fault: String);
}

thread_local! {
    /// The address of the journal whose step is being polled.
    static WITHIN_STEP: Cell<usize> = const { Cell::new(0) };
}

struct Restore(usize);

impl Drop for Restore {
    fn drop(&mut self) {
        WITHIN_STEP.set(self.0);
    }
}

fn address(journal: &Arc<dyn StepJournal>) -> usize {
    Arc::as_ptr(journal).addr()
}

pub(super) async fn within_step<F: Future>(journal: &Arc<dyn StepJournal>, work: F) -> F::Output {
    let mut work = pin!(work);
    poll_fn(|cx| {
        let _restore = Restore(WITHIN_STEP.replace(address(journal)));
        work.as_mut().poll(cx)
    })
    .await
}

/// A finished step does not run again, so a step inside it would never be reached again, and a wait never end.
#[doc(hidden)]
pub fn refuse_within_step(journal: &Arc<dyn StepJournal>, name: &str) -> Result<()> {
    if WITHIN_STEP.get() == address(journal) {
        return Err(Error::new(ErrorKind::InvalidState, format!("step `{name}` cannot be inside another step")));
    }
    Ok(())
}
