//! One run of an agent, before it starts.

use std::{fmt, future::IntoFuture, pin::Pin};

use art_core::{
    CancelToken, Message, ModelParams, ProviderConfig, Schema, ThreadId, ToolContext, TraceId,
    journal::{Decision, ExecutionSettings, Guidance, Persona},
};
use futures_util::StreamExt;
use serde_json::Value;

use crate::{
    Agent, RunError, RunEvent, RunEvents, RunResult, ToolCallRecord, driver,
    request::{Given, Opening, Request},
};

/// A run that has not started. Await it for its result, or read its [`events`](Self::events).
///
/// What is set here beats the thread's config, which beats the agent's settings. A resumed run keeps the settings and
/// ids that it began with; only its model, output validator, tool context and cancel token can be given anew, and
/// any other option fails it.
#[must_use = "a run does nothing until it is awaited or its events are read"]
pub struct Run {
    agent: Agent,
    opening: Opening,
    given: Given,
    callbacks: Callbacks,
}

type TextCallback = dyn FnMut(&str, bool) + Send;
type ToolCallback = dyn FnMut(&ToolCallRecord) + Send;

#[derive(Default)]
struct Callbacks {
    on_text: Option<Box<TextCallback>>,
    on_tool: Option<Box<ToolCallback>>,
    shown: String,
}

impl Run {
    pub(crate) fn new(agent: Agent, opening: Opening) -> Self {
        Self { agent, opening, given: Given::default(), callbacks: Callbacks::default() }
    }

    fn give(mut self, give: impl FnOnce(&mut Given)) -> Self {
        give(&mut self.given);
        self
    }

    /// Runs on this thread, after its history. It is created on first use. The default is a new one.
    pub fn thread(self, id: impl Into<ThreadId>) -> Self {
        self.give(|it| it.thread_id = Some(id.into()))
    }

    /// Sets the run's id, instead of a generated one.
    pub fn trace_id(self, id: impl Into<TraceId>) -> Self {
        self.give(|it| it.trace_id = Some(id.into()))
    }

    /// Names the end user.
    pub fn user_id(self, id: impl Into<String>) -> Self {
        self.give(|it| it.user_id = Some(id.into()))
    }

    /// Names the user's session.
    pub fn session_id(self, id: impl Into<String>) -> Self {
        self.give(|it| it.session_id = Some(id.into()))
    }

    /// Adds earlier messages to the thread, before the new one. A call without a result is given one.
    pub fn history(self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.give(|it| it.history.extend(messages))
    }

    /// Uses another model.
    pub fn model(self, model: ProviderConfig) -> Self {
        self.give(|it| it.model = Some(model))
    }

    /// Overrides model parameters.
    pub fn params(self, params: ModelParams) -> Self {
        self.give(|it| it.params = params)
    }

    /// Adds to the system prompt.
    pub fn guidance(self, guidance: impl Into<Guidance>) -> Self {
        self.give(|it| it.guidance = Some(guidance.into()))
    }

    /// Overrides a PES agent's persona.
    pub fn persona(self, persona: Persona) -> Self {
        self.give(|it| it.persona = persona)
    }

    /// Overrides a PES agent's limits.
    pub fn execution(self, settings: ExecutionSettings) -> Self {
        self.give(|it| it.execution = settings)
    }

    /// Asks for an answer that is JSON of this shape. It is validated, and the model may mend it a few times.
    pub fn output(self, schema: Schema) -> Self {
        self.give(|it| it.output = Some(schema))
    }

    /// Changes the agent's tool policy for this run, as in `tool_context(|it| it.with_denied(["shell"]))`.
    ///
    /// The run stores its lists, its working directory and whether it asks, and is no less strict when it is resumed.
    /// An approver or rate limiter that is set here has to be set again then.
    pub fn tool_context(mut self, change: impl FnOnce(ToolContext) -> ToolContext) -> Self {
        let context = self.given.tool_context.take().unwrap_or_else(|| self.agent.0.tool_context.clone());
        self.give(|it| it.tool_context = Some(change(context)))
    }

    /// Lets `token` end the run at any wait. The run then returns normally, as cancelled.
    pub fn cancel_token(self, token: CancelToken) -> Self {
        self.give(|it| it.cancel = Some(token))
    }

    /// For a resumed run: answers the open suspension. It fails unless `suspension_id` is open.
    pub fn decision(self, suspension_id: impl Into<String>, decision: Decision) -> Self {
        self.give(|it| it.decision = Some((suspension_id.into(), decision)))
    }

    /// Stores what the host needs to build the same agent again, in [`RunStart::host`](art_core::journal::RunStart).
    pub fn host_data(self, data: Value) -> Self {
        self.give(|it| it.host_data = data)
    }

    /// Streams, and calls back with the whole visible text of the current turn and whether that turn is over.
    pub fn on_text(mut self, callback: impl FnMut(&str, bool) + Send + 'static) -> Self {
        self.callbacks.on_text = Some(Box::new(callback));
        self.give(|it| it.is_watched = true)
    }

    /// Calls back with each finished call, in order, before the next tool starts.
    pub fn on_tool(mut self, callback: impl FnMut(&ToolCallRecord) + Send + 'static) -> Self {
        self.callbacks.on_tool = Some(Box::new(callback));
        self
    }

    /// Streams, and gives the run's events.
    pub fn events(self) -> RunEvents {
        self.give(|it| it.is_watched = true).start()
    }

    /// Runs to the end and gives the answer as a `T`, whose schema the model is asked to follow.
    ///
    /// To keep the rest of the result too, use [`output`](Self::output) and [`RunResult::parse`].
    #[cfg(feature = "schema")]
    pub async fn typed<T: schemars::JsonSchema + serde::de::DeserializeOwned>(self) -> Result<T, RunError> {
        let result = self.output(Schema::of::<T>()).await?;
        result.parse().map_err(|error| RunError::new(error, result))
    }

    pub(crate) fn start(self) -> RunEvents {
        let Self { agent, opening, given, mut callbacks } = self;
        let context = given.tool_context.as_ref().unwrap_or(&agent.0.tool_context);
        let cancel = given.cancel.as_ref().unwrap_or(context.cancel_token()).child();
        let events = driver::events(Request { agent, opening, given, cancel: cancel.clone() });
        RunEvents::new(events.inspect(move |event| callbacks.notify(event)).fuse().boxed(), cancel)
    }
}

impl Callbacks {
    fn notify(&mut self, event: &RunEvent) {
        if let (RunEvent::ToolFinished(record), Some(on_tool)) = (event, &mut self.on_tool) {
            on_tool(record);
        }
        let Some(on_text) = &mut self.on_text else { return };
        match event {
            RunEvent::TurnStarted | RunEvent::TextReset => self.shown.clear(),
            RunEvent::Text(delta) => self.shown.push_str(delta),
            RunEvent::TurnEnded => {}
            _ => return,
        }
        on_text(&self.shown, matches!(event, RunEvent::TurnEnded));
    }
}

impl IntoFuture for Run {
    type Output = Result<RunResult, RunError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let mut events = self.start();
        Box::pin(async move {
            loop {
                if let RunEvent::Finished(result) = events.next().await.expect("the last event is `Finished`") {
                    return result.into_outcome();
                }
            }
        })
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("thread", &self.given.thread_id).finish_non_exhaustive()
    }
}
