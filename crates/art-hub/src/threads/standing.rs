//! Where a thread truly stands, and what to do next.

use std::ops::Deref;

use art_core::{
    Result, ThreadId,
    journal::{Entry, Journal, RunStatus, ThreadStatus, ThreadSummary},
};
use art_queue::Client;
use serde::Serialize;

use crate::{excerpt::in_order, redact};

/// The state of a run that has its answer, and that no process has taken up since.
pub(super) const DECIDED: &str = "decided";
pub(super) const CANCELLED: &str = "cancelled";

/// A summary whose status tells a running thread from an interrupted one.
#[derive(Serialize)]
pub(crate) struct Standing {
    #[serde(flatten)]
    summary: ThreadSummary,
    /// The status, unless the hub knows better.
    pub(super) state: String,
    /// What a person can do about it.
    pub(super) advice: Option<Advice>,
}

#[derive(Serialize)]
pub(super) struct Advice {
    pub(super) text: &'static str,
    pub(super) command: Option<String>,
}

impl Deref for Standing {
    type Target = ThreadSummary;

    fn deref(&self) -> &ThreadSummary {
        &self.summary
    }
}

impl Standing {
    /// `summary` has its true status. `queue` is the one whose workers run the journal's threads.
    pub(super) async fn of(journal: &dyn Journal, queue: Option<&Client>, mut summary: ThreadSummary) -> Result<Self> {
        summary.title = in_order(&redact::text(&summary.title));
        let mut state = summary.status.to_string();
        if summary.status == ThreadStatus::Interrupted {
            let last = journal.read(&summary.id, summary.records.saturating_sub(1), 1).await?.pop();
            if last.is_some_and(|last| matches!(last.entry(), Entry::Resolved(_))) {
                state = DECIDED.into();
            }
        }
        if summary.is_told_to_stop {
            state = "stopping".into();
        }
        if let Some(queue) = queue.filter(|_| summary.has_open_run() && summary.status != ThreadStatus::Running)
            && queue.job_of(journal, &summary).await?.is_some_and(|job| job.is_canceled)
        {
            state = CANCELLED.into();
        }
        let advice = match queue {
            _ if summary.parent.is_some() => None,
            Some(_) => advice_for_a_job(&state),
            None => advice_for_a_local_run(&state, &summary.id),
        };
        Ok(Self { summary, state, advice })
    }

    /// What it is called: its first question, or its id until it has one.
    pub(super) fn name(&self) -> &str {
        if self.title.is_empty() { self.id.as_str() } else { &self.title }
    }

    /// A child's waits are answered in the top thread, and those of a run that is being stopped not at all.
    pub(super) fn takes_answers(&self) -> bool {
        self.parent.is_none() && self.open_suspension.is_some() && !self.is_told_to_stop && self.state != CANCELLED
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.status == ThreadStatus::Stopped(RunStatus::Suspended)
    }
}

fn advice_for_a_local_run(state: &str, thread: &ThreadId) -> Option<Advice> {
    let (text, options) = match state {
        "interrupted" => ("The process that had this run has ended.", ""),
        DECIDED => ("The decision is recorded. The hub runs nothing itself.", ""),
        "iteration_limit" => ("The run used up its turns before it had an answer.", "--max-iterations N "),
        "budget_exceeded" => ("The run reached its budget. Give it a higher one.", "--budget-… N "),
        "error" => ("The run failed. Mend the cause first.", ""),
        CANCELLED => ("The run was cancelled.", ""),
        _ => return None,
    };
    Some(Advice { text, command: Some(resume_command(thread, options)) })
}

fn advice_for_a_job(state: &str) -> Option<Advice> {
    let text = match state {
        "interrupted" => "No worker has this run. The next living worker continues it.",
        DECIDED => "The decision is recorded. The next free worker continues the run.",
        "iteration_limit" => "The run used up its turns before it had an answer. Send the thread another job.",
        "budget_exceeded" => "The run reached its budget. Send the thread another job.",
        "error" => "The run failed. Mend the cause, and retry its job.",
        CANCELLED => "The run was cancelled. Retry its job to have it after all.",
        _ => return None,
    };
    Some(Advice { text, command: None })
}

/// The command that continues a thread, safe to paste into a shell whatever its id.
pub(super) fn resume_command(thread: &ThreadId, options: &str) -> String {
    let word = shell_word(thread);
    format!("art resume {options}{}{word}", if word == thread.as_str() { "" } else { "-- " })
}

pub(super) fn shell_word(thread: &ThreadId) -> String {
    let id = thread.as_str();
    if !id.starts_with('-') && id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter)) {
        return id.to_owned();
    }
    format!("'{}'", id.replace('\'', r"'\''"))
}
