//! Agents that know each other by name.

mod agent_tool;
pub(crate) mod tools;

use std::{collections::BTreeMap, fmt, sync::Arc};

use art_core::{Error, ErrorKind, Result};

pub use agent_tool::AgentTool;

use crate::{Agent, AgentKind, agent::Parts};

/// Named agents that can [delegate](crate::AgentBuilder::delegate) and [hand off](crate::AgentBuilder::handoff) to
/// each other, in circles too. Cheap to clone.
///
/// A run and all its children use the journal, the tool policy and the credentials of the agent that it began with.
///
/// ```
/// use art_agent::{AgentBuilder, Team};
///
/// async fn answer(agent: impl Fn() -> AgentBuilder) -> art_core::Result<()> {
///     let triage = agent().name("triage").delegate("billing").build();
///     let billing = agent().name("billing").description("Refunds and invoices.").build();
///     let team = Team::new([triage, billing])?;
///     team.agent("triage")?.run("Refund order 7.").thread("customer-1").await?;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Team(Arc<BTreeMap<String, Arc<Parts>>>);

impl Team {
    /// Fails if an agent has no name, two share one, or one names a teammate that is not there.
    pub fn new(agents: impl IntoIterator<Item = Agent>) -> Result<Self> {
        let mut members = BTreeMap::new();
        for agent in agents {
            let name = agent.name().filter(|name| !name.trim().is_empty());
            let name = name.ok_or_else(|| invalid("every agent of a team needs a name".into()))?.to_owned();
            if members.insert(name.clone(), agent.parts).is_some() {
                return Err(invalid(format!("two agents of the team are named `{name}`")));
            }
        }
        let team = Self(Arc::new(members));
        team.0.iter().try_for_each(|(name, member)| team.check(name, member))?;
        Ok(team)
    }

    /// The agent of this name, with its teammates.
    pub fn agent(&self, name: &str) -> Result<Agent> {
        match self.0.get(name) {
            Some(parts) => Ok(Agent { parts: parts.clone(), team: Some(self.clone()) }),
            None => {
                let known = self.names().collect::<Vec<_>>().join(", ");
                Err(invalid(format!("the team has no agent named `{name}`, only {known}")))
            }
        }
    }

    /// The agents' names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    fn check(&self, name: &str, member: &Parts) -> Result<()> {
        let teammate =
            |other| self.agent(other).map_err(|error| error.map_message(|why| format!("agent `{name}`: {why}")));
        for other in &member.delegates {
            teammate(other)?;
        }
        for other in &member.handoffs {
            if member.kind() != AgentKind::Loop {
                return Err(invalid(format!("agent `{name}` has handoffs, which only a loop agent can make")));
            }
            if teammate(other)?.parts.kind() == AgentKind::Workflow || other == name {
                return Err(invalid(format!("agent `{name}` cannot hand off to `{other}`, but can delegate to it")));
            }
        }
        Ok(())
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Team").field(&self.0.keys()).finish()
    }
}
