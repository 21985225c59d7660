//! What a tree of runs has spent so far, so that a child stops at the budget of any run above it.

use std::{
    iter::successors,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::Cost;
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
    /// A model call, a step, or a tool call that is counted already.
    Work,
    NewToolCall,
}

/// Holds a tool call's place in every budget until its start has been stored and counted.
pub(super) struct Reservation(Arc<Meter>);

impl Drop for Reservation {
    fn drop(&mut self) {
        for meter in self.0.with_ancestors() {
            meter.spent().tool_calls -= 1;
        }
    }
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

    fn spent(&self) -> MutexGuard<'_, Counts> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, more: Counts) {
        for meter in self.with_ancestors() {
            meter.spent().add(more);
        }
    }

    /// `None` if a budget, here or above, has no room for another tool call.
    pub(super) fn reserve_call(self: &Arc<Self>) -> Option<Reservation> {
        let mut chain: Vec<_> = self.with_ancestors().map(|meter| (&meter.budget, meter.spent())).collect();
        if chain.iter().any(|(budget, spent)| budget.tool_calls_reached(spent).is_some()) {
            return None;
        }
        for (_, spent) in &mut chain {
            spent.tool_calls += 1;
        }
        Some(Reservation(self.clone()))
    }

    /// Names a cap, here or above, that rules out what comes next.
    pub(super) fn reached_before(&self, next: Next) -> Option<String> {
        self.with_ancestors().find_map(|meter| meter.own_cap_reached(next))
    }

    /// The dollars left under the tightest cap, here or above, if there is one.
    pub(super) fn usd_left(&self) -> Option<f64> {
        let left = self.with_ancestors().filter_map(|meter| Some(meter.budget.usd? - meter.spent().usd));
        left.reduce(f64::min).map(|usd| Cost::from_usd(usd).known_usd)
    }

    fn own_cap_reached(&self, next: Next) -> Option<String> {
        if let (Some(cap), Some(deadline)) = (self.budget.time, self.deadline)
            && Instant::now() >= deadline
        {
            return Some(format!("{cap:?} of time"));
        }
        let spent = *self.spent();
        if next == Next::NewToolCall
            && let Some(cap) = self.budget.tool_calls_reached(&spent)
        {
            return Some(cap);
        }
        self.budget.tokens_or_cost_reached(&spent)
    }
}
