//! What a [`Run`](crate::Run) hands to the driver.

use art_core::{
    CancelToken, Message, ModelParams, ProviderConfig, Schema, ThreadId, ToolContext, TraceId,
    journal::{Decision, ExecutionSettings, Guidance, Persona},
};
use serde_json::Value;

use crate::Agent;

pub(crate) struct Request {
    pub(crate) agent: Agent,
    pub(crate) opening: Opening,
    pub(crate) given: Given,
    /// The run's own, so that cancelling it reaches nothing else.
    pub(crate) cancel: CancelToken,
}

pub(crate) enum Opening {
    Message(Message),
    Resume(ThreadId),
}

#[derive(Default)]
pub(crate) struct Given {
    pub(crate) thread_id: Option<ThreadId>,
    pub(crate) trace_id: Option<TraceId>,
    pub(crate) user_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) history: Vec<Message>,
    pub(crate) model: Option<ProviderConfig>,
    pub(crate) params: ModelParams,
    pub(crate) guidance: Option<Guidance>,
    pub(crate) persona: Persona,
    pub(crate) execution: ExecutionSettings,
    pub(crate) output: Option<Schema>,
    pub(crate) tool_context: Option<ToolContext>,
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) decision: Option<(String, Decision)>,
    pub(crate) host_data: Value,
    pub(crate) is_watched: bool,
}

impl Given {
    /// The first option that was given and that a resumed run could only ignore.
    pub(crate) fn first_for_new_runs(&self) -> Option<&'static str> {
        let options = [
            ("thread", self.thread_id.is_some()),
            ("trace_id", self.trace_id.is_some()),
            ("user_id", self.user_id.is_some()),
            ("session_id", self.session_id.is_some()),
            ("history", !self.history.is_empty()),
            ("params", self.params != ModelParams::default()),
            ("guidance", self.guidance.is_some()),
            ("persona", self.persona != Persona::default()),
            ("execution", self.execution != ExecutionSettings::default()),
            ("host_data", !self.host_data.is_null()),
        ];
        options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}
