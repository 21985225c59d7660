//! What a thread remembers beside its conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ProviderConfig;

/// A thread's own settings. A run's settings beat them, and they beat the agent's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ThreadConfig {
    /// The model. Its key is not stored: the provider's name refers to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ProviderConfig>,
    /// The only tools that may be used. Unset, all may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled_tools: Option<Vec<String>>,
    /// Tools that may not be used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disabled_tools: Vec<String>,
    /// How many earlier messages a run is shown; 0 is all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_limit: Option<usize>,
    /// Added to the agent's system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<Guidance>,
    /// Who a plan-execute-synthesise agent is.
    pub persona: Persona,
    /// The limits of a plan-execute-synthesise run.
    pub execution: ExecutionSettings,
}

/// Who a plan-execute-synthesise agent is. Each field is resolved on its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Persona {
    /// Its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How it plans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planning: Option<String>,
    /// How it writes the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthesis: Option<String>,
}

impl Persona {
    /// A persona with a name alone.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    /// Sets how it plans.
    pub fn with_planning(self, text: impl Into<String>) -> Self {
        Self { planning: Some(text.into()), ..self }
    }

    /// Sets how it writes the answer.
    pub fn with_synthesis(self, text: impl Into<String>) -> Self {
        Self { synthesis: Some(text.into()), ..self }
    }

    /// This persona, with `base` for whatever it leaves unset.
    pub fn or(self, base: &Self) -> Self {
        let Self { name, planning, synthesis } = base.clone();
        Self { name: self.name.or(name), planning: self.planning.or(planning), synthesis: self.synthesis.or(synthesis) }
    }
}

/// Text for a system prompt: free text, or a named template with `{{variable}}` slots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Guidance {
    /// The text, unless a template is named.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The name of one of the agent's templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The values of the template's slots.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// Where it goes.
    pub placement: Placement,
}

impl Guidance {
    /// One of the agent's templates.
    pub fn template(name: impl Into<String>) -> Self {
        Self { template: Some(name.into()), ..Self::default() }
    }

    /// Fills a slot.
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Puts it before the prompt so far, instead of after.
    pub fn prepended(self) -> Self {
        Self { placement: Placement::Prepend, ..self }
    }
}

impl From<&str> for Guidance {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Guidance {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Where [`Guidance`] goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Placement {
    /// After the prompt so far.
    #[default]
    Append,
    /// Before it.
    Prepend,
}

/// The limits of a plan-execute-synthesise run. Each field is resolved on its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExecutionSettings {
    /// Model calls for one step; 5 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls_per_step: Option<u32>,
    /// Reminders for a step that omits a required tool; 2 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_tool_retries: Option<u32>,
    /// Characters of one result in a prompt; 60,000 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_chars: Option<usize>,
    /// Steps in one run; 20 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
}

impl ExecutionSettings {
    /// These settings, with `base` for whatever they leave unset.
    pub fn or(self, base: &Self) -> Self {
        Self {
            calls_per_step: self.calls_per_step.or(base.calls_per_step),
            missing_tool_retries: self.missing_tool_retries.or(base.missing_tool_retries),
            result_chars: self.result_chars.or(base.result_chars),
            max_steps: self.max_steps.or(base.max_steps),
        }
    }
}

/// JSON that a host or its tools keep with a thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentState {
    /// The state.
    pub data: Value,
    /// The host's own version of its shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

impl AgentState {
    /// State without a version.
    pub fn new(data: Value) -> Self {
        Self { data, version: None }
    }
}
