//! Admits tool calls, records their start, runs them and records their end.

use std::{collections::VecDeque, future::IntoFuture};

use art_core::{
    Admission, Approval, ApprovalRequest, Result, ToolCall, ToolContent, ToolContext, ToolOutput, TraceId,
    journal::{Entry, Lane, Suspension, SuspensionKind, Timestamp, ToolEnd},
};
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, ready},
    stream::FuturesOrdered,
};
use tokio::time::Instant;
use tracing::Instrument;

use super::{Activity, Driver};
use crate::{RunEvent, decide::unknown_outcome, pes::Limits, spans, state::OpenCall, text::clip};

/// Calls that are running. Their outputs come in the order of the calls, each with how long it took.
pub(super) struct Batch {
    lane: Lane,
    calls: VecDeque<Running>,
    outputs: FuturesOrdered<BoxFuture<'static, (ToolOutput, Option<u64>)>>,
    /// The call after these, whose approver has already asked for a suspension.
    suspends_for: Option<ApprovalRequest>,
}

struct Running {
    open: OpenCall,
    context: ToolContext,
}

impl Driver {
    pub(super) async fn start_calls(&mut self, lane: Lane, count: usize) -> Result<()> {
        let wanted: Vec<_> = self.log.state.exchange_mut(&lane).progress.open.iter().take(count).cloned().collect();
        let mut batch = Batch { lane, calls: VecDeque::new(), outputs: FuturesOrdered::new(), suspends_for: None };
        for mut open in wanted {
            let context = self.context_for(&batch.lane, &open);
            let output = match self.admit(&open.call, &context).await {
                None => return Ok(()),
                Some(Admission::Run(admitted)) => {
                    open.started = true;
                    self.observed(&open.call, admitted.into_future())
                }
                Some(Admission::Suspend(request)) => {
                    batch.suspends_for = Some(request);
                    break;
                }
                Some(Admission::Refuse(output)) => ready((output, None)).boxed(),
                Some(_) => ready((ToolOutput::error("the call was not admitted"), None)).boxed(),
            };
            batch.outputs.push_back(output);
            batch.calls.push_back(Running { open, context });
        }
        let started = || batch.calls.iter().filter(|it| it.open.started).map(|it| &it.open.call);
        let starts: Vec<_> =
            started().map(|call| (batch.lane.clone(), Entry::ToolStarted(call.reference().clone()))).collect();
        if !starts.is_empty() {
            self.write(starts).await?;
        }
        self.outbox.extend(started().map(|call| RunEvent::ToolStarted(Box::new(call.clone()))));
        self.activity = Activity::Using(Box::new(batch));
        Ok(())
    }

    fn context_for(&self, lane: &Lane, open: &OpenCall) -> ToolContext {
        let mut context = self.context.for_call(open.call.id());
        if *lane != Lane::Main {
            // An exchange may only call what it was offered. Inside the tool, the run's own policy holds.
            let offered = self.log.state.exchange(lane).and_then(|exchange| exchange.tools());
            if offered.is_none_or(|tools| tools.find(open.call.name()).is_none()) {
                context = context.with_denied([open.call.name()]);
            }
        }
        if open.decision.is_some() {
            let approved = ApprovedCall { id: open.call.id().clone(), otherwise: context.clone() };
            context = context.with_approver(approved);
        }
        context
    }

    async fn admit(&mut self, call: &ToolCall, context: &ToolContext) -> Option<Admission> {
        match &self.agent.0.tools {
            Some(tools) => self.cancellation.unless(tools.admit(call, context)).await,
            None => Some(Admission::Refuse(ToolOutput::error(format!("there is no tool named {}", call.name())))),
        }
    }

    fn observed(
        &self,
        call: &ToolCall,
        work: BoxFuture<'static, ToolOutput>,
    ) -> BoxFuture<'static, (ToolOutput, Option<u64>)> {
        let with_content = self.agent.0.traces_content;
        let span = spans::tool(&self.span, call, with_content);
        Box::pin(async move {
            let began = Instant::now();
            let output = work.instrument(span.clone()).await;
            spans::record_tool_output(&span, &output, with_content);
            (output, began.elapsed().as_millis().try_into().ok())
        })
    }

    pub(super) async fn finish_next_call(&mut self, mut batch: Batch) -> Result<()> {
        let Some(running) = batch.calls.pop_front() else {
            return match batch.suspends_for {
                Some(request) => self.suspend(&batch.lane, SuspensionKind::Approval, request).await,
                None => Ok(()),
            };
        };
        let Some(Some((output, duration_ms))) = self.cancellation.unless(batch.outputs.next()).await else {
            drop(batch.outputs);
            return self.record_end(&batch.lane, &running, unknown_outcome(), None).await;
        };
        if let ToolContent::Suspended(question) = output.content {
            return self
                .suspend(&batch.lane, SuspensionKind::Question, ApprovalRequest::new(running.open.call, question))
                .await;
        }
        self.record_end(&batch.lane, &running, output, duration_ms).await?;
        self.activity = Activity::Using(Box::new(batch));
        Ok(())
    }

    async fn record_end(
        &mut self,
        lane: &Lane,
        running: &Running,
        mut output: ToolOutput,
        duration_ms: Option<u64>,
    ) -> Result<()> {
        let Running { open, context } = running;
        if let (Lane::Step(_), Some(run)) = (lane, &self.log.state.run) {
            let most = Limits::from(&run.settings.execution).result_chars;
            rewrite(&mut output, |text| (text.chars().count() > most).then(|| clip(text, most).into_owned()));
        }
        if open.decision.as_ref().is_some_and(|decision| decision.arguments.is_some()) {
            let changed = open.call.arguments();
            rewrite(&mut output, |text| Some(format!("(A person changed the arguments to {changed}.)\n{text}")));
        }
        let mut end = ToolEnd::new(open.call.reference().clone(), output);
        (end.usage, end.duration_ms) = (context.reported_usage(), duration_ms);
        self.write_one(lane, Entry::ToolFinished(end)).await
    }

    async fn suspend(&mut self, lane: &Lane, kind: SuspensionKind, request: ApprovalRequest) -> Result<()> {
        let mut suspension = Suspension::new(TraceId::generate().as_str(), kind, request);
        let timeout = self.log.state.run.as_ref().and_then(|run| run.settings.suspension_timeout);
        suspension.expires_at = timeout.map(|timeout| Timestamp::now().after(timeout));
        self.write_one(lane, Entry::Suspended(suspension)).await
    }
}

fn rewrite(output: &mut ToolOutput, change: impl FnOnce(&str) -> Option<String>) {
    let changed = match &output.content {
        ToolContent::Error(reason) => change(reason).map(ToolContent::Error),
        _ if output.is_success() => change(&output.render()).map(ToolContent::Text),
        _ => None,
    };
    if let Some(content) = changed {
        output.content = content;
    }
}

/// Approves the one call that a person approved. Calls of an agent behind that tool still go to the run's approver.
struct ApprovedCall {
    id: art_core::CallId,
    otherwise: ToolContext,
}

#[art_core::async_trait]
impl art_core::Approver for ApprovedCall {
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval {
        match self.otherwise.approver() {
            _ if *request.call.id() == self.id => Approval::AllowOnce,
            Some(approver) => approver.decide(request, context).await,
            None => Approval::Deny(None),
        }
    }
}
