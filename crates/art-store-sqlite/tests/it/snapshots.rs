//! Snapshots are kept, and are no part of the format.

use std::fs;

use art_core::journal::Journal;
use art_store_sqlite::SqliteJournal;
use rusqlite::Connection;

use crate::{assert_storage_error, make_read_only, place, said, texts, with_one_record};

#[tokio::test]
async fn the_newest_snapshot_outlives_appends_and_the_handle() {
    let (_folder, path) = place();
    let (journal, thread, newest) = (with_one_record(&path).await, "t".into(), "a\0é".repeat(100_000));
    journal.save_snapshot(&thread, "older").await.unwrap();
    journal.save_snapshot(&thread, &newest).await.unwrap();
    drop(journal);

    let journal = SqliteJournal::open(&path).await.unwrap();
    journal.append(&thread, &[said(1, "later")]).await.unwrap();
    let logged = fs::metadata(path.with_extension("db-wal")).unwrap().len();
    assert!(logged < 50_000, "the append wrote {logged} bytes");
    assert_eq!(journal.snapshot(&thread).await.unwrap(), Some(newest));
}

#[tokio::test]
async fn the_first_release_can_use_the_file_and_deletes_a_snapshot_with_its_thread() {
    let (_folder, path) = place();
    let (journal, thread) = (with_one_record(&path).await, "t".into());
    journal.save_snapshot(&thread, "of the first").await.unwrap();

    let old = Connection::open(&path).unwrap();
    assert_eq!(old.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
    old.execute_batch("PRAGMA foreign_keys = ON; DELETE FROM threads WHERE id = 't'").unwrap();
    // The new thread gets the key of the old one.
    journal.append(&thread, &[said(0, "anew")]).await.unwrap();
    assert_eq!(journal.snapshot(&thread).await.unwrap(), None);
}

#[tokio::test]
async fn a_read_only_file_without_the_table_has_no_snapshots() {
    let (_folder, path) = place();
    drop(with_one_record(&path).await);
    make_read_only(&path);
    let (journal, thread) = (SqliteJournal::open(&path).await.unwrap(), "t".into());
    assert_storage_error(&journal.save_snapshot(&thread, "state").await.unwrap_err(), &path, "readonly");
    assert_eq!(journal.snapshot(&thread).await.unwrap(), None);
    assert_eq!(texts(&journal, "t").await, ["kept"]);
}

#[tokio::test]
async fn a_damaged_snapshot_is_none_and_its_thread_goes_on() {
    let (_folder, path) = place();
    let thread = "t".into();
    with_one_record(&path).await.save_snapshot(&thread, "state").await.unwrap();
    let first_page = "SELECT rootpage FROM sqlite_schema WHERE name = 'snapshots'";
    let page: u32 = Connection::open(&path).unwrap().query_row(first_page, [], |row| row.get(0)).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xff);
    fs::write(&path, bytes).unwrap();

    let journal = SqliteJournal::open(&path).await.unwrap();
    assert_eq!(journal.snapshot(&thread).await.unwrap(), None);
    journal.append(&thread, &[said(1, "later")]).await.unwrap();
    assert_eq!(texts(&journal, "t").await, ["kept", "later"]);
}
