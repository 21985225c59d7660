//! The way to a server: a session that is replaced when it fails, and a tool list that follows the server's.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::sync::{Mutex, Notify, watch};

use crate::{
    McpResource, McpServer,
    call::{Call, Event},
    failure::{Failure, Remedy},
    handler::OpenQuestion,
    session::{Handshake, List, Session},
};

const MAX_WAITING_CALLS: usize = 256;
/// For a server that announces changes without end.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    pub(crate) server: McpServer,
    /// What worked the first time, so that a restart does not probe again.
    handshake: Handshake,
    state: Mutex<State>,
    pub(crate) offer: watch::Sender<Arc<Offer>>,
    tools_changed: Arc<Notify>,
    waiting: Mutex<VecDeque<WaitingCall>>,
}

struct State {
    session: Option<Arc<Session>>,
    is_closed: bool,
}

/// What a server last said that it has.
#[derive(PartialEq)]
pub(crate) struct Offer {
    pub(crate) tools: Vec<Value>,
    pub(crate) instructions: Option<String>,
    pub(crate) has_resources: bool,
    pub(crate) has_prompts: bool,
}

/// A call that an older server holds open until its question is answered.
struct WaitingCall {
    ticket: String,
    call: Call,
    question: OpenQuestion,
}

/// How one round trip ended.
pub(crate) enum Response {
    Result(Value),
    /// The server waits for an answer, which [`Link::answer`] takes with this ticket.
    Question {
        ticket: String,
        params: Value,
    },
}

impl Link {
    pub(crate) async fn open(server: McpServer) -> Result<Arc<Self>> {
        let tools_changed = Arc::new(Notify::new());
        let session = Session::start(&server, Handshake::Probe, &tools_changed).await?;
        let offer = watch::Sender::new(Offer::of(&session, &server).await?);
        let handshake = session.handshake();
        let state = Mutex::new(State { session: Some(Arc::new(session)), is_closed: false });
        let link = Arc::new(Self { server, handshake, state, offer, tools_changed, waiting: Mutex::default() });
        tokio::spawn(follow_changes(Arc::downgrade(&link), link.tools_changed.clone()));
        Ok(link)
    }

    pub(crate) async fn close(&self) {
        let mut state = self.state.lock().await;
        state.is_closed = true;
        // Before their questions are dropped, which the server would take for the user's answer and go on.
        if let Some(session) = state.session.take() {
            session.stop().await;
        }
        self.waiting.lock().await.clear();
    }

    /// Sends a request, and waits for its result or a question. It is sent a second time only if the server turned it
    /// away without acting on it.
    pub(crate) async fn send(&self, method: &str, params: &Value) -> Result<Response> {
        let not_made = |error: Error| error.map_message(|cause| format!("The call was not made: {cause}"));
        let mut session = self.session().await.map_err(not_made)?;
        let mut outcome = self.call(&session, method, params).await;
        if let Err(Failure { remedy: Some(remedy), .. }) = outcome {
            session = self.apply(remedy, session).await.map_err(not_made)?;
            outcome = self.call(&session, method, params).await;
        }
        match outcome {
            Ok(response) => Ok(response),
            Err(failure) => Err(note_unknown_effect(session.explain(failure, &self.server).await)),
        }
    }

    /// Answers a question, and waits again. The flag says whether the server was still waiting for the answer.
    pub(crate) async fn answer(&self, ticket: &str, answer: Value) -> Result<(Response, bool)> {
        let mut waiting = self.waiting.lock().await;
        let found = waiting.iter().position(|it| it.ticket == ticket).and_then(|index| waiting.remove(index));
        drop(waiting);
        let Some(WaitingCall { call, question, .. }) = found.filter(|it| !it.call.session.peer.is_transport_closed())
        else {
            let what = "asked its question on a connection that has ended since, so the answer cannot reach it. \
                The call was not sent again";
            return Err(note_unknown_effect(self.server.error(ErrorKind::Connection, what)));
        };
        let session = call.session.clone();
        let was_awaited = call.answer(question, answer);
        match self.wait(call).await {
            Ok(response) => Ok((response, was_awaited)),
            Err(failure) => Err(note_unknown_effect(session.explain(failure, &self.server).await)),
        }
    }

    /// The resources, and then the templates.
    pub(crate) async fn resources(&self) -> Result<Vec<McpResource>> {
        if !self.offer.borrow().has_resources {
            return Ok(Vec::new());
        }
        let mut entries = self.list(List::Resources).await?;
        entries.extend(self.list(List::Templates).await?);
        Ok(entries.iter().filter_map(McpResource::from_entry).collect())
    }

    pub(crate) async fn list(&self, list: List) -> Result<Vec<Value>> {
        let mut session = self.session().await?;
        let mut outcome = session.list(&self.server, list).await;
        if let Err(Failure { remedy: Some(remedy), .. }) = outcome {
            session = self.apply(remedy, session).await?;
            outcome = session.list(&self.server, list).await;
        }
        match outcome {
            Ok(entries) => Ok(entries),
            Err(failure) => Err(session.explain(failure, &self.server).await),
        }
    }

    /// Returns the session for the second try.
    async fn apply(&self, remedy: Remedy, session: Arc<Session>) -> Result<Arc<Session>> {
        match remedy {
            Remedy::ListAgain => self.list_again(&session).await.map(|()| session),
            Remedy::NewSession => {
                // The old one is not stopped: other calls may be about to learn that they were turned away too.
                self.state.lock().await.session.take_if(|current| Arc::ptr_eq(current, &session));
                self.session().await
            }
        }
    }

    async fn call(&self, session: &Arc<Session>, method: &str, params: &Value) -> Result<Response, Failure> {
        self.wait(Call::send(session.clone(), method, params.clone()).await?).await
    }

    async fn wait(&self, mut call: Call) -> Result<Response, Failure> {
        let mut question = match call.next(&self.server).await? {
            Event::Result(result) => return Ok(Response::Result(result)),
            Event::Question(question) => question,
        };
        // It is stored, and must match nothing in a later process.
        let ticket = format!("{:032x}", fastrand::u128(..));
        let params = question.params.take();
        let mut waiting = self.waiting.lock().await;
        if waiting.len() == MAX_WAITING_CALLS {
            waiting.pop_front();
        }
        waiting.push_back(WaitingCall { ticket: ticket.clone(), call, question });
        Ok(Response::Question { ticket, params })
    }

    /// A session that is believed to work: the current one, or else a new one.
    async fn session(&self) -> Result<Arc<Session>> {
        let mut state = self.state.lock().await;
        if state.is_closed {
            return Err(self.server.error(ErrorKind::InvalidState, "has been closed"));
        }
        if let Some(session) = &state.session
            && session.is_healthy().await
        {
            return Ok(session.clone());
        }
        if let Some(failed) = state.session.take() {
            tracing::warn!(server = self.server.name, "the MCP server has stopped answering; connecting again");
            failed.stop().await;
        }
        let session = Session::start(&self.server, self.handshake, &self.tools_changed).await?;
        self.list_again(&session).await?;
        Ok(state.session.insert(Arc::new(session)).clone())
    }

    async fn list_again(&self, session: &Session) -> Result<()> {
        let offer = Offer::of(session, &self.server).await?;
        if *self.offer.borrow() != offer {
            self.offer.send_replace(offer);
        }
        Ok(())
    }
}

fn note_unknown_effect(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::Protocol | ErrorKind::TooLarge => {
            error.map_message(|cause| format!("Whether the call took effect is unknown: {cause}"))
        }
        _ => error,
    }
}

impl Offer {
    async fn of(session: &Session, server: &McpServer) -> Result<Arc<Self>> {
        let tools = match session.list(server, List::Tools).await {
            Ok(tools) => tools,
            Err(failure) => return Err(session.explain(failure, server).await),
        };
        let capabilities = session.capabilities();
        Ok(Arc::new(Self {
            tools,
            instructions: session.instructions(),
            has_resources: capabilities.resources.is_some(),
            has_prompts: capabilities.prompts.is_some(),
        }))
    }
}

async fn follow_changes(link: Weak<Link>, tools_changed: Arc<Notify>) {
    loop {
        tools_changed.notified().await;
        let Some(link) = link.upgrade() else { return };
        let session = link.state.lock().await.session.clone();
        if let Some(session) = session
            && let Err(error) = link.list_again(&session).await
        {
            tracing::debug!(%error, "the tools have changed, but could not be listed");
        }
        drop(link);
        tokio::time::sleep(BETWEEN_LISTINGS).await;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Lets `follow_changes` see that the link has gone.
        self.tools_changed.notify_one();
        // Without a runtime, or if it shuts down first, dropping the session kills the server at once.
        if let (Some(session), Ok(runtime)) =
            (self.state.get_mut().session.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { session.stop().await });
        }
    }
}
