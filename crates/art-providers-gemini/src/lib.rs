//! The ART adapter for Google's Gemini API, `generateContent`.
//!
//! ```no_run
//! use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
//! use art_providers_gemini::GeminiAdapter;
//!
//! # async fn ask(key: String) -> art_core::Result<()> {
//! let options = AdapterOptions::new().with_api_key(key);
//! let config = ProviderConfig::new("gemini", "gemini-2.5-flash").with_options(options);
//! let adapter = GeminiAdapter::new(&config)?;
//! let events = adapter.call(&"Why is the sky blue?".into(), &CallOptions::new("thread-1", config)).await?;
//! println!("{}", events.reply().await?.text());
//! # Ok(()) }
//! ```
//!
//! The default feature `tls` adds `https`.

mod adapter;
mod contents;
mod decode;
mod embeddings;
mod parts;
mod request;
mod schema;

pub use adapter::GeminiAdapter;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub fn decoder(options: &art_core::CallOptions) -> impl art_http::Decoder {
        crate::decode::ContentDecoder::new("gemini".into(), options)
    }
}
