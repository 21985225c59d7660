//! Types and ports of the ART agent runtime.
//!
//! This crate knows no network, file or database. Adapter crates implement its ports, and the agents use them:
//!
//! | Port | What stands behind it |
//! |---|---|
//! | [`ProviderAdapter`], [`AdapterFactory`] | One provider's wire protocol |
//! | [`EmbeddingAdapter`] | One provider's embedding models |
//! | [`ProviderManager`], [`ReasoningEngine`] | Pooling, retry and fallback |
//! | [`Tool`], [`ToolExecutor`], [`Approver`] | Tools and the policy around them |
//! | [`journal::Journal`] | Stored threads |
//!
//! The `schema` feature adds JSON Schema validation and schemas derived from Rust types.

mod call;
mod cancel;
mod error;
mod ids;
pub mod journal;
mod json;
#[doc(hidden)]
pub mod masking;
mod message;
mod provider;
mod schema;
mod secret;
mod tool;

pub use async_trait::async_trait;

pub use call::{
    ArgumentsDelta, CallContext, CallOptions, Channel, Citation, Cost, Effort, EventKind, EventStream, FinishReason,
    Metadata, ModelParams, Notice, NoticeKind, Origin, PartEnd, Phase, Pricing, ProviderTool, Reasoning, Reply,
    ReplyBuilder, StepContext, StreamEvent, Token, ToolChoice, Usage,
};
pub use cancel::CancelToken;
pub use error::{Error, ErrorKind, Result};
pub use ids::{CallId, ThreadId, TraceId};
pub use json::{parse_bounded_json, sorted_json};
#[cfg(feature = "files")]
#[doc(hidden)]
pub use message::file::decode_text;
pub use message::{
    CallRef, EncodingKey, Media, MediaSource, Message, Opaque, Part, Passage, Prompt, Role, Text, ToolCall, ToolResult,
};
pub use provider::{
    AdapterFactory, AdapterOptions, BatchLimits, EmbedOptions, EmbedTask, EmbeddingAdapter, Embeddings, Lease,
    ProviderAdapter, ProviderConfig, ProviderManager, ReasoningEngine, Signature,
};
pub use schema::Schema;
pub use secret::Secret;
pub use tool::{
    Admission, AdmittedCall, Approval, ApprovalRequest, Approver, Effect, Question, RateLimiter, Runnable, Steps, Tool,
    ToolCategory, ToolContent, ToolContext, ToolExecutor, ToolKind, ToolMode, ToolOutput, ToolSet, ToolSpec,
};
#[doc(hidden)]
pub use tool::{Blame, StepJournal, Trail, refuse_within_step};
