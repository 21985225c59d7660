//! Makes a stage's request fit the model's window, by cutting the results that it quotes.

use art_core::{
    Message,
    journal::{Entry, Lane, Substitute},
};

use crate::{
    decide::{Move, View, warning},
    state::Exchange,
    text::estimate_tokens,
};

/// The share of the window that a stage's first prompt may take. The rest is for history, tool results and the reply.
const FIRST_PROMPT_PERCENT: u64 = 60;
const LEAST_CHARS: usize = 40;
const MOST_SHRINKS: u32 = 8;

/// Makes a request, with each result cut to so many characters.
pub(super) type MakeRequest<'a> = &'a dyn Fn(usize) -> Message;

/// The tokens that a stage's first prompt may have, if the window is known.
pub(super) fn first_prompt_tokens(view: View) -> Option<u64> {
    view.run.settings().context_window.map(|window| window.saturating_mul(FIRST_PROMPT_PERCENT) / 100)
}

/// The longest request that fits beside the question and `preamble_tokens` of system prompt and tools.
pub(super) fn request(view: View, preamble_tokens: u64, most_chars: usize, make: MakeRequest) -> Message {
    let Some(tokens) = first_prompt_tokens(view) else { return make(most_chars) };
    let question = view.thread.question.as_ref().map_or(0, |question| estimate_tokens(&question.message));
    within(tokens.saturating_sub(preamble_tokens + question), most_chars, make)
}

/// After an overflow that compaction could not cure: puts a request of half the size in place of the record `seq`'s.
pub(super) fn shrink(lane: &Lane, exchange: &Exchange, seq: u64, most_chars: usize, make: MakeRequest) -> Option<Move> {
    let size = estimate_tokens(&exchange.items().iter().find(|item| item.original == seq)?.message);
    let shorter = within(size / 2, most_chars, make);
    if estimate_tokens(&shorter) > size / 4 * 3 || exchange.progress.substitutions >= MOST_SHRINKS {
        return None;
    }
    let notice = warning("the prompt was too long, so the steps' results in it are cut further");
    Some(Move::write(lane, [notice, Entry::Substituted(Substitute::new(shorter, Some(seq)))]))
}

fn within(tokens: u64, mut chars: usize, make: MakeRequest) -> Message {
    loop {
        let request = make(chars);
        if estimate_tokens(&request) <= tokens || chars <= LEAST_CHARS {
            return request;
        }
        chars = (chars.min(request.text().len()) / 8 * 7).max(LEAST_CHARS);
    }
}
