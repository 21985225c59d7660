//! Appending, reading and deleting.

use art_core::{
    ErrorKind, Result, ThreadId,
    journal::{Decision, Entry, FORMAT_VERSION, Journal, JournalExt, Record, ThreadQuery},
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::samples::{every_kind, nested, numbered, said, suspension};

const RACERS: usize = 8;

pub(super) fn failure<T>(outcome: &Result<T>) -> Option<ErrorKind> {
    outcome.as_ref().err().map(art_core::Error::kind)
}

pub(super) async fn a_missing_thread_is_empty(journal: &dyn Journal) -> Result<()> {
    let thread = "missing".into();
    journal.append(&thread, &[]).await?;
    assert_eq!(journal.read_all(&thread).await?, []);
    assert_eq!(journal.summary(&thread).await?, None, "an append of nothing created the thread");
    assert_eq!(journal.list(&ThreadQuery::page(0, 10)).await?, []);
    assert!(!journal.delete(&thread).await?, "delete says that it existed");
    Ok(())
}

pub(super) async fn every_entry_round_trips(journal: &dyn Journal) -> Result<()> {
    let thread = "kinds".into();
    let records = every_kind();
    journal.append(&thread, &records).await?;
    let read = journal.read_all(&thread).await?;
    assert_eq!(read.len(), records.len());
    for (read, written) in read.iter().zip(&records) {
        assert!(read == written, "{:.400} came back as {:.400}", written.to_json()?, read.to_json()?);
    }
    Ok(())
}

pub(super) async fn a_skippable_record_comes_back_whole(journal: &dyn Journal) -> Result<()> {
    let entry = json!({"type": "not_invented_yet", "data": {"big": u64::MAX, "list": []}});
    let later = json!({"v": FORMAT_VERSION + 1, "seq": 1, "at": 7, "skippable": true, "new": "é", "entry": entry});
    let thread = "later".into();
    let records = [said(0, "one"), Record::from_json(&later.to_string())?, said(2, "two")];
    journal.append(&thread, &records).await?;
    let read = journal.read_all(&thread).await?;
    assert_eq!(read, records);
    assert_eq!(*read[1].entry(), Entry::Skipped);
    assert_eq!(serde_json::from_str::<Value>(&read[1].to_json()?).ok(), Some(later));
    Ok(())
}

pub(super) async fn reads_are_paged(journal: &dyn Journal) -> Result<()> {
    let thread = "pages".into();
    let records = numbered(0..1200);
    journal.append(&thread, &records[..11]).await?;
    journal.append(&thread, &records[11..]).await?;
    let pages = [
        (0, usize::MAX, 0..1200),
        (0, 0, 0..0),
        (5, 0, 0..0),
        (0, 1, 0..1),
        (9, 3, 9..12),
        (1199, 5, 1199..1200),
        (7, usize::MAX, 7..1200),
        (1200, 5, 0..0),
        (u64::MAX, usize::MAX, 0..0),
    ];
    for (from, limit, expected) in pages {
        let read = journal.read(&thread, from, limit).await?;
        assert!(read == records[expected.clone()], "read({from}, {limit}) is not records {expected:?}");
    }
    Ok(())
}

pub(super) async fn a_wrong_sequence_number_conflicts(journal: &dyn Journal) -> Result<()> {
    let thread = "conflict".into();
    let records = numbered(0..2);
    assert_eq!(failure(&journal.append(&thread, &numbered(1..2)).await), Some(ErrorKind::Conflict));
    assert_eq!(journal.summary(&thread).await?, None, "a refused append created the thread");
    journal.append(&thread, &records).await?;
    for seq in [0, 1, 3, u64::MAX] {
        let outcome = journal.append(&thread, &[said(seq, "late")]).await;
        assert_eq!(failure(&outcome), Some(ErrorKind::Conflict), "record {seq} after two records");
    }
    assert_eq!(journal.read_all(&thread).await?, records);
    Ok(())
}

pub(super) async fn a_batch_is_stored_whole_or_not_at_all(journal: &dyn Journal) -> Result<()> {
    let thread = "batch".into();
    let records = numbered(0..1);
    journal.append(&thread, &records).await?;
    let before = journal.summary(&thread).await?;
    for second in [1, 3] {
        let outcome = journal.append(&thread, &[said(1, "fits"), said(second, "does not")]).await;
        assert_eq!(failure(&outcome), Some(ErrorKind::Conflict), "a batch of records 1 and {second}");
    }
    assert_eq!(journal.read_all(&thread).await?, records);
    assert_eq!(journal.summary(&thread).await?, before);
    Ok(())
}

pub(super) async fn a_deep_record_is_read_back_or_refused(journal: &dyn Journal) -> Result<()> {
    let thread = "deep".into();
    let mut stored = Vec::new();
    for depth in [100, 122, 123, 124, 125, 200] {
        for entry in nested(depth) {
            let seq = stored.len() as u64;
            let batch = [said(seq, "beside it"), Record::new(seq + 1, entry)];
            match journal.append(&thread, &batch).await {
                Ok(()) => stored.extend(batch),
                Err(error) => assert!(depth > 100 && error.kind() == ErrorKind::Storage, "{depth} levels: {error}"),
            }
            assert!(journal.read_all(&thread).await? == stored, "the thread is wrong after JSON of {depth} levels");
        }
    }
    Ok(())
}

pub(super) async fn one_racing_writer_wins(journal: &dyn Journal) -> Result<()> {
    let thread = "race".into();
    let mut won = Vec::new();
    for seq in (0..10).step_by(2) {
        let batch = |writer| [seq, seq + 1].map(|seq| said(seq, &format!("writer {writer}")));
        let batches: Vec<_> = (0..RACERS).map(batch).collect();
        let outcomes = join_all(batches.iter().map(|batch| journal.append(&thread, batch))).await;
        for (batch, outcome) in batches.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => won.extend(batch),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Conflict, "a loser was told: {error}"),
            }
        }
        assert_eq!(won.len() as u64, seq + 2, "record {seq} did not have exactly one winner");
    }
    assert_eq!(journal.read_all(&thread).await?, won);
    Ok(())
}

pub(super) async fn one_racing_decision_wins(journal: &dyn Journal) -> Result<()> {
    let thread = "decision".into();
    let wait = suspension();
    journal.append(&thread, &[Record::new(0, Entry::Suspended(wait.clone()))]).await?;
    let outcomes = join_all((0..RACERS).map(|_| journal.resolve(&thread, &wait.id, Decision::approve()))).await;
    let refusals: Vec<_> = outcomes.iter().filter_map(failure).collect();
    assert_eq!(refusals, [ErrorKind::InvalidState; RACERS - 1]);
    assert_eq!(journal.read_all(&thread).await?.len(), 2);
    Ok(())
}

pub(super) async fn odd_thread_ids_stay_apart(journal: &dyn Journal) -> Result<()> {
    let long = "long".repeat(500);
    let longer = format!("{long}er");
    let plain = ["a", "A", "a ", "1", "01", "1.0", "é", "e\u{301}", "🦀", &long, &longer];
    let meaningful = ["a:records", "a:claim", "a/b", "../a", "{a}", "*", "%", "_", "it's \"so\"", "a\nb", "a\0b"];
    let ids: Vec<ThreadId> = plain.into_iter().chain(meaningful).map(Into::into).collect();
    let records: Vec<_> = (0..ids.len()).map(|number| [said(0, &format!("thread {number}"))]).collect();
    let mut claims = Vec::new();
    for (id, records) in ids.iter().zip(&records) {
        journal.append(id, records).await?;
        claims.push(journal.claim(id).await?);
    }
    join_all(claims.into_iter().map(|claim| claim.release())).await;
    let listed = journal.list(&ThreadQuery::page(0, 100)).await?;
    assert_eq!(listed.len(), ids.len());
    for (id, records) in ids.iter().zip(&records) {
        assert!(listed.iter().any(|thread| thread.id == *id), "{id:?} is not listed");
        assert_eq!(journal.read_all(id).await?, records, "in {id:?}");
        assert!(journal.delete(id).await?, "{id:?} went with another thread");
    }
    assert_eq!(failure(&journal.append(&"".into(), &records[0]).await), Some(ErrorKind::InvalidConfig), "an empty id");
    Ok(())
}

pub(super) async fn a_deleted_thread_starts_afresh(journal: &dyn Journal) -> Result<()> {
    let gone = "gone".into();
    let kept = "kept".into();
    journal.append(&gone, &numbered(0..3)).await?;
    journal.append(&kept, &numbered(0..2)).await?;
    assert!(journal.delete(&gone).await?);
    assert!(!journal.delete(&gone).await?, "it was deleted twice");
    assert_eq!((journal.read_all(&gone).await?, journal.summary(&gone).await?), (vec![], None));
    assert_eq!(journal.list(&ThreadQuery::page(0, 10)).await?.len(), 1);
    assert_eq!(journal.read_all(&kept).await?.len(), 2);
    assert_eq!(failure(&journal.append(&gone, &numbered(3..4)).await), Some(ErrorKind::Conflict), "its old writer");

    let fresh = [said(0, "anew")];
    journal.append(&gone, &fresh).await?;
    assert_eq!(journal.read_all(&gone).await?, fresh);
    assert_eq!(journal.summary(&gone).await?.map(|summary| summary.title).as_deref(), Some("anew"));
    Ok(())
}
