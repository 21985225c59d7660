//! One model call: its options, its events and the reply that they add up to.

mod cost;
mod event;
mod metadata;
mod options;
mod origin;
mod params;
mod provider_tool;
mod reply;
mod stream;

pub use cost::{Cost, Pricing};
pub use event::{ArgumentsDelta, Channel, EventKind, Notice, NoticeKind, PartEnd, StreamEvent, Token};
pub use metadata::{FinishReason, Metadata, Usage};
pub use options::CallOptions;
pub use origin::{CallContext, Origin, Phase, StepContext};
pub use params::{Effort, ModelParams, Reasoning, ToolChoice};
pub use provider_tool::{Citation, ProviderTool};
pub use reply::{Reply, ReplyBuilder};
pub use stream::EventStream;
