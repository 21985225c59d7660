//! The index of words: what a search finds and reads, and what is left when threads go.

use std::{ops::Range, time::Duration};

use art_core::{
    Message, ProviderConfig,
    journal::{Coverage, Entry, Journal, MemoryJournal, Record, RunStart, ThreadFilter, ThreadQuery},
};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use redis::Commands;

use crate::{
    calls_of, connect, eventually,
    first_release::{old_append, old_delete},
};

async fn ask(journal: &dyn Journal, thread: &str, user: &str, question: &str) {
    let mut start = RunStart::new("loop", ProviderConfig::new("any", "model"));
    start.user_id = Some(user.into());
    let records = [Record::new(0, Entry::RunStarted(start)), Record::new(1, Message::user(question).into())];
    journal.append(&thread.into(), &records).await.unwrap();
}

/// All have "refund", every third "thirds", and the first 250 "early". Number 3 has "zebra", and is Ada's.
async fn fill(journal: &dyn Journal, numbers: Range<usize>) {
    for number in numbers {
        let words = [(true, "refund"), (number % 3 == 0, "thirds"), (number < 250, "early"), (number == 3, "zebra")];
        let question: Vec<_> = words.iter().filter(|(has, _)| *has).map(|(_, word)| *word).collect();
        ask(journal, &format!("t{number}"), if number == 3 { "ada" } else { "bob" }, &question.join(" ")).await;
    }
}

async fn ids(journal: &dyn Journal, filter: &ThreadFilter, query: &ThreadQuery) -> Vec<String> {
    loop {
        let found = journal.search(filter, query).await.unwrap();
        if found.coverage != Coverage::CatchingUp {
            assert_eq!(found.coverage, Coverage::All);
            return found.threads.iter().map(|thread| thread.id.to_string()).collect();
        }
    }
}

async fn found(journal: &dyn Journal, words: &str) -> Vec<String> {
    ids(journal, &ThreadFilter::default(), &ThreadQuery::page(0, 20).with_search(words)).await
}

fn index_keys(redis: &RedisServer) -> Vec<String> {
    connect(redis).keys("savant:words:*").unwrap()
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn every_page_is_that_of_the_memory_journal() {
    let redis = RedisServer::start().unwrap();
    let (journal, reference) = (RedisJournal::new(&redis.url()).unwrap(), MemoryJournal::new());
    for store in [&journal as &dyn Journal, &reference] {
        fill(store, 0..700).await;
        assert_eq!(found(store, "zebra").await, ["t3"]);
        for number in (4..700).step_by(5) {
            store.delete(&format!("t{number}").into()).await.unwrap();
        }
        store.append(&"t7".into(), &[Record::new(2, Message::user("zebras, thirds").into())]).await.unwrap();
        // These get the slots of the deleted threads.
        fill(store, 700..900).await;
    }
    let all = ThreadFilter::default;
    for filter in [all(), all().with_user("ada"), all().with_user("bob"), all().with_user("nobody")] {
        for words in ["refund", "thirds", "early", "early third", "ebr", "t8", "ly thirds", "unicorn", ""] {
            for (offset, limit) in [(0, 20), (150, 70), (0, usize::MAX)] {
                let query = ThreadQuery::page(offset, limit).with_search(words);
                let expected = ids(&reference, &filter, &query).await;
                assert_eq!(ids(&journal, &filter, &query).await, expected, "for {query:?} and {filter:?}");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_search_reads_about_what_it_shows() {
    let redis = RedisServer::start().unwrap();
    let (journal, mut server) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
    fill(&journal, 0..1500).await;
    found(&journal, "refund").await;
    let (all, adas) = (ThreadFilter::default(), ThreadFilter::default().with_user("ada"));
    for (filter, words, shown) in
        [(&all, "zebra", 1), (&all, "unicorn", 0), (&all, "refund", 20), (&all, "early", 20), (&adas, "refund", 1)]
    {
        redis::cmd("CONFIG").arg("RESETSTAT").exec(&mut server).unwrap();
        assert_eq!(ids(&journal, filter, &ThreadQuery::page(0, 20).with_search(words)).await.len(), shown);
        let reads = calls_of("hmget", &mut server);
        assert!((shown..shown + 6).contains(&reads), "{reads} reads for {words}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn what_the_first_release_writes_is_found_and_what_it_deletes_leaves_the_index() {
    let redis = RedisServer::start().unwrap();
    let (journal, mut old) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
    let record = Record::new(0, Message::user("an okapi").into()).to_json().unwrap();
    assert!(record.starts_with(r#"{"v":1,"#));
    old.rpush::<_, _, ()>("savant:thread:records:old", record).unwrap();
    old_append(&mut old, "old", "success");
    assert_eq!(found(&journal, "okapi").await, ["old"]);

    old_delete(&mut old, "old");
    assert_eq!(found(&journal, "okapi").await, [""; 0]);
    assert_eq!(index_keys(&redis), [""; 0]);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn threads_that_expire_leave_the_index() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap();
    fill(&journal, 0..250).await;
    assert_eq!(found(&journal, "zebra").await, ["t3"]);
    assert!(!index_keys(&redis).is_empty());

    let brief = journal.clone().with_retention(Duration::from_millis(1));
    for number in 0..250 {
        brief.append(&format!("t{number}").into(), &[Record::new(2, Entry::RunLeft)]).await.unwrap();
    }
    eventually(async || found(&journal, "refund").await.is_empty() && index_keys(&redis).is_empty()).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_new_thread_takes_a_deleted_ones_place_in_the_index_and_none_of_its_words() {
    let redis = RedisServer::start().unwrap();
    let (journal, mut server) = (RedisJournal::new(&redis.url()).unwrap(), connect(&redis));
    ask(&journal, "gone", "ada", "zebra").await;
    ask(&journal, "kept", "ada", "okapi").await;
    assert_eq!(found(&journal, "zebra").await, ["gone"]);
    let slot: u64 = server.hget("savant:words:slots", "gone").unwrap();
    journal.delete(&"gone".into()).await.unwrap();
    ask(&journal, "next", "ada", "okapi").await;
    assert_eq!(found(&journal, "okapi").await, ["next", "kept"]);
    assert_eq!(server.hget::<_, _, u64>("savant:words:slots", "next").unwrap(), slot);

    redis::cmd("CONFIG").arg("RESETSTAT").exec(&mut server).unwrap();
    assert_eq!(found(&journal, "zebra").await, [""; 0]);
    assert_eq!(calls_of("zmscore", &mut server), 0, "a thread was taken for a candidate");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_huge_text_has_a_bounded_index() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap();
    // 60,000 words, each of them another trigram.
    let letter = |number: u32| char::from_u32(0x4E00 + number).unwrap();
    let words: Vec<_> = (0..60_000).map(|at| format!("{}の{}", letter(at / 250), letter(at % 250))).collect();
    ask(&journal, "huge", "ada", &words.join(" ")).await;
    assert_eq!(found(&journal, &words[59_000]).await, ["huge"]);
    assert_eq!(found(&journal, "unicorn").await, [""; 0]);
    assert!(index_keys(&redis).len() <= 16_384 + 3);
}
