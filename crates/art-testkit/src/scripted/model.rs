//! Plays a script at the engine and adapter ports.

use std::{
    collections::VecDeque,
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use art_core::{
    CallOptions, Error, ErrorKind, EventKind, EventStream, Metadata, Prompt, ProviderAdapter, ReasoningEngine, Result,
    ToolCall, async_trait,
};
use futures_util::{StreamExt, stream};

use super::{Ending, ScriptedReply, Step};
use crate::lock;

type Responder = dyn Fn(&Prompt, &CallOptions) -> ScriptedReply + Send + Sync;

/// A [`ReasoningEngine`] and a [`ProviderAdapter`] that answers from a script and keeps what it was asked.
/// Clones share both.
///
/// Like a real adapter, it refuses a prompt that fails [`Prompt::validate`]. A call past the end of the script fails
/// with [`Diverged`](ErrorKind::Diverged).
#[derive(Clone, Default)]
pub struct ScriptedModel {
    shared: Arc<Shared>,
    lacks_native_tools: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<VecDeque<ScriptedReply>>,
    responder: Option<Box<Responder>>,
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
        replies.into_iter().for_each(|reply| model.push(reply));
        model
    }

    /// A model that works out each reply from the call.
    pub fn from_fn(respond: impl Fn(&Prompt, &CallOptions) -> ScriptedReply + Send + Sync + 'static) -> Self {
        let shared = Shared { responder: Some(Box::new(respond)), ..Shared::default() };
        Self { shared: Arc::new(shared), lacks_native_tools: false }
    }

    /// Makes [`ProviderAdapter::has_native_tools`] false.
    pub fn without_native_tools(self) -> Self {
        Self { lacks_native_tools: true, ..self }
    }

    /// Queues one more reply. Queued replies come before those of [`from_fn`](Self::from_fn).
    pub fn push(&self, reply: impl Into<ScriptedReply>) {
        lock(&self.shared.queue).push_back(reply.into());
    }

    /// How many queued replies are left.
    pub fn remaining(&self) -> usize {
        lock(&self.shared.queue).len()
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
        let queued = lock(&self.shared.queue).pop_front();
        let reply = queued.or_else(|| self.shared.responder.as_ref().map(|respond| respond(prompt, options)));
        let reply = reply.ok_or_else(|| exhausted(number, prompt))?;
        Ok(play(&reply, options)?.holding(OpenStream::new(self.shared.clone())))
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
    Ok(EventStream::new(options, stream::iter(reply.steps().to_vec()).filter_map(play_step).chain(ending)))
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
