//! Which kind of failure a status and a body stand for.

use art_core::ErrorKind;

use super::report::Report;

/// Each phrase is pieces that must come in this order, whatever their case.
type Phrases = &'static [&'static [&'static str]];

const OVERFLOW: Phrases = &[
    &["prompt is too long"],
    &["input is too long"],
    &["exceed context limit"],
    &["exceeds the context window"],
    &["exceeds the model", "context window"],
    &["maximum context length"],
    &["input token count", "exceeds"],
    &["maximum prompt length"],
    &["reduce the length"],
    &["exceeds the available context size"],
    &["context size has been exceeded"],
    &["greater than the context length"],
    &["does not fit in context length"],
    &["longer than the context length"],
    &["longer than the maximum model length"],
    &["exceeds the context length"],
    &["longer than the model", "context length"],
    &["exceeded max context length"],
    &["maximum context limit"],
    &["input tokens exceed the configured limit"],
    &["`inputs` tokens + `max_new_tokens` must be"],
    &["`inputs` must have less than", "tokens"],
    &["exceeds the maximum number of tokens allowed"],
    &["current length is", "while limit is"],
    &["maximum input length is", "tokens"],
    &["input too long", "tokens"],
    &["too many input tokens"],
    &["prompt has too many tokens"],
    &["prompt: length"],
    &["input text length should not exceed"],
    &["range of input length should be"],
    &["exceeded model token limit"],
    &["context window exceeds limit"],
    &["prompt exceeds max length"],
    &["prompt token count", "exceeds the limit"],
];
/// Throttling is worded like this too, so it counts only with the status 400.
const OVERFLOW_IF_REFUSED: Phrases = &[&["too many tokens"]];
const NO_MONEY: Phrases = &[
    &["exceeded your current quota"],
    &["credit balance is too low"],
    &["insufficient balance"],
    &["insufficient credits"],
    &["spend limit"],
    &["spending limit"],
    &["reached your", "usage limit"],
];
/// Servers send these with the status 404 or 500, but no second try can help.
const UNREADABLE_ATTACHMENT: Phrases = &[
    &["no endpoints found that support", "input"],
    &["image input is not supported"],
    &["missing data required for image input"],
    &["unsupported content[].type"],
    &["failed to load image"],
    &["failed to process inputs", "image"],
];
const THROTTLED: Phrases = &[&["rate limit"], &["rate-limit"], &["too many requests"], &["throttl"]];
const BAD_KEY: Phrases = &[&["incorrect api key"], &["invalid api key"], &["api key not valid"]];

/// `status` is `None` for a failure inside a reply that names none. The first rule that fits counts.
pub(super) fn classify(report: &Report, status: Option<u16>) -> ErrorKind {
    let words = report.words.to_lowercase();
    let says = |phrases: Phrases| phrases.iter().any(|pieces| in_order(&words, pieces));
    let labelled = |names: &[&str]| report.labels.iter().any(|label| names.iter().any(|name| label.contains(name)));
    let says_overflow = says(OVERFLOW) || status == Some(400) && says(OVERFLOW_IF_REFUSED) && !words.contains("wait");
    // Words alone never make another status transient; they only keep throttling from being read as an overflow.
    let sounds_throttled = says(THROTTLED) && (status.is_none() || says_overflow);

    if status == Some(401) {
        ErrorKind::Auth
    } else if words.contains("request too large") || labelled(&["request_too_large"]) {
        ErrorKind::TooLarge
    } else if report.allowance_is_spent.is_some() || labelled(&["resource_exhausted"]) {
        // Google words every such failure as an exceeded quota.
        let is_spent = report.allowance_is_spent == Some(true) || has_limit_of_zero(&words);
        if is_spent { ErrorKind::Quota } else { ErrorKind::RateLimited }
    } else if status == Some(402) || labelled(&["insufficient_quota", "billing_"]) || says(NO_MONEY) {
        ErrorKind::Quota
    } else if status == Some(429) || labelled(&["rate_limit", "too_many_requests"]) || sounds_throttled {
        ErrorKind::RateLimited
    } else if says_overflow || labelled(&["context_length_exceeded", "exceed_context_size", "context_window_exceeded"])
    {
        ErrorKind::ContextOverflow
    } else if says(UNREADABLE_ATTACHMENT) {
        ErrorKind::InvalidRequest
    } else if labelled(&["overloaded"]) {
        ErrorKind::Overloaded
    } else if let Some(status) = status.filter(|status| *status != 400) {
        of_status(status)
    } else if labelled(&["authentication", "permission", "invalid_api_key", "api_key_invalid"]) || says(BAD_KEY) {
        ErrorKind::Auth
    } else if labelled(&["not_found"]) {
        ErrorKind::NotFound
    } else if status.is_some() || labelled(&["invalid", "policy"]) {
        ErrorKind::InvalidRequest
    } else if words.contains("overloaded") || labelled(&["unavailable"]) {
        ErrorKind::Overloaded
    } else {
        ErrorKind::Server
    }
}

fn of_status(status: u16) -> ErrorKind {
    match status {
        403 | 407 => ErrorKind::Auth,
        404 => ErrorKind::NotFound,
        408 => ErrorKind::Timeout,
        413 => ErrorKind::TooLarge,
        503 | 529 => ErrorKind::Overloaded,
        409 | 500.. => ErrorKind::Server,
        400..500 => ErrorKind::InvalidRequest,
        _ => ErrorKind::Protocol,
    }
}

fn in_order(words: &str, pieces: &[&str]) -> bool {
    pieces.iter().try_fold(words, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

fn has_limit_of_zero(words: &str) -> bool {
    words
        .split("limit: 0")
        .skip(1)
        .any(|rest| !rest.trim_start_matches('.').starts_with(|next: char| next.is_numeric()))
}
