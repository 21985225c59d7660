//! The agents as MCP tools.
//!
//! No tool answers a wait: the caller is usually a model, and an approval is a person's to give.

use std::sync::Arc;

use art_agent::{RunResult, RunStatus};
use art_core::{Error, ErrorKind, Result};
use art_host::Delivery;
use axum::{
    Extension,
    body::Body,
    extract::{Request, State},
    response::Response,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};

use crate::{Caller, app::App, failure::Failure, input::RawJson, public, threads::NewRun};

#[derive(Clone)]
struct Agents {
    app: Arc<App>,
    caller: Caller,
}

/// Without sessions, any process that has the journal can take any request.
pub(crate) async fn handle(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(app.max_body_bytes)
        // The guard has checked them.
        .disable_allowed_hosts();
    let agents = Agents { app, caller };
    let service =
        StreamableHttpService::new(move || Ok(agents.clone()), Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.map(Body::new)
}

pub(crate) async fn serve_on_stdio(app: Arc<App>) -> Result<()> {
    let broken = |cause: String| Error::new(ErrorKind::Protocol, format!("the MCP client has failed: {cause}"));
    let running = Agents { app, caller: Caller::anyone() }.serve(rmcp::transport::stdio()).await;
    let running = running.map_err(|error| broken(error.to_string()))?;
    running.waiting().await.map_err(|error| broken(error.to_string()))?;
    Ok(())
}

impl ServerHandler for Agents {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        ServerConfig::new(capabilities).with_server_info(Implementation::new("art", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let team = self.app.host.team();
        let tool = |name: &str| {
            let description = match team.agent(name).ok()?.description() {
                "" => format!("Asks the agent `{name}`."),
                own => own.to_owned(),
            };
            Some(Tool::new(name.to_owned(), description, object(parameters())))
        };
        Ok(ListToolsResult::with_all_items(team.names().filter_map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Err(unknown) = self.app.host.team().agent(&request.name) {
            return Err(ErrorData::invalid_params(unknown.message().to_owned(), None));
        }
        let running = self.run(&request.name, request.arguments.unwrap_or_default().into());
        // The run goes on, as when a stream is closed.
        let outcome = context.ct.run_until_cancelled(running).await;
        Ok(match outcome.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))? {
            Ok(result) => tool_result(&result),
            Err(failure) => CallToolResult::error(vec![ContentBlock::text(failure.message)]),
        }
        .into())
    }
}

impl Agents {
    async fn run(&self, agent: &str, arguments: Value) -> Result<RunResult, Failure> {
        let mut new: NewRun = RawJson::of(&arguments).read("arguments")?;
        // Queued behind a wait, the call could hang for a day.
        new.delivery.get_or_insert(Delivery::Aside);
        let _slot = self.app.limits.open_stream(&self.caller)?;
        let (_, run) = new.start(&self.app, &self.caller, agent).await?;
        Ok(public::result(run.result().await?, false))
    }
}

fn parameters() -> Value {
    json!({
        "type": "object",
        "properties": {
            "message": {"type": "string", "description": "What the agent is to do or answer."},
            "thread_id": {"type": "string", "description": "Goes on with the conversation of an earlier call."},
            "key": {"type": "string", "description": "Calls with the same key and thread_id are one run."},
        },
        "required": ["message"],
    })
}

fn tool_result(result: &RunResult) -> CallToolResult {
    let thread = &result.thread_id;
    let key = result.trace_id.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = match result.status {
        RunStatus::Suspended => {
            let waits: Vec<_> = result.suspensions.iter().map(|wait| wait.request.reason.as_str()).collect();
            format!(
                "The run is not finished. It waits for a person, a time or a signal: {}\n\
                 For its result, call again later with the same message, thread_id `{thread}` and key `{key}`.",
                waits.join(" "),
            )
        }
        _ => [result.answer().map(str::to_owned), public::notice(result)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n"),
    };
    let content = vec![ContentBlock::text(text)];
    let mut shown = if result.status == RunStatus::Success {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    };
    let waits: Vec<_> = result.suspensions.iter().map(|wait| &wait.id).collect();
    shown.structured_content = Some(
        json!({"thread_id": thread, "key": key, "status": result.status, "response": result.answer(), "suspensions": waits}),
    );
    shown
}
