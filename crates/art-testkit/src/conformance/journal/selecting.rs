//! Finding threads by status, agent, user and parent, and those that a host has work on.

use art_core::{
    Message, ProviderConfig, Result,
    journal::{
        Delivery, Entry, InboxMessage, Journal, JournalExt, Record, RunEnd, RunStart, RunStatus, SuspensionKind,
        ThreadFilter, ThreadQuery, ThreadStatus, Timestamp,
    },
};

use super::samples::{child_start, step_wait};

async fn write(journal: &dyn Journal, thread: &str, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
    let next = journal.summary(&thread.into()).await?.map_or(0, |summary| summary.records);
    let record = |(seq, entry)| {
        let mut record = Record::new(seq, entry);
        record.trace_id = Some(format!("run-{seq}").into());
        record
    };
    let records: Vec<_> = (next..).zip(entries).map(record).collect();
    journal.append(&thread.into(), &records).await
}

fn started(agent: &str, user: &str) -> Entry {
    let mut start = RunStart::new("loop", ProviderConfig::new("provider", "model"));
    start.name = Some(agent.into());
    start.user_id = Some(user.into());
    Entry::RunStarted(start)
}

fn ended() -> Entry {
    Entry::RunEnded(RunEnd::new(RunStatus::Success))
}

fn sleeps_until(millis: u64) -> [Entry; 2] {
    let mut timer = step_wait("nap", SuspensionKind::Timer);
    timer.expires_at = Some(Timestamp::from_millis(millis));
    [Entry::Suspended(timer), Entry::RunSuspended]
}

fn received(id: &str, delivery: Delivery) -> Entry {
    let mut message = InboxMessage::new(id.into(), "billing", Message::user("Are you there?"));
    message.delivery = delivery;
    Entry::Received(message)
}

async fn page(journal: &dyn Journal, filter: ThreadFilter, query: ThreadQuery) -> Result<Vec<String>> {
    Ok(journal.select(&filter, &query).await?.iter().map(|thread| thread.id.to_string()).collect())
}

async fn ids(journal: &dyn Journal, filter: ThreadFilter) -> Result<Vec<String>> {
    page(journal, filter, ThreadQuery::page(0, usize::MAX)).await
}

pub(super) async fn filters_keep_the_threads_that_match(journal: &dyn Journal) -> Result<()> {
    write(journal, "a", [started("billing", "u:1"), ended()]).await?;
    write(journal, "b", [started("tech", "u:1")]).await?;
    write(journal, "c", [started("billing", "u'%")]).await?;
    write(journal, "b/child", [Entry::RunStarted(child_start("b")), ended()]).await?;
    let all = ThreadFilter::default;
    let cases: [(_, &[&str]); 8] = [
        (all(), &["b/child", "c", "b", "a"]),
        (all().with_status(ThreadStatus::Running), &["c", "b"]),
        (all().with_status(ThreadStatus::Stopped(RunStatus::Success)), &["b/child", "a"]),
        (all().with_agent("billing"), &["b/child", "c", "a"]),
        (all().with_user("u'%"), &["c"]),
        (all().with_user("u"), &[]),
        (all().with_parent("b"), &["b/child"]),
        (all().with_user("u:1").with_agent("billing"), &["a"]),
    ];
    for (filter, expected) in cases {
        assert_eq!(ids(journal, filter.clone()).await?, expected, "{filter:?}");
    }
    assert_eq!(page(journal, all().with_agent("billing"), ThreadQuery::page(1, 1)).await?, ["c"]);
    assert_eq!(page(journal, all().with_user("u:1"), ThreadQuery::page(0, 9).with_search("A")).await?, ["a"]);

    write(journal, "b", [ended(), started("billing", "another")]).await?;
    journal.delete(&"c".into()).await?;
    assert_eq!(ids(journal, all().with_agent("tech")).await?, [""; 0], "the agent of an earlier run");
    assert_eq!(ids(journal, all().with_user("u:1")).await?, ["b", "a"], "a thread stays its first user's");
    assert_eq!(ids(journal, all().with_status(ThreadStatus::Running)).await?, ["b"]);
    Ok(())
}

pub(super) async fn threads_are_due_while_a_host_has_work_on_them(journal: &dyn Journal) -> Result<()> {
    let due_by = |millis| ids(journal, ThreadFilter::default().with_due_by(Timestamp::from_millis(millis)));
    write(journal, "done", [started("a", "u"), ended()]).await?;
    write(journal, "open", [started("a", "u")]).await?;
    write(journal, "open/child", [Entry::RunStarted(child_start("open"))]).await?;
    write(journal, "asleep", [started("a", "u")].into_iter().chain(sleeps_until(2000))).await?;
    write(journal, "inbox", [received("run-1", Delivery::Queue)]).await?;
    assert_eq!(due_by(1999).await?, ["inbox", "open"]);
    assert_eq!(due_by(2000).await?, ["inbox", "asleep", "open"]);

    write(journal, "open", [ended()]).await?;
    write(journal, "inbox", [started("a", "u"), ended()]).await?;
    write(journal, "asleep", [received("later", Delivery::Queue)]).await?;
    assert_eq!(due_by(1999).await?, [""; 0]);
    write(journal, "asleep", [received("now", Delivery::Aside)]).await?;
    assert_eq!(due_by(1999).await?, ["asleep"]);
    journal.delete(&"asleep".into()).await?;
    assert_eq!(due_by(u64::MAX).await?, [""; 0]);
    Ok(())
}

pub(super) async fn an_open_run_without_a_claim_is_interrupted(journal: &dyn Journal) -> Result<()> {
    let with_status = async |status| {
        let threads = journal.threads(&ThreadFilter::default().with_status(status), &ThreadQuery::page(0, 9)).await?;
        Result::Ok(threads.into_iter().map(|thread| thread.id.to_string()).collect::<Vec<_>>())
    };
    write(journal, "held", [started("a", "u")]).await?;
    write(journal, "left", [started("a", "u")]).await?;
    let claim = journal.claim(&"held".into()).await?;
    assert_eq!(with_status(ThreadStatus::Running).await?, ["held"]);
    assert_eq!(with_status(ThreadStatus::Interrupted).await?, ["left"]);
    assert!(journal.is_claimed(&"held".into()).await?, "looking at a claim ended it");
    journal.claim(&"left".into()).await?.release().await;
    claim.release().await;
    assert_eq!(with_status(ThreadStatus::Interrupted).await?, ["left", "held"]);
    Ok(())
}
