//! The one error type: a kind for code, a message for people.

use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

/// The result of every fallible call in ART.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Code decides by the kind, never by the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The key is missing or was refused.
    Auth,
    /// Too many requests; waiting helps.
    RateLimited,
    /// No money or allowance is left; waiting does not help.
    Quota,
    /// The provider is too busy.
    Overloaded,
    /// The prompt does not fit the model's context window.
    ContextOverflow,
    /// The request is malformed, or was refused as such.
    InvalidRequest,
    /// The model, route, thread or job does not exist.
    NotFound,
    /// The provider failed.
    Server,
    /// The other side could not be reached, or the connection broke.
    Connection,
    /// The other side was silent for too long.
    Timeout,
    /// The stream ended before the reply was complete.
    Truncated,
    /// The reply could not be read.
    Protocol,
    /// Something passed one of the stated limits.
    TooLarge,
    /// The provider cannot carry an option or a kind of content.
    Unsupported,
    /// No provider of that name is registered.
    UnknownProvider,
    /// The adapter's factory failed.
    AdapterInstantiation,
    /// The wait for a free slot timed out.
    ApiQueueTimeout,
    /// The local model is serving another call.
    LocalInstanceBusy,
    /// Another local model is serving a call.
    LocalProviderConflict,
    /// The provider manager has been shut down.
    ManagerShutDown,
    /// A setting is missing or wrong.
    InvalidConfig,
    /// The model gave neither text nor tool calls.
    EmptyReply,
    /// The provider's filter withheld the reply.
    ContentFilter,
    /// The model refused and gave no text.
    Refusal,
    /// The token cap was reached before any text.
    TokenLimit,
    /// The model's output does not have the form that was asked for.
    InvalidOutput,
    /// No usable plan came out of planning.
    PlanningFailed,
    /// No answer came out of synthesis.
    SynthesisFailed,
    /// The journal or the queue could not be read or written.
    Storage,
    /// Another writer appended to the thread first.
    Conflict,
    /// Another run holds the thread.
    ThreadBusy,
    /// The thread is not in the state that the call needs, such as suspended.
    InvalidState,
    /// A replay asked for something that the recording does not hold.
    Diverged,
    /// A hook blocked an input or an output.
    // Serde wants `Other` last, and its number is part of the API.
    Blocked = 34,
    /// A step of a durable function returned an error.
    StepFailed,
    /// A step was cut off, and may or may not have taken effect.
    OutcomeUnknown,
    /// A run stopped without an end, as when its host shut down.
    Interrupted,
    /// None of the above, or a kind from a later release.
    #[serde(other)]
    Other = 33,
}

impl fmt::Display for ErrorKind {
    /// The name used in JSON, such as `rate_limited`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A failure: its [`ErrorKind`], a message that names the cause, and what the provider said about retrying.
///
/// The message stands alone, so it is enough to print it. The JSON form leaves out the source.
#[derive(Clone, thiserror::Error, Serialize, Deserialize)]
#[error(transparent)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    #[serde(default)]
    status: Option<u16>,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transient: Option<bool>,
    #[serde(skip)]
    needs_upgrade: bool,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error whose message says what happened and, where known, what to do next.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            status: None,
            message,
            retry_after_ms: None,
            transient: None,
            needs_upgrade: false,
            source: None,
        }))
    }

    /// Sets the HTTP status.
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Sets how long the provider asked us to wait.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after_ms = Some(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX));
        self
    }

    /// Overrides what the kind implies for [`is_transient`](Self::is_transient).
    pub fn with_transient(mut self, transient: bool) -> Self {
        self.0.transient = Some(transient);
        self
    }

    /// For stores: sets [`needs_upgrade`](Self::needs_upgrade).
    pub fn with_needs_upgrade(mut self, needs_upgrade: bool) -> Self {
        self.0.needs_upgrade = needs_upgrade;
        self
    }

    /// Whether the cause is a thread that only a later release can read. Leave such a thread for one; do not fail it.
    pub fn needs_upgrade(&self) -> bool {
        self.0.needs_upgrade
    }

    /// Attaches the underlying error.
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Changes the kind and keeps the rest.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Rewrites the message and keeps the rest.
    pub fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text for people, with the provider's own words.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status, unless there was none or it was 200.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// How long the provider asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after_ms.map(Duration::from_millis)
    }

    /// Whether the same request may succeed when it is sent again.
    pub fn is_transient(&self) -> bool {
        use ErrorKind::{Connection, Overloaded, RateLimited, Server, Timeout, Truncated};
        let by_kind = matches!(self.0.kind, RateLimited | Overloaded | Server | Connection | Timeout | Truncated);
        self.0.transient.unwrap_or(by_kind)
    }
}

/// `?` in `main` and `unwrap` print this, so the message keeps its lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind(), self.message())
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind(), self.status(), self.message()) == (other.kind(), other.status(), other.message())
    }
}
