//! An agent: a model, tools, settings and a place for its threads.

use std::{fmt, sync::Arc};

use art_core::{
    Message, ProviderConfig, ReasoningEngine, ThreadId, ToolContext, ToolExecutor,
    journal::{Journal, MemoryJournal},
};

use crate::{Run, RunSettings, StateSaving, Threads, guidance::Templates, request::Opening};

/// Runs conversations. Cheap to clone; any number of runs can go on at once, on different threads.
#[derive(Clone)]
pub struct Agent(pub(crate) Arc<Parts>);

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
        })
    }

    /// Prepares a run. Await it for the result, or read its [`events`](Run::events).
    pub fn run(&self, message: impl Into<Message>) -> Run {
        Run::new(self.clone(), Opening::Message(message.into()))
    }

    /// Prepares to continue a thread's last run, with the model and settings that it began with.
    ///
    /// That run may be interrupted, suspended, cancelled or failed. One that ended otherwise gives its result again.
    pub fn resume(&self, thread: impl Into<ThreadId>) -> Run {
        Run::new(self.clone(), Opening::Resume(thread.into()))
    }

    /// The agent's stored threads, and subscriptions to what happens in them.
    pub fn threads(&self) -> &Threads {
        &self.0.threads
    }
}

/// Sets up an [`Agent`].
#[must_use]
pub struct AgentBuilder(Parts);

impl AgentBuilder {
    /// Gives it tools, such as a `ToolRegistry` of art-tools.
    pub fn tools(mut self, tools: impl ToolExecutor + 'static) -> Self {
        self.0.tools = Some(Arc::new(tools));
        self
    }

    /// Sets the policy for tool calls. By default a call that needs approval is refused, since nobody can give it.
    pub fn tool_context(mut self, context: ToolContext) -> Self {
        self.0.tool_context = context;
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
        (self.0.threads, self.0.has_own_journal) = (Threads::new(journal), true);
        self
    }

    /// Registers a system prompt with `{{variable}}` slots, for [`Guidance::template`](art_core::journal::Guidance).
    pub fn template(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.0.templates.insert(name.into(), text.into());
        self
    }

    /// Sets whether edits to a thread's state are saved when a run stops.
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
        Agent(Arc::new(self.0))
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("model", &self.0.model)
            .field("settings", &self.0.settings)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("model", &self.0.model).finish_non_exhaustive()
    }
}
