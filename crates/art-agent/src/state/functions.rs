//! The stored steps of the durable functions that have not returned.

use std::collections::HashMap;

use art_core::{
    CallId, Error, ThreadId,
    journal::{Entry, Record, Resolution, StepEnd, StepRef, Suspension},
};

use crate::budget::Spent;

pub(crate) type StoredSteps = HashMap<String, Step>;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// The record that first began it.
    pub(crate) seq: u64,
    pub(crate) kind: StepKind,
    pub(crate) end: Option<StepEnd>,
    /// Whether the run ended with this step's error, so that nothing was built on it.
    pub(crate) has_ended_the_run: bool,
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
            Entry::ToolFinished(end) if self.were_used => drop(self.by_call.remove(end.call.id())),
            Entry::RunEnded(end) => self.mark_cause(end.error.as_ref()),
            _ => {}
        }
    }

    pub(super) fn answer(&mut self, step: &StepRef, resolution: &Resolution) {
        self.answers += 1;
        self.change(step, |step| step.answers.push(resolution.clone()));
    }

    fn begin(&mut self, step: &StepRef, seq: u64, kind: StepKind) -> &mut Step {
        self.were_used = true;
        let fresh =
            Step { seq, kind, end: None, has_ended_the_run: false, answers: Vec::new(), spent: Spent::default() };
        self.by_call.entry(step.call.clone()).or_default().entry(step.name.clone()).or_insert(fresh)
    }

    fn change(&mut self, step: &StepRef, change: impl FnOnce(&mut Step)) {
        if let Some(step) = self.by_call.get_mut(&step.call).and_then(|steps| steps.get_mut(&step.name)) {
            change(step);
        }
    }

    fn mark_cause(&mut self, error: Option<&Error>) {
        let Some(error) = error else { return };
        for step in self.by_call.values_mut().flat_map(HashMap::values_mut) {
            step.has_ended_the_run |= step.end.as_ref().is_some_and(|end| end.error.as_ref() == Some(error));
        }
    }
}
