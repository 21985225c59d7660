//! Tools: how they describe themselves, what they return, and the ports that run them.

mod approval;
mod context;
mod output;
mod ports;
mod question;
mod set;
mod spec;
mod step_journal;
mod steps;
mod trail;

pub use approval::{Approval, ApprovalRequest, Approver};
pub use context::ToolContext;
pub use output::{ToolContent, ToolOutput};
pub use ports::{Admission, AdmittedCall, RateLimiter, Tool, ToolExecutor};
pub use question::Question;
pub use set::ToolSet;
pub(crate) use spec::wire_name;
pub use spec::{Effect, ToolCategory, ToolKind, ToolMode, ToolSpec};
pub use step_journal::{StepJournal, refuse_within_step};
pub use steps::{Runnable, Steps};
pub use trail::{Blame, Trail};
