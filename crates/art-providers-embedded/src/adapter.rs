//! The provider port over a loaded model.

use std::{fmt, sync::Arc, time::Instant};

use art_core::{CallOptions, Error, ErrorKind, EventKind, EventStream, Prompt, ProviderAdapter, Result, async_trait};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

use crate::{
    blocking,
    engine::Engine,
    request::{self, Abilities, Request},
};

/// A language model in this process's memory. [`EmbeddedFactory`](crate::EmbeddedFactory) loads one.
///
/// It writes one reply at a time; further calls wait their turn. The start that a prompt shares with the previous
/// call is not read again, and is reported as cached tokens.
pub struct EmbeddedAdapter {
    /// `None` after shutdown.
    engine: Arc<Mutex<Option<Engine>>>,
    context_tokens: usize,
    abilities: Abilities,
}

impl EmbeddedAdapter {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            context_tokens: engine.context_tokens(),
            abilities: engine.abilities(),
            engine: Arc::new(Mutex::new(Some(engine))),
        }
    }
}

#[async_trait]
impl ProviderAdapter for EmbeddedAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let started = Instant::now();
        let request = Request::new(prompt, options, self.abilities)?;
        let conversation = request::conversation(prompt, &request.form, self.abilities)?;
        let engine = OwnedMutexGuard::try_map(self.engine.clone().lock_owned().await, Option::as_mut)
            .map_err(|_| Error::new(ErrorKind::InvalidState, "the embedded model has been shut down"))?;
        let (encoded, mut engine) = blocking::run(move |_| Ok((engine.encode(conversation)?, engine))).await?;

        // The context bounds the channel, and a slow reader never holds up the next call.
        let (events, mut receiver) = mpsc::unbounded_channel();
        for warning in request::warnings(options, &request.form) {
            let _ = events.send(warning);
        }
        tokio::task::spawn_blocking(move || {
            let outcome = engine.generate(&encoded, request, &events, started);
            let _ = events.send(outcome.map_or_else(EventKind::Error, EventKind::from));
            let _ = events.send(EventKind::End);
        });
        Ok(EventStream::new(options, futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))))
    }

    fn has_native_tools(&self) -> bool {
        self.abilities.takes_tools
    }

    fn learned_window(&self) -> Option<u64> {
        self.context_tokens.try_into().ok()
    }

    async fn shutdown(&self) -> Result<()> {
        let engine = self.engine.lock().await.take();
        blocking::run(move |_| {
            drop(engine);
            Ok(())
        })
        .await
    }
}

impl fmt::Debug for EmbeddedAdapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddedAdapter").finish_non_exhaustive()
    }
}
