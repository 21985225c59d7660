//! Searching and totalling a journal that has no index for it.

use super::{Digest, Search, Stale, Tally};
use crate::{
    Result,
    journal::{Coverage, Journal, Matches, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals},
};

/// Each is read whole.
const NEWEST: usize = 100;

pub(in crate::journal) async fn search(
    journal: &(impl Journal + ?Sized),
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Matches> {
    let search = Search::of(query)?;
    let wanted = query.offset.saturating_add(query.limit);
    let (threads, coverage) = newest(journal, filter).await?;
    let mut found = Vec::new();
    for summary in threads {
        let mut thread = Stale::new(0, summary, Digest::default());
        thread.refresh(journal).await?;
        if search.matches(&thread.digest.words) {
            found.push(thread.summary);
        }
    }
    if coverage != Coverage::All && found.len() < wanted {
        let mut by_title = journal.select(filter, &ThreadQuery { offset: 0, limit: wanted, ..query.clone() }).await?;
        by_title.retain(|thread| found.iter().all(|known| known.id != thread.id));
        found.extend(by_title);
    }
    Ok(Matches::new(found.into_iter().skip(query.offset).take(query.limit).collect(), coverage))
}

pub(in crate::journal) async fn totals(journal: &(impl Journal + ?Sized), since: Timestamp) -> Result<Totals> {
    let (threads, coverage) = newest(journal, &ThreadFilter::default()).await?;
    let mut tally = Tally::default();
    for summary in threads {
        tally.merge(Stale::new(0, summary, Digest::default()).refresh(journal).await?);
    }
    Ok(Totals::new(tally.since(since), coverage))
}

async fn newest(journal: &(impl Journal + ?Sized), filter: &ThreadFilter) -> Result<(Vec<ThreadSummary>, Coverage)> {
    let mut threads = journal.select(filter, &ThreadQuery::page(0, NEWEST + 1)).await?;
    let coverage = if threads.len() > NEWEST { Coverage::Newest(NEWEST) } else { Coverage::All };
    threads.truncate(NEWEST);
    Ok((threads, coverage))
}
