//! Follows running calls to their ends, and records those.

use std::time::Duration;

use art_core::{
    ApprovalRequest, Error, ErrorKind, Result, ToolContent, ToolOutput,
    journal::{Entry, Lane, SuspensionKind, Timestamp, ToolEnd},
};

use super::{Batch, Outcome, RunningCall, batch::BatchEvent};
use crate::{
    Verdict,
    decide::{Entries, is_durable, output_without_running},
    driver::{
        Activity, Driver, Function,
        steps::{Halt, close_children},
        waits::withdrawals,
    },
    json::is_too_deep,
    state::Exchange,
    text::{clip_output_to, rewrite_output},
    tool_record::unknown_outcome,
};

/// How long a function may take to come to its next stored step, while a new step of it is held back.
const TIME_TO_REACH_A_STEP: Duration = Duration::from_secs(2);

impl Driver {
    /// Acts on the batch's next event. If the batch is then over, it is dropped with its calls.
    pub(in crate::driver) async fn follow_calls(&mut self, mut batch: Box<Batch>) -> Result<()> {
        let event = batch.next_event(&mut self.cancellation, true).await;
        let goes_on = match event {
            BatchEvent::Idle => Box::pin(self.when_idle(&mut batch)).await?,
            event => self.act_on(event, &mut batch).await?,
        };
        if goes_on {
            self.activity = Activity::RunningTools(batch);
        }
        Ok(())
    }

    /// Says whether the batch goes on.
    async fn act_on(&mut self, event: BatchEvent, batch: &mut Batch) -> Result<bool> {
        match event {
            BatchEvent::FirstHasFinished => {
                if !self.finish_first(batch).await? {
                    return Ok(false);
                }
                // Any append can bring in an answer from outside.
                if self.log.run()?.functions.were_used {
                    Box::pin(self.tend_waits(batch, Timestamp::now())).await?;
                }
            }
            BatchEvent::Answered(answers) => Box::pin(self.take_answers(answers, batch)).await?,
            BatchEvent::Requests(requests) => Box::pin(self.serve(requests, batch)).await?,
            BatchEvent::Due(due) => Box::pin(self.tend_waits(batch, due.max(Timestamp::now()))).await?,
            BatchEvent::Cancelled => {
                Box::pin(self.cancel_calls(batch)).await?;
                return Ok(false);
            }
            BatchEvent::Idle => {}
        }
        Ok(true)
    }

    /// No call can go on by itself: halts or suspends the run. Says whether the batch goes on.
    async fn when_idle(&mut self, batch: &mut Batch) -> Result<bool> {
        if let Some(halt) = batch.halt.take() {
            let spending = batch.spending();
            batch.calls.clear();
            self.write_with_state(spending).await?;
            self.halt(halt).await?;
            return Ok(false);
        }
        if batch.calls.is_empty() {
            if let Some(request) = batch.suspends_for.take() {
                let wait = self.new_wait(SuspensionKind::Approval, request)?;
                self.write_one(&batch.lane, Entry::Suspended(wait)).await?;
            }
            return Ok(false);
        }
        let holding = batch.calls.iter().find(|call| call.function.holds_a_step()).map(|call| call.function.clone());
        if let Some(function) = holding {
            return self.wait_for_stored_steps(&function, batch).await;
        }
        let spending = batch.spending();
        if !spending.is_empty() {
            batch.beside(self.write(spending)).await?;
        } else if self.suspend_run(&batch.lane).await? {
            return Ok(false);
        }
        self.tend_waits(batch, Timestamp::now()).await?;
        Ok(true)
    }

    /// `function` has asked for a new step before it came to all its stored ones. Unless it comes to another of those
    /// soon, its code has changed, and the run is halted.
    async fn wait_for_stored_steps(&mut self, function: &Function, batch: &mut Batch) -> Result<bool> {
        let unreached = function.unreached();
        match tokio::time::timeout(TIME_TO_REACH_A_STEP, batch.next_event(&mut self.cancellation, false)).await {
            Ok(event) => return self.act_on(event, batch).await,
            Err(_) if function.unreached() < unreached => {}
            Err(_) => batch.halt = Some(Halt::Failed(Error::new(ErrorKind::Diverged, function.mismatch()))),
        }
        Ok(true)
    }

    /// Records the first call's outcome. Says whether the batch goes on.
    async fn finish_first(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(mut first) = batch.calls.pop_front() else { return Ok(true) };
        let lane = batch.lane.clone();
        // A call before it that was settled without running has to get its result first.
        let next_open = self.log.machine.thread.exchange(&lane).and_then(|exchange| exchange.progress.open.front());
        if let Some(next) = next_open.filter(|next| next.call.id() != first.open.call.id()) {
            let run = self.log.run()?;
            let exchange = self.log.machine.thread.exchange(&lane);
            if let Some(output) = exchange.and_then(|exchange| output_without_running(run, exchange, next)) {
                let call = next.call.clone();
                batch.calls.push_front(first);
                batch.beside(self.refuse(&lane, &call, output)).await?;
                return Ok(true);
            }
        }
        match first.outcome.take() {
            Some(Outcome::Workflow(outcome)) => {
                Box::pin(self.write_with_state(first.spending(&lane).into_iter().collect())).await?;
                Box::pin(self.finish_workflow(outcome, &first.function)).await?;
                Ok(false)
            }
            Some(Outcome::Tool(ToolOutput { content: ToolContent::Suspended(question), .. }, _)) => {
                batch.calls.clear();
                Box::pin(self.ask_for_tool(&lane, first, question)).await?;
                Ok(false)
            }
            Some(Outcome::Tool(output, duration_ms)) => {
                let goes_on = !batch.calls.is_empty() || batch.suspends_for.is_some();
                let entries = batch.beside(self.end_of_call(&lane, first, output, duration_ms)).await?;
                if goes_on || self.state_to_save().is_some() {
                    batch.beside(self.write_with_state(entries)).await?;
                } else {
                    self.stage(entries).await?;
                }
                Ok(goes_on)
            }
            None => Ok(true),
        }
    }

    async fn ask_for_tool(&mut self, lane: &Lane, mut running: RunningCall, question: String) -> Result<()> {
        let usage = running.take_usage();
        let mut wait = self.new_wait(SuspensionKind::Question, ApprovalRequest::new(running.open.call, question))?;
        wait.usage = usage.map(Box::new);
        self.write_with_state(vec![(lane.clone(), Entry::Suspended(wait))]).await
    }

    /// A durable call stays open, to be entered again if the run is resumed. The next move ends the run.
    async fn cancel_calls(&mut self, batch: &mut Batch) -> Result<()> {
        for call in &mut batch.calls {
            call.work = None;
        }
        if self.log.run()?.functions.were_used {
            self.write_with_state(batch.spending()).await?;
        }
        while let Some(mut call) = batch.calls.pop_front() {
            let exchange = self.log.machine.thread.exchange(&batch.lane);
            let is_open = |exchange: &&Exchange| exchange.progress.open_call(call.open.call.id()).is_some();
            let Some(exchange) = exchange.filter(is_open) else { break };
            let (output, duration_ms) = match call.outcome.take() {
                _ if is_durable(self.log.run()?, exchange, &call.open) => break,
                Some(Outcome::Tool(ToolOutput { content: ToolContent::Suspended(_), .. }, _)) => break,
                Some(Outcome::Tool(output, duration_ms)) => (output, duration_ms),
                _ if call.was_polled => (unknown_outcome(), None),
                _ => (ToolOutput::error("The run was cancelled before this call, so it was not made."), None),
            };
            let entries = self.end_of_call(&batch.lane, call, output, duration_ms).await?;
            self.write_with_state(entries).await?;
        }
        Ok(())
    }

    /// The records that end a call, once the hooks have seen its output and its children are closed.
    async fn end_of_call(
        &mut self,
        lane: &Lane,
        mut running: RunningCall,
        mut output: ToolOutput,
        duration_ms: Option<u64>,
    ) -> Result<Entries> {
        let RunningCall { open, context, .. } = &running;
        if !self.hooks.is_empty() && duration_ms.is_some() {
            match Box::pin(self.hooks.after_tool(&open.call, &output, context)).await? {
                Verdict::Pass => {}
                Verdict::Change(changed) => output = changed,
                Verdict::Block(reason) => {
                    output = ToolOutput::error(format!("The call was made, but its output is withheld: {reason}"))
                }
            }
        }
        let run = self.log.run()?;
        if let Some(most) = self.log.machine.strategy().lane_settings(lane, run).output_chars {
            output = clip_output_to(output, most);
        }
        if open.decision.as_ref().is_some_and(|decision| decision.arguments.is_some()) {
            let changed = open.call.arguments();
            output =
                rewrite_output(output, |text| Some(format!("(A person changed the arguments to {changed}.)\n{text}")));
        }
        let mut entries = withdrawals(run, |wait| wait.step.as_ref().is_some_and(|step| step.call == *open.call.id()));
        if run.functions.were_used {
            Box::pin(close_children(&self.log.threads, run.functions.open_children(Some(open.call.id())))).await?;
        }
        let mut end = ToolEnd::new(open.call.reference().clone(), storable(output));
        end.usage = running.take_usage().unwrap_or_default();
        end.duration_ms = duration_ms;
        entries.push((lane.clone(), Entry::ToolFinished(end)));
        Ok(entries)
    }
}

/// A store refuses a record that it could not read back, which would stop the run at this call for good.
fn storable(mut output: ToolOutput) -> ToolOutput {
    if let ToolContent::Json(value) = &output.content
        && is_too_deep(value)
    {
        output.content = ToolContent::Text(value.to_string());
    }
    for value in output.metadata.values_mut().filter(|value| is_too_deep(value)) {
        *value = value.to_string().into();
    }
    output
}
