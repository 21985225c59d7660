//! Approving or denying what a suspended run waits for.

use std::sync::Arc;

use art_core::{
    ErrorKind,
    journal::{Decision, Entry, JournalExt, Resolution},
};
use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Thread;
use crate::{
    Hub,
    excerpt::gist,
    links::Segment,
    respond::{Failure, Format, Input, Reply, in_time},
    text::day_and_hour,
};

/// How far back to look for the answer that came first.
const RECORDS_SEARCHED: u64 = 500;

#[derive(Deserialize)]
pub(crate) struct Answer {
    /// Names what the person saw, so that a stale page cannot approve a later call.
    suspension: String,
    approved: bool,
    #[serde(default)]
    reason: String,
    /// The value that a yes may need, from a program.
    answer: Option<Value>,
    /// The same from a form: JSON, or else a string.
    #[serde(default)]
    answer_text: String,
    /// Whether the form was on the page of all that waits.
    #[serde(default)]
    from_waiting: bool,
}

impl Answer {
    fn decision(&self) -> Decision {
        let mut decision = if self.approved { Decision::approve() } else { Decision::deny() };
        decision.reason = Some(self.reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        if self.approved {
            let typed = Some(self.answer_text.trim()).filter(|text| !text.is_empty());
            let typed = typed.map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into()));
            decision.answer = self.answer.clone().or(typed);
        }
        decision
    }
}

pub(crate) async fn decide(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id)): Path<(Segment, Segment)>,
    Input(answer): Input<Answer>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let id = &thread.summary.id;
    let wait = &answer.suspension;
    let outcome = match thread.queue {
        Some(queue) => in_time(queue.decide(thread.journal, id, wait, answer.decision())).await,
        None => in_time(thread.journal.resolve(id, wait, answer.decision())).await.map(|_| false),
    };
    let failure = match outcome {
        Ok(requeued) => {
            return format
                .done(if answer.from_waiting { "/waiting" } else { &thread.url }, json!({"requeued": requeued}));
        }
        Err(error) if error.kind() == ErrorKind::InvalidState => match earlier_answer(&thread, &answer).await? {
            Some(told) => Failure::new(StatusCode::CONFLICT, told).titled("This was decided already"),
            None => Failure::from(error).titled("This no longer waits for an answer"),
        },
        Err(error) => Failure::from(error).titled("Your answer was not taken"),
    };
    Err(failure.back_to("the thread", &thread.url))
}

/// Says which answer counted.
async fn earlier_answer(thread: &Thread<'_>, late: &Answer) -> Result<Option<String>, Failure> {
    let first = thread.summary.records.saturating_sub(RECORDS_SEARCHED);
    // The other answer may be newer than the summary.
    let records = in_time(thread.journal.read(&thread.summary.id, first, 2 * RECORDS_SEARCHED as usize)).await?;
    let earlier = records.iter().rev().find_map(|record| match record.entry() {
        Entry::Resolved(resolution) if resolution.suspension == late.suspension => Some((record.at, resolution)),
        _ => None,
    });
    let Some((at, Resolution { decision, timed_out, withdrawn, .. })) = earlier else { return Ok(None) };
    let (what, note) = match (timed_out, withdrawn, decision.approved) {
        (true, ..) => ("denied because nobody answered in time", None),
        (_, true, _) => ("withdrawn", None),
        (.., true) => ("approved", decision.reason.as_deref()),
        (.., false) => ("denied", decision.reason.as_deref()),
    };
    let note = note.map(|note| format!(", with the note “{}”", gist(note))).unwrap_or_default();
    let yours = if late.approved { "approval" } else { "denial" };
    Ok(Some(format!(
        "it was {what} on {} UTC{note}. That answer counts, and your {yours} changed nothing",
        day_and_hour(&at)
    )))
}
