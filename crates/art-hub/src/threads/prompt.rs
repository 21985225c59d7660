//! What one model call was sent.

use std::sync::Arc;

use art_core::{
    Role,
    journal::{Entry, Record, Timestamp},
};
use askama::Template;
use axum::extract::{Path, State};
use serde::Serialize;

use super::{Standing, Thread, parts::Excerpts};
use crate::{
    Hub,
    excerpt::{Excerpt, Extent},
    links::Segment,
    paging::{Paged, Pager, Position},
    respond::{Failure, Format, Params, Reply, View},
};

const PAGE_RECORDS: u64 = 100;
const EXTENT: Extent = Extent::up_to(100_000);

#[derive(Template, Serialize)]
#[template(path = "prompt.html")]
struct PromptPage {
    journal: String,
    thread: Standing,
    seq: u64,
    at: Timestamp,
    /// On the first page only.
    tools: Vec<Excerpt>,
    messages: Vec<Sent>,
    page: Pager,
}

#[derive(Serialize)]
struct Sent {
    seq: u64,
    role: Role,
    parts: Vec<Excerpt>,
}

impl View for PromptPage {
    const SECTION: &str = "Threads";

    fn title(&self) -> String {
        format!("Prompt of call {}", self.seq)
    }

    fn is_live(&self) -> bool {
        false
    }
}

pub(crate) async fn prompt(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id, Position(seq))): Path<(Segment, Segment, Position)>,
    Params(Paged { from }): Params<Paged>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let record = thread.record_at(Some(seq)).await?;
    let Some((at, Entry::ModelRequested(request))) = record.as_ref().map(|record| (record.at, record.entry())) else {
        return Err(Failure::not_found(format!("record {seq} of the thread is not a model call")));
    };
    let total = request.prompt.spans.iter().map(length).fold(0, u64::saturating_add);
    let page = Pager::counted(from.unwrap_or(0), PAGE_RECORDS, total);
    let on_first_page = |seq: Option<u64>| seq.filter(|_| page.from == 0);
    let system = thread.record_at(on_first_page(request.prompt.system)).await?;
    let mut messages: Vec<_> = system.iter().filter_map(|record| sent(record, &thread.url)).collect();
    for (first, count) in stretches(&request.prompt.spans, &page) {
        let records = thread.read(first, count).await?;
        let found = records.iter().filter_map(|record| sent(record, &thread.url));
        messages.extend(found.filter(|message| message.role != Role::System));
    }
    let tools = thread.record_at(on_first_page(request.tools)).await?.as_ref().map(offered).unwrap_or_default();
    format.show(PromptPage { journal: thread.journal_name, thread: thread.summary, seq, at, tools, messages, page })
}

fn length(&(first, last): &(u64, u64)) -> u64 {
    last.saturating_add(1).saturating_sub(first)
}

/// The first record and the length of each piece of `spans` that falls on the page.
fn stretches(spans: &[(u64, u64)], page: &Pager) -> Vec<(u64, u64)> {
    let mut to_skip = page.from;
    let mut wanted = page.size;
    let mut pieces = Vec::new();
    for span in spans {
        let skipped = to_skip.min(length(span));
        let taken = wanted.min(length(span) - skipped);
        to_skip -= skipped;
        wanted -= taken;
        if taken > 0 {
            pieces.push((span.0 + skipped, taken));
        }
    }
    pieces
}

fn sent(record: &Record, thread_url: &str) -> Option<Sent> {
    let message = record.message()?;
    let parts = Excerpts { thread_url, extent: EXTENT }.message(record.seq, &message);
    Some(Sent { seq: record.seq, role: message.role(), parts })
}

fn offered(record: &Record) -> Vec<Excerpt> {
    let Entry::ToolsOffered(tools) = record.entry() else { return Vec::new() };
    let described = tools.iter().map(|tool| (&tool.name, format!("{}\n\n{:#}", tool.description, tool.parameters)));
    described.map(|(name, text)| EXTENT.excerpt(name, &text).folded()).collect()
}
