use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use art_agent::{Agent, AgentBuilder, Filter, RunEvent, RunResult};
use art_core::{
    Prompt, ProviderConfig, Role, ToolSpec,
    journal::{Journal, JournalExt, MemoryJournal},
};
use art_host::{Events, Host, HostBuilder};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;
use tokio::time::sleep;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const DAY: Duration = Duration::from_secs(86_400);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

/// What outlives a host: the journal, the provider and the world that the tools change.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) model: ScriptedModel,
    effects: Arc<Mutex<Vec<String>>>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with(MemoryJournal::new(), ScriptedModel::from_fn(|prompt, _| obey(prompt)))
    }

    pub(crate) fn with(journal: impl Journal + 'static, model: ScriptedModel) -> Self {
        Self { journal: Arc::new(journal), model, effects: Arc::default() }
    }

    pub(crate) fn add_effect(&self, effect: &str) {
        self.effects.lock().unwrap().push(effect.to_owned());
    }

    pub(crate) fn effects(&self) -> Vec<String> {
        self.effects.lock().unwrap().clone()
    }

    /// `refund` needs approval, `work` takes ten seconds, and `hang` never ends.
    pub(crate) fn agent(&self, name: &str) -> AgentBuilder {
        let tool = |name: &'static str, takes: Duration| {
            let world = self.clone();
            FnTool::new(name, "Has an effect.", move |_: Nothing| {
                world.add_effect(name);
                async move {
                    sleep(takes).await;
                    "ok"
                }
            })
        };
        let tools = ToolRegistry::new();
        tools.register(tool("refund", Duration::ZERO).with_spec(ToolSpec::needing_approval)).unwrap();
        tools.register(tool("work", 10 * SECOND)).unwrap();
        tools.register(tool("hang", DAY)).unwrap();
        Agent::builder(self.model.clone(), ProviderConfig::new("test", name)).name(name).tools(tools)
    }

    pub(crate) fn builder(&self) -> HostBuilder {
        Host::builder(self.journal.clone()).agent(self.agent("desk").delegate("billing")).agent(self.agent("billing"))
    }

    pub(crate) fn host(&self) -> Host {
        self.builder().build().unwrap()
    }

    pub(crate) async fn status(&self, thread: &str) -> String {
        let summary = self.journal.summary(&thread.into()).await.unwrap().unwrap();
        self.journal.status(&summary).await.unwrap().to_string()
    }
}

/// Does what the last question says: `call TOOL`, `delegate TASK` or `slowly TEXT`. Anything else is said back.
pub(crate) fn obey(prompt: &Prompt) -> ScriptedReply {
    let last = prompt.last().unwrap();
    let text = last.text();
    match text.split_once(' ') {
        _ if last.role() == Role::Tool => ScriptedReply::text("done"),
        Some(("call", tool)) => ScriptedReply::tool_call(tool, json!({})),
        Some(("delegate", task)) => ScriptedReply::tool_call("billing", json!({"task": task})),
        Some(("slowly", words)) => {
            let say = |reply: ScriptedReply, word| reply.with_wait(SECOND).with_text(word);
            words.split_inclusive(' ').fold(ScriptedReply::new(), say)
        }
        _ => ScriptedReply::text(format!("re: {text}")),
    }
}

/// Leaves the host's runs as a kill would.
pub(crate) async fn kill(host: Host) {
    host.shutdown(Duration::ZERO).await;
}

pub(crate) async fn all(mut events: Events) -> Vec<RunEvent> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        all.push(event.unwrap());
    }
    all
}

/// Waits until the thread has nothing more to do, and gives its last result.
pub(crate) async fn settle(host: &Host, thread: &str) -> RunResult {
    all(host.follow(thread, 0)).await;
    host.last_run(thread).await.unwrap().result().await.unwrap()
}

/// What the user and the model have said to each other.
pub(crate) async fn conversation(host: &Host, thread: &str) -> Vec<String> {
    let history = host.threads().get(thread).history(Filter::all()).await.unwrap();
    history.into_iter().filter(|message| message.role != Role::Tool).map(|message| message.text).collect()
}

/// The replies that a screen holds after these events.
pub(crate) fn screen<'a>(events: impl IntoIterator<Item = &'a RunEvent>) -> Vec<String> {
    let mut replies: Vec<String> = Vec::new();
    for event in events {
        match event {
            RunEvent::TurnStarted => replies.push(String::new()),
            RunEvent::TextReset => replies.last_mut().unwrap().clear(),
            RunEvent::Text(delta) => replies.last_mut().unwrap().push_str(delta),
            _ => {}
        }
    }
    replies
}
