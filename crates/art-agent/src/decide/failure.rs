//! What a failed model call leads to. This is the one place that decides it.
//!
//! In order: one more try without streaming or the schema; a prompt without what may have been refused; a shorter
//! prompt. What is left is a [`Failure`].

use art_core::{Error, ErrorKind};

use super::{Ask, Move, Rules, View, compaction, leave_out};
use crate::state::{Cause, Exchange, ThreadState};

pub(super) enum Remedy {
    AskAgain(Ask),
    ChangePrompt(Move),
    GiveUp(Failure),
}

/// A failure that the exchange cannot cure.
pub(crate) enum Failure {
    /// The work is not at fault, so it is kept: the whole run stops, to be resumed.
    Outage(Error),
    /// The prompt is too long, though nothing old is left in it.
    TooLong(Error),
    /// This piece of work cannot be done.
    Work(Error),
}

impl Failure {
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Outage(error) | Self::TooLong(error) | Self::Work(error) => error,
        }
    }
}

/// Whether the run's last model call ended in a [`Failure::Outage`], which also stops the runs above it.
pub(crate) fn is_outage(thread: &ThreadState) -> bool {
    thread.acceptance.last_failure == Some(Cause::Outage)
}

/// `error` is the last of the exchange's failures, and `first_try` what it first asked.
pub(super) fn remedy(view: View, exchange: &Exchange, rules: &Rules, first_try: Ask, error: &Error) -> Remedy {
    if exchange.progress.failures.len() == 1 && may_try_again(error, &first_try) {
        let schema = if Cause::of(error) == Cause::Rejected { None } else { first_try.schema };
        return Remedy::AskAgain(Ask { stream: false, schema, is_second_try: true, ..first_try });
    }
    let lane = &first_try.lane;
    let cause = Cause::of(error);
    let without_suspects = || leave_out::suspects(view, lane, exchange, cause);
    let without_documents = || leave_out::new_documents(view, lane, exchange);
    let shorter = || compaction::after_refusal(view, lane, exchange, rules);
    let (change, failure): (_, fn(Error) -> Failure) = match cause {
        // A summary would swallow a new document unread, and the model would only fetch it again.
        Cause::Overflow => (without_documents().or_else(shorter), Failure::TooLong),
        Cause::BodyLimit => (without_suspects().or_else(shorter), Failure::TooLong),
        Cause::Rejected | Cause::Withheld => (without_suspects(), Failure::Work),
        Cause::BadReply => (None, Failure::Work),
        Cause::Outage => (None, Failure::Outage),
    };
    match change {
        Some(next) => Remedy::ChangePrompt(next),
        None => Remedy::GiveUp(failure(error.clone())),
    }
}

fn may_try_again(error: &Error, failed: &Ask) -> bool {
    matches!(error.kind(), ErrorKind::EmptyReply | ErrorKind::InvalidOutput)
        || failed.stream && may_be_about_streaming(error)
        || failed.schema.is_some() && Cause::of(error) == Cause::Rejected
}

/// A timeout is not among them: a whole reply is silent for longer than a stream.
fn may_be_about_streaming(error: &Error) -> bool {
    use ErrorKind::{Connection, InvalidRequest, Other, Overloaded, Protocol, Server, TooLarge, Truncated};
    match error.kind() {
        // With a status, it is the request that was too large.
        TooLarge => error.status().is_none(),
        // The second try comes at once, so it is not for a provider that asked for a wait or for no retry.
        Server | Overloaded => error.is_transient() && error.retry_after().is_none_or(|wait| wait.is_zero()),
        // A refused certificate, say, would be refused again.
        Connection => error.is_transient(),
        Truncated | Protocol | InvalidRequest | Other => true,
        _ => false,
    }
}
