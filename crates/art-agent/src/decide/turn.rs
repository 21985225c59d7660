//! The loop itself: ask the model, run its calls, ask again. Every exchange of every agent goes through it.

use art_core::{FinishReason, Message, Schema, journal::Lane};

use super::{
    Ask, Failure, Move, View, calls, compaction,
    failure::{self, Remedy},
};
use crate::state::{Exchange, Last};

/// What differs between exchanges.
#[derive(Default)]
pub(crate) struct Rules<'a> {
    pub(crate) max_turns: Option<u32>,
    /// The shape that the last reply should have.
    pub(crate) schema: Option<&'a Schema>,
    /// The record of the message that no summary replaces, if that is not the user's question.
    pub(crate) task: Option<u64>,
    /// Whether a tool may ask a person only once.
    pub(crate) asks_once: bool,
}

/// Where an exchange stands.
pub(crate) enum Turn<'a> {
    Next(Move),
    Replied { message: &'a Message, finish: Option<&'a FinishReason> },
    OutOfTurns,
    Failed(Failure),
}

pub(crate) fn advance<'a>(view: View<'a>, lane: &Lane, exchange: &'a Exchange, rules: &Rules) -> Turn<'a> {
    let progress = &exchange.progress;
    if view.run.is_suspended {
        return Turn::Next(Move::Stop);
    }
    if let Some(first) = progress.open.front() {
        return Turn::Next(calls::decide(view, lane, exchange, rules, first));
    }
    if let Last::Reply(message, finish) = &progress.last {
        return Turn::Replied { message, finish: finish.as_ref() };
    }
    if rules.max_turns.is_some_and(|limit| progress.turns >= limit) {
        return Turn::OutOfTurns;
    }
    let mut ask = first_try(view, lane, exchange, rules);
    if let Some(error) = progress.failures.last() {
        match failure::remedy(view, exchange, rules, ask, error) {
            Remedy::AskAgain(second_try) => ask = second_try,
            Remedy::ChangePrompt(next) => return Turn::Next(next),
            Remedy::GiveUp(failure) => return Turn::Failed(failure),
        }
    } else if let Some(next) = compaction::ahead_of_need(view, lane, exchange, rules) {
        return Turn::Next(next);
    }
    match view.run.settings().budget.tokens_or_cost_reached(&view.run.spent.counts) {
        Some(cap) => Turn::Next(Move::Write(view.run.over_budget(&cap))),
        None => Turn::Next(Move::Ask(ask)),
    }
}

/// Many servers stop calling tools once a schema constrains the reply, so while tools are on offer the schema is only
/// in the prompt. A repair turn, which needs no tools, has it enforced.
fn first_try(view: View, lane: &Lane, exchange: &Exchange, rules: &Rules) -> Ask {
    let has_tools = exchange.tools().is_some();
    let is_repair = exchange.progress.corrections > 0;
    let schema = if !has_tools || is_repair { rules.schema.cloned() } else { None };
    let stream = view.run.settings().stream.unwrap_or(false);
    Ask { lane: lane.clone(), stream, forbid_tools: has_tools && schema.is_some(), schema, is_second_try: false }
}
