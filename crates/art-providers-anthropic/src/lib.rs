//! The ART adapter for Anthropic's Messages API.
//!
//! ```no_run
//! use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
//! use art_providers_anthropic::AnthropicAdapter;
//!
//! # async fn ask(key: String) -> art_core::Result<()> {
//! let options = AdapterOptions::new().with_api_key(key).with_setting("prompt_cache", "5m");
//! let config = ProviderConfig::new("anthropic", "claude-sonnet-4-6").with_options(options);
//! let adapter = AnthropicAdapter::new(&config)?;
//! let events = adapter.call(&"Why is the sky blue?".into(), &CallOptions::new("thread-1", config)).await?;
//! println!("{}", events.reply().await?.text());
//! # Ok(()) }
//! ```
//!
//! The default feature `tls` adds `https`.

mod adapter;
mod blocks;
mod choices;
mod decode;
mod messages;
mod provider_tools;
mod reply_block;
mod request;
mod thinking;
mod tools;

pub use adapter::AnthropicAdapter;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub fn decoder(options: &art_core::CallOptions) -> impl art_http::Decoder {
        crate::decode::MessageDecoder::new("anthropic".into(), options)
    }
}
