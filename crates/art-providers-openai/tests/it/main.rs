//! The adapters against loopback servers. All traffic is synthetic, except in `recorded`.

mod recorded;
#[path = "../../../art-http/tests/support/recordings.rs"]
mod recordings;
