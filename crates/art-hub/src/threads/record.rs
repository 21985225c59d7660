//! One record, whole, as it is stored.

use std::sync::Arc;

use art_core::journal::ThreadSummary;
use askama::Template;
use axum::extract::{Path, State};
use serde::Serialize;
use serde_json::{Value, json};

use super::Thread;
use crate::{
    Hub,
    links::Segment,
    redact,
    respond::{Failure, Format, Reply, View},
};

#[derive(Template, Serialize)]
#[template(path = "record.html")]
struct RecordPage {
    journal: String,
    thread: ThreadSummary,
    seq: u64,
    record: Value,
}

impl View for RecordPage {
    const SECTION: &str = "Threads";

    fn title(&self) -> String {
        format!("Record {}", self.seq)
    }

    fn is_live(&self) -> bool {
        false
    }
}

pub(crate) async fn record(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id, seq)): Path<(Segment, Segment, u64)>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let record = thread.follow(Some(seq)).await?;
    let record = record.ok_or_else(|| Failure::not_found(format!("the thread has no record {seq}")))?;
    let record = redact::json(json!(record));
    format.show(RecordPage { journal: thread.journal_name, thread: thread.summary, seq, record })
}
