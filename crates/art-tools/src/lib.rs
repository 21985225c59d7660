//! Tools for ART agents: the registry, the policy around each call, and the built-in tools.
//!
//! A tool is an async function over a struct. The struct's doc comments describe the arguments to the model.
//!
//! ```
//! use art_core::{ToolCall, ToolContext};
//! use art_tools::{Calculator, FnTool, ToolRegistry};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greeting {
//!     /// Whom to greet.
//!     name: String,
//! }
//!
//! async fn greet(Greeting { name }: Greeting) -> String {
//!     format!("Hello, {name}!")
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> art_core::Result<()> {
//! let tools = ToolRegistry::new().with(Calculator::new())?.with(FnTool::new("greet", "Greets somebody.", greet))?;
//! let output = tools.call(&ToolCall::new("greet", r#"{"name": "world"}"#), &ToolContext::new()).await;
//! assert_eq!(output.render(), "Hello, world!");
//! # Ok(())
//! # }
//! ```
//!
//! [`Builtins`] makes the tools that come with ART. All but the calculator are behind cargo features: `files`,
//! `search`, `shell` and `fetch`.

mod admission;
mod arguments;
mod attachments;
mod builtins;
mod calculator;
#[cfg(feature = "fetch")]
mod fetch;
#[cfg(feature = "files")]
mod files;
mod function;
mod grant;
mod guard;
mod level;
mod rate;
mod recent;
mod registry;
mod returned;
#[cfg(any(feature = "files", feature = "shell"))]
mod roots;
mod sanitise;
#[cfg(all(feature = "shell", unix))]
mod shell;

pub use builtins::Builtins;
pub use calculator::Calculator;
pub use function::FnTool;
pub use rate::RollingWindow;
pub use registry::ToolRegistry;
pub use returned::{IntoToolOutput, Json};
#[cfg(all(feature = "shell", unix))]
pub use shell::ShellWatcher;
