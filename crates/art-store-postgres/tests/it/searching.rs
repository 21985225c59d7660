//! The full-text index, beside appends that commit out of order.

use art_core::{
    Message,
    journal::{Journal, Record, ThreadFilter, ThreadQuery},
};
use art_store_postgres::PostgresJournal;
use art_testkit::PostgresServer;

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn a_thread_that_commits_late_is_found_and_a_deleted_one_leaves_no_words() {
    let server = PostgresServer::start().unwrap();
    let journal = PostgresJournal::new(&server.url()).unwrap();
    let (client, socket) = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(socket);
    let append =
        async |thread: &str| journal.append(&thread.into(), &[Record::new(0, Message::user("zebra").into())]).await;
    let count = async || {
        let found = journal.search(&ThreadFilter::default(), &ThreadQuery::page(0, 9).with_search("zebra")).await;
        found.unwrap().threads.len()
    };
    append("late").await.unwrap();
    // The thread is set aside, and comes back with a new recency in a transaction that stays open.
    let set_aside = "CREATE TEMP TABLE aside AS TABLE art.threads; DELETE FROM art.threads";
    let bring_back = "BEGIN; UPDATE aside SET recency = nextval('art.recency');
                      INSERT INTO art.threads OVERRIDING SYSTEM VALUE TABLE aside";
    client.batch_execute(set_aside).await.unwrap();
    client.batch_execute(bring_back).await.unwrap();
    append("early").await.unwrap();

    let commit_once_awaited = async {
        let is_awaited = "SELECT FROM pg_stat_activity, pg_stat_clear_snapshot() WHERE wait_event = 'PgSleep'";
        while client.query(is_awaited, &[]).await.unwrap().is_empty() {}
        client.batch_execute("COMMIT").await.unwrap();
    };
    assert_eq!(tokio::join!(count(), commit_once_awaited).0, 2);

    journal.delete(&"late".into()).await.unwrap();
    assert_eq!(client.query("SELECT FROM art.digests", &[]).await.unwrap().len(), 1);
}
