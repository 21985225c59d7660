//! The ART adapter for Ollama's own API, `/api/chat`.
//!
//! ```no_run
//! use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
//! use art_providers_ollama::OllamaAdapter;
//!
//! # async fn ask() -> art_core::Result<()> {
//! let options = AdapterOptions::new().with_setting("num_ctx", 32768);
//! let config = ProviderConfig::new("ollama", "qwen3:8b").with_options(options);
//! let adapter = OllamaAdapter::new(&config)?;
//! let events = adapter.call(&"Why is the sky blue?".into(), &CallOptions::new("thread-1", config)).await?;
//! println!("{}", events.reply().await?.text());
//! adapter.shutdown().await
//! # }
//! ```
//!
//! The default feature `tls` adds `https`.

mod adapter;
mod advice;
mod decode;
mod embeddings;
mod host;
mod messages;
mod num_ctx;
mod request;
mod running;
mod tools;
mod unload;
mod window;

pub use adapter::OllamaAdapter;
pub use host::base_url_from_host;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub fn decoder(options: &art_core::CallOptions) -> impl art_http::Decoder {
        let window = crate::window::Window::new(4096, &"Hello".into(), options);
        crate::decode::ChatDecoder::new("ollama".into(), options, window)
    }
}
