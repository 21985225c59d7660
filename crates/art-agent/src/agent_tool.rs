//! An agent as a tool of another agent.

use art_core::{Tool, ToolContext, ToolOutput, ToolSpec, async_trait, journal::RunStatus};
use serde_json::{Value, json};

use crate::{Agent, RunEvent, RunResult, policy::narrowed};

const MOST_DEPTH: usize = 8;
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);

/// Lets a model hand a task to another agent.
///
/// Each call is a run on a new thread, under the caller's tool policy and approver, and its own allow and deny lists.
/// Cancelling the caller cancels it, and its tokens count towards the caller's usage and budget.
#[derive(Debug)]
pub struct AgentTool {
    agent: Agent,
    spec: ToolSpec,
}

impl AgentTool {
    /// A tool with one argument, `task`. Say in `description` what the agent is good for.
    pub fn new(name: impl Into<String>, description: impl Into<String>, agent: Agent) -> Self {
        let task = json!({"type": "string", "description": "The whole task; the agent sees nothing else."});
        let parameters = json!({"type": "object", "properties": {"task": task}, "required": ["task"]});
        Self { agent, spec: ToolSpec::new(name, description, parameters).with_timeout(TIMEOUT) }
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
        let policy = |own: ToolContext| narrowed(context.nested(), own.allowed(), own.denied());
        let mut events = self.agent.run(task).tool_context(policy).start();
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

fn output(result: RunResult) -> ToolOutput {
    let RunResult { status, response, reason, error, suspension, thread_id, .. } = result;
    let (response, reason) = (response.unwrap_or_default(), reason.unwrap_or_default());
    let output = match (status, error, suspension) {
        (_, Some(error), _) => ToolOutput::error(format!("the agent failed: {error}")),
        (_, _, Some(waiting)) => ToolOutput::error(format!(
            "the agent's call of {} waits for a person on thread {thread_id}, so the task is not done",
            waiting.request.call.name()
        )),
        (RunStatus::Success, ..) => ToolOutput::text(response),
        (RunStatus::Partial, ..) => ToolOutput::text(format!("{response}\n(Incomplete: {reason}.)")),
        _ => ToolOutput::error(format!("the agent stopped early: {reason}")),
    };
    output.with_metadata("thread_id", thread_id.as_str())
}
