//! OpenAI's two wires for ART: [`ResponsesAdapter`] and [`ChatAdapter`], and a [`Preset`] for each known host.
//!
//! ```no_run
//! use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
//! use art_providers_openai::ChatAdapter;
//!
//! # async fn ask() -> art_core::Result<()> {
//! let options = AdapterOptions::new().with_base_url("http://127.0.0.1:8000/v1");
//! let config = ProviderConfig::new("lab", "qwen3-8b").with_options(options);
//! let events = ChatAdapter::new(&config)?.call(&"Hello".into(), &CallOptions::new("thread-1", config)).await?;
//! println!("{}", events.reply().await?.text());
//! # Ok(()) }
//! ```
//!
//! Adapters read no environment variable: the key comes from the config or is not sent. The default feature `tls` adds
//! `https`.

mod azure;
mod chat;
mod embeddings;
mod preset;
mod responses;
mod shared;

pub use azure::Azure;
pub use chat::ChatAdapter;
pub use preset::Preset;
pub use responses::ResponsesAdapter;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    use art_core::CallOptions;
    use art_http::Decoder;

    use crate::{chat::decoder::ChatDecoder, responses::decoder::ResponsesDecoder, shared::ReplyContext};

    pub fn chat_decoder(options: &CallOptions) -> impl Decoder {
        ChatDecoder::new(ReplyContext::new(options.provider(), options))
    }

    pub fn responses_decoder(options: &CallOptions) -> impl Decoder {
        ResponsesDecoder::new(ReplyContext::new(options.provider(), options), options.params().max_tokens)
    }
}
