//! Appends that guess the thread's summary.

use art_core::{
    ErrorKind, Message,
    journal::{Journal, JournalExt, Record},
};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;

use crate::{connect, said};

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
        let stats: String = redis::cmd("INFO").arg("commandstats").query(&mut server).unwrap();
        stats.split_once("cmdstat_evalsha:calls=").unwrap().1.split_once(',').unwrap().0.to_owned()
    };
    let claim = journal.claim(&thread).await.unwrap();
    assert_eq!(requests_for(0..5).await, "5");
    claim.release().await;
    assert_eq!(requests_for(5..10).await, "10");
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
