//! A hub with a browser signed in to it, a Redis, and a synthetic model whose reply depends on the request alone.

use std::{process::Command, time::Duration};

use art_core::journal::{Entry, Journal, Record};
use art_queue::Client;
use art_store_sqlite::SqliteJournal;
use art_testkit::RedisServer;
use serde_json::{Value, json};
use tempfile::TempDir;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use super::{
    browser::{Browser, ENTER},
    daemon::Daemon,
};
use crate::office::turn_of;

pub(super) const TOKEN: &str = "a-token-for-the-browser";
pub(super) const MARKUP: &str = "<img src=x onerror=\"window.ran=1\"><b>What is 6 * 7?</b>";
pub(super) const SLY_COMMAND: &str = r#"token="./cleanup.sh"; echo refunded > $token"#;

const CONFIG: &str = r#"
    model = "lab:sums"
    tools = ["calculator", "write_file", "shell"]
    queue.lease_secs = 3
    agents.lead = { model = "lab:lead", tools = [], delegates = ["billing"], handoffs = ["closer"] }
    agents.billing = { model = "lab:billing" }
    agents.closer = { model = "lab:closer" }
    providers.lab.kind = "openai-compatible"
"#;

fn respond(request: &Request) -> ResponseTemplate {
    let request: Value = request.body_json().unwrap();
    let turn = turn_of(&request);
    let call = |tool: &str, arguments: Value| {
        let function = json!({"name": tool, "arguments": arguments.to_string()});
        json!({"tool_calls": [{"id": format!("call{turn}"), "type": "function", "function": function}]})
    };
    let message = match (request["model"].as_str().unwrap(), turn) {
        ("silent", _) => return ResponseTemplate::new(200).set_delay(Duration::from_secs(3600)),
        ("broken", _) => {
            return ResponseTemplate::new(400).set_body_json(json!({"error": {"message": "out of order"}}));
        }
        ("sums", 0) | ("endless", _) => call("calculator", json!({"expression": format!("6 * 7 + {turn}")})),
        ("sums", _) => json!({"content": "It is 42."}),
        ("writer", 0) => call("write_file", json!({"path": "note.txt", "content": "Hello"})),
        ("lead", 0) => call("billing", json!({"task": "Refund order 7 in full."})),
        ("lead", _) => call("transfer_to_closer", json!({})),
        ("billing", 0) => call("shell", json!({"command": SLY_COMMAND})),
        ("billing", _) => json!({"content": "Order 7 is refunded."}),
        ("closer", _) => json!({"content": "Your refund is on its way."}),
        _ => json!({"content": "All done."}),
    };
    let usage = json!({"prompt_tokens": 840 + 130 * turn, "completion_tokens": 42});
    if request["stream"] != true {
        let reply = json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage});
        return ResponseTemplate::new(200).set_body_json(reply);
    }
    let chunk = json!({"choices": [{"delta": message, "finish_reason": "stop"}], "usage": usage});
    ResponseTemplate::new(200).set_body_raw(format!("data: {chunk}\n\ndata: [DONE]\n\n"), "text/event-stream")
}

pub(super) struct Fleet {
    pub(super) browser: Browser,
    pub(super) url: String,
    pub(super) queue: Client,
    /// The hub's `local` journal.
    pub(super) journal: SqliteJournal,
    _hub: Option<Daemon>,
    pub(super) redis: RedisServer,
    pub(super) model: MockServer,
    pub(super) home: TempDir,
}

impl Fleet {
    pub(super) async fn start() -> Self {
        let (redis, model, home) = (RedisServer::start().unwrap(), MockServer::start().await, TempDir::new().unwrap());
        Mock::given(any()).respond_with(respond).mount(&model).await;
        let config = format!("{CONFIG}providers.lab.base_url = \"{}\"", model.uri());
        std::fs::write(home.path().join("art.toml"), config).unwrap();
        let journal = SqliteJournal::open(home.path().join("journal.sqlite")).await.unwrap();
        let (queue, browser) = (Client::new(&redis.url()).unwrap(), Browser::start().await);
        let mut fleet = Self { browser, url: String::new(), queue, journal, _hub: None, redis, model, home };
        let (hub, url) = fleet.sign_in_to_a_new_hub(TOKEN).await;
        fleet._hub = Some(hub);
        fleet.url = url;
        fleet
    }

    pub(super) async fn sign_in_to_a_new_hub(&self, token: &str) -> (Daemon, String) {
        let mut hub = Daemon::start(self.art(&["hub", "--listen", "127.0.0.1:0"]).env("ART_HUB_TOKEN", token));
        let url = hub.word_after("The hub is at ").await;
        self.browser.open(&format!("{url}/login")).await;
        self.browser.screenshots("login").await;
        self.browser.type_into("[name=token]", &format!("{token}{ENTER}")).await;
        self.browser.see("h1", "Threads").await;
        (hub, url)
    }

    fn command(&self, binary: &str) -> Command {
        let mut command = Command::new(binary);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(self.home.path());
        command.env("ART_HOME", self.home.path()).env("REDIS_URL", self.redis.url());
        command
    }

    pub(super) fn art(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_art"));
        command.args(arguments);
        command
    }

    /// Runs `art`, which must exit with `code`.
    pub(super) fn run(&self, arguments: &[&str], code: i32) {
        let output = self.art(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }

    pub(super) fn worker(&self) -> Daemon {
        Daemon::start(&mut self.command(env!("CARGO_BIN_EXE_art-worker")))
    }

    pub(super) async fn open(&self, path: &str) -> &Browser {
        self.browser.open(&format!("{}{path}", self.url)).await;
        &self.browser
    }

    /// The status and the JSON of a route under `/api`.
    pub(super) async fn api(&self, method: reqwest::Method, path: &str) -> (u16, Value) {
        let request = super::http_client().request(method, format!("{}/api{path}", self.url)).bearer_auth(TOKEN);
        let response = request.send().await.unwrap();
        (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
    }

    pub(super) async fn json(&self, path: &str) -> Value {
        let (status, json) = self.api(reqwest::Method::GET, path).await;
        assert_eq!(status, 200, "{json}");
        json
    }

    /// Appends synthetic records to a local thread.
    pub(super) async fn write(&self, thread: &str, entries: impl IntoIterator<Item = Entry>) {
        let first = self.journal.summary(&thread.into()).await.unwrap().map_or(0, |summary| summary.records);
        let records: Vec<_> = (first..).zip(entries).map(|(seq, entry)| Record::new(seq, entry)).collect();
        self.journal.append(&thread.into(), &records).await.unwrap();
    }
}
