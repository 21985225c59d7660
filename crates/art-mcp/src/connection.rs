//! A server's tools, and the session behind them, which is replaced when it fails.

use std::{fmt, sync::Arc};

use art_core::{ErrorKind, Result, Tool};
use tokio::sync::Mutex;

use crate::{
    McpServer,
    session::{Handshake, Session},
    tool::McpTool,
};

/// A connected MCP server. Clones share it.
///
/// The server is stopped by [`close`](Self::close), or when this and all of its tools have been dropped.
#[derive(Clone)]
pub struct McpConnection {
    link: Arc<Link>,
    tools: Arc<[Arc<dyn Tool>]>,
}

pub(crate) struct Link {
    pub(crate) server: McpServer,
    /// What worked the first time, so that a restart does not probe again.
    handshake: Handshake,
    state: Mutex<State>,
}

struct State {
    session: Option<Arc<Session>>,
    is_closed: bool,
}

impl McpConnection {
    pub(crate) async fn open(server: McpServer) -> Result<Self> {
        let session = Session::start(&server, Handshake::Probe).await?;
        let listed = session.list_tools(&server).await?;
        let handshake = session.handshake();
        let state = Mutex::new(State { session: Some(Arc::new(session)), is_closed: false });
        let link = Arc::new(Link { server, handshake, state });
        let tools = listed.iter().map(|(name, listed)| Arc::new(McpTool::new(&link, name, listed)) as _).collect();
        Ok(Self { link, tools })
    }

    /// The tools that the server had when it was connected, sorted by name.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.to_vec()
    }

    /// Ends the session and waits until a child process has gone. Later calls of its tools fail.
    pub async fn close(&self) {
        let mut state = self.link.state.lock().await;
        state.is_closed = true;
        if let Some(session) = state.session.take() {
            session.stop().await;
        }
    }
}

impl Link {
    /// A session that is believed to work: the current one, or else a new one.
    pub(crate) async fn session(&self) -> Result<Arc<Session>> {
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
        let session = Arc::new(Session::start(&self.server, self.handshake).await?);
        Ok(state.session.insert(session).clone())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Without a runtime, or if it shuts down first, dropping the session kills the server at once.
        if let (Some(session), Ok(runtime)) =
            (self.state.get_mut().session.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { session.stop().await });
        }
    }
}

impl fmt::Debug for McpConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpConnection").field("server", &self.link.server).field("tools", &self.tools.len()).finish()
    }
}
