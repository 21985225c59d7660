//! Lists threads from the indexes that `lua/indexes.lua` keeps.

use std::{cmp::Reverse, time::Duration};

use art_core::{
    Result,
    journal::{ThreadFilter, ThreadQuery, ThreadSummary, Timestamp},
};
use redis::{FromRedisValue, ScriptInvocation};

use crate::{
    RedisJournal,
    journal::{PAGE, parse_summary},
};

pub(crate) async fn threads(
    journal: &RedisJournal,
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>> {
    let Some(moment) = filter.due_by else { return page_through(journal, filter, query).await };
    let matching = due(journal, moment).await?.into_iter().filter(|it| filter.matches(it) && query.matches(it));
    Ok(matching.skip(query.offset).take(query.limit).collect())
}

async fn page_through(
    journal: &RedisJournal,
    filter: &ThreadFilter,
    query: &ThreadQuery,
) -> Result<Vec<ThreadSummary>> {
    let indexes = indexes_of(filter);
    let offset = query.offset.min(u32::MAX as usize);
    let must_sift = indexes.len() > 1 || query.search.as_ref().is_some_and(|text| !text.is_empty());
    // Redis can skip the threads of one index, but only we can skip matches.
    let (mut skip_threads, mut skip_matches) = if must_sift { (0, offset) } else { (offset, 0) };
    let mut found = Vec::new();
    let mut from = "+inf".to_owned();
    while found.len() < query.limit {
        let count = if must_sift { PAGE } else { PAGE.min(query.limit - found.len()) };
        let mut list = journal.operation("list");
        list.arg(&from).arg(skip_threads).arg(count).arg(&indexes);
        let (next, page): (String, Vec<Option<String>>) = after_tidying(journal, &list).await?;
        for json in page.iter().flatten() {
            match parse_summary(json)? {
                summary if !filter.matches(&summary) || !query.matches(&summary) => {}
                _ if skip_matches > 0 => skip_matches -= 1,
                summary => found.push(summary),
            }
        }
        if page.len() < count {
            break;
        }
        from = next;
        skip_threads = 0;
    }
    found.truncate(query.limit);
    Ok(found)
}

pub(crate) fn indexes_of(filter: &ThreadFilter) -> Vec<String> {
    let names = [
        filter.status.map(|status| format!("status:{status}")),
        filter.agent.as_ref().map(|agent| format!("agent:{agent}")),
        filter.user.as_ref().map(|user| format!("user:{user}")),
        filter.parent.as_ref().map(|parent| format!("parent:{parent}")),
    ];
    names.into_iter().flatten().collect()
}

/// The most recently written first.
async fn due(journal: &RedisJournal, moment: Timestamp) -> Result<Vec<ThreadSummary>> {
    let ids: Vec<String> = after_tidying(journal, journal.operation("due").arg(moment.as_millis())).await?;
    let mut found: Vec<(u64, String)> = Vec::new();
    for ids in ids.chunks(PAGE) {
        found.extend(journal.run::<Vec<_>>(journal.operation("summaries").arg(ids), Duration::ZERO).await?);
    }
    found.sort_unstable_by_key(|(order, _)| Reverse(*order));
    found.iter().map(|(_, json)| parse_summary(json)).collect()
}

/// Repeats an operation until it answers. It gives no answer while it is still updating indexes, a batch at a time.
pub(crate) async fn after_tidying<T: FromRedisValue>(
    journal: &RedisJournal,
    operation: &ScriptInvocation<'_>,
) -> Result<T> {
    loop {
        if let Some(reply) = journal.run(operation, Duration::ZERO).await? {
            return Ok(reply);
        }
    }
}
