//! Records a model call before it is made, so that the stored prompt is the one that is sent.

use art_core::{
    CallContext, CallOptions, Message, Notice, NoticeKind, Prompt, Result, Role, ToolChoice,
    journal::{Entry, Lane, ModelFailure, PromptRef, Substitute},
};

use super::{Activity, Driver, model::RecordedCall};
use crate::{
    RunEvent, Verdict,
    decide::{Ask, Entries},
    hook::blocked,
    state::{Item, extend_spans},
};

impl Driver {
    pub(super) async fn record_request(&mut self, ask: Ask) -> Result<()> {
        let lane = &ask.lane;
        let (mut prompt, mut request) = self.log.machine.thread.exchange_mut(lane).request(ask.stream);
        if !self.hooks.is_empty() {
            let review = Box::pin(self.hooks.before_model(&prompt, &self.context));
            match self.cancellation.unless(review).await.transpose()? {
                None => return Ok(()),
                Some(Verdict::Pass) => {}
                Some(Verdict::Block(reason)) => {
                    return self
                        .write_one(lane, Entry::ModelFailed(ModelFailure::new(blocked("the prompt", &reason))))
                        .await;
                }
                Some(Verdict::Change(changed)) => {
                    prompt = with_one_system_message(&changed)?;
                    request.prompt = Box::pin(self.store_prompt(lane, &prompt)).await?;
                    request.changed_by_hook = true;
                }
            }
        }
        let mut entries = Entries::with_capacity(1);
        if ask.is_second_try
            && let Some(error) = self.log.machine.thread.exchange_mut(lane).progress.failures.last()
        {
            let notice = Notice::new(NoticeKind::Retry, format!("{error}; asking for a whole reply"));
            entries.push((lane.clone(), Entry::Notice(notice)));
        }
        entries.push((lane.clone(), Entry::ModelRequested(request)));
        if self.staging.is_empty() {
            self.write(entries).await?;
        } else if !self.write_with_staged(entries).await? {
            // Another writer came between, so the prompt's records have other numbers now. The move is chosen again.
            return Ok(());
        }

        let lane_settings = self.log.machine.strategy().lane_settings(lane, self.log.run()?);
        if lane_settings.speaks_to_user {
            self.open_turn()?;
        }
        let options = self.options_for(&ask);
        self.activity = Activity::Calling(Box::new(RecordedCall { lane: ask.lane, lane_settings, prompt, options }));
        Ok(())
    }

    fn open_turn(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_turn_open, true) {
            self.outbox.push_back(RunEvent::TextReset);
            return Ok(());
        }
        self.outbox.push_back(RunEvent::TurnStarted);
        if self.is_detailed {
            self.outbox.push_back(RunEvent::MessageId(self.log.run()?.message_id()));
        }
        Ok(())
    }

    pub(super) fn options_in(&self, lane: &Lane) -> CallOptions {
        if *lane != Lane::Compaction {
            return self.log.machine.strategy().describe_call(lane, self.options.clone());
        }
        // What shapes the run's answers would only cut its summaries short.
        let mut params = self.options.params().clone();
        params.max_tokens = None;
        params.stop.clear();
        params.provider_tools.clear();
        self.options.clone().with_params(params).with_call_context(CallContext::new("COMPACTION"))
    }

    fn options_for(&self, ask: &Ask) -> CallOptions {
        let thread = &self.log.machine.thread;
        let exchange = thread.exchange_or_main(&ask.lane);
        let tools = exchange.tools().cloned().unwrap_or_default();
        let turns_of_others = match &thread.run {
            Some(run) if ask.lane == Lane::Main => run.turns_before_handoff,
            _ => 0,
        };
        let mut options = self.options_in(&ask.lane).with_stream(ask.stream).with_output_schema(ask.schema.clone());
        // A choice that forces a call holds for the first turn only, or the model could never answer.
        let choice = match &options.params().tool_choice {
            _ if ask.forbid_tools => Some(ToolChoice::None),
            Some(ToolChoice::Required | ToolChoice::Tool(_)) if exchange.progress.turns > turns_of_others => None,
            Some(ToolChoice::Tool(name)) if tools.find(name).is_none() && ask.lane != Lane::Main => None,
            _ if tools.is_empty() => None,
            choice => choice.clone(),
        };
        if choice != options.params().tool_choice {
            let mut params = options.params().clone();
            params.tool_choice = choice;
            options = options.with_params(params);
        }
        if ask.is_second_try {
            options = options.with_retries(0);
        }
        options.with_tools(tools).with_argument_deltas(self.is_detailed && !self.hooks.hold_text())
    }

    /// Stores the messages of a hook's prompt that no record holds yet, and gives the prompt's record.
    async fn store_prompt(&mut self, lane: &Lane, prompt: &Prompt) -> Result<PromptRef> {
        let mut entries = Entries::new();
        for (message, item) in prompt.iter().zip(self.items_of(lane, prompt)) {
            if item.is_none() {
                entries.push((lane.clone(), Entry::Substituted(Substitute::new(message.clone(), None))));
            }
        }
        if !entries.is_empty() {
            self.write(entries).await?;
        }
        let mut reference = PromptRef::default();
        let mut before = None;
        for item in self.items_of(lane, prompt).into_iter().flatten() {
            if item.message.role() == Role::System {
                reference.system = Some(item.seq);
            } else {
                extend_spans(&mut reference, before.replace(item), item);
            }
        }
        Ok(reference)
    }

    /// For each message of `prompt`, a record that holds it.
    fn items_of(&self, lane: &Lane, prompt: &Prompt) -> Vec<Option<&Item>> {
        let thread = &self.log.machine.thread;
        let exchange = thread.exchange_or_main(lane);
        let known: Vec<_> = exchange.system().into_iter().chain(exchange.items()).chain(&thread.inserted).collect();
        // Most messages follow the one before, so the search begins there.
        let mut next = 0;
        let find = |message: &Message| {
            let index = (next..known.len()).chain(0..next).find(|&index| known[index].message == *message)?;
            next = index + 1;
            Some(known[index])
        };
        prompt.iter().map(find).collect()
    }
}

/// A record of a prompt, like most wires, has room for one system message.
fn with_one_system_message(prompt: &Prompt) -> Result<Prompt> {
    let (mut system, rest): (Vec<_>, Vec<_>) = prompt.iter().cloned().partition(|it| it.role() == Role::System);
    if system.len() > 1 {
        system = vec![Message::system(system.iter().map(Message::text).collect::<Vec<_>>().join("\n\n"))];
    }
    let prompt: Prompt = system.into_iter().chain(rest).collect();
    prompt.validate().map_err(|error| error.map_message(|why| format!("a hook changed the prompt, and now {why}")))?;
    Ok(prompt)
}
