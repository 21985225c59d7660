//! What a run returns.

use std::{fmt, time::Duration};

use art_core::{
    Citation, Error, ErrorKind, ThreadId, TraceId, Usage,
    journal::{Plan, RunStatus, Suspension},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{ToolCallRecord, kinds::Machine};

/// Everything that a run did, across all the processes that worked on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunResult {
    /// The thread.
    pub thread_id: ThreadId,
    /// The run, if it began.
    pub trace_id: Option<TraceId>,
    /// The name of the agent that had it last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The end user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// How it stopped.
    pub status: RunStatus,
    /// The visible text of the last reply, or a short notice where the run stopped early. For the model's own words
    /// alone, see [`answer`](Self::answer).
    pub response: Option<String>,
    /// Sources and follow-up suggestions that came with a PES answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ui_metadata: Option<Value>,
    /// The web pages that its replies cite, where a provider has searched by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// Why it is partial or stopped early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The hidden reasoning of all turns, in order.
    pub thinking_blocks: Vec<String>,
    /// Every call that got an output, refused ones too, in order.
    pub tool_calls_made: Vec<ToolCallRecord>,
    /// The model turns used. A second try at a turn is not a new one.
    pub iterations: u32,
    /// The model calls begun, failed ones and summaries too. Retries and fallbacks inside the engine are not counted.
    pub model_calls: u32,
    /// The sum of what providers and tools reported, in its children too, and its [cost](Usage::cost); `null` in JSON
    /// if none did.
    #[serde(with = "null_if_unknown")]
    pub usage: Usage,
    /// Time spent running.
    #[serde(rename = "duration_ms", with = "millis")]
    pub duration: Duration,
    /// The plan of a PES run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// The first of its [`suspensions`](Self::suspensions).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspension: Option<Suspension>,
    /// Everything that a suspended run and its children wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspensions: Vec<Suspension>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl RunResult {
    /// The result of a run that failed before it began.
    pub(crate) fn unstarted(thread_id: ThreadId, error: Error) -> Self {
        Self { error: Some(error), ..Self::empty(thread_id) }
    }

    fn empty(thread_id: ThreadId) -> Self {
        Self {
            thread_id,
            trace_id: None,
            agent: None,
            user_id: None,
            status: RunStatus::Error,
            response: None,
            ui_metadata: None,
            citations: Vec::new(),
            reason: None,
            thinking_blocks: Vec::new(),
            tool_calls_made: Vec::new(),
            iterations: 0,
            model_calls: 0,
            usage: Usage::default(),
            duration: Duration::ZERO,
            plan: None,
            suspension: None,
            suspensions: Vec::new(),
            error: None,
        }
    }

    /// The result of the thread's last run. `failure` is one that could not be recorded.
    pub(crate) fn of(thread_id: ThreadId, machine: Machine, failure: Option<Error>) -> Self {
        let outline = Self::outline(thread_id, &machine, failure);
        let Some(run) = machine.thread.run else { return outline };
        Self { thinking_blocks: run.thinking, tool_calls_made: run.tool_calls, ..outline }
    }

    pub(crate) fn copied_from(thread_id: ThreadId, machine: &Machine) -> Self {
        let outline = Self::outline(thread_id, machine, None);
        let Some(run) = &machine.thread.run else { return outline };
        Self { thinking_blocks: run.thinking.clone(), tool_calls_made: run.tool_calls.clone(), ..outline }
    }

    /// All but the lists that grow with the run.
    fn outline(thread_id: ThreadId, machine: &Machine, failure: Option<Error>) -> Self {
        let Some(run) = &machine.thread.run else { return Self { error: failure, ..Self::empty(thread_id) } };
        let so_far = Self {
            agent: run.current().name.clone(),
            trace_id: Some(run.trace_id.clone()),
            user_id: run.start.user_id.clone(),
            iterations: machine.strategy().iterations(&machine.thread),
            model_calls: run.requests,
            citations: run.citations.clone(),
            usage: run.usage(),
            duration: run.active,
            plan: machine.strategy().plan().cloned(),
            ..Self::empty(thread_id)
        };
        match (failure, run.end.clone()) {
            (Some(error), _) => Self { error: Some(error), ..so_far },
            (None, None) => {
                let suspensions: Vec<_> = run.waits.open.iter().map(|wait| wait.suspension.clone()).collect();
                Self { status: RunStatus::Suspended, suspension: suspensions.first().cloned(), suspensions, ..so_far }
            }
            (None, Some(end)) => Self {
                status: end.status,
                response: end.response,
                ui_metadata: end.ui_metadata,
                reason: end.reason,
                error: end.error,
                ..so_far
            },
        }
    }

    /// What the model answered, unless the run stopped before it could.
    pub fn answer(&self) -> Option<&str> {
        self.response.as_deref().filter(|_| self.has_finished())
    }

    fn has_finished(&self) -> bool {
        matches!(self.status, RunStatus::Success | RunStatus::Partial)
    }

    /// Whether the run used up its model turns.
    pub fn hit_limit(&self) -> bool {
        self.status == RunStatus::IterationLimit
    }

    /// The answer of a run that had an output schema, as a `T`.
    ///
    /// A run that stopped early or is suspended has none, which is an [`InvalidState`](ErrorKind::InvalidState) error.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let lacking = |kind, why: String| Error::new(kind, format!("the run gave no typed answer: {why}"));
        if !self.has_finished() {
            let why = self.reason.clone().unwrap_or_else(|| format!("its status is {}", self.status));
            return Err(lacking(ErrorKind::InvalidState, why));
        }
        let answer = serde_json::from_str(self.answer().unwrap_or_default());
        answer.map_err(|error| lacking(ErrorKind::InvalidOutput, error.to_string()))
    }

    pub(crate) fn into_outcome(self) -> Result<Self, RunError> {
        match self.error.clone() {
            Some(error) => Err(RunError::new(error, self)),
            None => Ok(self),
        }
    }
}

/// A failed run, with everything that it did before it failed.
#[derive(Clone, thiserror::Error)]
#[error("{error}")]
pub struct RunError {
    error: Error,
    result: Box<RunResult>,
}

impl RunError {
    pub(crate) fn new(error: Error, mut result: RunResult) -> Self {
        result.error = Some(error.clone());
        Self { error, result: Box::new(result) }
    }

    /// Why the run failed.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// What it did until then.
    pub fn result(&self) -> &RunResult {
        &self.result
    }

    /// What it did until then, with the error in [`RunResult::error`].
    pub fn into_result(self) -> RunResult {
        *self.result
    }
}

impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (thread {})", self.error, self.result.thread_id)
    }
}

impl From<RunError> for Error {
    fn from(failure: RunError) -> Self {
        failure.error
    }
}

mod null_if_unknown {
    use art_core::Usage;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(usage: &Usage, serializer: S) -> Result<S::Ok, S::Error> {
        Some(usage).filter(|usage| !usage.is_unknown()).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Usage, D::Error> {
        Option::deserialize(deserializer).map(Option::unwrap_or_default)
    }
}

mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}
