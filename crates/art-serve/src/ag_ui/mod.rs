//! AG-UI 1.0.
//!
//! The protocol has one request for everything, so what a client wants is read from how its messages differ from the
//! journal's.

mod events;
mod messages;
mod request;

use std::sync::Arc;

use art_core::journal::ThreadStatus;
use art_host::Handle;
use axum::{
    Extension,
    extract::{Path, State},
    response::Response,
};

use self::{events::AgUiEvents, request::RunInput};
use crate::{
    Caller,
    app::App,
    chat::{Chat, MessageKey, Question},
    failure::{Failure, RouteResult},
    input::Input,
    limits::Slot,
    sse,
    view::{AnswerStream, Conversation, Exchange},
};

pub(crate) async fn run(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(agent): Path<String>,
    Input(mut input): Input<RunInput>,
) -> RouteResult {
    app.check_agent(&agent)?;
    let mut chat = Chat::open(&app, &caller, "threadId", &input.thread_id).await?;
    let question = input.take_question()?;
    let slot = app.limits.open_stream(&caller)?;
    let open = chat.open_waits().await?;
    chat.answer(input.answers_to(&open)?).await?;

    let conversation = Conversation::of(&chat).await?;
    let known = question.as_ref().and_then(|question| conversation.find(MessageKey::client_id(&question.key.0)));
    let exchanges = &conversation.exchanges;

    match (question, known) {
        (Some(question), None) => {
            let events = events_between(&input, exchanges, &[]).asking(&question);
            Ok(stream(&app, events, &chat.send(&caller, &agent, question).await?, None, slot))
        }
        (Some(question), Some(index)) if replaces(&question, &exchanges[index], &input) => {
            let events = events_between(&input, &exchanges[..index], &[]).asking(&question);
            Ok(stream(&app, events, &chat.replace(&caller, &agent, &exchanges[index], question).await?, None, slot))
        }
        _ => rejoin(&chat, &conversation, &input, known, slot).await,
    }
}

/// For a request without a new message: it has answered a wait, has lost its stream, or only looks. `known` is the
/// exchange of its last message.
async fn rejoin(
    chat: &Chat,
    conversation: &Conversation,
    input: &RunInput,
    known: Option<usize>,
    slot: Slot,
) -> RouteResult {
    let app = chat.app();
    let exchanges = &conversation.exchanges;
    let pause = conversation.last_pause(|wait| input.is_answering(wait));
    if input.resumes() && pause.is_none() {
        return Err(Failure::in_field("resume", "it names no interrupt of this thread"));
    }
    if chat.head.status == ThreadStatus::Running {
        chat.check_not_stranded().await?;
    }
    let latest = known.or(conversation.in_progress(chat)).or(conversation.current());
    let Some(index) = pause.map(|(index, _)| index).or(latest) else {
        if chat.is_new() && !input.is_only_looking() {
            return Err(Failure::in_field("messages", "the last one must be the user's"));
        }
        return Ok(events_between(input, exchanges, &[]).without_a_run(slot));
    };
    let exchange = &exchanges[index];
    // A message that has no run on this thread is shown from its beginning.
    let has_records = exchange.has_own_run || Some(index) == conversation.current();
    let joins_at = match pause {
        Some((_, position)) => position,
        None if has_records => conversation.position,
        None => 0,
    };
    let events = events_between(input, &exchanges[..index], &exchanges[index + 1..]).asked(exchange);
    Ok(stream(app, events, &app.host.handle(&chat.head.id, &exchange.key), Some(joins_at), slot))
}

fn events_between(input: &RunInput, before: &[Exchange], after: &[Exchange]) -> AgUiEvents {
    AgUiEvents::new(input, messages::of(before), messages::of(after))
}

/// Whether a message that the journal has is edited, or its finished answer asked for anew. Otherwise the client has
/// lost its stream, and asks again.
fn replaces(question: &Question, stored: &Exchange, input: &RunInput) -> bool {
    let is_unchanged = question.key.has_content_of(&stored.key) || stored.question.as_ref() == Some(&question.message);
    !is_unchanged || stored.has_ended() && question.key.0 != stored.key && !input.resumes()
}

fn stream(app: &App, events: AgUiEvents, run: &Handle, joins_at: Option<u64>, slot: Slot) -> Response {
    sse::response(AnswerStream::new(events, run, joins_at, app.shows_thinking), slot)
}
