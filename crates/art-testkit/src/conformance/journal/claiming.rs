//! One run for each thread at a time.

use art_core::{
    ErrorKind, Result, ThreadId,
    journal::{Journal, JournalExt},
};
use futures_util::future::join_all;

use super::samples::numbered;
use crate::conformance::report::eventually;

async fn is_busy(journal: &dyn Journal, thread: &ThreadId) -> bool {
    journal.claim(thread).await.is_err_and(|error| error.kind() == ErrorKind::ThreadBusy)
}

pub(super) async fn a_claim_is_exclusive_until_released(journal: &dyn Journal) -> Result<()> {
    let thread = "claimed".into();
    for _ in 0..3 {
        let claim = journal.claim(&thread).await?;
        assert!(is_busy(journal, &thread).await, "a second claim did not fail as busy");
        assert!(is_busy(journal, &thread).await, "a refused claim ended the one that holds");
        journal.claim(&"another".into()).await?.release().await;
        claim.release().await;
    }
    assert_eq!(journal.summary(&thread).await?, None, "a claim created the thread");
    Ok(())
}

pub(super) async fn a_dropped_claim_ends(journal: &dyn Journal) -> Result<()> {
    let thread = "dropped".into();
    drop(journal.claim(&thread).await?);
    assert!(eventually(|| async { journal.claim(&thread).await.is_ok() }).await, "the thread stays busy");
    Ok(())
}

pub(super) async fn a_claim_does_not_stop_appends(journal: &dyn Journal) -> Result<()> {
    let thread = "written".into();
    let records = numbered(0..2);
    let claim = journal.claim(&thread).await?;
    journal.append(&thread, &records).await?;
    assert_eq!(journal.read_all(&thread).await?, records);
    assert!(is_busy(journal, &thread).await, "an append ended the claim");
    claim.release().await;
    Ok(())
}

pub(super) async fn one_racing_claim_wins(journal: &dyn Journal) -> Result<()> {
    let thread = "wanted".into();
    let outcomes = join_all((0..8).map(|_| journal.claim(&thread))).await;
    let refusals: Vec<_> = outcomes.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.kind())).collect();
    assert_eq!(refusals, [ErrorKind::ThreadBusy; 7]);
    Ok(())
}
