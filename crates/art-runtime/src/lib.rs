//! Reads ART's configuration and wires providers, tools and stores together, each behind a cargo feature.
//!
//! ```no_run
//! use art_runtime::{Config, Result, Runtime};
//!
//! # async fn ask() -> Result<()> {
//! let runtime = Runtime::new(Config::load(None)?)?;
//! let agent = runtime.agent("ollama:qwen3:8b".parse()?).build();
//! println!("{}", agent.run("Why is the sky blue?").await?.response.unwrap_or_default());
//! # Ok(()) }
//! ```
//!
//! What a first program takes is exported here, so it needs no other ART crate. The rest is under [`art_agent`],
//! [`art_core`] and [`art_tools`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `openai`, `anthropic`, `gemini`, `ollama` (default) | Those providers; `openai` also the compatible hosts |
//! | `tls` (default) | `https` |
//! | `bedrock`, `vertex`, `azure` | Those clouds, with the search for the machine's credentials |
//! | `embedded` | A model in this process |
//! | `constrained` | That model's calls and typed output always fit their schemas |
//! | `builtin-tools` | The file, search, shell and fetch tools |
//! | `mcp` | MCP servers as tools |
//! | `mcp-oauth` | Also the logins that they ask for |
//! | `host` | A host for the configured agents, and the crate `art_host` |
//! | `postgres` | The journal that `store` names |
//! | `queue` | The Redis queue: its client, journal and worker |
//! | `sqlite` | The journal in `ART_HOME` |

mod catalog;
mod cloud;
mod config;
mod configured;
mod embedding;
#[cfg(feature = "host")]
mod host;
#[cfg(feature = "mcp")]
mod mcp;
mod providers;
#[cfg(feature = "queue")]
mod queue;
mod recipe;
mod runtime;
mod selection;
mod store;
mod team;
mod text;
mod toolbox;

pub use art_agent::{self, RunEvent};
pub use art_core::{self, Error, Result};
#[cfg(feature = "host")]
pub use art_host;
pub use art_manager::Embedder;
pub use art_tools::{self, FnTool, ToolRegistry};
pub use config::{AgentSettings, Config, McpOAuthSettings, McpSettings, ProviderSettings, QueueSettings};
pub use providers::ProviderInfo;
pub use recipe::Recipe;
pub use runtime::{Runtime, RuntimeBuilder};
pub use text::decode_text;
pub use toolbox::Toolbox;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(art_core::ErrorKind::InvalidConfig, message)
}
