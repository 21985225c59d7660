//! Kills the host before and after every append in turn, while a thread uses every kind of delivery.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use art_agent::Decision;
use art_core::{
    Result, ThreadId, async_trait,
    journal::{Journal, MemoryJournal, Record, ThreadClaim, ThreadQuery, ThreadSummary},
};
use art_host::{Delivery, Host};
use art_testkit::ScriptedModel;
use tokio::sync::Notify;

use crate::support::*;

/// One process's view of the journal. From its fatal moment on, nothing that it writes arrives or returns.
struct Mortal {
    records: MemoryJournal,
    /// Each append has two moments: before it is stored, and after.
    moments: AtomicUsize,
    fatal: usize,
    died: Notify,
}

impl Mortal {
    async fn pass_moment(&self) {
        tokio::task::yield_now().await;
        if self.moments.fetch_add(1, SeqCst) >= self.fatal {
            self.died.notify_one();
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait]
impl Journal for Mortal {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        self.pass_moment().await;
        let outcome = self.records.append(thread, records).await;
        self.pass_moment().await;
        outcome
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        self.records.read(thread, from, limit).await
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
}

/// A client that sends everything again after a crash, with the same keys.
async fn talk(host: &Host) {
    let send = |text: &'static str, delivery| host.start("desk", text).thread("t").key(text).delivery(delivery);
    let refund = send("delegate call refund", Delivery::Queue).await.unwrap().result().await.unwrap();
    send("Any news?", Delivery::Aside).await.unwrap().result().await.unwrap();
    send("Thanks.", Delivery::Queue).await.unwrap();
    if let Some(wait) = refund.suspensions.first() {
        host.decide("t", &wait.id, Decision::approve()).await.unwrap();
    }
    assert_eq!(settle(host, "t").await.answer(), Some("re: Thanks."));
}

fn in_a_process_of_its_own<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

#[test]
fn no_message_is_lost_or_answered_twice() {
    for fatal in 0.. {
        let records = MemoryJournal::new();
        let world = World::with(records.clone(), ScriptedModel::from_fn(|prompt, _| obey(prompt)));
        let mortal = Arc::new(Mortal { records, moments: AtomicUsize::new(0), fatal, died: Notify::new() });
        let mut doomed = world.clone();
        doomed.journal = mortal.clone();
        let has_died = in_a_process_of_its_own(async {
            let host = doomed.host();
            tokio::select! {
                () = talk(&host) => false,
                () = mortal.died.notified() => true,
            }
        });
        in_a_process_of_its_own(async {
            let host = world.host();
            talk(&host).await;
            let said = conversation(&host, "t").await;
            assert_eq!(said[..3], ["delegate call refund", "Any news?", "re: Any news?"], "moment {fatal}");
            assert_eq!(said[4..], ["Thanks.", "re: Thanks."], "moment {fatal}");
            let threads = world.journal.list(&ThreadQuery::page(0, 10)).await.unwrap();
            assert_eq!(threads.iter().map(|it| it.status.to_string()).collect::<Vec<_>>(), ["success"; 3], "{fatal}");
        });
        assert!(world.effects().len() <= 1 && world.model.calls().len() <= 7, "moment {fatal}");
        if !has_died {
            return assert!(fatal > 30 && world.effects() == ["refund"]);
        }
    }
}
