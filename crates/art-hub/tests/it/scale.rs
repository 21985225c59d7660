//! Ten thousand threads, one of them a thousand steps long.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use art_core::{
    Result, ThreadId, ToolCall, ToolOutput, async_trait,
    journal::{
        Entry, ItemChange, ItemStatus, Journal, MemoryJournal, Plan, Record, RunEnd, RunStatus, ThreadClaim,
        ThreadQuery, ThreadSummary, TodoItem,
    },
};
use art_hub::Hub;
use serde_json::{Value, json};

use crate::support::{Site, Story, column};

const STEPS: usize = 1_000;

/// Counts the summaries and the records that leave it.
#[derive(Default)]
struct Counting {
    inner: MemoryJournal,
    summaries: AtomicUsize,
    records: AtomicUsize,
}

#[async_trait]
impl Journal for Counting {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        self.inner.append(thread, records).await
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        self.inner.read(thread, from, limit).await.inspect(|found| _ = self.records.fetch_add(found.len(), Relaxed))
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        self.summaries.fetch_add(1, Relaxed);
        self.inner.summary(thread).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.inner.list(query).await.inspect(|found| _ = self.summaries.fetch_add(found.len(), Relaxed))
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        self.inner.delete(thread).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        self.inner.claim(thread).await
    }
}

/// A plan near its start, then a thousand calls with a tool each, and a last request that holds them all.
fn long_story() -> (Story, u64) {
    let mut story = Story::asking("Count the stars");
    let mut plan = Plan::default();
    plan.items.push_mut(TodoItem::default()).id = "1".into();
    story.add(Entry::Planned(plan));
    story.add(Entry::ItemChanged(ItemChange::new("1", ItemStatus::InProgress, None)));
    for step in 0..STEPS {
        story.use_tool(ToolCall::new("count", "{}"), ToolOutput::text(step.to_string()));
    }
    let last_request = story.request();
    (story, last_request)
}

/// The items of every page of a route, by following `next`.
async fn walk(site: &Site, path: &str, list: &str) -> Vec<Value> {
    let (mut items, mut from) = (Vec::new(), json!(0));
    while !from.is_null() {
        let page = site.json(&format!("{path}from={from}")).await;
        items.extend(page[list].as_array().unwrap().iter().cloned());
        from = page["page"]["next"].clone();
    }
    items
}

#[tokio::test]
async fn every_page_reads_only_what_it_shows() {
    let (journal, mut short, (long, call)) = (Arc::new(Counting::default()), Story::asking("Hello"), long_story());
    short.add(Entry::RunEnded(RunEnd::new(RunStatus::Success)));
    for number in 1..10_000 {
        short.save(&journal, &format!("t{number}")).await;
    }
    long.save(&journal, "long").await;
    let _claim = journal.claim(&"long".into()).await.unwrap();
    let site = Site::of(Hub::new().with_journal("local", Arc::clone(&journal))).await;

    for (path, summaries, records) in [
        ("/threads", 50 + 1, 0),
        ("/threads?from=9990", 10, 0),
        ("/threads?q=stars&titles=true", 1, 0),
        // A page, its margins, the plan and its one item.
        ("/threads/local/long", 1, 200 + 20 + 2),
        ("/threads/local/long?from=2000", 1, 200 + 2 * 20 + 2),
        // A page, the request and the system prompt.
        (&format!("/threads/local/long/calls/{call}"), 1, 100 + 2),
        (&format!("/threads/local/long/calls/{call}?from=3000"), 1, 100 + 1),
        ("/threads/local/long/records/2000", 1, 1),
        ("/metrics", 1, 0),
    ] {
        let page = site.page(path).await;
        assert_eq!(
            (journal.summaries.swap(0, Relaxed), journal.records.swap(0, Relaxed)),
            (summaries, records),
            "{path}"
        );
        assert!(page.len() < 250_000, "{path} has {} bytes", page.len());
    }
    assert_eq!(walk(&site, "/threads?q=t99&", "threads").await.len(), 111);
    assert!(site.page("/threads?q=t99").await.contains("?q=t99&#38;from=50"));
}

#[tokio::test]
async fn paging_loses_and_repeats_nothing() {
    let (journal, (long, call)) = (MemoryJournal::new(), long_story());
    long.save(&journal, "long").await;
    let site = Site::of(Hub::new().with_journal("local", journal)).await;

    let steps = walk(&site, "/threads/local/long?", "steps").await;
    let tools: Value = steps.iter().filter(|step| step["kind"] == "tool").cloned().collect();
    assert_eq!(column(&tools, "gist"), (0..STEPS).map(|step| step.to_string()).collect::<Value>());
    assert_eq!(steps.iter().filter(|step| step["kind"] == "model" && step["duration_ms"] == 100).count(), STEPS);

    let Entry::ModelRequested(request) = long.records[call as usize].entry() else { panic!("not a request") };
    let roles: Value = request.prompt.resolve(&long.records).iter().map(|message| json!(message.role())).collect();
    let messages = walk(&site, &format!("/threads/local/long/calls/{call}?"), "messages").await;
    assert_eq!(column(&messages.into(), "role"), roles);
}
