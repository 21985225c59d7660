//! `art mcp list`

use art_core::Result;
use art_mcp::{McpConnection, McpPrompt, McpResource};
use art_runtime::Runtime;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::{print, with_server};
use crate::{
    args::Global,
    exit::{Exit, Failure},
    terminal::gist,
};

const DESCRIPTION_WIDTH: usize = 70;

#[derive(Default, Serialize)]
struct Listing {
    name: String,
    tools: Vec<ToolEntry>,
    resources: Vec<McpResource>,
    prompts: Vec<McpPrompt>,
    error: Option<art_core::Error>,
}

#[derive(Serialize)]
struct ToolEntry {
    name: String,
    description: String,
}

pub(super) async fn run(runtime: &Runtime, only: Option<String>, global: &Global) -> Result<Exit, Failure> {
    let names = match only {
        Some(name) => runtime.mcp_server(&name, ".".as_ref()).map(|_| vec![name])?,
        None => runtime.config().mcp.keys().cloned().collect(),
    };
    let listings = join_all(names.into_iter().map(|name| Listing::of(runtime, name))).await;
    let mut lines: Vec<_> = listings.iter().flat_map(Listing::lines).collect();
    if lines.is_empty() {
        lines.push("No MCP server is configured. Add an [mcp.NAME] table to art.toml.".into());
    }
    print(global, json!({"servers": listings}), &lines.join("\n"))?;
    Ok(if listings.iter().any(|listing| listing.error.is_some()) { Exit::Failure } else { Exit::Success })
}

impl Listing {
    async fn of(runtime: &Runtime, name: String) -> Self {
        let mut listing = Self::default();
        listing.error = with_server(runtime, &name, async |server| listing.fill(server).await).await.err();
        Self { name, ..listing }
    }

    async fn fill(&mut self, server: &McpConnection) -> Result<()> {
        for tool in server.tools() {
            let spec = tool.spec();
            self.tools.push(ToolEntry { name: spec.name.clone(), description: spec.description.clone() });
        }
        self.resources = server.resources().await?;
        self.prompts = server.prompts().await?;
        Ok(())
    }

    fn lines(&self) -> Vec<String> {
        let line = |kind: &str, name: &str, description: Option<&String>| {
            let description = description.and_then(|text| text.trim().lines().next()).unwrap_or_default();
            format!("  {kind:9}{name}  {}", gist(description, DESCRIPTION_WIDTH)).trim_end().to_owned()
        };
        let mut lines = vec![self.name.clone()];
        lines.extend(self.tools.iter().map(|it| line("tool", &it.name, Some(&it.description))));
        lines.extend(self.resources.iter().map(|it| line("resource", &it.uri, it.description.as_ref())));
        lines.extend(self.prompts.iter().map(|it| line("prompt", &usage(it), it.description.as_ref())));
        if let Some(error) = &self.error {
            lines.push(format!("  error: {}", error.message()));
        }
        lines
    }
}

fn usage(prompt: &McpPrompt) -> String {
    let mut usage = prompt.name.clone();
    for argument in &prompt.arguments {
        let name = &argument.name;
        usage += &if argument.is_required { format!(" {name}=…") } else { format!(" [{name}=…]") };
    }
    usage
}
