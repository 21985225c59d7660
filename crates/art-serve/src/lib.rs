//! Serves a [host](art_host::Host)'s agents over HTTP: the AI SDK's UI message stream, AG-UI, MCP, plain JSON and a
//! chat page.
//!
//! A [`Service`] is a tower service, so it can be mounted in another application. It can also listen by itself:
//!
//! ```no_run
//! use art_core::CancelToken;
//! use art_host::Host;
//! use art_serve::Service;
//!
//! async fn serve(host: Host, stop: CancelToken) -> art_core::Result<()> {
//!     let server = Service::builder(host).build()?.bind(([127, 0, 0, 1], 7979).into()).await?;
//!     server.serve(&stop).await
//! }
//! ```

mod ag_ui;
mod ai_sdk;
mod app;
mod builder;
mod caller;
mod chat;
mod failure;
mod guard;
mod input;
mod limits;
mod mcp;
mod page;
mod public;
mod routes;
mod server;
mod service;
mod sse;
mod threads;
mod view;

pub use builder::ServiceBuilder;
pub use caller::Caller;
pub use server::Server;
pub use service::{Body, Service};
