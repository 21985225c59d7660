//! The configured agents, in a host.

use std::path::Path;

use art_agent::AgentBuilder;
use art_core::{Result, journal::Journal};
use art_host::{Host, HostBuilder};

use crate::{Recipe, Runtime, RuntimeBuilder, Toolbox};

impl RuntimeBuilder {
    /// Builds the runtime, and sets up a host with its named agents, or with the top level's as `default`. Their
    /// tools work in `directory`, and `finish` is given each agent with its name.
    ///
    /// A provider that is not local and has no cap of its own takes as many calls at once as the host has runs.
    pub async fn host(
        mut self,
        journal: impl Journal + 'static,
        directory: &Path,
        finish: impl Fn(&str, AgentBuilder) -> AgentBuilder,
    ) -> Result<(HostBuilder, Runtime, Toolbox)> {
        if self.config.agents.is_empty() {
            self.config.agents.entry(Recipe::TOP_LEVEL_AGENT.into()).or_default();
        }
        self.max_parallel.get_or_insert(HostBuilder::DEFAULT_MAX_RUNS);
        let runtime = self.build()?;
        let (agents, toolbox) = runtime.members(None, directory, finish).await?;
        let mut host = Host::builder(journal);
        for agent in agents {
            host = host.agent(agent);
        }
        Ok((host, runtime, toolbox))
    }
}
