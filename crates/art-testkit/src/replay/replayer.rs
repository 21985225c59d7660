//! Answers calls from a recording, and notices when they have changed.

use std::{
    collections::BTreeSet,
    fmt, fs,
    path::Path,
    sync::{Arc, Mutex},
};

use art_core::{
    CallOptions, Error, ErrorKind, EventStream, Message, Prompt, ReasoningEngine, Result, ThreadId, ToolSet,
    async_trait, journal::Record,
};
use serde_json::Value;

use super::{ReplayedTools, difference, exchange::Exchange, export::Export, recording::Recording};
use crate::lock;

type Normaliser = dyn Fn(&str) -> String + Send + Sync;

/// An engine that answers from a [`Recorder`](super::Recorder)'s file or from an exported thread. Clones share their
/// progress.
///
/// Each recorded call answers one call with the same prompt and tools. Any other call fails with
/// [`Diverged`](ErrorKind::Diverged) and the difference. An agent may carry on after that, so end the test with
/// [`finish`](Self::finish).
///
/// A thread that was exported with its children replays a team: give each agent a clone, and [`tools`](Self::tools).
#[derive(Clone)]
pub struct Replayer {
    pub(super) recording: Arc<Recording>,
    pub(super) progress: Arc<Mutex<Progress>>,
    normaliser: Option<Arc<Normaliser>>,
}

pub(super) struct Progress {
    pub(super) unplayed: BTreeSet<usize>,
    /// The tool outputs that were given.
    pub(super) served: BTreeSet<usize>,
    first_divergence: Option<Error>,
}

impl Replayer {
    /// Reads a file in either form; see [`parse`](Self::parse).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = fs::read_to_string(path).map_err(|error| Error::new(ErrorKind::Storage, error.to_string()));
        let replayer = text.and_then(|text| Self::parse(&text));
        replayer.map_err(|error| error.map_message(|why| format!("{} cannot be replayed: {why}", path.display())))
    }

    /// Reads JSON lines: a recorder's, or a thread's records as `art threads export` writes them, with or without its
    /// children's.
    pub fn parse(json_lines: &str) -> Result<Self> {
        let lines = (1..).zip(json_lines.lines()).filter(|(_, line)| !line.trim().is_empty());
        let at_line = |number: usize| move |error: Error| error.map_message(|why| format!("line {number}: {why}"));
        let is_recorded = |(_, line)| serde_json::from_str::<Value>(line).is_ok_and(|it| it.get("recording").is_some());
        if !lines.clone().next().is_some_and(is_recorded) {
            let mut export = Export::default();
            for (number, line) in lines {
                export.add_line(line).map_err(at_line(number))?;
            }
            return Self::new(Recording::of_threads(&export.top, &export.children)?);
        }
        let mut exchanges = Vec::new();
        for (number, line) in lines {
            exchanges.push(Exchange::from_line(line, exchanges.last()).map_err(at_line(number))?);
        }
        Self::new(Recording { exchanges, ..Recording::default() })
    }

    /// Replays all the records of a thread.
    pub fn from_records(records: &[Record]) -> Result<Self> {
        Self::new(Recording::of_threads(records, &[])?)
    }

    fn new(recording: Recording) -> Result<Self> {
        if recording.exchanges.is_empty() {
            return Err(Error::new(ErrorKind::Storage, "it holds no model call"));
        }
        let unplayed = (0..recording.exchanges.len()).collect();
        let progress = Progress { unplayed, served: BTreeSet::new(), first_divergence: None };
        Ok(Self { recording: Arc::new(recording), progress: Arc::new(Mutex::new(progress)), normaliser: None })
    }

    /// Passes both sides of each comparison through `normalise`, to blank what changes between runs, such as a date.
    pub fn with_normaliser(self, normalise: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self { normaliser: Some(Arc::new(normalise)), ..self }
    }

    /// The question of each run of the top thread, in order. A recorder's file has none.
    pub fn questions(&self) -> &[Message] {
        &self.recording.questions
    }

    /// An executor that answers from the thread's records, so that no tool runs.
    ///
    /// A recorder's file has no tool outputs; replay it with the real tools.
    pub fn tools(&self) -> ReplayedTools {
        ReplayedTools::new(self.clone())
    }

    /// Fails with the first divergence, or if a recorded call was never made.
    pub fn finish(&self) -> Result<()> {
        let progress = lock(&self.progress);
        let all = self.recording.exchanges.len();
        progress.first_divergence.clone().map_or(Ok(()), Err)?;
        match progress.unplayed.len() {
            0 => Ok(()),
            left => Err(Error::new(ErrorKind::Diverged, format!("{left} of the {all} recorded calls were never made"))),
        }
    }

    pub(super) fn diverge(&self, message: String) -> Error {
        let error = Error::new(ErrorKind::Diverged, message);
        lock(&self.progress).first_divergence.get_or_insert_with(|| error.clone());
        error
    }

    fn describe(&self, prompt: &Prompt, tools: &ToolSet) -> String {
        let text = difference::describe(prompt, tools);
        self.normaliser.as_ref().map(|normalise| normalise(&text)).unwrap_or(text)
    }

    /// Calls that were made side by side may come in another order, so any unplayed one may match. The thread's own
    /// come first, since two children may have had different replies to one prompt.
    fn take(&self, thread: &ThreadId, now: &str) -> Result<&Exchange, String> {
        let exchanges = &self.recording.exchanges;
        let mut progress = lock(&self.progress);
        let recorded = |index: usize| self.describe(&exchanges[index].prompt, &exchanges[index].tools);
        let threads = self.recording.threads_like(Some(thread));
        let own = threads.iter().flat_map(|thread| progress.unplayed.range(thread.exchanges.clone()));
        let mut candidates = own.chain(&progress.unplayed).copied();
        let likeliest = candidates.clone().next();
        if let Some(index) = candidates.find(|index| difference::matches(&recorded(*index), now)) {
            progress.unplayed.remove(&index);
            return Ok(&exchanges[index]);
        }
        Err(match likeliest {
            Some(next) => {
                format!("model call {} is not as recorded:\n{}", next + 1, difference::show(&recorded(next), now))
            }
            None => format!("the recording ends after {} model calls, and another was made", exchanges.len()),
        })
    }
}

#[async_trait]
impl ReasoningEngine for Replayer {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let now = self.describe(prompt, options.tools());
        let exchange = self.take(&options.origin().thread_id, &now).map_err(|message| self.diverge(message))?;
        Ok(EventStream::new(options, futures_util::stream::iter(exchange.outcome.clone()?)))
    }
}

impl fmt::Debug for Replayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replayer").field("unplayed", &lock(&self.progress).unplayed.len()).finish_non_exhaustive()
    }
}
