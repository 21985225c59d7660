//! A server's tools, and two for its resources.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use art_core::{Result, Steps, Tool, ToolContent, ToolContext, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use crate::{
    McpResource,
    link::{Link, Offer},
    output, rounds, schema,
    session::START_ALLOWANCE,
};

const MAX_DESCRIPTION_BYTES: usize = 16_000;
/// For checking and stopping a server that has failed.
const RECOVERY: Duration = Duration::from_secs(10);

struct McpTool {
    link: Arc<Link>,
    action: Action,
    spec: ToolSpec,
}

enum Action {
    /// With the server's own name for the tool.
    Call(String),
    ListResources,
    ReadResource,
}

/// Sorted by name.
pub(crate) fn all(link: &Arc<Link>, offer: &Offer) -> Vec<Arc<dyn Tool>> {
    let mut tools = BTreeMap::new();
    let mut add = |entry: &Value, action: Action| {
        let tool = McpTool::new(link, entry, action);
        tools.insert(tool.spec.name.clone(), tool);
    };
    if offer.has_resources {
        for (entry, action) in resource_tools(&link.server.name) {
            add(&entry, action);
        }
    }
    // A tool of the server's own replaces ours of the same name.
    for entry in &offer.tools {
        if let Some(name) = entry["name"].as_str() {
            add(entry, Action::Call(name.into()));
        }
    }
    // A description reaches the model wherever the tools do, and one copy is enough.
    if let (Some(instructions), Some(first)) = (&offer.instructions, tools.values_mut().next()) {
        let heading = format!("\n\nInstructions of the server for all `{}__` tools:\n", link.server.name);
        first.spec.description.extend([&heading, cut(instructions)]);
    }
    tools.into_values().map(|tool| Arc::new(tool) as _).collect()
}

fn resource_tools(server: &str) -> [(Value, Action); 2] {
    let list = json!({
        "name": "list_resources",
        "description": format!("Lists the documents and data that the server `{server}` lets you read."),
    });
    let uri = json!({"type": "string", "description": "A listed or linked address, or a template filled in"});
    let read = json!({
        "name": "read_resource",
        "description": format!("Reads a resource of the server `{server}`."),
        "inputSchema": {"properties": {"uri": uri}, "required": ["uri"]},
    });
    [(list, Action::ListResources), (read, Action::ReadResource)]
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_DESCRIPTION_BYTES)]
}

impl McpTool {
    /// The entry's annotations are the server's own claims, so they make no tool read-only or idempotent.
    fn new(link: &Arc<Link>, entry: &Value, action: Action) -> Self {
        let server = &link.server;
        let name = entry["name"].as_str().unwrap_or_default();
        let description = entry["description"].as_str().or(entry["title"].as_str()).unwrap_or(name);
        let parameters = schema::usable(&entry["inputSchema"]);
        let mut spec = ToolSpec::new(format!("{}__{name}", server.name), cut(description), parameters);
        spec.output_schema = entry.get("outputSchema").cloned();
        spec.needs_approval = server.needs_approval;
        // A call may have to start the server again first, and list its tools.
        let restart = server.timeout.saturating_add(START_ALLOWANCE).saturating_mul(2).saturating_add(RECOVERY);
        spec.timeout = Some(server.total_timeout().saturating_add(restart));
        Self { link: link.clone(), action, spec }
    }

    async fn request(
        &self,
        method: &str,
        params: Value,
        context: &ToolContext,
        show: fn(&Value) -> ToolOutput,
    ) -> Result<ToolOutput> {
        let finished = rounds::request(&self.link, method, params, Steps::of(context).ok().as_ref()).await?;
        let mut output = show(&finished.result);
        let Some(note) = finished.note else { return Ok(output) };
        output.content = match &output.content {
            ToolContent::Error(reason) => ToolContent::Error(format!("{reason}\n[{note}]")),
            _ => ToolContent::Text(format!("{}\n[{note}]", output.render())),
        };
        Ok(output)
    }

    async fn list_resources(&self) -> Result<ToolOutput> {
        let line = |it: McpResource| {
            let facts = [Some(it.uri), it.name, it.media_type, it.description];
            facts.into_iter().flatten().collect::<Vec<_>>().join(" | ")
        };
        let lines: Vec<_> = self.link.resources().await?.into_iter().map(line).collect();
        Ok(ToolOutput::text(if lines.is_empty() { "The server lists no resources.".into() } else { lines.join("\n") }))
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput {
        if !arguments.is_object() {
            return ToolOutput::error("The arguments must be a JSON object.");
        }
        let outcome = match &self.action {
            Action::Call(name) => {
                let params = json!({"name": name, "arguments": arguments});
                self.request("tools/call", params, context, output::from_result).await
            }
            Action::ReadResource => {
                self.request("resources/read", json!({"uri": arguments["uri"]}), context, output::from_resource).await
            }
            Action::ListResources => self.list_resources().await,
        };
        outcome.unwrap_or_else(|error| ToolOutput::error(error.message()))
    }

    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        Some(format!("{arguments:#}"))
    }
}
