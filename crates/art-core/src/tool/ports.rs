//! The ports that run tools.

use std::{fmt, future::IntoFuture, pin::Pin, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;

use super::{ApprovalRequest, ToolContext, ToolOutput, ToolSet, ToolSpec};
use crate::ToolCall;

/// Something that a model can ask to have done.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, description, parameters and effects. They must not change.
    fn spec(&self) -> &ToolSpec;

    /// Does the work. The arguments have passed the schema. A timeout or cancellation drops the future.
    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput;

    /// What [`run`](Self::run) would do, for the person who is asked to approve it. It must change nothing.
    ///
    /// It is taken again after a yes, and the person is asked again if it differs. So it should change when what
    /// the call would do changes, and only then: no time of day, for one.
    async fn preview(&self, _arguments: &Value, _context: &ToolContext) -> Option<String> {
        None
    }

    /// Refuses arguments that pass the schema but that [`run`](Self::run) cannot read, before anybody is asked.
    fn check_arguments(&self, _arguments: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Narrows what "always" covers: only later calls that give the same text here. `None` covers every call.
    fn grant_scope(&self, _arguments: &Value, _context: &ToolContext) -> Option<String> {
        None
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput {
        (**self).run(arguments, context).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        (**self).preview(arguments, context).await
    }

    fn check_arguments(&self, arguments: &Value) -> Result<(), String> {
        (**self).check_arguments(arguments)
    }

    fn grant_scope(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        (**self).grant_scope(arguments, context)
    }
}

/// Holds tools and the policy around them. Agents see tools through this port alone.
///
/// Admitting and running are two steps, so that an agent can record a call's start between them.
#[async_trait]
pub trait ToolExecutor: Send + Sync {
    /// The tools that `context` permits.
    fn offered(&self, context: &ToolContext) -> ToolSet;

    /// The arguments that the tool would get, as JSON text, if they differ from the model's: `2` for `"2"`, say.
    /// An agent stores the call with these.
    fn mended_arguments(&self, call: &ToolCall) -> Option<String> {
        let _ = call;
        None
    }

    /// Checks a call and, where needed, asks the context's approver. The tool does not run yet.
    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission;

    /// Whether [`admit`](Self::admit) would ask nobody and wait for nothing. An agent then stores the call's start
    /// together with the reply that made it.
    fn admits_at_once(&self, _call: &ToolCall, _context: &ToolContext) -> bool {
        false
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: ToolExecutor + ?Sized> ToolExecutor for Arc<T> {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        (**self).offered(context)
    }

    fn mended_arguments(&self, call: &ToolCall) -> Option<String> {
        (**self).mended_arguments(call)
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        (**self).admit(call, context).await
    }

    fn admits_at_once(&self, call: &ToolCall, context: &ToolContext) -> bool {
        (**self).admits_at_once(call, context)
    }
}

/// What a [`ToolExecutor`] makes of a call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Admission {
    /// It may run.
    Run(AdmittedCall),
    /// It may not, and this is its output.
    Refuse(ToolOutput),
    /// The approver wants the run suspended.
    Suspend(ApprovalRequest),
}

type Work = Pin<Box<dyn Future<Output = ToolOutput> + Send>>;

/// A call that has passed every check. Awaiting it runs the tool and gives output that is safe to show and store.
pub struct AdmittedCall(Work);

impl AdmittedCall {
    /// `work` must do nothing until it is polled.
    pub fn new(work: impl Future<Output = ToolOutput> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }
}

impl IntoFuture for AdmittedCall {
    type Output = ToolOutput;
    type IntoFuture = Work;

    fn into_future(self) -> Work {
        self.0
    }
}

impl fmt::Debug for AdmittedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AdmittedCall(..)")
    }
}

/// Limits how often publishing tools run.
#[async_trait]
pub trait RateLimiter: Send + Sync {
    /// Takes a slot for `call` if one is free, without waiting for one. A slot is never given back.
    ///
    /// A limiter may count each tool, user or thread apart.
    async fn try_acquire(&self, call: &ToolCall, context: &ToolContext) -> bool;
}
