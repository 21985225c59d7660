//! The shared HTTP layer against loopback servers. All traffic is synthetic.

mod compression;
mod connections;
mod environment;
mod failures;
mod fetch;
mod proxies;
mod requests;
mod schemas;
#[path = "../support/server.rs"]
mod server;
mod support;
#[cfg(all(feature = "tls", target_os = "linux"))]
mod tls;
