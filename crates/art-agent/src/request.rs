//! What a [`Run`](crate::Run) hands to the driver.

use art_core::{
    CancelToken, Message, ModelParams, ProviderConfig, Schema, ThreadId, ToolContext, ToolSpec, TraceId,
    journal::{Decision, ExecutionSettings, Guidance, Persona},
};
use serde_json::Value;

use crate::{
    Agent, Budget, RunSettings,
    driver::{ApiKeys, Child},
};

/// How many agents can stand above one.
pub(crate) const MOST_DEPTH: usize = 8;

#[derive(Clone)]
pub(crate) struct RunRequest {
    pub(crate) agent: Agent,
    pub(crate) purpose: Purpose,
    pub(crate) overrides: RunOverrides,
    /// The run's own, so that cancelling it reaches nothing else.
    pub(crate) cancel: CancelToken,
    pub(crate) child: Option<Child>,
}

impl RunRequest {
    pub(crate) fn tool_context(&self) -> &ToolContext {
        self.overrides.tool_context.as_ref().unwrap_or(&self.agent.parts.tool_context)
    }
}

/// What a run is for.
#[derive(Clone)]
pub(crate) enum Purpose {
    Answer(Message),
    Resume(ThreadId),
    Compact(ThreadId),
}

/// What the caller has set for this run alone.
#[derive(Clone, Default)]
pub(crate) struct RunOverrides {
    pub(crate) thread_id: Option<ThreadId>,
    pub(crate) trace_id: Option<TraceId>,
    /// Whether `trace_id` is a key.
    pub(crate) is_keyed: bool,
    pub(crate) needs_own_thread: bool,
    pub(crate) leaves_ended_run: bool,
    pub(crate) max_iterations: Option<u32>,
    pub(crate) budget: Budget,
    pub(crate) user_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) history: Vec<Message>,
    pub(crate) model: Option<ProviderConfig>,
    pub(crate) credential: Option<String>,
    /// Those of the run above.
    pub(crate) api_keys: Option<ApiKeys>,
    pub(crate) params: ModelParams,
    pub(crate) guidance: Option<Guidance>,
    pub(crate) persona: Persona,
    pub(crate) execution: ExecutionSettings,
    pub(crate) output: Option<Schema>,
    pub(crate) tool_context: Option<ToolContext>,
    pub(crate) run_context: Option<Value>,
    pub(crate) caller_tools: Vec<ToolSpec>,
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) decisions: Vec<(String, Decision)>,
    pub(crate) host_data: Value,
    pub(crate) is_watched: bool,
    pub(crate) is_detailed: bool,
}

impl RunOverrides {
    pub(crate) fn key(&self) -> Option<&TraceId> {
        self.trace_id.as_ref().filter(|_| self.is_keyed)
    }

    pub(crate) fn set_limits(&self, settings: &mut RunSettings) {
        settings.max_iterations = self.max_iterations.or(settings.max_iterations);
        settings.budget = self.budget.clone().or(&settings.budget);
    }

    /// The first option that was given and that a resumed run could only ignore.
    pub(crate) fn option_for_new_runs_only(&self) -> Option<&'static str> {
        first_given([
            ("thread", self.thread_id.is_some()),
            ("key", self.is_keyed),
            ("trace_id", self.trace_id.is_some()),
            ("user_id", self.user_id.is_some()),
            ("session_id", self.session_id.is_some()),
            ("history", !self.history.is_empty()),
            ("credential", self.credential.is_some()),
            ("params", self.params != ModelParams::default()),
            ("guidance", self.guidance.is_some()),
            ("persona", self.persona != Persona::default()),
            ("execution", self.execution != ExecutionSettings::default()),
            ("context", self.run_context.is_some()),
            ("host_data", !self.host_data.is_null()),
        ])
    }

    /// The first option that was given and that a child takes from its parent.
    pub(crate) fn option_for_top_runs_only(&self) -> Option<&'static str> {
        first_given([
            ("thread", self.thread_id.is_some()),
            ("key", self.is_keyed),
            ("cancel_token", self.cancel.is_some()),
            ("decision", !self.decisions.is_empty()),
        ])
    }
}

fn first_given(options: impl IntoIterator<Item = (&'static str, bool)>) -> Option<&'static str> {
    options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
}
