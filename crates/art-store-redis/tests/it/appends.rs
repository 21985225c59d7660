//! Appends that guess the thread's summary, and that share a request.

use art_core::{
    ErrorKind, Message,
    journal::{Journal, JournalExt, Record, ThreadFilter, ThreadQuery, ThreadStatus},
};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use futures_util::future::join_all;
use redis::Commands;

use crate::{calls_of, connect, said};

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_append_is_one_request_for_as_long_as_the_thread_is_claimed() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap().with_claim_ttl(std::time::Duration::MAX);
    let (thread, mut server) = ("t".into(), connect(&redis));
    let mut requests_for = async |seqs: std::ops::Range<u64>| {
        redis::cmd("CONFIG").arg("RESETSTAT").exec(&mut server).unwrap();
        for seq in seqs {
            journal.append(&thread, &[said(seq)]).await.unwrap();
        }
        calls_of("evalsha", &mut server)
    };
    let claim = journal.claim(&thread).await.unwrap();
    assert_eq!(requests_for(0..5).await, 5);
    claim.release().await;
    assert_eq!(requests_for(5..10).await, 10);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_stale_guess_neither_makes_a_conflict_nor_hides_one() {
    let redis = RedisServer::start().unwrap();
    let (journal, other) = (RedisJournal::new(&redis.url()).unwrap(), RedisJournal::new(&redis.url()).unwrap());
    let thread = "t".into();
    let _claim = journal.claim(&thread).await.unwrap();
    journal.append(&thread, &[said(0)]).await.unwrap();
    other.append(&thread, &[said(1)]).await.unwrap();
    for taken in [0, 1] {
        assert_eq!(journal.append(&thread, &[said(taken)]).await.unwrap_err().kind(), ErrorKind::Conflict);
    }
    journal.append(&thread, &[said(2)]).await.unwrap();

    other.delete(&thread).await.unwrap();
    assert_eq!(journal.append(&thread, &[said(3)]).await.unwrap_err().kind(), ErrorKind::Conflict);
    let records = [Record::new(0, Message::user("anew").into()), said(1), said(2), said(3)];
    other.append(&thread, &records[..3]).await.unwrap();
    journal.append(&thread, &records[3..]).await.unwrap();
    assert_eq!(journal.read_all(&thread).await.unwrap(), records);
    assert_eq!(journal.summary(&thread).await.unwrap().unwrap().title, "anew");
}

/// Appends a first record to each of the threads at once, and gives the kinds of the errors.
async fn begin_together(journal: &RedisJournal, threads: &[&str]) -> Vec<Option<ErrorKind>> {
    let begin = async |thread: &&str| journal.append(&(*thread).into(), &[said(0)]).await.err().map(|it| it.kind());
    join_all(threads.iter().map(begin)).await
}

async fn idle_threads(journal: &RedisJournal) -> Vec<String> {
    let idle = ThreadFilter::default().with_status(ThreadStatus::Idle);
    let threads = journal.select(&idle, &ThreadQuery::page(0, 9)).await.unwrap();
    threads.iter().map(|thread| thread.id.to_string()).collect()
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn appends_that_wait_together_share_a_request_and_each_has_its_own_outcome() {
    let redis = RedisServer::start().unwrap();
    let (journal, mut server) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
    journal.append(&"old".into(), &[said(0)]).await.unwrap();
    redis::cmd("CONFIG").arg("RESETSTAT").exec(&mut server).unwrap();
    let conflict = Some(ErrorKind::Conflict);
    assert_eq!(begin_together(&journal, &["b", "old", "a", "b", "c"]).await, [None, conflict, None, conflict, None]);
    assert_eq!(calls_of("evalsha", &mut server), 2, "the first goes at once, and the others together");
    assert_eq!(idle_threads(&journal).await, ["c", "a", "b", "old"]);
    assert_eq!(journal.read_all(&"b".into()).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_damaged_thread_fails_only_its_own_append() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap();
    // This loads the script, which would otherwise change the order of the requests.
    assert_eq!(idle_threads(&journal).await, [""; 0]);
    connect(&redis).set::<_, _, ()>("savant:thread:head:damaged", "not a hash").unwrap();
    assert_eq!(
        begin_together(&journal, &["a", "b", "damaged", "c"]).await,
        [None, None, Some(ErrorKind::Storage), None]
    );
    assert_eq!(idle_threads(&journal).await, ["c", "b", "a"]);
    assert_eq!(journal.read_all(&"b".into()).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn clones_that_append_together_keep_their_own_prefix_and_retention() {
    let redis = RedisServer::start().unwrap();
    let lasting = RedisJournal::new(&redis.url()).unwrap();
    let brief = lasting.clone().with_retention(std::time::Duration::from_secs(3600));
    let apart = lasting.clone().with_prefix("apart");
    tokio::join!(
        begin_together(&lasting, &["first", "a"]),
        begin_together(&brief, &["b"]),
        begin_together(&apart, &["c"])
    );
    let ttl = |key| connect(&redis).ttl::<_, i64>(key).unwrap();
    assert_eq!([ttl("savant:thread:head:a"), ttl("apart:thread:head:c")], [-1, -1]);
    assert!(ttl("savant:thread:head:b") > 0);
}
