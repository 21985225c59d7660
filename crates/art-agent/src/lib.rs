//! ART's agents: the tool-calling loop, plan-execute-synthesise (PES) and workflows, alone or in teams.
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
mod budget;
mod credentials;
mod decide;
mod driver;
mod event;
mod hook;
pub mod intent;
mod json;
mod kinds;
mod policy;
mod replay;
mod request;
mod result;
mod retelling;
mod run;
mod settings;
mod spans;
mod state;
mod team;
mod text;
mod think;
mod threads;
mod tool_record;
mod workflow;

pub use agent::{Agent, AgentBuilder};
pub use art_core::journal::{Decision, RunStatus};
pub use budget::{Budget, Prices};
pub use credentials::Credentials;
pub use event::{ChildEvent, RunEvent, RunEvents};
pub use hook::{Hook, Verdict};
pub use replay::replay;
pub use result::{RunError, RunResult};
#[doc(hidden)]
pub use retelling::Retelling;
pub use run::Run;
pub use settings::{AgentKind, RunSettings};
pub use team::{AgentTool, Team};
pub use threads::{
    Filter, HistoryMessage, Observation, ObservationKind, StateSaving, StreamKind, Subscription, Thread, Threads,
    Versions,
};
pub use tool_record::ToolCallRecord;

/// For xtask/fuzz.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::{kinds::pes::fuzzing::*, think::fuzzing::split};
}
