//! What the adapter sends unasked, and gives up if the provider refuses it.

use art_http::Choice;
use art_models::thinking::BINDING_BETA;

/// What every Claude model can write.
pub(crate) const SAFE_CAP: u32 = 4096;

pub(crate) const CAP: Choice = Choice::new(
    "max_tokens",
    &["max_tokens"],
    "with a token cap of 4096; set `default_max_tokens` to what the model can write",
);
pub(crate) const CACHE: Choice = Choice::new(
    "cache_control",
    &["cache_control", "caching"],
    "without caching; `prompt_cache = \"off\"` saves the first try",
);
pub(crate) const DROP_STALE_THINKING: Choice = Choice::new(
    "thinking",
    &["block_binding", "anthropic-beta", "beta flag", BINDING_BETA],
    "without asking the provider to drop stale thinking",
);
pub(crate) const EARLIER_THINKING: Choice = Choice::new(
    "messages",
    &["bound to a different conversation", "invalid `signature` in `thinking` block"],
    "without the model's earlier thinking",
);
pub(crate) const EARLIER_PROVIDER_TOOLS: Choice = Choice::new(
    "messages",
    &["citation index", "encrypted_index", "encrypted_content", "server_tool_use", "srvtoolu_"],
    "without the earlier results of the provider's own tools",
);
