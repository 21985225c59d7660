//! Begins a run.

use art_core::{
    CallId, CallRef, Error, ErrorKind, Message, Prompt, ProviderConfig, Result, Role, ToolContext, TraceId,
    journal::{Entry, Guidance, Lane, RunStart, ThreadConfig},
};

use super::{
    AgentChain, ApiKeys, RunSetup, abandon,
    api_keys::{ChosenModel, restored},
    guidance::add_guidance,
};
use crate::{
    Agent, AgentKind, Prices, RunSettings, Verdict,
    driver::Log,
    hook::blocked,
    policy::StoredPolicy,
    request::{RunOverrides, RunRequest},
    settings::{EDITION, StoredSettings},
    tool_record::unknown_outcome,
};

/// A run without a question compacts the thread.
pub(super) async fn begin_run(log: &mut Log, request: &RunRequest, question: Option<Message>) -> Result<RunSetup> {
    let overrides = &request.overrides;
    if !overrides.decisions.is_empty() {
        return Err(Error::new(ErrorKind::InvalidConfig, "a decision goes with `resume`, not with a new run"));
    }
    let abandonment = abandon::last_run(log)?;
    let agent = holder_of_thread(&request.agent, log);
    let trace_id = overrides.trace_id.clone().unwrap_or_else(TraceId::generate);
    let chain = agent_chain_for(request, log, &agent, &trace_id);
    let context = chain.context_of(&agent);

    let api_keys = ApiKeys::inherited(overrides, &chain, overrides.credential.as_ref());
    let ChosenModel { api_keys, model, has_own_access } = choose_model(api_keys, request, &agent, log)?;
    let model_with_key = api_keys.with_credential(model.clone(), &agent).await?;

    let output = overrides.output.clone().or_else(|| agent.parts.output.clone());
    let mut settings = resolve_settings(&agent, &model, &context, log, overrides).await?;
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
        Some(question) => first_messages(log, &chain, &agent, &context, overrides, question).await?,
        None => paired(&overrides.history),
    };
    let system = log.machine.system_prompt(&settings, output.as_ref()).map(Message::system);

    let stored = StoredSettings {
        call: (settings.agent == AgentKind::Workflow).then(CallId::generate),
        run: settings,
        output_schema: output.as_ref().map(|schema| schema.json().clone()),
        tool_policy: policy_to_store(request),
        edition: EDITION,
        has_own_access,
        tool_user: context.user().filter(|_| overrides.user_id.is_none()).map(str::to_owned),
        guidance: overrides.guidance.clone().filter(|_| !agent.parts.handoffs.is_empty()),
        only_compacts,
    };
    let start = start_record(request, &agent, model, &context, &api_keys, &stored)?;
    let mut entries = vec![(Lane::Main, Entry::RunStarted(start))];
    entries.extend(system.into_iter().chain(messages).map(|message| (Lane::Main, message.into())));
    entries.extend(chain.new_offer(&agent, &context, log)?);

    abandonment.store(log).await?;
    if has_own_access && let Some(brought) = &overrides.model {
        request.agent.parts.remembered_models.keep(&log.thread_id, &trace_id, brought);
    }
    log.trace_id = Some(trace_id);
    log.start_run(entries, history_limit).await?;
    Ok(RunSetup { chain, agent, context, api_keys, model: model_with_key, output })
}

fn start_record(
    request: &RunRequest,
    agent: &Agent,
    model: ProviderConfig,
    context: &ToolContext,
    api_keys: &ApiKeys,
    stored: &StoredSettings,
) -> Result<RunStart> {
    let mut start = RunStart::new(stored.run.agent.name(), model);
    start.name.clone_from(&agent.parts.name);
    start.user_id.clone_from(&request.overrides.user_id);
    start.session_id.clone_from(&request.overrides.session_id);
    start.host = request.overrides.host_data.clone();
    start.context = context.run_context().clone();
    start.credential.clone_from(&api_keys.credential);
    start.parent = request.child.as_ref().map(|child| child.parent.clone());
    start.settings = stored.to_json()?;
    Ok(start)
}

fn policy_to_store(request: &RunRequest) -> Option<StoredPolicy> {
    // A child gets its policy from its parent each time that it is resumed.
    if request.child.is_some() {
        return None;
    }
    Some(StoredPolicy::of(request.overrides.tool_context.as_ref()?, &request.agent.parts.tool_context))
}

fn check_compaction(log: &Log, settings: &RunSettings) -> Result<()> {
    if log.machine.thread.next_seq == 0 {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", log.thread_id)));
    }
    if settings.agent == AgentKind::Workflow {
        return Err(Error::new(ErrorKind::InvalidConfig, "a workflow has no conversation to compact"));
    }
    Ok(())
}

/// An agent that was handed a thread also gets its later messages.
fn holder_of_thread(asked: &Agent, log: &Log) -> Agent {
    let thread = &log.machine.thread;
    if thread.was_handed_on_by(asked.name())
        && let Some(name) = &thread.holder
        && let Ok(holder) = asked.teammate(name)
    {
        return holder;
    }
    asked.clone()
}

fn agent_chain_for(request: &RunRequest, log: &Log, agent: &Agent, trace_id: &TraceId) -> AgentChain {
    let mut chain = AgentChain::new(request, log, agent);
    chain.policy = chain.policy.with_trace_id(trace_id);
    if let Some(user) = &request.overrides.user_id {
        chain.policy = chain.policy.with_user(user);
    }
    if let Some(data) = &request.overrides.run_context {
        chain.policy = chain.policy.with_run_context(data.clone());
    }
    chain
}

fn choose_model(api_keys: ApiKeys, request: &RunRequest, agent: &Agent, log: &Log) -> Result<ChosenModel> {
    if let Some(model) = &request.overrides.model {
        return Ok(api_keys.with_given(model, &request.agent, agent));
    }
    let home = api_keys.lend_to(&agent.parts.model);
    let model = match &log.machine.thread.config.model {
        Some(configured) => restored(configured, &home, "the thread's model")?,
        None => home,
    };
    Ok(ChosenModel { api_keys: api_keys.lending(&model, agent, false), model, has_own_access: false })
}

/// The run's settings beat the thread's config, which beats the agent's.
pub(super) async fn resolve_settings(
    agent: &Agent,
    model: &ProviderConfig,
    context: &ToolContext,
    log: &Log,
    overrides: &RunOverrides,
) -> Result<RunSettings> {
    let parts = &agent.parts;
    let thread = &log.machine.thread.config;
    let mut settings = parts.settings.clone();
    settings.agent = parts.kind();
    if settings.agent == AgentKind::Workflow && parts.function.is_none() {
        return Err(Error::new(ErrorKind::InvalidConfig, "only `Agent::workflow` makes an agent that is a workflow"));
    }
    for guidance in all_guidance(agent, context, thread, overrides).await? {
        settings.system_prompt = add_guidance(settings.system_prompt, &guidance, &parts.templates)?;
    }
    overrides.set_limits(&mut settings);
    settings.params = overrides.params.clone().or(&settings.params);
    settings.persona = overrides.persona.clone().or(&thread.persona).or(&settings.persona);
    settings.execution = overrides.execution.clone().or(&thread.execution).or(&settings.execution);
    settings.history_limit = thread.history_limit.or(settings.history_limit);
    settings.context_window = settings.context_window.or_else(|| parts.engine.context_window(model));
    settings.stream =
        settings.stream.or(Some(overrides.is_watched || log.machine.strategy_of(settings.agent).always_streams()));
    settings.list_prices = parts.engine.pricing(model).as_ref().map(Prices::plain);
    settings.budget.check()?;
    if !settings.params.temperature.into_iter().chain(settings.params.top_p).all(f64::is_finite) {
        return Err(Error::new(ErrorKind::InvalidConfig, "a temperature or top_p is not a number"));
    }
    Ok(settings)
}

/// What is added to the agent's system prompt, in order.
async fn all_guidance(
    agent: &Agent,
    context: &ToolContext,
    thread: &ThreadConfig,
    overrides: &RunOverrides,
) -> Result<Vec<Guidance>> {
    let mut all = Vec::new();
    if let Some(compute) = &agent.parts.system_prompt_from {
        all.push(Guidance::from(compute(context.clone()).await?));
    }
    all.extend(thread.system_prompt.clone());
    for message in overrides.history.iter().filter(|message| message.role() == Role::System) {
        all.push(Guidance::from(message.text().into_owned()));
    }
    all.extend(overrides.guidance.clone());
    Ok(all)
}

/// The history that the caller gave, and the question as the hooks let it pass.
async fn first_messages(
    log: &Log,
    chain: &AgentChain,
    agent: &Agent,
    context: &ToolContext,
    overrides: &RunOverrides,
    mut question: Message,
) -> Result<Vec<Message>> {
    let hooks = chain.hooks_of(agent);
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
    let mut messages = paired(&overrides.history);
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
    let mut messages = Vec::new();
    let mut open = Vec::<CallRef>::new();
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
