//! The pages that read a journal.

mod bars;
mod decision;
mod list;
mod parts;
mod prompt;
mod record;
mod step;
mod steps;
mod timeline;

use art_core::{
    ThreadId,
    journal::{Journal, Record, ThreadSummary},
};
pub(crate) use decision::decide;
pub(crate) use list::list;
pub(crate) use prompt::prompt;
pub(crate) use record::record;
pub(crate) use timeline::timeline;

use crate::{
    Hub, links,
    links::Segment,
    redact,
    respond::{Failure, in_time},
};

/// The thread that an address names.
struct Thread<'a> {
    journal: &'a dyn Journal,
    journal_name: String,
    summary: ThreadSummary,
    url: String,
}

impl<'a> Thread<'a> {
    async fn open(hub: &'a Hub, Segment(journal_name): Segment, Segment(id): Segment) -> Result<Self, Failure> {
        let (journal, id) = (hub.journal(&journal_name)?, ThreadId::from(id));
        let summary = in_time(journal.summary(&id)).await?.map(without_keys);
        let summary =
            summary.ok_or_else(|| Failure::not_found(format!("journal {journal_name} has no thread {id}")))?;
        Ok(Self { journal, url: links::thread(&journal_name, &id), journal_name, summary })
    }

    async fn read(&self, from: u64, count: u64) -> Result<Vec<Record>, Failure> {
        let count = count.min(self.summary.records.saturating_sub(from));
        if count == 0 {
            return Ok(Vec::new());
        }
        Ok(in_time(self.journal.read(&self.summary.id, from, count as usize)).await?)
    }

    /// The record that another one points to, if it does.
    async fn follow(&self, seq: Option<u64>) -> Result<Option<Record>, Failure> {
        let Some(seq) = seq else { return Ok(None) };
        Ok(self.read(seq, 1).await?.pop())
    }
}

fn without_keys(mut summary: ThreadSummary) -> ThreadSummary {
    summary.title = redact::text(&summary.title);
    summary
}

/// What a thread is called: its first question, or its id until it has one.
fn name(summary: &ThreadSummary) -> &str {
    if summary.title.is_empty() { summary.id.as_str() } else { &summary.title }
}

fn record_url(thread_url: &str, seq: u64) -> String {
    format!("{thread_url}/records/{seq}")
}
