//! What a store can spare a host: reading a long thread whole, and waiting to hear of other processes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use art_agent::{RunEvent, RunStatus};
use art_core::{
    Result, ThreadId, async_trait,
    journal::{Journal, MemoryJournal, Record, ThreadClaim, ThreadQuery, ThreadSummary},
};
use art_host::Host;
use art_testkit::ScriptedModel;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::{sync::broadcast, time::Instant};

use crate::support::*;

/// Counts the records that are read, and tells of every append.
struct Telling {
    records: MemoryJournal,
    records_read: AtomicUsize,
    changes: broadcast::Sender<ThreadId>,
}

#[async_trait]
impl Journal for Telling {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        self.records.append(thread, records).await?;
        drop(self.changes.send(thread.clone()));
        Ok(())
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let records = self.records.read(thread, from, limit).await?;
        self.records_read.fetch_add(records.len(), SeqCst);
        Ok(records)
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        self.records.summary(thread).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.records.list(query).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        self.records.delete(thread).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        self.records.claim(thread).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        self.records.save_snapshot(thread, snapshot).await
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        self.records.snapshot(thread).await
    }

    fn changes(&self) -> Option<BoxStream<'static, ThreadId>> {
        let next = |mut changes: broadcast::Receiver<ThreadId>| async { Some((changes.recv().await.ok()?, changes)) };
        Some(stream::unfold(self.changes.subscribe(), next).boxed())
    }
}

fn world() -> (World, Arc<Telling>) {
    let changes = broadcast::Sender::new(10_000);
    let journal = Arc::new(Telling { records: MemoryJournal::new(), records_read: AtomicUsize::new(0), changes });
    (World::with(journal.clone(), ScriptedModel::from_fn(|prompt, _| obey(prompt))), journal)
}

#[tokio::test(start_paused = true)]
async fn a_turn_and_its_readers_read_only_what_is_new() {
    let (world, journal) = world();
    let agent = world.agent("desk").settings(|settings| settings.with_history_limit(20));
    let host = Host::builder(journal.clone()).agent(agent).build().unwrap();
    let send = |text: String| host.start("desk", text.clone()).thread("t").key(text);
    for turn in 0..400 {
        send(format!("turn-{turn}")).await.unwrap().result().await.unwrap();
    }
    journal.records_read.store(0, SeqCst);

    let busy = send("slowly a b".into()).await.unwrap();
    let queued = send("last".into()).await.unwrap();
    let (own, followed) = tokio::join!(all(queued.events()), all(host.follow("t", busy.position())));

    assert_eq!(screen(&own), ["re: last"]);
    assert_eq!(screen(&followed), ["a b", "re: last"]);
    assert!(journal.records_read.load(SeqCst) < 600, "the thread has over 2,000");

    let early = send("turn-3".into()).await.unwrap();
    assert_eq!(screen(&all(early.events()).await), ["re: turn-3"]);
    let everything = all(host.retell("t", 0)).await;
    assert_eq!(everything.iter().filter(|event| matches!(event, RunEvent::Finished(_))).count(), 402);
}

#[tokio::test(start_paused = true)]
async fn another_process_follows_and_stops_a_run_without_waiting() {
    let (world, _) = world();
    let (host, other) = (world.host(), world.host());
    let run = host.start("desk", "call hang").thread("t").await.unwrap();
    tokio::time::sleep(SECOND / 7).await;
    let asked_at = Instant::now();

    let stopped = other.stop("t").await.unwrap().unwrap().result().await.unwrap();

    assert_eq!((stopped.status, stopped.trace_id.as_ref()), (RunStatus::Cancelled, Some(run.id())));
    assert_eq!(Instant::now(), asked_at);
}
