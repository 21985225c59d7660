//! Approving or denying what a suspended run waits for.

use std::sync::Arc;

use art_core::{
    ThreadId,
    journal::{Decision, JournalExt, Suspension, SuspensionKind, Timestamp},
};
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Thread;
use crate::{
    Hub,
    links::Segment,
    redact,
    respond::{Failure, Format, Input, Reply, in_time},
    text::indented,
};

const MOST_SHOWN: usize = 50;

/// An open suspension. Nothing of it is cut, since a person must see all that they approve.
#[derive(Clone, Serialize)]
pub(super) struct Question {
    pub(super) id: String,
    pub(super) kind: SuspensionKind,
    pub(super) tool: String,
    pub(super) reason: String,
    pub(super) arguments: String,
    pub(super) preview: Option<String>,
    pub(super) expires_at: Option<Timestamp>,
    pub(super) agent: Option<String>,
    /// The thread of the child that asks.
    pub(super) child: Option<ThreadId>,
    /// Whether a yes needs a value, which the form cannot give.
    pub(super) needs_value: bool,
}

impl Question {
    /// None in a child's thread, whose waits are answered in the top one.
    pub(super) async fn open_in(thread: &Thread<'_>) -> Result<Vec<Self>, Failure> {
        if thread.summary.parent.is_some() || thread.summary.open_suspension.is_none() {
            return Ok(Vec::new());
        }
        let open = in_time(thread.journal.suspensions(&thread.summary.id)).await?;
        Ok(open.into_iter().take(MOST_SHOWN).map(Self::new).collect())
    }

    fn new(open: Suspension) -> Self {
        Self {
            id: open.id,
            kind: open.kind,
            tool: open.request.call.name().to_owned(),
            reason: redact::call(&open.request.reason),
            arguments: redact::call(&indented(open.request.call.arguments())),
            preview: open.request.preview.as_deref().map(redact::call),
            expires_at: open.expires_at,
            agent: open.agent,
            child: open.child,
            needs_value: open.answer_schema.is_some()
                || matches!(open.kind, SuspensionKind::ToolResult | SuspensionKind::Signal),
        }
    }

    pub(super) fn is_timer(&self) -> bool {
        self.kind == SuspensionKind::Timer
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.expires_at.is_some_and(|limit| limit <= Timestamp::now())
    }

    pub(super) fn is_approval(&self) -> bool {
        self.kind == SuspensionKind::Approval
    }
}

#[derive(Deserialize)]
pub(crate) struct Answer {
    /// Names what the person saw, so that a stale page cannot approve a later call.
    suspension: String,
    approved: bool,
    #[serde(default)]
    reason: String,
}

pub(crate) async fn decide(
    State(hub): State<Arc<Hub>>,
    format: Format,
    Path((journal, id)): Path<(Segment, Segment)>,
    Input(answer): Input<Answer>,
) -> Reply {
    let thread = Thread::open(&hub, journal, id).await?;
    let mut decision = if answer.approved { Decision::approve() } else { Decision::deny() };
    decision.reason = Some(answer.reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    let id = &thread.summary.id;
    let requeued = match hub.queue_of(&thread.journal_name) {
        Some(queue) => in_time(queue.decide(thread.journal, id, &answer.suspension, decision)).await?,
        None => in_time(thread.journal.resolve(id, &answer.suspension, decision)).await.map(|_| false)?,
    };
    format.done(&thread.url, json!({"requeued": requeued}))
}

/// The command that continues a thread, safe to paste into a shell whatever its id.
pub(super) fn resume_command(thread: &ThreadId) -> String {
    let id = thread.as_str();
    if !id.starts_with('-') && id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter)) {
        return format!("art resume {id}");
    }
    format!("art resume -- '{}'", id.replace('\'', r"'\''"))
}
