//! A Redis that refuses for a while, or is away.

use std::time::Duration;

use art_core::journal::JournalExt;
use art_queue::JobStatus;
use art_testkit::ScriptedReply;
use futures_util::TryStreamExt;

use crate::{
    fleet::{Fleet, LEASE, answering, eventually, start},
    shop::{Shop, pays_then},
};

#[derive(Clone, Copy, Debug)]
enum Refusal {
    Misconf,
    NoReplicas,
    ReadOnly,
    OutOfMemory,
}

impl Refusal {
    const ALL: [Self; 4] = [Self::Misconf, Self::NoReplicas, Self::ReadOnly, Self::OutOfMemory];

    fn begin(self, fleet: &Fleet) {
        match self {
            Self::Misconf => {
                let (_, folder): (String, String) = fleet.command("CONFIG", ("GET", "dir"));
                std::fs::create_dir(std::path::Path::new(&folder).join("dump.rdb")).unwrap();
                fleet.command::<()>("CONFIG", ("SET", "save", "3600 1"));
                fleet.command("BGSAVE", "SCHEDULE")
            }
            Self::NoReplicas => fleet.command("CONFIG", ("SET", "min-replicas-to-write", 1)),
            // As its own replica, it never gets any data to replace what it has.
            Self::ReadOnly => fleet.command("REPLICAOF", ("127.0.0.1", fleet.redis.port())),
            Self::OutOfMemory => fleet.command("CONFIG", ("SET", "maxmemory", 1)),
        }
    }

    fn end(self, fleet: &Fleet) {
        match self {
            Self::Misconf => fleet.command("CONFIG", ("SET", "save", "")),
            Self::NoReplicas => fleet.command("CONFIG", ("SET", "min-replicas-to-write", 0)),
            Self::ReadOnly => fleet.command("REPLICAOF", ("NO", "ONE")),
            Self::OutOfMemory => fleet.command("CONFIG", ("SET", "maxmemory", 0)),
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_and_its_clients_wait_out_a_refusal_while_the_worker_says_it_is_unwell() {
    for refusal in Refusal::ALL {
        let model = pays_then(ScriptedReply::new().with_wait(Duration::from_millis(400)).with_text("Paid."));
        let shop = Shop::new(|spec| spec);
        let (running, journal) = (start(shop.worker("w:1", &model).lease(LEASE)), shop.journal());
        let id = shop.submit().await;
        eventually(|| model.calls().len() == 2 && running.worker.health().is_ok()).await;
        refusal.begin(&shop.fleet);
        let outage = async {
            eventually(|| running.worker.health().is_err() && model.open_streams() == 0).await;
            refusal.end(&shop.fleet);
        };
        let following = shop.fleet.queue.follow(&journal, &id, 0).try_collect::<Vec<_>>();
        let ((), followed, result) = tokio::join!(outage, following, shop.fleet.result(&id));
        assert_eq!((result.status, shop.payments(), model.calls().len()), (JobStatus::Ok, 1, 2), "{refusal:?}");
        assert_eq!(followed.unwrap(), journal.read_all(&id.as_str().into()).await.unwrap());
        eventually(|| running.worker.health().is_ok()).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_client_that_follows_outlasts_a_restart() {
    let mut shop = Shop::new(|spec| spec);
    let (id, queue, journal) = (shop.submit().await, shop.fleet.queue.clone(), shop.journal());
    shop.fleet.redis.stop();
    let restart = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        shop.fleet.redis.restart().unwrap();
        start(shop.worker("w:1", &pays_then("Paid.".into())))
    };
    let (_running, followed) = tokio::join!(restart, queue.follow(&journal, &id, 0).try_collect::<Vec<_>>());
    assert_eq!(followed.unwrap(), journal.read_all(&id.as_str().into()).await.unwrap());
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_worker_that_cannot_claim_is_unwell_though_it_keeps_its_lease() {
    let fleet = Fleet::new();
    fleet.command::<()>("SET", ("savant:queue:reasoning", "not a list"));
    let running = start(fleet.worker("w:1", &answering("yes")));
    eventually(|| running.worker.health().is_err_and(|error| error.message().contains("claiming jobs"))).await;
    fleet.command::<()>("DEL", "savant:queue:reasoning");
    eventually(|| running.worker.health().is_ok()).await;
    let worker = running.worker.clone();
    running.drain().unwrap();
    assert!(worker.health().is_err());
}
