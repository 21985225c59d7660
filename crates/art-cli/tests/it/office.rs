//! A team of three levels, and a synthetic model whose reply depends on the request alone.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::sandbox::Sandbox;

const TEAM: &str = r#"
    tools = ["shell"]
    providers.lab.kind = "openai-compatible"
    agents.lead = { model = "lab:lead", tools = [], delegates = ["manager"] }
    agents.manager = { model = "lab:manager", delegates = ["billing", "shipping"] }
    agents.billing = { model = "lab:billing", system = "You do refunds." }
    agents.shipping = { model = "lab:shipping" }
    agents.front = { model = "lab:front", tools = [], handoffs = ["billing"] }
"#;

pub(crate) struct Office {
    pub(crate) sandbox: Sandbox,
    server: MockServer,
    requests: Arc<Mutex<Vec<Value>>>,
}

/// How many replies the model has given in this conversation.
pub(crate) fn turn_of(request: &Value) -> usize {
    request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

fn reply(request: &Value) -> Value {
    let name = request["model"].as_str().unwrap();
    let call = |tool: &str, arguments: Value| json!({"id": tool, "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    let task = |agent| call(agent, json!({"task": "Do your part."}));
    let calls = match (name, turn_of(request)) {
        ("lead", 0) => vec![task("manager")],
        ("manager", 0) => vec![task("billing"), task("shipping")],
        ("front", 0) => vec![call("transfer_to_billing", json!({}))],
        ("billing" | "shipping", 0) | ("manager", 1) => {
            vec![call("shell", json!({"command": format!("echo {name} >> effects")}))]
        }
        _ => return json!({"content": format!("{name} is done")}),
    };
    json!({"tool_calls": calls})
}

impl Office {
    pub(crate) async fn open() -> Self {
        let (server, requests) = (MockServer::start().await, Arc::new(Mutex::new(Vec::new())));
        let log = requests.clone();
        let respond = move |request: &Request| {
            let request: Value = request.body_json().unwrap();
            let (message, is_streamed) = (reply(&request), request["stream"] == true);
            log.lock().unwrap().push(request);
            if is_streamed {
                let chunk = json!({"choices": [{"delta": message, "finish_reason": "stop"}]});
                return ResponseTemplate::new(200)
                    .set_body_raw(format!("data: {chunk}\n\ndata: [DONE]\n\n"), "text/event-stream");
            }
            ResponseTemplate::new(200)
                .set_body_json(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
        };
        Mock::given(any()).respond_with(respond).mount(&server).await;
        let office = Self { sandbox: Sandbox::new(&server.uri()), server, requests };
        office.configure(&office.server.uri());
        office
    }

    pub(crate) fn configure(&self, base_url: &str) {
        let toml = format!("{TEAM}providers.lab.base_url = \"{base_url}\"");
        std::fs::write(self.sandbox.home().join("art.toml"), toml).unwrap();
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The distinct paths that were asked for.
    pub(crate) async fn paths(&self) -> Vec<String> {
        let requests = self.server.received_requests().await.unwrap();
        let mut paths: Vec<_> = requests.iter().map(|request| request.url.path().to_owned()).collect();
        paths.dedup();
        paths
    }

    /// Sorted, since delegates work side by side.
    pub(crate) fn effects(&self) -> Vec<String> {
        let effects = std::fs::read_to_string(self.sandbox.work().join("effects")).unwrap_or_default();
        let mut lines: Vec<_> = effects.lines().map(String::from).collect();
        lines.sort();
        lines
    }
}
