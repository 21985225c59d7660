//! What ART's HTTP adapters share: connections, framing, silence clocks and error classes.
//!
//! An adapter gives an [`Endpoint`], a [`JsonBody`] and a [`Decoder`], and gets an event stream:
//!
//! ```
//! use art_core::{CallOptions, Channel, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};
//! use art_http::{Decoder, Endpoint, Frame, JsonBody, Output, Str};
//!
//! struct Acme(Endpoint);
//!
//! impl Acme {
//!     fn new(config: &ProviderConfig) -> Result<Self> {
//!         Ok(Self(Endpoint::new(config, "https://acme.example/v1", "/generate")?.with_bearer_key()?))
//!     }
//! }
//!
//! #[async_trait]
//! impl ProviderAdapter for Acme {
//!     async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
//!         prompt.validate()?;
//!         let mut body = JsonBody::new(&options.params().extra);
//!         body.field("input", &prompt.iter().map(|message| message.text()).collect::<Vec<_>>())?;
//!         body.field("stream", &options.stream())?;
//!         self.0.call(options, body, AcmeDecoder).await
//!     }
//! }
//!
//! #[derive(serde::Deserialize)]
//! struct Piece<'a> {
//!     #[serde(borrow)]
//!     text: Str<'a>,
//!     last: bool,
//! }
//!
//! struct AcmeDecoder;
//!
//! impl Decoder for AcmeDecoder {
//!     fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
//!         let piece: Piece = art_http::parse(frame.data())?;
//!         out.delta(Channel::Response, &piece.text);
//!         if piece.last {
//!             out.done();
//!         }
//!         Ok(())
//!     }
//!
//!     fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
//!         out.text(Channel::Response, &art_http::parse::<Piece>(body)?.text);
//!         Ok(())
//!     }
//! }
//! ```
//!
//! Calls need a tokio runtime with its I/O and time drivers, and all calls on one runtime share their connections.
//! The usual proxy variables apply, except to loopback addresses. The default feature `tls` adds `https` and HTTP/2;
//! its cryptography is aws-lc-rs, unless the program has installed another rustls provider. The feature `event-stream`
//! adds the binary framing of AWS.

mod attachments;
mod body;
mod choices;
mod claude_schema;
pub mod conversation;
mod decode;
mod endpoint;
mod failure;
mod fetch;
mod net;
mod provider_tools;
pub mod schema;
#[doc(hidden)]
pub mod shared;
mod signer;
mod stream;
mod vertex;

pub use body::{JsonBody, to_json};
pub use choices::{Choice, Choices};
pub use decode::{ArgumentDeltas, Decoder, Frame, Output, Str, parse};
pub use endpoint::Endpoint;
pub use failure::reported_error;
pub use fetch::{Fetch, Fetched};
pub use signer::{Signed, Signer, Unsigned};
pub use vertex::Vertex;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::decode::fuzzing::{WithoutTemplate, read};
}
