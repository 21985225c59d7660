//! Stores what running functions ask to have stored, and answers them.

use std::collections::HashSet;

use art_core::{
    CallId, ErrorKind, Result,
    journal::{Entry, Lane, Resolution, StepRef, Suspension, Timestamp},
};
use tokio::sync::oneshot;

use super::{Halt, StepRequest};
use crate::{
    decide::Entries,
    driver::{
        Driver, Next,
        calls::Batch,
        waits::{due_resolutions, withdrawals},
    },
    state::RunState,
};

/// Further waits of a run are opened as earlier ones end.
const MOST_OPEN_WAITS: usize = 1_000;

/// The steps that wait.
#[derive(Default)]
pub(in crate::driver) struct WaitingSteps {
    all: Vec<WaitingStep>,
    /// How many answers the run had when they were last looked at.
    answers_seen: u64,
}

struct WaitingStep {
    step: StepRef,
    waits: Vec<Suspension>,
    ids: HashSet<String>,
    /// Whether it has not been looked at yet.
    is_new: bool,
    /// Whether the journal has all its waits.
    is_recorded: bool,
    answered: oneshot::Sender<Vec<Resolution>>,
}

impl WaitingSteps {
    pub(in crate::driver) fn has(&self, call: &CallId) -> bool {
        self.all.iter().any(|waiting| waiting.step.call == *call && !waiting.answered.is_closed())
    }

    /// Wakes those that have an answer, and gives the records of the waits that are yet to be opened.
    fn tend(&mut self, run: &RunState, lane: &Lane) -> Entries {
        self.all.retain(|waiting| !waiting.answered.is_closed());
        let has_news = std::mem::replace(&mut self.answers_seen, run.functions.answers) != run.functions.answers;
        let answers_of =
            |waiting: &WaitingStep| run.functions.step(&waiting.step).map_or(&[][..], |step| &step.answers);
        let is_answered = |waiting: &mut WaitingStep| {
            let is_its_own = |answer: &Resolution| waiting.ids.contains(&answer.suspension);
            (has_news || waiting.is_new) && answers_of(waiting).iter().any(is_its_own)
        };
        for waiting in self.all.extract_if(.., is_answered) {
            let answers = answers_of(&waiting).to_vec();
            // A step that was dropped needs no answer.
            let _ = waiting.answered.send(answers);
        }
        let mut entries = Entries::new();
        let mut open = None::<HashSet<_>>;
        for waiting in self.all.iter_mut().filter(|waiting| !waiting.is_recorded) {
            waiting.is_new = false;
            let room = MOST_OPEN_WAITS.saturating_sub(run.waits.open.len() + entries.len());
            if room == 0 {
                continue;
            }
            let open = open.get_or_insert_with(|| run.waits.open.iter().map(|wait| &wait.suspension.id).collect());
            let unopened: Vec<_> = waiting.waits.iter().filter(|wait| !open.contains(&wait.id)).collect();
            waiting.is_recorded = unopened.len() <= room;
            entries.extend(unopened.into_iter().take(room).map(|wait| (lane.clone(), Entry::Suspended(wait.clone()))));
        }
        entries
    }
}

impl Driver {
    /// The requests that have come in together share one append.
    pub(in crate::driver) async fn serve(&mut self, requests: Vec<StepRequest>, batch: &mut Batch) -> Result<()> {
        let mut entries = batch.spending();
        let mut started = Vec::new();
        let mut finished = Vec::new();
        let lane = batch.lane.clone();
        for request in requests {
            let run = self.log.run()?;
            match request {
                StepRequest::Start(start, stored) if self.may_start_a_step(batch) => {
                    started.push((start.step.clone(), stored));
                    if run.functions.step(&start.step).is_none_or(|step| step.end.is_some()) {
                        entries.push((lane.clone(), Entry::StepStarted(start)));
                    }
                }
                StepRequest::Start(..) => {}
                StepRequest::Finish(end, stored) => {
                    entries.extend(withdrawals(run, |wait| wait.step.as_ref() == Some(&end.step)));
                    entries.push((lane.clone(), Entry::StepFinished(end)));
                    finished.push(stored);
                }
                StepRequest::Spent(spending) => entries.push((lane.clone(), Entry::ChildSpent(spending))),
                StepRequest::Wait(step, waits, answered) => {
                    let ids: HashSet<_> = waits.iter().map(|wait| wait.id.clone()).collect();
                    entries
                        .extend(withdrawals(run, |open| open.step.as_ref() == Some(&step) && !ids.contains(&open.id)));
                    batch.waiting_steps.all.push(WaitingStep {
                        step,
                        waits,
                        ids,
                        is_new: true,
                        is_recorded: false,
                        answered,
                    });
                }
                StepRequest::Event(event, taken) => {
                    self.outbox.push_back(event);
                    let _ = taken.send(());
                }
                StepRequest::Halt(halt) => {
                    batch.halt.get_or_insert(halt);
                }
            }
        }
        if !entries.is_empty() {
            batch.beside(self.write_with_state(entries)).await?;
        }
        // Sending fails only for a step that was dropped meanwhile.
        for (step, stored) in started {
            let _ = stored.send(self.log.run()?.functions.step(&step).map_or(0, |step| step.seq));
        }
        for stored in finished {
            let _ = stored.send(());
        }
        self.tend_waits(batch, Timestamp::now()).await
    }

    fn may_start_a_step(&self, batch: &mut Batch) -> bool {
        if batch.halt.is_none() {
            batch.halt = self.meter.reached_before(Next::Work).map(Halt::OverBudget);
        }
        batch.halt.is_none() && !self.context.cancel_token().is_cancelled()
    }

    /// Opens new waits, ends those that are due and wakes answered steps, until there is nothing more to store.
    pub(in crate::driver) async fn tend_waits(&mut self, batch: &mut Batch, now: Timestamp) -> Result<()> {
        loop {
            let run = self.log.run()?;
            let mut entries = batch.waiting_steps.tend(run, &batch.lane);
            entries.extend(due_resolutions(run, now));
            if entries.is_empty() {
                match &self.child {
                    Some(child) => batch.copied_waits.update(child, &run.waits),
                    None => batch.set_alarm(run.waits.next_deadline()),
                }
                return Ok(());
            }
            batch.beside(self.write(entries)).await?;
        }
    }

    pub(in crate::driver) async fn halt(&mut self, halt: Halt) -> Result<()> {
        let run = self.log.run()?;
        let ending = match halt {
            // As when the run's own append fails: it stays open.
            Halt::Failed(error)
                if matches!(error.kind(), ErrorKind::Storage | ErrorKind::Conflict | ErrorKind::ThreadBusy) =>
            {
                return Err(error);
            }
            Halt::Failed(error) => run.failed(&Lane::Main, error),
            Halt::OverBudget(cap) => run.over_budget(&cap),
        };
        self.was_halted = true;
        self.end_run(ending).await
    }
}
