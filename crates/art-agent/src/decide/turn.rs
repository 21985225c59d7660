//! The loop itself: ask the model, run its calls, ask again. Every exchange of both agents goes through it.

use art_core::{Error, ErrorKind, FinishReason, Message, Schema, journal::Lane};

use super::{Ask, Move, View, calls, compaction};
use crate::state::{Exchange, Last};

/// What differs between exchanges.
#[derive(Default)]
pub(crate) struct Rules<'a> {
    pub(crate) max_turns: Option<u32>,
    /// The shape that the last reply should have.
    pub(crate) schema: Option<&'a Schema>,
}

/// Where an exchange stands.
pub(crate) enum Turn<'a> {
    Next(Move),
    Replied { message: &'a Message, finish: Option<&'a FinishReason> },
    OutOfTurns(u32),
    Failed(Error),
}

pub(crate) fn advance<'a>(view: View<'a>, lane: &Lane, exchange: &'a Exchange, rules: &Rules) -> Turn<'a> {
    let progress = &exchange.progress;
    if view.run.suspension.is_some() {
        return Turn::Next(Move::Stop);
    }
    if let Some(first) = progress.open.front() {
        return Turn::Next(calls::decide(view, lane, exchange, first));
    }
    if let Last::Reply(message, finish) = &progress.last {
        return Turn::Replied { message, finish: finish.as_ref() };
    }
    if let Some(limit) = rules.max_turns.filter(|&limit| progress.turns >= limit) {
        return Turn::OutOfTurns(limit);
    }
    if let Some(compacting) = compaction::decide(view, lane, exchange) {
        return compacting;
    }
    let mut ask = first_try(view, lane, exchange, rules);
    match progress.failures.as_slice() {
        [] => {}
        [error] if may_try_again(error, &ask) => {
            let schema = ask.schema.filter(|_| !may_be_about_the_schema(error));
            ask = Ask { stream: false, schema, is_second_try: true, ..ask };
        }
        [.., error] => return Turn::Failed(error.clone()),
    }
    match view.run.settings.budget.reached_by(&view.run.spent) {
        Some(cap) => Turn::Next(Move::Write(view.run.over_budget(&cap))),
        None => Turn::Next(Move::Ask(ask)),
    }
}

/// Many servers stop calling tools once a schema constrains the reply, so while tools are on offer the schema is only
/// in the prompt. A repair turn, which needs no tools, has it enforced.
fn first_try(view: View, lane: &Lane, exchange: &Exchange, rules: &Rules) -> Ask {
    let has_tools = exchange.tools().is_some();
    let schema = rules.schema.filter(|_| !has_tools || exchange.progress.corrections > 0).cloned();
    let stream = view.run.settings.stream.unwrap_or(false);
    Ask { lane: lane.clone(), stream, forbid_tools: has_tools && schema.is_some(), schema, is_second_try: false }
}

fn may_try_again(error: &Error, failed: &Ask) -> bool {
    use ErrorKind::{Connection, InvalidRequest, Other, Overloaded, Protocol, Server, Timeout, TooLarge, Truncated};
    let may_be_about_streaming = match error.kind() {
        // With a status, it is the request that was too large.
        TooLarge => error.status().is_none(),
        // The second try comes at once, so it is not for a provider that asked for a wait or for no retry.
        Server | Overloaded | Timeout => error.is_transient() && error.retry_after().is_none_or(|wait| wait.is_zero()),
        Connection | Truncated | Protocol | InvalidRequest | Other => true,
        _ => false,
    };
    error.kind() == ErrorKind::EmptyReply
        || failed.stream && may_be_about_streaming
        || failed.schema.is_some() && may_be_about_the_schema(error)
}

fn may_be_about_the_schema(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidRequest | ErrorKind::Unsupported)
}
