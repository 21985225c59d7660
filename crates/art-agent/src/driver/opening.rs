//! The records that begin a run, resume one, or close one that was left open.

use art_core::{
    CallRef, Error, ErrorKind, Message, Prompt, ProviderConfig, Result, Role, ThreadId, ToolOutput,
    journal::{Decision, Entry, Lane, Resolution, RunStart, RunStatus, ThreadConfig, ToolEnd},
};

use crate::{
    Agent, AgentKind, RunSettings,
    decide::{Entries, describe_output, unknown_outcome},
    guidance::add_guidance,
    pes,
    policy::StoredPolicy,
    request::Given,
    settings::StoredSettings,
    state::{RunState, ThreadState},
};

pub(super) fn begin(
    agent: &Agent,
    thread: &ThreadState,
    given: &Given,
    model: &ProviderConfig,
    question: Message,
) -> Result<Entries> {
    let settings = resolve_settings(agent, &thread.config, given)?;
    let is_pes = settings.agent == AgentKind::Pes;
    let is_blank = Prompt::from([question.clone()]).validate().is_err();
    // A blank question lets a PES agent go on with its saved list.
    if question.role() != Role::User || is_blank && !(is_pes && thread.plan.is_some()) {
        return Err(Error::new(ErrorKind::InvalidRequest, "a run needs a user message that is not empty"));
    }
    if given.decision.is_some() {
        return Err(Error::new(ErrorKind::InvalidConfig, "a decision goes with `resume`, not with a new run"));
    }
    let mut messages = paired(&given.history);
    messages.extend((!is_blank).then_some(question));
    if !messages.is_empty() {
        messages.iter().cloned().collect::<Prompt>().validate()?;
    }
    let pieces = [Some(settings.system_prompt.clone()), given.output.as_ref().map(describe_output)];
    let system = pieces.into_iter().flatten().filter(|it| !it.trim().is_empty()).collect::<Vec<_>>().join("\n\n");
    let system = (!is_pes && !system.is_empty()).then(|| Message::system(system));

    let mut start = RunStart::new(settings.agent.name(), model.clone());
    (start.user_id, start.session_id) = (given.user_id.clone(), given.session_id.clone());
    start.host = given.host_data.clone();
    let stored = StoredSettings {
        run: settings,
        output_schema: given.output.as_ref().map(|it| it.json().clone()),
        tool_policy: given.tool_context.as_ref().map(|own| StoredPolicy::of(own, &agent.0.tool_context)),
    };
    start.settings = serde_json::to_value(stored)
        .map_err(|error| Error::new(ErrorKind::InvalidConfig, format!("the settings cannot be stored: {error}")))?;
    let entries = [Entry::RunStarted(start)].into_iter().chain(system.into_iter().chain(messages).map(Entry::from));
    Ok(entries.map(|entry| (Lane::Main, entry)).collect())
}

fn resolve_settings(agent: &Agent, thread: &ThreadConfig, given: &Given) -> Result<RunSettings> {
    let mut settings = agent.0.settings.clone();
    let in_history =
        given.history.iter().filter(|it| it.role() == Role::System).map(|it| it.text().into_owned().into());
    for guidance in thread.system_prompt.iter().cloned().chain(in_history).chain(given.guidance.clone()) {
        settings.system_prompt = add_guidance(settings.system_prompt, &guidance, &agent.0.templates)?;
    }
    settings.params = given.params.clone().or(&settings.params);
    settings.persona = given.persona.clone().or(&thread.persona).or(&settings.persona);
    settings.execution = given.execution.clone().or(&thread.execution).or(&settings.execution);
    settings.history_limit = thread.history_limit.or(settings.history_limit);
    settings.stream = settings.stream.or(Some(given.is_watched || settings.agent == AgentKind::Pes));
    let cost = settings.budget.cost.iter().flat_map(|(cap, prices)| [*cap, prices.input, prices.output]);
    if !cost.chain(settings.params.temperature).chain(settings.params.top_p).all(f64::is_finite) {
        return Err(Error::new(ErrorKind::InvalidConfig, "a temperature, top_p, price or cost cap is not a number"));
    }
    Ok(settings)
}

/// The host's history as providers accept it: each call has a result, and each result has a call.
fn paired(history: &[Message]) -> Vec<Message> {
    let (mut messages, mut open) = (Vec::new(), Vec::<CallRef>::new());
    let close = |call: CallRef| Message::tool(unknown_outcome().to_result(&call));
    for message in history.iter().filter(|message| message.role() != Role::System) {
        if message.role() == Role::Tool {
            for result in message.tool_results() {
                if let Some(index) = open.iter().position(|call| call.id() == result.call.id()) {
                    open.remove(index);
                    messages.push(Message::tool(result.clone()));
                }
            }
        } else {
            messages.extend(open.drain(..).map(close));
            open.extend(message.tool_calls().map(|call| call.reference().clone()));
            messages.push(message.clone());
        }
    }
    messages.extend(open.into_iter().map(close));
    messages
}

/// Empty if there is nothing to continue, so that the run only gives its result again.
pub(super) fn resume(thread: &ThreadId, run: &RunState, decision: Option<(String, Decision)>) -> Result<Entries> {
    let refuse = |why: String| Err(Error::new(ErrorKind::InvalidState, format!("thread {thread} {why}")));
    let resolved = match (&run.suspension, decision) {
        (None, Some(_)) => return refuse("is not waiting for a decision".into()),
        (Some((_, open)), Some((id, _))) if id != open.id => {
            return refuse(format!("is waiting for a decision on {}, not on {id}", open.id));
        }
        (Some((lane, open)), Some((_, decision))) => {
            Some((lane.clone(), Entry::Resolved(Resolution::new(open, decision))))
        }
        (Some(_), None) => match timed_out(run) {
            None => return Ok(Vec::new()),
            resolved => resolved,
        },
        (None, None) => None,
    };
    if run.end.as_ref().is_some_and(|end| !matches!(end.status, RunStatus::Cancelled | RunStatus::Error)) {
        return Ok(Vec::new());
    }
    Ok([(Lane::Main, Entry::RunResumed)].into_iter().chain(resolved).collect())
}

fn timed_out(run: &RunState) -> Option<(Lane, Entry)> {
    let (lane, open) = run.suspension.as_ref()?;
    let resolution = Resolution::new(open, Decision::deny());
    resolution.timed_out.then(|| (lane.clone(), Entry::Resolved(resolution)))
}

/// Makes way for a new run. Every call gets a result, so that every wire accepts the thread.
pub(super) fn abandon_last_run(id: &ThreadId, thread: &ThreadState) -> Result<Entries> {
    let Some(run) = &thread.run else { return Ok(Vec::new()) };
    let mut entries: Entries = timed_out(run).into_iter().collect();
    if let (Some((_, open)), []) = (&run.suspension, entries.as_slice()) {
        let tool = open.request.call.name();
        let advice = format!("thread {id} is waiting for a decision on a call of {tool}; approve or deny that first");
        return Err(Error::new(ErrorKind::InvalidState, advice));
    }
    if run.end.is_none() {
        entries.extend(run.stopped(RunStatus::Cancelled, "the run was interrupted, and a new one began".into()));
    }
    entries.extend(thread.open_calls().map(|(lane, open)| {
        let not_run = || ToolOutput::error("The run was interrupted before this call, so it was not made.");
        let output = if open.started { unknown_outcome() } else { not_run() };
        (lane.clone(), Entry::ToolFinished(ToolEnd::new(open.call.reference().clone(), output)))
    }));
    entries.extend(pes::recover_interrupted(thread));
    Ok(entries)
}
