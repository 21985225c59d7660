//! Opens waits, and ends those that need no answer from outside.

use art_core::{
    ApprovalRequest, Result, TraceId,
    journal::{Decision, Entry, Lane, Resolution, Suspension, SuspensionKind, Timestamp},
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

    /// Stops the run until one of its open waits is answered, unless one just has been.
    pub(super) async fn suspend_run(&mut self, lane: &Lane) -> Result<bool> {
        self.write_unless_answered(vec![(lane.clone(), Entry::RunSuspended)]).await
    }
}

/// The ends of the waits whose deadline is not after `now`, or whose signal has come.
///
/// A child's waits also stand in the top thread, and end there alone.
pub(super) fn settled(run: &RunState, now: Timestamp) -> Entries {
    if run.start.parent.is_some() {
        return Entries::new();
    }
    let mut signals: Vec<_> = run.waits.signals.iter().collect();
    let mut settle = |wait: &Suspension| match signals.iter().position(|it| wait.signal.as_ref() == Some(&it.name)) {
        Some(index) => Some(Resolution::new(wait, Decision::answer(signals.remove(index).value.clone()))),
        None => wait.expires_at.filter(|&due| due <= now).map(|_| Resolution::timed_out(wait)),
    };
    let open = run.waits.open.iter();
    open.filter_map(|wait| Some((wait.lane.clone(), Entry::Resolved(settle(&wait.suspension)?)))).collect()
}

/// The ends of the waits that `is_unwanted`, because what waited for them has gone.
pub(super) fn withdrawn(run: &RunState, is_unwanted: impl Fn(&Suspension) -> bool) -> Entries {
    let decision = || Decision::deny().with_reason("No answer is needed any more.");
    let unwanted = run.waits.open.iter().filter(|wait| is_unwanted(&wait.suspension));
    unwanted.map(|wait| (wait.lane.clone(), Entry::Resolved(Resolution::new(&wait.suspension, decision())))).collect()
}
