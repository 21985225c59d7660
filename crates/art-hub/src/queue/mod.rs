//! The pages that read the queue.

mod job;
mod jobs;
mod workers;

use art_core::{Error, ErrorKind, Result, journal::RunStatus};
use art_queue::{Client, JobState, JobSummary};
use askama::Template;
pub(crate) use job::{cancel, job, retry};
pub(crate) use jobs::jobs;
pub(crate) use workers::workers;

use crate::{
    Hub,
    excerpt::in_order,
    redact,
    respond::{Format, Frame, Reply, View},
};

fn client(hub: &Hub) -> Result<&Client> {
    hub.queue.as_ref().ok_or_else(|| Error::new(ErrorKind::Unsupported, "this hub was started without Redis"))
}

#[derive(Template)]
#[template(path = "no_queue.html")]
struct NoQueue {
    section: &'static str,
    is_configured: bool,
    why: String,
}

/// Shows a list, or says why there is none.
fn show_or_explain<V: View>(hub: &Hub, format: Format, view: Result<V>) -> Reply {
    match (view, format) {
        (Ok(view), _) => format.show(view),
        (Err(error), Format::Json) => Err(error.into()),
        (Err(error), Format::Html { can_sign_out }) => {
            let why = redact::text(error.message());
            let body = NoQueue { section: V::SECTION, is_configured: hub.queue.is_some(), why };
            Ok(Frame { title: V::SECTION, section: V::SECTION, is_live: body.is_configured, can_sign_out }
                .around(&body))
        }
    }
}

fn without_keys(mut job: JobSummary) -> JobSummary {
    for text in [&mut job.goal, &mut job.error, &mut job.model].into_iter().flatten() {
        *text = in_order(&redact::text(text));
    }
    job
}

/// What a job is called. Redis forgets its goal before its id.
fn name(job: &JobSummary) -> &str {
    let goal = job.goal.as_deref().filter(|goal| !goal.trim().is_empty());
    goal.or(job.id.as_deref()).unwrap_or("A job that cannot be read")
}

fn state_word(job: &JobSummary) -> String {
    match (job.state, job.run_status) {
        _ if job.cancel_requested => "canceling".into(),
        _ if job.is_stalled => "stalled".into(),
        (Some(JobState::Completed), Some(status)) if status != RunStatus::Success => status.to_string(),
        (state, _) => state.map_or("expired", JobState::as_str).into(),
    }
}

/// What to do about a job that is not what its state suggests.
fn advice(job: &JobSummary) -> Option<&'static str> {
    Some(match job.run_status.filter(|_| job.state == Some(JobState::Completed)) {
        _ if job.is_stalled => "Its worker is dead. Start a worker, which puts the job back on the queue.",
        Some(RunStatus::IterationLimit) => "The run used up its turns. Submit it with a higher max_iterations.",
        Some(RunStatus::BudgetExceeded) => "The run reached its budget. Raise that on the workers, and retry.",
        Some(RunStatus::Partial) => "The answer is incomplete. The trace says why.",
        _ => return None,
    })
}

fn is_open(job: &JobSummary) -> bool {
    matches!(job.state, Some(JobState::Queued | JobState::Running | JobState::Suspended))
}
