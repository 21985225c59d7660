//! Begins a run.

use art_core::{
    CallId, CallRef, Error, ErrorKind, Message, Prompt, ProviderConfig, Result, Role, ToolContext, TraceId,
    journal::{Entry, Lane, RunStart},
};

use super::{
    Cast, Keys, Taken, abandon,
    guidance::add_guidance,
    keys::{Chosen, restored},
};
use crate::{
    Agent, AgentKind, Prices, RunSettings, Verdict,
    decide::{Entries, unknown_outcome},
    driver::Log,
    hook::blocked,
    policy::StoredPolicy,
    request::{Given, Request},
    settings::{EDITION, StoredSettings},
};

/// A run without a question compacts the thread.
pub(super) async fn begin(log: &mut Log, request: &Request, question: Option<Message>) -> Result<Taken> {
    let given = &request.given;
    if !given.decisions.is_empty() {
        return Err(Error::new(ErrorKind::InvalidConfig, "a decision goes with `resume`, not with a new run"));
    }
    let making_way = abandon::last_run(log)?;
    let agent = holder_of_thread(&request.agent, log);
    let trace_id = given.trace_id.clone().unwrap_or_else(TraceId::generate);
    let cast = cast_for(request, log, &agent, &trace_id);
    let context = cast.context_of(&agent);

    let keys = Keys::inherited(given, &cast, given.credential.as_ref());
    let Chosen { keys, model, is_own: has_own_access } = choose_model(keys, request, &agent, log)?;
    let unlocked = keys.unlock(model.clone(), &agent).await?;

    let output = given.output.clone().or_else(|| agent.parts.output.clone());
    let mut settings = resolve_settings(&agent, &model, &context, log, given).await?;
    let only_compacts = question.is_none();
    if only_compacts {
        check_compaction(log, &settings)?;
        // It neither continues a plan nor settles one.
        settings.agent = AgentKind::Loop;
    }
    let history_limit = settings.shown_history();
    if !log.machine.thread.main.can_show(history_limit) {
        log.load_again_whole().await?;
    }
    let messages = match question {
        Some(question) => opening_messages(log, &cast, &agent, &context, given, question).await?,
        None => paired(&given.history),
    };
    let system = log.machine.system_prompt(&settings, output.as_ref()).map(Message::system);

    let mut start = RunStart::new(settings.agent.name(), model.clone());
    start.name.clone_from(&agent.parts.name);
    start.user_id.clone_from(&given.user_id);
    start.session_id.clone_from(&given.session_id);
    start.host = given.host_data.clone();
    start.context = context.run_context().clone();
    start.credential.clone_from(&keys.credential);
    start.parent = request.child.as_ref().map(|child| child.parent.clone());
    // A child is given its policy anew each time that its parent comes to it.
    let own_policy = given.tool_context.as_ref().filter(|_| request.child.is_none());
    let stored = StoredSettings {
        call: (settings.agent == AgentKind::Workflow).then(CallId::generate),
        run: settings,
        output_schema: output.as_ref().map(|schema| schema.json().clone()),
        tool_policy: own_policy.map(|own| StoredPolicy::of(own, &request.agent.parts.tool_context)),
        edition: EDITION,
        has_own_access,
        tool_user: context.user().filter(|_| given.user_id.is_none()).map(str::to_owned),
        guidance: given.guidance.clone().filter(|_| !agent.parts.handoffs.is_empty()),
        only_compacts,
    };
    start.settings = stored.to_json()?;
    let entries = [Entry::RunStarted(start)].into_iter().chain(system.into_iter().chain(messages).map(Entry::from));
    let mut entries: Entries = entries.map(|entry| (Lane::Main, entry)).collect();
    entries.extend(cast.new_offer(&agent, &context, log)?);

    making_way.store(log).await?;
    if let Some(brought) = given.model.as_ref().filter(|_| has_own_access) {
        request.agent.parts.remembered.keep(&log.thread, &trace_id, brought);
    }
    log.trace_id = Some(trace_id);
    log.start_run(entries, history_limit).await?;
    Ok(Taken { cast, agent, context, keys, model: unlocked, output })
}

fn check_compaction(log: &Log, settings: &RunSettings) -> Result<()> {
    if log.machine.thread.next_seq == 0 {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", log.thread)));
    }
    if settings.agent == AgentKind::Workflow {
        return Err(Error::new(ErrorKind::InvalidConfig, "a workflow has no conversation to compact"));
    }
    Ok(())
}

/// An agent that was handed a thread also gets its later messages.
fn holder_of_thread(asked: &Agent, log: &Log) -> Agent {
    let thread = &log.machine.thread;
    let has_handed_on = thread.handed_on_by.iter().any(|name| Some(name.as_str()) == asked.name());
    let holder = thread.holder.as_deref().filter(|_| has_handed_on);
    holder.and_then(|name| asked.teammate(name).ok()).unwrap_or_else(|| asked.clone())
}

fn cast_for(request: &Request, log: &Log, agent: &Agent, trace_id: &TraceId) -> Cast {
    let mut cast = Cast::new(request, log, agent);
    cast.policy = cast.policy.with_trace_id(trace_id);
    if let Some(user) = &request.given.user_id {
        cast.policy = cast.policy.with_user(user);
    }
    if let Some(data) = &request.given.run_context {
        cast.policy = cast.policy.with_run_context(data.clone());
    }
    cast
}

fn choose_model(keys: Keys, request: &Request, agent: &Agent, log: &Log) -> Result<Chosen> {
    if let Some(given) = &request.given.model {
        return Ok(keys.with_given(given, &request.agent, agent));
    }
    let home = keys.lend_to(&agent.parts.model);
    let model = match &log.machine.thread.config.model {
        Some(configured) => restored(configured, &home, "the thread's model")?,
        None => home,
    };
    Ok(Chosen { keys: keys.lending(&model, agent, false), model, is_own: false })
}

/// The run's settings beat the thread's config, which beats the agent's.
pub(super) async fn resolve_settings(
    agent: &Agent,
    model: &ProviderConfig,
    context: &ToolContext,
    log: &Log,
    given: &Given,
) -> Result<RunSettings> {
    let (parts, thread) = (&agent.parts, &log.machine.thread.config);
    let mut settings = parts.settings.clone();
    settings.agent = parts.kind();
    if settings.agent == AgentKind::Workflow && parts.function.is_none() {
        return Err(Error::new(ErrorKind::InvalidConfig, "only `Agent::workflow` makes an agent that is a workflow"));
    }
    let computed = match &parts.system_prompt_from {
        Some(compute) => Some(compute(context.clone()).await?.into()),
        None => None,
    };
    let in_history =
        given.history.iter().filter(|it| it.role() == Role::System).map(|it| it.text().into_owned().into());
    for guidance in
        computed.into_iter().chain(thread.system_prompt.clone()).chain(in_history).chain(given.guidance.clone())
    {
        settings.system_prompt = add_guidance(settings.system_prompt, &guidance, &parts.templates)?;
    }
    given.set_limits(&mut settings);
    settings.params = given.params.clone().or(&settings.params);
    settings.persona = given.persona.clone().or(&thread.persona).or(&settings.persona);
    settings.execution = given.execution.clone().or(&thread.execution).or(&settings.execution);
    settings.history_limit = thread.history_limit.or(settings.history_limit);
    settings.context_window = settings.context_window.or_else(|| parts.engine.context_window(model));
    settings.stream =
        settings.stream.or(Some(given.is_watched || log.machine.strategy_of(settings.agent).always_streams()));
    settings.list_prices = parts.engine.pricing(model).as_ref().map(Prices::plain);
    settings.budget.check()?;
    if !settings.params.temperature.into_iter().chain(settings.params.top_p).all(f64::is_finite) {
        return Err(Error::new(ErrorKind::InvalidConfig, "a temperature or top_p is not a number"));
    }
    Ok(settings)
}

/// The history that the caller gave, and the question as the hooks let it pass.
async fn opening_messages(
    log: &Log,
    cast: &Cast,
    agent: &Agent,
    context: &ToolContext,
    given: &Given,
    mut question: Message,
) -> Result<Vec<Message>> {
    let hooks = cast.hooks_of(agent);
    if !hooks.is_empty() {
        match Box::pin(hooks.before_run(&question, context)).await? {
            Verdict::Pass => {}
            Verdict::Change(changed) => question = changed,
            Verdict::Block(reason) => return Err(blocked("the message", &reason)),
        }
    }
    let is_blank = Prompt::from([question.clone()]).validate().is_err();
    if question.role() != Role::User || is_blank && !log.machine.strategy_of(agent.parts.kind()).takes_blank_question()
    {
        return Err(Error::new(ErrorKind::InvalidRequest, "a run needs a user message that is not empty"));
    }
    let mut messages = paired(&given.history);
    if !is_blank {
        messages.push(question);
    }
    if !messages.is_empty() {
        messages.iter().cloned().collect::<Prompt>().validate()?;
    }
    Ok(messages)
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
