//! Which agent does a job's run, with which model and tools.

use std::sync::Arc;

use art_agent::{Agent, AgentKind, Run, RunSettings, Team};
use art_core::{Approval, Error, ErrorKind, ProviderConfig, Result, ToolContext, journal::Journal};
use serde_json::Value;

use super::{builder::Settings, task::text_field};

pub(super) struct Cast {
    pub(super) agent: Agent,
    /// Unless the job leaves a named agent its own.
    model: Option<ProviderConfig>,
    /// Given for a named agent. An unnamed one is built for its job, policy and all.
    team_policy: Option<TeamPolicy>,
}

struct TeamPolicy {
    allowed: Option<Vec<String>>,
}

impl Cast {
    /// `of_thread` is the named agent that the thread has, which a job that picks none goes on with.
    pub(super) fn of(
        settings: &Settings,
        journal: &Arc<dyn Journal>,
        payload: &Value,
        of_thread: Option<&str>,
    ) -> Result<Self> {
        match (text_field(payload, "agent")?.or(of_thread), &settings.team) {
            (None | Some("loop" | "pes"), _) => Self::unnamed(settings, journal, payload),
            (Some(name), Some(team)) => Self::named(settings, team, name, payload),
            (Some(name), None) => Err(unknown_agent(name, [])),
        }
    }

    fn unnamed(settings: &Settings, journal: &Arc<dyn Journal>, payload: &Value) -> Result<Self> {
        let model = settings.models.choose(&payload["llm"])?;
        let of_run = run_settings((settings.run)(&model), payload)?;
        let mut agent = Agent::builder(settings.engine.clone(), model.clone())
            .journal(journal.clone())
            .trace_content(settings.traces_content)
            .settings(|_| of_run)
            .tool_context(tool_policy(settings, payload)?);
        if let Some(tools) = &settings.tools {
            agent = agent.tools(tools.clone());
        }
        Ok(Self { agent: agent.build(), model: Some(model), team_policy: None })
    }

    fn named(settings: &Settings, team: &Team, name: &str, payload: &Value) -> Result<Self> {
        let agent = team.agent(name).map_err(|_| unknown_agent(name, team.names()))?;
        if !payload["max_iterations"].is_null() {
            return Err(refuse(format!("the agent `{name}` has its own `max_iterations`, which a job cannot set")));
        }
        let model = settings.models.choose_or(&payload["llm"], agent.model())?;
        let mut allowed = wanted_tools(payload)?;
        if let Some(allowed) = &mut allowed {
            allowed.extend(team.names().flat_map(|name| [name.to_owned(), format!("transfer_to_{name}")]));
        }
        let model = Some(model).filter(|model| model != agent.model());
        Ok(Self { agent, model, team_policy: Some(TeamPolicy { allowed }) })
    }

    /// Gives a new or resumed run what is not stored with it.
    pub(super) fn equip(&self, mut run: Run) -> Run {
        if let Some(model) = &self.model {
            run = run.model(model.clone());
        }
        if let Some(policy) = &self.team_policy {
            run = run.tool_context(|own| policy.applied_to(own));
        }
        run
    }
}

impl TeamPolicy {
    fn applied_to(&self, mut context: ToolContext) -> ToolContext {
        if context.approver().is_none() {
            context = context.with_approver(Approval::Suspend);
        }
        match &self.allowed {
            Some(names) => context.with_allowed(names),
            None => context,
        }
    }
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

pub(super) fn run_settings(mut settings: RunSettings, payload: &Value) -> Result<RunSettings> {
    settings.stream = settings.stream.or(Some(true));
    settings.agent = match text_field(payload, "agent")? {
        None => settings.agent,
        Some("loop") => AgentKind::Loop,
        Some("pes") => AgentKind::Pes,
        Some(_) => return Err(refuse("`agent` must be `loop` or `pes`")),
    };
    if !payload["max_iterations"].is_null() {
        let most = settings.max_iterations.unwrap_or(u32::MAX);
        // Some languages write every number with a point.
        let turns = payload["max_iterations"].as_f64().filter(|turns| turns.fract() == 0.0).map(|turns| turns as u32);
        let turns = turns.filter(|turns| (1..=most).contains(turns));
        let out_of_range =
            || refuse(format!("`max_iterations` must be a whole number from 1 to {most} on this worker"));
        settings.max_iterations = Some(turns.ok_or_else(out_of_range)?);
    }
    Ok(settings)
}

fn wanted_tools(payload: &Value) -> Result<Option<Vec<String>>> {
    let names = serde_json::from_value(payload["tools_available"].clone());
    names.map_err(|_| refuse("`tools_available` must be a list of strings"))
}

fn tool_policy(settings: &Settings, payload: &Value) -> Result<ToolContext> {
    let policy = settings.tool_policy.clone();
    let Some(names) = wanted_tools(payload)? else { return Ok(policy) };
    let enabled = settings.tools.as_ref().map(|tools| tools.offered(&policy)).unwrap_or_default();
    if let Some(name) = names.iter().find(|name| enabled.find(name).is_none()) {
        let enabled: Vec<_> = enabled.iter().map(|tool| tool.name.as_str()).collect();
        return Err(refuse(format!(
            "the tool `{name}` is not enabled on this worker, which has [{}]",
            enabled.join(", ")
        )));
    }
    Ok(policy.with_allowed(names))
}

pub(super) fn refuse(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, why)
}
