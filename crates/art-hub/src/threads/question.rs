//! An open wait, as its form shows it.

use art_core::{
    Result, ThreadId,
    journal::{Journal, JournalExt, Suspension, SuspensionKind, Timestamp},
    masking::shapes,
};
use serde::Serialize;

use super::Standing;
use crate::excerpt::{indented, visible};

const MOST_SHOWN: usize = 50;

/// Nothing of it is cut, since a person must see all that they approve.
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
    /// Whether a yes needs a value.
    pub(super) needs_value: bool,
    /// The JSON Schema of that value.
    pub(super) answer_schema: Option<serde_json::Value>,
}

/// Nothing is hidden on a guess, since a model can give any part of a command a name such as `token`.
fn shown_in_full(text: &str) -> String {
    visible(&shapes::hide(text))
}

impl Question {
    pub(super) async fn open_in(journal: &dyn Journal, thread: &Standing) -> Result<Vec<Self>> {
        if !thread.takes_answers() {
            return Ok(Vec::new());
        }
        let mut open = journal.suspensions(&thread.id).await?;
        open.sort_by_key(|wait| !is_for_a_person(wait.kind));
        Ok(open.into_iter().take(MOST_SHOWN).map(Self::new).collect())
    }

    fn new(open: Suspension) -> Self {
        Self {
            id: open.id,
            kind: open.kind,
            tool: visible(open.request.call.name()),
            reason: shown_in_full(&open.request.reason),
            arguments: shown_in_full(&indented(open.request.call.arguments())),
            preview: open.request.preview.as_deref().map(shown_in_full),
            expires_at: open.expires_at,
            agent: open.agent,
            child: open.child,
            needs_value: open.answer_schema.is_some()
                || matches!(open.kind, SuspensionKind::ToolResult | SuspensionKind::Signal),
            answer_schema: open.answer_schema,
        }
    }

    /// Whether a list of this length may have left some out.
    pub(super) fn may_be_more_than(shown: &[Self]) -> bool {
        shown.len() == MOST_SHOWN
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

pub(super) fn is_for_a_person(kind: SuspensionKind) -> bool {
    matches!(kind, SuspensionKind::Approval | SuspensionKind::Question)
}
