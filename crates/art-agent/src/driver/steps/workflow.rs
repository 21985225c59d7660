//! Enters the function that is a whole run, and makes its output the run's answer.

use std::panic::AssertUnwindSafe;

use art_core::{
    Error, ErrorKind, Message, Result, Steps, ToolCall,
    journal::{Entry, Lane},
};
use futures_util::FutureExt;
use serde_json::Value;
use tracing::Instrument;

use crate::{
    driver::{
        Activity, Driver, Function,
        calls::{Batch, Outcome, RunningCall},
    },
    state::OpenCall,
};

impl Driver {
    pub(in crate::driver) fn enter_workflow(&mut self) -> Result<()> {
        let run = self.log.run()?;
        let (Some(workflow), Some(id)) = (self.agent.parts.function.clone(), run.stored.call.clone()) else {
            return Err(Error::new(
                ErrorKind::InvalidConfig,
                "only `Agent::workflow` makes an agent that is a workflow",
            ));
        };
        let question = self.log.machine.thread.question.as_ref().filter(|question| question.seq > run.seq);
        let input = question.map(|question| question.message.text().into_owned()).unwrap_or_default();
        let call = ToolCall::new(self.agent.name().unwrap_or_default(), "{}").with_id(&id);

        let mut batch = Batch::new(Lane::Main, self.context.cancel_token().clone());
        let function = self.function_for(&call, &batch)?;
        let context = self.context.for_call_with_steps(&id, function.clone());
        let work = AssertUnwindSafe(workflow(input, Steps::of(&context)?)).catch_unwind().instrument(self.span.clone());
        let mut running = RunningCall::new(OpenCall::new(call, true), function.clone(), context);
        running.start(Box::pin(async move {
            let outcome = work.await.unwrap_or_else(|panic| Err(panicked(&*panic)));
            if outcome.is_ok() {
                function.has_returned().await;
            }
            Outcome::Workflow(outcome)
        }));
        batch.calls.push_back(running);
        self.activity = Activity::RunningTools(Box::new(batch));
        Ok(())
    }

    pub(in crate::driver) async fn finish_workflow(
        &mut self,
        outcome: Result<Value>,
        function: &Function,
    ) -> Result<()> {
        let run = self.log.run()?;
        let mut ending = Vec::new();
        match outcome.and_then(|output| self.answer_from(output)) {
            Ok(answer) => {
                if !answer.trim().is_empty() {
                    ending.push((Lane::Main, Message::assistant(&answer).into()));
                }
                ending.push((Lane::Main, Entry::RunEnded(run.answered(Some(answer), None))));
            }
            Err(error) => {
                if let Some(steps) = function.steps_behind(&error) {
                    ending.push((Lane::Main, Entry::StepsFailed(steps)));
                }
                ending.extend(run.failed(&Lane::Main, error));
            }
        }
        self.end_run(ending).await
    }

    fn answer_from(&self, output: Value) -> Result<String> {
        match (&self.output, output) {
            (None, Value::String(text)) => Ok(text),
            (None, output) => Ok(output.to_string()),
            (Some(schema), output) => schema.check(&output).map(|()| output.to_string()).map_err(|fault| {
                Error::new(
                    ErrorKind::InvalidOutput,
                    format!("the workflow's output does not match the schema: {fault}"),
                )
            }),
        }
    }
}

fn panicked(panic: &(dyn std::any::Any + Send)) -> Error {
    let words = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Error::new(ErrorKind::Other, format!("the workflow panicked: {}", words.unwrap_or("no message")))
}
