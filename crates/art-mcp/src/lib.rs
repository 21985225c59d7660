//! The tools of MCP servers as ART tools, over stdio or streamable HTTP.
//!
//! ```no_run
//! use art_mcp::McpServer;
//!
//! # async fn example() -> art_core::Result<()> {
//! let server = McpServer::stdio("files", "npx").with_args(["-y", "@modelcontextprotocol/server-filesystem", "."]);
//! let connection = server.connect().await?;
//! let registry = art_tools::ToolRegistry::new();
//! for tool in connection.tools() {
//!     registry.register(tool)?;
//! }
//! // Run an agent with `registry`, and then:
//! connection.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! A server that dies or hangs costs the call in progress. The next call starts it, or connects to it, again.

mod attachment;
mod call;
mod catalog;
mod connection;
mod failure;
mod handler;
mod http;
mod link;
#[cfg(feature = "oauth")]
mod oauth;
mod output;
mod process;
mod question;
mod rounds;
mod schema;
mod server;
mod session;
mod tokens;
mod tool;
mod wire;

pub use catalog::{McpPrompt, McpPromptArgument, McpResource};
pub use connection::McpConnection;
#[cfg(feature = "oauth")]
pub use oauth::{Login, OAuth};
pub use server::McpServer;
pub use tokens::{Refusal, TokenSource};
