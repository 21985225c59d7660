//! Searches threads. The index of words gives those that may match, and their own words settle it.

use std::{cmp::Reverse, time::Duration};

use art_core::{
    Result,
    journal::{
        Matches, ThreadFilter, ThreadQuery,
        digest::{Search, catch_up},
    },
};

use crate::{
    RedisJournal,
    journal::{PAGE, parse_summary},
    scripts,
    select::{after_tidying, indexes_of},
    words::{self, Slots},
};

/// Threads whose words one request reads.
const READ_AT_ONCE: usize = 20;
const WALKED_AT_ONCE: usize = 200;

pub(crate) async fn threads(journal: &RedisJournal, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
    let search = Search::of(query)?;
    let coverage = catch_up(journal).await?;
    let mut candidates = Candidates::new(journal, filter, words::slots_for(journal, &search).await?);
    let mut found = Vec::new();
    let wanted = query.offset.saturating_add(query.limit);
    while found.len() < wanted
        && let Some(page) = candidates.next_page().await?
    {
        for threads in page.chunks(READ_AT_ONCE) {
            let mut matching = scripts::words(&journal.prefix, "matching");
            matching.arg(search.words.join(" ")).arg(threads);
            for json in journal.run::<Vec<String>>(&matching, Duration::ZERO).await? {
                let summary = parse_summary(&json)?;
                if filter.matches(&summary) {
                    found.push(summary);
                }
            }
            if found.len() >= wanted {
                break;
            }
        }
    }
    Ok(Matches::new(found.into_iter().skip(query.offset).take(query.limit).collect(), coverage))
}

/// The threads that may match, the most recently written first.
///
/// Walking back through all threads soon fills a page if many match, and sorting the matches is cheaper if few do. So it
/// walks until that has cost as much as sorting the rest would.
struct Candidates<'a> {
    journal: &'a RedisJournal,
    /// The names of the filter's indexes, as JSON.
    indexes: String,
    /// Those that are not yet given out. Without them, every thread is a candidate.
    slots: Option<Slots>,
    /// Where the walk goes on, unless all are given out.
    from: Option<String>,
    walked: usize,
}

impl<'a> Candidates<'a> {
    fn new(journal: &'a RedisJournal, filter: &ThreadFilter, slots: Option<Slots>) -> Self {
        let indexes = serde_json::Value::from(indexes_of(filter)).to_string();
        Self { journal, indexes, slots, from: Some("+inf".into()), walked: 0 }
    }

    async fn next_page(&mut self) -> Result<Option<Vec<String>>> {
        let Some(from) = self.from.take() else { return Ok(None) };
        let page = match &self.slots {
            Some(slots) if slots.count() <= self.walked + WALKED_AT_ONCE => self.sorted(slots).await?,
            _ => self.walk(&from).await?,
        };
        Ok(Some(page))
    }

    async fn walk(&mut self, from: &str) -> Result<Vec<String>> {
        let mut walk = scripts::words(&self.journal.prefix, "walk");
        walk.arg(&self.indexes).arg(from).arg(WALKED_AT_ONCE);
        let (next, mut page): (String, Vec<(String, Option<usize>)>) = after_tidying(self.journal, &walk).await?;
        self.from = (page.len() == WALKED_AT_ONCE).then_some(next);
        self.walked += page.len();
        if let Some(slots) = &mut self.slots {
            page.retain(|(_, slot)| slot.is_some_and(|slot| slots.remove(slot)));
        }
        Ok(page.into_iter().map(|(thread, _)| thread).collect())
    }

    async fn sorted(&self, slots: &Slots) -> Result<Vec<String>> {
        let mut ranked: Vec<(u64, String)> = Vec::new();
        for slots in slots.to_vec().chunks(PAGE) {
            let mut rank = scripts::words(&self.journal.prefix, "rank");
            rank.arg(&self.indexes).arg(slots);
            ranked.extend(after_tidying::<Vec<(u64, String)>>(self.journal, &rank).await?);
        }
        ranked.sort_unstable_by_key(|(order, _)| Reverse(*order));
        Ok(ranked.into_iter().map(|(_, thread)| thread).collect())
    }
}
