//! Takes what a server sends of its own accord, and hands it to the call that it belongs to.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientCapabilities, ClientConfig, ClientResult, CustomResult, ElicitationCapability, ErrorCode, Implementation,
        ProtocolVersion, RequestId, ServerNotification, ServerRequest,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify, mpsc, oneshot};

#[derive(Clone)]
pub(crate) struct Handler {
    /// Locked while a request is sent, so that nothing can arrive for a call that is not listed yet.
    pub(crate) calls: Arc<Mutex<Vec<Weak<Inbox>>>>,
    tools_changed: Arc<Notify>,
}

/// Where an open call gets its news.
pub(crate) struct Inbox {
    pub(crate) id: RequestId,
    pub(crate) progress_token: Value,
    pub(crate) progress: Notify,
    pub(crate) questions: mpsc::Sender<OpenQuestion>,
    pub(crate) waits_for_user: AtomicBool,
}

/// An `elicitation/create` request, with which a server before revision 2026-07-28 asks in the middle of a call.
pub(crate) struct OpenQuestion {
    pub(crate) params: Value,
    pub(crate) answer: oneshot::Sender<Value>,
}

impl Handler {
    pub(crate) fn new(tools_changed: Arc<Notify>) -> Self {
        Self { calls: Arc::default(), tools_changed }
    }

    async fn open_calls(&self) -> Vec<Arc<Inbox>> {
        self.calls.lock().await.iter().filter_map(Weak::upgrade).collect()
    }

    /// Calls may be made for different users, so a question is never given to one on a guess.
    async fn asker(&self, origin: Option<&InboundStreamOrigin>) -> Option<mpsc::Sender<OpenQuestion>> {
        let mut calls = self.open_calls().await;
        match origin {
            Some(InboundStreamOrigin::OutboundRequest(id)) => calls.retain(|call| call.id == *id),
            _ => calls.retain(|call| !call.waits_for_user.load(Relaxed)),
        }
        match calls.as_slice() {
            [only] => Some(only.questions.clone()),
            _ => None,
        }
    }

    async fn ask(&self, params: Value, context: RequestContext<RoleClient>) -> Result<Value, ErrorData> {
        let Some(asker) = self.asker(context.extensions.get()).await else {
            return Err(ErrorData::invalid_request("the client cannot tell which call this question belongs to", None));
        };
        let (answer, answered) = oneshot::channel();
        asker.send(OpenQuestion { params, answer }).await.ok();
        let answer = context.ct.run_until_cancelled(answered).await.and_then(Result::ok);
        Ok(answer.unwrap_or_else(|| json!({"action": "cancel"})))
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let result = match request.method() {
            "ping" => json!({}),
            "roots/list" => json!({"roots": []}),
            "elicitation/create" => self.ask(json!(request)["params"].take(), context).await?,
            other => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.to_owned(), None)),
        };
        Ok(ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification.method() {
            "notifications/tools/list_changed" => self.tools_changed.notify_one(),
            "notifications/progress" => {
                let mut token = json!(notification)["params"]["progressToken"].take();
                // Some servers send the number back as a string.
                if let Some(number) = token.as_str().and_then(|text| text.parse::<u64>().ok()) {
                    token = number.into();
                }
                if let Some(call) = self.open_calls().await.iter().find(|call| call.progress_token == token) {
                    call.progress.notify_one();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut elicitation = ElicitationCapability::default();
        elicitation.form = Some(Default::default());
        elicitation.url = Some(Default::default());
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = Some(elicitation);
        ClientConfig::new(capabilities, Implementation::new("art", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
