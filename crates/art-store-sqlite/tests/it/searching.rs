//! The full-text index, which other releases know nothing of.

use art_core::journal::{Coverage, Journal, ThreadFilter, ThreadQuery};
use art_store_sqlite::SqliteJournal;
use rusqlite::Connection;

use crate::{place, said};

async fn count(journal: &SqliteJournal, words: &str) -> usize {
    loop {
        let found =
            journal.search(&ThreadFilter::default(), &ThreadQuery::page(0, 999).with_search(words)).await.unwrap();
        if found.coverage == Coverage::All {
            return found.threads.len();
        }
    }
}

#[tokio::test]
async fn the_first_release_takes_a_threads_words_out_of_the_file_when_it_deletes_it() {
    let (_folder, path) = place();
    let journal = SqliteJournal::open(&path).await.unwrap();
    journal.append(&"gone".into(), &[said(0, "ÆØÅ")]).await.unwrap();
    journal.append(&"kept".into(), &[said(0, "other")]).await.unwrap();
    assert_eq!(count(&journal, "æøå").await, 1);
    drop(journal);
    // Only the index has the word in lower case, and it may store it without its first byte.
    let has_the_word = || std::fs::read(&path).unwrap().windows(5).any(|bytes| bytes == &"æøå".as_bytes()[1..]);
    assert!(has_the_word());

    let database = Connection::open(&path).unwrap();
    let deletion = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; DELETE FROM threads WHERE id = 'gone'";
    database.execute_batch(deletion).unwrap();
    database.execute("INSERT INTO digest_words (digest_words, rank) VALUES ('integrity-check', 1)", []).unwrap();
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
    drop(database);
    assert!(!has_the_word());
}

#[tokio::test]
async fn two_processes_catch_up_over_several_batches_and_past_a_damaged_thread() {
    let (_folder, path) = place();
    let (one, other) = (SqliteJournal::open(&path).await.unwrap(), SqliteJournal::open(&path).await.unwrap());
    let mut appends = tokio::task::JoinSet::new();
    for number in 0..300 {
        let journal = one.clone();
        appends.spawn(async move { journal.append(&format!("t{number}").into(), &[said(0, "common")]).await.unwrap() });
    }
    appends.join_all().await;
    Connection::open(&path).unwrap().execute("UPDATE records SET json = '{' WHERE thread = 7", []).unwrap();
    // The damaged one is found by its title.
    assert_eq!(tokio::join!(count(&one, "common"), count(&other, "common")), (300, 300));
}
