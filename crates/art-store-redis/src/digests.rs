//! Catches up with the words of threads and with the totals, which `lua/digests.lua` keeps.

use std::time::Duration;

use art_core::{
    Result, async_trait,
    journal::{
        Timestamp, Totals,
        digest::{Amount, Batch, Digest, Index, Stale, Tally, catch_up, hour_of},
    },
};

use crate::{RedisJournal, journal::parse_summary, scripts, words};

/// Threads or hours in one request, so that none holds Redis for long.
const PAGE: usize = 100;

#[async_trait]
impl Index for RedisJournal {
    async fn next_batch(&self) -> Result<Batch> {
        words::forget_gone_threads(self).await?;
        type Head = (i64, Option<String>, String, String);
        let (generation, mark, heads): (i64, i64, Vec<Head>) =
            self.run(scripts::digests(&self.prefix, "next_batch").arg(PAGE), Duration::ZERO).await?;
        let mut batch = Batch { generation, mark, is_last: heads.len() < PAGE, ..Batch::default() };
        for (order, summary, bookmark, words) in heads {
            batch.mark = order;
            if let Some(Ok(summary)) = summary.as_deref().map(parse_summary) {
                batch.threads.push(Stale::new(order, summary, Digest::stored(&bookmark, words)));
            }
        }
        Ok(batch)
    }

    async fn store_batch(&self, batch: Batch) -> Result<bool> {
        // First, since it may take several requests. If the batch is then refused, the index is only ahead of the words.
        words::add(self, &batch.threads).await?;
        let mut store = scripts::digests(&self.prefix, "store_batch");
        store.arg(batch.generation).arg(batch.mark).arg(batch.threads.len());
        for Stale { summary, digest, .. } in &batch.threads {
            store.arg(summary.id.as_str()).arg(summary.created_at.as_millis());
            store.arg(digest.bookmark()).arg(&digest.words);
        }
        for Amount { hour, name, amount } in batch.tally.into_amounts() {
            store.arg(hour).arg(name).arg(amount);
        }
        self.run(&store, Duration::ZERO).await
    }
}

pub(crate) async fn totals(journal: &RedisJournal, since: Timestamp) -> Result<Totals> {
    let coverage = catch_up(journal).await?;
    let mut amounts = Vec::new();
    let mut from = hour_of(since);
    loop {
        let hours: Vec<(i64, Vec<(String, i64)>)> =
            journal.run(scripts::digests(&journal.prefix, "totals").arg(from).arg(PAGE), Duration::ZERO).await?;
        let is_last = hours.len() < PAGE;
        for (hour, sums) in hours {
            amounts.extend(sums.into_iter().map(|(name, amount)| Amount { hour, name, amount }));
            from = hour + 1;
        }
        if is_last {
            return Ok(Totals::new(Tally::of(amounts).since(since), coverage));
        }
    }
}
