//! How an agent works. A run stores its settings, so that it continues as it began.

use std::time::Duration;

use art_core::{
    CallId, Error, ErrorKind, ModelParams, Result,
    journal::{ExecutionSettings, Guidance, Persona},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Budget, Prices, policy::StoredPolicy};

const PES_HISTORY_LIMIT: usize = 20;

/// Which agent does a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentKind {
    /// Calls the model and its tools in turn until the model answers.
    #[default]
    Loop,
    /// Plans a todo list, runs each item through the loop, then writes the answer.
    Pes,
    /// Runs a durable function. Only [`Agent::workflow`](crate::Agent::workflow) makes one.
    Workflow,
}

impl AgentKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Pes => "pes",
            Self::Workflow => "workflow",
        }
    }
}

/// An agent's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunSettings {
    /// Which agent runs.
    pub agent: AgentKind,
    /// The system prompt; none if empty.
    pub system_prompt: String,
    /// The parameters of every model call.
    pub params: ModelParams,
    /// The model turns that a loop run may use; 10 by default. `None` is unbounded.
    pub max_iterations: Option<u32>,
    /// Whether providers are asked to stream. Unset, a PES run streams, and so does a loop run that somebody watches.
    pub stream: Option<bool>,
    /// How many earlier messages a run is shown; 0 is all. Unset, that is all for the loop and 20 for PES.
    pub history_limit: Option<usize>,
    /// Caps on what a run may spend.
    pub budget: Budget,
    /// The model's context window in tokens. Near it, old exchanges give way to a summary.
    /// Unset, the engine's figure for the model holds; without one, that happens when the provider reports an overflow.
    pub context_window: Option<u64>,
    /// Whether neighbouring read-only calls of one turn run at the same time.
    pub parallel_tools: bool,
    /// Whether replies begin inside a think block whose opening tag the chat template has already written.
    pub starts_in_reasoning: bool,
    /// How often the model may mend output that fails the schema; 2 by default.
    pub output_repairs: u32,
    /// How long a suspended run waits before the answer is no. Unset, it waits for ever.
    pub suspension_timeout: Option<Duration>,
    /// Who a PES agent is.
    pub persona: Persona,
    /// The limits of a PES run.
    pub execution: ExecutionSettings,
    /// The model's rates in dollars, by which a budget estimates a call whose usage is not reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list_prices: Option<Prices>,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            agent: AgentKind::Loop,
            system_prompt: String::new(),
            params: ModelParams::default(),
            max_iterations: Some(10),
            stream: None,
            history_limit: None,
            budget: Budget::default(),
            context_window: None,
            parallel_tools: false,
            starts_in_reasoning: false,
            output_repairs: 2,
            suspension_timeout: None,
            persona: Persona::default(),
            execution: ExecutionSettings::default(),
            list_prices: None,
        }
    }
}

impl RunSettings {
    /// Sets which agent runs.
    pub fn with_agent(self, agent: AgentKind) -> Self {
        Self { agent, ..self }
    }

    /// Sets the system prompt.
    pub fn with_system_prompt(self, prompt: impl Into<String>) -> Self {
        Self { system_prompt: prompt.into(), ..self }
    }

    /// Sets the model parameters.
    pub fn with_params(self, params: ModelParams) -> Self {
        Self { params, ..self }
    }

    /// Sets the model turns that a loop run may use.
    pub fn with_max_iterations(self, turns: impl Into<Option<u32>>) -> Self {
        Self { max_iterations: turns.into(), ..self }
    }

    /// Sets the caps on what a run may spend.
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Sets the model's context window.
    pub fn with_context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets who a PES agent is.
    pub fn with_persona(self, persona: Persona) -> Self {
        Self { persona, ..self }
    }

    /// Sets whether providers are asked to stream.
    pub fn with_stream(self, stream: bool) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// Sets how many earlier messages a run is shown; 0 is all.
    pub fn with_history_limit(self, history_limit: usize) -> Self {
        Self { history_limit: Some(history_limit), ..self }
    }

    /// Sets whether neighbouring read-only calls run at the same time.
    pub fn with_parallel_tools(self, parallel_tools: bool) -> Self {
        Self { parallel_tools, ..self }
    }

    /// Sets whether replies begin inside a think block.
    pub fn with_starts_in_reasoning(self, starts_in_reasoning: bool) -> Self {
        Self { starts_in_reasoning, ..self }
    }

    /// Sets how often the model may mend output that fails the schema.
    pub fn with_output_repairs(self, output_repairs: u32) -> Self {
        Self { output_repairs, ..self }
    }

    /// Sets how long a suspended run waits before the answer is no.
    pub fn with_suspension_timeout(self, suspension_timeout: Duration) -> Self {
        Self { suspension_timeout: Some(suspension_timeout), ..self }
    }

    /// Sets the limits of a PES run.
    pub fn with_execution(self, execution: ExecutionSettings) -> Self {
        Self { execution, ..self }
    }

    /// How many earlier messages a run is shown; 0 is all.
    pub(crate) fn shown_history(&self) -> usize {
        self.history_limit.unwrap_or(if self.agent == AgentKind::Pes { PES_HISTORY_LIMIT } else { 0 })
    }
}

/// The form of [`RunStart::settings`](art_core::journal::RunStart::settings).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoredSettings {
    #[serde(flatten)]
    pub(crate) run: RunSettings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool_policy: Option<StoredPolicy>,
    /// The [`EDITION`] that the run began under; 0 is the first release's.
    #[serde(default)]
    pub(crate) edition: u32,
    /// Whether its key or base URL came with the run, and not with its agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_own_access: bool,
    /// The user that its tools are told of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool_user: Option<String>,
    /// The run's own guidance, if an agent that takes the run over will need it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) guidance: Option<Guidance>,
    /// What a workflow's steps are stored under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<CallId>,
    /// Whether the run has no question, and only summarises the history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) only_compacts: bool,
}

/// Raised whenever the same records would lead `decide` to another move, so that a replay knows which runs to hold
/// to today's rules. New wording needs no new edition.
pub(crate) const EDITION: u32 = 1;

impl StoredSettings {
    pub(crate) fn read(seq: u64, settings: &Value) -> Result<Self> {
        if settings.is_null() {
            return Ok(Self::default());
        }
        Self::deserialize(settings).map_err(|error| {
            Error::new(ErrorKind::Storage, format!("the settings in record {seq} cannot be read: {error}"))
        })
    }

    pub(crate) fn to_json(&self) -> Result<Value> {
        serde_json::to_value(self)
            .map_err(|error| Error::new(ErrorKind::InvalidConfig, format!("the settings cannot be stored: {error}")))
    }
}
