//! What a run stores so that another process can build its agent again.

use std::path::{Path, PathBuf};

use art_agent::{Agent, AgentBuilder};
use art_core::{ProviderConfig, Result, journal::RunStart};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Config, Runtime, Toolbox, invalid};

/// How a run's agent was made from a configuration. `art run` stores it as the run's
/// [`host_data`](art_agent::Run::host_data), so that `art resume` needs no flags.
///
/// ```no_run
/// use art_core::journal::RunStart;
/// use art_runtime::{Recipe, Runtime};
///
/// # async fn resume(start: RunStart) -> art_core::Result<()> {
/// let recipe = Recipe::of(&start).expect("`art run` began it");
/// let (config, model) = recipe.restore(&start, None, None)?;
/// let runtime = Runtime::new(config)?;
/// # #[cfg(feature = "sqlite")] {
/// let journal = runtime.store().await?;
/// let (agent, toolbox) = recipe.build(&runtime, model, |agent, _| agent.journal(journal.clone())).await?;
/// agent.resume("ticket-1").await?;
/// toolbox.close().await;
/// # }
/// # Ok(()) }
/// ```
// Its JSON is part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    config: Option<PathBuf>,
    directory: PathBuf,
    tools: Option<Vec<String>>,
    /// Whether every tool call is approved without asking.
    #[serde(rename = "yes")]
    pub approves_all: bool,
    /// Whether a server began the run, whose next release may have other tools.
    #[serde(rename = "served", skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub is_served: bool,
    fallback: Vec<ProviderConfig>,
    retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    picked: Option<Picked>,
}

/// The named agent that the tools and the fallback are for.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Picked {
    name: String,
    model: ProviderConfig,
}

impl Recipe {
    /// The name under which a host has the top level's agent, if the configuration names none.
    #[doc(hidden)]
    pub const TOP_LEVEL_AGENT: &str = "default";

    /// The recipe of the named `agent`, or of the top level's, on `model`. Its tools work in `directory`.
    pub fn new(config: &Config, agent: Option<&str>, model: &ProviderConfig, directory: &Path) -> Result<Self> {
        let table = agent.map(|name| config.agent(name)).transpose()?.cloned().unwrap_or_default();
        Ok(Self {
            config: config.file().map(Into::into),
            directory: std::path::absolute(directory)
                .map_err(|error| invalid(format!("no working directory: {error}")))?,
            tools: table.tools.or_else(|| config.tools.clone()),
            approves_all: false,
            is_served: false,
            fallback: table.fallback.unwrap_or_else(|| config.fallback.clone()),
            retries: config.retries,
            picked: agent.map(|name| Picked { name: name.to_owned(), model: model.clone() }),
        })
    }

    /// The recipe that a run has stored, if it has one.
    pub fn of(start: &RunStart) -> Option<Self> {
        Self::from_json(&start.host)
    }

    /// The recipe in a run's host data, if that is one.
    #[doc(hidden)]
    pub fn from_json(host_data: &Value) -> Option<Self> {
        Self::deserialize(host_data).ok().filter(|recipe| recipe.directory.is_absolute())
    }

    /// Whether a server with `config` in `directory` can continue the run. Its tools must work where they did, and a
    /// command's run must have had the same ones.
    #[doc(hidden)]
    pub fn suits(&self, config: &Config, directory: &Path) -> bool {
        let Some(table) = self.picked.as_ref().and_then(|picked| config.agents.get(&picked.name)) else { return false };
        self.directory == directory
            && (self.is_served || self.tools.as_ref() == table.tools.as_ref().or(config.tools.as_ref()))
    }

    /// Its stored form. Fails if a path is not Unicode.
    pub fn to_json(&self) -> Result<Value> {
        serde_json::to_value(self).map_err(|error| invalid(format!("the run cannot be stored: {error}")))
    }

    /// Where the agent's tools work.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The configuration that the run began with, and the run's model.
    ///
    /// The file is read again: the stored one, or `file`. A stored address has lost its password and query; `base_url`
    /// gives them, unless the provider's own address has them.
    pub fn restore(
        &self,
        start: &RunStart,
        file: Option<&Path>,
        base_url: Option<&str>,
    ) -> Result<(Config, ProviderConfig)> {
        let mut config = Config::load(file.or(self.config.as_deref()))?;
        config.retries = self.retries;
        if let Some(url) = base_url {
            config.trust_base_url(start.model.provider_name(), url);
        }
        let registered = Runtime::new(config.clone())?;
        match &self.picked {
            Some(picked) => {
                if picked.name == Self::TOP_LEVEL_AGENT {
                    config.agents.entry(picked.name.clone()).or_default();
                }
                let leading = with_whole_address(&registered, picked.model.clone(), base_url);
                let mut table = config.agent(&picked.name)?.clone();
                table.model = Some(leading.clone());
                table.tools.clone_from(&self.tools);
                table.fallback = Some(self.fallback.clone());
                config.agents.insert(picked.name.clone(), table);
                config.share_address(&leading);
            }
            None => {
                config.tools.clone_from(&self.tools);
                config.fallback.clone_from(&self.fallback);
            }
        }
        Ok((config, with_whole_address(&registered, start.model.clone(), base_url)))
    }

    /// The agent and its tools. `model` is for an agent without a name.
    ///
    /// `finish` adds a journal and a tool policy. It is given the agent with `true`, and each teammate with `false`.
    pub async fn build(
        &self,
        runtime: &Runtime,
        model: ProviderConfig,
        finish: impl Fn(AgentBuilder, bool) -> AgentBuilder,
    ) -> Result<(Agent, Toolbox)> {
        let Some(Picked { name: picked, .. }) = &self.picked else {
            let toolbox = runtime.toolbox(&self.directory).await?;
            let agent = runtime.agent(model).tools(toolbox.registry().clone());
            return Ok((finish(agent, true).build(), toolbox));
        };
        let finish_member = |name: &str, agent| finish(agent, name == picked);
        let (team, toolbox) = runtime.team(Some(picked), &self.directory, finish_member).await?;
        Ok((team.agent(picked)?, toolbox))
    }
}

fn with_whole_address(runtime: &Runtime, stored: ProviderConfig, given: Option<&str>) -> ProviderConfig {
    let registered = runtime.provider(stored.provider_name()).ok().map(|provider| &provider.options);
    let registered = registered.filter(|options| options.has_address_of(stored.options()));
    match given.or(registered.and_then(|options| options.base_url.as_deref())) {
        Some(url) => stored.clone().with_options(stored.options().clone().with_base_url(url)),
        None => stored,
    }
}

impl Config {
    /// Has every configured model of `leading`'s provider called where that one is, and all with its idle timeout.
    #[doc(hidden)]
    pub fn share_address(&mut self, leading: &ProviderConfig) {
        let tables = self.agents.values_mut();
        let of_agents = tables.flat_map(|table| table.model.iter_mut().chain(table.fallback.iter_mut().flatten()));
        for model in self.model.iter_mut().chain(&mut self.fallback).chain(of_agents) {
            let mut options = model.options().clone();
            options.idle_timeout = leading.options().idle_timeout;
            if model.provider_name() == leading.provider_name() {
                options.base_url.clone_from(&leading.options().base_url);
            }
            *model = model.clone().with_options(options);
        }
    }
}
