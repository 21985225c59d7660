//! What the targets share.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::LazyLock,
};

use art_core::{
    CallOptions, EventKind, EventStream, Prompt, ProviderAdapter, ProviderConfig, ReasoningEngine, Result, ToolSpec,
    async_trait,
};
use futures_util::FutureExt;
use serde_json::json;

pub static OPTIONS: LazyLock<CallOptions> = LazyLock::new(|| {
    let tools = ["add", "code.search"].map(|name| ToolSpec::new(name, "A tool.", json!({"type": "object"})));
    CallOptions::new("thread", ProviderConfig::new("lab", "model")).with_tools(tools.into_iter().collect())
});

/// The input in pieces. It picks their sizes itself, so that an input is a plain body and a finding repeats.
pub fn chunks(mut input: &[u8]) -> Vec<&[u8]> {
    let mut hasher = DefaultHasher::new();
    hasher.write(input);
    let longest = [1, 4, 24, 300][hasher.finish() as usize % 4];
    let mut chunks = Vec::new();
    while !input.is_empty() {
        hasher.write_u8(0);
        let (chunk, rest) = input.split_at(input.len().min(hasher.finish() as usize % (longest + 1)));
        chunks.push(chunk);
        input = rest;
    }
    chunks
}

/// Like [`chunks`], but between characters.
pub fn tokens(text: &str) -> Vec<&str> {
    let (mut start, mut end) = (0, 0);
    let token = |chunk: &[u8]| {
        end += chunk.len();
        let cut = text.floor_char_boundary(end);
        &text[std::mem::replace(&mut start, cut)..cut]
    };
    chunks(text.as_bytes()).into_iter().map(token).collect()
}

/// A call's own id is random.
pub fn comparable(event: EventKind) -> EventKind {
    match event {
        EventKind::ToolCall(call) => call.with_id("id").into(),
        other => other,
    }
}

pub fn now<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("a parser waits for nothing")
}

/// A model that gives every prompt the same tokens.
pub struct Says(Vec<EventKind>);

impl Says {
    pub fn new(tokens: &[&str]) -> Self {
        Self(tokens.iter().copied().map(EventKind::text).collect())
    }
}

#[async_trait]
impl ProviderAdapter for Says {
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Ok(EventStream::from_events(options, self.0.clone()))
    }
}

#[async_trait]
impl ReasoningEngine for Says {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        ProviderAdapter::call(self, prompt, options).await
    }
}
