//! The adapters against loopback servers. All traffic is synthetic, except in `recorded`.

mod argument_deltas;
mod chat_replies;
mod chat_requests;
mod chunking;
mod conformance;
mod endings;
mod long_loops;
mod options;
mod recorded;
#[path = "../../../art-http/tests/support/recordings.rs"]
mod recordings;
mod responses;
mod support;
