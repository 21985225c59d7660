//! The port's contract, and what the files look like.

use std::{fs, path::Path};

use art_core::{
    ErrorKind, ThreadId,
    journal::{Journal, ThreadQuery, ThreadSummary},
};
use art_store_sqlite::SqliteJournal;

use crate::{place, said, texts, with_one_record};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn passes_the_conformance_suite() {
    let folder = tempfile::tempdir().unwrap();
    let fresh = || folder.path().join(ThreadId::generate().as_str());
    art_testkit::conformance::journal(|| async { SqliteJournal::open(fresh()).await.unwrap() }).await;
}

#[tokio::test]
async fn threads_outlive_the_handle() {
    let (_folder, path) = place();
    drop(with_one_record(&path).await);
    assert_eq!(texts(&SqliteJournal::open(&path).await.unwrap(), "t").await, ["kept"]);
}

#[tokio::test]
async fn any_text_is_a_thread_id_and_claims_leave_no_files() {
    let (folder, path) = place();
    let journal = SqliteJournal::open(&path).await.unwrap();
    let long = "x".repeat(5_000);
    let ids = ["../up", "a/b", "a\0b", "a\0c", "gate", "Gate", "'; --", "日本語", "1", "01", &long];
    let mut claims = Vec::new();
    for id in ids {
        journal.append(&id.into(), &[said(0, id)]).await.unwrap();
        claims.push(journal.claim(&id.into()).await.unwrap());
    }
    for id in ids {
        assert_eq!(texts(&journal, id).await, [id]);
        assert_eq!(journal.claim(&id.into()).await.unwrap_err().kind(), ErrorKind::ThreadBusy);
    }
    drop(claims);
    if cfg!(unix) {
        assert_eq!(fs::read_dir(folder.path().join("threads.db-locks")).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn everything_that_it_creates_is_private() {
    fn count_private(path: &Path) -> usize {
        let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).unwrap());
        assert_eq!(mode & 0o077, 0, "{}", path.display());
        1 + fs::read_dir(path).into_iter().flatten().map(|entry| count_private(&entry.unwrap().path())).sum::<usize>()
    }
    let folder = tempfile::tempdir().unwrap();
    let journal = with_one_record(&folder.path().join("new/deeper/threads.db")).await;
    let _claim = journal.claim(&"t".into()).await.unwrap();
    // Three folders, the database, its WAL and index, the gate and the claim.
    assert_eq!(count_private(&folder.path().join("new")), 8);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_to_the_file_shares_its_claims() {
    let (folder, path) = place();
    let _claim = with_one_record(&path).await.claim(&"t".into()).await.unwrap();
    std::os::unix::fs::symlink(&path, folder.path().join("link.db")).unwrap();
    let linked = SqliteJournal::open(folder.path().join("link.db")).await.unwrap();
    assert_eq!(linked.claim(&"t".into()).await.unwrap_err().kind(), ErrorKind::ThreadBusy);
}

#[tokio::test]
async fn disk_use_is_linear_in_records() {
    async fn bytes_for(steps: u64) -> u64 {
        let (_folder, path) = place();
        let journal = SqliteJournal::open(&path).await.unwrap();
        for first in (0..steps).step_by(10) {
            let records: Vec<_> = (first..first + 10).map(|seq| said(seq, &"word ".repeat(200))).collect();
            journal.append(&"t".into(), &records).await.unwrap();
        }
        drop(journal);
        fs::metadata(&path).unwrap().len()
    }
    let (short, long) = (bytes_for(100).await, bytes_for(1_000).await);
    assert!((5 * short..=11 * short).contains(&long), "{short} and {long} bytes");
}

#[tokio::test]
async fn ten_thousand_threads_are_paged_and_searched() {
    let (_folder, path) = place();
    let journal = SqliteJournal::open(&path).await.unwrap();
    // Written in one transaction, to spare ten thousand syncs.
    let mut database = rusqlite::Connection::open(&path).unwrap();
    let transaction = database.transaction().unwrap();
    for n in 0..10_000 {
        let summary = serde_json::to_string(&ThreadSummary::new(format!("É{n}").into())).unwrap();
        transaction.execute("INSERT INTO threads VALUES (?1, 'É' || ?1, ?1, ?2)", (n, summary)).unwrap();
    }
    transaction.commit().unwrap();
    let ids =
        async |query| -> Vec<_> { journal.list(&query).await.unwrap().iter().map(|it| it.id.to_string()).collect() };
    assert_eq!(ids(ThreadQuery::page(0, 2)).await, ["É9999", "É9998"]);
    assert_eq!(ids(ThreadQuery::page(9_998, usize::MAX)).await, ["É1", "É0"]);
    assert_eq!(ids(ThreadQuery::page(9, 5).with_search("é123")).await, ["É1230", "É123"]);
}
