//! A journal of one call's steps, in place of an agent's.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use art_core::{
    ApprovalRequest, Error, ErrorKind, Question, Result, StepJournal, Tool, ToolCall, ToolContext, ToolOutput, Trail,
    async_trait,
    journal::{Decision, Resolution, Suspension, SuspensionKind},
};
use serde_json::Value;
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<Journal>);

#[derive(Default)]
struct Journal {
    /// A step that has begun and not finished has `None`.
    steps: Mutex<BTreeMap<String, Option<Result<Value>>>>,
    decisions: Mutex<BTreeMap<String, Decision>>,
    open: Mutex<Option<(String, Question)>>,
    suspended: Notify,
}

impl Memory {
    /// Enters the tool from its top, and drops it if it asks a question that has no decision yet.
    pub(crate) async fn enter(&self, tool: &dyn Tool, arguments: &Value) -> Result<ToolOutput, Question> {
        let context = ToolContext::new().for_call_with_steps(ToolCall::new("t", "{}").id(), self.0.clone());
        tokio::select! {
            output = tool.run(arguments.clone(), &context) => Ok(output),
            () = self.0.suspended.notified() => Err(self.0.open.lock().unwrap().clone().unwrap().1),
        }
    }

    pub(crate) fn decide(&self, decision: Decision) {
        let (name, _) = self.0.open.lock().unwrap().take().unwrap();
        self.0.decisions.lock().unwrap().insert(name, decision);
    }

    pub(crate) async fn run_answering(&self, tool: &dyn Tool, arguments: &Value, decision: Decision) -> ToolOutput {
        loop {
            match self.enter(tool, arguments).await {
                Ok(output) => return output,
                Err(_) => self.decide(decision.clone()),
            }
        }
    }

    pub(crate) fn stored(&self) -> String {
        format!("{:?}", self.0.steps.lock().unwrap())
    }
}

#[async_trait]
impl StepJournal for Journal {
    fn has(&self, name: &str) -> bool {
        self.steps.lock().unwrap().contains_key(name)
    }

    fn retire(&self, _: &str) {}

    fn trail(&self) -> Arc<Trail> {
        Arc::default()
    }

    async fn look_up(&self, name: &str, _: bool) -> Result<Option<Value>> {
        let step = self.steps.lock().unwrap().get(name).cloned();
        step.map(|outcome| outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::OutcomeUnknown, name)))).transpose()
    }

    async fn start(&self, name: &str) -> Box<dyn Send + Sync> {
        self.steps.lock().unwrap().insert(name.into(), None);
        Box::new(())
    }

    async fn finish(&self, name: &str, outcome: Result<Value>) -> Result<Value> {
        self.steps.lock().unwrap().insert(name.into(), Some(outcome.clone()));
        outcome
    }

    async fn wait(&self, name: &str, kind: SuspensionKind, question: Question) -> Result<Resolution> {
        if let Some(decision) = self.decisions.lock().unwrap().get(name) {
            let request = ApprovalRequest::new(ToolCall::new("t", "{}"), question.text);
            return Ok(Resolution::new(&Suspension::new(name, kind, request), decision.clone()));
        }
        *self.open.lock().unwrap() = Some((name.into(), question));
        self.suspended.notify_one();
        std::future::pending().await
    }

    fn diverge(&self, fault: String) {
        panic!("{fault}");
    }
}
