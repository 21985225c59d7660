//! Takes up a thread's last run.

use art_core::{
    Error, ErrorKind, ProviderConfig, Result, Schema, ToolKind,
    journal::{Entry, Lane, Resolution, RunStatus, Timestamp},
};

use super::{
    Cast, Keys, Taken,
    keys::{first_model_again, restored},
};
use crate::{
    Agent, AgentKind,
    decide::Entries,
    driver::{Log, waits::settled},
    request::{Opening, Request},
    state::RunState,
};

/// Whatever can refuse the run does so before anything is stored, so that no decision is used up.
pub(super) async fn resume(log: &mut Log, request: &Request) -> Result<Taken> {
    let run = log.run()?;
    let agent = agent_of_run(&request.agent, log, run)?;
    let cast = cast_for(request, log, &agent, run);
    let context = cast.context_of(&agent);
    let output = output_of(request, &agent, run)?;
    let answers = answers(log, request, run)?;
    let keys = Keys::inherited(&request.given, &cast, run.start.credential.as_ref());
    let limits = changed_limits(request, run)?;
    let goes_on = match run.end.as_ref().map(|end| end.status) {
        None => !run.is_suspended || !answers.is_empty() || limits.is_some(),
        Some(_) if request.given.leaves_ended_run => false,
        // Its parent, whose budget may have stopped it, has not taken that for its outcome.
        Some(RunStatus::BudgetExceeded) if request.child.is_some() => true,
        Some(RunStatus::IterationLimit | RunStatus::BudgetExceeded) => limits.is_some(),
        Some(_) => !run.is_over(),
    };
    if !goes_on {
        // The run only gives its result again.
        return Ok(Taken { model: run.current().model.clone(), cast, agent, context, keys, output });
    }
    let (keys, model) = model_again(keys, request, &agent, log)?;
    let model = keys.unlock(model, &agent).await?;
    let mut entries = Entries::new();
    // A run that only gets other limits stays suspended.
    if !run.is_suspended || !answers.is_empty() {
        entries.push((Lane::Main, Entry::RunResumed));
    }
    entries.extend(limits.map(|limits| (Lane::Main, limits)));
    entries.extend(answers);
    entries.extend(cast.new_offer(&agent, &context, log)?);
    log.append_and_apply(entries).await?;
    Ok(Taken { cast, agent, context, keys, model, output })
}

fn changed_limits(request: &Request, run: &RunState) -> Result<Option<Entry>> {
    let mut stored = run.stored.clone();
    request.given.set_limits(&mut stored.run);
    stored.run.budget.check()?;
    // A key's second start repeats the limits of the first.
    let are_changed = matches!(request.opening, Opening::Resume(_)) && stored.run != run.stored.run;
    are_changed.then(|| stored.to_json().map(Entry::LimitsChanged)).transpose()
}

/// The agent that has the run: `asked`, or a teammate that `asked` has handed the thread on to.
fn agent_of_run(asked: &Agent, log: &Log, run: &RunState) -> Result<Agent> {
    let has_handed_on = log.machine.thread.handed_on_by.iter().any(|name| Some(name.as_str()) == asked.name());
    let agent = match run.current().name.as_deref() {
        Some(name) if asked.name() != Some(name) && has_handed_on => asked.teammate(name)?,
        _ => asked.clone(),
    };
    let is_same_sort = (run.settings().agent == AgentKind::Workflow) == agent.parts.function.is_some();
    if is_same_sort && run.current().name.as_deref().is_none_or(|name| agent.name() == Some(name)) {
        return Ok(agent);
    }
    let describe = |name: Option<&str>| name.map_or("an agent without a name".into(), |name| format!("agent `{name}`"));
    let (owner, other) = (describe(run.current().name.as_deref()), describe(asked.name()));
    let message = format!("the run on thread {} is that of {owner}, and {other} cannot continue it", log.thread);
    Err(Error::new(ErrorKind::InvalidConfig, message))
}

fn cast_for(request: &Request, log: &Log, agent: &Agent, run: &RunState) -> Cast {
    let mut cast = Cast::new(request, log, agent);
    cast.policy = cast.policy.with_trace_id(&run.trace_id);
    if let Some(began_with) = &run.stored.tool_policy {
        cast.policy = began_with.restrict(cast.policy);
    }
    if let Some(user) = run.start.user_id.as_ref().or(run.stored.tool_user.as_ref()) {
        cast.policy = cast.policy.with_user(user);
    }
    if !run.start.context.is_null() {
        cast.policy = cast.policy.with_run_context(run.start.context.clone());
    }
    let offered = log.machine.thread.main.tools().into_iter().flat_map(|tools| tools.iter());
    let given = std::mem::take(&mut cast.caller_tools);
    cast.caller_tools = offered.filter(|tool| tool.kind == ToolKind::RunByCaller).cloned().chain(given).collect();
    cast
}

/// The ends of the waits that the caller, the parent, the clock or a signal has answered.
fn answers(log: &Log, request: &Request, run: &RunState) -> Result<Entries> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidState, format!("thread {} {why}", log.thread));
    let mut resolutions = Vec::new();
    for (id, decision) in &request.given.decisions {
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
    let mut due = settled(run, Timestamp::now());
    due.retain(|(_, entry)| {
        !matches!(entry, Entry::Resolved(due) if resolutions.iter().any(|(_, given)| given.suspension == due.suspension))
    });
    Ok(resolutions.into_iter().map(|(lane, resolution)| (lane, Entry::Resolved(resolution))).chain(due).collect())
}

/// The model that `agent` goes on with, and the keys that the run lends.
fn model_again(keys: Keys, request: &Request, agent: &Agent, log: &Log) -> Result<(Keys, ProviderConfig)> {
    let (run, asked) = (log.run()?, &request.agent);
    let began = run.start.name.as_deref().and_then(|name| asked.teammate(name).ok()).unwrap_or_else(|| asked.clone());
    let home = keys.lend_to(&began.parts.model);
    let brought = request.given.model.clone().or_else(|| asked.parts.remembered.recall(&log.thread, &run.trace_id));
    let (keys, first) = match &brought {
        Some(brought) => {
            let chosen = keys.with_given(brought, asked, &began);
            (chosen.keys, first_model_again(run, Some(chosen.model), &home)?)
        }
        None => {
            let first = first_model_again(run, None, &home)?;
            (keys.lending(&first, &began, run.stored.has_own_access), first)
        }
    };
    if run.stored.has_own_access {
        asked.parts.remembered.keep(&log.thread, &run.trace_id, brought.as_ref().unwrap_or(&first));
    }
    let model = match &run.last_handoff {
        Some(handoff) => {
            restored(&handoff.model, &keys.lend_to(&agent.parts.model), "the agent that took the run over")?
        }
        None => first,
    };
    Ok((keys, model))
}

fn output_of(request: &Request, agent: &Agent, run: &RunState) -> Result<Option<Schema>> {
    let own = agent.parts.output.as_ref().filter(|schema| Some(schema.json()) == run.stored.output_schema.as_ref());
    match request.given.output.as_ref().or(own) {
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
