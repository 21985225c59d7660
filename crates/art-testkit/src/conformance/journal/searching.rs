//! Searching what was asked and answered, and the totals.

use art_core::{
    Message, Metadata, ProviderConfig, Result, ToolCall, ToolOutput, Usage,
    journal::{
        Coverage, Decision, Entry, Fork, Journal, JournalExt, ModelReply, Record, Resolution, RunEnd, RunStart,
        RunStatus, ThreadFilter, ThreadQuery, Timestamp, ToolEnd,
    },
};

use super::samples::{said, suspension};

const HOUR: u64 = 3_600_000;

/// Appends entries, each with its time in milliseconds.
async fn write(journal: &dyn Journal, thread: &str, entries: impl IntoIterator<Item = (u64, Entry)>) -> Result<()> {
    let first = journal.summary(&thread.into()).await?.map_or(0, |summary| summary.records);
    let mut records = Vec::new();
    for (seq, (millis, entry)) in (first..).zip(entries) {
        records.push_mut(Record::new(seq, entry)).at = Timestamp::from_millis(millis);
    }
    journal.append(&thread.into(), &records).await
}

fn start(agent: &str) -> Entry {
    let mut start = RunStart::new("loop", ProviderConfig::new("lab", "small"));
    start.name = Some(agent.into());
    Entry::RunStarted(start)
}

fn reply(served_by: Option<&str>) -> Entry {
    let mut metadata = Metadata::new().with_usage(Usage::new(100, 7));
    metadata.served_by = served_by.map(Into::into);
    Entry::ModelReplied(ModelReply::new(Message::assistant("So."), metadata))
}

fn end(status: RunStatus, answer: &str) -> Entry {
    let mut end = RunEnd::new(status);
    end.response = Some(answer.into());
    Entry::RunEnded(end)
}

async fn ask(journal: &dyn Journal, thread: &str, agent: &str, question: &str, answer: &str) -> Result<()> {
    let output = ToolEnd::new(ToolCall::new("look", "{}").reference().clone(), ToolOutput::text("toolword"));
    let entries =
        [start(agent), Message::user(question).into(), Entry::ToolFinished(output), end(RunStatus::Success, answer)];
    write(journal, thread, entries.map(|entry| (HOUR, entry))).await
}

async fn ids(journal: &dyn Journal, filter: &ThreadFilter, query: ThreadQuery) -> Result<String> {
    loop {
        let found = journal.search(filter, &query).await?;
        if found.coverage != Coverage::CatchingUp {
            return Ok(found.threads.iter().map(|thread| thread.id.as_str()).collect::<Vec<_>>().join(" "));
        }
    }
}

async fn found(journal: &dyn Journal, words: &str) -> Result<String> {
    ids(journal, &ThreadFilter::default(), ThreadQuery::page(0, 10).with_search(words)).await
}

pub(super) async fn every_question_and_answer_is_searched(journal: &dyn Journal) -> Result<()> {
    ask(journal, "one", "billing", &format!("{} Invoices, ÄRGER 100% a_b \0", "x ".repeat(200)), "Refunded.").await?;
    ask(journal, "two", "tech", r#"Why does it's "c++" fail in 東京都? a"b\c"#, "See the invoice.").await?;
    assert_eq!(found(journal, "invoice").await?, "two one");
    ask(journal, "one", "billing", "And the zebra?", "Striped.").await?;
    for (words, expected) in [
        ("INVOICE", "one two"),
        ("zebra refund", "one"),
        ("\"ärger\"", "one"),
        ("voic? c++", "two"),
        ("東京", "two"),
        (r#"it's a"b\c"#, "two"),
        ("two", "two"),
        ("%", "one"),
        ("a_b", "one"),
        ("z_bra", ""),
        ("zebra OR fail", ""),
        ("toolword", ""),
    ] {
        assert_eq!(found(journal, words).await?, expected, "for {words}");
    }
    let all = ThreadFilter::default();
    let page = |offset| ThreadQuery::page(offset, 1).with_search("invoice");
    assert_eq!([ids(journal, &all, page(0)).await?, ids(journal, &all, page(1)).await?], ["one", "two"]);
    assert_eq!(ids(journal, &all.with_agent("tech"), page(0)).await?, "two");
    Ok(())
}

pub(super) async fn a_deleted_thread_is_not_found(journal: &dyn Journal) -> Result<()> {
    for thread in ["a", "b", "c"] {
        journal.append(&thread.into(), &[said(0, "forgotten")]).await?;
    }
    assert_eq!(found(journal, "forgotten").await?, "c b a");
    journal.delete(&"b".into()).await?;
    journal.delete(&"c".into()).await?;
    journal.append(&"c".into(), &[said(0, "afresh")]).await?;
    assert_eq!([found(journal, "forgotten").await?, found(journal, "afresh").await?], ["a", "c"]);
    journal.append(&"c".into(), &[said(1, "further")]).await?;
    assert_eq!(found(journal, "further").await?, "c");
    Ok(())
}

/// The hour, agent and model, and then runs, failed runs, their time, calls and input tokens.
async fn totals(journal: &dyn Journal, since: u64) -> Result<Vec<(String, [u64; 5])>> {
    loop {
        let totals = journal.totals(Timestamp::from_millis(since)).await?;
        if totals.coverage != Coverage::CatchingUp {
            let rows = totals.hours.into_iter().map(|total| {
                let hour = total.hour.as_millis() / HOUR;
                let work = total.work;
                let numbers = [work.runs, work.failed_runs, work.run_ms, work.calls, work.input_tokens];
                (format!("{hour} {} {}", total.agent, total.model), numbers)
            });
            return Ok(rows.collect());
        }
    }
}

pub(super) async fn work_is_totalled_once(journal: &dyn Journal) -> Result<()> {
    let waits = Entry::Suspended(suspension());
    write(journal, "t", [(HOUR, start("billing")), (HOUR + 30, reply(None)), (HOUR + 40, waits)]).await?;
    let first_hour = ("1 billing lab:small".to_owned(), [0, 0, 0, 1, 100]);
    assert_eq!(totals(journal, 0).await?, std::slice::from_ref(&first_hour));

    let approval = Entry::Resolved(Resolution::in_time(&suspension(), Decision::approve()));
    let fallback = reply(Some("lab:spare"));
    let failure = end(RunStatus::Error, "");
    let rest = [(2 * HOUR, approval), (3 * HOUR, Entry::RunResumed), (3 * HOUR + 1, fallback), (3 * HOUR + 2, failure)];
    write(journal, "t", rest).await?;
    let mut copy = journal.read_all(&"t".into()).await?;
    copy.push(Record::new(7, Entry::Forked(Fork::new("t".into(), 7))));
    journal.append(&"fork".into(), &copy).await?;

    let (all, late) = futures_util::future::try_join(totals(journal, 0), totals(journal, 3 * HOUR + 500)).await?;
    let third_hour =
        [("3 billing lab:small".to_owned(), [1, 1, 42, 0, 0]), ("3 billing lab:spare".to_owned(), [0, 0, 0, 1, 100])];
    assert_eq!(late, third_hour);
    assert_eq!(all, [&[first_hour][..], &third_hour].concat());
    Ok(())
}
