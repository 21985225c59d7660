//! Plays a script at the engine and adapter ports.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use art_core::{
    ArgumentsDelta, CallOptions, Error, ErrorKind, EventKind, EventStream, Metadata, Pricing, Prompt, ProviderAdapter,
    ProviderConfig, ReasoningEngine, Result, ToolCall, async_trait,
};
use futures_util::{StreamExt, stream};

use super::{Ending, ScriptedReply, Step};
use crate::lock;

type Responder = dyn Fn(&Prompt, &CallOptions) -> ScriptedReply + Send + Sync;

/// A [`ReasoningEngine`] and a [`ProviderAdapter`] that answers from a script and keeps what it was asked.
/// Clones share both.
///
/// Like a real adapter, it refuses a prompt that fails [`Prompt::validate`]. A call past the end of the script fails
/// with [`Diverged`](ErrorKind::Diverged). If the options [ask for that](CallOptions::with_argument_deltas), a tool
/// call's arguments first come in two pieces.
#[derive(Clone, Default)]
pub struct ScriptedModel {
    shared: Arc<Shared>,
    lacks_native_tools: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<VecDeque<ScriptedReply>>,
    queues_by_model: Mutex<HashMap<String, VecDeque<ScriptedReply>>>,
    responder: Option<Box<Responder>>,
    pricings: Mutex<HashMap<String, Pricing>>,
    seen: Mutex<Vec<SeenCall>>,
    open_streams: AtomicUsize,
    shutdowns: AtomicUsize,
}

/// One call that a [`ScriptedModel`] got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SeenCall {
    /// Its prompt.
    pub prompt: Prompt,
    /// Its options.
    pub options: CallOptions,
}

impl ScriptedModel {
    /// A model that gives these replies in order. Text and errors convert to replies.
    pub fn new(replies: impl IntoIterator<Item = impl Into<ScriptedReply>>) -> Self {
        let model = Self::default();
        for reply in replies {
            model.push(reply);
        }
        model
    }

    /// A model that works out each reply from the call.
    pub fn from_fn(respond: impl Fn(&Prompt, &CallOptions) -> ScriptedReply + Send + Sync + 'static) -> Self {
        let shared = Shared { responder: Some(Box::new(respond)), ..Shared::default() };
        Self { shared: Arc::new(shared), lacks_native_tools: false }
    }

    /// Gives the model `model_id` a script of its own, which its calls follow in place of the common one. So agents
    /// that share an engine get their own replies, in whatever order they run.
    pub fn with_script_for(
        self,
        model_id: impl Into<String>,
        replies: impl IntoIterator<Item = impl Into<ScriptedReply>>,
    ) -> Self {
        let replies = replies.into_iter().map(Into::into);
        lock(&self.shared.queues_by_model).entry(model_id.into()).or_default().extend(replies);
        self
    }

    /// Gives the model `model_id` a price, so that its usage has a cost. As an engine, it also tells an agent of it.
    pub fn with_pricing_for(self, model_id: impl Into<String>, pricing: Pricing) -> Self {
        lock(&self.shared.pricings).insert(model_id.into(), pricing);
        self
    }

    /// Makes [`ProviderAdapter::has_native_tools`] false.
    pub fn without_native_tools(self) -> Self {
        Self { lacks_native_tools: true, ..self }
    }

    /// Queues one more reply. Queued replies come before those of [`from_fn`](Self::from_fn).
    pub fn push(&self, reply: impl Into<ScriptedReply>) {
        lock(&self.shared.queue).push_back(reply.into());
    }

    /// How many queued replies are left, in all its scripts.
    pub fn remaining(&self) -> usize {
        let by_model: usize = lock(&self.shared.queues_by_model).values().map(VecDeque::len).sum();
        lock(&self.shared.queue).len() + by_model
    }

    /// Every call so far.
    pub fn calls(&self) -> Vec<SeenCall> {
        lock(&self.shared.seen).clone()
    }

    /// The prompt of every call so far.
    pub fn prompts(&self) -> Vec<Prompt> {
        lock(&self.shared.seen).iter().map(|call| call.prompt.clone()).collect()
    }

    /// How many of its streams have neither ended nor been dropped.
    pub fn open_streams(&self) -> usize {
        self.shared.open_streams.load(Ordering::SeqCst)
    }

    /// How often it was shut down as an adapter.
    pub fn shutdowns(&self) -> usize {
        self.shared.shutdowns.load(Ordering::SeqCst)
    }

    /// The `call` of both ports, without having to say which.
    pub async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let number = {
            let mut seen = lock(&self.shared.seen);
            seen.push(SeenCall { prompt: prompt.clone(), options: options.clone() });
            seen.len()
        };
        prompt.validate()?;
        let queued = match lock(&self.shared.queues_by_model).get_mut(options.provider().model_id()) {
            Some(own) => own.pop_front(),
            None => lock(&self.shared.queue).pop_front(),
        };
        let reply = queued.or_else(|| self.shared.responder.as_ref().map(|respond| respond(prompt, options)));
        let reply = reply.ok_or_else(|| exhausted(number, prompt))?;
        let mut events = play(&reply, options)?;
        if let Some(pricing) = self.pricing(options.provider()) {
            events = events.priced(pricing);
        }
        Ok(events.holding(OpenStream::new(self.shared.clone())))
    }
}

fn exhausted(number: usize, prompt: &Prompt) -> Error {
    let last: String = prompt.last().map(|last| last.text().chars().take(200).collect()).unwrap_or_default();
    Error::new(ErrorKind::Diverged, format!("the script has no reply for call {number}, whose prompt ends in {last:?}"))
}

fn play(reply: &ScriptedReply, options: &CallOptions) -> Result<EventStream> {
    let ending = match reply.ending() {
        Ending::Refuse(error) => return Err(error.clone()),
        Ending::Complete => {
            let metadata = Metadata::new().with_usage(reply.usage().clone()).with_finish(reply.finish());
            stream::iter([metadata.into(), EventKind::End]).boxed()
        }
        Ending::Fail(error) => stream::iter([EventKind::Error(error.clone())]).boxed(),
        Ending::Cut => stream::empty().boxed(),
        Ending::Stall => stream::pending().boxed(),
    };
    let mut steps = reply.steps().to_vec();
    if options.argument_deltas() {
        steps = steps.into_iter().flat_map(with_argument_deltas).collect();
    }
    Ok(EventStream::new(options, stream::iter(steps).filter_map(play_step).chain(ending)))
}

fn with_argument_deltas(step: Step) -> Vec<Step> {
    let Step::ToolCall { name, arguments } = step else { return vec![step] };
    let call = ToolCall::new(name, arguments);
    let text = call.arguments();
    let middle = text.char_indices().map(|(at, _)| at).find(|at| *at >= text.len() / 2).unwrap_or(0);
    let delta = |piece: &str| Step::Event(ArgumentsDelta::new(call.id().clone(), call.name(), piece).into());
    vec![delta(&text[..middle]), delta(&text[middle..]), Step::Event(call.clone().into())]
}

async fn play_step(step: Step) -> Option<EventKind> {
    match step {
        Step::Text(text) => Some(EventKind::text(text)),
        Step::Thinking(text) => Some(EventKind::thinking(text)),
        Step::ToolCall { name, arguments } => Some(ToolCall::new(name, arguments).into()),
        Step::Event(event) => Some(event),
        Step::Wait(wait) => {
            tokio::time::sleep(wait).await;
            None
        }
    }
}

struct OpenStream(Arc<Shared>);

impl OpenStream {
    fn new(shared: Arc<Shared>) -> Self {
        shared.open_streams.fetch_add(1, Ordering::SeqCst);
        Self(shared)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.open_streams.fetch_sub(1, Ordering::SeqCst);
    }
}

#[async_trait]
impl ReasoningEngine for ScriptedModel {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Self::call(self, prompt, options).await
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        lock(&self.shared.pricings).get(model.model_id()).cloned()
    }
}

#[async_trait]
impl ProviderAdapter for ScriptedModel {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Self::call(self, prompt, options).await
    }

    fn has_native_tools(&self) -> bool {
        !self.lacks_native_tools
    }

    async fn shutdown(&self) -> Result<()> {
        self.shared.shutdowns.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}
