//! A host's settings.

use std::{fmt, sync::Arc, time::Duration};

use art_agent::{AgentBuilder, Run, Team, Threads};
use art_core::{Error, ErrorKind, Result, journal::Journal};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::{
    Host, changes,
    shared::{Settings, Shared},
    sweep,
};

/// Sets up a [`Host`].
#[must_use]
pub struct HostBuilder {
    journal: Arc<dyn Journal>,
    agents: Vec<AgentBuilder>,
    settings: Settings,
}

impl HostBuilder {
    /// The default of [`max_runs`](Self::max_runs).
    #[doc(hidden)]
    pub const DEFAULT_MAX_RUNS: usize = 1024;

    pub(crate) fn new(journal: Arc<dyn Journal>) -> Self {
        let settings = Settings {
            max_runs: Self::DEFAULT_MAX_RUNS,
            max_attempts: 5,
            max_inbox: 100,
            sweep_interval: Duration::from_secs(1),
            data_for: Box::new(|_| Value::Null),
            adopt: None,
        };
        Self { journal, agents: Vec::new(), settings }
    }

    /// Adds an agent or a workflow, which needs a name. It gets the host's journal, and the others as its teammates.
    ///
    /// Unless its tool policy has an approver, a call that needs approval suspends its run.
    pub fn agent(mut self, agent: AgentBuilder) -> Self {
        self.agents.push(agent);
        self
    }

    /// How many runs go on at once; 1,024 by default. A suspended run does not count, and further ones wait in the
    /// journal.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.settings.max_runs = runs;
        self
    }

    /// How many processes may die with a run that gets nothing done in between, before it fails; 5 by default.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.settings.max_attempts = attempts;
        self
    }

    /// How many messages may wait for one thread; 100 by default.
    pub fn max_inbox(mut self, messages: usize) -> Self {
        self.settings.max_inbox = messages;
        self
    }

    /// How often it looks for interrupted runs, timers and other processes' requests; every second by default.
    pub fn sweep_interval(mut self, interval: Duration) -> Self {
        self.settings.sweep_interval = interval;
        self
    }

    /// Gives each run that it starts this [`host_data`](Run::host_data), by the name of the agent. Hosts whose agents
    /// have the same names and differ otherwise can so tell their runs apart.
    pub fn host_data(mut self, data_for: impl Fn(&str) -> Value + Send + Sync + 'static) -> Self {
        self.settings.data_for = Box::new(data_for);
        self
    }

    /// Says which runs with host data it may take up, and how: `adopt` gets the data and the run, and gives `None` for
    /// one that is not this host's. By default it takes those with its own data, and leaves the others to whoever
    /// began them, such as a queue's job, which may have given them other tools.
    pub fn adopt(mut self, adopt: impl Fn(&Value, Run) -> Option<Run> + Send + Sync + 'static) -> Self {
        self.settings.adopt = Some(Box::new(adopt));
        self
    }

    /// The host. If it has agents, it begins at once to continue their runs, for which it needs a tokio runtime.
    pub fn build(self) -> Result<Host> {
        let Self { journal, agents, settings } = self;
        let rules = [
            ((1..=Semaphore::MAX_PERMITS).contains(&settings.max_runs), "`max_runs` must be at least 1"),
            (settings.max_attempts > 0, "`max_attempts` must be at least 1"),
            (!settings.sweep_interval.is_zero(), "`sweep_interval` cannot be 0"),
            (agents.is_empty() || tokio::runtime::Handle::try_current().is_ok(), "agents need a tokio runtime"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(Error::new(ErrorKind::InvalidConfig, format!("a host's {rule}")));
        }
        let team = Team::new(agents.into_iter().map(|agent| agent.journal(journal.clone()).build()))?;
        let changes = if team.names().next().is_some() { journal.changes() } else { None };
        let shared = Arc::new(Shared::new(Threads::new(journal), team, settings, changes.is_some()));
        if let Some(changes) = changes {
            tokio::spawn(changes::follow(changes, Arc::downgrade(&shared), shared.closed.clone()));
        }
        if shared.has_agents() {
            tokio::spawn(sweep::keep_sweeping(Arc::downgrade(&shared)));
        }
        Ok(Host(shared))
    }
}

impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder").field("agents", &self.agents).finish_non_exhaustive()
    }
}
