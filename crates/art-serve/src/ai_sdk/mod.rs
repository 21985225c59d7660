//! The AI SDK's UI message stream, versions 6 and 7.

mod chunks;
mod messages;
mod request;

use std::sync::Arc;

use art_host::Handle;
use axum::{
    Extension, Json,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, StatusCode};

use self::{chunks::Chunks, request::ChatRequest};
use crate::{
    Caller,
    app::App,
    chat::{Chat, MessageKey},
    failure::{Failure, RouteResult},
    input::Input,
    limits::Slot,
    sse,
    view::{AnswerStream, Conversation},
};

/// The SDK does not say which version it is, so an application on version 6 says it here.
const VERSION_HEADER: &str = "x-ai-sdk-version";

pub(crate) async fn send(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(agent): Path<String>,
    headers: HeaderMap,
    Input(request): Input<ChatRequest>,
) -> RouteResult {
    app.check_agent(&agent)?;
    let mut chat = Chat::open(&app, &caller, "id", &request.id).await?;
    let given = request.answers()?;
    let replaces = request.replaces_its_message();
    let regenerates = request.regenerates();
    let question = request.into_question()?;
    let slot = app.limits.open_stream(&caller)?;
    if !replaces && !given.is_empty() {
        let open = chat.open_waits().await?;
        let answer_to = |wait| Some((wait, given.iter().find(|it| it.is_for(wait))?.decision.clone()));
        chat.answer(open.iter().filter_map(answer_to).collect()).await?;
    }

    let Some(question) = question else {
        let conversation = Conversation::of(&chat).await?;
        let Some((index, position)) = conversation.last_pause(|wait| given.iter().any(|it| it.is_for(wait))) else {
            return Err(Failure::in_field("messages", "it has no new message of the user, and answers no wait"));
        };
        let run = app.host.handle(&chat.head.id, &conversation.exchanges[index].key);
        return Ok(stream(&app, Chunks::new(&run, &headers).continuing(), &run, Some(position), slot));
    };
    let conversation = if replaces { Conversation::of(&chat).await? } else { Conversation::default() };
    let known = conversation.find(MessageKey::client_id(&question.key.0)).map(|index| &conversation.exchanges[index]);
    // An edit that the journal has already is a retry.
    let run = match known.filter(|stored| regenerates || stored.key != question.key.0) {
        Some(stored) => chat.replace(&caller, &agent, stored, question).await?,
        None => chat.send(&caller, &agent, question).await?,
    };
    Ok(stream(&app, Chunks::new(&run, &headers), &run, None, slot))
}

pub(crate) async fn conversation(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path((agent, id)): Path<(String, String)>,
) -> RouteResult {
    app.check_agent(&agent)?;
    let chat = Chat::existing(&app, &caller, &id).await?;
    Ok(Json(messages::of(&Conversation::of(&chat).await?)).into_response())
}

pub(crate) async fn rejoin(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path((agent, id)): Path<(String, String)>,
    headers: HeaderMap,
) -> RouteResult {
    app.check_agent(&agent)?;
    let nothing = || Ok(StatusCode::NO_CONTENT.into_response());
    // A page asks as soon as it opens, also for a chat that has no message yet.
    let chat = match Chat::existing(&app, &caller, &id).await {
        Err(failure) if failure.status == StatusCode::NOT_FOUND => return nothing(),
        chat => chat?,
    };
    if !chat.head.has_open_run() && chat.head.next_message().is_none() || chat.check_not_stranded().await.is_err() {
        return nothing();
    }
    let conversation = Conversation::of(&chat).await?;
    let Some(exchange) = conversation.in_progress(&chat).map(|index| &conversation.exchanges[index]) else {
        return nothing();
    };
    let run = app.host.handle(&chat.head.id, &exchange.key);
    let joins_at = exchange.began_at.map(|_| conversation.position);
    Ok(stream(&app, Chunks::new(&run, &headers), &run, joins_at, app.limits.open_stream(&caller)?))
}

fn stream(app: &App, chunks: Chunks, run: &Handle, joins_at: Option<u64>, slot: Slot) -> Response {
    let mut response = sse::response(AnswerStream::new(chunks, run, joins_at, app.shows_thinking), slot);
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}
