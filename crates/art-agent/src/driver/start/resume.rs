//! Takes up a thread's last run.

use art_core::{
    Error, ErrorKind, ProviderConfig, Result, Schema, ToolKind,
    journal::{Entry, Lane, Resolution, RunStatus, Timestamp},
};

use super::{
    AgentChain, ApiKeys, RunSetup,
    api_keys::{first_model_again, restored},
};
use crate::{
    Agent, AgentKind,
    decide::Entries,
    driver::{Log, waits::due_resolutions},
    request::{Purpose, RunRequest},
    state::RunState,
};

/// Whatever can refuse the run does so before anything is stored, so that no decision is used up.
pub(super) async fn resume_run(log: &mut Log, request: &RunRequest) -> Result<RunSetup> {
    let run = log.run()?;
    let agent = agent_of_run(&request.agent, log, run)?;
    let chain = agent_chain_for(request, log, &agent, run);
    let context = chain.context_of(&agent);
    let output = output_of(request, &agent, run)?;
    let answers = answers(log, request, run)?;
    let api_keys = ApiKeys::inherited(&request.overrides, &chain, run.start.credential.as_ref());
    let limits = changed_limits(request, run)?;
    if !can_go_on(run, request, !answers.is_empty(), limits.is_some()) {
        // The run only gives its result again.
        return Ok(RunSetup { model: run.current().model.clone(), chain, agent, context, api_keys, output });
    }
    let (api_keys, model) = model_again(api_keys, request, &agent, log)?;
    let model = api_keys.with_credential(model, &agent).await?;
    let mut entries = Entries::new();
    // A run that only gets other limits stays suspended.
    if !run.is_suspended || !answers.is_empty() {
        entries.push((Lane::Main, Entry::RunResumed));
    }
    entries.extend(limits.map(|limits| (Lane::Main, limits)));
    entries.extend(answers);
    entries.extend(chain.new_offer(&agent, &context, log)?);
    log.append_and_apply(entries).await?;
    Ok(RunSetup { chain, agent, context, api_keys, model, output })
}

fn can_go_on(run: &RunState, request: &RunRequest, has_answers: bool, has_new_limits: bool) -> bool {
    match run.end.as_ref().map(|end| end.status) {
        None => !run.is_suspended || has_answers || has_new_limits,
        Some(_) if request.overrides.leaves_ended_run => false,
        // Its parent's budget may have stopped it, and the parent has not stored that as the step's outcome.
        Some(RunStatus::BudgetExceeded) if request.child.is_some() => true,
        Some(RunStatus::IterationLimit | RunStatus::BudgetExceeded) => has_new_limits,
        Some(_) => !run.is_over(),
    }
}

fn changed_limits(request: &RunRequest, run: &RunState) -> Result<Option<Entry>> {
    let mut stored = run.stored.clone();
    request.overrides.set_limits(&mut stored.run);
    stored.run.budget.check()?;
    // Only `resume` changes limits. Starting a run again by its key just repeats those of the first start.
    if !matches!(request.purpose, Purpose::Resume(_)) || stored.run == run.stored.run {
        return Ok(None);
    }
    Ok(Some(Entry::LimitsChanged(stored.to_json()?)))
}

/// The agent that has the run: `asked`, or a teammate that `asked` has handed the thread on to.
fn agent_of_run(asked: &Agent, log: &Log, run: &RunState) -> Result<Agent> {
    let has_handed_on = log.machine.thread.was_handed_on_by(asked.name());
    let agent = match run.current().name.as_deref() {
        Some(name) if asked.name() != Some(name) && has_handed_on => asked.teammate(name)?,
        _ => asked.clone(),
    };
    let is_same_sort = (run.settings().agent == AgentKind::Workflow) == agent.parts.function.is_some();
    if is_same_sort && run.current().name.as_deref().is_none_or(|name| agent.name() == Some(name)) {
        return Ok(agent);
    }
    let describe = |name: Option<&str>| name.map_or("an agent without a name".into(), |name| format!("agent `{name}`"));
    let owner = describe(run.current().name.as_deref());
    let other = describe(asked.name());
    let message = format!("the run on thread {} is that of {owner}, and {other} cannot continue it", log.thread_id);
    Err(Error::new(ErrorKind::InvalidConfig, message))
}

fn agent_chain_for(request: &RunRequest, log: &Log, agent: &Agent, run: &RunState) -> AgentChain {
    let mut chain = AgentChain::new(request, log, agent);
    chain.policy = chain.policy.with_trace_id(&run.trace_id);
    if let Some(began_with) = &run.stored.tool_policy {
        chain.policy = began_with.restrict(chain.policy);
    }
    if let Some(user) = run.start.user_id.as_ref().or(run.stored.tool_user.as_ref()) {
        chain.policy = chain.policy.with_user(user);
    }
    if !run.start.context.is_null() {
        chain.policy = chain.policy.with_run_context(run.start.context.clone());
    }
    let offered = log.machine.thread.main.tools().into_iter().flat_map(|tools| tools.iter());
    let given = std::mem::take(&mut chain.caller_tools);
    chain.caller_tools = offered.filter(|tool| tool.kind == ToolKind::RunByCaller).cloned().chain(given).collect();
    chain
}

/// The ends of the waits that the caller, the parent, the clock or a signal has answered.
fn answers(log: &Log, request: &RunRequest, run: &RunState) -> Result<Entries> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidState, format!("thread {} {why}", log.thread_id));
    let mut resolutions = Vec::new();
    for (id, decision) in &request.overrides.decisions {
        let Some(open) = run.waits.find(id) else {
            let open: Vec<_> = run.waits.open.iter().map(|wait| wait.suspension.id.as_str()).collect();
            return Err(refuse(match open.join(", ").as_str() {
                "" => "is not waiting for a decision".into(),
                open => format!("is waiting for a decision on {open}, not on {id}"),
            }));
        };
        open.suspension.check(decision)?;
        resolutions.push((open.lane.clone(), Resolution::new(&open.suspension, decision.clone())));
    }
    for answer in request.child.iter().flat_map(|child| &child.answers) {
        resolutions.extend(run.waits.find(&answer.suspension).map(|open| (open.lane.clone(), answer.clone())));
    }
    let mut due = due_resolutions(run, Timestamp::now());
    due.retain(|(_, entry)| {
        !matches!(entry, Entry::Resolved(due) if resolutions.iter().any(|(_, given)| given.suspension == due.suspension))
    });
    Ok(resolutions.into_iter().map(|(lane, resolution)| (lane, Entry::Resolved(resolution))).chain(due).collect())
}

/// The model that `agent` goes on with, and the keys that the run lends.
fn model_again(api_keys: ApiKeys, request: &RunRequest, agent: &Agent, log: &Log) -> Result<(ApiKeys, ProviderConfig)> {
    let run = log.run()?;
    let asked = &request.agent;
    let began = run.start.name.as_deref().and_then(|name| asked.teammate(name).ok()).unwrap_or_else(|| asked.clone());
    let home = api_keys.lend_to(&began.parts.model);
    let brought =
        request.overrides.model.clone().or_else(|| asked.parts.remembered_models.recall(&log.thread_id, &run.trace_id));
    let (api_keys, first) = match &brought {
        Some(brought) => {
            let chosen = api_keys.with_given(brought, asked, &began);
            (chosen.api_keys, first_model_again(run, Some(chosen.model), &home)?)
        }
        None => {
            let first = first_model_again(run, None, &home)?;
            (api_keys.lending(&first, &began, run.stored.has_own_access), first)
        }
    };
    if run.stored.has_own_access {
        asked.parts.remembered_models.keep(&log.thread_id, &run.trace_id, brought.as_ref().unwrap_or(&first));
    }
    let model = match &run.last_handoff {
        Some(handoff) => {
            restored(&handoff.model, &api_keys.lend_to(&agent.parts.model), "the agent that took the run over")?
        }
        None => first,
    };
    Ok((api_keys, model))
}

fn output_of(request: &RunRequest, agent: &Agent, run: &RunState) -> Result<Option<Schema>> {
    let own = agent.parts.output.as_ref().filter(|schema| Some(schema.json()) == run.stored.output_schema.as_ref());
    match request.overrides.output.as_ref().or(own) {
        Some(schema) => Ok(Some(schema.clone())),
        None => stored_schema(run),
    }
}

/// The validator for the output schema that a run began with.
pub(crate) fn stored_schema(run: &RunState) -> Result<Option<Schema>> {
    #[cfg(feature = "schema")]
    let compile = Schema::compile;
    #[cfg(not(feature = "schema"))]
    let compile = |_| {
        let advice = "the run has an output schema: give it with `output`, or enable art-agent's `schema` feature";
        Err(Error::new(ErrorKind::InvalidConfig, advice))
    };
    run.stored.output_schema.clone().map(compile).transpose()
}
