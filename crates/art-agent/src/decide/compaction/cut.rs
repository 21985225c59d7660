//! How much room a prompt has, and which messages give way.

use art_core::Role;

use crate::{
    decide::{Rules, View},
    state::{Exchange, Item, tokens_of},
    text::estimate_tokens,
};

/// The sizes that a compaction goes by, all in estimated tokens.
pub(super) struct Sizes {
    /// The most that a prompt may have.
    pub(super) limit: u64,
    /// How much of that is left for history beside what always stays.
    pub(super) room: u64,
    /// The record of the message that states the task. No summary replaces it.
    pub(super) task: Option<u64>,
    /// Whether the prompt is larger than the window.
    pub(super) is_overfull: bool,
    /// Whether the task alone makes it so.
    pub(super) is_hopeless: bool,
}

impl Sizes {
    pub(super) fn new(view: View, exchange: &Exchange, rules: &Rules, was_refused: bool) -> Self {
        let estimate = exchange.preamble_tokens() + tokens_of(exchange.items());
        // If the provider counts more tokens than the estimate, the window is scaled down in proportion.
        let counted = exchange.tokens().max(estimate).max(1);
        let scale = |window| u64::try_from(u128::from(window) * u128::from(estimate) / u128::from(counted));
        // A window that the system prompt and tools alone exceed cannot be the true one.
        let window = view.run.settings().context_window.and_then(|window| scale(window).ok());
        let window = window.filter(|&window| window > exchange.preamble_tokens());
        let limit = match window {
            Some(window) if was_refused => window.min(estimate),
            Some(window) => window,
            None if was_refused => estimate,
            // The prompt was about this large when it was last refused.
            None => estimate + tokens_of(&exchange.unsummarised),
        };
        let task = rules.task.or(view.thread.question.as_ref().map(|question| question.original));
        let always_stays = estimate - tokens_of(oldest(exchange, task, 0));
        Self {
            limit,
            room: limit.saturating_sub(always_stays),
            task,
            is_overfull: window.is_some_and(|window| estimate > window),
            is_hopeless: window.is_some_and(|window| always_stays > window),
        }
    }

    /// For a summary of everything. Where no window is known, the summariser is first given all of it at once.
    pub(super) fn on_request(view: View, exchange: &Exchange) -> Self {
        let mut sizes = Self::new(view, exchange, &Rules::default(), false);
        if view.run.settings().context_window.is_none() {
            sizes.limit = sizes.limit.saturating_mul(2);
        }
        sizes.room = sizes.limit.saturating_sub(exchange.preamble_tokens());
        sizes.task = None;
        sizes
    }
}

/// What a summary replaces.
pub(super) struct Cut<'a> {
    /// The last record that gives way.
    pub(super) through: u64,
    /// What the summariser reads: those messages, with the originals in place of a stopgap.
    pub(super) to_read: Vec<&'a Item>,
}

impl<'a> Cut<'a> {
    /// For a prompt that still fits: only what frees a tenth of the window, and never the newest exchange.
    pub(super) fn worthwhile(exchange: &'a Exchange, sizes: &Sizes) -> Option<Self> {
        let old = oldest(exchange, sizes.task, (sizes.room / 3).max(1));
        let freed = tokens_of(old.iter().copied().filter(|item| !exchange.is_summary(item)));
        (freed > sizes.limit / 10).then(|| Self::of(exchange, old))
    }

    /// For a prompt that does not fit. The second try keeps nothing that can go.
    pub(super) fn needed(exchange: &'a Exchange, sizes: &Sizes) -> Option<Self> {
        let has_news = |old: &[&Item]| old.iter().any(|item| !exchange.is_summary(item));
        let all = oldest(exchange, sizes.task, 0);
        let some = oldest(exchange, sizes.task, (sizes.room / 3).max(1));
        let kept = tokens_of(all.iter().copied()) - tokens_of(some.iter().copied());
        if exchange.progress.compactions == 0 && has_news(&some) && kept <= sizes.room / 4 * 3 {
            return Some(Self::of(exchange, some));
        }
        let is_summary_too_long = tokens_of(all.iter().copied()) > sizes.limit / 2;
        (has_news(&all) || is_summary_too_long).then(|| Self::of(exchange, all))
    }

    /// Everything but a question that has had no answer, unless that is only a summary.
    pub(super) fn whole(exchange: &'a Exchange) -> Option<Self> {
        let all = oldest(exchange, None, 0);
        let has_news = !exchange.unsummarised.is_empty() || all.iter().any(|item| !exchange.is_summary(item));
        has_news.then(|| Self::of(exchange, all))
    }

    pub(super) fn of_summary(exchange: &'a Exchange) -> Self {
        Self::of(exchange, Vec::new())
    }

    fn of(exchange: &'a Exchange, mut old: Vec<&'a Item>) -> Self {
        let through = old.iter().filter(|item| !exchange.is_summary(item)).map(|item| item.original).max().unwrap_or(0);
        old.retain(|item| exchange.unsummarised.is_empty() || !exchange.is_summary(item));
        Self { through, to_read: exchange.unsummarised.iter().chain(old).collect() }
    }
}

/// The messages to give up, so that at most `keep_tokens` of the newest stay. The cut never falls between a call
/// and its result, and the newest exchange goes only when nothing is to stay.
fn oldest(exchange: &Exchange, task: Option<u64>, keep_tokens: u64) -> Vec<&Item> {
    let items = exchange.items();
    let mut cut = items.len();
    let mut kept = 0;
    for (index, item) in items.iter().enumerate().rev().take_while(|(_, item)| !exchange.is_summary(item)) {
        if Some(item.original) != task {
            kept += estimate_tokens(&item.message);
        }
        let is_question = item.message.role() == Role::User && index + 1 == items.len();
        let holds_newest = cut == items.len() && (keep_tokens > 0 || is_question);
        if kept > keep_tokens && !holds_newest {
            break;
        }
        if item.message.role() != Role::Tool {
            cut = index;
        }
    }
    items[..cut].iter().filter(|item| Some(item.original) != task).collect()
}
