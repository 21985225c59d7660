//! Where, for whom and under which policy tools run.

use std::{
    any::{Any, type_name},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use serde_json::Value;

use super::{Approver, RateLimiter, StepJournal};
use crate::{CallId, CancelToken, Error, ErrorKind, Result, ThreadId, TraceId, Usage};

/// The setting and the policy of a run's tool calls. Cheap to clone.
///
/// The host sets the policy; the agent adds the ids and the cancel token.
#[derive(Clone, Default)]
pub struct ToolContext {
    setting: Arc<Setting>,
    call: Option<Arc<CurrentCall>>,
}

#[derive(Clone, Default)]
struct Setting {
    working_directory: Option<PathBuf>,
    user: Option<String>,
    thread_id: Option<ThreadId>,
    trace_id: Option<TraceId>,
    supervised: bool,
    auto_approve_local: bool,
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
    rate_limiter: Option<Arc<dyn RateLimiter>>,
    approver: Option<Arc<dyn Approver>>,
    cancel: CancelToken,
    depth: usize,
    /// Of two of one type, the later counts.
    dependencies: Vec<Arc<dyn Any + Send + Sync>>,
    run_context: Option<Arc<Value>>,
}

struct CurrentCall {
    id: CallId,
    usage: Mutex<Usage>,
    steps: Option<Arc<dyn StepJournal>>,
}

impl ToolContext {
    /// A context in the current directory that permits every tool. It is autonomous, so side effects need approval.
    pub fn new() -> Self {
        Self::default()
    }

    fn change(mut self, change: impl FnOnce(&mut Setting)) -> Self {
        change(Arc::make_mut(&mut self.setting));
        self
    }

    /// Sets where relative paths start.
    pub fn with_working_directory(self, directory: impl Into<PathBuf>) -> Self {
        self.change(|it| it.working_directory = Some(directory.into()))
    }

    /// Sets the user's name or id.
    pub fn with_user(self, user: impl Into<String>) -> Self {
        self.change(|it| it.user = Some(user.into()))
    }

    /// Sets the conversation.
    pub fn with_thread_id(self, id: impl Into<ThreadId>) -> Self {
        self.change(|it| it.thread_id = Some(id.into()))
    }

    /// Sets the run.
    pub fn with_trace_id(self, id: impl Into<TraceId>) -> Self {
        self.change(|it| it.trace_id = Some(id.into()))
    }

    /// Says whether the run is unwatched, as it is by default. With `false`, tools that write, send or run something,
    /// or that are set to ask first, **run unasked**.
    pub fn with_autonomous(self, autonomous: bool) -> Self {
        self.change(|it| it.supervised = !autonomous)
    }

    /// Lets file and process tools run unasked in an autonomous run.
    pub fn with_auto_approve_local(self, approve: bool) -> Self {
        self.change(|it| it.auto_approve_local = approve)
    }

    /// Permits only these tools. Used again, it narrows the list further.
    pub fn with_allowed(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change(|it| {
            let still_allowed = |name: &String| it.allowed.as_ref().is_none_or(|earlier| lists(earlier, name));
            it.allowed = Some(names.into_iter().map(Into::into).filter(still_allowed).collect());
        })
    }

    /// Forbids these tools, whatever else permits them.
    pub fn with_denied(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change(|it| it.denied.extend(names.into_iter().map(Into::into)))
    }

    /// Limits publishing calls, together with every context that shares `limiter`.
    pub fn with_rate_limiter(self, limiter: Arc<dyn RateLimiter>) -> Self {
        self.change(|it| it.rate_limiter = Some(limiter))
    }

    /// Sets who decides about calls that need approval.
    pub fn with_approver(self, approver: impl Approver + 'static) -> Self {
        self.change(|it| it.approver = Some(Arc::new(approver)))
    }

    /// Sets the token that ends the run.
    pub fn with_cancel_token(self, token: CancelToken) -> Self {
        self.change(|it| it.cancel = token)
    }

    /// Gives tools something that lives in this process, such as a database pool. It is found by its type, and is
    /// never stored.
    pub fn with_dependency<T: Send + Sync + 'static>(self, dependency: T) -> Self {
        self.change(|it| it.dependencies.push(Arc::new(dependency)))
    }

    /// Adds the dependencies of `other`, of the types that this context has none of.
    #[doc(hidden)]
    pub fn or_dependencies_of(self, other: &Self) -> Self {
        if other.setting.dependencies.is_empty() {
            return self;
        }
        self.change(|it| it.dependencies = [&other.setting.dependencies[..], &it.dependencies].concat())
    }

    /// Sets the run's own data. A run stores it.
    pub fn with_run_context(self, context: Value) -> Self {
        self.change(|it| it.run_context = Some(Arc::new(context)))
    }

    /// For agents: the context of one call, which starts with no usage.
    pub fn for_call(&self, id: &CallId) -> Self {
        let call = Arc::new(CurrentCall { id: id.clone(), usage: Mutex::default(), steps: None });
        Self { setting: self.setting.clone(), call: Some(call) }
    }

    #[doc(hidden)]
    pub fn for_call_with_steps(&self, id: &CallId, steps: Arc<dyn StepJournal>) -> Self {
        let call = Arc::new(CurrentCall { id: id.clone(), usage: Mutex::default(), steps: Some(steps) });
        Self { setting: self.setting.clone(), call: Some(call) }
    }

    pub(super) fn step_journal(&self) -> Option<&Arc<dyn StepJournal>> {
        self.call.as_ref()?.steps.as_ref()
    }

    /// For agents that are tools: the same policy, one level deeper.
    pub fn nested(&self) -> Self {
        Self { setting: self.setting.clone(), call: None }.change(|it| it.depth += 1)
    }

    /// Where relative paths start.
    pub fn working_directory(&self) -> &Path {
        self.setting.working_directory.as_deref().unwrap_or(Path::new("."))
    }

    /// The user's name or id.
    pub fn user(&self) -> Option<&str> {
        self.setting.user.as_deref()
    }

    /// The dependency of type `T`. The error names the type that is missing.
    pub fn dependency<T: 'static>(&self) -> Result<&T> {
        self.setting.dependencies.iter().rev().find_map(|known| known.downcast_ref()).ok_or_else(|| {
            let message = format!("neither the agent nor the run has a dependency of type {}", type_name::<T>());
            Error::new(ErrorKind::InvalidConfig, message)
        })
    }

    /// The run's own data, such as its tenant; `null` if it has none. It is the same wherever the run goes on.
    pub fn run_context(&self) -> &Value {
        self.setting.run_context.as_deref().unwrap_or(&Value::Null)
    }

    /// The conversation.
    pub fn thread_id(&self) -> Option<&ThreadId> {
        self.setting.thread_id.as_ref()
    }

    /// The run.
    pub fn trace_id(&self) -> Option<&TraceId> {
        self.setting.trace_id.as_ref()
    }

    /// The call being run. It stays the same after a crash, so it can serve as an idempotency key.
    pub fn call_id(&self) -> Option<&CallId> {
        self.call.as_ref().map(|call| &call.id)
    }

    /// Whether nobody watches the run.
    pub fn is_autonomous(&self) -> bool {
        !self.setting.supervised
    }

    /// Whether file and process tools run unasked.
    pub fn auto_approves_local(&self) -> bool {
        self.setting.auto_approve_local
    }

    /// Whether the allow and deny lists permit a tool. They ignore ASCII case.
    pub fn permits(&self, name: &str) -> bool {
        !lists(&self.setting.denied, name) && self.setting.allowed.as_ref().is_none_or(|allowed| lists(allowed, name))
    }

    /// The allow list, if there is one.
    pub fn allowed(&self) -> Option<&[String]> {
        self.setting.allowed.as_deref()
    }

    /// The deny list.
    pub fn denied(&self) -> &[String] {
        &self.setting.denied
    }

    /// The limit on publishing calls.
    pub fn rate_limiter(&self) -> Option<&dyn RateLimiter> {
        self.setting.rate_limiter.as_deref()
    }

    /// Who decides about calls that need approval.
    pub fn approver(&self) -> Option<&dyn Approver> {
        self.setting.approver.as_deref()
    }

    /// The token that ends the run. A tool's future is dropped then; only work outside it needs to watch.
    pub fn cancel_token(&self) -> &CancelToken {
        &self.setting.cancel
    }

    /// How many agents stand above this one.
    pub fn depth(&self) -> usize {
        self.setting.depth
    }

    /// For tools that call a model: counts tokens towards the run, even if the call is cut off later.
    pub fn report_usage(&self, usage: &Usage) {
        if let Some(call) = &self.call {
            *call.usage.lock().unwrap_or_else(PoisonError::into_inner) += usage;
        }
    }

    /// What the current call has reported so far.
    pub fn reported_usage(&self) -> Usage {
        let read = |call: &Arc<CurrentCall>| call.usage.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.call.as_ref().map(read).unwrap_or_default()
    }
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("working_directory", &self.working_directory())
            .field("thread_id", &self.thread_id())
            .field("autonomous", &self.is_autonomous())
            .field("allowed", &self.setting.allowed)
            .field("denied", &self.setting.denied)
            .finish_non_exhaustive()
    }
}
