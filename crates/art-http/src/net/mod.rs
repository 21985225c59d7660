//! Getting bytes to and from a server.

mod client;
mod clock;
mod compression;
mod drain;
mod exchange;
mod obstacle;
mod target;

pub(crate) use client::new_client;
pub(crate) use clock::Timeouts;
pub(crate) use exchange::{Head, Incoming, Outgoing};
pub(crate) use obstacle::{explain, proxy_wants_login};
use reqwest::header::HeaderValue;
pub(crate) use target::{Target, header_pair};

pub(crate) const ART_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("art/", env!("CARGO_PKG_VERSION")));
/// A server may compress for a client that says nothing, and a compressor tends to hold tokens back.
pub(crate) const UNCOMPRESSED: HeaderValue = HeaderValue::from_static("identity");
