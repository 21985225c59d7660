use std::{sync::Arc, time::Duration};

use art_agent::Agent;
use art_core::{
    Error, ErrorKind, Prompt, ProviderConfig, Role, Steps, ToolOutput, ToolSpec,
    journal::{Journal, MemoryJournal, ThreadQuery},
};
use art_host::{Host, HostBuilder};
use art_serve::{Body, Caller, Service, ServiceBuilder};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use http::{Request, Response, request::Builder};
use serde_json::{Value, json};
use tower_service::Service as _;

pub(crate) const SECRET: &str = "hunter2";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

pub(crate) struct Stage {
    pub(crate) service: Service,
    pub(crate) model: ScriptedModel,
    pub(crate) journal: Arc<MemoryJournal>,
}

fn obey(prompt: &Prompt) -> ScriptedReply {
    let last = prompt.last().unwrap();
    match &*last.text() {
        _ if last.role() == Role::Tool => ScriptedReply::text("done"),
        tool @ ("refund" | "broken") => ScriptedReply::tool_call(tool, json!({})),
        "stall" => ScriptedReply::text("Well").then_stall(),
        "cut" => ScriptedReply::text("Half").with_finish(art_core::FinishReason::Length),
        "search" => {
            let mut metadata = art_core::Metadata::new();
            art_core::Citation::add_to(&mut metadata.citations, "https://a.example/", Some("A"));
            ScriptedReply::text("Found.").with_event(metadata)
        }
        "hang" => ScriptedReply::tool_call("hang", json!({})),
        "think" => ScriptedReply::new().with_thinking(SECRET).with_text("Yes."),
        "fail" => ScriptedReply::error(Error::new(ErrorKind::Auth, format!("the key {SECRET} is wrong"))),
        text => ScriptedReply::text(format!("re: {text}")),
    }
}

async fn survey(_: String, cx: Steps) -> art_core::Result<Value> {
    let age = cx.ask_for::<u32>("age", "How old?").await?;
    let is_sure = cx.ask("sure", "Sure?").await?.approved;
    cx.sleep("cooling off", Duration::from_secs(60)).await?;
    Ok(json!([age, is_sure, cx.context().user(), cx.context().run_context()]))
}

/// The header `user` says who it is.
pub(crate) fn by_header(service: ServiceBuilder) -> ServiceBuilder {
    service.identify(async |request| match request.headers.get("user") {
        Some(user) => Ok(Caller::new(user.to_str().unwrap()).with_context("tenant", "acme")),
        None => Err(Error::new(ErrorKind::Auth, "say who you are")),
    })
}

impl Stage {
    pub(crate) fn new(set_up: impl FnOnce(ServiceBuilder) -> ServiceBuilder) -> Self {
        Self::with_host(|host| host, set_up)
    }

    pub(crate) fn with_host(
        set_up_host: impl FnOnce(HostBuilder) -> HostBuilder,
        set_up: impl FnOnce(ServiceBuilder) -> ServiceBuilder,
    ) -> Self {
        let (model, journal) = (ScriptedModel::from_fn(|prompt, _| obey(prompt)), Arc::new(MemoryJournal::new()));
        let refund = FnTool::new("refund", "Pays.", async |_: Nothing| "paid").with_spec(ToolSpec::needing_approval);
        let broken = FnTool::new("broken", "Fails.", async |_: Nothing| ToolOutput::error(SECRET));
        let hang = FnTool::new("hang", "Never ends.", |_: Nothing| std::future::pending::<String>());
        let desk = Agent::builder(model.clone(), ProviderConfig::new("test", "model"))
            .name("desk")
            .settings(|settings| settings.with_system_prompt(SECRET))
            .tools(ToolRegistry::new().with(refund).unwrap().with(broken).unwrap().with(hang).unwrap());
        let host = Host::builder(journal.clone()).agent(desk).agent(Agent::workflow("survey", survey));
        Self { service: set_up(Service::builder(set_up_host(host).build().unwrap())).build().unwrap(), model, journal }
    }

    pub(crate) async fn open(&self, request: Builder, body: impl Into<axum::body::Body>) -> Response<Body> {
        self.service.clone().call(request.body(body.into()).unwrap()).await.unwrap()
    }

    pub(crate) async fn send_as(&self, user: &str, line: &str, body: &Value) -> Got {
        Got::from(self.open(request(line).header("user", user), body.to_string()).await).await
    }

    pub(crate) async fn send(&self, line: &str, body: Value) -> Got {
        self.send_as("u1", line, &body).await
    }

    pub(crate) async fn get(&self, path: &str) -> Got {
        self.send(&format!("GET {path}"), Value::Null).await
    }

    pub(crate) async fn say(&self, id: &str, text: &str) -> Got {
        self.send("POST /agents/desk/chat", chat(id, text)).await
    }

    /// The thread's last run, once it has stopped.
    pub(crate) async fn settled(&self) -> Value {
        self.get("/threads/t/events").await;
        self.get("/threads/t").await.json()
    }

    pub(crate) async fn records(&self) -> u64 {
        self.journal.list(&ThreadQuery::page(0, 1000)).await.unwrap().iter().map(|thread| thread.records).sum()
    }
}

/// `line` is a method and a path.
pub(crate) fn request(line: &str) -> Builder {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path).header("host", "localhost");
    request.header("content-type", "application/json").header("accept", "application/json, text/event-stream")
}

pub(crate) fn chat(id: &str, text: &str) -> Value {
    json!({"id": "t", "messages": [{"id": id, "role": "user", "parts": [{"type": "text", "text": text}]}]})
}

pub(crate) fn ag_ui(messages: Value) -> Value {
    json!({"threadId": "t", "runId": "r", "messages": messages})
}

pub(crate) fn mcp_call(arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "desk", "arguments": arguments}})
}

#[derive(Debug, PartialEq)]
pub(crate) struct Got {
    pub(crate) status: u16,
    pub(crate) headers: http::HeaderMap,
    pub(crate) text: String,
}

impl Got {
    pub(crate) async fn from(
        response: Response<impl http_body::Body<Data = bytes::Bytes, Error: Into<axum::BoxError>> + Send + 'static>,
    ) -> Self {
        let (head, body) = response.into_parts();
        let bytes = axum::body::to_bytes(axum::body::Body::new(body), usize::MAX).await.unwrap();
        Self { status: head.status.as_u16(), headers: head.headers, text: String::from_utf8(bytes.into()).unwrap() }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).expect(&self.text)
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }
}
