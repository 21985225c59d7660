//! One run of an agent, before it starts.

use std::{fmt, future::IntoFuture, pin::Pin};

use art_core::{
    CancelToken, Message, ModelParams, ProviderConfig, Runnable, Schema, Steps, ThreadId, ToolContext, ToolSpec,
    TraceId,
    journal::{Decision, ExecutionSettings, Guidance, Persona},
};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::{
    Agent, Budget, RunError, RunEvent, RunEvents, RunResult, ToolCallRecord,
    driver::{self, Function},
    policy::joined,
    request::{Purpose, RunOverrides, RunRequest},
};

/// A run that has not started. Await it for its result, or read its [`events`](Self::events).
///
/// What is set here beats the thread's config, which beats the agent's settings. A resumed run keeps the settings and
/// ids that it began with; only its model, limits, output validator, tools of the caller, tool context, dependencies
/// and cancel token can be given anew, and any other option fails it.
#[must_use = "a run does nothing until it is awaited or its events are read"]
pub struct Run {
    agent: Agent,
    purpose: Purpose,
    overrides: RunOverrides,
    callbacks: Callbacks,
    /// The step that it is, if it is a child.
    step: Option<(Steps, String)>,
}

type TextCallback = dyn FnMut(&str, bool) + Send;
type ToolCallback = dyn FnMut(&ToolCallRecord) + Send;
type EventCallback = dyn FnMut(&RunEvent) + Send;

#[derive(Default)]
struct Callbacks {
    on_event: Option<Box<EventCallback>>,
    on_text: Option<Box<TextCallback>>,
    on_tool: Option<Box<ToolCallback>>,
    shown: String,
}

impl Run {
    pub(crate) fn new(agent: Agent, purpose: Purpose) -> Self {
        Self { agent, purpose, overrides: RunOverrides::default(), callbacks: Callbacks::default(), step: None }
    }

    pub(crate) fn with_overrides(mut self, change: impl FnOnce(&mut RunOverrides)) -> Self {
        change(&mut self.overrides);
        self
    }

    /// Runs on this thread, after its history. It is created on first use. The default is a new one.
    pub fn thread(self, id: impl Into<ThreadId>) -> Self {
        self.with_overrides(|it| it.thread_id = Some(id.into()))
    }

    /// Sets the run's id, instead of a generated one.
    pub fn trace_id(self, id: impl Into<TraceId>) -> Self {
        self.with_overrides(|it| it.trace_id = Some(id.into()))
    }

    /// Makes the run happen once, however often it is started on its [`thread`](Self::thread). The key is the run's
    /// id. If that is the thread's last run, it is [resumed](Agent::resume), and an earlier one gives its result again.
    /// Without a thread, the run gets one that is named after its user and key.
    ///
    /// A run with a key never abandons another: while the thread has an open run, or an inbox that this would pass,
    /// the error is [`ThreadBusy`](art_core::ErrorKind::ThreadBusy).
    pub fn key(self, key: impl Into<TraceId>) -> Self {
        self.trace_id(key).with_overrides(|it| it.is_keyed = true)
    }

    /// Refuses the run with [`NotFound`](art_core::ErrorKind::NotFound) if its thread has been used, and not first by
    /// its [user](Self::user_id).
    #[doc(hidden)]
    pub fn only_own_thread(self) -> Self {
        self.with_overrides(|it| it.needs_own_thread = true)
    }

    /// For a resumed run: if it was cancelled or has failed, gives that result again instead of taking the run up.
    #[doc(hidden)]
    pub fn unless_ended(self) -> Self {
        self.with_overrides(|it| it.leaves_ended_run = true)
    }

    /// Sets the model turns that a loop run may use in all. A run that stopped at its limit is resumed with a higher one.
    pub fn max_iterations(self, turns: u32) -> Self {
        self.with_overrides(|it| it.max_iterations = Some(turns))
    }

    /// Replaces the caps that `budget` sets. A run that stopped at its budget is resumed with a higher one.
    pub fn budget(self, budget: Budget) -> Self {
        self.with_overrides(|it| it.budget = budget)
    }

    /// Names the end user.
    pub fn user_id(self, id: impl Into<String>) -> Self {
        self.with_overrides(|it| it.user_id = Some(id.into()))
    }

    /// Names the user's session.
    pub fn session_id(self, id: impl Into<String>) -> Self {
        self.with_overrides(|it| it.session_id = Some(id.into()))
    }

    /// Adds earlier messages to the thread, before the new one. A call without a result is given one.
    pub fn history(self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.with_overrides(|it| it.history.extend(messages))
    }

    /// Sets the run's own data, such as its tenant. It is stored, and tools, hooks and children get it from
    /// [`ToolContext::run_context`] wherever the run goes on.
    pub fn context(self, data: Value) -> Self {
        self.with_overrides(|it| it.run_context = Some(data))
    }

    /// Adds a dependency for this run, in place of the agent's of that type. It is not stored, so a resumed run needs
    /// it again.
    pub fn dependency<T: Send + Sync + 'static>(self, dependency: T) -> Self {
        self.tool_context(|it| it.with_dependency(dependency))
    }

    /// Names the key that the run and its children use. The name is stored, and the agent's
    /// [`credentials`](crate::AgentBuilder::credentials) resolve it wherever the run goes on.
    pub fn credential(self, name: impl Into<String>) -> Self {
        self.with_overrides(|it| it.credential = Some(name.into()))
    }

    /// Offers a [tool that the caller runs](crate::AgentBuilder::caller_tool), in this run alone.
    pub fn caller_tool(self, spec: ToolSpec) -> Self {
        self.with_overrides(|it| it.caller_tools.push(spec))
    }

    /// Uses another model.
    ///
    /// No key is stored. If this model has a key or a base URL of its own, only the same [`Agent`] can resume the run
    /// without being given it again.
    pub fn model(self, model: ProviderConfig) -> Self {
        self.with_overrides(|it| it.model = Some(model))
    }

    /// Overrides model parameters.
    pub fn params(self, params: ModelParams) -> Self {
        self.with_overrides(|it| it.params = params)
    }

    /// Adds to the system prompt.
    pub fn guidance(self, guidance: impl Into<Guidance>) -> Self {
        self.with_overrides(|it| it.guidance = Some(guidance.into()))
    }

    /// Overrides a PES agent's persona.
    pub fn persona(self, persona: Persona) -> Self {
        self.with_overrides(|it| it.persona = persona)
    }

    /// Overrides a PES agent's limits.
    pub fn execution(self, settings: ExecutionSettings) -> Self {
        self.with_overrides(|it| it.execution = settings)
    }

    /// Asks for an answer that is JSON of this shape. It is validated, and the model may mend it a few times.
    pub fn output(self, schema: Schema) -> Self {
        self.with_overrides(|it| it.output = Some(schema))
    }

    /// Changes the agent's tool policy for this run, as in `tool_context(|it| it.with_denied(["shell"]))`.
    ///
    /// The run stores its lists, its working directory and whether it asks, and is no less strict when it is resumed.
    /// An approver or rate limiter that is set here has to be set again then.
    pub fn tool_context(mut self, change: impl FnOnce(ToolContext) -> ToolContext) -> Self {
        let context = self.overrides.tool_context.take().unwrap_or_else(|| self.agent.parts.tool_context.clone());
        self.with_overrides(|it| it.tool_context = Some(change(context)))
    }

    /// Lets `token` end the run at any wait. The run then returns normally, as cancelled.
    pub fn cancel_token(self, token: CancelToken) -> Self {
        self.with_overrides(|it| it.cancel = Some(token))
    }

    /// For a resumed run: answers an open suspension, its own or a child's. It fails unless `suspension_id` is open.
    /// Use it once for each that you answer.
    pub fn decision(self, suspension_id: impl Into<String>, decision: Decision) -> Self {
        let id = suspension_id.into();
        self.with_overrides(|it| {
            it.decisions.retain(|(known, _)| *known != id);
            it.decisions.push((id, decision));
        })
    }

    /// Stores what the host needs to build the same agent again, in [`RunStart::host`](art_core::journal::RunStart).
    pub fn host_data(self, data: Value) -> Self {
        self.with_overrides(|it| it.host_data = data)
    }

    /// Streams, and calls back with the whole visible text of the current turn and whether that turn is over.
    pub fn on_text(mut self, callback: impl FnMut(&str, bool) + Send + 'static) -> Self {
        self.callbacks.on_text = Some(Box::new(callback));
        self.with_overrides(|it| it.is_watched = true)
    }

    /// Calls back with each finished call, in order, before the next tool starts.
    pub fn on_tool(mut self, callback: impl FnMut(&ToolCallRecord) + Send + 'static) -> Self {
        self.callbacks.on_tool = Some(Box::new(callback));
        self
    }

    /// Streams, and calls back with each event before the run goes on.
    pub fn on_event(mut self, callback: impl FnMut(&RunEvent) + Send + 'static) -> Self {
        self.callbacks.on_event = Some(Box::new(callback));
        self.with_overrides(|it| it.is_watched = true)
    }

    /// Streams, and gives the run's events.
    pub fn events(self) -> RunEvents {
        self.with_overrides(|it| it.is_watched = true).start()
    }

    /// As [`events`](Self::events), with those that a web client needs too: positions, message ids, a call's
    /// arguments as they stream, waits and steps.
    pub fn detailed_events(self) -> RunEvents {
        self.with_overrides(|it| it.is_detailed = true).events()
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
        let Self { agent, purpose, overrides, mut callbacks, step } = self;
        let context = overrides.tool_context.as_ref().unwrap_or(&agent.parts.tool_context);
        let cancel = overrides.cancel.as_ref().unwrap_or(context.cancel_token()).child();
        let request = RunRequest { agent, purpose, overrides, cancel: cancel.clone(), child: None };
        let notify = move |event: &RunEvent| callbacks.notify(event);
        let events = match step {
            None => driver::events(request).inspect(notify).fuse().boxed(),
            // A child's other events come in the stream of the top run.
            Some((steps, name)) => {
                let result = stream::once(driver::run_child(steps, name, request, notify));
                result.map(|result| RunEvent::Finished(Box::new(result))).fuse().boxed()
            }
        };
        RunEvents::new(events, cancel)
    }
}

impl Runnable for Agent {
    type Run = Run;

    fn run_as_step(&self, steps: &Steps, name: String, message: Message) -> Run {
        let mut run = self.run(message);
        if let Some(Function { lineage, .. }) = Function::of(steps) {
            run.overrides.tool_context = Some(joined(lineage.context.nested(), &self.parts.tool_context));
            run.overrides.api_keys = Some(lineage.api_keys.clone());
        }
        run.step = Some((steps.clone(), name));
        run
    }
}

impl Callbacks {
    fn notify(&mut self, event: &RunEvent) {
        if let Some(on_event) = &mut self.on_event {
            on_event(event);
        }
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
        f.debug_struct("Run").field("thread", &self.overrides.thread_id).finish_non_exhaustive()
    }
}
