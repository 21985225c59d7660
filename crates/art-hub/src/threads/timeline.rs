//! One thread: its steps, its todo list, and what it waits for.

use std::{sync::Arc, time::Duration};

use art_core::journal::{Entry, Plan, ThreadStatus, ThreadSummary, Timestamp};
use askama::Template;
use axum::extract::{Path, Query, State};
use serde::Serialize;

use super::{
    Thread, bars,
    decision::{Question, resume_command},
    step::{RUNNING, Step, WAITING, millis_between},
    steps,
};
use crate::{
    Hub,
    links::Segment,
    paging::{Paged, Pager},
    redact,
    respond::{Failure, Format, Reply, View},
    text::gist,
};

const PAGE_RECORDS: u64 = 200;
/// Read on both sides of a page, so that a step that crosses its edge is shown whole.
const MARGIN_RECORDS: u64 = 20;
const MAX_TODO_ITEMS: usize = 100;
const QUIET_AFTER: Duration = Duration::from_secs(120);

#[derive(Template, Serialize)]
#[template(path = "timeline.html")]
struct Timeline {
    journal: String,
    thread: ThreadSummary,
    /// The first of `suspensions`.
    suspension: Option<Question>,
    suspensions: Vec<Question>,
    /// Whether the last word is a decision that no process has acted on.
    awaits_resume: bool,
    plan: Option<Plan>,
    steps: Vec<Step>,
    page: Pager,
    #[serde(skip)]
    url: String,
    /// How to continue the thread, unless a worker does.
    #[serde(skip)]
    resume: Option<String>,
}

impl View for Timeline {
    const SECTION: &str = "Threads";

    fn title(&self) -> String {
        super::name(&self.thread).to_owned()
    }
}

impl Timeline {
    /// A journal cannot tell a slow run from a killed one.
    fn is_quiet(&self) -> bool {
        self.thread.status == ThreadStatus::Running && Timestamp::now().since(self.thread.updated_at) > QUIET_AFTER
    }
}

pub(crate) async fn timeline(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id)): Path<(Segment, Segment)>,
    Query(Paged { from }): Query<Paged>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let summary = &thread.summary;
    let page = Pager::counted(from.unwrap_or(u64::MAX), PAGE_RECORDS, summary.records);
    let first = page.from.saturating_sub(MARGIN_RECORDS);
    let records = thread.read(first, page.end() - first + MARGIN_RECORDS).await?;
    let last = records.last().filter(|last| last.seq + 1 == summary.records);
    let mut steps = steps::of(&records, &thread.url);
    steps.retain(|step| (page.from..page.end()).contains(&step.seq));
    steps.iter_mut().for_each(|step| settle(step, summary, last.is_some()));
    bars::draw(&mut steps);
    let suspensions = Question::open_in(&thread).await?;
    format.show(Timeline {
        suspension: suspensions.first().cloned(),
        suspensions,
        awaits_resume: summary.parent.is_none() && last.is_some_and(|last| matches!(last.entry(), Entry::Resolved(_))),
        plan: plan(&thread).await?,
        resume: hub.queue_of(&thread.journal_name).is_none().then(|| resume_command(&summary.id)),
        steps,
        page,
        journal: thread.journal_name,
        thread: thread.summary,
        url: thread.url,
    })
}

/// Says what became of a step whose end was not read.
fn settle(step: &mut Step, thread: &ThreadSummary, read_to_the_end: bool) {
    if !step.is(RUNNING) && !step.is(WAITING) {
        return;
    }
    if !read_to_the_end {
        step.state = Some("continues".into());
    } else if thread.status == ThreadStatus::Running {
        step.duration_ms = Some(millis_between(step.at, Timestamp::now()));
    }
}

/// The last plan as it stands now, from its record and one more for each item that has changed.
async fn plan(thread: &Thread<'_>) -> Result<Option<Plan>, Failure> {
    let Some(planned) = thread.follow(thread.summary.last_plan).await? else { return Ok(None) };
    let mut plan = Plan::default();
    plan.apply(&planned);
    plan.items.truncate(MAX_TODO_ITEMS);
    for index in 0..plan.items.len() {
        let last_change = thread.summary.item_changes.get(&plan.items[index].id).copied();
        let Some(record) = thread.follow(last_change).await? else { continue };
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
