//! Starts tool calls: each passes the hooks and its checks, and its start is stored before it runs.

mod admission;
mod batch;
mod follow;

use std::sync::Arc;

use art_core::{
    Admission, ApprovalRequest, Error, ErrorKind, Result, ToolCall, ToolContent, ToolKind, ToolOutput,
    journal::{ChangedArguments, Entry, Lane, SuspensionKind, ToolEnd},
};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::Instant;
use tracing::Instrument;

pub(super) use self::batch::{Batch, Outcome, RunningCall};
use super::{Activity, Driver, Function, Next, steps::Halt};
use crate::{
    RunEvent, Verdict,
    decide::{Entries, is_durable, output_without_running},
    spans,
    state::OpenCall,
};

impl Driver {
    pub(super) async fn start_calls(&mut self, lane: Lane, count: usize) -> Result<()> {
        if self.reopen_waits(&lane, count).await? {
            return Ok(());
        }
        if let Some(cap) = self.cap_against_first_call(&lane) {
            return Box::pin(self.end_run(self.log.run()?.over_budget(&cap))).await;
        }
        let Some(wanted) = self.calls_past_hooks(&lane, count).await? else { return Ok(()) };
        let Some(first) = wanted.first() else { return Ok(()) };
        match self.kind_of(&lane, &first.call) {
            ToolKind::Handoff => Box::pin(self.hand_off(&lane, &first.call)).await,
            ToolKind::RunByCaller => Box::pin(self.wait_for_caller(&lane, &wanted)).await,
            _ => self.run_calls(lane, wanted).await,
        }
    }

    fn cap_against_first_call(&self, lane: &Lane) -> Option<String> {
        let first = self.log.machine.thread.exchange(lane)?.progress.open.front()?;
        if first.is_counted() { None } else { self.meter.reached_before(Next::NewToolCall) }
    }

    /// A call that the run's policy forbids goes to the executor, which refuses it in its own words.
    fn kind_of(&self, lane: &Lane, call: &ToolCall) -> ToolKind {
        let spec = self.log.machine.thread.exchange(lane).and_then(|exchange| exchange.tool(call.name()));
        spec.filter(|_| self.context.permits(call.name())).map(|spec| spec.kind).unwrap_or_default()
    }

    /// Those of the first `count` open calls that are to go on now, or `None` if the run must decide again.
    async fn calls_past_hooks(&mut self, lane: &Lane, count: usize) -> Result<Option<Vec<OpenCall>>> {
        let run = self.log.run()?;
        let thread = &self.log.machine.thread;
        let exchange = thread.exchange_or_main(lane);
        // A call that must not run gets its output when it is first in line.
        let unsettled =
            exchange.progress.open.iter().take(count).filter(|it| output_without_running(run, exchange, it).is_none());
        let mut wanted: Vec<_> = unsettled.cloned().collect();
        if self.hooks.is_empty() {
            return Ok(Some(wanted));
        }
        for (index, open) in wanted.iter_mut().enumerate().filter(|(_, open)| !open.has_passed_hooks) {
            let context = self.context.for_call(open.call.id());
            let review = Box::pin(self.hooks.before_tool(&open.call, &context));
            match self.cancellation.unless(review).await.transpose()? {
                None => return Ok(None),
                Some(Verdict::Pass) => {}
                Some(Verdict::Change(arguments)) => {
                    open.call = open.call.clone().with_arguments(arguments.to_string());
                    let changed = ChangedArguments::new(open.call.id().clone(), open.call.arguments());
                    self.write_one(lane, Entry::ArgumentsChanged(changed)).await?;
                }
                // Results come in the order of the calls, so a later one is asked about again when it is first.
                Some(Verdict::Block(_)) if index > 0 => {
                    wanted.truncate(index);
                    break;
                }
                Some(Verdict::Block(reason)) => {
                    self.refuse(lane, &open.call, ToolContent::Rejected(reason).into()).await?;
                    return Ok(None);
                }
            }
        }
        Ok(Some(wanted))
    }

    pub(super) async fn refuse(&mut self, lane: &Lane, call: &ToolCall, output: ToolOutput) -> Result<()> {
        self.write_one(lane, Entry::ToolFinished(ToolEnd::new(call.reference().clone(), output))).await
    }

    async fn wait_for_caller(&mut self, lane: &Lane, wanted: &[OpenCall]) -> Result<()> {
        let mut entries = Entries::new();
        let mut reservations = Vec::new();
        for (index, open) in wanted.iter().enumerate() {
            if let (Some(wait), None) = (&open.wait, &open.decision) {
                match self.log.run()?.waits.find(&wait.id) {
                    Some(_) => continue,
                    // Its answer came while the hooks were at work.
                    None => return Ok(()),
                }
            }
            match self.fault_in_arguments(lane, &open.call) {
                Some(output) if index == 0 => return self.refuse(lane, &open.call, output).await,
                Some(_) => continue,
                None => {}
            }
            match self.meter.reserve_call() {
                Some(reservation) => reservations.push(reservation),
                None if index == 0 => return Ok(()),
                None => break,
            }
            let request =
                ApprovalRequest::new(open.call.clone(), format!("`{}` is run by the caller.", open.call.name()));
            entries.push((lane.clone(), Entry::Suspended(self.new_wait(SuspensionKind::ToolResult, request)?)));
        }
        entries.push((lane.clone(), Entry::RunSuspended));
        self.write_unless_answered(entries).await.map(drop)
    }

    async fn run_calls(&mut self, lane: Lane, wanted: Vec<OpenCall>) -> Result<()> {
        let mut batch = Batch::new(lane, self.context.cancel_token().clone());
        let mut starts = Entries::new();
        let mut reservations = Vec::new();
        for open in wanted {
            let thread = &self.log.machine.thread;
            let exchange = thread.exchange_or_main(&batch.lane);
            let is_entered_again = open.started && is_durable(self.log.run()?, exchange, &open);
            let function = self.function_for(&open.call, &batch)?;
            let context = self.context_for(&batch.lane, &open, function.clone(), is_entered_again);
            let Some(admission) = self.admit(&batch.lane, &open.call, &context).await else { return Ok(()) };
            let mut running = RunningCall::new(open, function.clone(), context);
            match admission {
                Admission::Run(admitted) => {
                    if !running.open.is_counted() {
                        let Some(reservation) = self.meter.reserve_call() else { break };
                        reservations.push(reservation);
                    }
                    if !is_entered_again {
                        starts.push((batch.lane.clone(), Entry::ToolStarted(running.open.call.reference().clone())));
                    }
                    running.start(self.traced(&running.open.call, function, admitted.into_future()));
                }
                Admission::Suspend(mut request) => {
                    let approved = running.open.wait.as_ref().filter(|_| running.open.decision.is_some());
                    if approved.is_some_and(|wait| wait.request.preview != request.preview) {
                        request.reason += " What it would do has changed since it was approved.";
                    }
                    batch.suspends_for = Some(request);
                    break;
                }
                // The model would take a refusal to mean that nothing was done.
                Admission::Refuse(output) if self.log.run()?.functions.of(running.open.call.id()).is_some() => {
                    return Box::pin(self.halt(cannot_go_on(&running.open.call, &output))).await;
                }
                Admission::Refuse(output) => running.refuse(output),
                _ => running.refuse(ToolOutput::error("the call was not admitted")),
            }
            batch.calls.push_back(running);
        }
        self.write(starts).await?;
        let started = batch.calls.iter().filter(|running| running.was_admitted);
        self.outbox.extend(started.map(|running| RunEvent::ToolStarted(Box::new(running.open.call.clone()))));
        self.activity = Activity::RunningTools(Box::new(batch));
        Ok(())
    }

    fn traced(
        &self,
        call: &ToolCall,
        function: Arc<Function>,
        work: BoxFuture<'static, ToolOutput>,
    ) -> BoxFuture<'static, Outcome> {
        let with_content = self.agent.parts.traces_content;
        let span = spans::tool(&self.span, call, with_content);
        async move {
            let began = Instant::now();
            let output = work.instrument(span.clone()).await;
            if output.is_success() {
                function.has_returned().await;
            }
            spans::record_tool_output(&span, &output, with_content);
            Outcome::Tool(output, began.elapsed().as_millis().try_into().ok())
        }
        .boxed()
    }
}

fn cannot_go_on(call: &ToolCall, refusal: &ToolOutput) -> Halt {
    let name = call.name();
    let why = refusal.render();
    let message = format!("a call of `{name}` is under way; give the agent that tool again, and resume. It got: {why}");
    Halt::Failed(Error::new(ErrorKind::InvalidConfig, message))
}
