//! What a replayer answers from, and which of its threads a running one stands for.

use std::{collections::HashMap, ops::Range};

use art_core::{
    CallId, Error, ErrorKind, Message, Result, ThreadId, ToolCall, ToolOutput, ToolSet, Usage,
    journal::{Entry, Record, StepRef, StepStart},
};

use super::{exchange::Exchange, thread};

#[derive(Default)]
pub(super) struct Recording {
    /// Thread by thread.
    pub(super) exchanges: Vec<Exchange>,
    /// One for each exchange of a thread.
    pub(super) offers: Vec<Offer>,
    /// Thread by thread.
    pub(super) uses: Vec<ToolUse>,
    /// The top thread comes first. A recorder's file has none.
    pub(super) threads: Vec<RecordedThread>,
    pub(super) questions: Vec<Message>,
}

/// What an agent's executor offered. A plan's step may see only some of that.
#[derive(Clone, Default)]
pub(super) struct Offer {
    pub(super) agent: Option<String>,
    pub(super) tools: ToolSet,
}

/// A call that has its output.
pub(super) struct ToolUse {
    /// As the model made it.
    pub(super) call: ToolCall,
    /// With a hook's changes.
    pub(super) admitted: ToolCall,
    pub(super) output: ToolOutput,
    /// With that of the children that the tool ran.
    pub(super) usage: Usage,
}

pub(super) struct RecordedThread {
    /// The steps that lead to it from the top thread.
    path: Vec<StepRef>,
    pub(super) exchanges: Range<usize>,
    pub(super) uses: Range<usize>,
}

impl Recording {
    pub(super) fn of_threads(top: &[Record], children: &[(ThreadId, Vec<Record>)]) -> Result<Self> {
        let mut recording = Self { questions: thread::questions(top), ..Self::default() };
        let mut paths = HashMap::new();
        recording.add(top, Vec::new(), &mut paths)?;
        for (id, records) in children {
            let stray = || Error::new(ErrorKind::Storage, "it is no child of a thread before it, or is there twice");
            let added = paths.remove(id).ok_or_else(stray).and_then(|path| recording.add(records, path, &mut paths));
            added.map_err(|error| error.map_message(|why| format!("thread {id}: {why}")))?;
        }
        Ok(recording)
    }

    /// Adds a thread, and notes the path of each of its children.
    fn add(
        &mut self,
        records: &[Record],
        path: Vec<StepRef>,
        paths: &mut HashMap<ThreadId, Vec<StepRef>>,
    ) -> Result<()> {
        for record in records {
            if let Entry::StepStarted(StepStart { step, child: Some(child), .. }) = record.entry() {
                paths.insert(child.clone(), path.iter().chain([step]).cloned().collect());
            }
        }
        let first_exchange = self.exchanges.len();
        let first_use = self.uses.len();
        for (exchange, offer) in thread::exchanges(records)? {
            self.exchanges.push(exchange);
            self.offers.push(offer);
        }
        self.uses.extend(thread::tool_uses(records));
        let exchanges = first_exchange..self.exchanges.len();
        let uses = first_use..self.uses.len();
        self.threads.push(RecordedThread { path, exchanges, uses });
        Ok(())
    }

    /// The threads that the running thread `id` is most like, in recorded order. If it is like no child, that is the top.
    pub(super) fn threads_like(&self, id: Option<&ThreadId>) -> Vec<&RecordedThread> {
        let id = id.map_or("", ThreadId::as_str);
        let best = self.threads.iter().filter_map(|thread| thread.likeness(id)).max();
        self.threads.iter().filter(|thread| thread.likeness(id) == best).collect()
    }
}

impl RecordedThread {
    /// Whether the call ran this thread, or one above it.
    pub(super) fn is_below(&self, call: &CallId) -> bool {
        self.path.iter().any(|step| step.call == *call)
    }

    /// If `id` ends in this thread's steps: how many they are, and how many of them have the recorded call id too.
    ///
    /// A child's id is `PARENT/CALL/NAME`. A replayed reply keeps its call ids, but a workflow and another model do not.
    fn likeness(&self, id: &str) -> Option<(usize, usize)> {
        let mut rest = id;
        let mut same_calls = 0;
        for step in self.path.iter().rev() {
            let (parent, call) = rest.strip_suffix(&step.name)?.strip_suffix('/')?.rsplit_once('/')?;
            same_calls += usize::from(call == step.call.as_str());
            rest = parent;
        }
        Some((self.path.len(), same_calls))
    }
}
