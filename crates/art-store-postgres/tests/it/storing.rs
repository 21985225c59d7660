//! What is stored, where, and how it is found.

use art_core::{
    Message, ProviderConfig, ThreadId,
    journal::{Entry, Journal, JournalExt, Record, RunStart, ThreadFilter, ThreadQuery, ThreadStatus, Timestamp},
};
use art_testkit::PostgresServer;
use futures_util::future::try_join_all;

use crate::{eventually, in_schema, open, said, sql};

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn it_conforms() {
    let server = PostgresServer::start_with(["fsync=off"]).unwrap();
    art_testkit::conformance::journal(|| async { in_schema(&server, ThreadId::generate().as_str()) }).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn it_keeps_to_its_schema() {
    let server = PostgresServer::start_with(["fsync=off"]).unwrap();
    any_text_is_stored_and_found(&server).await;
    lists_come_from_indexes(&server).await;
    what_is_not_its_own_is_refused(&server).await;
    damage_is_reported(&server).await;
    a_role_needs_only_its_schema(&server).await;
    assert_eq!(sql(&server, "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace").await, "0");
}

async fn any_text_is_stored_and_found(server: &PostgresServer) {
    let journal = in_schema(server, "text");
    let noise: String = (0..3000).map(|_| ThreadId::generate().to_string()).collect();
    let text = format!("a\0b '\"\\u0000 🦀 {noise}");
    let mut start = RunStart::new("loop", ProviderConfig::new("provider", "model"));
    start.name = Some(text.clone());
    start.user_id = Some(text.clone());
    let records = [Record::new(0, Entry::RunStarted(start)), Record::new(1, Message::user(&*text).into())];
    let thread = text.as_str().into();
    let _claim = journal.claim(&thread).await.unwrap();
    journal.append(&thread, &records).await.unwrap();
    journal.save_snapshot(&thread, &text).await.unwrap();

    assert_eq!(journal.read_all(&thread).await.unwrap(), records);
    assert_eq!(journal.snapshot(&thread).await.unwrap().as_ref(), Some(&text));
    let filter = ThreadFilter::default().with_agent(&text).with_user(&text);
    let found = journal.select(&filter, &ThreadQuery::page(0, 9).with_search("A\0B")).await.unwrap();
    assert!(found.len() == 1 && found[0].id == thread && found[0].title.starts_with("a\0b"));
}

async fn lists_come_from_indexes(server: &PostgresServer) {
    let (journal, records) = (in_schema(server, "large"), [said(0)]);
    let threads: Vec<ThreadId> = (0..9000).map(|number| format!("t{number}").into()).collect();
    journal.append(&"oldest".into(), &records).await.unwrap();
    try_join_all(threads.iter().map(|thread| journal.append(thread, &records))).await.unwrap();
    journal.append(&threads[0], &[said(1)]).await.unwrap();
    sql(server, "ANALYZE large.threads").await;

    assert_eq!(journal.list(&ThreadQuery::page(0, 1)).await.unwrap()[0].id, threads[0]);
    assert_eq!(journal.list(&ThreadQuery::page(0, 9).with_search("OLDEST")).await.unwrap().len(), 1);
    assert_eq!(journal.list(&ThreadQuery::page(8990, 99).with_search("t")).await.unwrap().len(), 11);
    let all = ThreadFilter::default;
    let filters = [
        all().with_status(ThreadStatus::Running),
        all().with_agent("a"),
        all().with_user("u"),
        all().with_parent("p"),
        all().with_due_by(Timestamp::now()),
    ];
    for filter in filters {
        assert_eq!(journal.select(&filter, &ThreadQuery::page(0, 50)).await.unwrap(), []);
    }
    // A connection reports what it has used when it closes.
    drop(journal);
    let unused = "SELECT indexrelname FROM pg_stat_user_indexes
                  WHERE schemaname = 'large' AND indexrelname LIKE 'threads_by_%' AND idx_scan = 0";
    eventually(async || sql(server, unused).await.is_empty()).await;
}

async fn what_is_not_its_own_is_refused(server: &PostgresServer) {
    let (thread, records) = ("t".into(), [said(0)]);
    sql(server, "CREATE SCHEMA shop; CREATE TABLE shop.threads (colour text)").await;
    let foreign = in_schema(server, "shop").append(&thread, &records).await.unwrap_err();
    assert!(foreign.message().contains("another program's tables"), "{foreign}");

    sql(server, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0").await;
    let latin = open(&format!("postgres://postgres@127.0.0.1:{}/latin", server.port()));
    assert!(latin.summary(&thread).await.unwrap_err().message().contains("LATIN1"));

    let journal = in_schema(server, "later");
    journal.summary(&thread).await.unwrap();
    sql(server, "UPDATE later.art_format SET version = 2; ALTER FUNCTION later.append_1 RENAME TO append_2").await;
    assert!(journal.append(&thread, &records).await.unwrap_err().needs_upgrade());
}

async fn damage_is_reported(server: &PostgresServer) {
    let (journal, thread) = (in_schema(server, "damaged"), "t".into());
    journal.append(&thread, &[said(0), said(1), said(2)]).await.unwrap();
    for seq in [2, 0] {
        sql(server, &format!("DELETE FROM damaged.records WHERE seq = {seq}")).await;
        let error = journal.read_all(&thread).await.unwrap_err();
        assert!(error.message().contains(&format!("record {seq} of thread t is missing")), "{error}");
    }
}

async fn a_role_needs_only_its_schema(server: &PostgresServer) {
    let (journal, thread) = (open(&format!("postgres://app@127.0.0.1:{}/postgres", server.port())), "t".into());
    sql(server, "CREATE ROLE app LOGIN").await;
    assert!(journal.summary(&thread).await.unwrap_err().message().contains("permission denied"));
    sql(server, "CREATE SCHEMA art AUTHORIZATION app").await;
    let _claim = journal.claim(&thread).await.unwrap();
    journal.append(&thread, &[said(0)]).await.unwrap();
}
