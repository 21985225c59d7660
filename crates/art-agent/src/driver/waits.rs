//! Opens waits, and ends those that need no answer from outside.

use art_core::{
    ApprovalRequest, Result, TraceId,
    journal::{Decision, Entry, Lane, Resolution, Signal, Suspension, SuspensionKind, Timestamp},
};

use super::Driver;
use crate::{decide::Entries, state::RunState};

impl Driver {
    pub(super) fn new_wait(&self, kind: SuspensionKind, request: ApprovalRequest) -> Result<Suspension> {
        let run = self.log.run()?;
        let mut wait = Suspension::new(TraceId::generate().as_str(), kind, request);
        wait.expires_at = run.settings().suspension_timeout.map(|timeout| Timestamp::now().after(timeout));
        wait.agent.clone_from(&run.current().name);
        Ok(wait)
    }

    /// Opens again the waits of the first `count` calls that the run's end closed, and says whether there were any.
    /// Each keeps its id, since a run above may have its answer already.
    pub(super) async fn reopen_waits(&mut self, lane: &Lane, count: usize) -> Result<bool> {
        let run = self.log.run()?;
        let exchange = self.log.machine.thread.exchange(lane);
        let calls = exchange.into_iter().flat_map(|exchange| &exchange.progress.open).take(count);
        let unanswered = calls.filter(|open| open.decision.is_none()).filter_map(|open| open.wait.as_deref());
        let mut entries = Entries::new();
        for mut wait in unanswered.filter(|wait| run.waits.find(&wait.id).is_none()).cloned() {
            wait.usage = None;
            entries.push((lane.clone(), Entry::Suspended(wait)));
        }
        if entries.is_empty() {
            return Ok(false);
        }
        self.write(entries).await?;
        self.write_with_state(due_resolutions(self.log.run()?, Timestamp::now())).await?;
        Ok(true)
    }

    /// Stops the run until one of its open waits is answered, unless one just has been.
    pub(super) async fn suspend_run(&mut self, lane: &Lane) -> Result<bool> {
        self.write_unless_answered(vec![(lane.clone(), Entry::RunSuspended)]).await
    }
}

/// The ends of the waits whose deadline is not after `now`, or whose signal came in time.
///
/// A child's waits also stand in the top thread, and end there alone.
pub(super) fn due_resolutions(run: &RunState, now: Timestamp) -> Entries {
    if run.start.parent.is_some() {
        return Entries::new();
    }
    let mut signals: Vec<_> = run.waits.signals.iter().collect();
    let mut settle = |wait: &Suspension| {
        let came_in_time = |(signal, sent_at): &&(Signal, Timestamp)| {
            wait.signal.as_ref() == Some(&signal.name) && wait.expires_at.is_none_or(|due| *sent_at <= due)
        };
        match signals.iter().position(came_in_time) {
            Some(index) => {
                let (signal, _) = signals.remove(index);
                Some(Resolution::in_time(wait, Decision::answer(signal.value.clone())))
            }
            None => wait.expires_at.filter(|&due| due <= now).map(|_| Resolution::timed_out(wait)),
        }
    };
    let open = run.waits.open.iter();
    open.filter_map(|wait| Some((wait.lane.clone(), Entry::Resolved(settle(&wait.suspension)?)))).collect()
}

/// The ends of the waits that `is_unwanted`, because what waited for them has gone.
pub(super) fn withdrawals(run: &RunState, is_unwanted: impl Fn(&Suspension) -> bool) -> Entries {
    let unwanted = run.waits.open.iter().filter(|wait| is_unwanted(&wait.suspension));
    unwanted.map(|wait| (wait.lane.clone(), Entry::Resolved(Resolution::withdrawn(&wait.suspension)))).collect()
}
