//! An agent with its tools and journal, as `run`, `chat` and `resume` use it.

use std::path::PathBuf;

use art_agent::{Agent, Run, RunEvent, RunResult, RunSettings};
use art_core::{Approval, ApprovalRequest, Approver, ProviderConfig, ThreadId, ToolContext, ToolExecutor, async_trait};
use art_runtime::{Runtime, Toolbox};
use serde::{Deserialize, Serialize};

use crate::{
    args::{Global, SessionArgs, tool_names},
    connect::connect,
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
}

pub(crate) struct Session {
    pub(crate) agent: Agent,
    invocation: Invocation,
    toolbox: Toolbox,
}

impl Session {
    pub(crate) async fn from_flags(global: &Global, args: &SessionArgs) -> Result<Self, Failure> {
        let SessionArgs { connection, generation, agent: flags } = args;
        let mut config = global.load_config()?;
        config.tools = flags.tools.as_deref().map(tool_names).or(config.tools);
        let (runtime, model) = connect(config, connection)?;
        let mut settings = runtime.settings(&model);
        generation.apply(&mut settings);
        flags.apply(&mut settings);
        let directory =
            std::env::current_dir().map_err(|error| Failure::usage(format!("no working directory: {error}")))?;
        let config = runtime.config();
        let invocation = Invocation {
            config: config.file().map(Into::into),
            directory,
            tools: config.tools.clone(),
            yes: flags.yes,
            fallback: config.fallback.clone(),
            retries: config.retries,
        };
        Self::open(&runtime, model, settings, invocation).await
    }

    pub(crate) async fn open(
        runtime: &Runtime,
        model: ProviderConfig,
        settings: RunSettings,
        invocation: Invocation,
    ) -> Result<Self, Failure> {
        let journal = runtime.journal().await?;
        let toolbox = runtime.toolbox(&invocation.directory).await?;
        toolbox.warnings().iter().for_each(|warning| terminal::warn(warning));
        let context = ToolContext::new().with_working_directory(&invocation.directory);
        let context = match (invocation.yes, terminal::can_ask()) {
            (true, _) => context.with_approver(Approval::AllowOnce),
            (false, true) => context.with_approver(AskPerson),
            (false, false) => context.with_approver(Approval::Suspend),
        };
        let agent = runtime.agent(model).settings(|_| settings).journal(journal).tools(toolbox.registry().clone());
        Ok(Self { agent: agent.tool_context(context).build(), invocation, toolbox })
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
            match events.next().await.expect("the last event is `Finished`") {
                RunEvent::Finished(result) => return Ok((*result, view.has_shown_text())),
                event => view.show(event),
            }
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

struct AlwaysIfUnchanged {
    preview: Option<String>,
}

#[async_trait]
impl Approver for AlwaysIfUnchanged {
    async fn decide(&self, request: &ApprovalRequest, _: &ToolContext) -> Approval {
        if request.preview == self.preview { Approval::AllowForSession } else { Approval::Suspend }
    }
}
