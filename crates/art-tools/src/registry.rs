//! The tools that an agent may be offered, and the grants on them.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Duration,
};

use art_core::{
    Admission, Error, ErrorKind, Result, Schema, ThreadId, Tool, ToolCall, ToolContent, ToolContext, ToolExecutor,
    ToolOutput, ToolSet, async_trait,
};

use crate::{admission, grant::Grant, recent::Recent};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const REMEMBERED_OFFERS: usize = 32;

/// Holds tools and checks each call: input limits, the context's lists, the schema, approval, the rate limit.
///
/// Clones share the tools and the grants. Whatever comes out has been scanned for secrets and cut to 50,000 bytes.
/// Calls need a tokio runtime with its timer on.
#[derive(Clone)]
pub struct ToolRegistry {
    state: Arc<RwLock<State>>,
    pub(crate) timeout: Duration,
}

#[derive(Default)]
struct State {
    tools: BTreeMap<String, Arc<Registration>>,
    /// Sets handed out since the last change. Adapters keep their encoding in a set, so equal sets should be one.
    offers: VecDeque<ToolSet>,
}

/// Grants live here, so that replacing or removing the tool voids them.
pub(crate) struct Registration {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) schema: Schema,
    pub(crate) grants: Recent<Grant>,
}

impl ToolRegistry {
    /// A registry without tools.
    pub fn new() -> Self {
        Self { state: Arc::default(), timeout: DEFAULT_TIMEOUT }
    }

    /// Sets this handle's time limit for tools that have none of their own. The default is five minutes.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// [`register`](Self::register), for chaining.
    pub fn with(self, tool: impl Tool + 'static) -> Result<Self> {
        self.register(tool)?;
        Ok(self)
    }

    /// Adds a tool, or replaces the one of that name. Fails if its name is empty or its schema is not an object's.
    pub fn register(&self, tool: impl Tool + 'static) -> Result<()> {
        self.insert(Arc::new(tool))
    }

    fn insert(&self, tool: Arc<dyn Tool>) -> Result<()> {
        let name = tool.spec().name.clone();
        if name.is_empty() {
            return Err(Error::new(ErrorKind::InvalidConfig, "a tool needs a name"));
        }
        if let Some(kind) = tool.spec().parameters["type"].as_str().filter(|kind| *kind != "object") {
            let fault =
                format!("the arguments of the tool `{name}` must be an object, not of type {kind}; use a struct");
            return Err(Error::new(ErrorKind::InvalidConfig, fault));
        }
        let schema = Schema::compile(tool.spec().parameters.clone())
            .map_err(|error| error.map_message(|cause| format!("the parameters of the tool `{name}` are {cause}")))?;
        let registration = Arc::new(Registration { tool, schema, grants: Recent::new() });
        if self.change(|tools| tools.insert(name.clone(), registration)).is_some() {
            tracing::warn!(tool = name, "a tool of this name was registered already and has been replaced");
        }
        Ok(())
    }

    /// Removes a tool, and says whether it was there. Calls that have been admitted still run.
    pub fn remove(&self, name: &str) -> bool {
        self.change(|tools| tools.remove(name)).is_some()
    }

    /// Lets every call of a tool run unasked in one conversation, until the tool is revoked, replaced or removed.
    ///
    /// Returns false, and does nothing, if no tool has that name.
    pub fn grant(&self, thread: &ThreadId, name: &str) -> bool {
        let Some(registration) = self.find(name) else { return false };
        registration.grants.insert(thread.clone(), Grant::WholeTool);
        true
    }

    /// Takes a grant back, and says whether there was one.
    pub fn revoke(&self, thread: &ThreadId, name: &str) -> bool {
        self.find(name).is_some_and(|registration| registration.grants.remove(thread))
    }

    /// Takes back every grant of a conversation.
    pub fn revoke_all(&self, thread: &ThreadId) {
        for registration in self.read().tools.values() {
            registration.grants.remove(thread);
        }
    }

    /// Checks and runs one call, without an agent. Nothing can be suspended here, so that counts as no approval.
    pub async fn call(&self, call: &ToolCall, context: &ToolContext) -> ToolOutput {
        match self.admit(call, context).await {
            Admission::Run(admitted) => admitted.await,
            Admission::Refuse(output) => output,
            Admission::Suspend(request) => ToolContent::NeedsApproval(request.reason).into(),
            _ => ToolOutput::error("The call was not admitted."),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<Arc<Registration>> {
        self.read().tools.get(name).cloned()
    }

    /// Returns what `change` took out, so that a tool is dropped outside the lock.
    fn change<T>(&self, change: impl FnOnce(&mut BTreeMap<String, Arc<Registration>>) -> T) -> T {
        let mut state = self.write();
        state.offers.clear();
        change(&mut state.tools)
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn remembered_offer(&self, context: &ToolContext) -> Option<ToolSet> {
        let permitted = || self.tools.keys().filter(|name| context.permits(name));
        self.offers.iter().find(|offer| offer.iter().map(|spec| &spec.name).eq(permitted())).cloned()
    }

    fn new_offer(&mut self, context: &ToolContext) -> ToolSet {
        let permitted = self.tools.iter().filter(|(name, _)| context.permits(name));
        let offer: ToolSet = permitted.map(|(_, registration)| registration.tool.spec().clone()).collect();
        self.offers.truncate(REMEMBERED_OFFERS - 1);
        self.offers.push_front(offer.clone());
        offer
    }
}

#[async_trait]
impl ToolExecutor for ToolRegistry {
    fn offered(&self, context: &ToolContext) -> ToolSet {
        if let Some(offer) = self.read().remembered_offer(context) {
            return offer;
        }
        let mut state = self.write();
        state.remembered_offer(context).unwrap_or_else(|| state.new_offer(context))
    }

    fn mended_arguments(&self, call: &ToolCall) -> Option<String> {
        admission::mended_arguments(self, call)
    }

    async fn admit(&self, call: &ToolCall, context: &ToolContext) -> Admission {
        admission::admit(self, call, context).await
    }

    fn admits_at_once(&self, call: &ToolCall, context: &ToolContext) -> bool {
        self.find(call.name()).is_some_and(|registration| admission::asks_nobody(registration.tool.spec(), context))
    }
}

impl Default for ToolRegistry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ToolRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolRegistry").field("tools", &self.read().tools.keys()).finish_non_exhaustive()
    }
}
