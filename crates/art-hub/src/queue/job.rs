//! One job, and what can be done to it.

use std::sync::Arc;

use art_core::{Usage, masking::rewrite_strings};
use art_queue::{JobState, JobSummary};
use askama::Template;
use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{client, is_open, without_keys};
use crate::{
    Hub,
    excerpt::{Excerpt, Extent},
    links::{self, Segment},
    redact,
    respond::{Failure, Format, Params, Reply, View, in_time},
    text::tokens,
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
    /// What a person can do about it.
    advice: Option<&'static str>,
    #[serde(skip)]
    outcome: Vec<Excerpt>,
    #[serde(skip)]
    raw: Vec<Excerpt>,
}

impl View for JobPage {
    const SECTION: &str = "Jobs";

    fn title(&self) -> String {
        format!("Job {}", self.id)
    }
}

/// Makes a job's excerpts, each linked to the page that has all of it.
struct Excerpts {
    extent: Extent,
    source: String,
}

impl Excerpts {
    fn of(&self, label: &str, value: &Value) -> Option<Excerpt> {
        let text = match value {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            other => format!("{other:#}"),
        };
        (!text.is_empty()).then(|| self.extent.excerpt(label, &text).linked_to(&self.source))
    }

    /// What was asked and what came of it.
    fn outcome(&self, summary: &JobSummary, job: &Value, result: &Value) -> Vec<Excerpt> {
        let goal = &job["payload"]["goal_text"];
        let goal_is_the_heading =
            goal.as_str().is_some_and(|goal| goal == super::name(summary) && !goal.contains('\n'));
        let tool = result["tool_name"].as_str().map(|name| format!("Calls {name}"));
        let parts = [
            self.of("Goal", goal).filter(|_| !goal_is_the_heading),
            self.of("Error", &result["error"]).or_else(|| self.of("Error", &json!(summary.error))),
            self.of("Answer", &result["final_text"]),
            tool.and_then(|label| self.of(&label, &result["tool_args"])),
            self.of("Sent to the model (llm_input)", &result["llm_input"]),
            self.of("The model's reply (llm_output)", &result["llm_output"]),
        ];
        parts.into_iter().flatten().collect()
    }
}

impl JobPage {
    fn usage(&self) -> String {
        let usage = self.result.get("usage").unwrap_or(&self.result["run"]["usage"]);
        Usage::deserialize(usage).as_ref().map(tokens).unwrap_or_default()
    }

    fn can_cancel(&self) -> bool {
        is_open(&self.summary) && !self.summary.cancel_requested
    }

    fn can_retry(&self) -> bool {
        self.job.is_object() && !is_open(&self.summary) && self.summary.retried_as.is_none()
    }

    fn is_in(&self, state: JobState) -> bool {
        self.summary.state == Some(state)
    }
}

#[derive(Deserialize)]
pub(crate) struct Detail {
    /// Whether to show the texts uncut.
    #[serde(default)]
    whole: bool,
    /// Whether to show them with what was only guessed to be a secret, too.
    #[serde(default)]
    reveal: bool,
}

pub(crate) async fn job(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path(Segment(id)): Path<Segment>,
    Params(Detail { whole, reveal }): Params<Detail>,
) -> Reply {
    let found = in_time(client(&hub)?.job(&id)).await?;
    let found = found.ok_or_else(|| Failure::not_found(format!("there is no job {id}; it may have expired")))?;
    let thread_url = thread_url(&hub, &found.summary).await;
    let summary = without_keys(found.summary);
    let extent = if whole || reveal { Extent::whole(reveal) } else { Extent::up_to(EXCERPT_CHARS) };
    let excerpts = Excerpts { extent, source: format!("{}?whole=true", links::job(&id)) };
    // Together, so that a secret of the job is also hidden where the result repeats it.
    let mut both = json!([found.job, found.result]);
    redact::fields(&mut both);
    let outcome = excerpts.outcome(&summary, &both[0], &both[1]);
    rewrite_strings(&mut both, &redact::text);
    let (job, result) = (both[0].take(), both[1].take());
    let raw =
        [excerpts.of("Job", &job), excerpts.of("Result", &result)].into_iter().flatten().map(Excerpt::folded).collect();
    format.show(JobPage { id, advice: super::advice(&summary), summary, job, result, thread_url, outcome, raw })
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
    // A person who has clicked twice has what they wanted.
    let was_canceled = async || {
        in_time(queue.job(&id)).await.map(|job| job.and_then(|job| job.summary.state) == Some(JobState::Canceled))
    };
    if was_open || format != Format::Json && was_canceled().await? {
        return format.done(&links::job(&id), json!({"id": id}));
    }
    Err(conflict(&id, "has ended, so it cannot be canceled").titled("The job was not canceled"))
}

pub(crate) async fn retry(State(hub): State<Arc<Hub>>, format: Format, Path(Segment(id)): Path<Segment>) -> Reply {
    let queue = client(&hub)?;
    if in_time(queue.job(&id)).await?.is_some_and(|job| is_open(&job.summary)) {
        return Err(conflict(&id, "has not ended, so a retry would run it twice").titled("The job was not retried"));
    }
    let new_id = in_time(queue.retry_once(&id)).await?;
    format.done(&links::job(&new_id), json!({"id": new_id, "retry_of": id}))
}

fn conflict(id: &str, why: &str) -> Failure {
    Failure::new(StatusCode::CONFLICT, format!("job {id} {why}")).back_to("the job", &links::job(id))
}
