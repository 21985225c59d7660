//! Getting bytes to and from a server.

mod client;
mod clock;
mod drain;
mod exchange;
mod target;

pub(crate) use clock::{DEFAULT_IDLE, Patience};
pub(crate) use exchange::{Head, Incoming, Outgoing};
pub(crate) use target::{Target, header_pair};
