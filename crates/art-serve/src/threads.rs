//! The plain JSON and event routes.

use std::{collections::HashSet, sync::Arc};

use art_agent::{Decision, RunEvent, Versions};
use art_core::{
    Message, Part, ThreadId, TraceId,
    journal::{Dismissal, Entry, Record, SuspensionKind, ThreadFilter, ThreadQuery, ThreadStatus, ThreadSummary},
};
use art_host::{Delivery, Handle};
use axum::{
    Extension, Json,
    extract::{Path, Query, State, rejection::QueryRejection},
    response::IntoResponse,
};
use futures_util::{TryStreamExt, future::ready};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Caller,
    app::App,
    chat::Chat,
    failure::{Failure, RouteResult},
    input::{self, Input, RawJson},
    public,
    sse::{self, Frames},
};

const PAGE: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewRun {
    message: RawJson,
    thread_id: Option<String>,
    key: Option<String>,
    context: Option<RawJson>,
    pub(crate) delivery: Option<Delivery>,
}

impl NewRun {
    /// Gives the chat's id with the run.
    pub(crate) async fn start(
        self,
        app: &Arc<App>,
        caller: &Caller,
        agent: &str,
    ) -> Result<(ThreadId, Handle), Failure> {
        app.check_agent(agent)?;
        let message = self.message(app, agent)?;
        let context = self.context.map(|context| context.value("context")).transpose()?;
        let mut start =
            caller.apply_to(app.host.start(agent, message), context).delivery(self.delivery.unwrap_or_default());
        if let Some(key) = &self.key {
            input::check_id("key", key)?;
            start = start.key(key.as_str());
        }
        let key = self.key.map(TraceId::from);
        let id = match (self.thread_id, &key) {
            (Some(id), _) => id,
            (None, Some(key)) => Chat::id_for_key(caller, key),
            (None, None) => ThreadId::generate().to_string(),
        };
        let chat = Chat::open(app, caller, "thread_id", &id).await?;
        if let Some(key) = key
            && let Some(version) = chat.version_with(&key).await?
        {
            return Ok((chat.id, app.host.handle(version, key)));
        }
        chat.check_not_stranded().await?;
        Ok((chat.id, start.thread(chat.head.id).await?))
    }

    /// A workflow's input may be any JSON.
    fn message(&self, app: &App, agent: &str) -> Result<Message, Failure> {
        let is_workflow = app.host.team().agent(agent)?.kind() == art_agent::AgentKind::Workflow;
        let text = if is_workflow && !self.message.is_text() {
            self.message.value("message")?.to_string()
        } else {
            self.message.read("message")?
        };
        input::user_message("message", vec![Part::text(text)])
    }
}

pub(crate) async fn start(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(agent): Path<String>,
    Input(new): Input<NewRun>,
) -> RouteResult {
    let (thread, run) = new.start(&app, &caller, &agent).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"thread_id": thread, "trace_id": run.id()}))).into_response())
}

#[derive(Deserialize)]
pub(crate) struct Page {
    #[serde(default)]
    offset: usize,
}

/// Children and older forks are left out, so a page of chats may take several of threads.
pub(crate) async fn list(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    page: Result<Query<Page>, QueryRejection>,
) -> RouteResult {
    let mut offset = page.map_err(|_| Failure::in_field("offset", "it must be a whole number"))?.offset;
    let mut filter = ThreadFilter::default();
    filter.user.clone_from(&caller.user);
    let mut chats = Vec::new();
    let mut seen = HashSet::new();
    loop {
        let threads = app.journal().select(&filter, &ThreadQuery::page(offset, PAGE)).await?;
        offset = offset.saturating_add(threads.len());
        let is_served = |thread: &&ThreadSummary| thread.parent.is_none() && thread.agent.is_some();
        for thread in threads.iter().filter(is_served) {
            match Chat::existing(&app, &caller, Chat::id_of(&thread.id)).await {
                Ok(chat) if chat.head.id == thread.id && seen.insert(chat.id.clone()) => chats.push(json!({
                    "thread_id": chat.id, "title": thread.title, "agent": thread.agent,
                    "status": status_of(thread), "updated_at": thread.updated_at,
                })),
                Err(failure) if failure.status != StatusCode::NOT_FOUND => return Err(failure),
                _ => {}
            }
        }
        if threads.len() < PAGE || chats.len() >= PAGE / 2 {
            let next = (threads.len() == PAGE).then_some(offset);
            return Ok(Json(json!({"threads": chats, "next_offset": next})).into_response());
        }
    }
}

/// A thread whose run has ended still counts as running while a message waits in its inbox.
fn status_of(thread: &ThreadSummary) -> ThreadStatus {
    if !thread.has_open_run() && thread.inbox().len() > 0 { ThreadStatus::Running } else { thread.status }
}

pub(crate) async fn show(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> RouteResult {
    let chat = Chat::existing(&app, &caller, &id).await?;
    let mut status = status_of(&chat.head);
    if status == ThreadStatus::Running && chat.check_not_stranded().await.is_err() {
        status = ThreadStatus::Interrupted;
    }
    if let Some(Dismissal { id, error, .. }) = last_dismissal(&app, &chat.head).await? {
        let refused = json!({"thread_id": chat.id, "trace_id": id, "status": "error", "error": public::error(&error)});
        return Ok(Json(refused).into_response());
    }
    let (Some(seq), ThreadStatus::Stopped(_)) = (chat.head.last_run, status) else {
        return Ok(Json(json!({"thread_id": chat.id, "status": status})).into_response());
    };
    let mut events = app.host.retell(&chat.head.id, seq);
    let mut last = None;
    while let Some(event) = events.next().await {
        if let RunEvent::Finished(result) = event? {
            last = Some(public::result(*result, app.shows_thinking));
        }
    }
    let result = last.ok_or_else(|| Failure::new(StatusCode::CONFLICT, "the thread has just been replaced"))?;
    Ok(Json(result).into_response())
}

/// If the thread's last message got no run, the run before it is not its answer.
async fn last_dismissal(app: &App, thread: &ThreadSummary) -> Result<Option<Dismissal>, Failure> {
    if status_of(thread) == ThreadStatus::Running || thread.has_open_run() {
        return Ok(None);
    }
    match app.journal().read(&thread.id, thread.records - 1, 1).await?.first().map(Record::entry) {
        Some(Entry::Dismissed(dismissal)) => Ok(Some(dismissal.clone())),
        _ => Ok(None),
    }
}

pub(crate) async fn events(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> RouteResult {
    let chat = Chat::existing(&app, &caller, &id).await?;
    // A position counts only in its own version. A reader of another one begins again.
    let version = chat.head.id.as_str()[chat.id.as_str().len()..].to_owned();
    let last = headers.get("last-event-id").map_or("0", |id| id.to_str().unwrap_or_default());
    let (position, its_version) = last.split_at(last.find(Versions::MARK).unwrap_or(last.len()));
    let position = match position.parse() {
        Ok(_) if its_version != version => 0,
        Ok(position) if position <= chat.head.records => position,
        _ => return Err(Failure::in_field("Last-Event-ID", "it is not the id of an event of this thread")),
    };
    let slot = app.limits.open_stream(&caller)?;
    let shows_thinking = app.shows_thinking;
    let frame = move |event| {
        let mut out = Frames::default();
        if let RunEvent::Position(position) = event {
            out.push_raw(&format!("id: {position}{version}\n"));
        }
        if let Some(event) = public::event(event, shows_thinking) {
            out.push(event);
        }
        ready(Ok(out.into_bytes()))
    };
    Ok(sse::response(app.host.follow(&chat.head.id, position).try_filter_map(frame), slot))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GivenDecision {
    suspension: String,
    approved: bool,
    reason: Option<String>,
    answer: Option<RawJson>,
}

pub(crate) async fn decide(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Input(given): Input<GivenDecision>,
) -> RouteResult {
    let chat = Chat::existing(&app, &caller, &id).await?;
    // A user who could end these could skip a cooling-off time, or forge a payment's signal.
    let is_not_for_a_user = |kind| matches!(kind, SuspensionKind::Timer | SuspensionKind::Signal);
    if chat.open_waits().await?.iter().any(|wait| wait.id == given.suspension && is_not_for_a_user(wait.kind)) {
        return Err(Failure::new(StatusCode::CONFLICT, "that wait is for a time or a signal, not for a decision"));
    }
    let mut decision = if given.approved { Decision::approve() } else { Decision::deny() };
    decision.reason = given.reason;
    decision.answer = given.answer.map(|answer| answer.value("answer")).transpose()?;
    let run = app.host.decide(&chat.head.id, &given.suspension, decision).await?;
    Ok(done(&chat, json!({"trace_id": run.id()})))
}

pub(crate) async fn stop(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> RouteResult {
    let chat = Chat::existing(&app, &caller, &id).await?;
    let run = app.host.stop(&chat.head.id).await?;
    Ok(done(&chat, json!({"trace_id": run.as_ref().map(Handle::id)})))
}

pub(crate) async fn resume(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> RouteResult {
    use art_agent::RunStatus::{Cancelled, Error};
    let chat = Chat::existing(&app, &caller, &id).await?;
    if !matches!(status_of(&chat.head), ThreadStatus::Stopped(Cancelled | Error)) {
        return Err(Failure::new(StatusCode::CONFLICT, "only a run that has failed or was stopped can be resumed"));
    }
    let run = app.host.resume(&chat.head.id, |run| run).await?;
    Ok(done(&chat, json!({"trace_id": run.id()})))
}

pub(crate) async fn delete(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> RouteResult {
    Chat::existing(&app, &caller, &id).await?.delete().await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn done(chat: &Chat, mut outcome: Value) -> axum::response::Response {
    outcome["thread_id"] = chat.id.as_str().into();
    Json(outcome).into_response()
}
