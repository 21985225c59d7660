//! The tools through which a model reaches its teammates.

use art_core::{Result, Steps, ToolCall, ToolContext, ToolKind, ToolOutput, ToolSpec, journal::RunStatus};
use serde_json::{Value, json};

use crate::{Agent, RunError, RunResult, text::clip_output};

const HANDOFF_PREFIX: &str = "transfer_to_";

pub(crate) fn specs(agent: &Agent) -> Result<Vec<ToolSpec>> {
    let about = |name: &str| Ok::<_, art_core::Error>(agent.teammate(name)?.parts.description.clone());
    let mut specs = Vec::new();
    for name in &agent.parts.delegates {
        let description = format!("Gives a task to the agent `{name}` and returns its answer. {}", about(name)?);
        let mut spec = ToolSpec::new(name, description.trim_end(), task_parameters());
        spec.kind = ToolKind::Delegate;
        specs.push(spec);
    }
    for name in &agent.parts.handoffs {
        let description =
            format!("Hands the conversation to the agent `{name}`, which answers from then on. {}", about(name)?);
        let parameters = json!({"type": "object", "properties": {}});
        let mut spec = ToolSpec::new(format!("{HANDOFF_PREFIX}{name}"), description.trim_end(), parameters);
        spec.kind = ToolKind::Handoff;
        specs.push(spec);
    }
    Ok(specs)
}

pub(super) fn task_parameters() -> Value {
    let task = json!({"type": "string", "description": "The whole task; the agent sees nothing else."});
    json!({"type": "object", "properties": {"task": task}, "required": ["task"]})
}

pub(crate) fn handoff_target(call: &ToolCall) -> &str {
    call.name().strip_prefix(HANDOFF_PREFIX).unwrap_or_default()
}

/// The task of a delegate's call, or what is wrong with the call.
pub(crate) fn task_of(call: &ToolCall) -> Result<String, String> {
    let arguments = call.parse_arguments().unwrap_or_default();
    match arguments["task"].as_str().filter(|task| !task.trim().is_empty()) {
        Some(task) => Ok(task.to_owned()),
        None => Err(format!("Wrong arguments for `{}`: give the whole task as text, in `task`.", call.name())),
    }
}

/// A delegate is a durable function with one run.
pub(crate) async fn delegate(agent: Agent, task: String, context: ToolContext) -> ToolOutput {
    let steps = match Steps::of(&context) {
        Ok(steps) => steps,
        Err(error) => return ToolOutput::error(error.message()),
    };
    let run = steps.run(agent.name().unwrap_or_default(), &agent, task);
    clip_output(output(run.await.unwrap_or_else(RunError::into_result)))
}

/// What the calling model is told of another agent's run.
pub(super) fn output(result: RunResult) -> ToolOutput {
    let RunResult { status, response, reason, error, suspension, thread_id, .. } = result;
    let reason = reason.unwrap_or_default();
    let output = match (status, response, error, suspension) {
        (_, _, Some(error), _) => ToolOutput::error(format!("the agent failed: {error}")),
        (_, _, _, Some(waiting)) => ToolOutput::error(format!(
            "the agent's call of {} waits for a person on thread {thread_id}, so the task is not done",
            waiting.request.call.name()
        )),
        (RunStatus::Success, Some(answer), ..) => ToolOutput::text(answer),
        (RunStatus::Partial, Some(answer), ..) => ToolOutput::text(format!("{answer}\n(Incomplete: {reason}.)")),
        _ => ToolOutput::error(format!("the agent stopped early: {reason}")),
    };
    output.with_metadata("thread_id", thread_id.as_str())
}
