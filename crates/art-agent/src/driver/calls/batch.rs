//! Calls that run side by side, polled in place, so that dropping a run stops all its work at once.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use art_core::{
    ApprovalRequest, CancelToken, Result, ToolContext, ToolOutput, Usage,
    journal::{Entry, FunctionSpending, Lane, Resolution, Timestamp},
};
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::Sleep;

use crate::{
    budget::usage_since,
    decide::Entries,
    driver::{
        Function,
        cancellation::Cancellation,
        steps::{CopiedWaits, Halt, Mailbox, StepRequest, WaitingSteps},
    },
    state::OpenCall,
};

pub(in crate::driver) struct Batch {
    pub(in crate::driver) lane: Lane,
    /// In the order in which their results are stored.
    pub(in crate::driver) calls: VecDeque<RunningCall>,
    /// The call after these, whose approver has already asked for a suspension.
    pub(super) suspends_for: Option<ApprovalRequest>,
    pub(in crate::driver) mailbox: Arc<Mailbox>,
    pub(in crate::driver) waiting_steps: WaitingSteps,
    pub(in crate::driver) copied_waits: CopiedWaits,
    /// Why no further step begins. The run ends when those at work have finished.
    pub(in crate::driver) halt: Option<Halt>,
    /// The next deadline of an open wait.
    alarm: Option<(Timestamp, Pin<Box<Sleep>>)>,
    cancel: CancelToken,
}

pub(in crate::driver) struct RunningCall {
    pub(super) open: OpenCall,
    pub(super) function: Arc<Function>,
    pub(super) context: ToolContext,
    /// As much of what it has reported as the journal has.
    stored_usage: Usage,
    pub(super) was_admitted: bool,
    pub(super) was_polled: bool,
    pub(super) outcome: Option<Outcome>,
    pub(super) work: Option<BoxFuture<'static, Outcome>>,
}

pub(in crate::driver) enum Outcome {
    /// With how many milliseconds it took, if it ran.
    Tool(ToolOutput, Option<u64>),
    Workflow(Result<Value>),
}

/// What the driver has to act on.
pub(super) enum BatchEvent {
    Requests(Vec<StepRequest>),
    FirstHasFinished,
    Cancelled,
    Due(Timestamp),
    /// Answers from the run's parent.
    Answered(Vec<Resolution>),
    /// Every call has finished, or can do nothing until something outside it happens.
    Idle,
}

impl RunningCall {
    pub(in crate::driver) fn new(open: OpenCall, function: Arc<Function>, context: ToolContext) -> Self {
        Self {
            open,
            function,
            context,
            stored_usage: Usage::default(),
            was_admitted: false,
            was_polled: false,
            outcome: None,
            work: None,
        }
    }

    pub(in crate::driver) fn start(&mut self, work: BoxFuture<'static, Outcome>) {
        self.was_admitted = true;
        self.work = Some(work);
    }

    /// What the call has reported since this was last asked, which the caller is to store.
    pub(super) fn take_usage(&mut self) -> Option<Usage> {
        let earlier = std::mem::replace(&mut self.stored_usage, self.context.reported_usage());
        (earlier != self.stored_usage).then(|| usage_since(&self.stored_usage, &earlier))
    }

    pub(super) fn spending(&mut self, lane: &Lane) -> Option<(Lane, Entry)> {
        let spending = FunctionSpending::new(self.open.call.id().clone(), self.take_usage()?);
        Some((lane.clone(), Entry::FunctionSpent(spending)))
    }

    pub(super) fn refuse(&mut self, output: ToolOutput) {
        self.outcome = Some(Outcome::Tool(output, None));
    }
}

impl Batch {
    pub(in crate::driver) fn new(lane: Lane, cancel: CancelToken) -> Self {
        Self {
            lane,
            calls: VecDeque::new(),
            suspends_for: None,
            mailbox: Mailbox::new(),
            waiting_steps: WaitingSteps::default(),
            copied_waits: CopiedWaits::default(),
            halt: None,
            alarm: None,
            cancel,
        }
    }

    /// The records of what the calls have reported meanwhile. A function that stops before its end would lose it.
    pub(in crate::driver) fn spending(&mut self) -> Entries {
        self.calls.iter_mut().filter_map(|call| call.spending(&self.lane)).collect()
    }

    pub(in crate::driver) fn set_alarm(&mut self, due: Option<Timestamp>) {
        if self.alarm.as_ref().map(|(set, _)| *set) != due {
            self.alarm = due.map(|due| (due, Box::pin(tokio::time::sleep(due.since(Timestamp::now())))));
        }
    }

    /// Keeps the calls going while `other` waits. One of them may hold the very connection that it waits for.
    pub(in crate::driver) async fn beside<T>(&mut self, other: impl Future<Output = T>) -> T {
        let mut other = pin!(other);
        poll_fn(|cx| {
            let polled = other.as_mut().poll(cx);
            if polled.is_pending() {
                self.poll_calls(cx);
            }
            polled
        })
        .await
    }

    pub(super) async fn next_event(&mut self, cancellation: &mut Cancellation, reports_idle: bool) -> BatchEvent {
        poll_fn(|cx| {
            self.poll_calls(cx);
            let requests = self.mailbox.take();
            if !requests.is_empty() {
                return Poll::Ready(BatchEvent::Requests(requests));
            }
            if self.calls.front().is_some_and(|first| first.outcome.is_some()) {
                return Poll::Ready(BatchEvent::FirstHasFinished);
            }
            // Children see the cancellation too, and are left to record it.
            if cancellation.has_come(cx) && self.calls.iter().all(|call| !call.function.has_child_at_work()) {
                return Poll::Ready(BatchEvent::Cancelled);
            }
            if let Some(answers) = self.copied_waits.answers(cx) {
                return Poll::Ready(BatchEvent::Answered(answers));
            }
            if let Some((due, alarm)) = &mut self.alarm
                && alarm.as_mut().poll(cx).is_ready()
            {
                let due = *due;
                self.alarm = None;
                return Poll::Ready(BatchEvent::Due(due));
            }
            if reports_idle && self.is_idle(cx) { Poll::Ready(BatchEvent::Idle) } else { Poll::Pending }
        })
        .await
    }

    fn poll_calls(&mut self, cx: &mut Context<'_>) {
        if !self.mailbox.take_wake(cx.waker()) {
            return;
        }
        let waker = Waker::from(self.mailbox.clone());
        for call in &mut self.calls {
            let Some(work) = &mut call.work else { continue };
            if !call.was_polled && self.cancel.is_cancelled() {
                continue;
            }
            call.was_polled = true;
            if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                call.outcome = Some(outcome);
                call.work = None;
            }
        }
    }

    fn is_idle(&self, cx: &mut Context<'_>) -> bool {
        let is_stuck = |call: &RunningCall| {
            let waits =
                || self.halt.is_some() || call.function.holds_a_step() || self.waiting_steps.has(call.open.call.id());
            call.work.is_none() || !call.function.is_at_work() && waits()
        };
        if !self.calls.iter().all(is_stuck) || self.mailbox.is_woken() {
            return false;
        }
        // Once a task has used up tokio's budget, everything that it polls is pending, so the calls only seem idle.
        if !tokio::task::coop::has_budget_remaining() {
            cx.waker().wake_by_ref();
            return false;
        }
        true
    }
}
