//! The threads above, below and after a thread.

use std::collections::HashSet;

use art_agent::Threads;
use art_core::{
    Result, ThreadId,
    journal::{Entry, Journal, JournalExt, Record},
};

/// The thread that `id` stands for now: after an edit in a served chat, a fork.
pub(crate) async fn current_version(threads: &Threads, id: &str) -> Result<ThreadId> {
    Ok(threads.get(id).versions().await?.map_or_else(|| id.into(), |versions| versions.current.id))
}

/// The children that these records started, each once.
pub(crate) fn children(records: &[Record]) -> Vec<ThreadId> {
    let mut seen = HashSet::new();
    let started = records.iter().filter_map(|record| match record.entry() {
        Entry::StepStarted(start) => start.child.as_ref(),
        _ => None,
    });
    started.filter(|child| seen.insert(*child)).cloned().collect()
}

/// The children at any depth with their records, each after its parent. One that never began is left out.
pub(crate) async fn descendants(journal: &dyn Journal, records: &[Record]) -> Result<Vec<(ThreadId, Vec<Record>)>> {
    let (mut to_visit, mut seen, mut found) = (children(records), HashSet::new(), Vec::new());
    while let Some(child) = to_visit.pop() {
        let records = journal.read_all(&child).await?;
        if !records.is_empty() && seen.insert(child.clone()) {
            to_visit.extend(children(&records));
            found.push((child, records));
        }
    }
    Ok(found)
}

/// The topmost of the threads above `thread` that still exist, if it is a child.
pub(crate) async fn top_above(journal: &dyn Journal, thread: &ThreadId) -> Result<Option<ThreadId>> {
    let (mut next, mut line) = (Some(thread.clone()), Vec::new());
    while let Some(id) = next.filter(|id| !line.contains(id)) {
        let Some(summary) = journal.summary(&id).await? else { break };
        next = summary.parent;
        line.push(id);
    }
    Ok(line.pop().filter(|top| top != thread))
}
