//! Doing a whole run: beginning it, or continuing it from its journal.

use std::{sync::Arc, time::Duration};

use art_agent::{Agent, AgentKind, Run, RunError, RunResult, RunSettings};
use art_core::{
    CancelToken, Error, ErrorKind, Message, ProviderConfig, Result, ThreadId, ToolContext, TraceId, Usage,
    journal::{Decision, Entry, Journal, JournalExt, Record, RunStatus},
};
use serde_json::{Value, json};

use super::{
    builder::Settings,
    outcome::{Outcome, Subject},
    task::text_field,
};
use crate::JobStatus;

/// How often to try again while the journal is away, or another process has the thread.
const TRY_AGAIN: Duration = Duration::from_millis(250);

/// A job's run. Its trace id is the job's id, which is how another worker knows it in the journal.
struct JobRun<'a> {
    agent: Agent,
    journal: &'a dyn Journal,
    model: ProviderConfig,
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
    let model = settings.models.choose(&payload["llm"])?;
    let of_run = run_settings((settings.run)(&model), payload)?;
    let mut agent = Agent::builder(settings.engine.clone(), model.clone())
        .journal(journal.clone())
        .trace_content(settings.traces_content)
        .settings(|_| of_run)
        .tool_context(tool_policy(settings, &payload["tools_available"])?);
    if let Some(tools) = &settings.tools {
        agent = agent.tools(tools.clone());
    }
    let run = JobRun {
        agent: agent.build(),
        journal: &**journal,
        model,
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
        let records = self.journal.read_all(&self.thread).await?;
        let Some(run) = self.prepare(&records)? else { return Ok(Outcome::canceled(false)) };
        drop(records);
        let result = run.model(self.model.clone()).cancel_token(self.cancel.child()).await;
        let result = result.unwrap_or_else(RunError::into_result);
        match &result.error {
            Some(error) if is_passing(error) => Err(error.clone()),
            _ => Ok(outcome(result)),
        }
    }

    /// `None` if the job was canceled before its run began.
    fn prepare(&self, records: &[Record]) -> Result<Option<Run>> {
        let mut starts = records.iter().rev().filter(|record| matches!(record.entry(), Entry::RunStarted(_)));
        match starts.position(|start| start.trace_id.as_ref() == Some(&self.trace_id)) {
            Some(0) => Ok(Some(self.resumption(records))),
            Some(_) => {
                let message = format!("the run was interrupted, and another has begun on thread {} since", self.thread);
                Err(Error::new(ErrorKind::InvalidState, message))
            }
            None if self.cancel.is_cancelled() => Ok(None),
            None => {
                let run = self.agent.run(Message::user(self.message)).thread(&self.thread).trace_id(&self.trace_id);
                Ok(Some(self.instructions.into_iter().fold(run, Run::guidance)))
            }
        }
    }

    /// A canceled job's open suspension is denied, so that its thread can be used again.
    fn resumption(&self, records: &[Record]) -> Run {
        let run = self.agent.resume(&self.thread);
        let is_wait = |entry: &&Entry| matches!(entry, Entry::Suspended(_) | Entry::Resolved(_));
        match records.iter().map(Record::entry).rfind(is_wait) {
            Some(Entry::Suspended(open)) if self.cancel.is_cancelled() => {
                run.decision(&open.id, Decision::deny().with_reason("The job was canceled."))
            }
            _ => run,
        }
    }
}

fn is_passing(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::ThreadBusy | ErrorKind::Conflict => true,
        kind => kind == ErrorKind::Storage && error.is_transient(),
    }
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

fn tool_policy(settings: &Settings, wanted: &Value) -> Result<ToolContext> {
    let policy = settings.tool_policy.clone();
    if wanted.is_null() {
        return Ok(policy);
    }
    let names: Option<Vec<_>> = wanted.as_array().and_then(|names| names.iter().map(Value::as_str).collect());
    let names = names.ok_or_else(|| refuse("`tools_available` must be a list of strings"))?;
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
    outcome.expires_at = result.suspension.and_then(|suspension| suspension.expires_at);
    // A run reports all its tokens each time that it stops, so they are counted the last time.
    outcome.usage = if outcome.status == JobStatus::Suspended { Usage::default() } else { result.usage };
    outcome
}

fn refuse(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, why)
}
