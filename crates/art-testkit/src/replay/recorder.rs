//! Keeps the calls that pass through an engine.

use std::{
    fmt, fs,
    path::Path,
    sync::{Arc, Mutex},
};

use art_core::{
    CallOptions, Error, ErrorKind, EventKind, EventStream, Prompt, ReasoningEngine, Result, Secret, async_trait,
};
use futures_util::StreamExt;
use serde_json::json;

use super::{exchange::Exchange, redact::Secrets};
use crate::lock;

/// An engine that passes calls on and keeps them, for a [`Replayer`](super::Replayer). Clones share the recording.
///
/// A recording holds prompts, tool lists and events, and nothing of a provider's config. Where those repeat a call's
/// key or one of its headers, the text is replaced by `[REDACTED]`, which matches anything in a replay.
///
/// ```
/// use art_core::{CallOptions, ReasoningEngine};
/// use art_testkit::{Recorder, Replayer, ScriptedModel};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> art_core::Result<()> {
/// # let real_engine = ScriptedModel::new(["Paris."]);
/// let (prompt, options) = ("The capital of France?".into(), CallOptions::new("thread", "any:model".parse()?));
/// let recorder = Recorder::new(real_engine);
/// let recorded = recorder.call(&prompt, &options).await?.reply().await?;
///
/// let replayer = Replayer::parse(&recorder.to_json_lines())?;
/// assert_eq!(replayer.call(&prompt, &options).await?.reply().await?, recorded);
/// replayer.finish()
/// # }
/// ```
#[derive(Clone)]
pub struct Recorder {
    engine: Arc<dyn ReasoningEngine>,
    tape: Arc<Mutex<Tape>>,
}

#[derive(Default)]
struct Tape {
    exchanges: Vec<Exchange>,
    secrets: Secrets,
}

impl Recorder {
    /// Records the calls to `engine`.
    pub fn new(engine: impl ReasoningEngine + 'static) -> Self {
        Self { engine: Arc::new(engine), tape: Arc::default() }
    }

    /// Also removes this text, if it has at least 8 bytes. Use it for the keys that are registered with a provider
    /// manager, which no call carries, and for whatever your tools may show.
    pub fn redacting(self, secret: impl Into<Secret>) -> Self {
        lock(&self.tape).secrets.add(&secret.into());
        self
    }

    /// The recording so far, one call a line. A call that was dropped is replayed as a cut stream.
    pub fn to_json_lines(&self) -> String {
        let Tape { exchanges, secrets } = &*lock(&self.tape);
        let befores = [None].into_iter().chain(exchanges.iter().map(Some));
        let line = |(exchange, before): (&Exchange, _)| {
            let outcome = exchange.outcome.clone().map(|events| secrets.join_split(&events));
            let mut line = json!(Exchange { outcome, ..exchange.clone() }.to_line(before));
            secrets.remove_from(&mut line);
            format!("{line}\n")
        };
        exchanges.iter().zip(befores).map(line).collect()
    }

    /// Writes the recording so far to a file, and makes its folder if need be.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let saved =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, self.to_json_lines()));
        saved.map_err(|error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", path.display())))
    }

    /// Returns the call's place on the tape.
    fn begin(&self, prompt: &Prompt, options: &CallOptions) -> usize {
        let mut tape = lock(&self.tape);
        let adapter = options.provider().options();
        for secret in adapter.api_key.iter().chain(adapter.headers.values()) {
            tape.secrets.add(secret);
        }
        tape.exchanges.push(Exchange {
            prompt: prompt.clone(),
            tools: options.tools().clone(),
            outcome: Ok(Vec::new()),
        });
        tape.exchanges.len() - 1
    }
}

#[async_trait]
impl ReasoningEngine for Recorder {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let index = self.begin(prompt, options);
        let tape = self.tape.clone();
        let stream = self.engine.call(prompt, options).await;
        let stream = stream.inspect_err(|error| lock(&tape).exchanges[index].outcome = Err(error.clone()))?;
        let kept = stream.into_kinds().inspect(move |event| {
            // The whole call follows, and a secret that is split over its pieces could not be found.
            if matches!(event, EventKind::ArgumentsDelta(_)) {
                return;
            }
            if let Ok(events) = &mut lock(&tape).exchanges[index].outcome {
                events.push(event.clone());
            }
        });
        Ok(EventStream::new(options, kept))
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("calls", &lock(&self.tape).exchanges.len()).finish_non_exhaustive()
    }
}
