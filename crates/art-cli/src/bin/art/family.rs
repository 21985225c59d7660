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
    let mut to_visit = children(records);
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(child) = to_visit.pop() {
        let records = journal.read_all(&child).await?;
        if !records.is_empty() && seen.insert(child.clone()) {
            to_visit.extend(children(&records));
            found.push((child, records));
        }
    }
    Ok(found)
}

/// The highest thread above `thread` that still exists. `None` if there is none above it.
pub(crate) async fn topmost_ancestor(journal: &dyn Journal, thread: &ThreadId) -> Result<Option<ThreadId>> {
    let mut next = Some(thread.clone());
    let mut lineage = Vec::new();
    while let Some(id) = next.filter(|id| !lineage.contains(id)) {
        let Some(summary) = journal.summary(&id).await? else { break };
        next = summary.parent;
        lineage.push(id);
    }
    Ok(lineage.pop().filter(|top| top != thread))
}
