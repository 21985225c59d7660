//! One thread: its steps, its todo list, and what it waits for.

use std::sync::Arc;

use art_core::{
    ThreadId,
    journal::{Entry, Plan, Record, ThreadStatus, Timestamp},
};
use askama::Template;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};

use super::{
    Standing, Thread, bars,
    parts::Excerpts,
    question::Question,
    standing::{CANCELLED, DECIDED, resume_command, shell_word},
    step::{RUNNING, Step, WAITING, millis_between},
    steps,
};
use crate::{
    Hub,
    excerpt::{Extent, gist},
    links::Segment,
    paging::Pager,
    redact,
    respond::{Failure, Format, Params, Reply, View, in_time},
};

const PAGE_RECORDS: u64 = 200;
/// Read on both sides of a page, so that a step that crosses its edge is shown whole.
const MARGIN_RECORDS: u64 = 20;
const MAX_TODO_ITEMS: usize = 100;
const EXTENT: Extent = Extent::up_to(8_000);

#[derive(Deserialize)]
pub(crate) struct TimelineQuery {
    from: Option<u64>,
    /// Whether the rows go into the page of the thread's parent.
    #[serde(default)]
    inline: bool,
}

#[derive(Template, Serialize)]
#[template(path = "timeline.html")]
struct Timeline {
    journal: String,
    thread: Standing,
    /// The first of `suspensions`.
    suspension: Option<Question>,
    suspensions: Vec<Question>,
    /// Whether the last word is a decision that no process has acted on.
    awaits_resume: bool,
    /// The job of its last run.
    job: Option<String>,
    /// The thread that it is a copy of, if nothing has happened in it since.
    forked_from: Option<ThreadId>,
    plan: Option<Plan>,
    steps: Vec<Step>,
    page: Pager,
    #[serde(skip)]
    url: String,
    /// How to continue the thread, unless a worker does.
    #[serde(skip)]
    resume: Option<String>,
    /// Keeps the ids of its rows apart from those of its parent's.
    #[serde(skip)]
    id_prefix: String,
}

impl View for Timeline {
    const SECTION: &str = "Threads";

    fn title(&self) -> String {
        self.thread.name().to_owned()
    }
}

impl Timeline {
    fn command_to_ask(&self) -> String {
        let program = if self.resume.is_some() { "art run" } else { "art jobs submit" };
        format!("{program} --thread={} \"…\"", shell_word(&self.thread.id))
    }
}

pub(crate) async fn timeline(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id)): Path<(Segment, Segment)>,
    Params(TimelineQuery { from, inline }): Params<TimelineQuery>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let summary = &thread.summary;
    let page = Pager::growing(from, PAGE_RECORDS, summary.records);
    let first = page.from.saturating_sub(MARGIN_RECORDS);
    let records = thread.read(first, page.end() - first + MARGIN_RECORDS).await?;
    let last = records.last().filter(|last| last.seq + 1 == summary.records);
    let mut steps = steps::of(&records, Excerpts { thread_url: &thread.url, extent: EXTENT });
    steps.retain(|step| (page.from..page.end()).contains(&step.seq));
    steps.iter_mut().for_each(|step| settle(step, summary, last.is_some()));
    bars::draw(&mut steps);
    steps::nest(&mut steps);
    let suspensions = in_time(Question::open_in(thread.journal, summary)).await?;
    let forked_from = last.and_then(original_of);
    let job = match thread.queue.filter(|_| forked_from.is_none()) {
        Some(queue) => in_time(queue.job_of(thread.journal, summary)).await?.map(|job| job.id),
        None => None,
    };
    format.show(Timeline {
        suspension: suspensions.first().cloned(),
        suspensions,
        awaits_resume: summary.parent.is_none() && summary.state == DECIDED,
        job,
        forked_from,
        plan: plan(&thread).await?,
        resume: thread.queue.is_none().then(|| resume_command(&summary.id, "")),
        id_prefix: if inline { format!("{}-", crate::links::encoded(summary.id.as_str())) } else { String::new() },
        steps,
        page,
        journal: thread.journal_name,
        thread: thread.summary,
        url: thread.url,
    })
}

fn original_of(record: &Record) -> Option<ThreadId> {
    if let Entry::Forked(fork) = record.entry() { Some(fork.from.clone()) } else { None }
}

/// Says what became of a step whose end was not read.
fn settle(step: &mut Step, thread: &Standing, read_to_the_end: bool) {
    if !step.is(RUNNING) && !step.is(WAITING) {
        return;
    }
    if !read_to_the_end {
        step.state = Some("continues".into());
    } else if thread.state == CANCELLED {
        step.state = Some(CANCELLED.into());
    } else if thread.status == ThreadStatus::Running {
        step.duration_ms = Some(millis_between(step.at, Timestamp::now()));
    } else if step.is(RUNNING) {
        step.state = Some(if thread.is_suspended() { WAITING } else { "interrupted" }.into());
    }
}

/// The last plan as it stands now, from its record and one more for each item that has changed.
async fn plan(thread: &Thread<'_>) -> Result<Option<Plan>, Failure> {
    let Some(planned) = thread.record_at(thread.summary.last_plan).await? else { return Ok(None) };
    let mut plan = Plan::default();
    plan.apply(&planned);
    plan.items.truncate(MAX_TODO_ITEMS);
    for index in 0..plan.items.len() {
        let last_change = thread.summary.item_changes.get(&plan.items[index].id).copied();
        let Some(record) = thread.record_at(last_change).await? else { continue };
        // A change from before the plan was revised counts only if the revision kept its status.
        let was_kept =
            matches!(record.entry(), Entry::ItemChanged(change) if change.status == plan.items[index].status);
        if record.seq > planned.seq || was_kept {
            plan.apply(&record);
        }
    }
    for text in [&mut plan.title, &mut plan.intent, &mut plan.approach] {
        *text = redact::text(text);
    }
    for item in &mut plan.items {
        item.description = redact::text(&item.description);
        item.expected_outcome = item.expected_outcome.as_deref().map(redact::text);
        item.result = item.result.as_deref().map(gist);
    }
    Ok(Some(plan))
}
