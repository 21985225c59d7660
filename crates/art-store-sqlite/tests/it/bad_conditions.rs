//! Files that are locked, read-only, damaged or not ours.

use std::{fs, time::Duration};

use art_core::journal::{AgentState, Entry, Journal, JournalExt, Record};
use art_store_sqlite::{SqliteJournal, SqliteOptions};
use rusqlite::Connection;
use serde_json::json;

use crate::{assert_storage_error, make_read_only, place, said, texts, with_one_record};

#[tokio::test]
async fn a_locked_file_can_be_read_and_is_written_again_once_free() {
    let (_folder, path) = place();
    drop(with_one_record(&path).await);
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    let journal = SqliteOptions::new().with_lock_timeout(Duration::from_millis(20)).open(&path).await.unwrap();
    let error = journal.append(&"t".into(), &[said(1, "later")]).await.unwrap_err();
    assert_storage_error(&error, &path, "keeps it locked");
    assert!(error.is_transient());
    assert_eq!(texts(&journal, "t").await, ["kept"]);

    drop(other);
    journal.append(&"t".into(), &[said(1, "later")]).await.unwrap();
    assert_eq!(texts(&journal, "t").await, ["kept", "later"]);
}

#[tokio::test]
async fn a_read_only_file_can_be_read() {
    let (_folder, path) = place();
    drop(with_one_record(&path).await);
    make_read_only(&path);

    let journal = SqliteJournal::open(&path).await.unwrap();
    assert_storage_error(&journal.append(&"t".into(), &[said(1, "no")]).await.unwrap_err(), &path, "readonly");
    assert_storage_error(&journal.delete(&"t".into()).await.unwrap_err(), &path, "permissions");
    assert_eq!(texts(&journal, "t").await, ["kept"]);
}

#[tokio::test]
async fn a_damaged_file_is_reported_and_left_as_it_is() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[..16].fill(b'x'), |bytes| bytes[4096..].fill(0xff), |bytes| bytes.truncate(6_000)];
    for damage in damages {
        let (_folder, path) = place();
        drop(with_one_record(&path).await);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();

        let read = async { SqliteJournal::open(&path).await?.read_all(&"t".into()).await };
        assert_storage_error(&read.await.unwrap_err(), &path, "damaged");
        let write = async { SqliteJournal::open(&path).await?.append(&"u".into(), &[said(0, "no")]).await };
        assert_storage_error(&write.await.unwrap_err(), &path, "damaged");
        assert!(fs::read(&path).unwrap() == bytes);
    }
}

#[tokio::test]
async fn a_lost_or_garbled_record_is_an_error_and_spares_other_threads() {
    for (damage, words) in [
        ("DELETE FROM records WHERE seq = 1", "record 1 of thread u is missing"),
        ("DELETE FROM records WHERE seq = 2", "record 2 of thread u is missing"),
        ("UPDATE records SET json = '{' WHERE seq = 1", "thread u, record 1"),
        ("UPDATE records SET json = json_set(json, '$.v', 99) WHERE seq = 1", "upgrade ART"),
    ] {
        let (_folder, path) = place();
        let journal = with_one_record(&path).await;
        journal.append(&"u".into(), &[said(0, "a"), said(1, "b"), said(2, "c")]).await.unwrap();
        Connection::open(&path).unwrap().execute_batch(damage).unwrap();
        assert_storage_error(&journal.read_all(&"u".into()).await.unwrap_err(), &path, words);
        assert_eq!(texts(&journal, "t").await, ["kept"]);
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_also_by_a_handle_that_is_open() {
    let (_folder, path) = place();
    let journal = with_one_record(&path).await;
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert_storage_error(&SqliteJournal::open(&path).await.unwrap_err(), &path, "format 99");
    assert_storage_error(&journal.append(&"t".into(), &[said(1, "no")]).await.unwrap_err(), &path, "upgrade ART");
}

#[tokio::test]
async fn another_programs_database_is_refused_untouched() {
    for theirs in ["CREATE TABLE threads (id)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"] {
        let (_folder, path) = place();
        Connection::open(&path).unwrap().execute_batch(theirs).unwrap();
        let before = fs::read(&path).unwrap();
        assert_storage_error(&SqliteJournal::open(&path).await.unwrap_err(), &path, "another program");
        assert!(fs::read(&path).unwrap() == before);
    }
}

#[tokio::test]
async fn a_path_that_cannot_be_a_file_is_named() {
    let (folder, path) = place();
    assert_storage_error(&SqliteJournal::open(folder.path()).await.unwrap_err(), folder.path(), "is a folder");
    fs::write(&path, "a file").unwrap();
    let below = path.join("threads.db");
    assert_storage_error(&SqliteJournal::open(&below).await.unwrap_err(), &below, "cannot open");
}

#[cfg(unix)]
#[tokio::test]
async fn an_append_to_a_deleted_file_is_not_called_durable() {
    let (_folder, path) = place();
    let journal = with_one_record(&path).await;
    fs::remove_file(&path).unwrap();
    assert_storage_error(&journal.append(&"t".into(), &[said(1, "no")]).await.unwrap_err(), &path, "deleted");
}

#[tokio::test]
async fn a_record_that_could_not_be_read_back_is_not_stored() {
    let (_folder, path) = place();
    let journal = with_one_record(&path).await;
    let deep = AgentState::new((0..200).fold(json!(0), |inner, _| json!([inner])));
    let error = journal.append(&"t".into(), &[Record::new(1, Entry::StateSet(deep))]).await.unwrap_err();
    assert_storage_error(&error, &path, "was not stored, as it could not be read back: its JSON is nested deeper");
    assert_eq!(texts(&journal, "t").await, ["kept"]);

    // The record's own braces count too.
    let readable = AgentState::new((0..124).fold(json!(0), |inner, _| json!([inner])));
    let records = [Record::new(0, Entry::StateSet(readable))];
    journal.append(&"deep".into(), &records).await.unwrap();
    assert_eq!(journal.read_all(&"deep".into()).await.unwrap(), records);
}
