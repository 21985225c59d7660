//! The shared HTTP layer against loopback servers. All traffic is synthetic.

mod connections;
mod failures;
mod fetch;
mod requests;
mod schemas;
#[path = "../support/server.rs"]
mod server;
mod support;
