//! What the adapter sends unasked, and gives up if the provider refuses it.

use art_http::Choice;
use art_models::thinking::BINDING_BETA;

pub(crate) const CAP: Choice = Choice::new(
    "inferenceConfig",
    &["max_tokens", "maxtokens", "maximum tokens"],
    "with a token cap of 4096; set `default_max_tokens` to what the model can write",
);
pub(crate) const CACHE: Choice = Choice::new(
    "messages",
    &["cachepoint", "cache_control", "caching"],
    "without caching; `prompt_cache = \"off\"` saves the first try",
);
pub(crate) const DROP_STALE_THINKING: Choice = Choice::new(
    "additionalModelRequestFields",
    &["block_binding", "anthropic_beta", "beta flag", BINDING_BETA],
    "without asking the provider to drop stale thinking",
);
pub(crate) const EARLIER_REASONING: Choice = Choice::new(
    "messages",
    &["bound to a different conversation", "invalid `signature`", "reasoningcontent", "reasoning content"],
    "without the model's earlier reasoning",
);
pub(crate) const ALL_DOCUMENTS: Choice =
    Choice::new("messages", &["more than 5 documents"], "with only the last 5 documents");
