//! The messages of one exchange with a model, and the prompt that they make.

use art_core::{
    Message, Prompt, Role, ToolSet, ToolSpec,
    journal::{Compaction, Entry, ModelRequest, PromptRef, Record},
};
use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::text::{estimate_tokens, estimate_tool_tokens, prompt_tokens};

/// A message and the record that holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub(crate) seq: u64,
    /// The record of the message that this one stands in for; else its own.
    pub(crate) original: u64,
    /// Its place among the thread's messages. Neighbours in this order can share a span.
    pub(super) ordinal: u64,
    pub(crate) message: Message,
}

/// Tools on offer and the record that holds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Offer {
    seq: u64,
    tools: ToolSet,
    tokens: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Exchange {
    pub(crate) progress: Progress,
    /// What a stopgap has shortened, and no summary has read yet.
    pub(crate) unsummarised: Vec<Item>,
    /// Summaries that have failed since the last good one.
    pub(crate) failed_summaries: u32,
    offer: Option<Offer>,
    system: Option<Item>,
    items: Vec<Item>,
    /// Whether a snapshot has left out the oldest items, which lay outside the history limit.
    lacks_oldest: bool,
    /// The first item inside the history limit.
    start: usize,
    summary: Option<u64>,
    /// The originals of the substitutes that are on trial.
    set_aside: Vec<Item>,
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

/// The part of the conversation that outlasts a run.
#[derive(Serialize, Deserialize)]
pub(super) struct CarriedExchange {
    unsummarised: Vec<Item>,
    failed_summaries: u32,
    offer: Option<Offer>,
    items: Vec<Item>,
    lacks_oldest: bool,
    summary: Option<u64>,
    set_aside: Vec<Item>,
}

impl From<CarriedExchange> for Exchange {
    fn from(carried: CarriedExchange) -> Self {
        let CarriedExchange { unsummarised, failed_summaries, offer, items, lacks_oldest, summary, set_aside } =
            carried;
        Self { unsummarised, failed_summaries, offer, items, lacks_oldest, summary, set_aside, ..Self::default() }
    }
}

impl Exchange {
    pub(super) fn carried(&self, history_limit: usize) -> CarriedExchange {
        let oldest = self.items.len() - self.carried_messages(history_limit);
        CarriedExchange {
            unsummarised: self.unsummarised.clone(),
            failed_summaries: self.failed_summaries,
            offer: self.offer.clone(),
            items: self.items[oldest..].to_vec(),
            lacks_oldest: self.lacks_oldest || oldest > 0,
            summary: self.summary,
            set_aside: self.set_aside.clone(),
        }
    }

    pub(crate) fn carried_messages(&self, history_limit: usize) -> usize {
        match history_limit {
            0 => self.items.len(),
            // One more, so that the next run still sees that its window does not reach the beginning.
            limit => self.items.len().min(limit.saturating_add(1)),
        }
    }

    /// Whether it has every message that a new run with this limit is shown.
    pub(crate) fn can_show(&self, history_limit: usize) -> bool {
        !self.lacks_oldest || (1..self.items.len()).contains(&history_limit)
    }

    pub(super) fn seeded(items: Vec<Item>) -> Self {
        let mut exchange = Self { items, ..Self::default() };
        exchange.rebuild();
        exchange
    }

    pub(crate) fn system(&self) -> Option<&Item> {
        self.system.as_ref()
    }

    /// The messages after the system prompt.
    pub(crate) fn items(&self) -> &[Item] {
        &self.items[self.start..]
    }

    pub(crate) fn is_summary(&self, item: &Item) -> bool {
        self.summary == Some(item.original)
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The estimated size of the system prompt and the tools.
    pub(crate) fn preamble_tokens(&self) -> u64 {
        let system = self.system.as_ref().map_or(0, |item| estimate_tokens(&item.message));
        system + self.offer.as_ref().map_or(0, |offer| offer.tokens)
    }

    pub(crate) fn tools(&self) -> Option<&ToolSet> {
        self.offer.as_ref().map(|offer| &offer.tools).filter(|tools| !tools.is_empty())
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools()?.find(name)
    }

    /// The next prompt, and its record.
    pub(crate) fn request(&mut self, stream: bool) -> (Prompt, ModelRequest) {
        let tools = self.tools().and(self.offer.as_ref()).map(|offer| offer.seq);
        let Built { prompt, reference, items: built } = &mut self.built;
        if prompt.is_empty()
            && let Some(system) = &self.system
        {
            prompt.push(system.message.clone());
            reference.system = Some(system.seq);
        }
        let items = &self.items[self.start..];
        for (index, item) in items.iter().enumerate().skip(*built) {
            prompt.push(item.message.clone());
            extend_spans(reference, index.checked_sub(1).map(|before| &items[before]), item);
        }
        *built = items.len();
        let mut request = ModelRequest::new(reference.clone());
        request.tools = tools;
        request.stream = stream;
        (prompt.clone(), request)
    }

    /// The window moves forward to a question, so that no call is parted from its result.
    pub(super) fn begin_run(&mut self, history_limit: usize) {
        self.restore_originals();
        let oldest = if history_limit == 0 { 0 } else { self.items.len().saturating_sub(history_limit) };
        let is_question = |item: &Item| oldest == 0 || item.message.role() == Role::User;
        self.start = self.items[oldest..].iter().position(is_question).map_or(self.items.len(), |at| oldest + at);
        if self.start > 0 {
            self.unsummarised.clear();
        }
        self.progress = Progress::default();
        self.drop_system_prompt();
    }

    pub(super) fn drop_system_prompt(&mut self) {
        self.system = None;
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
                self.tokens = prompt_tokens(reply, self.tokens);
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

    /// Puts `substitute` where the message of its original stands, if this exchange has that.
    pub(super) fn substitute(&mut self, substitute: &Item, is_on_trial: bool) {
        let Some(item) = self.items.iter_mut().rfind(|item| item.original == substitute.original) else { return };
        let replaced = std::mem::replace(item, substitute.clone());
        if is_on_trial {
            self.set_aside.push(replaced);
        }
        self.progress.substitutions += 1;
        self.progress.failures.clear();
        self.rebuild();
    }

    pub(super) fn keep_substitutes(&mut self) {
        self.set_aside.clear();
    }

    pub(super) fn restore_originals(&mut self) {
        if self.set_aside.is_empty() {
            return;
        }
        while let Some(original) = self.set_aside.pop() {
            if let Some(item) = self.items.iter_mut().rfind(|item| item.original == original.original) {
                *item = original;
            }
        }
        self.rebuild();
    }

    fn push(&mut self, item: Item) {
        self.tokens = self.tokens.saturating_add(estimate_tokens(&item.message));
        self.items.push(item);
    }

    fn compact(&mut self, compaction: &Compaction, summary: Item) {
        let earlier = self.summary.replace(summary.seq);
        let stays = |item: &Item| {
            Some(item.original) != earlier
                && (item.original > compaction.through || Some(item.original) == compaction.keeps)
        };
        if compaction.is_stopgap {
            let earlier_stopgap = earlier.filter(|_| !self.unsummarised.is_empty());
            let replaced =
                self.items[self.start..].iter().filter(|it| !stays(it) && Some(it.original) != earlier_stopgap);
            self.unsummarised.extend(replaced.cloned());
        } else {
            self.unsummarised.clear();
            self.failed_summaries = 0;
        }
        self.items.retain(stays);
        self.items.insert(0, summary);
        self.lacks_oldest = false;
        self.start = 0;
        self.rebuild();
    }

    fn rebuild(&mut self) {
        self.built = Built::default();
        self.tokens = self.preamble_tokens() + tokens_of(self.items());
    }
}

pub(crate) fn tokens_of<'a>(items: impl IntoIterator<Item = &'a Item>) -> u64 {
    items.into_iter().map(|item| estimate_tokens(&item.message)).sum()
}

/// Adds `item`, which follows `before` in a prompt, to that prompt's record.
pub(crate) fn extend_spans(reference: &mut PromptRef, before: Option<&Item>, item: &Item) {
    match (reference.spans.last_mut(), before) {
        (Some(span), Some(before)) if before.ordinal + 1 == item.ordinal => span.1 = item.seq,
        _ => reference.spans.push((item.seq, item.seq)),
    }
}
