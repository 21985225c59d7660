//! One job, and what can be done to it.

use std::sync::Arc;

use art_queue::{JobState, JobSummary};
use askama::Template;
use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{client, is_open, without_keys};
use crate::{
    Hub,
    links::{self, Segment},
    redact,
    respond::{Failure, Format, Reply, View, in_time},
    text::Excerpt,
};

const EXCERPT_CHARS: usize = 100_000;

#[derive(Template, Serialize)]
#[template(path = "job.html")]
struct JobPage {
    id: String,
    summary: JobSummary,
    job: Value,
    result: Value,
    /// The page of a whole run's thread.
    thread_url: Option<String>,
}

impl View for JobPage {
    const SECTION: &str = "Jobs";

    fn title(&self) -> String {
        format!("Job {}", self.id)
    }
}

impl JobPage {
    fn excerpt(&self, label: &str, value: &Value) -> Option<Excerpt> {
        let text = match value {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            other => format!("{other:#}"),
        };
        let source = format!("/api{}", links::job(&self.id));
        (!text.is_empty()).then(|| Excerpt::new(label, &text, EXCERPT_CHARS).linked_to(&source))
    }

    /// What was asked and what came of it.
    fn outcome(&self) -> Vec<Excerpt> {
        let (result, logged_error) = (&self.result, json!(self.summary.error));
        let goal = &self.job["payload"]["goal_text"];
        let goal_is_the_heading =
            goal.as_str().is_some_and(|goal| goal == super::name(&self.summary) && !goal.contains('\n'));
        let tool = result["tool_name"].as_str().map(|name| format!("Calls {name}"));
        let parts = [
            self.excerpt("Goal", goal).filter(|_| !goal_is_the_heading),
            self.excerpt("Error", &result["error"]).or_else(|| self.excerpt("Error", &logged_error)),
            self.excerpt("Answer", &result["final_text"]),
            tool.and_then(|label| self.excerpt(&label, &result["tool_args"])),
            self.excerpt("Sent to the model (llm_input)", &result["llm_input"]),
            self.excerpt("The model's reply (llm_output)", &result["llm_output"]),
        ];
        parts.into_iter().flatten().collect()
    }

    fn raw(&self) -> Vec<Excerpt> {
        let parts = [self.excerpt("Job", &self.job), self.excerpt("Result", &self.result)];
        parts.into_iter().flatten().map(Excerpt::folded).collect()
    }

    fn can_retry(&self) -> bool {
        self.job.is_object() && !is_open(&self.summary)
    }

    fn is_in(&self, state: JobState) -> bool {
        self.summary.state == Some(state)
    }
}

pub(crate) async fn job(State(hub): State<Arc<Hub>>, format: Format, Path(Segment(id)): Path<Segment>) -> Reply {
    let found = in_time(client(&hub)?.job(&id)).await?;
    let found = found.ok_or_else(|| Failure::not_found(format!("there is no job {id}; it may have expired")))?;
    // Together, so that a secret of the job is also hidden where the result repeats it.
    let mut both = redact::json(json!([found.job, found.result]));
    let thread_url = thread_url(&hub, &found.summary).await;
    let summary = without_keys(found.summary);
    format.show(JobPage { id, summary, job: both[0].take(), result: both[1].take(), thread_url })
}

/// A run has no thread until a worker starts it, and none once that has expired.
async fn thread_url(hub: &Hub, job: &JobSummary) -> Option<String> {
    let (name, thread) = hub.queue_journal.as_ref().zip(job.thread_id.as_ref())?;
    let found = in_time(hub.journal(name).ok()?.summary(thread)).await.ok()??;
    Some(links::thread(name, &found.id))
}

pub(crate) async fn cancel(State(hub): State<Arc<Hub>>, format: Format, Path(Segment(id)): Path<Segment>) -> Reply {
    let queue = client(&hub)?;
    let was_open = match hub.journals.iter().find(|(name, _)| hub.queue_journal.as_ref() == Some(name)) {
        Some((_, journal)) => in_time(queue.cancel_in(journal.clone(), &id)).await?,
        None => in_time(queue.cancel(&id)).await?,
    };
    if !was_open {
        return Err(Failure::new(StatusCode::CONFLICT, format!("job {id} has ended, so it cannot be canceled")));
    }
    format.done(&links::job(&id), json!({"id": id}))
}

pub(crate) async fn retry(State(hub): State<Arc<Hub>>, format: Format, Path(Segment(id)): Path<Segment>) -> Reply {
    let queue = client(&hub)?;
    if in_time(queue.job(&id)).await?.is_some_and(|job| is_open(&job.summary)) {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            format!("job {id} has not ended, so a retry would run it twice"),
        ));
    }
    let new_id = in_time(queue.retry(&id)).await?;
    format.done(&links::job(&new_id), json!({"id": new_id, "retry_of": id}))
}
