//! An agent: a model, tools, settings and a place for its threads.

use std::{fmt, sync::Arc};

use art_core::{
    Error, ErrorKind, Message, ProviderConfig, ReasoningEngine, Result, Schema, ThreadId, ToolContext, ToolExecutor,
    ToolSpec,
    journal::{Journal, MemoryJournal},
};
use futures_util::future::BoxFuture;

use crate::{
    AgentKind, Credentials, Hook, Run, RunSettings, StateSaving, Team, Threads,
    driver::{RememberedModels, Templates},
    hook::Hooks,
    request::Purpose,
    workflow::WorkflowFunction,
};

/// Runs conversations. Cheap to clone; any number of runs can go on at once, on different threads.
#[derive(Clone)]
pub struct Agent {
    pub(crate) parts: Arc<Parts>,
    pub(crate) team: Option<Team>,
}

type SystemPromptFunction = dyn Fn(ToolContext) -> BoxFuture<'static, Result<String>> + Send + Sync;

pub(crate) struct Parts {
    pub(crate) engine: Arc<dyn ReasoningEngine>,
    pub(crate) model: ProviderConfig,
    pub(crate) tools: Option<Arc<dyn ToolExecutor>>,
    pub(crate) tool_context: ToolContext,
    pub(crate) settings: RunSettings,
    pub(crate) templates: Templates,
    pub(crate) threads: Threads,
    pub(crate) has_own_journal: bool,
    pub(crate) state_saving: StateSaving,
    pub(crate) traces_content: bool,
    pub(crate) name: Option<String>,
    pub(crate) description: String,
    pub(crate) delegates: Vec<String>,
    pub(crate) handoffs: Vec<String>,
    pub(crate) caller_tools: Vec<ToolSpec>,
    pub(crate) output: Option<Schema>,
    pub(crate) system_prompt_from: Option<Box<SystemPromptFunction>>,
    pub(crate) hooks: Hooks,
    pub(crate) credentials: Option<Arc<dyn Credentials>>,
    pub(crate) remembered_models: RememberedModels,
    /// What a workflow runs.
    pub(crate) function: Option<Arc<WorkflowFunction>>,
}

impl Parts {
    pub(crate) fn kind(&self) -> AgentKind {
        if self.function.is_some() { AgentKind::Workflow } else { self.settings.agent }
    }
}

impl Agent {
    /// A loop agent without tools that calls `model` through `engine`.
    pub fn builder(engine: impl ReasoningEngine + 'static, model: ProviderConfig) -> AgentBuilder {
        AgentBuilder(Parts {
            engine: Arc::new(engine),
            model,
            tools: None,
            tool_context: ToolContext::new(),
            settings: RunSettings::default(),
            templates: Templates::new(),
            threads: Threads::new(MemoryJournal::new()),
            has_own_journal: false,
            state_saving: StateSaving::default(),
            traces_content: false,
            name: None,
            description: String::new(),
            delegates: Vec::new(),
            handoffs: Vec::new(),
            caller_tools: Vec::new(),
            output: None,
            system_prompt_from: None,
            hooks: Hooks::default(),
            credentials: None,
            remembered_models: RememberedModels::default(),
            function: None,
        })
    }

    /// Prepares a run. Await it for the result, or read its [`events`](Run::events).
    pub fn run(&self, message: impl Into<Message>) -> Run {
        Run::new(self.clone(), Purpose::Answer(message.into()))
    }

    /// Prepares to continue a thread's last run, with the model and settings that it began with.
    ///
    /// That run may be interrupted, suspended, cancelled or failed. One that ended otherwise gives its result again.
    pub fn resume(&self, thread: impl Into<ThreadId>) -> Run {
        Run::new(self.clone(), Purpose::Resume(thread.into()))
    }

    /// Prepares a run that replaces the thread's history with a summary, which is its answer. The journal keeps the
    /// originals.
    ///
    /// If there is nothing new to summarise, or no summary can be made, the run is partial and the history stays.
    pub fn compact(&self, thread: impl Into<ThreadId>) -> Run {
        Run::new(self.clone(), Purpose::Compact(thread.into()))
    }

    /// The agent's stored threads, and subscriptions to what happens in them.
    pub fn threads(&self) -> &Threads {
        &self.parts.threads
    }

    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.parts.name.as_deref()
    }

    /// What it is good for, if it was given a description.
    pub fn description(&self) -> &str {
        &self.parts.description
    }

    /// Which kind of agent it is.
    pub fn kind(&self) -> AgentKind {
        self.parts.kind()
    }

    /// The model of a run that is given no other.
    pub fn model(&self) -> &ProviderConfig {
        &self.parts.model
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.parts, &other.parts)
    }

    pub(crate) fn teammate(&self, name: &str) -> Result<Self> {
        match &self.team {
            Some(team) => team.agent(name),
            None => {
                let advice =
                    format!("the agent needs its teammate `{name}`; put both in a `Team`, and take it from there");
                Err(Error::new(ErrorKind::InvalidConfig, advice))
            }
        }
    }
}

/// Sets up an [`Agent`].
#[must_use]
pub struct AgentBuilder(pub(crate) Parts);

impl AgentBuilder {
    /// Names it, for its [`Team`] and in its runs. Only an agent of this name can continue one of those.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = Some(name.into());
        self
    }

    /// Says what it is good for, to the models of its teammates.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.0.description = description.into();
        self
    }

    /// Offers the tool `name`, which gives a task to the teammate of that name and returns its answer.
    ///
    /// The teammate works as a child, on a thread of its own. Delegates that one reply calls run side by side.
    pub fn delegate(mut self, name: impl Into<String>) -> Self {
        self.0.delegates.push(name.into());
        self
    }

    /// Offers the tool `transfer_to_NAME`. The teammate of that name then answers on the same thread, and also gets
    /// the thread's later messages.
    pub fn handoff(mut self, name: impl Into<String>) -> Self {
        self.0.handoffs.push(name.into());
        self
    }

    /// Offers a tool that the caller runs. A call of it suspends the run until a
    /// [`Decision::answer`](crate::Decision::answer) brings the result.
    pub fn caller_tool(mut self, spec: ToolSpec) -> Self {
        self.0.caller_tools.push(spec);
        self
    }

    /// Gives it tools, such as a `ToolRegistry` of art-tools.
    pub fn tools(mut self, tools: impl ToolExecutor + 'static) -> Self {
        self.0.tools = Some(Arc::new(tools));
        self
    }

    /// Sets the policy for tool calls. By default a call that needs approval is refused, since nobody can give it.
    pub fn tool_context(mut self, context: ToolContext) -> Self {
        self.0.tool_context = context.or_dependencies_of(&self.0.tool_context);
        self
    }

    /// Gives tools, hooks and children something that lives in this process, such as a database pool. They get it by
    /// its type, from [`ToolContext::dependency`].
    pub fn dependency<T: Send + Sync + 'static>(mut self, dependency: T) -> Self {
        self.0.tool_context = self.0.tool_context.with_dependency(dependency);
        self
    }

    /// Adds to the system prompt what `compute` makes of a run's user, context and dependencies. It is called when the
    /// agent begins a run or takes one over, and the run stores the text.
    pub fn system_prompt_from<F>(mut self, compute: impl Fn(ToolContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.0.system_prompt_from = Some(Box::new(move |context| Box::pin(compute(context))));
        self
    }

    /// Asks every run for an answer that is JSON of this shape, unless it has an [`output`](Run::output) of its own.
    pub fn output(mut self, schema: Schema) -> Self {
        self.0.output = Some(schema);
        self
    }

    /// Adds a hook. It also holds for an agent that this one hands off to, but not for a delegate.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.0.hooks.add(Arc::new(hook));
        self
    }

    /// Sets what resolves the name that a run gives as its [`credential`](Run::credential).
    pub fn credentials(mut self, credentials: impl Credentials + 'static) -> Self {
        self.0.credentials = Some(Arc::new(credentials));
        self
    }

    /// Changes which agent it is and how it works, as in `settings(|it| it.with_system_prompt("Be brief."))`.
    pub fn settings(mut self, change: impl FnOnce(RunSettings) -> RunSettings) -> Self {
        self.0.settings = change(self.0.settings);
        self
    }

    /// Stores its threads in `journal`.
    ///
    /// Without one, named threads are kept in memory, and a run without a thread is forgotten unless it is suspended.
    pub fn journal(mut self, journal: impl Journal + 'static) -> Self {
        self.0.threads = Threads::new(journal);
        self.0.has_own_journal = true;
        self
    }

    /// Registers a system prompt with `{{variable}}` slots, for [`Guidance::template`](art_core::journal::Guidance).
    pub fn template(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.0.templates.insert(name.into(), text.into());
        self
    }

    /// Sets whether edits to a thread's state are saved.
    pub fn state_saving(mut self, saving: StateSaving) -> Self {
        self.0.state_saving = saving;
        self
    }

    /// Puts prompts, replies, tool arguments and tool outputs on tracing spans. Off by default.
    pub fn trace_content(mut self, on: bool) -> Self {
        self.0.traces_content = on;
        self
    }

    /// The agent.
    pub fn build(self) -> Agent {
        Agent { parts: Arc::new(self.0), team: None }
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("name", &self.parts.name)
            .field("model", &self.parts.model)
            .field("settings", &self.parts.settings)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("model", &self.0.model).finish_non_exhaustive()
    }
}
