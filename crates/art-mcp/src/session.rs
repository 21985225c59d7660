//! One life of a server: from the handshake until it fails or is stopped.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ClientRequest, ErrorCode,
        Implementation, JsonObject, ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
    },
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
};
use serde_json::Value;
use tokio::{
    sync::RwLock,
    time::{Instant, timeout},
};

use crate::{McpServer, failure::Failure, http, process::Process, server::Address};

/// On top of a call's time. It covers the ten seconds that an older server may leave the probe unanswered.
pub(crate) const START_ALLOWANCE: Duration = Duration::from_secs(15);
const HEALTH_CHECK: Duration = Duration::from_secs(3);
const GOODBYE: Duration = Duration::from_secs(2);
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 2_000;
const MAX_LIST_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Handshake {
    /// `server/discover`, and `initialize` if the server does not know that.
    Probe,
    Initialize,
}

pub(crate) struct Session {
    service: RwLock<RunningService<RoleClient, ClientConfig>>,
    peer: Peer<RoleClient>,
    process: Option<Process>,
    /// A call ended without an answer, so the server may be stuck or gone.
    is_in_doubt: AtomicBool,
}

impl Session {
    pub(crate) async fn start(server: &McpServer, handshake: Handshake) -> Result<Self> {
        let (began, limit) = (Instant::now(), server.timeout.saturating_add(START_ALLOWANCE));
        match Self::attempt(server, handshake, limit).await {
            // Some older servers crash on the probe, or answer it with nonsense.
            Err(error)
                if handshake == Handshake::Probe
                    && matches!(error.kind(), ErrorKind::Connection | ErrorKind::Protocol) =>
            {
                Self::attempt(server, Handshake::Initialize, limit.saturating_sub(began.elapsed())).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(server: &McpServer, handshake: Handshake, limit: Duration) -> Result<Self> {
        let client =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("art", env!("CARGO_PKG_VERSION")))
                .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let mode = match handshake {
            Handshake::Probe => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
            Handshake::Initialize => ClientLifecycleMode::Initialize,
        };
        // Boxed, since these futures are large and every tool call would carry them.
        let (outcome, process) = match &server.address {
            Address::Command(program) => {
                let (process, pipes) = Process::start(server, program)?;
                (timeout(limit, Box::pin(serve_client_with_lifecycle(client, pipes, mode))).await, Some(process))
            }
            Address::Url(url) => {
                let transport = http::transport(server, url)?;
                (timeout(limit, Box::pin(serve_client_with_lifecycle(client, transport, mode))).await, None)
            }
        };
        let failure = match outcome {
            Ok(Ok(service)) => {
                let peer = service.peer().clone();
                return Ok(Self { service: RwLock::new(service), peer, process, is_in_doubt: AtomicBool::new(false) });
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

    /// Each tool's entry by its name. They are read as plain JSON, so that one odd entry does not cost the others.
    pub(crate) async fn list_tools(&self, server: &McpServer) -> Result<BTreeMap<String, Value>> {
        let limit = server.timeout.saturating_add(START_ALLOWANCE);
        match timeout(limit, self.all_pages()).await {
            Ok(Ok(tools)) => Ok(tools),
            Ok(Err(failure)) => Err(self.explain(failure, server).await),
            Err(_) => Err(self.explain(Failure::silence(limit), server).await),
        }
    }

    async fn all_pages(&self) -> Result<BTreeMap<String, Value>, Failure> {
        let (mut tools, mut cursor, mut bytes) = (BTreeMap::new(), None, 0);
        for _ in 0..MAX_PAGES {
            let page = match self.page(cursor).await {
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(tools),
                page => page?,
            };
            let listed = page["tools"].as_array().ok_or(ServiceError::UnexpectedResponse)?;
            tools.extend(listed.iter().filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool.clone()))));
            bytes += page.to_string().len();
            if tools.len() > MAX_TOOLS || bytes > MAX_LIST_BYTES {
                break;
            }
            cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()).map(String::from);
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        let limits = format!("{MAX_TOOLS} tools, {MAX_PAGES} pages or {MAX_LIST_BYTES} bytes");
        Err(Failure::new(ErrorKind::TooLarge, format!("has a tool list of more than {limits}")))
    }

    async fn page(&self, cursor: Option<String>) -> Result<Value, ServiceError> {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let result = self.peer.send_request(ClientRequest::ListToolsRequest(request)).await?;
        serde_json::to_value(result).map_err(|_| ServiceError::UnexpectedResponse)
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub(crate) async fn call(&self, server: &McpServer, tool: &str, arguments: JsonObject) -> Result<CallToolResult> {
        let mut doubt = DoubtOnDrop(Some(&self.is_in_doubt));
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let outcome = timeout(server.timeout, async { self.service.read().await.call_tool(request).await }).await;
        if matches!(outcome, Ok(Ok(_) | Err(ServiceError::McpError(_)))) {
            doubt.0 = None;
        }
        match outcome {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(error)) => Err(self.explain(error.into(), server).await),
            Err(_) => Err(self.explain(Failure::silence(server.timeout), server).await),
        }
    }

    /// A server that was only slow keeps its state: it is given up only if it fails a check as well.
    pub(crate) async fn is_healthy(&self) -> bool {
        if self.peer.is_transport_closed() {
            return false;
        }
        if self.is_in_doubt.load(Relaxed) {
            // Every revision has `tools/list`; the newest has no `ping`.
            let answers = matches!(timeout(HEALTH_CHECK, self.page(None)).await, Ok(Ok(_)));
            self.is_in_doubt.store(!answers, Relaxed);
            return answers;
        }
        true
    }

    pub(crate) async fn stop(&self) {
        // This closes the server's input, or ends its HTTP session, and so the calls that hold the lock.
        self.service.read().await.cancellation_token().cancel();
        match &self.process {
            Some(process) => process.stop(GOODBYE).await,
            None => drop(timeout(GOODBYE, async { self.service.write().await.close().await }).await),
        }
    }

    async fn explain(&self, failure: Failure, server: &McpServer) -> Error {
        failure.explain(server, self.process.as_ref()).await
    }
}

struct DoubtOnDrop<'a>(Option<&'a AtomicBool>);

impl Drop for DoubtOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(is_in_doubt) = self.0 {
            is_in_doubt.store(true, Relaxed);
        }
    }
}
