//! One pass through a durable function: which stored steps it has come to, and what it is doing now.

use std::{
    any::Any,
    collections::HashSet,
    future::pending,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::{
    ApprovalRequest, Blame, Error, ErrorKind, Question, Result, StepJournal, Steps, ThreadId, ToolCall, TraceId, Trail,
    async_trait,
    journal::{FailedSteps, Resolution, StepEnd, StepRef, StepStart, Suspension, SuspensionKind, Timestamp},
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Halt, Lineage, Mailbox, StepRequest};
use crate::{
    json::is_too_deep,
    state::{Step, StepKind, StoredSteps},
};

pub(crate) struct Function {
    call: ToolCall,
    /// As they were when the function was entered.
    stored: StoredSteps,
    pub(crate) lineage: Arc<Lineage>,
    pub(super) mailbox: Arc<Mailbox>,
    trail: Arc<Trail>,
    tracker: Arc<Mutex<StepTracker>>,
}

#[derive(Default)]
struct StepTracker {
    reached: HashSet<String>,
    /// How many stored steps it has yet to come to.
    unreached: usize,
    /// New steps that wait until it has come to all of them: one of those may be the same step under its old name.
    held: Vec<(String, oneshot::Sender<()>)>,
    steps_at_work: usize,
    children_at_work: usize,
}

/// What the code takes a step to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ExpectedStep {
    Work,
    IdempotentWork,
    Child,
    Wait(SuspensionKind),
}

impl ExpectedStep {
    fn fits(self, stored: &StepKind) -> bool {
        match (self, stored) {
            (Self::Work | Self::IdempotentWork, StepKind::Work) | (Self::Child, StepKind::Child(_)) => true,
            (Self::Wait(kind), StepKind::Wait(wait)) => wait.kind == kind,
            _ => false,
        }
    }
}

/// Counts a step or a child as at work until it is dropped.
pub(super) struct AtWork {
    tracker: Arc<Mutex<StepTracker>>,
    count: fn(&mut StepTracker) -> &mut usize,
}

impl Drop for AtWork {
    fn drop(&mut self) {
        *(self.count)(&mut self.tracker.lock().unwrap_or_else(PoisonError::into_inner)) -= 1;
    }
}

impl Function {
    pub(super) fn new(call: ToolCall, stored: StoredSteps, lineage: Arc<Lineage>, mailbox: Arc<Mailbox>) -> Self {
        let tracker = StepTracker {
            unreached: stored.values().filter(|step| !step.is_cleanup).count(),
            ..StepTracker::default()
        };
        Self { call, stored, lineage, mailbox, trail: Arc::default(), tracker: Arc::new(Mutex::new(tracker)) }
    }

    pub(crate) fn of(steps: &Steps) -> Option<&Self> {
        (&**steps.journal() as &dyn Any).downcast_ref()
    }

    fn tracker(&self) -> MutexGuard<'_, StepTracker> {
        self.tracker.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn step_ref(&self, name: &str) -> StepRef {
        StepRef::new(self.call.id().clone(), name)
    }

    pub(super) fn child_thread(&self, name: &str) -> ThreadId {
        format!("{}/{}/{name}", self.lineage.thread, self.call.id()).into()
    }

    pub(in crate::driver) fn is_at_work(&self) -> bool {
        let tracker = self.tracker();
        tracker.steps_at_work + tracker.children_at_work > 0
    }

    pub(in crate::driver) fn has_child_at_work(&self) -> bool {
        self.tracker().children_at_work > 0
    }

    pub(in crate::driver) fn holds_a_step(&self) -> bool {
        !self.tracker().held.is_empty()
    }

    pub(in crate::driver) fn unreached(&self) -> usize {
        self.tracker().unreached
    }

    pub(super) fn child_at_work(&self) -> AtWork {
        self.at_work(|tracker| &mut tracker.children_at_work)
    }

    fn at_work(&self, count: fn(&mut StepTracker) -> &mut usize) -> AtWork {
        *count(&mut self.tracker()) += 1;
        AtWork { tracker: self.tracker.clone(), count }
    }

    /// Says how the code differs from the journal.
    pub(in crate::driver) fn mismatch(&self) -> String {
        let tracker = self.tracker();
        let missing = self.stored.iter().filter(|(name, step)| !step.is_cleanup && !tracker.reached.contains(*name));
        let missing = missing.min_by_key(|(_, step)| step.seq).map_or("", |(name, _)| name);
        let instead = tracker.held.first().map_or("returned".to_owned(), |(name, _)| format!("asked for `{name}`"));
        format!(
            "`{}` has a stored step `{missing}`, but {instead} without coming to it; put that step back, or `retire` it",
            self.call.name()
        )
    }

    /// Never returns if the function has passed over a stored step.
    pub(in crate::driver) async fn has_returned(&self) {
        if !self.stored.is_empty() && self.unreached() > 0 {
            self.diverge(self.mismatch());
            pending().await
        }
    }

    /// What to try again if the function, which has returned `error`, is resumed.
    pub(super) fn steps_behind(&self, error: &Error) -> Option<FailedSteps> {
        let Blame { retried, cleanup } = self.trail.blame(Some(error));
        // A stored step that it did not come to this time may be built on any failure.
        let is_known = self.unreached() == 0 && !retried.is_empty();
        is_known.then(|| FailedSteps::new(self.call.id().clone(), retried, cleanup))
    }

    /// Notes that the function has come to `name`, and says whether it is the first time.
    fn tick_off(&self, name: &str) -> bool {
        let mut tracker = self.tracker();
        let is_first = tracker.reached.insert(name.to_owned());
        if is_first && self.stored.get(name).is_some_and(|step| !step.is_cleanup) {
            tracker.unreached -= 1;
        }
        if tracker.unreached == 0 {
            for (_, release) in tracker.held.drain(..) {
                // A step that was dropped needs no release.
                let _ = release.send(());
            }
        }
        is_first
    }

    /// The stored step of this name, or `None` once a new one may begin.
    pub(super) async fn reach(&self, name: &str, wanted: ExpectedStep) -> Result<Option<&Step>> {
        if !self.tick_off(name) {
            let message = format!("`{}` has two steps named `{name}`; each needs a name of its own", self.call.name());
            return Err(Error::new(ErrorKind::InvalidConfig, message));
        }
        match self.stored.get(name) {
            Some(step) if wanted.fits(&step.kind) => return Ok(Some(step)),
            Some(_) => {
                self.diverge(format!(
                    "`{}` has a stored step `{name}` of another kind; give the new one a new name",
                    self.call.name()
                ));
                return pending().await;
            }
            None if wanted == ExpectedStep::IdempotentWork => {}
            None => {
                if let Some(released) = self.hold(name) {
                    let _ = released.await;
                }
            }
        }
        Ok(None)
    }

    fn hold(&self, name: &str) -> Option<oneshot::Receiver<()>> {
        let mut tracker = self.tracker();
        if tracker.unreached == 0 {
            return None;
        }
        let (release, released) = oneshot::channel();
        tracker.held.push((name.to_owned(), release));
        Some(released)
    }

    fn new_wait(&self, name: &str, kind: SuspensionKind, question: Question) -> Suspension {
        let request = ApprovalRequest::new(self.call.clone(), question.text);
        let timeout = question.timeout.or(self.lineage.suspension_timeout.filter(|_| kind == SuspensionKind::Question));
        let mut wait = Suspension::new(TraceId::generate().as_str(), kind, request);
        wait.expires_at = timeout.map(|timeout| Timestamp::now().after(timeout));
        wait.answer_schema = question.schema;
        wait.signal = (kind == SuspensionKind::Signal).then(|| name.to_owned());
        wait.step = Some(self.step_ref(name));
        wait.agent.clone_from(&self.lineage.agent);
        wait
    }
}

#[async_trait]
impl StepJournal for Function {
    fn has(&self, name: &str) -> bool {
        self.stored.contains_key(name)
    }

    fn retire(&self, name: &str) {
        self.tick_off(name);
    }

    fn trail(&self) -> Arc<Trail> {
        self.trail.clone()
    }

    async fn look_up(&self, name: &str, is_idempotent: bool) -> Result<Option<Value>> {
        let wanted = if is_idempotent { ExpectedStep::IdempotentWork } else { ExpectedStep::Work };
        let Some(step) = self.reach(name, wanted).await? else { return Ok(None) };
        match &step.end {
            _ if is_idempotent && (step.end.is_none() || step.has_ended_the_run) => Ok(None),
            Some(StepEnd { error: Some(error), .. }) => Err(error.clone()),
            Some(end) => Ok(Some(end.value.clone())),
            None => Err(Error::new(
                ErrorKind::OutcomeUnknown,
                format!("step `{name}` was interrupted and its outcome is unknown: it may have taken effect"),
            )),
        }
    }

    async fn start(&self, name: &str) -> Box<dyn Send + Sync> {
        self.mailbox.ask(|stored| StepRequest::Start(StepStart::new(self.step_ref(name), None), stored)).await;
        Box::new(self.at_work(|tracker| &mut tracker.steps_at_work))
    }

    async fn finish(&self, name: &str, mut outcome: Result<Value>) -> Result<Value> {
        if outcome.as_ref().is_ok_and(is_too_deep) {
            let message = format!("step `{name}` failed: it ran, but its result is nested too deeply to be stored");
            outcome = Err(Error::new(ErrorKind::StepFailed, message));
        }
        self.mailbox
            .ask(|stored| StepRequest::Finish(StepEnd::new(self.step_ref(name), outcome.clone()), stored))
            .await;
        outcome
    }

    async fn wait(&self, name: &str, kind: SuspensionKind, question: Question) -> Result<Resolution> {
        let wait = match self.reach(name, ExpectedStep::Wait(kind)).await? {
            Some(Step { answers, .. }) if !answers.is_empty() => return Ok(answers[0].clone()),
            // It keeps its id and its deadline.
            Some(Step { kind: StepKind::Wait(wait), .. }) => Suspension::clone(wait),
            _ => self.new_wait(name, kind, question),
        };
        let mut answers =
            self.mailbox.ask(|answered| StepRequest::Wait(self.step_ref(name), vec![wait], answered)).await;
        Ok(answers.swap_remove(0))
    }

    fn diverge(&self, fault: String) {
        self.mailbox.send(StepRequest::Halt(Halt::Failed(Error::new(ErrorKind::Diverged, fault))));
    }
}
