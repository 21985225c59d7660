//! Makes the plan, or refines the saved one for a new question.

use art_core::{
    Error, ErrorKind, Message, Schema, ToolSet,
    journal::{Entry, Lane},
};
use serde_json::json;

use super::{Pes, fit, parse, prompts, revise};
use crate::{
    decide::{Failure, Move, Rules, Turn, View, advance, shortfall},
    text::estimate_tokens,
};

const REPAIRS: u32 = 1;
/// How much of each earlier result the planner sees.
const RESULT_CHARS: usize = 500;

pub(super) fn decide(view: View, pes: &Pes) -> Move {
    let lane = &Lane::Planning;
    let saved = pes.plan.as_ref();
    let tools = view.thread.main.tools().cloned().unwrap_or_default();
    let request = |chars| prompts::plan_request(saved, &pes.unsettled, chars);
    let Some(exchange) = view.thread.exchange(lane) else {
        let planner =
            prompts::planner(view.run.settings(), &tools, fit::first_prompt_tokens(view).map(|all| all / 3 * 2));
        let request = fit::request(view, estimate_tokens(&planner), RESULT_CHARS, &request);
        return Move::write(lane, [planner, request]);
    };
    let schema = plan_schema(&tools);
    let rules = Rules { max_turns: Some(REPAIRS + 3), schema: Some(&schema), ..Rules::default() };
    let error = match advance(view, lane, exchange, &rules) {
        Turn::Next(next) => return next,
        Turn::Failed(Failure::TooLong(error)) => {
            match pes.run.plan_request.and_then(|seq| fit::shrink(lane, exchange, seq, RESULT_CHARS, &request)) {
                Some(next) => return next,
                None => error,
            }
        }
        Turn::Failed(failure) => failure.into_error(),
        Turn::OutOfTurns => Error::new(ErrorKind::PlanningFailed, "the model never wrote a plan"),
        Turn::Replied { message, finish } => {
            let draft = match shortfall(finish) {
                Some(fault) => Err(fault),
                None => parse::plan(&message.text()),
            };
            match draft.and_then(|draft| revise::refine(saved, draft, &tools)) {
                Ok(plan) => return Move::write(lane, [Entry::Planned(plan)]),
                Err(fault) if exchange.progress.corrections < REPAIRS => {
                    let request = format!("That plan cannot be used: {fault}. Reply with the corrected JSON alone.");
                    return Move::write(lane, [Message::user(request)]);
                }
                Err(fault) => Error::new(ErrorKind::PlanningFailed, fault),
            }
        }
    };
    super::fail_stage(view, lane, "planning", ErrorKind::PlanningFailed, error)
}

/// For providers that can enforce a shape. The parser takes more than this, and does the checking.
fn plan_schema(tools: &ToolSet) -> Schema {
    let text = json!({"type": "string"});
    // Given free text for an id, a small model writes a sentence.
    let number = json!({"type": "integer"});
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let tool = if names.is_empty() { text.clone() } else { json!({"type": "string", "enum": names}) };
    let object = |properties: serde_json::Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    // Keys are sent sorted and a constrained model writes them in that order, so the names sort as it should think.
    let item = object(json!({
        "id": number,
        "needs": {"type": "array", "items": number},
        "task": text,
        "tools": {"type": "array", "items": tool},
    }));
    let schema =
        object(json!({"intent": text, "plan": text, "steps": {"type": "array", "items": item}, "title": text}));
    Schema::with_check(schema, |value| parse::plan(&value.to_string()).map(drop))
}
