//! Loopback providers that refuse what the real ones refuse, and answer the rest from a script.
//!
//! ```
//! use art_testkit::strict::{StrictProvider, Wire};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> art_core::Result<()> {
//! let provider = StrictProvider::start(Wire::Anthropic, ["Hello."]).await?;
//! let config = provider.config("anthropic", "claude-test"); // Build the adapter from this.
//! assert_eq!(provider.refusals(), []);
//! # Ok(()) }
//! ```
//!
//! The rules come from the vendors' documents and from public bug reports. They are a model of each provider, and the
//! real one may refuse more.

/// Refuses the request with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(art_core::Error::new(art_core::ErrorKind::InvalidRequest, format!($($message)+)));
        }
    };
}

mod anthropic;
mod bedrock;
mod chat;
mod format;
mod gemini;
mod json;
mod ollama;
mod openai;
mod playback;
mod responses;
mod server;
mod turn;
mod wire;

pub use chat::ChatHost;
pub use format::{Asked, ErrorResponse, Frames, WireFormat, WireRequest};
pub use server::StrictProvider;
pub use turn::{Block, Content, Turn};
pub use wire::Wire;
