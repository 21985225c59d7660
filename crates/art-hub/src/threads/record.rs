//! One record, whole: its texts, its pictures, and its JSON as it is stored.

use std::sync::Arc;

use art_core::{journal::Record, masking::rewrite_strings};
use askama::Template;
use axum::{
    extract::{Path, State},
    http::header,
    response::IntoResponse,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Standing, Thread,
    parts::{Excerpts, media_in, picture_type},
    steps,
};
use crate::{
    Hub,
    excerpt::{Excerpt, Extent, Reveal},
    links::Segment,
    paging::Position,
    redact,
    respond::{Failure, Format, Params, Reply, View},
};

#[derive(Template, Serialize)]
#[template(path = "record.html")]
struct RecordPage {
    journal: String,
    thread: Standing,
    seq: u64,
    record: Value,
    #[serde(skip)]
    texts: Vec<Excerpt>,
    /// Whether something in `record` was hidden that may be no secret.
    #[serde(skip)]
    has_guess: bool,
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

async fn read(thread: &Thread<'_>, seq: u64) -> Result<Record, Failure> {
    thread.record_at(Some(seq)).await?.ok_or_else(|| Failure::not_found(format!("the thread has no record {seq}")))
}

pub(crate) async fn record(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id, Position(seq))): Path<(Segment, Segment, Position)>,
    Params(Reveal { reveal }): Params<Reveal>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let record = read(&thread, seq).await?;
    let texts = texts(&record, Excerpts { thread_url: &thread.url, extent: Extent::whole(reveal) });
    let mut revealed = json!(record);
    rewrite_strings(&mut revealed, &redact::certain);
    let record = if reveal { revealed.clone() } else { redact::json(revealed.clone()) };
    let has_guess = record != revealed;
    format.show(RecordPage { journal: thread.journal_name, thread: thread.summary, seq, record, texts, has_guess })
}

fn texts(record: &Record, excerpts: Excerpts<'_>) -> Vec<Excerpt> {
    match (steps::of(std::slice::from_ref(record), excerpts).pop(), record.message()) {
        (Some(step), _) => step.excerpts,
        (None, Some(message)) => excerpts.message(record.seq, &message),
        (None, None) => Vec::new(),
    }
}

pub(crate) async fn picture(
    State(hub): State<Arc<Hub>>,
    Path((journal, id, Position(seq), Position(index))): Path<(Segment, Segment, Position, Position)>,
) -> Reply {
    let message = read(&Thread::open(&hub, journal, id).await?, seq).await?.message();
    let media = message.as_ref().and_then(|message| media_in(message).nth(index.try_into().ok()?));
    match media.and_then(|media| picture_type(media).zip(media.to_bytes())) {
        Some((media_type, bytes)) => Ok(([(header::CONTENT_TYPE, media_type)], bytes).into_response()),
        None => Err(Failure::not_found(format!("record {seq} has no picture {index}"))),
    }
}
