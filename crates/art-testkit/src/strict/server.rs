//! The loopback server, and what it remembers.

use std::{
    collections::VecDeque,
    fmt,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use art_core::{AdapterOptions, CancelToken, Error, ErrorKind, ProviderConfig, Result};
use axum::{
    Json, Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use serde_json::Value;
use tokio::net::TcpListener;

use super::{
    Turn, WireFormat, WireRequest,
    playback::{Playback, refusal},
};
use crate::{ScriptedReply, lock};

const MOST_REQUEST_BYTES: usize = 64 << 20;

/// A provider on a free loopback port. Dropping it stops it.
///
/// A request that breaks a rule of the wire is refused and uses up no reply. Of a reply's raw events only tokens and
/// tool calls are sent, and its waits all come before the first byte.
pub struct StrictProvider {
    base_url: String,
    shared: Arc<Shared>,
}

struct Shared {
    format: Box<dyn WireFormat>,
    log: Mutex<Log>,
    /// Each reply that is being sent holds a clone.
    open_replies: Arc<()>,
    stop: CancelToken,
}

#[derive(Default)]
struct Log {
    script: VecDeque<ScriptedReply>,
    requests: Vec<Arc<WireRequest>>,
    turns: Vec<Turn>,
    refusals: Vec<Error>,
}

impl StrictProvider {
    /// The key in [`config`](Self::config). The built-in wires accept any key.
    pub const API_KEY: &str = "strict-provider-test-key";

    /// Starts a provider that gives these replies in order.
    pub async fn start(
        format: impl WireFormat,
        replies: impl IntoIterator<Item = impl Into<ScriptedReply>>,
    ) -> Result<Self> {
        let unbound = |error| Error::new(ErrorKind::Connection, format!("no loopback port can be opened: {error}"));
        let log = Mutex::new(Log { script: replies.into_iter().map(Into::into).collect(), ..Log::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unbound)?;
        let base_url = format!("http://{}{}", listener.local_addr().map_err(unbound)?, format.base_path());
        let stop = CancelToken::new();
        let shared = Arc::new(Shared { format: Box::new(format), log, open_replies: Arc::new(()), stop: stop.clone() });

        let routes = Router::new().fallback(handle).with_state(shared.clone());
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = axum::serve(listener, routes).with_graceful_shutdown(async move { stop.cancelled().await });
        tokio::spawn(server.into_future());
        Ok(Self { base_url, shared })
    }

    /// Its base URL, spelled as the vendor's SDK takes it.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// A config that points at it, with a key.
    pub fn config(&self, provider_name: &str, model_id: &str) -> ProviderConfig {
        let options = AdapterOptions::new().with_base_url(&self.base_url).with_api_key(Self::API_KEY);
        ProviderConfig::new(provider_name, model_id).with_options(options)
    }

    /// Queues one more reply.
    pub fn push(&self, reply: impl Into<ScriptedReply>) {
        lock(&self.shared.log).script.push_back(reply.into());
    }

    /// Every model call so far, refused or not.
    pub fn requests(&self) -> Vec<WireRequest> {
        lock(&self.shared.log).requests.iter().map(|request| WireRequest::clone(request)).collect()
    }

    /// The answer to every request that was admitted.
    pub fn turns(&self) -> Vec<Turn> {
        lock(&self.shared.log).turns.clone()
    }

    /// Why requests were refused: a broken rule or an exhausted script. Scripted errors are not among them.
    pub fn refusals(&self) -> Vec<Error> {
        lock(&self.shared.log).refusals.clone()
    }

    /// How many replies have neither been sent in full nor lost their client.
    pub fn open_streams(&self) -> usize {
        Arc::strong_count(&self.shared.open_replies) - 1
    }
}

impl Drop for StrictProvider {
    fn drop(&mut self) {
        self.shared.stop.cancel();
    }
}

impl fmt::Debug for StrictProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StrictProvider").field("base_url", &self.base_url).finish_non_exhaustive()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let request = read(request).await;
    if let Some(body) = request.as_ref().ok().and_then(|request| shared.format.side_route(request)) {
        return Json(body).into_response();
    }
    match request.and_then(|request| shared.answer(request)) {
        Ok(playback) => playback.send(shared.open_replies.clone(), shared.stop.clone()).await,
        Err(error) => {
            lock(&shared.log).refusals.push(error.clone());
            refusal(shared.format.error_response(&error))
        }
    }
}

async fn read(request: Request) -> Result<WireRequest> {
    let (head, body) = request.into_parts();
    let unreadable = |error| Error::new(ErrorKind::TooLarge, format!("The request body cannot be read: {error}"));
    let malformed = |error| Error::new(ErrorKind::InvalidRequest, format!("The request body is not JSON: {error}"));
    let bytes = axum::body::to_bytes(body, MOST_REQUEST_BYTES).await.map_err(unreadable)?;
    let body = if bytes.is_empty() { Value::Null } else { serde_json::from_slice(&bytes).map_err(malformed)? };
    let request = WireRequest::new(head.uri.path_and_query().map_or("/", |target| target.as_str()), body);
    Ok(head.headers.iter().fold(request, |request, (name, value)| {
        request.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()))
    }))
}

impl Shared {
    fn answer(&self, request: WireRequest) -> Result<Playback> {
        let request = Arc::new(request);
        let mut log = lock(&self.log);
        log.requests.push(request.clone());
        let asked = self.format.admit(&request, &log.turns)?;
        let number = log.requests.len();
        let exhausted = || Error::new(ErrorKind::Diverged, format!("the script has no reply for request {number}"));
        let reply = log.script.pop_front().ok_or_else(exhausted)?;
        let turn = Turn::new(request, asked.model, &reply);
        let playback = Playback::new(&*self.format, &turn, &reply, asked.stream);
        log.turns.push(turn);
        Ok(playback)
    }
}
