//! One agent's share of the tools that a team has in common.

use art_core::{Admission, ToolCall, ToolContext, ToolExecutor, ToolSet, async_trait};
use art_tools::ToolRegistry;

/// A registry without some of its tools. An agent's own tool policy would not do, since that binds its children too.
pub(crate) struct Selection {
    pub(crate) registry: ToolRegistry,
    pub(crate) hidden_builtins: Vec<String>,
    pub(crate) servers: Vec<ServerTools>,
}

pub(crate) struct ServerTools {
    pub(crate) prefix: String,
    pub(crate) is_hidden: bool,
}

impl Selection {
    /// Worked out for each use, since a server can change its tools.
    fn narrowed(&self, context: &ToolContext) -> ToolContext {
        let all = self.registry.offered(context);
        context.clone().with_denied(all.iter().map(|tool| &tool.name).filter(|name| self.hides(name)))
    }

    fn hides(&self, tool: &String) -> bool {
        let servers = self.servers.iter().filter(|server| tool.starts_with(&server.prefix));
        match servers.max_by_key(|server| server.prefix.len()) {
            Some(server) => server.is_hidden,
            None => self.hidden_builtins.contains(tool),
        }
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ToolExecutor for Selection {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        self.registry.offered(&self.narrowed(context))
    }

    fn mended_arguments(&self, call: &ToolCall) -> Option<String> {
        self.registry.mended_arguments(call)
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        self.registry.admit(call, &self.narrowed(context)).await
    }

    fn admits_at_once(&self, call: &ToolCall, context: &ToolContext) -> bool {
        self.registry.admits_at_once(call, context)
    }
}
