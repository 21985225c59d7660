//! A connected server, as its user sees it.

use std::{fmt, sync::Arc};

use art_core::{Message, Result, Tool};
use serde_json::{Map, Value, json};

use crate::{McpPrompt, McpResource, McpServer, catalog, link::Link, output, rounds, session::List, tool};

/// A connected MCP server. Clones share it.
///
/// The server is stopped by [`close`](Self::close), or when this and all of its tools have been dropped.
#[derive(Clone)]
pub struct McpConnection {
    link: Arc<Link>,
}

impl McpConnection {
    pub(crate) async fn open(server: McpServer) -> Result<Self> {
        Ok(Self { link: Link::open(server).await? })
    }

    /// The tools that the server last listed, sorted by name. If it has resources, there are two more for those:
    /// `list_resources` and `read_resource`.
    ///
    /// The first one's description ends with the server's [`instructions`](Self::instructions).
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let offer = self.link.offer.borrow().clone();
        tool::all(&self.link, &offer)
    }

    /// Calls `on_change` with the current [`tools`](Self::tools) whenever the server changes them, until the future is
    /// dropped. It counts changes from when it is made, and does not keep the server running.
    pub fn follow_tools<F>(&self, mut on_change: F) -> impl Future<Output = ()> + Send + use<F>
    where
        F: FnMut(Vec<Arc<dyn Tool>>) + Send,
    {
        let mut offers = self.link.offer.subscribe();
        let link = Arc::downgrade(&self.link);
        async move {
            while offers.changed().await.is_ok()
                && let Some(link) = link.upgrade()
            {
                on_change(Self { link }.tools());
            }
        }
    }

    /// What the server says about how to use it.
    pub fn instructions(&self) -> Option<String> {
        self.link.offer.borrow().instructions.clone()
    }

    /// Its resources, and then its templates for the addresses of more.
    pub async fn resources(&self) -> Result<Vec<McpResource>> {
        self.link.resources().await
    }

    /// A resource's text. A part that is not text is given as a note.
    pub async fn read_resource(&self, uri: &str) -> Result<String> {
        let result = rounds::request(&self.link, "resources/read", json!({"uri": uri}), None).await?.result;
        Ok(output::resource_text(&result))
    }

    /// Its prompts.
    pub async fn prompts(&self) -> Result<Vec<McpPrompt>> {
        if !self.link.offer.borrow().has_prompts {
            return Ok(Vec::new());
        }
        Ok(self.link.list(List::Prompts).await?.iter().filter_map(McpPrompt::from_entry).collect())
    }

    /// A prompt's messages, filled in with `arguments`. A part that is not text is given as a note.
    pub async fn prompt(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Vec<Message>> {
        let arguments: Map<_, _> =
            arguments.into_iter().map(|(name, value)| (name.into(), Value::String(value.into()))).collect();
        let params = json!({"name": name, "arguments": arguments});
        let result = rounds::request(&self.link, "prompts/get", params, None).await?.result;
        Ok(catalog::messages(&result))
    }

    /// Ends the session and waits until a child process has gone. Later calls of its tools fail.
    pub async fn close(&self) {
        self.link.close().await;
    }
}

impl fmt::Debug for McpConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = self.link.offer.borrow().tools.len();
        f.debug_struct("McpConnection").field("server", &self.link.server).field("tools", &tools).finish()
    }
}
