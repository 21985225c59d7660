//! An agent as a tool of another agent.

use art_core::{Steps, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use serde_json::Value;

use super::tools::{output, task_parameters};
use crate::{Agent, Budget, RunEvent, driver::Function, policy::narrowed, request::MOST_DEPTH};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);

/// Lets a model hand a task to another agent, outside the guarantee: a crash or a suspension leaves the task undone.
/// A [delegate](crate::AgentBuilder::delegate) survives both.
///
/// Each call is a run on a new thread, under the caller's tool policy and approver, and its own allow and deny lists.
/// Cancelling the caller cancels it, it uses the caller's key, and its tokens count towards the caller's usage and budget.
#[derive(Debug)]
pub struct AgentTool {
    agent: Agent,
    spec: ToolSpec,
}

impl AgentTool {
    /// A tool with one argument, `task`. Say in `description` what the agent is good for.
    pub fn new(name: impl Into<String>, description: impl Into<String>, agent: Agent) -> Self {
        Self { agent, spec: ToolSpec::new(name, description, task_parameters()).with_timeout(TIMEOUT) }
    }

    /// Changes the tool's spec, such as its time limit of an hour.
    pub fn with_spec(self, change: impl FnOnce(ToolSpec) -> ToolSpec) -> Self {
        Self { spec: change(self.spec), ..self }
    }
}

#[async_trait]
impl Tool for AgentTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput {
        if context.depth() >= MOST_DEPTH {
            return ToolOutput::error(format!("agents can be nested only {MOST_DEPTH} deep; do this task yourself"));
        }
        let task = arguments["task"].as_str().unwrap_or_default();
        let policy =
            |own: ToolContext| narrowed(context.nested(), own.allowed(), own.denied()).or_dependencies_of(&own);
        let caller = Steps::of(context).ok().and_then(|steps| Some(Function::of(&steps)?.lineage.clone()));
        let api_keys = caller.as_ref().map(|caller| caller.api_keys.clone());
        // The caller learns what this run has spent only at its end.
        let caps = [caller.and_then(|caller| caller.usd_left()), self.agent.parts.settings.budget.usd];
        let budget = Budget { usd: caps.into_iter().flatten().reduce(f64::min), ..Budget::new() };
        let mut events = self
            .agent
            .run(task)
            .budget(budget)
            .tool_context(policy)
            .with_overrides(|it| it.api_keys = api_keys)
            .start();
        while let Some(event) = events.next().await {
            match event {
                RunEvent::Usage(usage) => context.report_usage(&usage),
                RunEvent::Finished(result) => return output(*result),
                _ => {}
            }
        }
        ToolOutput::error("the agent gave no result")
    }
}
