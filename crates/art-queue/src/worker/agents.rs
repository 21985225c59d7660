//! Which agent does a job's run, with which model and tools.

use std::sync::Arc;

use art_agent::{Agent, Run, Team};
use art_core::{Approval, Error, Result, ToolContext, journal::Journal};

use super::{builder::Settings, envelope::refuse, request::RunRequest};

/// What stands in a workflow's model for the provider that it does not have.
const NO_PROVIDER: &str = "none";

/// The run that `request` asks for. One that picks no agent gets `agent_of_thread`.
pub(super) fn run_for(
    settings: &Settings,
    journal: &Arc<dyn Journal>,
    request: &RunRequest,
    agent_of_thread: Option<&str>,
) -> Result<Run> {
    let run = match (request.agent.as_deref().or(agent_of_thread), &settings.team) {
        (None | Some("loop" | "pes"), _) => unnamed_run(settings, journal, request)?,
        (Some(name), Some(team)) => named_run(settings, team, name, request)?,
        (Some(name), None) => return Err(unknown_agent(name, [])),
    };
    Ok(request.apply_to(run))
}

fn unnamed_run(settings: &Settings, journal: &Arc<dyn Journal>, request: &RunRequest) -> Result<Run> {
    let model = settings.models.choose_for_run(&request.llm, &settings.models.default)?;
    let run_settings = request.settings((settings.run)(&model))?;
    let mut agent = Agent::builder(settings.engine.clone(), model.clone())
        .journal(journal.clone())
        .trace_content(settings.traces_content)
        .settings(|_| run_settings)
        .tool_context(tool_policy(settings, request)?);
    if let Some(tools) = &settings.tools {
        agent = agent.tools(tools.clone());
    }
    if let Some(credentials) = &settings.credentials {
        agent = agent.credentials(credentials.clone());
    }
    Ok(agent.build().run(request.message.as_str()).model(model))
}

fn tool_policy(settings: &Settings, request: &RunRequest) -> Result<ToolContext> {
    let policy = settings.tool_policy.clone();
    let Some(names) = &request.tools else { return Ok(policy) };
    let enabled = settings.tools.as_ref().map(|tools| tools.offered(&policy)).unwrap_or_default();
    if let Some(name) = names.iter().find(|name| enabled.find(name).is_none()) {
        let enabled = enabled.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(refuse(format!("the tool `{name}` is not enabled on this worker, which has [{enabled}]")));
    }
    Ok(policy.with_allowed(names))
}

fn named_run(settings: &Settings, team: &Team, name: &str, request: &RunRequest) -> Result<Run> {
    let agent = team.agent(name).map_err(|_| unknown_agent(name, team.names()))?;
    if !request.max_iterations.is_null() {
        return Err(refuse(format!("the agent `{name}` has its own `max_iterations`, which a job cannot set")));
    }
    let mut run = agent.run(request.message.as_str()).tool_context(|own| team_policy(own, team, request));
    let model = settings.models.choose_for_run(&request.llm, agent.model())?;
    if model != *agent.model() {
        // Such a key would reach none of the workflow's agents, and they would spend the worker's.
        if model.provider_name() == NO_PROVIDER {
            return Err(refuse(format!("the workflow `{name}` has no model, so `llm` must say whose its key is")));
        }
        run = run.model(model);
    }
    Ok(run)
}

fn team_policy(mut policy: ToolContext, team: &Team, request: &RunRequest) -> ToolContext {
    if policy.approver().is_none() {
        policy = policy.with_approver(Approval::Suspend);
    }
    let Some(tools) = &request.tools else { return policy };
    let teammates = team.names().flat_map(|name| [name.to_owned(), format!("transfer_to_{name}")]);
    policy.with_allowed(tools.iter().cloned().chain(teammates))
}

fn unknown_agent<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let name: String = name.chars().take(64).collect();
    let likeness = |known: &str| strsim::jaro_winkler(&name, known);
    let advice = match known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("the nearest one is `{nearest}`"),
        None => "`agent` must be `loop` or `pes`".to_owned(),
    };
    refuse(format!("this worker has no agent named `{name}`; {advice}"))
}
