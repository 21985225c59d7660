//! The `[agents.NAME]` tables.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use art_agent::{AgentKind, Budget};
use art_core::{Effort, ProviderConfig, ProviderTool, Reasoning, Result};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::Config;
use crate::{catalog::nearest, invalid};

/// What `--agent` and a job's `agent` mean by themselves.
const RESERVED_NAMES: [&str; 3] = ["loop", "pes", "step"];
/// Providers take tool names of 64 characters, and a handoff's begins with `transfer_to_`.
const LONGEST_NAME: usize = 52;
const YEAR_SECS: f64 = 365.0 * 86_400.0;

/// An `[agents.NAME]` table. What it leaves unset comes from the top level of the [`Config`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSettings {
    /// What it is good for, which the models of its teammates read.
    pub description: String,
    /// Whether it is a loop agent, which is the default, or a PES agent.
    #[serde(deserialize_with = "kind")]
    pub kind: AgentKind,
    /// Its model.
    #[serde(deserialize_with = "super::model")]
    pub model: Option<ProviderConfig>,
    /// The models to try, in order, when the one before fails.
    #[serde(deserialize_with = "some_models")]
    pub fallback: Option<Vec<ProviderConfig>>,
    /// Its system prompt.
    pub system: Option<String>,
    /// A file that holds its system prompt, relative to the configuration file.
    pub system_file: Option<PathBuf>,
    /// A file with the JSON Schema of its answers, relative to the configuration file.
    pub schema_file: Option<PathBuf>,
    /// The agents that it can give a task to.
    pub delegates: Vec<String>,
    /// The agents that it can hand the conversation to.
    pub handoffs: Vec<String>,
    /// Its built-in tools.
    pub tools: Option<Vec<String>>,
    /// The tools that its provider may run itself.
    pub provider_tools: Option<Vec<ProviderTool>>,
    /// The MCP servers whose tools it has. Unset, all.
    pub mcp: Option<Vec<String>>,
    /// The model turns that a run may use, or each step of a PES run.
    pub max_iterations: Option<u32>,
    /// Caps on a run and its children: `tokens`, `tool_calls`, `secs` and `usd`.
    #[serde(deserialize_with = "budget")]
    pub budget: Option<Budget>,
    /// How much its model may think.
    #[serde(deserialize_with = "reasoning")]
    pub reasoning: Option<Reasoning>,
    /// Whether neighbouring read-only calls of one turn run at the same time.
    pub parallel_tools: Option<bool>,
}

impl Config {
    /// The table `[agents.NAME]`. The error suggests the nearest name.
    pub fn agent(&self, name: &str) -> Result<&AgentSettings> {
        named("agents", &self.agents, name)
    }

    pub(crate) fn check_agents(&self) -> Result<()> {
        for (name, agent) in &self.agents {
            check_name(name)?;
            self.check_agent(agent).map_err(|error| error.map_message(|why| format!("[agents.{name}]: {why}")))?;
        }
        Ok(())
    }

    fn check_agent(&self, agent: &AgentSettings) -> Result<()> {
        if agent.system.is_some() && agent.system_file.is_some() {
            return Err(invalid("give either `system` or `system_file`"));
        }
        for teammates in [&agent.delegates, &agent.handoffs] {
            for (index, teammate) in teammates.iter().enumerate() {
                self.agent(teammate)?;
                if teammates[..index].contains(teammate) {
                    return Err(invalid(format!("`{teammate}` is listed twice")));
                }
            }
        }
        agent.mcp.iter().flatten().try_for_each(|server| named("mcp", &self.mcp, server).map(drop))
    }
}

fn named<'a, T>(section: &str, tables: &'a BTreeMap<String, T>, name: &str) -> Result<&'a T> {
    tables.get(name).ok_or_else(|| {
        let nearest = nearest(name, tables.keys().map(String::as_str));
        let advice = nearest.map(|known| format!("; the nearest one is `{known}`")).unwrap_or_default();
        invalid(format!("the configuration has no table [{section}.{name}]{advice}"))
    })
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    let fault = if RESERVED_NAMES.contains(&name) {
        "`loop`, `pes` and `step` name kinds of run".to_owned()
    } else if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
        format!("a name becomes a tool's, so it has 1 to {LONGEST_NAME} ASCII letters, digits, `_` or `-`")
    } else {
        return Ok(());
    };
    Err(invalid(format!("`{name}` cannot name an agent: {fault}")))
}

fn kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AgentKind, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "loop" => Ok(AgentKind::Loop),
        "pes" => Ok(AgentKind::Pes),
        other => Err(D::Error::custom(format!("an agent's `kind` is `loop` or `pes`, not `{other}`"))),
    }
}

fn some_models<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<ProviderConfig>>, D::Error> {
    super::models(deserializer).map(Some)
}

pub(super) fn budget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Budget>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "a table with `tokens`, `tool_calls`, `secs` or `usd`")]
    struct Caps {
        tokens: Option<u64>,
        tool_calls: Option<u64>,
        secs: Option<f64>,
        usd: Option<f64>,
    }
    let caps = Caps::deserialize(deserializer)?;
    if caps.secs.is_some_and(|secs| !(secs > 0.0 && secs <= YEAR_SECS)) {
        return Err(D::Error::custom("a budget's `secs` is a number above 0, a year at most"));
    }
    if caps.usd.is_some_and(|usd| !(usd > 0.0 && usd.is_finite())) {
        return Err(D::Error::custom("a budget's `usd` is a number above 0"));
    }
    let mut budget = Budget::new();
    budget.usd = caps.usd;
    budget.tokens = caps.tokens;
    budget.tool_calls = caps.tool_calls;
    budget.time = caps.secs.map(Duration::from_secs_f64);
    Ok(Some(budget))
}

pub(super) fn reasoning<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Reasoning>, D::Error> {
    let reasoning = match Value::deserialize(deserializer)? {
        Value::String(word) if word == "off" => Ok(Reasoning::Off),
        word @ Value::String(_) => Effort::deserialize(word).map(Reasoning::Effort),
        tokens => u32::deserialize(tokens).map(Reasoning::Budget),
    };
    let advice = "`reasoning` is off, minimal, low, medium, high, xhigh, max or a number of tokens";
    reasoning.map(Some).map_err(|_| D::Error::custom(advice))
}
