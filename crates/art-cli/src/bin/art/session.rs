//! An agent with its tools and journal, as `run`, `chat` and `resume` use it.

use art_agent::{Agent, AgentBuilder, Run, RunEvent, RunResult, RunSettings, Threads};
use art_core::{Approval, ApprovalRequest, Approver, ProviderConfig, ThreadId, ToolContext, ToolExecutor, async_trait};
use art_host::Host;
use art_runtime::{Config, Recipe, Runtime, Toolbox};
use tokio::sync::oneshot;

use crate::{
    args::{AgentArgs, Global, SessionArgs, tool_names},
    connect::{connect, connect_team},
    default_prompt,
    exit::Failure,
    interrupt::Interrupt,
    terminal::{self, AskPerson, RunView},
};

pub(crate) struct Session {
    pub(crate) agent: Agent,
    /// Whether the agent's own table asks for JSON.
    pub(crate) has_schema: bool,
    /// It has no agents of its own, so a command continues no run but the one that it was asked for.
    pub(crate) host: Host,
    recipe: Recipe,
    toolbox: Toolbox,
}

/// What [`Session::drive`] returns once the run has stopped.
pub(crate) struct RunOutcome {
    pub(crate) result: RunResult,
    /// Whether the answer is on the screen already.
    pub(crate) was_shown: bool,
}

impl Session {
    pub(crate) async fn from_flags(global: &Global, args: &SessionArgs) -> Result<Self, Failure> {
        Self::from_config(global.load_config()?, args).await
    }

    pub(crate) async fn from_config(mut config: Config, args: &SessionArgs) -> Result<Self, Failure> {
        let SessionArgs { connection, generation, agent: flags } = args;
        let name = agent_name(&config, flags).await?;
        let tools = match name.as_ref().and_then(|name| config.agents.get_mut(name)) {
            Some(table) => &mut table.tools,
            None => &mut config.tools,
        };
        if let Some(list) = &flags.tools {
            *tools = Some(tool_names(list));
        }
        let (runtime, model) = match &name {
            Some(name) => connect_team(config, name, connection)?,
            None => connect(config, connection)?,
        };
        let mut recipe = Recipe::new(runtime.config(), name.as_deref(), &model, ".".as_ref())?;
        recipe.approves_all = flags.yes;
        let has_own_prompt = name.is_some() || runtime.config().system.is_some();
        let prompt = (!has_own_prompt).then(|| default_system_prompt(runtime.config(), &model, &recipe, flags));
        let with_flags = |mut settings: RunSettings| {
            if let Some(prompt) = &prompt {
                settings.system_prompt.clone_from(prompt);
            }
            generation.apply(&mut settings);
            flags.apply(&mut settings);
            settings
        };
        Self::open(&runtime, model, with_flags, recipe).await
    }

    /// `model` is used only if the agent has no name. `adjust` changes the picked agent's settings, not its team's.
    pub(crate) async fn open(
        runtime: &Runtime,
        model: ProviderConfig,
        adjust: impl Fn(RunSettings) -> RunSettings,
        recipe: Recipe,
    ) -> Result<Self, Failure> {
        let journal = runtime.store().await?;
        let policy = tool_policy(&recipe);
        let equip = |agent: AgentBuilder, is_picked| {
            let agent = agent.journal(journal.clone()).tool_context(policy.clone());
            if is_picked { agent.settings(&adjust) } else { agent }
        };
        let (agent, toolbox) = recipe.build(runtime, model, equip).await?;
        toolbox.warnings().iter().for_each(|warning| terminal::warn(warning));
        let table = agent.name().and_then(|name| runtime.config().agents.get(name));
        let has_schema = table.is_some_and(|table| table.schema_file.is_some());
        Ok(Self { agent, has_schema, host: Host::builder(journal).build()?, recipe, toolbox })
    }

    /// A new run, which stores what `art resume` needs to build this agent again.
    pub(crate) fn run(&self, message: impl Into<art_core::Message>) -> Result<Run, Failure> {
        Ok(self.agent.run(message).host_data(self.recipe.to_json()?))
    }

    pub(crate) fn compact(&self, thread: &ThreadId) -> Result<Run, Failure> {
        Ok(self.agent.compact(thread).host_data(self.recipe.to_json()?))
    }

    /// Shows the run as it goes. Ctrl-C cancels it.
    pub(crate) async fn drive(&self, run: Run, streams: bool) -> Result<RunOutcome, Failure> {
        let interrupt = Interrupt::listen();
        let mut view = RunView::new(streams);
        let (sender, mut outcome) = oneshot::channel();
        let mut sender = Some(sender);
        // Shown before the run goes on, so that no text comes after the question about a call.
        let show = move |event: &RunEvent| match event {
            RunEvent::Finished(result) => {
                view.catch_up();
                if let Some(sender) = sender.take() {
                    drop(sender.send(RunOutcome { result: (**result).clone(), was_shown: view.has_shown_text() }));
                }
            }
            event => view.show(event.clone()),
        };
        let run = run.cancel_token(interrupt.token.clone()).on_event(show);
        let mut running = std::pin::pin!(async { self.host.launch(run).await?.result().await });
        let stopped = loop {
            tokio::select! {
                stopped = &mut running => break stopped,
                () = terminal::prompt_interrupted() => interrupt.token.cancel(),
            }
        };
        // A run that was refused has a result too.
        outcome.try_recv().or_else(|_| Ok(RunOutcome { result: stopped?, was_shown: false }))
    }

    /// Makes the grant that an "always" at the first prompt about `shown` would have made. The call does not run here.
    pub(crate) async fn allow_always(&self, thread: &ThreadId, shown: &ApprovalRequest) {
        let context = ToolContext::new().with_working_directory(self.recipe.directory()).with_thread_id(thread);
        let approver = AlwaysIfUnchanged { preview: shown.preview.clone() };
        self.toolbox.registry().admit(&shown.call, &context.with_approver(approver)).await;
    }

    pub(crate) async fn close(self) {
        self.toolbox.close().await;
    }
}

fn default_system_prompt(config: &Config, model: &ProviderConfig, recipe: &Recipe, flags: &AgentArgs) -> String {
    let mut prompt = default_prompt::with_date_and_folder(recipe.directory());
    if let Some(examples) = default_prompt::examples(config, model)
        && flags.agent.as_deref() != Some("pes")
    {
        prompt.extend(["\n\n", examples]);
    }
    prompt
}

fn tool_policy(recipe: &Recipe) -> ToolContext {
    let context = ToolContext::new().with_working_directory(recipe.directory());
    #[cfg(unix)]
    let context = match terminal::can_ask() {
        true => context.with_dependency(art_tools::ShellWatcher::new(terminal::live::add_output)),
        false => context,
    };
    match (recipe.approves_all, terminal::can_ask()) {
        (true, _) => context.with_approver(Approval::AllowOnce),
        (false, true) => context.with_approver(AskPerson),
        (false, false) => context.with_approver(Approval::Suspend),
    }
}

/// The named agent that the flags pick, or else the one that had the thread's last run.
async fn agent_name(config: &Config, flags: &AgentArgs) -> Result<Option<String>, Failure> {
    match (flags.agent.as_deref(), &flags.thread) {
        (Some("loop" | "pes"), _) | (None, None) => Ok(None),
        (Some("step"), _) => Err(Failure::usage("a step is a job of the queue; use `art jobs submit` or `art call`")),
        (Some(name), _) => Ok(config.agent(name).map(|_| Some(name.to_owned()))?),
        (None, Some(thread)) => {
            let threads = Threads::new(Runtime::new(config.clone())?.store().await?);
            let summary = threads.get(thread.as_str()).versions().await?.map(|versions| versions.current);
            let is_named = |name: &String| name != Recipe::TOP_LEVEL_AGENT || config.agents.contains_key(name);
            let Some(name) = summary.and_then(|summary| summary.agent).filter(is_named) else { return Ok(None) };
            let explain =
                |why: &str| format!("thread {thread} is with the agent `{name}`, but {why}; --agent picks another");
            config.agent(&name).map_err(|error| error.map_message(explain))?;
            Ok(Some(name))
        }
    }
}

struct AlwaysIfUnchanged {
    preview: Option<String>,
}

#[async_trait]
impl Approver for AlwaysIfUnchanged {
    async fn decide(&self, request: &ApprovalRequest, _: &ToolContext) -> Approval {
        if request.preview == self.preview { Approval::AllowForSession } else { Approval::Suspend }
    }
}
