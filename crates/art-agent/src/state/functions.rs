//! The stored steps of the durable functions that have not returned.

use std::collections::HashMap;

use art_core::{
    CallId, ThreadId,
    journal::{Entry, FailedSteps, Record, Resolution, StepEnd, StepRef, Suspension},
};

use crate::budget::Spent;

pub(crate) type StoredSteps = HashMap<String, Step>;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// The record that first began it.
    pub(crate) seq: u64,
    pub(crate) kind: StepKind,
    pub(crate) end: Option<StepEnd>,
    /// Whether the run ended over this step's failure, so that it is to be tried again.
    pub(crate) has_ended_the_run: bool,
    /// Whether it followed such a failure, so that the code may pass it by.
    pub(crate) is_cleanup: bool,
    /// The answers to its wait, or to its child's.
    pub(crate) answers: Vec<Resolution>,
    /// What its child has reported.
    pub(crate) spent: Spent,
}

#[derive(Clone, Debug)]
pub(crate) enum StepKind {
    Work,
    Child(ThreadId),
    Wait(Box<Suspension>),
}

#[derive(Debug, Default)]
pub(crate) struct Functions {
    by_call: HashMap<CallId, StoredSteps>,
    /// Whether the run has ever had a step.
    pub(crate) were_used: bool,
    /// How many answers its steps have had.
    pub(crate) answers: u64,
}

impl Functions {
    pub(crate) fn of(&self, call: &CallId) -> Option<&StoredSteps> {
        self.by_call.get(call)
    }

    pub(crate) fn step(&self, step: &StepRef) -> Option<&Step> {
        self.of(&step.call)?.get(&step.name)
    }

    /// The threads of the children that have no stored end: those of one call, or of all.
    pub(crate) fn open_children(&self, of_call: Option<&CallId>) -> Vec<ThreadId> {
        let functions = self.by_call.iter().filter(|(call, _)| of_call.is_none_or(|wanted| wanted == *call));
        let steps = functions.flat_map(|(_, steps)| steps.values()).filter(|step| step.end.is_none());
        let mut threads: Vec<_> = steps
            .filter_map(|step| if let StepKind::Child(thread) = &step.kind { Some(thread.clone()) } else { None })
            .collect();
        threads.sort();
        threads
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::StepStarted(start) => {
                let step =
                    self.begin(&start.step, record.seq, start.child.clone().map_or(StepKind::Work, StepKind::Child));
                step.end = None;
                step.has_ended_the_run = false;
            }
            Entry::Suspended(wait @ Suspension { step: Some(step), .. }) => {
                self.begin(step, record.seq, StepKind::Wait(Box::new(wait.clone())));
            }
            Entry::StepFinished(end) => self.change(&end.step, |step| step.end = Some(end.clone())),
            Entry::ChildSpent(spending) => self.change(&spending.step, |step| step.spent.add(&spending.into())),
            Entry::ToolFinished(end) if self.were_used => {
                self.by_call.remove(end.call.id());
            }
            Entry::StepsFailed(failed) => self.mark_failed(failed),
            _ => {}
        }
    }

    pub(super) fn answer(&mut self, step: &StepRef, resolution: &Resolution) {
        if resolution.withdrawn {
            return;
        }
        self.answers += 1;
        self.change(step, |step| step.answers.push(resolution.clone()));
    }

    fn begin(&mut self, step: &StepRef, seq: u64, kind: StepKind) -> &mut Step {
        self.were_used = true;
        let fresh = Step {
            seq,
            kind,
            end: None,
            has_ended_the_run: false,
            is_cleanup: false,
            answers: Vec::new(),
            spent: Spent::default(),
        };
        self.by_call.entry(step.call.clone()).or_default().entry(step.name.clone()).or_insert(fresh)
    }

    fn change(&mut self, step: &StepRef, change: impl FnOnce(&mut Step)) {
        if let Some(step) = self.by_call.get_mut(&step.call).and_then(|steps| steps.get_mut(&step.name)) {
            change(step);
        }
    }

    fn mark_failed(&mut self, FailedSteps { call, retried, cleanup, .. }: &FailedSteps) {
        for name in retried {
            self.change(&StepRef::new(call.clone(), name), |step| step.has_ended_the_run = true);
        }
        for name in cleanup {
            self.change(&StepRef::new(call.clone(), name), |step| step.is_cleanup = true);
        }
    }
}
