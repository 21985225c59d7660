//! Notices a prompt that was cut, on a server too old to refuse it.

use art_core::{CallOptions, Part, Prompt};
use serde_json::Value;

const BYTES_PER_TOKEN: u64 = 4;
/// Below this the estimate says too little.
const LEAST_TOKENS: u64 = 1024;

/// The context window, and how much of it a prompt should take.
pub(crate) struct Window {
    size: u64,
    estimate: u64,
}

impl Window {
    pub(crate) fn new(num_ctx: u32, prompt: &Prompt, options: &CallOptions) -> Self {
        // Reasoning and tools do not count, since a model's template may leave them out.
        let lengths = prompt.iter().flat_map(|message| message.parts()).map(|part| match part {
            Part::Text(text) => text.text.len() as u64,
            Part::ToolResult(result) => result.content.len() as u64,
            _ => 0,
        });
        let overridden = window_in_extra(options).and_then(Value::as_u64);
        Self { size: overridden.unwrap_or(num_ctx.into()), estimate: lengths.sum::<u64>() / BYTES_PER_TOKEN }
    }

    /// A warning, if the `read` tokens fill the window or are far fewer than were sent.
    pub(crate) fn warning(&self, read: u64) -> Option<String> {
        let Self { size, estimate } = *self;
        (read >= size || estimate >= LEAST_TOKENS && read < estimate / 2).then(|| {
            format!(
                "Ollama may have cut the prompt: it read {read} tokens of about {estimate}, with a window of {size}; \
                 raise the `num_ctx` setting, or send less"
            )
        })
    }
}

/// The caller's own `num_ctx`, which replaces ours, or removes it if it is null.
pub(crate) fn window_in_extra(options: &CallOptions) -> Option<&Value> {
    options.params().extra.get("options")?.get("num_ctx")
}
