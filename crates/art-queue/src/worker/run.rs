//! Doing a whole run: beginning it, or continuing it from its journal.

use std::{sync::Arc, time::Duration};

use art_agent::{Agent, Run, RunError, RunResult};
use art_core::{
    CancelToken, Error, ErrorKind, Message, Result, ThreadId, TraceId, Usage,
    journal::{Decision, Entry, Journal, JournalExt, Record, RunStart, RunStatus},
};
use serde_json::{Value, json};

use super::{
    builder::Settings,
    cast::{Cast, refuse},
    outcome::{Outcome, Subject},
    task::text_field,
};
use crate::JobStatus;

/// How often to try again while the journal is away, or another process has the thread.
const TRY_AGAIN: Duration = Duration::from_millis(250);

/// A job's run. Its trace id is the job's id, which is how another worker knows it in the journal.
struct JobRun<'a> {
    settings: &'a Settings,
    journal: &'a Arc<dyn Journal>,
    payload: &'a Value,
    thread: ThreadId,
    trace_id: TraceId,
    message: &'a str,
    instructions: Option<&'a str>,
    cancel: &'a CancelToken,
}

pub(super) async fn work(
    settings: &Settings,
    journal: &Arc<dyn Journal>,
    job: &Subject<'_>,
    cancel: &CancelToken,
) -> Result<Outcome> {
    let payload = &job.envelope["payload"];
    let (Some(id), Some(thread)) = (job.id, job.envelope["thread_id"].as_str()) else {
        return Err(refuse("a whole run needs a `job_id` and a `thread_id`"));
    };
    let run = JobRun {
        settings,
        journal,
        payload,
        thread: thread.into(),
        trace_id: id.into(),
        message: text_field(payload, "goal_text")?.ok_or_else(|| refuse("a whole run needs a `goal_text`"))?,
        instructions: text_field(payload, "instructions")?,
        cancel,
    };
    loop {
        match run.attempt().await {
            Err(error) if is_passing(&error) => tokio::time::sleep(TRY_AGAIN).await,
            outcome => return outcome,
        }
    }
}

impl JobRun<'_> {
    async fn attempt(&self) -> Result<Outcome> {
        let Some(run) = self.prepare().await? else { return Ok(Outcome::canceled(false)) };
        let result = run.cancel_token(self.cancel.child()).await.unwrap_or_else(RunError::into_result);
        match &result.error {
            Some(error) if is_passing(error) || error.needs_upgrade() => Err(error.clone()),
            _ => Ok(outcome(result)),
        }
    }

    /// `None` if the job was canceled before its run began.
    async fn prepare(&self) -> Result<Option<Run>> {
        let records = self.journal.read_all(&self.thread).await?;
        let cast = |of_thread| Cast::of(self.settings, self.journal, self.payload, of_thread);
        match self.own_start(&records)? {
            Some(start) => {
                let cast = cast(start.name.as_deref())?;
                Ok(Some(cast.equip(self.resumption(&cast.agent).await?)))
            }
            None if self.cancel.is_cancelled() => Ok(None),
            None => {
                let cast = cast(last_agent(&records))?;
                let mut run = cast.agent.run(Message::user(self.message)).thread(&self.thread).trace_id(&self.trace_id);
                if let Some(instructions) = self.instructions {
                    run = run.guidance(instructions);
                }
                Ok(Some(cast.equip(run)))
            }
        }
    }

    /// How the job's run began, if it has.
    fn own_start<'r>(&self, records: &'r [Record]) -> Result<Option<&'r RunStart>> {
        let is_own = |record: &Record| record.trace_id.as_ref() == Some(&self.trace_id);
        let mut starts = records.iter().rev().filter_map(|record| match record.entry() {
            Entry::RunStarted(start) => Some((record, start)),
            _ => None,
        });
        match starts.next() {
            Some((last, start)) if is_own(last) => Ok(Some(start)),
            _ if starts.any(|(earlier, _)| is_own(earlier)) => {
                let message = format!("the run was interrupted, and another has begun on thread {} since", self.thread);
                Err(Error::new(ErrorKind::InvalidState, message))
            }
            _ => Ok(None),
        }
    }

    /// A canceled job's open waits are denied, so that its thread can be used again.
    async fn resumption(&self, agent: &Agent) -> Result<Run> {
        let mut run = agent.resume(&self.thread);
        if self.cancel.is_cancelled() {
            for open in self.journal.suspensions(&self.thread).await? {
                run = run.decision(open.id, Decision::deny().with_reason("The job was canceled."));
            }
        }
        Ok(run)
    }
}

/// The name of the agent that had the thread's last run.
fn last_agent(records: &[Record]) -> Option<&str> {
    records.iter().rev().find_map(|record| match record.entry() {
        Entry::RunStarted(start) | Entry::HandedOff(start) => Some(start.name.as_deref()),
        _ => None,
    })?
}

fn is_passing(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::ThreadBusy | ErrorKind::Conflict => true,
        kind => kind == ErrorKind::Storage && error.is_transient(),
    }
}

fn outcome(result: RunResult) -> Outcome {
    let mut outcome = match (&result.error, result.status) {
        (Some(error), _) => Outcome::failed(error),
        (None, RunStatus::Cancelled) => Outcome::canceled(true),
        (None, RunStatus::Suspended) => Outcome::new(JobStatus::Suspended, []),
        (None, RunStatus::Partial) if result.response.is_none() => {
            Outcome::failed(&Error::new(ErrorKind::EmptyReply, result.reason.clone().unwrap_or_default()))
        }
        (None, _) => Outcome::new(JobStatus::Ok, [("final_text", json!(result.response))]),
    };
    outcome.fields.insert("run".into(), json!(result));
    outcome.expires_at = result.suspensions.iter().filter_map(|wait| wait.expires_at).min();
    // A run reports all its tokens each time that it stops, so they are counted the last time.
    outcome.usage = if outcome.status == JobStatus::Suspended { Usage::default() } else { result.usage };
    outcome
}
