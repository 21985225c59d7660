//! A hub on a loopback port, and threads to show in it.

use art_core::{
    ApprovalRequest, CancelToken, Message, Metadata, Part, ProviderConfig, Role, ToolCall, ToolOutput, Usage,
    journal::{
        Entry, Journal, Lane, ModelReply, ModelRequest, PromptRef, Record, RunStart, Suspension, SuspensionKind,
        Timestamp, ToolEnd,
    },
};
use art_hub::{Access, Hub, Server};
use reqwest::{Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::Value;

pub(crate) const TOKEN: &str = "a-token-for-the-tests";

pub(crate) struct Site {
    pub(crate) origin: String,
    client: reqwest::Client,
    stop: CancelToken,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Site {
    pub(crate) async fn of(hub: Hub) -> Self {
        Self::guarded(hub, Access::new()).await
    }

    pub(crate) async fn guarded(hub: Hub, access: Access) -> Self {
        Self::serve(hub.bind(([127, 0, 0, 1], 0).into(), access).await.unwrap())
    }

    pub(crate) fn serve(server: Server) -> Self {
        let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        let site = Self { origin: format!("http://{}", server.address()), client, stop: CancelToken::new() };
        let stop = site.stop.clone();
        tokio::spawn(async move { server.serve(&stop).await });
        site
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin))
    }

    pub(crate) fn form(&self, path: &str, body: &str) -> RequestBuilder {
        let request = self.request(Method::POST, path).body(body.to_owned());
        request.header("content-type", "application/x-www-form-urlencoded")
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        send(self.request(Method::POST, path).header("content-type", "application/json").body(body.to_string())).await
    }

    /// The body of a page that must exist.
    pub(crate) async fn page(&self, path: &str) -> String {
        let answer = self.get(path).await;
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    /// The JSON twin of a page that must exist.
    pub(crate) async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(&format!("/api{path}")).await).unwrap()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer { status, headers, body: response.text().await.unwrap() }
}

/// One field of every item of a JSON list.
pub(crate) fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Writes the records of a thread, 100 ms apart.
#[derive(Default)]
pub(crate) struct Story {
    pub(crate) records: Vec<Record>,
    pub(crate) lane: Lane,
}

impl Story {
    /// Record 0 starts a run, 1 is its system prompt and 2 the question.
    pub(crate) fn asking(question: &str) -> Self {
        let mut story = Self::default();
        story.add(Entry::RunStarted(RunStart::new("loop", ProviderConfig::new("lab", "small"))));
        story.add(Message::system("Be brief.").into());
        story.add(Message::user(question).into());
        story
    }

    pub(crate) fn add(&mut self, entry: Entry) -> u64 {
        let seq = self.records.len() as u64;
        let mut record = Record::new(seq, entry);
        (record.at, record.lane) = (Timestamp::from_millis(1_700_000_000_000 + seq * 100), self.lane.clone());
        self.records.push(record);
        seq
    }

    /// Sends the model everything so far.
    pub(crate) fn request(&mut self) -> u64 {
        let mut prompt = PromptRef::default();
        (prompt.system, prompt.spans) = (Some(1), vec![(0, self.records.len() as u64 - 1)]);
        self.add(Entry::ModelRequested(ModelRequest::new(prompt)))
    }

    pub(crate) fn reply(&mut self, parts: impl IntoIterator<Item = Part>) {
        let metadata = Metadata::new().with_usage(Usage::new(1200, 34));
        self.add(Entry::ModelReplied(ModelReply::new(Message::new(Role::Assistant, parts), metadata)));
    }

    /// Four records: the model asks for `call`, and it runs.
    pub(crate) fn use_tool(&mut self, call: ToolCall, output: ToolOutput) {
        self.request();
        self.reply([Part::ToolCall(call.clone())]);
        self.add(Entry::ToolStarted(call.reference().clone()));
        self.add(Entry::ToolFinished(ToolEnd::new(call.reference().clone(), output)));
    }

    /// The model asks for `call`, which waits under the id `wait`.
    pub(crate) fn suspend(&mut self, call: ToolCall) {
        self.request();
        self.reply([Part::ToolCall(call.clone())]);
        let mut request = ApprovalRequest::new(call.clone(), "it changes things");
        request.preview = Some(call.arguments().into());
        self.add(Entry::Suspended(Suspension::new("wait", SuspensionKind::Approval, request)));
    }

    pub(crate) async fn save(&self, journal: &impl Journal, id: &str) {
        journal.append(&id.into(), &self.records).await.unwrap();
    }
}
