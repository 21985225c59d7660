//! An append replaces the summary that it expects to find. When that is known, it takes one round trip.

use std::sync::Arc;

use art_core::{
    Result, ThreadId, TraceId,
    journal::{Record, ThreadSummary},
};

use crate::{
    RedisJournal,
    batches::Append,
    journal::{bad_summary, millis, parse_summary, retry_for},
};

/// What the script has for the summary of a thread that does not exist.
const NO_THREAD: &str = "";

pub(crate) async fn records(journal: &RedisJournal, thread: &ThreadId, records: &[Record]) -> Result<()> {
    let Some(first) = records.first() else { return Ok(()) };
    let guess = if first.seq == 0 { Some(NO_THREAD.to_owned()) } else { journal.claims.last_summary(thread) };
    // Only Redis can say that there is a conflict: the writer may have read records that the guess lacks.
    let mut change = match guess.and_then(|before| Change::new(thread, before, records).ok()) {
        Some(change) => change,
        None => Change::new(thread, stored_summary(journal, thread).await?, records)?,
    };
    loop {
        let append = Arc::new(Append {
            thread: thread.clone(),
            before: change.before,
            after: serde_json::to_string(&change.after).map_err(bad_summary)?,
            token: TraceId::generate(),
            retention_millis: journal.retention.map_or(0, millis),
            has_waits: change.after.open_suspension.is_some(),
            parent: change.after.parent,
            records: records.iter().map(Record::to_readable_json).collect::<Result<_>>()?,
        });
        let submit = || journal.appends.submit(append.clone());
        let Some(found_instead) = retry_for(journal.write_patience(), submit).await? else {
            journal.claims.remember_summary(thread, append.after.clone());
            return Ok(());
        };
        change = Change::new(thread, found_instead, records)?;
    }
}

/// A thread's summary as it is stored, and as some records make it.
struct Change {
    before: String,
    after: ThreadSummary,
}

impl Change {
    fn new(thread: &ThreadId, before: String, records: &[Record]) -> Result<Self> {
        let mut after = if before == NO_THREAD { ThreadSummary::new(thread.clone()) } else { parse_summary(&before)? };
        after.append(records)?;
        Ok(Self { before, after })
    }
}

async fn stored_summary(journal: &RedisJournal, thread: &ThreadId) -> Result<String> {
    let stored: Option<String> =
        journal.run(journal.operation("summary").arg(thread.as_str()), journal.write_patience()).await?;
    Ok(stored.unwrap_or_else(|| NO_THREAD.to_owned()))
}
