//! Gives the run to another agent of the team.

use art_core::{
    Message, Result, ToolCall, ToolOutput,
    journal::{Entry, Lane, RunStart, ToolEnd},
};

use super::{begin::resolve_settings, call_options};
use crate::{
    Budget,
    decide::Entries,
    driver::{Driver, Meter},
    request::RunOverrides,
    settings::StoredSettings,
    team::tools::handoff_target,
};

/// Agents that keep passing a run back and forth would otherwise never reach a turn limit.
const MOST_HANDOFFS: u32 = 10;

impl Driver {
    pub(in crate::driver) async fn hand_off(&mut self, lane: &Lane, call: &ToolCall) -> Result<()> {
        let run = self.log.run()?;
        let name = handoff_target(call);
        if run.handoffs >= MOST_HANDOFFS {
            let refusal = format!("The conversation has changed hands {MOST_HANDOFFS} times. Answer it yourself.");
            return self.refuse(lane, call, ToolOutput::error(refusal)).await;
        }
        let agent = self.agent.teammate(name)?;
        if !self.chain.earlier.iter().any(|earlier| earlier.is(&self.agent)) {
            self.chain.earlier.push(self.agent.clone());
        }
        let context = self.chain.context_of(&agent);
        let model = self.api_keys.lend_to(&agent.parts.model);
        let model_with_key = self.api_keys.with_credential(model.clone(), &agent).await?;
        let output = self.output.clone().or_else(|| agent.parts.output.clone());

        let is_watched = run.settings().stream.unwrap_or(false);
        let overrides = RunOverrides { guidance: run.stored.guidance.clone(), is_watched, ..RunOverrides::default() };
        let mut settings = resolve_settings(&agent, &model, &context, &self.log, &overrides).await?;
        let keeps_budget = run.settings().budget != Budget::default();
        if keeps_budget {
            settings.budget = run.settings().budget.clone();
        }
        let system = self.log.machine.system_prompt(&settings, output.as_ref()).map(Message::system);
        let mut start = RunStart::new(settings.agent.name(), model);
        start.name = Some(name.to_owned());
        let output_schema = output.as_ref().map(|schema| schema.json().clone());
        start.settings = StoredSettings { run: settings, output_schema, ..run.stored.clone() }.to_json()?;

        let mut entries = self.results_at_handoff(lane, call, name);
        entries.push((Lane::Main, Entry::HandedOff(start)));
        entries.extend(system.map(|message| (Lane::Main, message.into())));
        entries.extend(self.chain.new_offer(&agent, &context, &self.log)?);
        self.write(entries).await?;

        let run = self.log.run()?;
        self.options = call_options(&self.log.thread_id, run, model_with_key);
        if !keeps_budget {
            self.meter = Meter::new(run, self.meter.parent.clone());
        }
        self.hooks = self.chain.hooks_of(&agent);
        self.agent = agent;
        self.context = context;
        self.output = output;
        self.lineage = None;
        Ok(())
    }

    /// The handoff's own result, and one for each call after it, whose tools leave with the agent that called them.
    fn results_at_handoff(&self, lane: &Lane, handoff: &ToolCall, name: &str) -> Entries {
        let mut entries = Entries::new();
        let Some(exchange) = self.log.machine.thread.exchange(lane) else { return entries };
        for open in &exchange.progress.open {
            let output = if open.call.id() == handoff.id() {
                ToolOutput::text(format!("The conversation is now with `{name}`, who answers the user from here on."))
            } else {
                ToolOutput::error("The conversation was handed on before this call, so it was not made.")
            };
            entries.push((lane.clone(), Entry::ToolFinished(ToolEnd::new(open.call.reference().clone(), output))));
        }
        entries
    }
}
