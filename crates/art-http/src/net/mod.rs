//! Getting bytes to and from a server.

mod client;
mod clock;
mod compression;
mod drain;
mod exchange;
mod obstacle;
mod target;

pub(crate) use client::new_client;
pub(crate) use clock::Patience;
pub(crate) use exchange::{Head, Incoming, Outgoing};
pub(crate) use obstacle::{explain, proxy_wants_login};
pub(crate) use target::{Target, header_pair};
