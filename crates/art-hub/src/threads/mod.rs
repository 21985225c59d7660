//! The pages that read a journal.

mod bars;
mod decision;
mod fork;
mod list;
mod parts;
mod prompt;
mod question;
mod record;
mod standing;
mod step;
mod steps;
mod timeline;
mod waiting;

use art_core::{
    ThreadId,
    journal::{Journal, JournalExt, Record},
};
use art_queue::Client;
pub(crate) use decision::decide;
pub(crate) use fork::fork;
pub(crate) use list::list;
pub(crate) use prompt::prompt;
pub(crate) use record::{picture, record};
use standing::Standing;
pub(crate) use timeline::timeline;
pub(crate) use waiting::waiting;

use crate::{
    Hub, links,
    links::Segment,
    respond::{Failure, in_time},
};

/// The thread that an address names.
struct Thread<'a> {
    journal: &'a dyn Journal,
    journal_name: String,
    /// The queue whose workers run it, if any does.
    queue: Option<&'a Client>,
    summary: Standing,
    url: String,
}

impl<'a> Thread<'a> {
    async fn open(hub: &'a Hub, Segment(journal_name): Segment, Segment(id): Segment) -> Result<Self, Failure> {
        let journal = hub.journal(&journal_name)?;
        let queue = hub.queue_of(&journal_name);
        let id = ThreadId::from(id);
        let summary = in_time(journal.summary(&id)).await?;
        let mut summary =
            summary.ok_or_else(|| Failure::not_found(format!("journal {journal_name} has no thread {id}")))?;
        summary.status = in_time(journal.status(&summary)).await?;
        let summary = in_time(Standing::of(journal, queue, summary)).await?;
        Ok(Self { journal, queue, url: links::thread(&journal_name, &id), journal_name, summary })
    }

    async fn read(&self, from: u64, count: u64) -> Result<Vec<Record>, Failure> {
        let count = count.min(self.summary.records.saturating_sub(from));
        if count == 0 {
            return Ok(Vec::new());
        }
        Ok(in_time(self.journal.read(&self.summary.id, from, count as usize)).await?)
    }

    /// `None` if there is no such record, or no `seq`.
    async fn record_at(&self, seq: Option<u64>) -> Result<Option<Record>, Failure> {
        let Some(seq) = seq else { return Ok(None) };
        Ok(self.read(seq, 1).await?.pop())
    }
}

fn record_url(thread_url: &str, seq: u64) -> String {
    format!("{thread_url}/records/{seq}")
}
