//! A store need not keep snapshots. One that does never gives a wrong one.

use art_core::{
    Result,
    journal::{Journal, JournalExt},
};

use super::samples::numbered;

pub(super) async fn a_snapshot_comes_back_whole_or_not_at_all(journal: &dyn Journal) -> Result<()> {
    let thread = "kept".into();
    let other = "other".into();
    let records = numbered(0..3);
    journal.append(&thread, &records[..2]).await?;
    journal.append(&other, &records).await?;
    let summary = journal.summary(&thread).await?;
    for snapshot in ["first".to_owned(), "\0 '\" \\u0000 é ".repeat(50_000)] {
        journal.save_snapshot(&thread, &snapshot).await?;
        assert!(journal.snapshot(&thread).await?.is_none_or(|kept| kept == snapshot), "the snapshot has changed");
    }
    assert_eq!(journal.snapshot(&other).await?, None, "another thread has the snapshot");
    assert_eq!(journal.summary(&thread).await?, summary, "a snapshot changed the summary");
    journal.append(&thread, &records[2..]).await?;
    assert_eq!(journal.read_all(&thread).await?, records);
    Ok(())
}

pub(super) async fn a_snapshot_goes_with_its_thread(journal: &dyn Journal) -> Result<()> {
    let thread = "reused".into();
    journal.save_snapshot(&thread, "too early").await?;
    assert_eq!(journal.summary(&thread).await?, None, "a snapshot created the thread");
    journal.append(&thread, &numbered(0..1)).await?;
    assert_eq!(journal.snapshot(&thread).await?, None, "a snapshot from before the thread was kept");
    journal.save_snapshot(&thread, "of the first").await?;
    journal.delete(&thread).await?;
    journal.append(&thread, &numbered(0..1)).await?;
    assert_eq!(journal.snapshot(&thread).await?, None, "a snapshot outlived its thread");
    Ok(())
}
