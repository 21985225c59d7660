//! The messages of one exchange with a model, and the prompt that they make.

use art_core::{
    Message, Prompt, Role, ToolSet,
    journal::{Compaction, Entry, ModelRequest, PromptRef, Record},
};

use super::progress::Progress;
use crate::text::{estimate_tokens, estimate_tool_tokens};

/// A message and the record that holds it.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) seq: u64,
    /// Its place among the thread's messages. Neighbours in this order can share a span.
    pub(super) ordinal: u64,
    pub(crate) message: Message,
}

/// Tools on offer and the record that holds them.
#[derive(Clone, Debug)]
struct Offer {
    seq: u64,
    tools: ToolSet,
    tokens: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Exchange {
    pub(crate) progress: Progress,
    offer: Option<Offer>,
    system: Option<Item>,
    items: Vec<Item>,
    /// The first item inside the history limit.
    start: usize,
    summary: Option<u64>,
    /// The size of the next prompt: the provider's last count, plus estimates of what came after.
    tokens: u64,
    built: Built,
}

/// The prompt as far as it has been built. It only grows within a run, so a step costs no more than its new messages.
#[derive(Debug, Default)]
struct Built {
    prompt: Prompt,
    reference: PromptRef,
    items: usize,
}

impl Exchange {
    pub(super) fn seeded(items: Vec<Item>) -> Self {
        let mut exchange = Self { items, ..Self::default() };
        exchange.rebuild();
        exchange
    }

    /// The messages after the system prompt.
    pub(crate) fn items(&self) -> &[Item] {
        &self.items[self.start..]
    }

    pub(crate) fn is_summary(&self, item: &Item) -> bool {
        self.summary == Some(item.seq)
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub(crate) fn tools(&self) -> Option<&ToolSet> {
        self.offer.as_ref().map(|offer| &offer.tools).filter(|tools| !tools.is_empty())
    }

    /// The next prompt, and its record.
    pub(crate) fn request(&mut self, stream: bool) -> (Prompt, ModelRequest) {
        let tools = self.tools().and(self.offer.as_ref()).map(|offer| offer.seq);
        let Built { prompt, reference, items: built } = &mut self.built;
        if let Some(system) = self.system.as_ref().filter(|_| prompt.is_empty()) {
            prompt.push(system.message.clone());
            reference.system = Some(system.seq);
        }
        let items = &self.items[self.start..];
        for (index, item) in items.iter().enumerate().skip(*built) {
            prompt.push(item.message.clone());
            match reference.spans.last_mut() {
                Some(span) if items[index - 1].ordinal + 1 == item.ordinal => span.1 = item.seq,
                _ => reference.spans.push((item.seq, item.seq)),
            }
        }
        *built = items.len();
        let mut request = ModelRequest::new(reference.clone());
        (request.tools, request.stream) = (tools, stream);
        (prompt.clone(), request)
    }

    /// The window moves forward to a question, so that no call is parted from its result.
    pub(super) fn begin_run(&mut self, history_limit: usize) {
        let oldest = if history_limit == 0 { 0 } else { self.items.len().saturating_sub(history_limit) };
        let is_question = |item: &Item| oldest == 0 || item.message.role() == Role::User;
        self.start = self.items[oldest..].iter().position(is_question).map_or(self.items.len(), |at| oldest + at);
        self.system = None;
        self.progress = Progress::default();
        self.rebuild();
    }

    pub(super) fn apply(&mut self, record: &Record, item: Option<Item>) {
        self.progress.apply(record);
        match (record.entry(), item) {
            (Entry::ToolsOffered(tools), _) => {
                self.offer = Some(Offer { seq: record.seq, tools: tools.clone(), tokens: estimate_tool_tokens(tools) });
                self.rebuild();
            }
            (Entry::Compacted(compaction), Some(summary)) => self.compact(compaction, summary),
            (Entry::ModelReplied(reply), Some(item)) => {
                self.tokens = reply.metadata.usage.input_tokens.unwrap_or(self.tokens);
                if item.message.tool_calls().next().is_some() || self.progress.continues_after(&item.message) {
                    self.push(item);
                }
            }
            (_, Some(item)) if item.message.role() == Role::System => {
                self.system = Some(item);
                self.rebuild();
            }
            (_, Some(item)) => self.push(item),
            (_, None) => {}
        }
    }

    fn push(&mut self, item: Item) {
        self.tokens = self.tokens.saturating_add(estimate_tokens(&item.message));
        self.items.push(item);
    }

    fn compact(&mut self, compaction: &Compaction, summary: Item) {
        let earlier = self.summary.replace(summary.seq);
        let stays = |seq: u64| Some(seq) != earlier && (seq > compaction.through || Some(seq) == compaction.keeps);
        self.items.retain(|item| stays(item.seq));
        self.items.insert(0, summary);
        self.start = 0;
        self.rebuild();
    }

    fn rebuild(&mut self) {
        self.built = Built::default();
        let messages = self.system.iter().chain(self.items()).map(|item| estimate_tokens(&item.message));
        self.tokens = messages.sum::<u64>() + self.offer.as_ref().map_or(0, |offer| offer.tokens);
    }
}
