//! A thread's journal: an append-only list of records, and the only state that ART stores.
//!
//! History, observations, config, agent state, the todo list and suspensions are all read from it.

mod answering;
mod config;
#[doc(hidden)]
pub mod digest;
mod entry;
mod inbox;
mod listing;
mod memory;
mod model;
mod plan;
mod port;
mod query;
mod record;
mod run;
mod step;
mod summary;
mod tool;
mod totals;
mod wait;

pub use answering::JournalExt;
pub use config::{AgentState, ExecutionSettings, Guidance, Persona, Placement, ThreadConfig};
pub use entry::{Entry, SavedMessage};
pub use inbox::{Aside, Delivery, Dismissal, InboxMessage, Steering};
pub use memory::MemoryJournal;
pub use model::{Compaction, ModelFailure, ModelReply, ModelRequest, PromptRef, Substitute};
pub use plan::{ItemChange, ItemKind, ItemStatus, Plan, Revision, TodoItem, Validation};
pub use port::{Journal, ThreadClaim};
pub use query::{ThreadFilter, ThreadQuery};
pub use record::{FORMAT_VERSION, Lane, Record, Timestamp};
pub use run::{Fork, Parent, RunEnd, RunStart, RunStatus};
pub use step::{ChildSpending, FailedSteps, FunctionSpending, StepEnd, StepRef, StepStart};
pub use summary::{ThreadStatus, ThreadSummary};
pub use tool::{ChangedArguments, ToolEnd};
pub use totals::{Coverage, HourTotal, Matches, Totals, Work};
pub use wait::{Decision, Resolution, Signal, Suspension, SuspensionKind};
