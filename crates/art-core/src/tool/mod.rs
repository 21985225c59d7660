//! Tools: how they describe themselves, what they return, and the ports that run them.

mod approval;
mod context;
mod output;
mod ports;
mod set;
mod spec;

pub use approval::{Approval, ApprovalRequest, Approver};
pub use context::ToolContext;
pub use output::{ToolContent, ToolOutput};
pub use ports::{Admission, AdmittedCall, RateLimiter, Tool, ToolExecutor};
pub use set::ToolSet;
pub(crate) use spec::wire_name;
pub use spec::{Effect, ToolCategory, ToolMode, ToolSpec};
