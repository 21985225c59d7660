//! The loop agent, and how any run's last reply becomes its answer.

use art_core::{
    Error, ErrorKind, FinishReason, Message, Schema,
    journal::{Lane, RunStatus},
};

use super::{Move, Rules, Turn, View, advance};
use crate::{json::find_json, state::Exchange};

pub(super) fn decide(view: View) -> Move {
    let (run, main) = (view.run, &view.thread.main);
    match advance(view, &Lane::Main, main, &Rules { max_turns: run.settings.max_iterations, schema: view.output }) {
        Turn::Next(next) => next,
        Turn::Failed(error) => run.failed(Lane::Main, error),
        Turn::OutOfTurns(limit) => {
            Move::Write(run.stopped(RunStatus::IterationLimit, format!("the run reached its limit of {limit} turns")))
        }
        Turn::Replied { message, finish } => match conclude(view, main, message, finish) {
            Verdict::Repair(request) => Move::Write(vec![(Lane::Main, request.into())]),
            Verdict::Invalid(error) => run.failed(Lane::Main, error),
            Verdict::Answer { text, shortfall } => {
                let status = if shortfall.is_some() { RunStatus::Partial } else { RunStatus::Success };
                Move::Write(vec![(
                    Lane::Main,
                    run.ending(status, |end| (end.response, end.reason) = (text, shortfall)),
                )])
            }
        },
    }
}

/// What a last reply is worth.
pub(crate) enum Verdict {
    Answer {
        text: Option<String>,
        shortfall: Option<String>,
    },
    /// It fails the schema, and this asks for another.
    Repair(Message),
    Invalid(Error),
}

pub(crate) fn conclude(view: View, exchange: &Exchange, reply: &Message, finish: Option<&FinishReason>) -> Verdict {
    let text = reply.text();
    let text = text.trim();
    let shortfall = match finish {
        Some(FinishReason::Length) => Some("the token cap cut the answer short"),
        Some(FinishReason::ContentFilter) => Some("the provider's filter cut the answer short"),
        Some(FinishReason::Refusal) => Some("the model refused"),
        _ => None,
    };
    let Some(schema) = view.output else {
        let text = (!text.is_empty()).then(|| text.to_owned());
        return Verdict::Answer { text, shortfall: shortfall.map(Into::into) };
    };
    let value = find_json(text).ok_or_else(|| "the reply holds no JSON".to_owned());
    let fault = match value.and_then(|value| schema.check(&value).map(|()| value)) {
        Ok(value) => {
            // The model's own text keeps its key order and its numbers' digits.
            let is_bare = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
            return Verdict::Answer {
                text: Some(if is_bare { text.into() } else { value.to_string() }),
                shortfall: None,
            };
        }
        Err(fault) => fault,
    };
    if shortfall.is_none() && exchange.progress.corrections < view.run.settings.output_repairs {
        return Verdict::Repair(Message::user(format!("That does not fit: {fault}. {}", describe_output(schema))));
    }
    let cause = shortfall.map_or(fault, Into::into);
    Verdict::Invalid(Error::new(ErrorKind::InvalidOutput, format!("the answer does not match the schema: {cause}")))
}

pub(crate) fn describe_output(schema: &Schema) -> String {
    format!("Give your final answer as JSON alone, valid against this JSON Schema:\n{}", schema.json())
}
