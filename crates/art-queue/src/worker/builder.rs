//! A worker's settings.

use std::{fmt, sync::Arc, time::Duration};

use art_agent::{AgentBuilder, Credentials, RunSettings, Team};
use art_core::{
    AdapterOptions, Approval, Error, ErrorKind, ProviderConfig, ReasoningEngine, Result, ThreadId, ToolContext,
    ToolExecutor, async_trait, journal::Journal,
};

use super::{Counters, Health, Notifier, Shared, Worker, models::Models};
use crate::Client;

const MOST_CONCURRENCY: usize = 10_000;
const YEAR: Duration = Duration::from_secs(365 * 86_400);

pub(super) struct Settings {
    pub(super) queue: Client,
    pub(super) engine: Arc<dyn ReasoningEngine>,
    pub(super) models: Models,
    pub(super) journal: Option<Arc<dyn Journal>>,
    pub(super) tools: Option<Arc<dyn ToolExecutor>>,
    /// There is one if there is a journal.
    pub(super) team: Option<Team>,
    pub(super) credentials: Option<SharedCredentials>,
    pub(super) tool_policy: ToolContext,
    pub(super) run: Box<dyn Fn(&ProviderConfig) -> RunSettings + Send + Sync>,
    pub(super) traces_content: bool,
    pub(super) id: String,
    pub(super) concurrency: usize,
    pub(super) lease: Duration,
    pub(super) max_attempts: u32,
    pub(super) max_job_bytes: usize,
    pub(super) result_ttl: Duration,
    pub(super) step_timeout: Duration,
    pub(super) drain_timeout: Duration,
}

/// The worker builds an agent for each job, and all of them ask this one.
#[derive(Clone)]
pub(super) struct SharedCredentials(Arc<dyn Credentials>);

#[async_trait]
impl Credentials for SharedCredentials {
    async fn resolve(&self, name: &str, model: &ProviderConfig) -> Result<AdapterOptions> {
        self.0.resolve(name, model).await
    }
}

/// Sets up a [`Worker`].
#[must_use]
pub struct WorkerBuilder {
    settings: Settings,
    agents: Vec<AgentBuilder>,
    callback_hosts: Option<Vec<String>>,
    savant_hub: Option<String>,
}

impl WorkerBuilder {
    pub(super) fn new(queue: Client, engine: Arc<dyn ReasoningEngine>) -> Self {
        let settings = Settings {
            queue,
            engine,
            models: Models::default(),
            journal: None,
            tools: None,
            team: None,
            credentials: None,
            tool_policy: ToolContext::new(),
            run: Box::new(|_| RunSettings::default()),
            traces_content: false,
            id: format!("{}:{}", host_name(), std::process::id()),
            concurrency: 16,
            lease: Duration::from_secs(15),
            max_attempts: 5,
            max_job_bytes: 4 << 20,
            result_ttl: Duration::from_secs(300),
            step_timeout: Duration::from_secs(600),
            drain_timeout: Duration::from_secs(30),
        };
        Self { settings, agents: Vec::new(), callback_hosts: None, savant_hub: None }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Says that the engine has this provider, and how many calls it takes at once. The worker leaves further jobs
    /// for it in the queue. A step that names a provider which is not declared here goes to `ollama`, as in Savant,
    /// and a whole run that does so fails.
    pub fn provider(self, name: &str, max_parallel: usize) -> Self {
        self.set(|settings| settings.models.add(name, max_parallel))
    }

    /// The model of a job that names none; Savant's `ollama:phi3.5:latest` by default.
    pub fn default_model(self, model: ProviderConfig) -> Self {
        self.set(|settings| settings.models.default = model)
    }

    /// Has it take whole runs too. All workers of a queue must share `journal`, so that any can continue any run.
    pub fn journal(self, journal: impl Journal + 'static) -> Self {
        self.set(|settings| settings.journal = Some(Arc::new(journal)))
    }

    /// The tools of whole runs, and the policy for them. A job can narrow the choice and never widen it.
    ///
    /// Unless `policy` has an approver, a call that needs approval suspends its run.
    pub fn tools(self, tools: impl ToolExecutor + 'static, policy: ToolContext) -> Self {
        let tools: Arc<dyn ToolExecutor> = Arc::new(tools);
        let policy = if policy.approver().is_some() { policy } else { policy.with_approver(Approval::Suspend) };
        self.set(|settings| {
            settings.tools = Some(tools);
            settings.tool_policy = policy;
        })
    }

    /// Adds an agent or a workflow that a job can pick by its name. It gets the worker's [`journal`](Self::journal),
    /// and the others as its teammates.
    ///
    /// It keeps its own engine, settings, credentials, tools and tool policy. Unless that policy has an approver, a
    /// call that needs approval suspends its run.
    pub fn agent(mut self, agent: AgentBuilder) -> Self {
        self.agents.push(agent);
        self
    }

    /// Resolves the credential that a job names, if its agent has no name.
    pub fn credentials(self, credentials: impl Credentials + 'static) -> Self {
        self.set(|settings| settings.credentials = Some(SharedCredentials(Arc::new(credentials))))
    }

    /// How a whole run on a given model works. A job can choose the agent, add instructions and lower `max_iterations`.
    pub fn run_settings(self, of_model: impl Fn(&ProviderConfig) -> RunSettings + Send + Sync + 'static) -> Self {
        self.set(|settings| settings.run = Box::new(of_model))
    }

    /// Puts the prompts, replies and tool calls of whole runs on tracing spans. Off by default.
    pub fn trace_content(self, on: bool) -> Self {
        self.set(|settings| settings.traces_content = on)
    }

    /// Sets its name; `HOSTNAME:PID` by default.
    pub fn id(self, id: impl Into<String>) -> Self {
        self.set(|settings| settings.id = id.into())
    }

    /// How many steps it does at once, and besides them how many whole runs; 16 by default.
    pub fn concurrency(self, jobs: usize) -> Self {
        self.set(|settings| settings.concurrency = jobs)
    }

    /// How long it keeps its jobs after falling silent; 15 seconds by default.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease)
    }

    /// How many workers may die with a job before it fails; 5 by default.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.set(|settings| settings.max_attempts = attempts)
    }

    /// The size past which a job fails unread; 4 MiB by default.
    pub fn max_job_bytes(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_job_bytes = bytes)
    }

    /// How long a result stays in Redis; 300 seconds by default.
    pub fn result_ttl(self, ttl: Duration) -> Self {
        self.set(|settings| settings.result_ttl = ttl)
    }

    /// How long a step's model call may take, retries included; 600 seconds by default.
    pub fn step_timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.step_timeout = timeout)
    }

    /// How long the jobs in hand may go on once it is told to stop; 30 seconds by default.
    pub fn drain_timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.drain_timeout = timeout)
    }

    /// The only hosts that a job may have called back: `HOST`, `HOST:PORT` or `*.DOMAIN`. By default, any.
    pub fn callback_hosts(self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { callback_hosts: Some(hosts.into_iter().map(Into::into).collect()), ..self }
    }

    /// The URL of Savant's hub, whose Blackboard gets the answers of the jobs that ask for it. By default, none does.
    pub fn savant_hub(self, url: impl Into<String>) -> Self {
        Self { savant_hub: Some(url.into()), ..self }
    }

    /// Checks the settings. Nothing is connected yet.
    pub fn build(self) -> Result<Worker> {
        let mut settings = self.settings;
        let second_to_year = |time: Duration| (Duration::from_secs(1)..=YEAR).contains(&time);
        let rules = [
            ((1..=MOST_CONCURRENCY).contains(&settings.concurrency), "concurrency must be from 1 to 10,000"),
            (second_to_year(settings.lease), "lease must be from a second to a year"),
            (second_to_year(settings.result_ttl), "result lifetime must be from a second to a year"),
            (!settings.step_timeout.is_zero(), "step timeout cannot be 0"),
            (settings.max_attempts > 0, "attempts cannot be 0"),
            (settings.max_job_bytes > 0, "largest job size cannot be 0"),
            (self.agents.is_empty() || settings.journal.is_some(), "agents need a `journal`"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(Error::new(ErrorKind::InvalidConfig, format!("a worker's {rule}")));
        }
        if let Some(journal) = &settings.journal {
            settings.team = Some(team_of(self.agents, journal)?);
        }
        let notifier = Notifier::new(self.callback_hosts, self.savant_hub.as_deref())?;
        Ok(Worker(Arc::new(Shared { settings, notifier, counters: Counters::default(), health: Health::default() })))
    }
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder").field("id", &self.settings.id).finish_non_exhaustive()
    }
}

fn team_of(agents: Vec<AgentBuilder>, journal: &Arc<dyn Journal>) -> Result<Team> {
    let team = Team::new(agents.into_iter().map(|agent| agent.journal(journal.clone()).build()))?;
    if let Some(name) = team.names().find(|name| ["loop", "pes", "step"].contains(name)) {
        let message = format!("a worker's agent cannot be named `{name}`, which has its own meaning in a job");
        return Err(Error::new(ErrorKind::InvalidConfig, message));
    }
    Ok(team)
}

fn host_name() -> String {
    #[cfg(unix)]
    let name = Some(rustix::system::uname().nodename().to_string_lossy().into_owned());
    #[cfg(not(unix))]
    let name = std::env::var("COMPUTERNAME").ok();
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| ThreadId::generate().to_string())
}
