//! Finding threads from indexes, also beside the first release, which keeps none.

use std::time::Duration;

use art_core::{
    ProviderConfig,
    journal::{Entry, Journal, Record, RunStart, RunStatus, ThreadFilter, ThreadQuery, ThreadStatus, Timestamp},
};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use redis::Commands;

use crate::{
    connect, eventually,
    first_release::{old_append, old_delete},
};

async fn start(journal: &RedisJournal, id: &str) {
    let mut start = RunStart::new("loop", ProviderConfig::new("any", "model"));
    start.name = Some("billing".into());
    start.user_id = Some("ada".into());
    journal.append(&id.into(), &[Record::new(0, Entry::RunStarted(start))]).await.unwrap();
}

async fn ids(journal: &RedisJournal, filter: &ThreadFilter, query: ThreadQuery) -> Vec<String> {
    journal.select(filter, &query).await.unwrap().iter().map(|thread| thread.id.to_string()).collect()
}

fn open_runs() -> [ThreadFilter; 2] {
    [ThreadFilter::default().with_status(ThreadStatus::Running), ThreadFilter::default().with_due_by(Timestamp::now())]
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn what_the_first_release_writes_is_found_before_and_after_an_upgrade() {
    for filter in open_runs() {
        let redis = RedisServer::start().unwrap();
        let (journal, mut old) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
        for id in ["ends", "deleted", "stays"] {
            old_append(&mut old, id, "running");
        }
        start(&journal, "new").await;
        assert_eq!(ids(&journal, &filter, ThreadQuery::page(0, 9)).await, ["new", "stays", "deleted", "ends"]);

        old_append(&mut old, "ends", "success");
        old_append(&mut old, "later", "running");
        old_delete(&mut old, "deleted");
        start(&journal, "newest").await;
        assert_eq!(ids(&journal, &filter, ThreadQuery::page(0, 9)).await, ["newest", "later", "new", "stays"]);
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn only_the_threads_that_match_are_read() {
    let redis = RedisServer::start().unwrap();
    let (journal, mut old) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
    for number in 0..1100 {
        old_append(&mut old, &format!("t{number}"), if number == 700 { "running" } else { "success" });
    }
    let finished = ThreadFilter::default().with_status(ThreadStatus::Stopped(RunStatus::Success));
    assert_eq!(ids(&journal, &finished, ThreadQuery::page(3, usize::MAX)).await.len(), 1096);

    redis::cmd("CONFIG").arg("RESETSTAT").exec(&mut old).unwrap();
    for filter in open_runs() {
        assert_eq!(ids(&journal, &filter, ThreadQuery::page(0, usize::MAX)).await, ["t700"]);
    }
    assert_eq!(ids(&journal, &finished, ThreadQuery::page(1098, 1)).await, ["t0"]);
    assert_eq!(ids(&journal, &finished.with_user("ada"), ThreadQuery::page(0, 9)).await, [""; 0]);
    let stats: String = redis::cmd("INFO").arg("commandstats").query(&mut old).unwrap();
    assert!(stats.contains("cmdstat_hget:calls=3,"), "{stats}");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_thread_that_expires_leaves_every_index() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_retention(Duration::from_millis(50));
    start(&journal, "t").await;
    let is_bare = async || {
        journal.list(&ThreadQuery::page(0, 9)).await.unwrap();
        let mut keys: Vec<String> = connect(&redis).keys("*").unwrap();
        keys.sort();
        keys == ["savant:threads:appends", "savant:threads:indexed"]
    };
    eventually(is_bare).await;
}
