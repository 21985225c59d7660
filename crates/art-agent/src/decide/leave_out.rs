//! Leaves out of the prompt what an earlier turn brought and the provider will not take, so that the thread goes on.
//!
//! A provider seldom says which message it refuses, so suspects are tried in the order of what their loss costs. Each
//! is only on trial: if the prompt is refused without it too, it comes back.

use art_core::{
    Error, Message, Part, Role, ToolResult,
    journal::{Entry, Lane, Substitute},
};

use super::{Move, View, warning};
use crate::state::{Cause, Exchange, Item};

const REFUSED: &str = "(An attachment was left out here, because the provider refused it.)\n";
const TOO_LONG: &str = "(An attachment was left out here, because it is too long for the context window.)";

/// Leaves out the next group of suspects, if there is one.
pub(super) fn suspects(view: View, lane: &Lane, exchange: &Exchange, cause: Cause) -> Option<Move> {
    let known = &view.thread.acceptance;
    let try_without =
        |what, is_suspect: &dyn Fn(&Item) -> bool, strip| leave_out(view, lane, exchange, what, is_suspect, strip);
    let is_reply = |item: &Item| item.message.role() == Role::Assistant;
    let is_unanswered = |item: &Item| known.is_unproven(item) && !is_reply(item) && !exchange.is_summary(item);
    // A filter may be about the reply, and a second sample may pass it by chance.
    let may_be_old = cause != Cause::Withheld || known.has_cost_a_run();
    let is_last_resort = |item: &Item| known.is_unproven(item) && known.has_cost_a_run();
    let from_tools = |age| tool_attachments(view, lane, exchange, age).filter(|_| cause != Cause::Withheld);
    // Where there are too many, new ones would otherwise never get through again.
    let are_too_many = cause == Cause::BodyLimit || exchange.progress.failures.last().is_some_and(is_about_number);
    let by_age = if are_too_many { from_tools(Age::Seen) } else { None };
    by_age
        .or_else(|| from_tools(Age::New))
        .or_else(|| try_without("the attachments of an unanswered turn", &is_unanswered, without_attachments))
        .or_else(|| refused_turns(view, lane, exchange))
        .or_else(|| try_without("an unanswered turn", &is_unanswered, blanked))
        .or_else(|| from_tools(Age::Seen))
        .or_else(|| try_without("the earlier attachments", &|_| may_be_old, without_attachments))
        .or_else(|| try_without("its last reply", &|item| is_last_resort(item) && is_reply(item), blanked))
        .or_else(|| try_without("the summary of the conversation", &is_last_resort, blanked))
}

fn is_about_number(refusal: &Error) -> bool {
    let words = refusal.message().to_lowercase();
    ["too many", "too much media", "many-image", "at most", "maximum of", "maximum allowed of"]
        .iter()
        .any(|it| words.contains(it))
}

/// Whether a model has taken a prompt that held a message.
#[derive(Clone, Copy, PartialEq)]
enum Age {
    Seen,
    New,
}

/// Leaves out what tools have attached. That is never the task, so it may go in the very run that brought it.
fn tool_attachments(view: View, lane: &Lane, exchange: &Exchange, age: Age) -> Option<Move> {
    let what = if age == Age::New { "the attachments of the last tool results" } else { "what tools attached earlier" };
    put_on_trial(lane, what, results(view, exchange, age), without_attachments)
}

/// Leaves out the documents that tools have just attached, since no summary can shorten one.
pub(super) fn new_documents(view: View, lane: &Lane, exchange: &Exchange) -> Option<Move> {
    let has_document = |item: &&Item| item.message.attachments().any(|media| !media.is_image());
    let strip = |message: &Message| message.replace_attachments(|_| Some(TOO_LONG.into()));
    put_on_trial(
        lane,
        "a tool's document, which may be too long",
        results(view, exchange, Age::New).filter(has_document),
        strip,
    )
}

fn results<'a>(view: View<'a>, exchange: &'a Exchange, age: Age) -> impl Iterator<Item = &'a Item> {
    let is_of_age = move |item: &Item| view.thread.acceptance.is_unproven(item) == (age == Age::New);
    exchange.items().iter().filter(move |item| item.message.role() == Role::Tool && is_of_age(item))
}

/// Leaves out what runs that ended on a refusal had added.
pub(super) fn refused_turns(view: View, lane: &Lane, exchange: &Exchange) -> Option<Move> {
    let was_refused = |item: &Item| view.thread.acceptance.was_refused(item) && !exchange.is_summary(item);
    leave_out(view, lane, exchange, "an earlier turn that the provider refused", &was_refused, blanked)
}

fn leave_out(
    view: View,
    lane: &Lane,
    exchange: &Exchange,
    what: &str,
    is_suspect: &dyn Fn(&Item) -> bool,
    strip: fn(&Message) -> Message,
) -> Option<Move> {
    // What this run wrote outside the conversation is its task, as the question is.
    let is_task = |item: &Item| {
        view.thread.question.as_ref().is_some_and(|question| question.original == item.original)
            || *lane != Lane::Main && item.original > view.run.seq && item.message.role() == Role::User
    };
    let earlier = exchange
        .items()
        .iter()
        .filter(|item| view.thread.acceptance.is_from_before_this_attempt(item) && !is_task(item));
    put_on_trial(lane, what, earlier.filter(|item| is_suspect(item)), strip)
}

fn put_on_trial<'a>(
    lane: &Lane,
    what: &str,
    suspects: impl Iterator<Item = &'a Item>,
    strip: fn(&Message) -> Message,
) -> Option<Move> {
    let substitutes = suspects.filter_map(|item| {
        let mut substitute = Substitute::new(strip(&item.message), Some(item.original));
        substitute.is_on_trial = true;
        (substitute.message != item.message).then_some(Entry::Substituted(substitute))
    });
    let mut entries: Vec<_> = substitutes.collect();
    if entries.is_empty() {
        return None;
    }
    entries.insert(0, warning(format!("the model is asked without {what}; if it answers, that stays left out")));
    Some(Move::write(lane, entries))
}

fn without_attachments(message: &Message) -> Message {
    message.replace_attachments(|_| Some(REFUSED.into()))
}

/// Calls and results stay in pairs, so that the model still knows what was done.
fn blanked(message: &Message) -> Message {
    if let Some(result) = message.tool_results().next() {
        let note = "The call was made, but its output is left out here, because the provider refused it.";
        return Message::tool(ToolResult::new(&result.call, note));
    }
    let calls = message.tool_calls().map(|call| Part::ToolCall(call.clone().with_arguments("{}")));
    let note = Part::text("(A message was left out here, because the provider refused it.)");
    Message::new(message.role(), [note].into_iter().chain(calls))
}
