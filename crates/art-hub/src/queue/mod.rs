//! The pages that read the queue.

mod job;
mod jobs;
mod workers;

use art_core::{Error, ErrorKind, Result};
use art_queue::{Client, JobState, JobSummary};
use askama::Template;
pub(crate) use job::{cancel, job, retry};
pub(crate) use jobs::jobs;
pub(crate) use workers::workers;

use crate::{
    Hub, redact,
    respond::{self, Format, Reply, View},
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
    match view {
        Ok(view) => format.show(view),
        Err(error) if format == Format::Json => Err(error.into()),
        Err(error) => {
            let why = redact::text(error.message());
            let body = NoQueue { section: V::SECTION, is_configured: hub.queue.is_some(), why };
            Ok(respond::page(V::SECTION, V::SECTION, body.is_configured, &body))
        }
    }
}

fn without_keys(mut job: JobSummary) -> JobSummary {
    for text in [&mut job.goal, &mut job.error, &mut job.model].into_iter().flatten() {
        *text = redact::text(text);
    }
    job
}

/// What a job is called. Redis forgets its goal before its id.
fn name(job: &JobSummary) -> &str {
    let goal = job.goal.as_deref().filter(|goal| !goal.trim().is_empty());
    goal.or(job.id.as_deref()).unwrap_or("A job that cannot be read")
}

fn state_word(job: &JobSummary) -> &'static str {
    if job.cancel_requested { "canceling" } else { job.state.map_or("expired", JobState::as_str) }
}

fn is_open(job: &JobSummary) -> bool {
    matches!(job.state, Some(JobState::Queued | JobState::Running | JobState::Suspended))
}
