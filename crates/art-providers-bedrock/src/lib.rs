//! The ART adapter for Amazon Bedrock's Converse and ConverseStream.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
//! use art_credentials::Aws;
//! use art_providers_bedrock::BedrockAdapter;
//!
//! # async fn ask() -> art_core::Result<()> {
//! let options = AdapterOptions::new().with_setting("region", "eu-west-1");
//! let config = ProviderConfig::new("bedrock", "eu.anthropic.claude-sonnet-4-6").with_options(options);
//! let signer = Aws::from_env("eu-west-1").signer("bedrock", "eu-west-1");
//! let adapter = BedrockAdapter::signed(&config, Arc::new(signer))?;
//! let events = adapter.call(&"Why is the sky blue?".into(), &CallOptions::new("thread-1", config)).await?;
//! println!("{}", events.reply().await?.text());
//! # Ok(()) }
//! ```
//!
//! The default feature `tls` adds `https`.

mod adapter;
mod address;
mod blocks;
mod choices;
mod decode;
mod embeddings;
mod failure;
mod family;
mod media;
mod messages;
mod reply_block;
mod request;
mod tools;

pub use adapter::BedrockAdapter;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    use crate::family::{Author, Family};

    pub fn decoder(options: &art_core::CallOptions) -> impl art_http::Decoder {
        crate::decode::ConverseDecoder::new(Author::new("bedrock", Family::Claude), options)
    }
}
