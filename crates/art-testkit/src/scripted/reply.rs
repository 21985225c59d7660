//! One reply of a script.

use std::time::Duration;

use art_core::{Error, ErrorKind, EventKind, FinishReason, Usage};
use serde_json::Value;

/// What a model says to one call: some [`Step`]s, then an [`Ending`].
///
/// ```
/// use art_core::Usage;
/// use art_testkit::ScriptedReply;
/// use serde_json::json;
///
/// let parallel = ScriptedReply::new()
///     .with_thinking("Two cities, two calls.")
///     .with_tool_call("weather", json!({"city": "Oslo"}))
///     .with_tool_call("weather", json!({"city": "Lima"}))
///     .with_usage(Usage::new(40, 12));
/// let broken = ScriptedReply::text("It is").then_cut();
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScriptedReply {
    steps: Vec<Step>,
    usage: Usage,
    finish: Option<FinishReason>,
    ending: Ending,
}

/// One piece of a [`ScriptedReply`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// One token of the answer.
    Text(String),
    /// One token of reasoning.
    Thinking(String),
    /// A tool call. It gets a new id each time that it is played.
    #[non_exhaustive]
    ToolCall {
        /// The tool's registered name.
        name: String,
        /// JSON text, valid or not.
        arguments: String,
    },
    /// An event, exactly as given.
    Event(EventKind),
    /// A pause on tokio's clock.
    Wait(Duration),
}

/// How a [`ScriptedReply`] ends.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    /// With its usage and finish reason.
    #[default]
    Complete,
    /// The call itself fails, and no step is played.
    Refuse(Error),
    /// With an error event.
    Fail(Error),
    /// The stream just stops.
    Cut,
    /// Never.
    Stall,
}

impl ScriptedReply {
    /// A complete reply that says nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// An answer in one token.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new().with_text(text)
    }

    /// An answer in these tokens.
    pub fn tokens(tokens: impl IntoIterator<Item = impl Into<String>>) -> Self {
        tokens.into_iter().fold(Self::new(), Self::with_text)
    }

    /// One tool call.
    pub fn tool_call(name: impl Into<String>, arguments: Value) -> Self {
        Self::new().with_tool_call(name, arguments)
    }

    /// These events, then the end.
    pub fn events(events: impl IntoIterator<Item = EventKind>) -> Self {
        events.into_iter().fold(Self::new(), Self::with_event)
    }

    /// A call that fails before any stream exists.
    pub fn error(error: Error) -> Self {
        Self { ending: Ending::Refuse(error), ..Self::new() }
    }

    /// A call that is turned away with status 429 and asked to wait.
    pub fn rate_limited(wait: Duration) -> Self {
        Self::error(Error::new(ErrorKind::RateLimited, "Rate limit reached.").with_status(429).with_retry_after(wait))
    }

    /// A reply that never begins.
    pub fn stall() -> Self {
        Self::new().then_stall()
    }

    fn with(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Adds a token of the answer.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.with(Step::Text(text.into()))
    }

    /// Adds a token of reasoning.
    pub fn with_thinking(self, text: impl Into<String>) -> Self {
        self.with(Step::Thinking(text.into()))
    }

    /// Adds a tool call.
    pub fn with_tool_call(self, name: impl Into<String>, arguments: Value) -> Self {
        self.with_raw_tool_call(name, arguments.to_string())
    }

    /// Adds a tool call whose arguments need not be valid JSON.
    pub fn with_raw_tool_call(self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.with(Step::ToolCall { name: name.into(), arguments: arguments.into() })
    }

    /// Adds any event, such as a [`ToolCall`](art_core::ToolCall) with an id of your own.
    pub fn with_event(self, event: impl Into<EventKind>) -> Self {
        self.with(Step::Event(event.into()))
    }

    /// Adds a pause.
    pub fn with_wait(self, wait: Duration) -> Self {
        self.with(Step::Wait(wait))
    }

    /// Sets the token counts, which are otherwise unknown.
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// Sets why the reply ends, which is otherwise a normal stop.
    pub fn with_finish(self, finish: FinishReason) -> Self {
        Self { finish: Some(finish), ..self }
    }

    /// Fails after the steps.
    pub fn then_fail(self, error: Error) -> Self {
        Self { ending: Ending::Fail(error), ..self }
    }

    /// Stops after the steps, as a dropped connection does.
    pub fn then_cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Stays silent for ever after the steps.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    /// Its steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Its token counts.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// Why it ends if it is complete: the reason that was set, else the last one among its events, else a normal stop.
    pub fn finish(&self) -> FinishReason {
        let in_events = self.steps.iter().rev().find_map(|step| match step {
            Step::Event(EventKind::Metadata(metadata)) => metadata.finish.clone(),
            _ => None,
        });
        let is_call = |step: &Step| matches!(step, Step::ToolCall { .. } | Step::Event(EventKind::ToolCall(_)));
        let normal = if self.steps.iter().any(is_call) { FinishReason::ToolCalls } else { FinishReason::Stop };
        self.finish.clone().or(in_events).unwrap_or(normal)
    }

    /// How it ends.
    pub fn ending(&self) -> &Ending {
        &self.ending
    }
}

impl From<&str> for ScriptedReply {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for ScriptedReply {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<Error> for ScriptedReply {
    fn from(error: Error) -> Self {
        Self::error(error)
    }
}
