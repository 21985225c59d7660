//! Printing jobs, results and events.

use std::pin::pin;

use art_agent::{RunResult, RunStatus};
use art_core::journal::{Entry, Journal};
use art_queue::{Client, JobResult, JobState, JobStatus};
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal::{self, gist},
};

pub(super) async fn list(
    queue: &Client,
    state: Option<JobState>,
    offset: usize,
    limit: usize,
    global: &Global,
) -> Result<Exit, Failure> {
    let mut jobs = Vec::new();
    for state in JobState::ALL.iter().filter(|known| state.is_none_or(|wanted| wanted == **known)) {
        jobs.extend(queue.jobs(*state, offset, limit).await?.jobs);
    }
    if global.json {
        return terminal::print_json(&json!({"jobs": jobs, "depths": queue.depths().await?})).map(|()| Exit::Success);
    }
    if jobs.is_empty() {
        terminal::note("No jobs. `art jobs submit` queues one.");
    }
    let ids: Vec<_> = jobs.iter().map(|job| job.id.as_deref().unwrap_or("(no id)")).collect();
    let width = ids.iter().map(|id| id.chars().count()).max().unwrap_or(0).min(40);
    for (id, job) in ids.iter().zip(&jobs) {
        let about = job.error.as_deref().or(job.goal.as_deref()).unwrap_or_default();
        let state = job.state.map(JobState::as_str).unwrap_or_default();
        terminal::print_line(&format!("{id:width$}  {state:9}  {}", gist(about, 70)))?;
    }
    Ok(Exit::Success)
}

pub(super) fn result(id: &str, result: &JobResult, global: &Global) -> Result<Exit, Failure> {
    let run: Option<RunResult> = result.rest.get("run").and_then(|run| serde_json::from_value(run.clone()).ok());
    let exit = match result.status {
        JobStatus::Ok => run.as_ref().map_or(RunStatus::Success, |run| run.status).into(),
        JobStatus::Suspended => Exit::Suspended,
        JobStatus::Canceled => Exit::StoppedEarly,
        _ => Exit::Failure,
    };
    if global.json {
        return terminal::print_json(result).map(|()| exit);
    }
    if let Some(text) = &result.final_text {
        terminal::print_line(text)?;
    }
    if let Some(tool) = &result.tool_name {
        terminal::print_line(&format!("{tool} {}", json!(result.tool_args)))?;
    }
    if let Some(error) = &result.error {
        terminal::error(error);
    }
    if result.status == JobStatus::Canceled {
        terminal::note("The job was canceled.");
    } else if let Some(RunResult { suspension: Some(first), suspensions, .. }) = &run {
        // A worker of the first release gives no list.
        let open = if suspensions.is_empty() { std::slice::from_ref(first) } else { suspensions };
        terminal::list_waits(open, terminal::Waiter::Job(id));
    } else if let Some(reason) = run.and_then(|run| run.reason) {
        terminal::warn(&reason);
    }
    Ok(exit)
}

/// Shows the events on standard error until the job has a result.
pub(super) async fn follow(queue: &Client, journal: &dyn Journal, id: &str, job: Value) -> Result<(), Failure> {
    let earlier_tries = job["continues"].as_array().map(Vec::as_slice).unwrap_or_default();
    let is_own = |run: &str| run == id || earlier_tries.iter().any(|earlier| earlier == run);
    let mut records = pin!(queue.follow(journal, id, 0));
    while let Some(record) = records.try_next().await? {
        // A thread may hold the runs of other jobs too.
        if record.trace_id.as_ref().is_some_and(|trace| !is_own(trace.as_str())) {
            continue;
        }
        if let Some(line) = describe(record.entry()) {
            terminal::note(&gist(&line, 160));
        }
    }
    Ok(())
}

fn describe(entry: &Entry) -> Option<String> {
    Some(match entry {
        Entry::RunStarted(start) => {
            format!("started: {} on {}", start.name.as_ref().unwrap_or(&start.agent), start.model)
        }
        Entry::HandedOff(start) => format!("handed off: {} on {}", start.name.as_ref()?, start.model),
        Entry::StepStarted(start) => format!("{} works on thread {}", start.step.name, start.child.as_ref()?),
        Entry::RunResumed => "resumed".into(),
        Entry::ModelReplied(reply) => {
            let calls = reply.message.tool_calls().map(|call| format!(" {} {}", call.name(), call.arguments()));
            format!("model: {}{}", reply.message.text(), calls.collect::<String>())
        }
        Entry::ModelFailed(_) => "model: the call failed".into(),
        Entry::Notice(notice) => format!("notice: {}", notice.message),
        Entry::ToolFinished(end) => format!("{}: {}", end.call.name(), end.output.render()),
        Entry::Planned(plan) => format!("plan: {}", plan.title),
        Entry::Suspended(open) => format!("suspended: {}", terminal::request_of(open).reason),
        Entry::Resolved(end) => if end.decision.approved { "approved" } else { "denied" }.into(),
        Entry::RunEnded(end) => format!("ended: {}", end.status),
        _ => return None,
    })
}
