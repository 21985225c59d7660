//! What a tool says about itself.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ids::stable_hash;

/// A tool's description for the model, and the facts that policy goes by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that it is registered under. Any text will do; see [`wire_name`](Self::wire_name).
    pub name: String,
    /// What it does, written for the model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// The JSON Schema of its output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Example arguments. The embedded model is not shown an optional argument that none of them has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Value>,
    /// How it relates to the user.
    #[serde(default)]
    pub mode: ToolMode,
    /// What it works on.
    #[serde(default)]
    pub category: ToolCategory,
    /// Whether an autonomous run needs approval for it, whatever its effects.
    #[serde(default)]
    pub needs_approval: bool,
    /// What it does to the world.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    /// Whether running it twice does no more than running it once. Only then is it run again after a crash.
    #[serde(default)]
    pub idempotent: bool,
    /// Whether it changes nothing, so that it may run beside other such calls.
    #[serde(default)]
    pub read_only: bool,
    /// Its own time limit, instead of the executor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Who runs it, and how.
    #[serde(default, skip_serializing_if = "ToolKind::is_plain")]
    pub kind: ToolKind,
}

impl ToolSpec {
    /// A tool that needs no approval, and is neither idempotent nor read-only.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            output_schema: None,
            examples: Vec::new(),
            mode: ToolMode::default(),
            category: ToolCategory::default(),
            needs_approval: false,
            effects: Vec::new(),
            idempotent: false,
            read_only: false,
            timeout: None,
            kind: ToolKind::Plain,
        }
    }

    /// Sets the category.
    pub fn with_category(self, category: ToolCategory) -> Self {
        Self { category, ..self }
    }

    /// Declares an effect.
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    /// Adds example arguments.
    pub fn with_example(mut self, arguments: Value) -> Self {
        self.examples.push(arguments);
        self
    }

    /// Sets its own time limit.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Makes an autonomous run ask before each call.
    pub fn needing_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Declares that running it twice is harmless.
    pub fn idempotent(self) -> Self {
        Self { idempotent: true, ..self }
    }

    /// Declares that it changes nothing, which also makes it idempotent.
    pub fn read_only(self) -> Self {
        Self { read_only: true, idempotent: true, ..self }
    }

    /// Declares that it is a durable function: all its effects are in [`Steps`](crate::Steps), so it can always be
    /// entered again.
    pub fn durable(self) -> Self {
        Self { kind: ToolKind::Durable, ..self }
    }

    /// The name as it is sent: at most 64 of `A-Za-z0-9_-`, beginning with a letter or `_`.
    ///
    /// Any other name gets a stable substitute, which [`ToolSet::registered_name`](crate::ToolSet::registered_name)
    /// maps back.
    pub fn wire_name(&self) -> Cow<'_, str> {
        wire_name(&self.name)
    }
}

pub(crate) fn wire_name(name: &str) -> Cow<'_, str> {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && name.len() <= 64 && name.chars().all(is_safe) {
        return name.into();
    }
    let readable: String = name.chars().take(54).map(|letter| if is_safe(letter) { letter } else { '_' }).collect();
    let hash = stable_hash(name);
    format!("{}{readable}_{:08x}", if starts_well { "" } else { "_" }, (hash ^ hash >> 32) as u32).into()
}

/// Who runs a tool, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolKind {
    /// The agent's executor runs it, at most once unless it is idempotent.
    #[default]
    Plain,
    /// The agent's executor runs it, and enters it again after a crash or a wait.
    Durable,
    /// Another agent of the team does the task, as a child.
    Delegate,
    /// Another agent of the team takes the thread over.
    Handoff,
    /// The run waits until its caller brings the result.
    RunByCaller,
}

impl ToolKind {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// How a tool relates to the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolMode {
    /// It waits for a person.
    Blocking,
    /// It shows something.
    Display,
    /// It computes a result.
    #[default]
    #[serde(other)]
    Functional,
}

/// What a tool works on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolCategory {
    /// Files.
    FileSystem,
    /// Processes.
    Shell,
    /// Other machines.
    Network,
    /// The agent's own memory.
    Memory,
    /// Anything else.
    #[default]
    #[serde(other)]
    General,
}

/// Something that a tool does to the world. The strictest of a tool's effects sets its approval level.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Reads files. Needs no approval.
    ReadFiles,
    /// Reads from the network. Needs no approval.
    ReadNetwork,
    /// Writes files.
    WriteFiles,
    /// Sends to the network.
    WriteNetwork,
    /// Starts processes.
    RunProcesses,
    /// Publishes something for others to see. Counts against the rate limiter.
    Publish,
    /// Uses a camera.
    Camera,
    /// Uses a microphone.
    Microphone,
    /// Reads secrets. Always needs approval.
    ReadSecrets,
    /// Changes the agent's identity. Always needs approval.
    ChangeIdentity,
    /// An effect that ART does not know.
    Other(String),
}
