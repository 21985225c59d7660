//! Writes the answer from the results of the steps.

use art_core::{
    Error, ErrorKind, Message, Opaque, Part,
    journal::{Entry, ItemStatus, Lane, SavedMessage},
};
use serde_json::Value;

use super::{Stage, fit, prompts};
use crate::{
    decide::{Conclusion, Failure, Move, Rules, Turn, View, advance, conclude},
    json::find_json,
    text::estimate_tokens,
};

/// No provider can have this name, so the part is sent to none.
const UI_METADATA_OWNER: &str = "art:ui_metadata";

/// Keeps a reply's `<ui_metadata>` block with the reply, out of its text.
pub(super) fn ui_metadata_part(block: &str) -> Option<Part> {
    find_json(block).map(|json| Part::Opaque(Opaque::new(UI_METADATA_OWNER, json)))
}

fn ui_metadata(reply: &Message) -> Option<Value> {
    reply.parts().iter().find_map(|part| match part {
        Part::Opaque(opaque) => opaque.data_for(UI_METADATA_OWNER).cloned(),
        _ => None,
    })
}

pub(super) fn decide(stage: Stage) -> Move {
    let Stage { view, plan, limits, pes } = stage;
    let lane = &Lane::Synthesis;
    let request = |chars| prompts::answer_request(view.thread, plan, chars);
    let Some(exchange) = view.thread.exchange(lane) else {
        let writer = prompts::writer(view.run.settings(), view.output);
        let request = fit::request(view, estimate_tokens(&writer), limits.result_chars, &request);
        return Move::write(lane, [writer, request]);
    };
    let max_turns = Some(view.run.settings().output_repairs.saturating_add(3));
    let error = match advance(view, lane, exchange, &Rules { max_turns, schema: view.output, ..Rules::default() }) {
        Turn::Next(next) => return next,
        Turn::Failed(Failure::TooLong(error)) => {
            match pes.run.answer_request.and_then(|seq| fit::shrink(lane, exchange, seq, limits.result_chars, &request))
            {
                Some(next) => return next,
                None => error,
            }
        }
        Turn::Failed(failure) => failure.into_error(),
        Turn::OutOfTurns => no_answer(),
        Turn::Replied { message, finish } => match conclude(view, exchange, message, finish) {
            Conclusion::Repair(request) => return Move::write(lane, [request]),
            Conclusion::Invalid(error) => error,
            Conclusion::Answer { text: None, .. } => no_answer(),
            Conclusion::Answer { text: Some(text), shortfall } => {
                return finalise(view, text, ui_metadata(message), shortfall.or_else(|| unfinished(stage)));
            }
        },
    };
    super::fail_stage(view, lane, "synthesis", ErrorKind::SynthesisFailed, error)
}

fn no_answer() -> Error {
    Error::new(ErrorKind::SynthesisFailed, "the model never wrote an answer")
}

fn finalise(view: View, answer: String, ui_metadata: Option<Value>, shortfall: Option<String>) -> Move {
    let mut saved = SavedMessage::from(Message::assistant(&answer));
    saved.metadata.extend(ui_metadata.clone().map(|json| ("ui_metadata".to_owned(), json)));
    let mut end = view.run.answered(Some(answer), shortfall);
    end.ui_metadata = ui_metadata;
    Move::write(&Lane::Main, [Entry::Message(saved), Entry::RunEnded(end)])
}

/// Why the plan was not carried out in full.
fn unfinished(Stage { pes, plan, limits, .. }: Stage) -> Option<String> {
    let ran = |id: &str| pes.run.steps.contains_key(id);
    if let Some(item) = plan.items.iter().find(|item| item.status == ItemStatus::Failed && ran(&item.id)) {
        return Some(format!("step {} failed: {}", item.id, item.result.as_deref().unwrap_or_default()));
    }
    let left = plan.items.iter().find(|item| item.status == ItemStatus::Pending)?;
    Some(if pes.run.steps.len() >= limits.max_steps as usize {
        format!("the run reached its limit of {} steps before step {}", limits.max_steps, left.id)
    } else {
        format!("step {} needs a step that did not complete", left.id)
    })
}
