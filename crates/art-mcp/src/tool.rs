//! One tool of a server.

use std::{sync::Arc, time::Duration};

use art_core::{ErrorKind, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use serde_json::Value;

use crate::{connection::Link, output, schema, session::START_ALLOWANCE};

const MAX_DESCRIPTION_BYTES: usize = 16_000;
/// For checking and stopping a server that has failed.
const RECOVERY: Duration = Duration::from_secs(10);

pub(crate) struct McpTool {
    link: Arc<Link>,
    /// What the server calls it.
    name: String,
    spec: ToolSpec,
}

impl McpTool {
    /// The entry's annotations are the server's own claims, so they make no tool read-only or idempotent.
    pub(crate) fn new(link: &Arc<Link>, name: &str, listed: &Value) -> Self {
        let server = &link.server;
        let description = listed["description"].as_str().or(listed["title"].as_str()).unwrap_or(name);
        let description = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let mut spec =
            ToolSpec::new(format!("{}__{name}", server.name), description, schema::usable(&listed["inputSchema"]));
        spec.output_schema = listed.get("outputSchema").cloned();
        spec.needs_approval = server.needs_approval;
        // A call may have to start the server again first.
        spec.timeout = Some(server.timeout.saturating_mul(2).saturating_add(START_ALLOWANCE + RECOVERY));
        Self { link: link.clone(), name: name.into(), spec }
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, arguments: Value, _: &ToolContext) -> ToolOutput {
        let Value::Object(arguments) = arguments else {
            return ToolOutput::error("The arguments must be a JSON object.");
        };
        let session = match self.link.session().await {
            Ok(session) => session,
            Err(error) => return ToolOutput::error(format!("The call was not made: {error}")),
        };
        match session.call(&self.link.server, &self.name, arguments).await {
            Ok(result) => output::from_result(result),
            Err(error) if matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout) => {
                ToolOutput::error(format!("Whether the call took effect is unknown: {error}"))
            }
            Err(error) => ToolOutput::error(error.message()),
        }
    }

    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        Some(format!("{arguments:#}"))
    }
}
