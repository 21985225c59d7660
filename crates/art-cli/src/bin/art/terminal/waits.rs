//! Shows what a run waits for, and how to answer it.

use art_core::{
    ApprovalRequest,
    journal::{Suspension, SuspensionKind, Timestamp},
};

use super::{command_line, describe, gist, note};
use crate::waits::needs_value;

/// What is suspended, which decides the commands that answer it.
#[derive(Clone, Copy)]
pub(crate) enum Waiter<'a> {
    Thread(&'a str),
    Job(&'a str),
}

impl Waiter<'_> {
    fn approve(self, wait: &str) -> String {
        match self {
            Self::Thread(thread) => command_line("art resume", thread, &["--approve", "--id", wait]),
            Self::Job(job) => command_line("art jobs approve", job, &["--id", wait]),
        }
    }

    fn deny(self, wait: &str) -> String {
        match self {
            Self::Thread(thread) => command_line("art resume", thread, &["--deny", "--id", wait]),
            Self::Job(job) => command_line("art jobs deny", job, &["--id", wait]),
        }
    }

    fn answer(self, wait: &str) -> String {
        let flags = ["--id", wait, "--answer", "JSON"];
        match self {
            Self::Thread(thread) => command_line("art resume", thread, &flags),
            Self::Job(job) => command_line("art jobs approve", job, &flags),
        }
    }

    fn after_timer(self) -> String {
        match self {
            Self::Thread(thread) => format!("`{}` continues it", command_line("art resume", thread, &[])),
            Self::Job(_) => "a worker continues it".into(),
        }
    }
}

pub(crate) fn list_waits(open: &[Suspension], waiter: Waiter) {
    for wait in open {
        let (approve, deny) = (waiter.approve(&wait.id), waiter.deny(&wait.id));
        if wait.kind == SuspensionKind::Timer {
            note(&format!(
                "{}\nAfter that, {}. `{approve}` ends the sleep early.",
                wait_line(wait),
                waiter.after_timer()
            ));
            continue;
        }
        describe(&request_of(wait));
        let yes = if needs_value(wait) { waiter.answer(&wait.id) } else { approve };
        note(&format!("Go on with `{yes}`\nor with `{deny}`, which takes a --reason."));
        if let Some(deadline) = wait.expires_at {
            note(&format!("After {} the answer is no.", utc(deadline)));
        }
    }
    match open.len() {
        0 | 1 => note("The run is suspended."),
        count => note(&format!("The run is suspended, with {count} open waits.")),
    }
}

/// The request of `wait`, saying who asks and what kind of answer is wanted.
pub(crate) fn request_of(wait: &Suspension) -> ApprovalRequest {
    let mut request = wait.request.clone();
    if let Some(agent) = &wait.agent {
        request.reason = format!("{agent}: {}", request.reason);
    }
    if wait.kind == SuspensionKind::ToolResult {
        request.reason += &format!("\nThe answer is the result of `{}`.", request.call.name());
    }
    if let Some(signal) = &wait.signal {
        request.reason += &format!("\nThe answer is the value of the signal `{signal}`.");
    }
    if let Some(schema) = &wait.answer_schema {
        request.reason += &format!("\nThe answer must fit this JSON Schema: {schema}");
    }
    request
}

/// A wait on one line, which begins with its id.
pub(crate) fn wait_line(wait: &Suspension) -> String {
    let ApprovalRequest { call, reason, .. } = &wait.request;
    let shown_call = gist(&format!("{} {}", call.name(), call.arguments()), 200);
    let what = match (wait.kind, wait.expires_at) {
        (SuspensionKind::Timer, Some(end)) => format!("sleeps until {}", utc(end)),
        (SuspensionKind::Signal, _) => format!("waits for the signal `{}`", wait.signal.as_deref().unwrap_or_default()),
        (SuspensionKind::ToolResult, _) => format!("waits for the result of {shown_call}"),
        (SuspensionKind::Question, _) => format!("asks: {}", gist(reason, 200)),
        _ => format!("waits for a decision on {shown_call}"),
    };
    format!("{}  {} {what}", wait.id, wait.agent.as_deref().unwrap_or("the run"))
}

pub(crate) fn utc(time: Timestamp) -> jiff::Timestamp {
    let seconds = i64::try_from(time.as_millis() / 1000).ok();
    seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()).unwrap_or(jiff::Timestamp::MAX)
}
