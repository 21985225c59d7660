//! One life of a server: from the handshake until it fails or is stopped.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use futures_util::future::BoxFuture;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ErrorCode, ProtocolVersion, ServerCapabilities, SubscriptionFilter},
    service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep, timeout},
};

use crate::{McpServer, failure::Failure, handler::Handler, http, process::Process, server::Address, wire};

/// On top of a call's time. It covers the ten seconds that an older server may leave the probe unanswered.
pub(crate) const START_ALLOWANCE: Duration = Duration::from_secs(15);
const HEALTH_CHECK: Duration = Duration::from_secs(3);
const GOODBYE: Duration = Duration::from_secs(2);
const MAX_PAGES: usize = 100;
const MAX_ENTRIES: usize = 2_000;
const MAX_LIST_BYTES: usize = 32 << 20;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// One of a server's paged lists.
#[derive(Clone, Copy)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    fn field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Handshake {
    /// `server/discover`, and `initialize` if the server does not know that.
    Probe,
    Initialize,
}

pub(crate) struct Session {
    service: Mutex<RunningService<RoleClient, Handler>>,
    pub(crate) peer: Peer<RoleClient>,
    pub(crate) handler: Handler,
    process: Option<Process>,
    is_in_doubt: AtomicBool,
}

impl Session {
    pub(crate) async fn start(server: &McpServer, handshake: Handshake, tools_changed: &Arc<Notify>) -> Result<Self> {
        let began = Instant::now();
        let limit = server.timeout.saturating_add(START_ALLOWANCE);
        match Self::attempt(server, handshake, limit, tools_changed).await {
            // Some older servers crash on the probe, or answer it with nonsense.
            Err(error)
                if handshake == Handshake::Probe
                    && matches!(error.kind(), ErrorKind::Connection | ErrorKind::Protocol) =>
            {
                Self::attempt(server, Handshake::Initialize, limit.saturating_sub(began.elapsed()), tools_changed).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(
        server: &McpServer,
        handshake: Handshake,
        limit: Duration,
        tools_changed: &Arc<Notify>,
    ) -> Result<Self> {
        let handler = Handler::new(tools_changed.clone());
        let client = handler.clone();
        let mode = match handshake {
            Handshake::Probe => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
            Handshake::Initialize => ClientLifecycleMode::Initialize,
        };
        let (outcome, process) = match &server.address {
            Address::Command(program) => {
                let (process, pipes) = Process::start(server, program)?;
                (timeout(limit, serve(client, pipes, mode)).await, Some(process))
            }
            Address::Url(url) => {
                let transport = http::transport(server, url)?;
                (timeout(limit, serve(client, transport, mode)).await, None)
            }
        };
        let failure = match outcome {
            Ok(Ok(service)) => {
                let peer = service.peer().clone();
                let session = Self { service: Mutex::new(service), peer, handler, process, is_in_doubt: false.into() };
                let tells_of_changes = session.capabilities().tools.is_some_and(|it| it.list_changed == Some(true));
                if tells_of_changes && session.handshake() == Handshake::Probe {
                    tokio::spawn(listen_for_changes(session.peer.clone(), tools_changed.clone()));
                }
                return Ok(session);
            }
            Ok(Err(error)) => error.into(),
            Err(_) => Failure::silence(limit),
        };
        Err(failure.explain(server, process.as_ref()).await)
    }

    pub(crate) fn handshake(&self) -> Handshake {
        let is_older = self.peer.peer_info().is_some_and(|info| info.protocol_version.has_initialize());
        if is_older { Handshake::Initialize } else { Handshake::Probe }
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    pub(crate) fn capabilities(&self) -> ServerCapabilities {
        self.peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default()
    }

    /// The entries of every page, as plain JSON, so that an odd one does not cost the others.
    pub(crate) async fn list(&self, server: &McpServer, list: List) -> Result<Vec<Value>, Failure> {
        let limit = server.timeout.saturating_add(START_ALLOWANCE);
        timeout(limit, self.all_pages(list)).await.unwrap_or_else(|_| Err(Failure::silence(limit)))
    }

    async fn all_pages(&self, list: List) -> Result<Vec<Value>, Failure> {
        let mut entries = Vec::new();
        let mut cursor = None;
        let mut bytes = 0;
        for _ in 0..MAX_PAGES {
            let mut page = match self.page(list, cursor.as_deref()).await {
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(entries),
                // Some servers end a list with an empty cursor, and refuse it when it is sent back.
                Err(ServiceError::McpError(_)) if cursor.as_deref() == Some("") => return Ok(entries),
                page => page?,
            };
            bytes += page.to_string().len();
            let next = page["nextCursor"].as_str().map(String::from);
            let listed = page.get_mut(list.field()).and_then(Value::as_array_mut);
            let listed = listed.ok_or(ServiceError::UnexpectedResponse)?;
            // Others take it for no cursor, and begin again.
            if cursor.as_deref() == Some("") && listed.first() == entries.first() && next.is_some() {
                return Ok(entries);
            }
            entries.append(listed);
            if entries.len() > MAX_ENTRIES || bytes > MAX_LIST_BYTES {
                break;
            }
            if next.is_none() {
                return Ok(entries);
            }
            cursor = next;
        }
        let limits = format!("{MAX_ENTRIES} entries, {MAX_PAGES} pages or {MAX_LIST_BYTES} bytes");
        Err(Failure::new(ErrorKind::TooLarge, format!("has a list of {} with more than {limits}", list.field())))
    }

    async fn page(&self, list: List, cursor: Option<&str>) -> Result<Value, ServiceError> {
        let params = match cursor {
            Some(cursor) => json!({"cursor": cursor}),
            None => json!({}),
        };
        let request = ClientRequest::CustomRequest(CustomRequest::new(list.method(), Some(params)));
        self.peer.send_request(request).await.map(wire::result_of)
    }

    /// A call ended without an answer, so the server may be stuck or gone.
    pub(crate) fn mark_in_doubt(&self) {
        self.is_in_doubt.store(true, Relaxed);
    }

    /// A server that was only slow keeps its state: it is given up only if it fails a check as well.
    pub(crate) async fn is_healthy(&self) -> bool {
        if self.peer.is_transport_closed() {
            return false;
        }
        if self.is_in_doubt.load(Relaxed) {
            // Every revision has `tools/list`; the newest has no `ping`.
            let answers = match timeout(HEALTH_CHECK, self.page(List::Tools, None)).await {
                Ok(Err(ServiceError::McpError(error))) => error.code == ErrorCode::METHOD_NOT_FOUND,
                outcome => matches!(outcome, Ok(Ok(_))),
            };
            self.is_in_doubt.store(!answers, Relaxed);
            return answers;
        }
        true
    }

    pub(crate) async fn stop(&self) {
        // This closes the server's input, or ends its HTTP session.
        let mut service = self.service.lock().await;
        service.cancellation_token().cancel();
        match &self.process {
            Some(process) => process.stop(GOODBYE).await,
            None => drop(timeout(GOODBYE, service.close()).await),
        }
    }

    pub(crate) async fn explain(&self, failure: Failure, server: &McpServer) -> Error {
        failure.explain(server, self.process.as_ref()).await
    }
}

/// Boxed, since the future is large and every tool call would carry it.
fn serve(
    handler: Handler,
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
) -> BoxFuture<'static, Result<RunningService<RoleClient, Handler>, ClientInitializeError>> {
    Box::pin(serve_client_with_lifecycle(handler, transport, mode))
}

/// Since revision 2026-07-28, only a client that asks is told of changes. It ends with the session.
async fn listen_for_changes(peer: Peer<RoleClient>, tools_changed: Arc<Notify>) {
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    let mut pause = FIRST_PAUSE;
    while !peer.is_transport_closed() {
        match peer.listen(filter.clone()).await {
            Ok(mut notices) => {
                if pause > FIRST_PAUSE {
                    // A change may have come while nobody listened.
                    tools_changed.notify_one();
                }
                while let Ok(Some(_)) = notices.next().await {
                    tools_changed.notify_one();
                }
            }
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return,
            Err(_) => {}
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
