//! Everything that waits for a person, in every journal.

use std::sync::Arc;

use art_core::{
    Result,
    journal::{Journal, JournalExt, RunStatus, ThreadFilter, ThreadQuery, ThreadStatus, ThreadSummary},
};
use art_queue::Client;
use askama::Template;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::{
    Standing,
    question::{Question, is_for_a_person},
    standing::resume_command,
};
use crate::{
    Hub, redact,
    respond::{Format, Params, Reply, View, in_time},
};

const PAGE_THREADS: usize = 20;
/// Runs that wait for a time or a signal are suspended too, and are passed over.
const MOST_SCANNED: usize = 200;
/// So are children. They cost no read of their own, and one team can have a thousand.
const MOST_PASSED_CHILDREN: usize = 5_000;

#[derive(Deserialize)]
pub(crate) struct WaitingQuery {
    journal: Option<String>,
    #[serde(default)]
    from: u32,
}

#[derive(Template, Serialize)]
#[template(path = "waiting.html")]
struct WaitingPage {
    journals: Vec<Waits>,
}

/// What waits in one journal.
#[derive(Default, Serialize)]
struct Waits {
    journal: String,
    threads: Vec<WaitingThread>,
    /// The `?from=` at which this journal's list goes on.
    next: Option<usize>,
    /// Why the journal could not be read.
    error: Option<String>,
}

#[derive(Serialize)]
struct WaitingThread {
    thread: Standing,
    suspensions: Vec<Question>,
    /// How to continue the thread, unless a worker does.
    #[serde(skip)]
    resume: Option<String>,
}

impl View for WaitingPage {
    const SECTION: &str = "Waiting";

    fn title(&self) -> String {
        "Waiting".into()
    }
}

impl WaitingPage {
    fn is_empty(&self) -> bool {
        self.journals.iter().all(|waits| waits.threads.is_empty() && waits.next.is_none())
    }
}

impl Waits {
    async fn read(&mut self, journal: &dyn Journal, queue: Option<&Client>, from: usize) -> Result<()> {
        let having = |status| ThreadFilter::default().with_status(status);
        // One branch of a team can wait while the others work.
        if from == 0 {
            let query = ThreadQuery::page(0, MOST_SCANNED);
            for thread in journal.select(&having(ThreadStatus::Running), &query).await? {
                self.add(journal, queue, thread).await?;
            }
        }
        let suspended = having(ThreadStatus::Stopped(RunStatus::Suspended));
        let mut offset = from;
        let mut children = 0;
        loop {
            // Batches grow with the children that were met, so that a large team takes few reads.
            let batch = PAGE_THREADS + 1 + children;
            let threads = journal.select(&suspended, &ThreadQuery::page(offset, batch)).await?;
            let is_last = threads.len() < batch;
            for thread in threads {
                let is_full = offset > from && self.threads.len() >= PAGE_THREADS;
                if is_full || offset - from - children == MOST_SCANNED || children == MOST_PASSED_CHILDREN {
                    self.next = Some(offset);
                    return Ok(());
                }
                children += usize::from(thread.parent.is_some());
                self.add(journal, queue, thread).await?;
                offset += 1;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    async fn add(&mut self, journal: &dyn Journal, queue: Option<&Client>, mut thread: ThreadSummary) -> Result<()> {
        let is_listed = self.threads.iter().any(|listed| listed.thread.id == thread.id);
        if thread.parent.is_some() || thread.open_suspension.is_none() || is_listed {
            return Ok(());
        }
        thread.status = journal.status(&thread).await?;
        let thread = Standing::of(journal, queue, thread).await?;
        let mut suspensions = Question::open_in(journal, &thread).await?;
        suspensions.retain(|question| is_for_a_person(question.kind));
        if !suspensions.is_empty() {
            let resume = queue.is_none().then(|| resume_command(&thread.id, ""));
            self.threads.push(WaitingThread { thread, suspensions, resume });
        }
        Ok(())
    }
}

pub(crate) async fn waiting(State(hub): State<Arc<Hub>>, format: Format, Params(query): Params<WaitingQuery>) -> Reply {
    let mut journals = Vec::new();
    for (name, journal) in hub.journals_named(query.journal.as_deref())? {
        let mut waits = Waits { journal: name.to_owned(), ..Waits::default() };
        let outcome = in_time(waits.read(journal, hub.queue_of(name), query.from as usize)).await;
        waits.error = outcome.err().map(|error| redact::text(error.message()));
        journals.push(waits);
    }
    format.show(WaitingPage { journals })
}
