//! A job, as a client submits it.

use art_core::{ProviderConfig, Secret, ThreadId};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The two kinds of job. Each has a list of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobKind {
    /// One model call that picks a tool or answers, as Savant submits it. The worker runs no tool.
    Step,
    /// A whole agent run, with its journal in Redis.
    Run,
}

impl JobKind {
    pub(crate) const ALL: [Self; 2] = [Self::Step, Self::Run];

    pub(crate) fn queue(self) -> &'static str {
        match self {
            Self::Step => "reasoning",
            Self::Run => "runs",
        }
    }

    /// A run's envelope names its thread.
    pub(crate) fn of(envelope: &Value) -> Self {
        if envelope["thread_id"].is_string() { Self::Run } else { Self::Step }
    }
}

/// Work for the queue.
///
/// ```
/// use art_queue::Job;
///
/// let job = Job::run("What is 17 * 23?").with_model(&"ollama:qwen3:8b".parse()?).with_tools(["calculator"]);
/// # Ok::<(), art_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) kind: JobKind,
    payload: Map<String, Value>,
    api_key: Option<Secret>,
    thread: Option<ThreadId>,
    callback_url: Option<String>,
}

impl Job {
    /// One reasoning step towards `goal`.
    pub fn step(goal: impl Into<String>) -> Self {
        Self { kind: JobKind::Step, payload: Map::new(), api_key: None, thread: None, callback_url: None }
            .with_field("goal_text", goal.into())
    }

    /// A whole run that answers `message`.
    pub fn run(message: impl Into<String>) -> Self {
        Self { kind: JobKind::Run, ..Self::step(message) }
    }

    /// Names the provider and model. Their options stay behind: those are the worker's to set.
    pub fn with_model(self, model: &ProviderConfig) -> Self {
        self.with_field("llm", json!({"provider": model.provider_name(), "model": model.model_id()}))
    }

    /// Brings a key for the provider. It is in Redis for as long as the job is.
    pub fn with_api_key(self, key: impl Into<Secret>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Adds to the prompt of a step, or to the system prompt of a run.
    pub fn with_instructions(self, text: impl Into<String>) -> Self {
        self.with_field("instructions", text.into())
    }

    /// The tools that a step may pick, or those of the worker's tools that a run may use.
    pub fn with_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_field("tools_available", names.into_iter().map(Into::into).collect::<Vec<String>>())
    }

    /// Has a run continue this thread. By default it starts one that is named after the job.
    pub fn with_thread(self, thread: impl Into<ThreadId>) -> Self {
        Self { thread: Some(thread.into()), ..self }
    }

    /// Picks a run's agent: `loop`, `pes`, or one of the workers' named agents and workflows.
    pub fn with_agent(self, name: impl Into<String>) -> Self {
        self.with_field("agent", name.into())
    }

    /// Names a run's end user.
    pub fn with_user(self, id: impl Into<String>) -> Self {
        self.with_field("user_id", id.into())
    }

    /// Gives a run its own data, such as its tenant, which is stored and which its tools, hooks and children get.
    pub fn with_context(self, data: Value) -> Self {
        self.with_field("context", data)
    }

    /// Asks a run for an answer that is JSON and valid against this JSON Schema.
    pub fn with_output_schema(self, schema: Value) -> Self {
        self.with_field("output_schema", schema)
    }

    /// Names the key that a run uses. The worker resolves the name, so no key is in Redis.
    pub fn with_credential(self, name: impl Into<String>) -> Self {
        self.with_field("credential", name.into())
    }

    /// Has the worker POST the result to `url`.
    pub fn with_callback(self, url: impl Into<String>) -> Self {
        Self { callback_url: Some(url.into()), ..self }
    }

    /// Sets any field of the payload, such as a step's `history`.
    pub fn with_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.payload.insert(name.into(), value.into());
        self
    }

    pub(crate) fn envelope(&self, id: &str) -> Value {
        let mut payload = self.payload.clone();
        if let Some(key) = &self.api_key
            && let Value::Object(llm) = payload.entry("llm").or_insert_with(|| json!({}))
        {
            llm.insert("api_key".into(), key.expose().into());
        }
        let mut envelope = json!({"job_id": id, "created_at": now_text(), "payload": payload});
        if self.kind == JobKind::Run {
            envelope["thread_id"] = self.thread.as_ref().map_or(id, ThreadId::as_str).into();
        }
        if let Some(url) = &self.callback_url {
            envelope["callback_url"] = url.as_str().into();
        }
        envelope
    }
}

/// The ids that the run of job `id` can have: its own, then those of the earlier tries that it continues.
pub(crate) fn run_ids<'a>(id: &'a str, envelope: &'a Value) -> impl Iterator<Item = &'a str> {
    [id].into_iter().chain(envelope["continues"].as_array().into_iter().flatten().filter_map(Value::as_str))
}

pub(crate) fn new_id() -> String {
    format!("agent-{}-{}", jiff::Timestamp::now().as_second(), ThreadId::generate())
}

pub(crate) fn now_text() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
