//! Several open waits on one thread, which are found through its summary.

use art_core::{
    ErrorKind, Result, ThreadId,
    journal::{Decision, Entry, Journal, JournalExt, Record, Suspension, SuspensionKind},
};
use futures_util::future::try_join_all;
use serde_json::json;

use super::{
    appending::failure,
    samples::{child_start, step_wait},
};

/// A thread whose run is suspended on `waits`. The ids do not sort in the order of their records.
async fn suspended(journal: &dyn Journal) -> Result<(ThreadId, [Suspension; 3])> {
    let waits = [
        step_wait("refund", SuspensionKind::Approval),
        step_wait("paid", SuspensionKind::Signal),
        step_wait("sign-off", SuspensionKind::Question),
    ];
    let entries = waits.clone().map(Entry::Suspended).into_iter().chain([Entry::RunSuspended]);
    let records: Vec<_> = (0..).zip(entries).map(|(seq, entry)| Record::new(seq, entry)).collect();
    let thread = "waits".into();
    journal.append(&thread, &records).await?;
    Ok((thread, waits))
}

pub(super) async fn several_waits_are_answered_one_by_one(journal: &dyn Journal) -> Result<()> {
    let (thread, waits) = suspended(journal).await?;
    assert_eq!(journal.suspensions(&thread).await?, waits);
    journal.resolve(&thread, "sign-off", Decision::deny()).await?;
    assert_eq!(journal.suspensions(&thread).await?, waits[..2]);
    journal.resolve(&thread, "refund", Decision::approve()).await?;
    assert_eq!(journal.suspensions(&thread).await?, waits[1..2]);
    for id in ["refund", "unknown"] {
        let outcome = journal.resolve(&thread, id, Decision::approve()).await;
        assert_eq!(failure(&outcome), Some(ErrorKind::InvalidState), "an answer to {id}, which is not open");
    }
    assert_eq!(failure(&journal.suspensions(&"missing".into()).await), Some(ErrorKind::NotFound));
    Ok(())
}

pub(super) async fn racing_answers_to_different_waits_all_count(journal: &dyn Journal) -> Result<()> {
    let (thread, waits) = suspended(journal).await?;
    try_join_all(waits.iter().map(|wait| journal.resolve(&thread, &wait.id, Decision::approve()))).await?;
    assert_eq!(journal.suspensions(&thread).await?, []);
    assert_eq!(journal.read(&thread, 4, usize::MAX).await?.len(), waits.len());
    Ok(())
}

pub(super) async fn a_signal_ends_its_wait_or_is_kept(journal: &dyn Journal) -> Result<()> {
    let (thread, waits) = suspended(journal).await?;
    let early = journal.signal(&thread, "shipped", json!(1)).await?;
    assert!(matches!(early.entry(), Entry::Signalled(signal) if signal.value == 1), "{early:?}");
    assert_eq!(journal.suspensions(&thread).await?, waits);

    let awaited = journal.signal(&thread, "paid", json!(2)).await?;
    assert!(matches!(awaited.entry(), Entry::Resolved(end) if end.decision == Decision::answer(2)), "{awaited:?}");
    let [refund, _, sign_off] = waits;
    assert_eq!(journal.suspensions(&thread).await?, [refund, sign_off]);
    assert_eq!(journal.read(&thread, 4, usize::MAX).await?, [early, awaited]);
    Ok(())
}

pub(super) async fn a_child_is_answered_through_its_parent(journal: &dyn Journal) -> Result<()> {
    let child = "parent/call-1/billing".into();
    let wait = step_wait("refund", SuspensionKind::Approval);
    let records = [Record::new(0, Entry::RunStarted(child_start("parent"))), Record::new(1, Entry::Suspended(wait))];
    journal.append(&child, &records).await?;
    assert_eq!(failure(&journal.resolve(&child, "refund", Decision::approve()).await), Some(ErrorKind::InvalidState));
    assert_eq!(failure(&journal.signal(&child, "paid", json!(1)).await), Some(ErrorKind::InvalidState));
    assert_eq!(journal.read_all(&child).await?, records);
    Ok(())
}
