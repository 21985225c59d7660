//! Writes the answer from the results of the steps.

use art_core::{
    Error, ErrorKind, Message, Opaque, Part,
    journal::{Entry, ItemStatus, Lane, Plan, RunEnd, RunStatus, SavedMessage},
};
use serde_json::Value;

use super::{Limits, prompts};
use crate::{
    decide::{Move, Rules, Turn, Verdict, View, advance, conclude},
    json::find_json,
};

/// No provider can have this name, so the part is sent to none.
const UI_METADATA_OWNER: &str = "art:ui_metadata";

/// Keeps a reply's `<ui_metadata>` block with the reply, out of its text.
pub(crate) fn ui_metadata_part(block: &str) -> Option<Part> {
    find_json(block).map(|json| Part::Opaque(Opaque::new(UI_METADATA_OWNER, json)))
}

fn ui_metadata(reply: &Message) -> Option<Value> {
    reply.parts().iter().find_map(|part| match part {
        Part::Opaque(opaque) => opaque.data_for(UI_METADATA_OWNER).cloned(),
        _ => None,
    })
}

pub(super) fn decide(view: View, plan: &Plan, limits: &Limits) -> Move {
    let Some(exchange) = view.thread.exchange(&Lane::Synthesis) else {
        let opening = [
            prompts::writer(&view.run.settings, view.output),
            prompts::answer_request(view.thread, plan, limits.result_chars),
        ];
        return Move::Write(opening.map(|message| (Lane::Synthesis, message.into())).into());
    };
    let rules = Rules { max_turns: Some(view.run.settings.output_repairs.saturating_add(3)), schema: view.output };
    let error = match advance(view, &Lane::Synthesis, exchange, &rules) {
        Turn::Next(next) => return next,
        Turn::Failed(error) => error,
        Turn::OutOfTurns(_) => no_answer(),
        Turn::Replied { message, finish } => match conclude(view, exchange, message, finish) {
            Verdict::Repair(request) => return Move::Write(vec![(Lane::Synthesis, request.into())]),
            Verdict::Invalid(error) => error,
            Verdict::Answer { text: None, .. } => no_answer(),
            Verdict::Answer { text: Some(text), shortfall } => {
                return finalise(
                    view,
                    text,
                    ui_metadata(message),
                    shortfall.or_else(|| unfinished(view, plan, limits)),
                );
            }
        },
    };
    let error = error.with_kind(ErrorKind::SynthesisFailed).map_message(|cause| format!("synthesis failed: {cause}"));
    view.run.failed(Lane::Synthesis, error)
}

fn no_answer() -> Error {
    Error::new(ErrorKind::SynthesisFailed, "the model never wrote an answer")
}

fn finalise(view: View, answer: String, ui_metadata: Option<Value>, shortfall: Option<String>) -> Move {
    let mut saved = SavedMessage::from(Message::assistant(&answer));
    saved.metadata.extend(ui_metadata.clone().map(|json| ("ui_metadata".to_owned(), json)));
    let status = if shortfall.is_some() { RunStatus::Partial } else { RunStatus::Success };
    let fill = |end: &mut RunEnd| (end.response, end.ui_metadata, end.reason) = (Some(answer), ui_metadata, shortfall);
    Move::Write(vec![(Lane::Main, Entry::Message(saved)), (Lane::Main, view.run.ending(status, fill))])
}

/// Why the plan was not carried out in full.
fn unfinished(view: View, plan: &Plan, limits: &Limits) -> Option<String> {
    let ran = |id: &str| view.thread.exchange(&Lane::Step(id.into())).is_some();
    if let Some(item) = plan.items.iter().find(|item| item.status == ItemStatus::Failed && ran(&item.id)) {
        return Some(format!("step {} failed: {}", item.id, item.result.as_deref().unwrap_or_default()));
    }
    let left = plan.items.iter().find(|item| item.status == ItemStatus::Pending)?;
    Some(if view.run.steps_begun >= limits.max_steps {
        format!("the run reached its limit of {} steps before step {}", limits.max_steps, left.id)
    } else {
        format!("step {} needs a step that did not complete", left.id)
    })
}
