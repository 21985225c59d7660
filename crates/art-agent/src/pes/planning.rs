//! Makes the plan, or refines the saved one for a new question.

use art_core::{
    Error, ErrorKind, Message, Schema, ToolSet,
    journal::{Entry, Lane},
};
use serde_json::json;

use super::{parse, prompts, revise};
use crate::decide::{Move, Rules, Turn, View, advance};

const REPAIRS: u32 = 1;

pub(super) fn decide(view: View) -> Move {
    let saved = view.thread.plan.as_ref();
    let tools = view.thread.main.tools().cloned().unwrap_or_default();
    let Some(exchange) = view.thread.exchange(&Lane::Planning) else {
        let opening = [prompts::planner(&view.run.settings, &tools), prompts::plan_request(saved)];
        return Move::Write(opening.map(|message| (Lane::Planning, message.into())).into());
    };
    let schema = plan_schema(&tools);
    let rules = Rules { max_turns: Some(REPAIRS + 3), schema: Some(&schema) };
    let error = match advance(view, &Lane::Planning, exchange, &rules) {
        Turn::Next(next) => return next,
        Turn::Failed(error) => error,
        Turn::OutOfTurns(_) => Error::new(ErrorKind::PlanningFailed, "the model never wrote a plan"),
        Turn::Replied { message, .. } => {
            match parse::plan(&message.text()).and_then(|draft| revise::refine(saved, draft, &tools)) {
                Ok(plan) => return Move::Write(vec![(Lane::Planning, Entry::Planned(plan))]),
                Err(fault) if exchange.progress.corrections < REPAIRS => {
                    let request = format!("That plan cannot be used: {fault}. Reply with the corrected JSON alone.");
                    return Move::Write(vec![(Lane::Planning, Message::user(request).into())]);
                }
                Err(fault) => Error::new(ErrorKind::PlanningFailed, fault),
            }
        }
    };
    let error = error.with_kind(ErrorKind::PlanningFailed).map_message(|cause| format!("planning failed: {cause}"));
    view.run.failed(Lane::Planning, error)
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
