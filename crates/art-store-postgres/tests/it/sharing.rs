//! Several journals on one schema, as several processes have.

use std::time::Duration;

use art_core::{
    ErrorKind, ProviderConfig, ThreadId,
    journal::{Entry, Journal, JournalExt, Record, RunStart},
};
use art_testkit::PostgresServer;
use futures_util::{
    StreamExt,
    future::{join_all, try_join_all},
};
use tokio::time::timeout;

use crate::{eventually, in_schema, is_busy, said, sql};

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn journals_share_a_schema() {
    // The strictest default that a server can have, and too few connections for one a claim.
    let server =
        PostgresServer::start_with(["default_transaction_isolation=serializable", "max_connections=40"]).unwrap();
    a_thousand_runs_share_connections_and_commits(&server).await;
    // A journal's first statement is the least patient, so new ones race several times.
    for round in 0..8 {
        one_of_racing_processes_wins(&server, format!("t{round}").into()).await;
    }
    a_remembered_thread_may_have_changed(&server).await;
    changes_are_heard_by_the_others(&server).await;
}

async fn a_thousand_runs_share_connections_and_commits(server: &PostgresServer) {
    let (journal, other) = (in_schema(server, "many"), in_schema(server, "many"));
    let threads: Vec<ThreadId> = (0..1000).map(|number| number.to_string().into()).collect();
    let claims = try_join_all(threads.iter().map(|thread| journal.claim(thread))).await.unwrap();
    let records = [said(0)];
    try_join_all(threads.iter().map(|thread| journal.append(thread, &records))).await.unwrap();
    assert_eq!(sql(server, "SELECT count(*) = 1000 AND count(DISTINCT xmin::text) < 100 FROM many.records").await, "t");
    assert!(is_busy(&other, &threads[999]).await);
    drop(claims);
    eventually(async || sql(server, "SELECT count(*) FROM many.claims").await == "0").await;
}

async fn one_of_racing_processes_wins(server: &PostgresServer, thread: ThreadId) {
    let journals = [(); 4].map(|()| in_schema(server, "race"));
    for seq in 0..2 {
        let records = [said(seq)];
        let appends = join_all(journals.iter().map(|journal| journal.append(&thread, &records))).await;
        let refusals: Vec<_> = appends.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.kind())).collect();
        assert_eq!(refusals, [ErrorKind::Conflict; 3], "{appends:?}");
        let claims = join_all(journals.iter().map(|journal| journal.claim(&thread))).await;
        let refusals: Vec<_> = claims.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.kind())).collect();
        assert_eq!(refusals, [ErrorKind::ThreadBusy; 3]);
        join_all(claims.into_iter().flatten().map(|claim| claim.release())).await;
    }
}

async fn a_remembered_thread_may_have_changed(server: &PostgresServer) {
    let (journal, other, thread) = (in_schema(server, "stale"), in_schema(server, "stale"), "t".into());
    let _claim = journal.claim(&thread).await.unwrap();
    journal.append(&thread, &[said(0)]).await.unwrap();
    other.append(&thread, &[said(1)]).await.unwrap();
    assert_eq!(journal.append(&thread, &[said(1)]).await.unwrap_err().kind(), ErrorKind::Conflict);
    journal.append(&thread, &[said(2)]).await.unwrap();

    other.delete(&thread).await.unwrap();
    let as_long = [0, 1, 2].map(|seq| Record::new(seq, art_core::Message::user("anew").into()));
    other.append(&thread, &as_long).await.unwrap();
    journal.append(&thread, &[said(3)]).await.unwrap();
    assert_eq!(other.summary(&thread).await.unwrap().unwrap().title, "anew");
    assert_eq!(other.read_all(&thread).await.unwrap().len(), 4);
}

async fn changes_are_heard_by_the_others(server: &PostgresServer) {
    let (journal, other) = (in_schema(server, "heard"), in_schema(server, "heard"));
    let mut changes = journal.changes().unwrap();
    let listeners = "FROM pg_stat_activity WHERE query = 'LISTEN \"heard\"' AND state = 'idle'";
    for round in 0..2 {
        assert!(timeout(Duration::from_millis(10), changes.next()).await.is_err());
        eventually(async || sql(server, &format!("SELECT count(*) {listeners}")).await == "1").await;
        let [own, long, message, running] =
            ["own", &"long".repeat(3000), "a\0b", "running"].map(|id| format!("{id}{round}").into());
        journal.append(&own, &[said(0)]).await.unwrap();
        other.append(&long, &[said(0)]).await.unwrap();
        other.append(&message, &[said(0)]).await.unwrap();
        let _claim = other.claim(&running).await.unwrap();
        let start = RunStart::new("loop", ProviderConfig::new("provider", "model"));
        other.append(&running, &[Record::new(0, Entry::RunStarted(start))]).await.unwrap();

        let heard = timeout(Duration::from_secs(60), changes.by_ref().take(2).collect::<Vec<_>>()).await;
        assert_eq!(heard.unwrap(), [message, running]);
        let pid = sql(server, &format!("SELECT pid, pg_terminate_backend(pid) {listeners}")).await;
        eventually(async || sql(server, &format!("SELECT pid {listeners}")).await != pid).await;
    }
}
