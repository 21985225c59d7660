//! Everything about a call but its prompt.

use std::sync::{Arc, LazyLock};

use super::{CallContext, ModelParams, Origin, StepContext};
use crate::{ProviderConfig, Schema, ThreadId, ToolSet, TraceId};

/// The options of a model call. Cheap to clone.
///
/// ```
/// use art_core::{CallOptions, ModelParams, ProviderConfig};
///
/// let options = CallOptions::new("thread-1", ProviderConfig::new("ollama", "qwen3:8b"))
///     .with_stream(true)
///     .with_params(ModelParams::new().with_temperature(0.2));
/// assert_eq!(options.provider().model_id(), "qwen3:8b");
/// ```
#[derive(Clone, Debug)]
pub struct CallOptions {
    origin: Arc<Origin>,
    provider: ProviderConfig,
    stream: bool,
    argument_deltas: bool,
    tools: ToolSet,
    params: Option<Arc<ModelParams>>,
    output_schema: Option<Schema>,
    retries: Option<u32>,
}

impl CallOptions {
    /// Options for a whole reply, with a new trace id.
    pub fn new(thread_id: impl Into<ThreadId>, provider: ProviderConfig) -> Self {
        let origin = Arc::new(Origin {
            thread_id: thread_id.into(),
            trace_id: TraceId::generate(),
            user_id: None,
            session_id: None,
            call_context: None,
            step: None,
        });
        let (tools, params) = Default::default();
        Self {
            origin,
            provider,
            stream: false,
            argument_deltas: false,
            tools,
            params,
            output_schema: None,
            retries: None,
        }
    }

    fn with_origin(mut self, change: impl FnOnce(&mut Origin)) -> Self {
        change(Arc::make_mut(&mut self.origin));
        self
    }

    /// Sets the trace id.
    pub fn with_trace_id(self, id: impl Into<TraceId>) -> Self {
        self.with_origin(|origin| origin.trace_id = id.into())
    }

    /// Sets the end user.
    pub fn with_user_id(self, id: impl Into<String>) -> Self {
        self.with_origin(|origin| origin.user_id = Some(id.into()))
    }

    /// Sets the user's session.
    pub fn with_session_id(self, id: impl Into<String>) -> Self {
        self.with_origin(|origin| origin.session_id = Some(id.into()))
    }

    /// Says what the call is for.
    pub fn with_call_context(self, context: CallContext) -> Self {
        self.with_origin(|origin| origin.call_context = Some(context))
    }

    /// Says which plan step the call serves.
    pub fn with_step(self, step: StepContext) -> Self {
        self.with_origin(|origin| origin.step = Some(step))
    }

    /// Sends the call to another provider or model.
    pub fn with_provider(self, provider: ProviderConfig) -> Self {
        Self { provider, ..self }
    }

    /// Asks the provider to stream. Either way the call yields events.
    pub fn with_stream(self, stream: bool) -> Self {
        Self { stream, ..self }
    }

    /// Asks for [`ArgumentsDelta`](crate::EventKind::ArgumentsDelta) events, where the wire streams a call in pieces.
    pub fn with_argument_deltas(self, argument_deltas: bool) -> Self {
        Self { argument_deltas, ..self }
    }

    /// Whether the pieces of a call's arguments are wanted as events.
    pub fn argument_deltas(&self) -> bool {
        self.argument_deltas
    }

    /// Offers tools.
    pub fn with_tools(self, tools: ToolSet) -> Self {
        Self { tools, ..self }
    }

    /// Sets the model parameters.
    pub fn with_params(self, params: ModelParams) -> Self {
        Self { params: Some(Arc::new(params)), ..self }
    }

    /// Asks the provider for JSON of this shape, or with `None` for free text. Adapters do not validate the reply.
    pub fn with_output_schema(self, schema: impl Into<Option<Schema>>) -> Self {
        Self { output_schema: schema.into(), ..self }
    }

    /// Sets how many further attempts an engine that retries may make on each model, instead of its own number.
    pub fn with_retries(self, retries: u32) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// How many further attempts this call may get, if it says.
    pub fn retries(&self) -> Option<u32> {
        self.retries
    }

    /// The ids that the call's events carry.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(super) fn shared_origin(&self) -> Arc<Origin> {
        self.origin.clone()
    }

    /// The provider and model.
    pub fn provider(&self) -> &ProviderConfig {
        &self.provider
    }

    /// Whether the provider is asked to stream.
    pub fn stream(&self) -> bool {
        self.stream
    }

    /// The tools on offer.
    pub fn tools(&self) -> &ToolSet {
        &self.tools
    }

    /// The model parameters.
    pub fn params(&self) -> &ModelParams {
        static UNSET: LazyLock<ModelParams> = LazyLock::new(ModelParams::default);
        self.params.as_deref().unwrap_or(&UNSET)
    }

    /// The shape that the reply should have.
    pub fn output_schema(&self) -> Option<&Schema> {
        self.output_schema.as_ref()
    }
}
