//! A message on its way to an agent.

use std::{fmt, future::IntoFuture, pin::Pin, sync::Arc};

use art_agent::{Agent, AgentKind};
use art_core::{
    Error, ErrorKind, Message, Prompt, Result, Role, Schema, ThreadId, ToolSpec, TraceId,
    journal::{Delivery, Guidance, InboxMessage},
};

use serde_json::Value;

use crate::{
    Handle, attend,
    inbox::{self, Checks},
    launch,
    message::{Options, run_of},
    shared::Shared,
};

/// A message that has not been sent. Awaiting it stores it, and gives its run's handle.
///
/// If its thread is free and the host has room, the run begins at once, and whatever refuses it is the error.
/// Otherwise the message goes to the thread's inbox, unless that is full: then the error is
/// [`RateLimited`](ErrorKind::RateLimited).
#[must_use = "nothing is sent until it is awaited"]
pub struct Start {
    shared: Arc<Shared>,
    thread: Option<ThreadId>,
    checks: Checks,
    message: InboxMessage,
    options: Options,
}

impl Start {
    pub(crate) fn new(shared: Arc<Shared>, agent: String, message: Message) -> Self {
        let message = InboxMessage::new(TraceId::generate(), agent, message);
        Self { shared, thread: None, checks: Checks::default(), message, options: Options::default() }
    }

    /// Sends it to this thread, which is created on first use. The default is a new one.
    pub fn thread(mut self, id: impl Into<ThreadId>) -> Self {
        self.thread = Some(id.into());
        self
    }

    /// Makes it count once: the same key on the same thread gives the handle of the first. The key is the run's id.
    /// Without a thread, it goes to one that is named after its user and key.
    pub fn key(mut self, key: impl Into<TraceId>) -> Self {
        self.message.id = key.into();
        self.checks.is_keyed = true;
        self
    }

    /// Sets what it does if its thread is busy or waits. By default it is queued.
    pub fn delivery(mut self, delivery: Delivery) -> Self {
        self.message.delivery = delivery;
        self
    }

    /// Names the end user.
    pub fn user_id(mut self, id: impl Into<String>) -> Self {
        self.message.user_id = Some(id.into());
        self
    }

    /// Refuses it with [`NotFound`](ErrorKind::NotFound) if its thread has been used, and not first by its user.
    pub fn only_own_thread(mut self) -> Self {
        self.checks.needs_own_thread = true;
        self
    }

    /// Sets the run's own [data](art_agent::Run::context), such as its tenant.
    pub fn context(mut self, data: Value) -> Self {
        self.options.context = Some(data);
        self
    }

    /// Names the [key](art_agent::Run::credential) that the run uses.
    pub fn credential(mut self, name: impl Into<String>) -> Self {
        self.options.credential = Some(name.into());
        self
    }

    /// Adds to the system prompt.
    pub fn guidance(mut self, guidance: impl Into<Guidance>) -> Self {
        self.options.guidance = Some(guidance.into());
        self
    }

    /// Asks for an answer that is JSON of this shape. It is checked against the JSON Schema alone.
    pub fn output(mut self, schema: &Schema) -> Self {
        self.options.output_schema = Some(schema.json().clone());
        self
    }

    /// Offers a [tool that the caller runs](art_agent::Run::caller_tool).
    pub fn caller_tool(mut self, spec: ToolSpec) -> Self {
        self.options.caller_tools.push(spec);
        self
    }

    async fn send(self) -> Result<Handle> {
        let Self { shared, thread, checks, mut message, mut options } = self;
        let agent =
            shared.team.agent(&message.agent).map_err(|error| Error::new(ErrorKind::NotFound, error.message()))?;
        let thread = match thread {
            Some(thread) => thread,
            None if checks.is_keyed => ThreadId::for_key(&message.id, message.user_id.as_deref()),
            None => ThreadId::generate(),
        };
        check(&agent, &thread, &message)?;
        options.host_data = (shared.settings.data_for)(&message.agent);
        message.options = serde_json::json!(options);
        let disowned = || Error::new(ErrorKind::InvalidConfig, "the host's `adopt` refuses its own host data");
        let mut run = run_of(&shared, &message, false)?.ok_or_else(disowned)?.thread(&thread);
        let id = message.id.clone();
        if checks.needs_own_thread {
            run = run.only_own_thread();
        }

        if let Ok(place) = shared.places.clone().try_acquire_owned() {
            match launch::launch(&shared, run, place).await {
                Ok(launched) => return Ok(Handle::stored(shared, thread, id, launched.position)),
                Err(error) if matches!(error.kind(), ErrorKind::ThreadBusy | ErrorKind::Conflict) => {}
                Err(error) => return Err(error),
            }
        }
        let summary = inbox::post(&shared, &thread, message, checks).await?;
        attend::act_on(&shared, &summary);
        Ok(Handle::stored(shared, thread, id, summary.records))
    }
}

/// Refuses now what would otherwise fail in the inbox, where the sender would not hear of it.
fn check(agent: &Agent, thread: &ThreadId, message: &InboxMessage) -> Result<()> {
    let refuse = |why| Err(Error::new(ErrorKind::InvalidRequest, why));
    if thread.as_str().trim().is_empty() || message.id.as_str().trim().is_empty() {
        return refuse("a thread's id and a key cannot be empty");
    }
    if message.message.role() != Role::User {
        return refuse("a run needs a user message");
    }
    if agent.kind() == AgentKind::Loop || message.delivery == Delivery::Steer {
        Prompt::from([message.message.clone()]).validate()?;
    }
    Ok(())
}

impl IntoFuture for Start {
    type Output = Result<Handle>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Start")
            .field("agent", &self.message.agent)
            .field("thread", &self.thread)
            .finish_non_exhaustive()
    }
}
