//! Takes a thread, and begins or resumes its run.

use std::collections::VecDeque;

use art_core::{
    CallOptions, Error, ErrorKind, ProviderConfig, Result, Schema, ThreadId, ToolContext, TraceId,
    journal::{Entry, Journal, Lane, ThreadClaim, ThreadConfig},
};
use futures_util::FutureExt;
use tokio::time::Instant;

use super::{Activity, Cancellation, Driver, log::Log, opening};
use crate::{
    Agent, RunEvent, RunResult,
    policy::narrowed,
    request::{Given, Opening, Request},
    spans,
    state::RunState,
};

pub(super) async fn open(request: Request) -> Result<Box<Driver>, Box<RunResult>> {
    let named = match &request.opening {
        Opening::Message(_) => request.given.thread_id.as_ref(),
        Opening::Resume(thread) => Some(thread),
    };
    let thread = named.cloned().unwrap_or_else(ThreadId::generate);
    let unstarted = |error| Box::new(RunResult::unstarted(thread.clone(), error));
    if thread.as_str().trim().is_empty() {
        return Err(unstarted(Error::new(ErrorKind::InvalidConfig, "a thread id cannot be empty")));
    }
    if let (Opening::Resume(_), Some(option)) = (&request.opening, request.given.first_for_new_runs()) {
        let message = format!("`{option}` goes with a new run; a resumed one keeps what it began with");
        return Err(unstarted(Error::new(ErrorKind::InvalidConfig, message)));
    }
    let agent = &request.agent.0;
    // Nobody could ask for this thread again, so keeping it would only fill memory.
    let is_passing = named.is_none() && !agent.has_own_journal;
    let threads = if is_passing { agent.threads.passing() } else { agent.threads.clone() };
    let claim = threads.journal().claim(&thread).await.map_err(unstarted)?;
    let mut claim = Some(claim);
    let opened = async { take_over(Log::load(threads, thread.clone()).await?, request, &mut claim).await }.await;
    if let Some(claim) = claim {
        claim.release().await;
    }
    opened.map_err(unstarted)
}

/// Takes `claim` only when it succeeds.
async fn take_over(mut log: Log, request: Request, claim: &mut Option<ThreadClaim>) -> Result<Box<Driver>> {
    let Request { agent, opening, mut given, cancel } = request;
    let mut context = given.tool_context.as_ref().unwrap_or(&agent.0.tool_context).clone();
    if let (Opening::Resume(_), Some(RunState { tool_policy: Some(began_with), .. })) = (&opening, &log.state.run) {
        context = began_with.restrict(context);
    }
    let ThreadConfig { enabled_tools, disabled_tools, .. } = &log.state.config;
    let context = narrowed(context, enabled_tools.as_deref(), disabled_tools).with_thread_id(&log.thread);
    let offer = new_offer(&agent, &log, &context);
    let (model, output);
    if let Opening::Message(message) = opening {
        model = choose_model(&agent, &given, log.state.config.model.as_ref());
        output = given.output.clone();
        let mut entries = opening::begin(&agent, &log.state, &given, &model, message)?;
        entries.extend(offer);
        log.append_and_apply(opening::abandon_last_run(&log.thread, &log.state)?).await?;
        log.trace_id = Some(given.trace_id.take().unwrap_or_else(TraceId::generate));
        log.append_and_apply(entries).await?;
    } else {
        let run = log.state.last_run(&log.thread)?;
        model = choose_model(&agent, &given, Some(&run.start.model));
        output = given.output.take().map_or_else(|| stored_schema(run), |schema| Ok(Some(schema)))?;
        let mut entries = opening::resume(&log.thread, run, given.decision.take())?;
        entries.extend(offer.filter(|_| !entries.is_empty()));
        log.append_and_apply(entries).await?;
    }

    let run = log.state.last_run(&log.thread)?;
    let mut context = context.with_trace_id(&run.trace_id).with_cancel_token(cancel.clone());
    if let Some(user) = &run.start.user_id {
        context = context.with_user(user);
    }
    Ok(Box::new(Driver {
        span: spans::run(&log.thread, run, &model),
        options: call_options(&log.thread, run, model),
        outbox: VecDeque::from([RunEvent::Started { thread_id: log.thread.clone(), trace_id: run.trace_id.clone() }]),
        clock: (Instant::now(), run.active),
        cancellation: Cancellation(async move { cancel.cancelled().await }.boxed().fuse()),
        activity: Activity::Deciding,
        is_turn_open: false,
        claim: claim.take(),
        agent,
        log,
        context,
        output,
    }))
}

/// The record of the tools on offer, unless the thread's last one still holds.
fn new_offer(agent: &Agent, log: &Log, context: &ToolContext) -> Option<(Lane, Entry)> {
    let tools = agent.0.tools.as_ref().map(|tools| tools.offered(context)).unwrap_or_default();
    let recorded = log.state.main.tools().cloned().unwrap_or_default();
    (tools != recorded).then_some((Lane::Main, Entry::ToolsOffered(tools)))
}

/// A stored model has no key, so it takes what it lacks from the agent's model of the same provider.
fn choose_model(agent: &Agent, given: &Given, stored: Option<&ProviderConfig>) -> ProviderConfig {
    let own = &agent.0.model;
    match (&given.model, stored) {
        (Some(given), _) => given.clone(),
        (None, Some(stored)) if stored.provider_name() == own.provider_name() => {
            stored.clone().with_options(stored.options().clone().or(own.options()))
        }
        (None, stored) => stored.unwrap_or(own).clone(),
    }
}

fn call_options(thread: &ThreadId, run: &RunState, model: ProviderConfig) -> CallOptions {
    let mut options =
        CallOptions::new(thread, model).with_trace_id(&run.trace_id).with_params(run.settings.params.clone());
    if let Some(user) = &run.start.user_id {
        options = options.with_user_id(user);
    }
    if let Some(session) = &run.start.session_id {
        options = options.with_session_id(session);
    }
    options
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
    run.output_schema.clone().map(compile).transpose()
}
