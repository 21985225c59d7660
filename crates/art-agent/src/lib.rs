//! ART's agents: the tool-calling loop and plan-execute-synthesise (PES).
//!
//! An agent sees providers, tools and storage only through art-core's ports. Its state is a fold over its thread's
//! journal, and its next move is a pure function of that state, so running, resuming and replaying are the same code.
//!
//! ```
//! use art_agent::{Agent, RunEvent};
//! use art_core::{ProviderConfig, ReasoningEngine};
//!
//! async fn ask(engine: impl ReasoningEngine + 'static) {
//!     let agent = Agent::builder(engine, ProviderConfig::new("ollama", "qwen3:8b")).build();
//!     let mut events = agent.run("Why is the sky blue?").events();
//!     while let Some(event) = events.next().await {
//!         match event {
//!             RunEvent::Text(delta) => print!("{delta}"),
//!             RunEvent::TextReset => println!(" [that reply broke off; it starts again]"),
//!             _ => {}
//!         }
//!     }
//! }
//! ```

mod agent;
mod agent_tool;
mod budget;
mod decide;
mod driver;
mod event;
mod guidance;
pub mod intent;
mod json;
mod pes;
mod policy;
mod replay;
mod request;
mod result;
mod run;
mod settings;
mod spans;
mod state;
mod text;
mod think;
mod threads;
mod tool_record;

pub use agent::{Agent, AgentBuilder};
pub use agent_tool::AgentTool;
pub use art_core::journal::{Decision, RunStatus};
pub use budget::{Budget, Prices};
pub use event::{RunEvent, RunEvents};
pub use replay::replay;
pub use result::{RunError, RunResult};
pub use run::Run;
pub use settings::{AgentKind, RunSettings};
pub use threads::{
    Filter, HistoryMessage, Observation, ObservationKind, StateSaving, StreamKind, Subscription, Thread, Threads,
};
pub use tool_record::ToolCallRecord;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::{pes::fuzzing::*, think::fuzzing::split};
}
