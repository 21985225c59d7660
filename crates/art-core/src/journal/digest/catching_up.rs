//! Brings a store's digests and totals up to date.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::try_join_all;

use super::{Digest, Tally};
use crate::{
    Result,
    journal::{Coverage, Journal, ThreadSummary},
};

/// After this the asker gets what there is.
const PATIENCE: Duration = Duration::from_secs(2);
const THREADS_AT_ONCE: usize = 8;
const RECORDS_AT_ONCE: usize = 256;

/// A store that keeps a digest of each thread, the totals, and a mark in the order in which threads were written.
#[async_trait]
pub trait Index: Journal {
    /// The next threads from the mark on.
    async fn next_batch(&self) -> Result<Batch>;

    /// Keeps the digests, adds the tally and moves the mark, all or nothing. Returns `false`, and does nothing, unless
    /// the index still has the batch's generation. So nothing is counted twice, however many processes catch up.
    async fn store_batch(&self, batch: Batch) -> Result<bool>;
}

/// Some threads on their way into an index.
#[derive(Debug, Default)]
pub struct Batch {
    /// Grows whenever the index changes.
    pub generation: i64,
    /// Where the next batch begins.
    pub mark: i64,
    /// Whether no threads follow these.
    pub is_last: bool,
    /// In the order in which they were written.
    pub threads: Vec<Stale>,
    /// The work in their new records.
    pub tally: Tally,
}

/// A thread that may have records which its digest lacks.
#[derive(Debug)]
pub struct Stale {
    /// The mark once this thread is done.
    pub mark: i64,
    /// The thread.
    pub summary: ThreadSummary,
    /// Its digest.
    pub digest: Digest,
    /// Whether the store must index its words again.
    pub has_new_words: bool,
}

impl Stale {
    /// A thread with the digest that the store has.
    pub fn new(mark: i64, summary: ThreadSummary, digest: Digest) -> Self {
        Self { mark, summary, digest, has_new_words: false }
    }

    /// Whether it has records that its digest lacks.
    pub fn is_behind(&self) -> bool {
        self.digest.next_seq() < self.summary.records
    }

    /// Reads the new records, and returns their work. A damaged thread counts as far as it can be read.
    pub(super) async fn refresh(&mut self, journal: &(impl Journal + ?Sized)) -> Result<Tally> {
        let mut tally = Tally::default();
        while self.is_behind() {
            let records = match journal.read(&self.summary.id, self.digest.next_seq(), RECORDS_AT_ONCE).await {
                Err(error) if error.is_transient() => return Err(error),
                read => read.unwrap_or_default(),
            };
            self.has_new_words |= self.digest.add(&self.summary, &records, &mut tally);
            if records.is_empty() {
                break;
            }
        }
        Ok(tally)
    }
}

/// Works for a bounded time, and says whether that was enough.
pub async fn catch_up(index: &impl Index) -> Result<Coverage> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let mut batch = index.next_batch().await?;
        batch.threads.retain(Stale::is_behind);
        if batch.is_last && batch.threads.is_empty() {
            return Ok(Coverage::All);
        }
        refresh(index, &mut batch).await?;
        let is_last = batch.is_last;
        if index.store_batch(batch).await? && is_last {
            return Ok(Coverage::All);
        }
    }
    Ok(Coverage::CatchingUp)
}

/// Shortens a batch of long threads, so that some of it is stored before the asker gives up.
async fn refresh(index: &impl Index, batch: &mut Batch) -> Result<()> {
    let began = Instant::now();
    let mut done = 0;
    for threads in batch.threads.chunks_mut(THREADS_AT_ONCE) {
        done += threads.len();
        let reads: Vec<_> = threads.iter_mut().map(|thread| thread.refresh(index)).collect();
        for tally in try_join_all(reads).await? {
            batch.tally.merge(tally);
        }
        if began.elapsed() > PATIENCE {
            break;
        }
    }
    if done < batch.threads.len() {
        batch.threads.truncate(done);
        batch.mark = batch.threads[done - 1].mark;
        batch.is_last = false;
    }
    Ok(())
}
