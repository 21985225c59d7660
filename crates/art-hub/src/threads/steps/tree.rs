//! The rows that belong to others: the steps of a durable function, children, and their waits.

use std::collections::HashSet;

use art_core::journal::{ChildSpending, Record, StepEnd, StepRef, StepStart};

use super::{Builder, Key, Kind, Step, gist};

/// Moves each row to just below the one that it is a part of.
pub(in crate::threads) fn nest(steps: &mut [Step]) {
    let shown: HashSet<_> = steps.iter().map(|step| step.seq).collect();
    steps.sort_by_key(|step| step.within.filter(|above| shown.contains(above)).unwrap_or(step.seq));
}

impl Builder<'_> {
    /// Finds the row of the tool call that `step` belongs to, and marks it as durable. A workflow has no such row.
    fn function_of(&mut self, step: &StepRef) -> Option<usize> {
        let index = self.find(&Key::Tool(step.call.clone()))?;
        self.steps[index].is_durable = true;
        Some(index)
    }

    /// A delegate is a function whose one step has the tool's name. The call's row stands for both.
    fn delegate_of(&mut self, step: &StepRef) -> Option<usize> {
        self.function_of(step).filter(|&index| self.steps[index].title == step.name)
    }

    /// What a wait of `step` is shown under.
    pub(super) fn row_above(&mut self, step: &StepRef) -> Option<u64> {
        let index = self.function_of(step).or_else(|| self.find(&Key::Step(step.clone())))?;
        Some(self.steps[index].seq)
    }

    pub(super) fn step_started(&mut self, record: &Record, StepStart { step, child, .. }: &StepStart) {
        if let Some(delegate) = self.delegate_of(step).filter(|_| child.is_some()) {
            self.steps[delegate].child.clone_from(child);
            return;
        }
        let within = self.function_of(step).map(|index| self.steps[index].seq);
        let shown = self.begin(Key::Step(step.clone()), record, &gist(&step.name));
        shown.within = within;
        shown.is_durable = child.is_some();
        shown.child.clone_from(child);
    }

    pub(super) fn child_spent(&mut self, ChildSpending { step, usage, .. }: &ChildSpending) {
        if let Some(index) = self.find(&Key::Step(step.clone())).or_else(|| self.delegate_of(step)) {
            self.steps[index].usage += usage;
        }
    }

    pub(super) fn step_finished(&mut self, record: &Record, StepEnd { step, value, error, .. }: &StepEnd) {
        if self.delegate_of(step).is_some_and(|index| self.steps[index].child.is_some()) {
            return;
        }
        let within = self.function_of(step).map(|index| self.steps[index].seq);
        // A child's value is its whole result.
        let text = value.get("response").unwrap_or(value).as_str();
        let outcome = match (error, text) {
            (Some(error), _) => self.excerpt(record, "Error", error.message()),
            (None, Some(text)) if value.is_string() => self.excerpt(record, "Result", text),
            (None, _) => self.excerpt(record, "Result", &format!("{value:#}")),
        };
        let shown = self.end(&Key::Step(step.clone()), record, Kind::Step, &gist(&step.name));
        shown.within = within;
        shown.gist = gist(text.unwrap_or(&outcome.text));
        shown.state = error.as_ref().map(|_| "failed".into());
        shown.excerpts = vec![outcome];
    }
}
