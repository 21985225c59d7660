//! An agent with its tools and journal, as `run`, `chat` and `resume` use it.

use std::{path::PathBuf, sync::Arc};

use art_agent::{Agent, AgentBuilder, Run, RunEvent, RunResult, RunSettings};
use art_core::{
    Approval, ApprovalRequest, Approver, ProviderConfig, ThreadId, ToolContext, ToolExecutor, async_trait,
    journal::Journal,
};
use art_runtime::{Config, Runtime, Toolbox};
use serde::{Deserialize, Serialize};

use crate::{
    args::{AgentArgs, Global, SessionArgs, tool_names},
    connect::{connect, connect_team},
    exit::Failure,
    interrupt::Interrupt,
    terminal::{self, AskPerson, RunView},
};

/// What a run stores of its command line, so that `art resume` can do without one. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Invocation {
    pub(crate) config: Option<PathBuf>,
    pub(crate) directory: PathBuf,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) yes: bool,
    pub(crate) fallback: Vec<ProviderConfig>,
    pub(crate) retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) picked: Option<Picked>,
}

/// The named agent that a command picked, which its tools and fallback are for. Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Picked {
    pub(crate) name: String,
    pub(crate) model: ProviderConfig,
}

impl Invocation {
    fn new(config: &Config, picked: Option<Picked>, yes: bool) -> Result<Self, Failure> {
        let table = picked.as_ref().map(|picked| config.agent(&picked.name)).transpose()?.cloned().unwrap_or_default();
        let directory =
            std::env::current_dir().map_err(|error| Failure::usage(format!("no working directory: {error}")))?;
        Ok(Self {
            config: config.file().map(Into::into),
            directory,
            tools: table.tools.or_else(|| config.tools.clone()),
            yes,
            fallback: table.fallback.unwrap_or_else(|| config.fallback.clone()),
            retries: config.retries,
            picked,
        })
    }

    fn tool_policy(&self) -> ToolContext {
        let context = ToolContext::new().with_working_directory(&self.directory);
        match (self.yes, terminal::can_ask()) {
            (true, _) => context.with_approver(Approval::AllowOnce),
            (false, true) => context.with_approver(AskPerson),
            (false, false) => context.with_approver(Approval::Suspend),
        }
    }
}

pub(crate) struct Session {
    pub(crate) agent: Agent,
    /// Whether the agent's own table asks for JSON.
    pub(crate) has_schema: bool,
    invocation: Invocation,
    toolbox: Toolbox,
}

impl Session {
    pub(crate) async fn from_flags(global: &Global, args: &SessionArgs) -> Result<Self, Failure> {
        let SessionArgs { connection, generation, agent: flags } = args;
        let mut config = global.load_config()?;
        let name = agent_name(&config, flags).await?;
        let tools = match name.as_ref().and_then(|name| config.agents.get_mut(name)) {
            Some(table) => &mut table.tools,
            None => &mut config.tools,
        };
        *tools = flags.tools.as_deref().map(tool_names).or(tools.take());
        let (runtime, model) = match &name {
            Some(name) => connect_team(config, name, connection)?,
            None => connect(config, connection)?,
        };
        let picked = name.map(|name| Picked { name, model: model.clone() });
        let invocation = Invocation::new(runtime.config(), picked, flags.yes)?;
        let with_flags = |mut settings| {
            generation.apply(&mut settings);
            flags.apply(&mut settings);
            settings
        };
        Self::open(&runtime, model, with_flags, invocation).await
    }

    /// `model` is that of an agent without a name, and `adjust` is for whichever agent was picked.
    pub(crate) async fn open(
        runtime: &Runtime,
        model: ProviderConfig,
        adjust: impl Fn(RunSettings) -> RunSettings,
        invocation: Invocation,
    ) -> Result<Self, Failure> {
        let (journal, policy) = (Arc::new(runtime.journal().await?), invocation.tool_policy());
        let equip = |agent: AgentBuilder| agent.journal(journal.clone()).tool_context(policy.clone());
        let (agent, toolbox) = match &invocation.picked {
            Some(Picked { name: picked, .. }) => {
                let finish =
                    |name: &str, agent| if name == picked { equip(agent).settings(&adjust) } else { equip(agent) };
                let (team, toolbox) = runtime.team(Some(picked), &invocation.directory, finish).await?;
                (team.agent(picked)?, toolbox)
            }
            None => {
                let toolbox = runtime.toolbox(&invocation.directory).await?;
                (equip(runtime.agent(model)).settings(adjust).tools(toolbox.registry().clone()).build(), toolbox)
            }
        };
        toolbox.warnings().iter().for_each(|warning| terminal::warn(warning));
        let table = agent.name().and_then(|name| runtime.config().agents.get(name));
        Ok(Self { has_schema: table.is_some_and(|table| table.schema_file.is_some()), agent, invocation, toolbox })
    }

    /// A new run, which stores what `art resume` needs to build this agent again.
    pub(crate) fn run(&self, message: impl Into<art_core::Message>) -> Result<Run, Failure> {
        let stored = serde_json::to_value(&self.invocation)
            .map_err(|error| Failure::usage(format!("the run cannot be stored: {error}")))?;
        Ok(self.agent.run(message).host_data(stored))
    }

    /// Shows the run as it goes. Ctrl-C cancels it. Also says whether the answer is on the screen already.
    pub(crate) async fn drive(&self, run: Run, streams: bool) -> Result<(RunResult, bool), Failure> {
        let mut view = RunView::new(streams);
        let interrupt = Interrupt::listen();
        let mut events = run.cancel_token(interrupt.token.clone()).events();
        loop {
            let event = tokio::select! {
                event = events.next() => event.expect("the last event is `Finished`"),
                () = terminal::prompt_interrupted() => {
                    interrupt.token.cancel();
                    continue;
                }
            };
            if let RunEvent::Finished(result) = event {
                view.catch_up();
                return Ok((*result, view.has_shown_text()));
            }
            view.show(event);
        }
    }

    /// Makes the grant that "always" would have made when `shown` was first asked about. The call does not run here.
    pub(crate) async fn allow_always(&self, thread: &ThreadId, shown: &ApprovalRequest) {
        let context = ToolContext::new().with_working_directory(&self.invocation.directory).with_thread_id(thread);
        let approver = AlwaysIfUnchanged { preview: shown.preview.clone() };
        self.toolbox.registry().admit(&shown.call, &context.with_approver(approver)).await;
    }

    pub(crate) async fn close(self) {
        self.toolbox.close().await;
    }
}

/// The named agent that the flags pick, or else the one that had the thread's last run.
async fn agent_name(config: &Config, flags: &AgentArgs) -> Result<Option<String>, Failure> {
    match (flags.agent.as_deref(), &flags.thread) {
        (Some("loop" | "pes"), _) | (None, None) => Ok(None),
        (Some("step"), _) => Err(Failure::usage("a step is a job of the queue; use `art jobs submit` or `art call`")),
        (Some(name), _) => Ok(config.agent(name).map(|_| Some(name.to_owned()))?),
        (None, Some(thread)) => {
            let summary = Runtime::new(config.clone())?.journal().await?.summary(&thread.as_str().into()).await?;
            let Some(name) = summary.and_then(|summary| summary.agent) else { return Ok(None) };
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
