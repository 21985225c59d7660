//! What a tree of runs has spent so far, so that a child stops at the budget of any run above it.

use std::{
    iter::successors,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::time::Instant;

use crate::{Budget, budget::Counts, state::RunState};

pub(crate) struct Meter {
    budget: Budget,
    /// The run's own spending and its children's, reported or not.
    spent: Mutex<Counts>,
    deadline: Option<Instant>,
    pub(super) parent: Option<Arc<Meter>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    ModelCall,
    Tool,
}

impl Meter {
    pub(super) fn new(run: &RunState, parent: Option<Arc<Meter>>) -> Arc<Self> {
        let budget = run.settings().budget.clone();
        let deadline = budget.time.and_then(|cap| Instant::now().checked_add(cap.saturating_sub(run.active)));
        Arc::new(Self { budget, spent: Mutex::new(run.spent.counts), deadline, parent })
    }

    fn with_ancestors(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |meter| meter.parent.as_deref())
    }

    pub(super) fn add(&self, more: Counts) {
        for meter in self.with_ancestors() {
            meter.spent.lock().unwrap_or_else(PoisonError::into_inner).add(more);
        }
    }

    /// Names a cap, here or above, that rules out what comes next.
    pub(super) fn reached_before(&self, next: Next) -> Option<String> {
        self.with_ancestors().find_map(|meter| meter.own_cap_reached(next))
    }

    fn own_cap_reached(&self, next: Next) -> Option<String> {
        if let (Some(cap), Some(deadline)) = (self.budget.time, self.deadline)
            && Instant::now() >= deadline
        {
            return Some(format!("{cap:?} of time"));
        }
        let spent = *self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let calls = self.budget.tool_calls_reached(&spent).filter(|_| next == Next::Tool);
        calls.or_else(|| self.budget.tokens_or_cost_reached(&spent))
    }
}
