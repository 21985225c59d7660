//! The agents that a thread has been handed along, and the policy, hooks and tools that follow from them.

use art_core::{
    Error, ErrorKind, Result, ToolContext, ToolKind, ToolSet, ToolSpec,
    journal::{Entry, Lane, ThreadConfig},
};

use crate::{
    Agent,
    driver::Log,
    hook::Hooks,
    policy::{joined, narrowed},
    request::RunRequest,
    team,
};

pub(in crate::driver) struct AgentChain {
    /// The agent that the caller asked.
    pub(in crate::driver) first: Agent,
    /// The agents that have handed the thread on, first to last.
    pub(super) earlier: Vec<Agent>,
    /// The run's tool policy, before later agents narrow it.
    pub(super) policy: ToolContext,
    /// The tools that the caller of this run runs.
    pub(super) caller_tools: Vec<ToolSpec>,
}

impl AgentChain {
    pub(super) fn new(request: &RunRequest, log: &Log, holder: &Agent) -> Self {
        let thread = &log.machine.thread;
        let keeps_thread = thread.holder.as_deref() == holder.name();
        let earlier = if keeps_thread { thread.handed_on_by.as_slice() } else { &[] };
        let ThreadConfig { enabled_tools, disabled_tools, .. } = &thread.config;
        let policy = narrowed(request.tool_context().clone(), enabled_tools.as_deref(), disabled_tools);
        Self {
            first: request.agent.clone(),
            earlier: earlier.iter().filter_map(|name| request.agent.teammate(name).ok()).collect(),
            policy: policy.with_thread_id(&log.thread_id).with_cancel_token(request.cancel.clone()),
            caller_tools: request.overrides.caller_tools.clone(),
        }
    }

    /// The agents whose policies and hooks bind `agent`, beside the first: those before it, and itself.
    fn binding<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        let before = self.earlier.iter().take_while(|earlier| !earlier.is(agent));
        before.chain([agent]).filter(|other| !other.is(&self.first))
    }

    pub(super) fn context_of(&self, agent: &Agent) -> ToolContext {
        let mut context = self.policy.clone();
        for other in self.binding(agent) {
            context = joined(context, &other.parts.tool_context);
        }
        context
    }

    pub(super) fn hooks_of(&self, agent: &Agent) -> Hooks {
        let mut hooks = self.first.parts.hooks.clone();
        for other in self.binding(agent) {
            hooks = hooks.then(&other.parts.hooks);
        }
        hooks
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
                let is_the_runs_fault = self.caller_tools.iter().any(|spec| spec.name == pair[0].name);
                let kind = if is_the_runs_fault { ErrorKind::InvalidRequest } else { ErrorKind::InvalidConfig };
                Err(Error::new(kind, format!("the agent has two tools named `{}`", pair[0].name)))
            }
            None => Ok(all),
        }
    }
}
