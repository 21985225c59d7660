//! Servers that crash, and networks that fail.

use std::time::Duration;

use art_core::{
    ErrorKind,
    journal::{Journal, JournalExt},
};
use art_testkit::PostgresServer;
use tokio::time::{sleep, timeout};

use crate::{
    eventually, in_schema, is_busy, open,
    relay::{Relay, State},
    said, sql,
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn a_run_keeps_its_records_and_its_claim_through_a_crash_of_a_server_that_does_not_sync() {
    let mut server = PostgresServer::start_with(["synchronous_commit=off", "wal_writer_delay=10s"]).unwrap();
    let (journal, other, records) = (open(&server.url()), open(&server.url()), [said(0), said(1), said(2)]);
    let (thread, unwritten, ended) = ("t".into(), "unwritten".into(), "ended".into());
    let (_claim, ending) = (journal.claim(&thread).await.unwrap(), journal.claim(&ended).await.unwrap());
    other.summary(&thread).await.unwrap();
    journal.append(&thread, &records[..1]).await.unwrap();
    journal.append(&thread, &records[1..2]).await.unwrap();
    let _unsynced = journal.claim(&unwritten).await.unwrap();

    server.stop();
    ending.release().await;
    let error = other.summary(&thread).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Storage && error.is_transient(), "{error}");
    let mut append = journal.append(&thread, &records[2..]);
    assert!(timeout(Duration::from_millis(300), &mut append).await.is_err(), "it did not wait");
    server.restart().unwrap();

    append.await.unwrap();
    assert_eq!(other.read_all(&thread).await.unwrap(), records);
    eventually(async || other.is_claimed(&unwritten).await.unwrap()).await;
    assert!(is_busy(&other, &thread).await);
    eventually(async || other.claim(&ended).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn networks_fail() {
    let server = PostgresServer::start().unwrap();
    tokio::join!(
        an_append_whose_answer_is_lost_counts_once(&server),
        a_holder_that_is_gone_loses_its_claims(&server),
        a_holder_that_comes_back_in_time_keeps_its_claim(&server),
        a_silence_ends_on_both_sides(&server),
        a_living_holder_outlasts_the_expiry(&server),
    );
}

async fn an_append_whose_answer_is_lost_counts_once(server: &PostgresServer) {
    let (thread, records, other) = ("t".into(), [said(0), said(1), said(2)], in_schema(server, "lost"));
    let relay = Relay::to(server.port(), "lost").await;
    let journal = open(&relay.url);
    journal.summary(&thread).await.unwrap();
    relay.set(State::Deaf);
    let meanwhile = async {
        eventually(async || relay.has_dropped_answer()).await;
        relay.set(State::Closed);
        eventually(async || other.summary(&thread).await.unwrap().is_some()).await;
        other.append(&thread, &records[2..]).await.unwrap();
        relay.set(State::Working);
    };
    let (outcome, ()) = tokio::join!(journal.append(&thread, &records[..2]), meanwhile);
    outcome.unwrap();
    assert_eq!(journal.read_all(&thread).await.unwrap(), records);
}

async fn a_holder_that_is_gone_loses_its_claims(server: &PostgresServer) {
    let relay = Relay::to(server.port(), "gone").await;
    let (journal, other, thread) = (open(&relay.url), in_schema(server, "gone"), "t".into());
    let old = journal.claim(&thread).await.unwrap();
    relay.set(State::Closed);
    eventually(async || !other.is_claimed(&thread).await.unwrap()).await;
    let _new = other.claim(&thread).await.unwrap();

    relay.set(State::Working);
    eventually(async || journal.claim(&"another".into()).await.is_ok()).await;
    old.release().await;
    assert!(is_busy(&journal, &thread).await, "the old holder took the claim back, or ended it");
}

async fn a_holder_that_comes_back_in_time_keeps_its_claim(server: &PostgresServer) {
    let relay = Relay::to(server.port(), "back").await;
    let (journal, other, thread) = (open(&relay.url), in_schema(server, "back"), "t".into());
    let _claim = journal.claim(&thread).await.unwrap();
    relay.set(State::Closed);
    eventually(async || !other.is_claimed(&thread).await.unwrap()).await;
    // The time to come back is stretched, so that a loaded machine does not use it up.
    sql(server, "UPDATE back.claims SET lapsed_at = now() + interval '1 hour'").await;
    assert!(timeout(Duration::from_millis(500), other.claim(&thread)).await.is_err(), "it did not wait");
    relay.set(State::Working);
    assert!(is_busy(&other, &thread).await);
    eventually(async || sql(server, "SELECT count(lapsed_at) FROM back.claims").await == "0").await;
}

async fn a_silence_ends_on_both_sides(server: &PostgresServer) {
    let relay = Relay::to(server.port(), "silent").await;
    let (journal, other, thread) = (open(&relay.url), in_schema(server, "silent"), "t".into());
    let _claim = journal.claim(&thread).await.unwrap();
    journal.append(&thread, &[said(0)]).await.unwrap();
    relay.set(State::Silent);
    let take_over = async {
        eventually(async || other.claim(&thread).await.is_ok()).await;
        other.append(&thread, &[said(1)]).await.unwrap();
        relay.set(State::Working);
    };
    let late = [said(1)];
    let (outcome, ()) = tokio::join!(journal.append(&thread, &late), take_over);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Conflict);
}

async fn a_living_holder_outlasts_the_expiry(server: &PostgresServer) {
    let url = format!("{}?schema=living&application_name=living", server.url());
    let (journal, other, thread) = (open(&url), in_schema(server, "living"), "t".into());
    let _claim = journal.claim(&thread).await.unwrap();
    for _ in 0..17 {
        sleep(Duration::from_secs(1)).await;
        assert!(other.is_claimed(&thread).await.unwrap());
    }
    let harmless = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'living'
        AND state = 'idle in transaction' AND backend_xmin IS NULL AND xact_start > backend_start + interval '10s'";
    eventually(async || sql(server, harmless).await == "1").await;
}
