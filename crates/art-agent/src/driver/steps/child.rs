//! A run as a step of another.
//!
//! The child has a thread of its own in its parent's journal. Its waits are copied to the parent, and so on up to the
//! top thread, where alone they are answered. The answers come back down the same way.

use std::{
    future::pending,
    sync::{Arc, Mutex, PoisonError},
};

use art_core::{
    Error, ErrorKind, Result, Steps, ThreadId,
    journal::{Parent, Resolution, RunStatus, StepEnd, StepRef, StepStart, Suspension},
    refuse_within_step,
};
use futures_util::StreamExt;
use serde::Deserialize;

use super::{Function, Halt, Mailbox, StepRequest, function::ExpectedStep};
use crate::{
    ChildEvent, RunEvent, RunResult, Threads,
    budget::{Counts, Spent},
    driver::{self, Meter, Next},
    request::{MOST_DEPTH, RunRequest},
};

/// What a child's driver gets from its parent.
#[derive(Clone)]
pub(crate) struct Child {
    pub(in crate::driver) thread: ThreadId,
    pub(in crate::driver) threads: Threads,
    pub(in crate::driver) parent: Parent,
    pub(in crate::driver) parent_meter: Arc<Meter>,
    /// What the parent's journal already counts of the child's spending.
    pub(in crate::driver) reported: Counts,
    pub(in crate::driver) answers: Vec<Resolution>,
    pub(super) step: StepRef,
    pub(super) parent_mailbox: Arc<Mailbox>,
    report: Arc<Mutex<Option<Report>>>,
}

/// What a child's driver tells its parent when it stops.
struct Report {
    spent: Spent,
    /// Whether a failure came from outside its task, as an outage does.
    was_interrupted: bool,
}

impl Child {
    pub(in crate::driver) fn report(&self, spent: Spent, was_interrupted: bool) {
        *self.report.lock().unwrap_or_else(PoisonError::into_inner) = Some(Report { spent, was_interrupted });
    }

    /// One of the child's waits, as its parent stores it.
    pub(super) fn copy_of(&self, wait: Suspension) -> Suspension {
        copy_of(wait, &self.step, &self.thread)
    }
}

fn copy_of(mut wait: Suspension, step: &StepRef, child: &ThreadId) -> Suspension {
    wait.step = Some(step.clone());
    wait.child.get_or_insert_with(|| child.clone());
    wait.usage = None;
    wait
}

/// Runs `request` as the step `name`. The result has no tool calls or thinking; those are in the child's thread.
pub(crate) async fn run_child(
    steps: Steps,
    name: String,
    request: RunRequest,
    mut watch: impl FnMut(&RunEvent) + Send,
) -> RunResult {
    let Some(function) = Function::of(&steps) else {
        let error = Error::new(ErrorKind::InvalidState, "these steps belong to another copy of art-agent");
        return RunResult::unstarted(name.into(), error);
    };
    let step = ChildStep {
        steps: &steps,
        function,
        step: function.step_ref(&name),
        thread: function.child_thread(&name),
        request,
    };
    steps.trail().reach(&name);
    let result = step.run(&mut watch).await.unwrap_or_else(|error| RunResult::unstarted(step.thread.clone(), error));
    if let Some(error) = &result.error {
        steps.trail().fail(&name, error, true);
    }
    result
}

struct ChildStep<'a> {
    steps: &'a Steps,
    function: &'a Function,
    step: StepRef,
    thread: ThreadId,
    request: RunRequest,
}

impl ChildStep<'_> {
    async fn run(&self, watch: &mut (impl FnMut(&RunEvent) + Send)) -> Result<RunResult> {
        self.check()?;
        let stored = self.function.reach(&self.step.name, ExpectedStep::Child).await?;
        if let Some(end) = stored.filter(|step| !step.has_ended_the_run).and_then(|step| step.end.as_ref()) {
            return RunResult::deserialize(&end.value).map_err(|error| {
                Error::new(
                    ErrorKind::Storage,
                    format!("the result of step `{}` cannot be read: {error}", self.step.name),
                )
            });
        }
        let mut reported = stored.map(|step| step.spent.clone()).unwrap_or_default();
        let mut answers = stored.map(|step| step.answers.clone()).unwrap_or_default();
        loop {
            let (result, was_interrupted) = self.take_a_turn(&mut reported, answers, watch).await;
            if result.status == RunStatus::Suspended {
                let waits =
                    result.suspensions.into_iter().map(|wait| copy_of(wait, &self.step, &self.thread)).collect();
                answers =
                    self.function.mailbox.ask(|answered| StepRequest::Wait(self.step.clone(), waits, answered)).await;
            } else {
                return Ok(self.conclude(result, was_interrupted).await);
            }
        }
    }

    fn check(&self) -> Result<()> {
        refuse_within_step(self.steps.journal(), &self.step.name)?;
        if self.function.lineage.context.depth() >= MOST_DEPTH {
            return Err(Error::new(ErrorKind::InvalidState, format!("agents can be nested only {MOST_DEPTH} deep")));
        }
        match self.request.overrides.option_for_top_runs_only() {
            Some(option) => {
                Err(Error::new(ErrorKind::InvalidConfig, format!("a child run cannot be given `{option}`")))
            }
            None => Ok(()),
        }
    }

    /// Begins or resumes the child, and follows it until it stops.
    async fn take_a_turn(
        &self,
        reported: &mut Spent,
        answers: Vec<Resolution>,
        watch: &mut (impl FnMut(&RunEvent) + Send),
    ) -> (RunResult, bool) {
        let Function { lineage, mailbox, .. } = self.function;
        let _place = self.steps.place().await;
        let start = StepStart::new(self.step.clone(), Some(self.thread.clone()));
        let seq = mailbox.ask(|stored| StepRequest::Start(start, stored)).await;
        let _at_work = self.function.child_at_work();
        let child = Child {
            thread: self.thread.clone(),
            threads: lineage.threads.clone(),
            parent: Parent::new(lineage.thread.clone(), lineage.trace_id.clone(), seq),
            parent_meter: lineage.meter.clone(),
            reported: reported.counts,
            answers,
            step: self.step.clone(),
            parent_mailbox: mailbox.clone(),
            report: Arc::default(),
        };
        let result = self.follow(child.clone(), watch).await;
        let report = child.report.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(Report { spent, was_interrupted }) = report else {
            // It never began, which is its task's outcome only if the task itself was turned down.
            let is_refused = |error: &Error| matches!(error.kind(), ErrorKind::Blocked | ErrorKind::InvalidRequest);
            let was_interrupted = !result.error.as_ref().is_some_and(is_refused);
            return (result, was_interrupted);
        };
        if let Some(spending) = spent.report_since(reported, &self.step) {
            mailbox.send(StepRequest::Spent(spending));
        }
        *reported = spent;
        (result, was_interrupted)
    }

    async fn follow(&self, child: Child, watch: &mut (impl FnMut(&RunEvent) + Send)) -> RunResult {
        let lineage = &self.function.lineage;
        let mut request = self.request.clone();
        request.child = Some(child);
        request.overrides.user_id = request.overrides.user_id.or_else(|| lineage.user_id.clone());
        request.overrides.session_id = request.overrides.session_id.or_else(|| lineage.session_id.clone());
        request.overrides.is_watched |= lineage.streams;
        request.overrides.is_detailed = lineage.is_detailed;
        let agent = request.agent.name().map(str::to_owned);
        let mut events = driver::events(request).boxed();
        loop {
            let event = events.next().await.expect("the last event is `Finished`");
            watch(&event);
            let result = if let RunEvent::Finished(result) = &event { Some(RunResult::clone(result)) } else { None };
            let marked =
                ChildEvent { agent: agent.clone(), thread_id: self.thread.clone(), step: self.step.clone(), event };
            self.function.mailbox.ask(|taken| StepRequest::Event(RunEvent::Child(Box::new(marked)), taken)).await;
            if let Some(result) = result {
                return result;
            }
        }
    }

    /// Stores the child's result as the step's. If the child stopped for a reason that stops its parent too, this never
    /// returns: the function would take that for the task's outcome, and might have the task done again.
    async fn conclude(&self, mut result: RunResult, was_interrupted: bool) -> RunResult {
        let Function { lineage, mailbox, .. } = self.function;
        let halt = match (&result.error, result.status) {
            (_, RunStatus::Cancelled) if lineage.context.cancel_token().is_cancelled() => return pending().await,
            (_, RunStatus::BudgetExceeded) => lineage.meter.reached_before(Next::NewToolCall).map(Halt::OverBudget),
            (Some(error), _) if was_interrupted => {
                Some(Halt::Failed(error.clone().map_message(|cause| format!("`{}` stopped: {cause}", self.step.name))))
            }
            _ => None,
        };
        if let Some(halt) = halt {
            mailbox.send(StepRequest::Halt(halt));
            return pending().await;
        }
        result.tool_calls_made.clear();
        result.thinking_blocks.clear();
        let mut end = StepEnd::new(self.step.clone(), Ok(serde_json::json!(result)));
        end.error.clone_from(&result.error);
        mailbox.ask(|stored| StepRequest::Finish(end, stored)).await;
        result
    }
}
