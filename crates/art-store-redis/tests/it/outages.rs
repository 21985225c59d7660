//! The journal while Redis is away or refuses.

use std::{pin::pin, time::Duration};

use art_core::{
    ErrorKind,
    journal::{Journal, JournalExt},
};
use art_redis::Link;
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use redis::cmd;
use tokio::time::{pause, resume, timeout};

use crate::{eventually, said};

async fn refuse_writes(link: &Link, refuses: bool) {
    link.command::<()>(cmd("CONFIG").arg("SET").arg("min-replicas-to-write").arg(u8::from(refuses))).await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_waits_out_a_long_outage_and_an_onlooker_does_not() {
    let mut redis = RedisServer::start().unwrap();
    let (journal, onlooker) = (RedisJournal::new(&redis.url()).unwrap(), RedisJournal::new(&redis.url()).unwrap());
    let (thread, child, records) = ("t".into(), "child".into(), [said(0)]);
    let _claim = journal.claim(&thread).await.unwrap();
    redis.stop();
    assert!(onlooker.read_all(&thread).await.unwrap_err().is_transient());

    let mut append = journal.append(&thread, &records);
    let mut read = pin!(journal.read_all(&child));
    let mut claim = journal.claim(&child);
    pause();
    let first_to_give_up = async {
        tokio::select! {
            _ = &mut append => "append",
            _ = &mut read => "read",
            _ = &mut claim => "claim",
        }
    };
    assert_eq!(timeout(Duration::from_secs(600), first_to_give_up).await.ok(), None);
    assert!(onlooker.append(&thread, &records).await.unwrap_err().is_transient());
    resume();

    redis.restart().unwrap();
    append.await.unwrap();
    assert_eq!(read.await.unwrap(), []);
    claim.await.unwrap();
    assert_eq!(onlooker.read_all(&thread).await.unwrap(), records);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_claim_that_lapsed_during_a_refusal_stays_with_its_living_holder() {
    let redis = RedisServer::start().unwrap();
    let open = || RedisJournal::new(&redis.url()).unwrap().with_claim_ttl(Duration::from_millis(900));
    let (link, thread) = (Link::new(&redis.url()).unwrap(), "t".into());
    let claim = open().claim(&thread).await.unwrap();
    refuse_writes(&link, true).await;
    eventually(async || !link.command::<bool>(cmd("EXISTS").arg("savant:thread:claim:t")).await.unwrap()).await;
    refuse_writes(&link, false).await;
    assert_eq!(open().claim(&thread).await.unwrap_err().kind(), ErrorKind::ThreadBusy);
    claim.release().await;
    open().claim(&thread).await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_claim_that_ends_during_a_refusal_is_released_after_it() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_claim_ttl(Duration::from_secs(3600));
    let (link, thread) = (Link::new(&redis.url()).unwrap(), "t".into());
    let claim = journal.claim(&thread).await.unwrap();
    refuse_writes(&link, true).await;
    claim.release().await;
    refuse_writes(&link, false).await;
    eventually(async || journal.claim(&thread).await.is_ok()).await;
}
