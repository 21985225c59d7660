//! What holds for a run whichever agent has it, and what each agent adds to that.

use art_core::{
    Error, ErrorKind, Result, ToolContext, ToolKind, ToolSet, ToolSpec,
    journal::{Entry, Lane, ThreadConfig},
};

use crate::{
    Agent,
    driver::Log,
    hook::Hooks,
    policy::{joined, narrowed},
    request::Request,
    team,
};

pub(in crate::driver) struct Cast {
    /// The agent that the caller asked.
    pub(in crate::driver) first: Agent,
    pub(super) policy: ToolContext,
    /// The tools that the caller of this run runs.
    pub(super) caller_tools: Vec<ToolSpec>,
}

impl Cast {
    pub(super) fn new(request: &Request, log: &Log) -> Self {
        let ThreadConfig { enabled_tools, disabled_tools, .. } = &log.machine.thread.config;
        let policy = narrowed(request.tool_context().clone(), enabled_tools.as_deref(), disabled_tools);
        Self {
            first: request.agent.clone(),
            policy: policy.with_thread_id(&log.thread).with_cancel_token(request.cancel.clone()),
            caller_tools: request.given.caller_tools.clone(),
        }
    }

    /// The first agent's policy binds all that follow it.
    pub(super) fn context_of(&self, agent: &Agent) -> ToolContext {
        if agent.is(&self.first) { self.policy.clone() } else { joined(self.policy.clone(), &agent.parts.tool_context) }
    }

    /// A guardrail of the first agent still holds after a handoff.
    pub(super) fn hooks_of(&self, agent: &Agent) -> Hooks {
        self.first.parts.hooks.then(&agent.parts.hooks)
    }

    /// The record of the tools on offer, unless the thread's last one still holds.
    pub(super) fn new_offer(&self, agent: &Agent, context: &ToolContext, log: &Log) -> Result<Option<(Lane, Entry)>> {
        let tools = self.tools_of(agent, context)?;
        let recorded = log.machine.thread.main.tools().cloned().unwrap_or_default();
        Ok((tools != recorded).then_some((Lane::Main, Entry::ToolsOffered(tools))))
    }

    fn tools_of(&self, agent: &Agent, context: &ToolContext) -> Result<ToolSet> {
        let executed = agent.parts.tools.as_ref().map(|tools| tools.offered(context)).unwrap_or_default();
        let mut others = team::tools::specs(agent)?;
        for spec in agent.parts.caller_tools.iter().chain(&self.caller_tools) {
            let mut spec = spec.clone();
            spec.kind = ToolKind::RunByCaller;
            // The run's own comes last, and takes the place of the agent's.
            others.retain(|known| known.kind != spec.kind || known.name != spec.name);
            others.push(spec);
        }
        if others.is_empty() {
            return Ok(executed);
        }
        let all: ToolSet =
            executed.iter().cloned().chain(others.into_iter().filter(|it| context.permits(&it.name))).collect();
        match all.windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some(pair) => {
                Err(Error::new(ErrorKind::InvalidConfig, format!("the agent has two tools named `{}`", pair[0].name)))
            }
            None => Ok(all),
        }
    }
}
