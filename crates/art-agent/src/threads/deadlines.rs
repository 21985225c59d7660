//! Records the deadlines of a suspended run when they are due, while this process lives. Otherwise the next to touch
//! the run does it.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_core::{
    ErrorKind, Result, TraceId,
    journal::{Entry, Journal, JournalExt, Record, Resolution, Timestamp},
};
use tokio::{task::AbortHandle, time::Instant};

use super::Thread;
use crate::state::{OpenWait, Waits};

/// How often a watch looks whether its waits were answered in another process.
const LOOK_AGAIN: Duration = Duration::from_secs(600);

/// By the id of each one's first wait. They belong to the process, since any agent in it may resume the run.
static WATCHES: Mutex<BTreeMap<String, AbortHandle>> = Mutex::new(BTreeMap::new());

fn watches() -> MutexGuard<'static, BTreeMap<String, AbortHandle>> {
    WATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The ids that a watch of this run can have.
pub(crate) fn ids(waits: &Waits) -> Vec<String> {
    let open = waits.open.iter().filter(|wait| wait.suspension.expires_at.is_some());
    open.map(|wait| &wait.suspension.id).chain(&waits.past_deadlines).cloned().collect()
}

pub(crate) fn stop_watching(ids: &[String]) {
    for id in ids {
        let watch = watches().remove(id);
        if let Some(watch) = watch {
            watch.abort();
        }
    }
}

pub(crate) fn watch(thread: Thread, trace_id: &TraceId, waits: &Waits) {
    let due_at = |wait: &OpenWait| Instant::now().checked_add(wait.suspension.expires_at?.since(Timestamp::now()));
    let watched: Vec<_> = waits.open.iter().filter_map(|wait| Some((due_at(wait)?, wait.clone()))).collect();
    let Some(id) = watched.first().map(|(_, wait)| wait.suspension.id.clone()) else { return };
    let trace_id = trace_id.clone();
    let own_id = id.clone();
    let mut watches = watches();
    let task = tokio::spawn(async move {
        if let Err(error) = keep_watch(&thread, &trace_id, watched).await {
            tracing::warn!(thread = %thread.id, %error, "the timeout of a suspension could not be recorded");
        }
        self::watches().remove(&own_id);
    });
    watches.insert(id, task.abort_handle());
}

async fn keep_watch(thread: &Thread, trace_id: &TraceId, mut watched: Vec<(Instant, OpenWait)>) -> Result<()> {
    let journal = thread.threads.journal();
    while let Some(next) = watched.iter().map(|(due, _)| *due).min() {
        tokio::time::sleep_until(next.min(Instant::now() + LOOK_AGAIN)).await;
        let Some(summary) = journal.summary(&thread.id).await? else { break };
        let open = journal.suspensions(&thread.id).await?;
        watched.retain(|(_, wait)| open.iter().any(|open| open.id == wait.suspension.id));
        let overdue = watched.iter().filter(|(due, _)| *due <= Instant::now());
        let expire = |(seq, (_, wait)): (u64, &(Instant, OpenWait))| {
            let mut record = Record::new(seq, Entry::Resolved(Resolution::timed_out(&wait.suspension)));
            record.trace_id = Some(trace_id.clone());
            record.lane = wait.lane.clone();
            record
        };
        let records: Vec<_> = (summary.records..).zip(overdue).map(expire).collect();
        match thread.threads.append(&thread.id, &records).await {
            Err(conflict) if conflict.kind() == ErrorKind::Conflict => {}
            stored => stored?,
        }
    }
    Ok(())
}
