//! Snapshots are kept, and go when their threads do.

use std::time::Duration;

use art_core::journal::Journal;
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use redis::Commands;

use crate::{connect, said};

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_newest_snapshot_outlives_appends_and_a_restart() {
    let mut redis = RedisServer::start().unwrap();
    let (journal, thread, newest) = (RedisJournal::new(&redis.url()).unwrap(), "t".into(), "a\0é".repeat(100_000));
    journal.append(&thread, &[said(0)]).await.unwrap();
    journal.save_snapshot(&thread, "older").await.unwrap();
    journal.save_snapshot(&thread, &newest).await.unwrap();
    journal.append(&thread, &[said(1)]).await.unwrap();
    redis.restart().unwrap();
    assert_eq!(RedisJournal::new(&redis.url()).unwrap().snapshot(&thread).await.unwrap(), Some(newest));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_snapshot_is_in_a_key_that_expires_and_that_the_first_release_deletes() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_retention(Duration::from_secs(3600));
    let (thread, mut old) = ("t".into(), connect(&redis));
    journal.append(&thread, &[said(0)]).await.unwrap();
    let key_count = |old: &mut redis::Connection| redis::cmd("DBSIZE").query::<u64>(old).unwrap();
    let keys_before = key_count(&mut old);
    journal.save_snapshot(&thread, "state").await.unwrap();
    assert_eq!(key_count(&mut old), keys_before);
    assert!(old.ttl::<_, i64>("savant:thread:head:t").unwrap() > 0);

    old.del::<_, ()>(&["savant:thread:head:t", "savant:thread:records:t"]).unwrap();
    journal.append(&thread, &[said(0)]).await.unwrap();
    assert_eq!(journal.snapshot(&thread).await.unwrap(), None);
}
