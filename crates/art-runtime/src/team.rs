//! The configured agents, as a team.

use std::{collections::BTreeMap, path::Path};

use art_agent::{Agent, AgentBuilder, RunSettings, Team};
use art_core::{Result, Schema};

use crate::{AgentSettings, Config, Runtime, Toolbox, invalid, toolbox::builtin_names};

impl Runtime {
    /// The agents of the `[agents.NAME]` tables, and the toolbox that they share, whose tools work in `directory`.
    ///
    /// With a `first` agent, the team has that one and those that it can reach, and only their MCP servers start.
    /// `finish` is given each agent with its name, to add a journal and a tool policy.
    ///
    /// ```no_run
    /// # async fn ask(runtime: art_runtime::Runtime) -> art_core::Result<()> {
    /// let (team, toolbox) = runtime.team(Some("triage"), ".".as_ref(), |_name, agent| agent).await?;
    /// team.agent("triage")?.run("Refund order 7.").await?;
    /// toolbox.close().await;
    /// # Ok(()) }
    /// ```
    pub async fn team(
        &self,
        first: Option<&str>,
        directory: &Path,
        finish: impl Fn(&str, AgentBuilder) -> AgentBuilder,
    ) -> Result<(Team, Toolbox)> {
        let (agents, toolbox) = self.members(first, directory, finish).await?;
        Ok((Team::new(agents.into_iter().map(AgentBuilder::build))?, toolbox))
    }

    pub(crate) async fn members(
        &self,
        first: Option<&str>,
        directory: &Path,
        finish: impl Fn(&str, AgentBuilder) -> AgentBuilder,
    ) -> Result<(Vec<AgentBuilder>, Toolbox)> {
        let config = self.config();
        let members = reachable(config, first)?;
        let mut builders = Vec::new();
        for (name, table) in &members {
            let builder = self.member(name, table);
            builders.push(builder.map_err(|error| error.map_message(|why| format!("[agents.{name}]: {why}")))?);
        }
        let toolbox = Toolbox::open(&needs_of(config, &members, first.is_none()), directory).await?;
        let agents = members.iter().zip(builders).map(|((name, table), builder)| {
            let tools = toolbox.selection(&tools_of(config, table), table.mcp.as_deref());
            finish(name, builder.tools(tools))
        });
        Ok((agents.collect(), toolbox))
    }

    fn member(&self, name: &str, table: &AgentSettings) -> Result<AgentBuilder> {
        let model = table.model.clone().map_or_else(|| self.default_model(), Ok)?;
        for model in table.fallback.iter().flatten().chain([&model]) {
            self.provider(model.provider_name())?;
        }
        let engine = table.fallback.as_ref().map_or_else(|| self.engine(), |models| self.engine_with_fallback(models));
        let settings = own_settings(self.config(), table, self.settings(&model))?;
        let mut agent = Agent::builder(engine, model)
            .name(name)
            .description(&table.description)
            .settings(|_| settings)
            .trace_content(self.traces_content());
        for teammate in &table.delegates {
            agent = agent.delegate(teammate);
        }
        for teammate in &table.handoffs {
            agent = agent.handoff(teammate);
        }
        if let Some(file) = &table.schema_file {
            agent = agent.output(schema(self.config(), file)?);
        }
        Ok(agent)
    }
}

fn reachable<'a>(config: &'a Config, first: Option<&'a str>) -> Result<BTreeMap<&'a str, &'a AgentSettings>> {
    let mut to_visit = match first {
        Some(name) => vec![name],
        None => config.agents.keys().map(String::as_str).collect(),
    };
    let mut members = BTreeMap::new();
    while let Some(name) = to_visit.pop() {
        let table = config.agent(name)?;
        if members.insert(name, table).is_none() {
            to_visit.extend(table.delegates.iter().chain(&table.handoffs).map(String::as_str));
        }
    }
    Ok(members)
}

/// `config` with just the tools and servers that `members` use, and those of the top level if it is served too.
fn needs_of(config: &Config, members: &BTreeMap<&str, &AgentSettings>, with_top_level: bool) -> Config {
    let mut tools: Vec<_> = members.values().flat_map(|table| tools_of(config, table)).collect();
    let mut needs = config.clone();
    if with_top_level {
        tools.extend(builtin_names(config));
    } else {
        let uses = |table: &AgentSettings, server| table.mcp.as_ref().is_none_or(|servers| servers.contains(server));
        for unused in config.mcp.keys().filter(|server| !members.values().any(|table| uses(table, server))) {
            needs.mcp.remove(unused);
        }
    }
    tools.sort();
    tools.dedup();
    needs.tools = Some(tools);
    needs
}

fn tools_of(config: &Config, table: &AgentSettings) -> Vec<String> {
    table.tools.clone().unwrap_or_else(|| builtin_names(config))
}

fn own_settings(config: &Config, table: &AgentSettings, mut settings: RunSettings) -> Result<RunSettings> {
    let from_file = table.system_file.as_deref().map(|file| config.read_prompt(file)).transpose()?;
    settings.agent = table.kind;
    settings.system_prompt = from_file.or_else(|| table.system.clone()).unwrap_or(settings.system_prompt);
    settings.max_iterations = table.max_iterations.or(settings.max_iterations);
    settings.execution.calls_per_step = table.max_iterations;
    settings.budget = table.budget.clone().unwrap_or(settings.budget);
    settings.params.reasoning = table.reasoning.clone().or(settings.params.reasoning);
    settings.params.provider_tools = table.provider_tools.clone().unwrap_or(settings.params.provider_tools);
    settings.parallel_tools = table.parallel_tools.unwrap_or(settings.parallel_tools);
    Ok(settings)
}

fn schema(config: &Config, file: &Path) -> Result<Schema> {
    let name = file.display();
    let json = serde_json::from_str(&config.read_beside(file)?);
    let json = json.map_err(|error| invalid(format!("{name} is not JSON: {error}")))?;
    Schema::compile(json).map_err(|error| error.map_message(|cause| format!("{name} is {cause}")))
}
