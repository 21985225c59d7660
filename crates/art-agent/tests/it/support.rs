use std::sync::{Arc, Mutex};

use art_agent::{Agent, AgentBuilder, AgentKind, RunEvent, RunEvents, RunResult, RunSettings};
use art_core::{
    Approval, Error, ErrorKind, NoticeKind, Prompt, ProviderConfig, Role, ToolContext, ToolOutput, ToolSpec,
    journal::{Entry, ThreadQuery},
};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{Calculator, FnTool, ToolRegistry};
use serde_json::{Value, json};

pub(crate) use crate::stored::Stored;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Note {
    pub(crate) text: String,
}

/// What the `send` tool has done.
#[derive(Clone, Default)]
pub(crate) struct Effects(Arc<Mutex<Vec<String>>>);

impl Effects {
    pub(crate) fn add(&self, effect: impl Into<String>) {
        self.0.lock().unwrap().push(effect.into());
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// `calculator`; `send`, which has an effect; `hang`, which never ends; and `ask`, which asks a person.
pub(crate) fn tools(effects: &Effects) -> ToolRegistry {
    let effects = effects.clone();
    let send = FnTool::new("send", "Sends a note.", move |Note { text }| {
        effects.add(&text);
        async move { format!("sent {text}") }
    });
    let tools = ToolRegistry::new().with(Calculator::new()).unwrap();
    tools.register(send.with_spec(ToolSpec::needing_approval)).unwrap();
    tools.register(FnTool::new("hang", "Never ends.", |_: Note| std::future::pending::<String>())).unwrap();
    tools.register(FnTool::new("ask", "Asks.", |Note { text }| async { ToolOutput::ask(text) })).unwrap();
    tools
}

pub(crate) fn builder(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone(), ProviderConfig::new("test", "model"))
        .tools(tools(&Effects::default()))
        .tool_context(ToolContext::new().with_autonomous(false))
}

pub(crate) fn agent(model: &ScriptedModel, settings: RunSettings) -> Agent {
    builder(model).settings(|_| settings).build()
}

pub(crate) fn pes() -> RunSettings {
    RunSettings::default().with_agent(AgentKind::Pes)
}

pub(crate) fn suspending() -> ToolContext {
    ToolContext::new().with_approver(Approval::Suspend)
}

pub(crate) fn say(text: &str) -> ScriptedReply {
    ScriptedReply::text(text)
}

pub(crate) fn calculate(expression: &str) -> ScriptedReply {
    ScriptedReply::tool_call("calculator", json!({"expression": expression}))
}

pub(crate) fn call(tool: &str, text: &str) -> ScriptedReply {
    ScriptedReply::tool_call(tool, json!({"text": text}))
}

pub(crate) fn fail(kind: ErrorKind) -> ScriptedReply {
    ScriptedReply::error(Error::new(kind, "it broke"))
}

pub(crate) fn plan(steps: Value) -> ScriptedReply {
    say(&json!({"title": "A title", "intent": "An intent", "plan": "An approach", "steps": steps}).to_string())
}

pub(crate) fn roles(prompt: &Prompt) -> Vec<Role> {
    prompt.iter().map(|message| message.role()).collect()
}

pub(crate) fn last_text(prompt: &Prompt) -> String {
    prompt.last().unwrap().text().into()
}

pub(crate) fn all_text(prompt: &Prompt) -> String {
    prompt.iter().map(|message| message.text()).collect::<Vec<_>>().join("\n")
}

pub(crate) fn outputs(result: &RunResult) -> Vec<String> {
    result.tool_calls_made.iter().map(|record| record.output.render().into()).collect()
}

/// Reads events up to the first that `is_it`, and gives the rest.
pub(crate) async fn until(mut events: RunEvents, is_it: impl Fn(&RunEvent) -> bool) -> RunEvents {
    while !is_it(&events.next().await.expect("the event never came")) {}
    events
}

pub(crate) async fn result_of(mut events: RunEvents) -> RunResult {
    loop {
        if let RunEvent::Finished(result) = events.next().await.unwrap() {
            assert_eq!(events.next().await, None);
            return *result;
        }
    }
}

pub(crate) fn delegate(name: &str) -> ScriptedReply {
    ScriptedReply::tool_call(name, json!({"task": "Do it."}))
}

pub(crate) fn transfer(name: &str) -> ScriptedReply {
    ScriptedReply::tool_call(format!("transfer_to_{name}"), json!({}))
}

pub(crate) async fn assert_replays(agent: &Agent, thread: &str, result: &RunResult) {
    let records = agent.threads().get(thread).records().await.unwrap();
    assert_eq!(&art_agent::replay(thread, &records).unwrap_or_else(|failure| failure.into_result()), result);
}

pub(crate) async fn assert_stores_its_prompts(agent: &Agent, thread: &str, model: &ScriptedModel) {
    let records = agent.threads().get(thread).records().await.unwrap();
    let stored = records.iter().filter_map(|record| match record.entry() {
        Entry::ModelRequested(request) => Some(request.prompt.resolve(&records)),
        _ => None,
    });
    assert_eq!(stored.collect::<Vec<_>>(), model.prompts());
}

pub(crate) async fn notices(agent: &Agent, thread: &str) -> Vec<String> {
    let records = agent.threads().get(thread).records().await.unwrap();
    let warning = |entry: &Entry| match entry {
        Entry::Notice(notice) if notice.kind == NoticeKind::Warning => Some(notice.message.clone()),
        _ => None,
    };
    records.iter().filter_map(|record| warning(record.entry())).collect()
}

/// A parent's comes before its children's.
pub(crate) async fn statuses_of_threads(agent: &Agent) -> Vec<String> {
    let mut threads = agent.threads().journal().list(&ThreadQuery::page(0, 100)).await.unwrap();
    threads.sort_by(|a, b| a.id.cmp(&b.id));
    threads.iter().map(|thread| thread.status.to_string()).collect()
}
