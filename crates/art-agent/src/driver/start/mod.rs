//! Takes a thread, and begins or resumes its run.

mod abandon;
mod begin;
mod cast;
mod guidance;
mod handoff;
mod keyed;
mod keys;
mod resume;

use std::collections::VecDeque;

use std::time::Duration;

use art_core::{
    CallOptions, Error, ErrorKind, ProviderConfig, Result, Schema, ThreadId, ToolContext,
    journal::{Journal, ThreadClaim},
};

pub(super) use self::cast::Cast;
pub(crate) use self::{
    guidance::Templates,
    keys::{Keys, Remembered},
    resume::stored_schema,
};
use super::{Activity, Cancellation, Driver, Log, Meter, Staging};
use crate::{
    Agent, RunEvent, RunResult, Threads,
    request::{Opening, Request},
    spans,
    state::RunState,
    threads::deadlines,
};

const CLAIM_RETRY: Duration = Duration::from_millis(200);
const LONGEST_CLAIM_WAIT: Duration = Duration::from_secs(60);

/// Who has the run, and what it works with.
struct Taken {
    cast: Cast,
    agent: Agent,
    context: ToolContext,
    keys: Keys,
    /// With its key.
    model: ProviderConfig,
    output: Option<Schema>,
}

enum Opened {
    Run(Box<Log>, Box<Taken>),
    /// The result of the run that has the request's key.
    Earlier(Box<RunResult>),
}

pub(super) async fn open(request: Request) -> Result<Box<Driver>, Box<RunResult>> {
    let (thread, threads) = place_of(&request);
    let unstarted = |error| Box::new(RunResult::unstarted(thread.clone(), error));
    check(&thread, &request).map_err(unstarted)?;
    let claim = claim(&threads, &thread, request.child.is_some()).await.map_err(unstarted)?;
    let result = match take_over(threads, thread.clone(), &request).await {
        Ok(Opened::Run(log, taken)) => return driver(*log, *taken, request, claim).map_err(unstarted),
        Ok(Opened::Earlier(result)) => result,
        Err(error) => unstarted(error),
    };
    claim.release().await;
    Err(result)
}

/// A child's parent is claimed already, so whoever holds the child has died, and a store with leases has yet to notice.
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

fn place_of(Request { agent, opening, given, child, .. }: &Request) -> (ThreadId, Threads) {
    match (child, opening, &given.thread_id) {
        (Some(child), ..) => (child.thread.clone(), child.threads.clone()),
        (_, Opening::Resume(thread) | Opening::Compact(thread), _) | (_, _, Some(thread)) => {
            (thread.clone(), agent.threads().clone())
        }
        _ if let Some(key) = given.key() => (ThreadId::for_key(key, given.user_id.as_deref()), agent.threads().clone()),
        _ if agent.parts.has_own_journal => (ThreadId::generate(), agent.threads().clone()),
        // Nobody could ask for this thread again, so keeping it would only fill memory.
        _ => (ThreadId::generate(), agent.threads().passing()),
    }
}

fn check(thread: &ThreadId, request: &Request) -> Result<()> {
    if thread.as_str().trim().is_empty() {
        return Err(Error::new(ErrorKind::InvalidConfig, "a thread id cannot be empty"));
    }
    if request.given.key().is_some_and(|key| key.as_str().trim().is_empty()) {
        return Err(Error::new(ErrorKind::InvalidConfig, "a key cannot be empty"));
    }
    if let (Opening::Resume(_), Some(option)) = (&request.opening, request.given.first_for_new_runs()) {
        let message = format!("`{option}` goes with a new run; a resumed one keeps what it began with");
        return Err(Error::new(ErrorKind::InvalidConfig, message));
    }
    Ok(())
}

async fn take_over(threads: Threads, thread: ThreadId, request: &Request) -> Result<Opened> {
    let mut log = Log::load(threads, thread).await?;
    let past = &log.machine.thread.past;
    if request.given.needs_own_thread && past.is_used && past.owner != request.given.user_id {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", log.thread)));
    }
    if let Some(key) = request.given.key()
        && let Some(result) = keyed::earlier_result(&log, key).await?
    {
        return Ok(Opened::Earlier(Box::new(result)));
    }
    if log.machine.thread.run.is_none() && may_mean_last_run(request, &log) {
        log.load_again_whole().await?;
    }
    let last = log.machine.thread.run.as_ref();
    let parent = last.and_then(|run| run.start.parent.as_ref());
    if let (Some(parent), None) = (parent, &request.child)
        && last.is_some_and(|run| run.end.is_none() || !run.is_over() && matches!(request.opening, Opening::Resume(_)))
    {
        let message = format!("thread {} is a child's; resume its parent, thread {}", log.thread, parent.thread_id);
        return Err(Error::new(ErrorKind::InvalidState, message));
    }
    let has_begun = match request.given.key() {
        Some(key) => keyed::has_begun(&log, key)?,
        None => request.child.as_ref().is_some_and(|child| parent == Some(&child.parent)),
    };
    let watched = last.map(|run| deadlines::ids(&run.waits)).unwrap_or_default();
    let taken = match &request.opening {
        Opening::Message(question) if !has_begun => begin::begin(&mut log, request, Some(question.clone())).await?,
        Opening::Compact(_) if !has_begun => Box::pin(begin::begin(&mut log, request, None)).await?,
        _ => Box::pin(resume::resume(&mut log, request)).await?,
    };
    if request.child.is_none() {
        deadlines::stop_watching(&watched);
    }
    Ok(Opened::Run(Box::new(log), Box::new(taken)))
}

fn may_mean_last_run(request: &Request, log: &Log) -> bool {
    let is_known_key = request.given.key().is_some_and(|key| log.machine.thread.past.may_have_used(key));
    log.machine.snapshot_at > 0
        && (is_known_key || matches!(request.opening, Opening::Resume(_)) || request.child.is_some())
}

fn driver(log: Log, taken: Taken, request: Request, claim: ThreadClaim) -> Result<Box<Driver>> {
    let Taken { cast, agent, context, keys, model, output } = taken;
    let run = log.run()?;
    if let Some(child) = &request.child {
        child.parent_meter.add(run.spent.counts.since(child.reported));
    }
    let mut outbox =
        VecDeque::from([RunEvent::Started { thread_id: log.thread.clone(), trace_id: run.trace_id.clone() }]);
    if request.given.is_detailed {
        outbox.push_back(RunEvent::Position(log.machine.thread.next_seq));
    }
    Ok(Box::new(Driver {
        span: spans::run(&log.thread, run, &model),
        options: call_options(&log.thread, run, model),
        meter: Meter::new(run, request.child.as_ref().map(|child| child.parent_meter.clone())),
        hooks: cast.hooks_of(&agent),
        cancellation: Cancellation::new(request.cancel),
        child: request.child,
        is_detailed: request.given.is_detailed,
        staging: Staging::new(&request.given),
        claim: Some(claim),
        lineage: None,
        was_halted: false,
        activity: Activity::Deciding,
        is_turn_open: false,
        outbox,
        agent,
        cast,
        keys,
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
