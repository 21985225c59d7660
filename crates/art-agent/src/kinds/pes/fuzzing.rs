//! Lets xtask/fuzz read plans and step replies without a run.

use art_core::{Message, ToolSet, journal::Plan};

use super::{parse, revise};

/// The plan that a planner's reply makes.
pub fn planned(saved: Option<&Plan>, reply: &str, tools: &ToolSet) -> Result<Plan, String> {
    revise::refine(saved, parse::plan(reply)?, tools)
}

/// A step's reply with its written calls, and the plan that it leaves if it has a usable one.
pub fn stepped(saved: &Plan, reply: &str, tools: &ToolSet) -> (Message, Option<Plan>) {
    let plan = parse::step_reply(reply).plan.and_then(|draft| revise::update(saved, draft.ok()?, tools).ok());
    (parse::with_written_calls(Message::assistant(reply)), plan)
}
