//! The agent that calls the model and its tools in turn, until the model answers.

use art_core::{
    Message, Schema,
    journal::{Entry, Lane, RunStatus},
};

use crate::{
    RunSettings,
    decide::{Conclusion, Move, Rules, Strategy, Turn, View, advance, conclude, describe_output},
};

pub(super) struct ToolLoop;

impl Strategy for ToolLoop {
    fn decide(&self, view: View) -> Move {
        let run = view.run;
        let main = &view.thread.main;
        let limit = run.settings().max_iterations;
        let max_turns = limit.map(|limit| limit.saturating_add(run.turns_before_handoff));
        match advance(view, &Lane::Main, main, &Rules { max_turns, schema: view.output, ..Rules::default() }) {
            Turn::Next(next) => next,
            Turn::Failed(failure) => Move::Write(run.failed(&Lane::Main, failure.into_error())),
            Turn::OutOfTurns => {
                let reason = format!("the run reached its limit of {} turns", limit.unwrap_or_default());
                Move::Write(run.stopped(RunStatus::IterationLimit, reason))
            }
            Turn::Replied { message, finish } => match conclude(view, main, message, finish) {
                Conclusion::Repair(request) => Move::write(&Lane::Main, [request]),
                Conclusion::Invalid(error) => Move::Write(run.failed(&Lane::Main, error)),
                Conclusion::Answer { text: None, .. } => after_empty_reply(view, max_turns),
                Conclusion::Answer { text, shortfall } => {
                    Move::write(&Lane::Main, [Entry::RunEnded(run.answered(text, shortfall))])
                }
            },
        }
    }

    fn system_prompt(&self, settings: &RunSettings, output: Option<&Schema>) -> Option<String> {
        let pieces = [settings.system_prompt.clone()].into_iter().chain(output.map(describe_output));
        Some(pieces.filter(|piece| !piece.trim().is_empty()).collect::<Vec<_>>().join("\n\n"))
    }
}

/// The model had nothing to say after its tools' results.
fn after_empty_reply(view: View, max_turns: Option<u32>) -> Move {
    let progress = &view.thread.main.progress;
    if !progress.was_asked_for_answer && max_turns.is_none_or(|limit| progress.turns < limit) {
        return Move::write(&Lane::Main, [Message::user("Now give your answer to my last request.")]);
    }
    let said_earlier = progress.said_beside_calls.as_ref().map(|reply| reply.text().trim().to_owned());
    Move::write(&Lane::Main, [Entry::RunEnded(view.run.answered(said_earlier, None))])
}
