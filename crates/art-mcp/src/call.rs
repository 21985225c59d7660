//! One request that may take long: it reports progress, and may stop to ask the user.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use art_core::ErrorKind;
use rmcp::{
    RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::{Value, json};
use tokio::{
    runtime::Handle,
    sync::{Notify, mpsc},
    time::sleep,
};

use crate::{
    McpServer,
    failure::Failure,
    handler::{Inbox, OpenQuestion},
    session::Session,
    wire,
};

/// Dropping it before its result has come tells the server that it is cancelled.
pub(crate) struct Call {
    pub(crate) session: Arc<Session>,
    /// Until the result has come.
    request: Option<RequestHandle<RoleClient>>,
    inbox: Arc<Inbox>,
    questions: mpsc::Receiver<OpenQuestion>,
}

pub(crate) enum Event {
    Result(Value),
    Question(OpenQuestion),
}

impl Call {
    pub(crate) async fn send(session: Arc<Session>, method: &str, params: Value) -> Result<Self, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let mut calls = session.handler.calls.lock().await;
        let request = session.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let (sender, questions) = mpsc::channel(1);
        let inbox = Arc::new(Inbox {
            id: request.id.clone(),
            progress_token: json!(request.progress_token),
            progress: Notify::new(),
            questions: sender,
            waits_for_user: false.into(),
        });
        calls.retain(|call| call.strong_count() > 0);
        calls.push(Arc::downgrade(&inbox));
        drop(calls);
        Ok(Self { session, request: Some(request), inbox, questions })
    }

    /// Gives the server the user's answer, and says whether it was still waiting for one.
    pub(crate) fn answer(&self, question: OpenQuestion, answer: Value) -> bool {
        self.inbox.waits_for_user.store(false, Relaxed);
        let is_open = self.request.as_ref().is_some_and(|request| request.rx.is_empty());
        question.answer.send(answer).is_ok() && is_open
    }

    /// The clocks run only in here, so the time that a person takes to answer does not count.
    pub(crate) async fn next(&mut self, server: &McpServer) -> Result<Event, Failure> {
        let request = self.request.as_mut().ok_or(ServiceError::TransportClosed)?;
        let total = server.total_timeout();
        let mut deadline = std::pin::pin!(sleep(total));
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut request.rx => break outcome.unwrap_or(Err(ServiceError::TransportClosed)),
                Some(question) = self.questions.recv() => {
                    self.inbox.waits_for_user.store(true, Relaxed);
                    return Ok(Event::Question(question));
                }
                () = &mut deadline => {
                    let what = format!("timed out: the call was not done within its total of {total:.0?}");
                    return Err(Failure::new(ErrorKind::Timeout, what));
                }
                () = self.inbox.progress.notified() => {}
                () = sleep(server.timeout) => return Err(Failure::silence(server.timeout)),
            }
        };
        self.request = None;
        if !matches!(outcome, Ok(_) | Err(ServiceError::McpError(_))) {
            self.session.mark_in_doubt();
        }
        Ok(Event::Result(wire::result_of(outcome?)))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let Some(request) = self.request.take() else { return };
        self.session.mark_in_doubt();
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(request.cancel(Some("the client has stopped waiting".into())));
        }
    }
}
