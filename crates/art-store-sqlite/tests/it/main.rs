//! The SQLite journal, on real files and with real processes.

mod bad_conditions;
mod processes;
mod searching;
mod snapshots;
mod storing;

use std::path::{Path, PathBuf};

use art_core::{
    Error, ErrorKind, Message,
    journal::{Journal, JournalExt, Record},
};
use art_store_sqlite::SqliteJournal;
use tempfile::TempDir;

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("threads.db");
    (folder, path)
}

fn said(seq: u64, text: &str) -> Record {
    Record::new(seq, Message::user(text).into())
}

/// A journal whose thread `t` says "kept".
async fn with_one_record(path: &Path) -> SqliteJournal {
    let journal = SqliteJournal::open(path).await.unwrap();
    journal.append(&"t".into(), &[said(0, "kept")]).await.unwrap();
    journal
}

async fn texts(journal: &SqliteJournal, thread: &str) -> Vec<String> {
    let records = journal.read_all(&thread.into()).await.unwrap();
    records.iter().map(|record| record.message().unwrap().text().into_owned()).collect()
}

/// This header byte makes SQLite treat the file as read-only, even for root, whom permissions do not stop.
fn make_read_only(path: &Path) {
    let mut bytes = std::fs::read(path).unwrap();
    bytes[18] = 3;
    std::fs::write(path, bytes).unwrap();
}

#[track_caller]
fn assert_storage_error(error: &Error, path: &Path, words: &str) {
    assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
    assert!(error.message().contains(path.to_str().unwrap()) && error.message().contains(words), "{error}");
}
