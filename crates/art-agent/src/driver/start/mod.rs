//! Takes a thread, and begins or resumes its run.

mod abandon;
mod agent_chain;
mod api_keys;
mod begin;
mod guidance;
mod handoff;
mod keyed;
mod resume;

use std::{collections::VecDeque, time::Duration};

use art_core::{
    CallOptions, Error, ErrorKind, ProviderConfig, Result, Schema, ThreadId, ToolContext,
    journal::{Journal, ThreadClaim},
};

pub(super) use self::agent_chain::AgentChain;
pub(crate) use self::{
    api_keys::{ApiKeys, RememberedModels},
    guidance::Templates,
    resume::stored_schema,
};
use self::{begin::begin_run, resume::resume_run};
use super::{Activity, Cancellation, Driver, Log, Meter, Staging};
use crate::{
    Agent, RunEvent, RunResult, Threads,
    request::{Purpose, RunRequest},
    spans,
    state::RunState,
    threads::deadlines,
};

const CLAIM_RETRY: Duration = Duration::from_millis(200);
const LONGEST_CLAIM_WAIT: Duration = Duration::from_secs(60);

/// Who has the run, and what it works with.
struct RunSetup {
    chain: AgentChain,
    agent: Agent,
    context: ToolContext,
    api_keys: ApiKeys,
    /// With its API key.
    model: ProviderConfig,
    output: Option<Schema>,
}

enum Prepared {
    Run(Box<Log>, Box<RunSetup>),
    /// The result of the earlier run that has the request's key.
    AlreadyRan(Box<RunResult>),
}

/// The driver of the requested run, or the result at once: that of a refusal, or of an earlier run with the same key.
pub(super) async fn new_driver(request: RunRequest) -> Result<Box<Driver>, Box<RunResult>> {
    let (thread, threads) = thread_of(&request);
    let unstarted = |error| Box::new(RunResult::unstarted(thread.clone(), error));
    check_request(&thread, &request).map_err(unstarted)?;
    let claim = claim(&threads, &thread, request.child.is_some()).await.map_err(unstarted)?;
    let result = match prepare(threads, thread.clone(), &request).await {
        Ok(Prepared::Run(log, setup)) => return assemble(*log, *setup, request, claim).map_err(unstarted),
        Ok(Prepared::AlreadyRan(result)) => result,
        Err(error) => unstarted(error),
    };
    claim.release().await;
    Err(result)
}

/// A child waits for a busy thread. This process holds the parent, so the child's claim is that of a dead process, and
/// ends with its lease.
async fn claim(threads: &Threads, thread: &ThreadId, is_child: bool) -> Result<ThreadClaim> {
    let mut waited = Duration::ZERO;
    loop {
        match threads.journal().claim(thread).await {
            Err(error) if is_child && error.kind() == ErrorKind::ThreadBusy && waited < LONGEST_CLAIM_WAIT => {}
            outcome => return outcome,
        }
        tokio::time::sleep(CLAIM_RETRY).await;
        waited += CLAIM_RETRY;
    }
}

/// The run's thread, and the journal that keeps it.
fn thread_of(RunRequest { agent, purpose, overrides, child, .. }: &RunRequest) -> (ThreadId, Threads) {
    match (child, purpose, &overrides.thread_id) {
        (Some(child), ..) => (child.thread.clone(), child.threads.clone()),
        (_, Purpose::Resume(thread) | Purpose::Compact(thread), _) | (_, _, Some(thread)) => {
            (thread.clone(), agent.threads().clone())
        }
        _ if let Some(key) = overrides.key() => {
            (ThreadId::for_key(key, overrides.user_id.as_deref()), agent.threads().clone())
        }
        _ if agent.parts.has_own_journal => (ThreadId::generate(), agent.threads().clone()),
        // Nobody could ask for this thread again, so keeping it would only fill memory.
        _ => (ThreadId::generate(), agent.threads().ephemeral()),
    }
}

fn check_request(thread: &ThreadId, request: &RunRequest) -> Result<()> {
    if thread.as_str().trim().is_empty() {
        return Err(Error::new(ErrorKind::InvalidConfig, "a thread id cannot be empty"));
    }
    if request.overrides.key().is_some_and(|key| key.as_str().trim().is_empty()) {
        return Err(Error::new(ErrorKind::InvalidConfig, "a key cannot be empty"));
    }
    if let (Purpose::Resume(_), Some(option)) = (&request.purpose, request.overrides.option_for_new_runs_only()) {
        let message = format!("`{option}` goes with a new run; a resumed one keeps what it began with");
        return Err(Error::new(ErrorKind::InvalidConfig, message));
    }
    Ok(())
}

/// Reads the claimed thread, and stores the records that begin or resume the run.
async fn prepare(threads: Threads, thread: ThreadId, request: &RunRequest) -> Result<Prepared> {
    let mut log = Log::load(threads, thread).await?;
    check_owner(&log, request)?;
    if let Some(key) = request.overrides.key()
        && let Some(result) = keyed::earlier_result(&log, key).await?
    {
        return Ok(Prepared::AlreadyRan(Box::new(result)));
    }
    if needs_run_before_snapshot(&log, request) {
        log.load_again_whole().await?;
    }
    refuse_child_without_parent(&log, request)?;

    let last_run = log.machine.thread.run.as_ref();
    let watched = last_run.map(|run| deadlines::ids(&run.waits)).unwrap_or_default();
    let setup = begin_or_resume(&mut log, request).await?;
    if request.child.is_none() {
        deadlines::stop_watching(&watched);
    }
    Ok(Prepared::Run(Box::new(log), Box::new(setup)))
}

/// Another user's thread is refused as if it did not exist.
fn check_owner(log: &Log, request: &RunRequest) -> Result<()> {
    let past = &log.machine.thread.past;
    if request.overrides.needs_own_thread && past.is_used && past.owner != request.overrides.user_id {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", log.thread_id)));
    }
    Ok(())
}

/// Only its parent may continue or replace a child's unfinished run.
fn refuse_child_without_parent(log: &Log, request: &RunRequest) -> Result<()> {
    let Some(run) = &log.machine.thread.run else { return Ok(()) };
    let Some(parent) = &run.start.parent else { return Ok(()) };
    let would_reopen = !run.is_over() && matches!(request.purpose, Purpose::Resume(_));
    if request.child.is_none() && (run.end.is_none() || would_reopen) {
        let message = format!("thread {} is a child's; resume its parent, thread {}", log.thread_id, parent.thread_id);
        return Err(Error::new(ErrorKind::InvalidState, message));
    }
    Ok(())
}

async fn begin_or_resume(log: &mut Log, request: &RunRequest) -> Result<RunSetup> {
    let has_begun = has_begun(log, request)?;
    match &request.purpose {
        Purpose::Answer(question) if !has_begun => begin_run(log, request, Some(question.clone())).await,
        Purpose::Compact(_) if !has_begun => Box::pin(begin_run(log, request, None)).await,
        _ => Box::pin(resume_run(log, request)).await,
    }
}

/// Whether the thread's last run is the requested one: it has the same key, or is the same step of the same parent.
fn has_begun(log: &Log, request: &RunRequest) -> Result<bool> {
    if let Some(key) = request.overrides.key() {
        return keyed::has_begun(log, key);
    }
    let stored_parent = log.machine.thread.run.as_ref().and_then(|run| run.start.parent.as_ref());
    Ok(request.child.as_ref().is_some_and(|child| stored_parent == Some(&child.parent)))
}

/// Whether the request may be about the thread's last run, which a snapshot has left out.
fn needs_run_before_snapshot(log: &Log, request: &RunRequest) -> bool {
    let state = &log.machine.thread;
    if state.run.is_some() || log.machine.snapshot_at == 0 {
        return false;
    }
    let is_known_key = request.overrides.key().is_some_and(|key| state.past.may_have_used(key));
    is_known_key || matches!(request.purpose, Purpose::Resume(_)) || request.child.is_some()
}

fn assemble(log: Log, taken: RunSetup, request: RunRequest, claim: ThreadClaim) -> Result<Box<Driver>> {
    let RunSetup { chain, agent, context, api_keys, model, output } = taken;
    let run = log.run()?;
    if let Some(child) = &request.child {
        child.parent_meter.add(run.spent.counts.since(child.reported));
    }
    let mut outbox =
        VecDeque::from([RunEvent::Started { thread_id: log.thread_id.clone(), trace_id: run.trace_id.clone() }]);
    if request.overrides.is_detailed {
        outbox.push_back(RunEvent::Position(log.machine.thread.next_seq));
    }
    Ok(Box::new(Driver {
        span: spans::run(&log.thread_id, run, &model),
        options: call_options(&log.thread_id, run, model),
        meter: Meter::new(run, request.child.as_ref().map(|child| child.parent_meter.clone())),
        hooks: chain.hooks_of(&agent),
        cancellation: Cancellation::new(request.cancel),
        child: request.child,
        is_detailed: request.overrides.is_detailed,
        staging: Staging::new(&request.overrides),
        claim: Some(claim),
        lineage: None,
        was_halted: false,
        activity: Activity::Deciding,
        is_turn_open: false,
        outbox,
        agent,
        chain,
        api_keys,
        log,
        context,
        output,
    }))
}

fn call_options(thread: &ThreadId, run: &RunState, model: ProviderConfig) -> CallOptions {
    let mut options =
        CallOptions::new(thread, model).with_trace_id(&run.trace_id).with_params(run.settings().params.clone());
    if let Some(user) = &run.start.user_id {
        options = options.with_user_id(user);
    }
    if let Some(session) = &run.start.session_id {
        options = options.with_session_id(session);
    }
    options
}
