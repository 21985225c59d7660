//! Makes a model call and reads its events.

use art_core::{
    CallContext, CallOptions, Channel, Error, EventKind, EventStream, Notice, NoticeKind, Prompt, ReplyBuilder, Result,
    StepContext, StreamEvent, ToolChoice,
    journal::{Entry, Lane, ModelFailure},
};
use tracing::{Instrument, Span};

use super::{Activity, Driver, reply};
use crate::{
    RunEvent,
    decide::Ask,
    spans,
    state::Last,
    think::{Delta, ThinkSplitter},
};

/// A call that is recorded and not yet made.
pub(super) struct Pending {
    lane: Lane,
    prompt: Prompt,
    options: CallOptions,
}

/// A call whose events are coming in.
pub(super) struct Reading {
    lane: Lane,
    events: EventStream,
    reply: ReplyBuilder,
    splitter: ThinkSplitter,
    span: Span,
}

fn speaks_to_user(lane: &Lane) -> bool {
    matches!(lane, Lane::Main | Lane::Synthesis)
}

impl Driver {
    pub(super) async fn request(&mut self, ask: Ask) -> Result<()> {
        let exchange = self.log.state.exchange_mut(&ask.lane);
        let (prompt, request) = exchange.request(ask.stream);
        let tools = exchange.tools().cloned().unwrap_or_default();
        let has_replied = exchange.progress.turns > 0;
        let failure = exchange.progress.failures.last().filter(|_| ask.is_second_try);
        let notice = failure.map(|error| Notice::new(NoticeKind::Retry, format!("{error}; asking for a whole reply")));
        let entries = notice.map(Entry::Notice).into_iter().chain([Entry::ModelRequested(request)]);
        self.write(entries.map(|entry| (ask.lane.clone(), entry)).collect()).await?;

        if speaks_to_user(&ask.lane) {
            let was_open = std::mem::replace(&mut self.is_turn_open, true);
            self.outbox.push_back(if was_open { RunEvent::TextReset } else { RunEvent::TurnStarted });
        }
        let mut options = self.in_lane(&ask.lane).with_stream(ask.stream).with_output_schema(ask.schema);
        // A choice that forces a call holds for the first turn only, or the model could never answer.
        let choice = match &options.params().tool_choice {
            _ if ask.forbid_tools => Some(ToolChoice::None),
            Some(ToolChoice::Required | ToolChoice::Tool(_)) if has_replied => None,
            Some(ToolChoice::Tool(name)) if tools.find(name).is_none() && ask.lane != Lane::Main => None,
            choice => choice.clone().filter(|_| !tools.is_empty()),
        };
        if choice != options.params().tool_choice {
            let mut params = options.params().clone();
            params.tool_choice = choice;
            options = options.with_params(params);
        }
        if ask.is_second_try {
            options = options.with_retries(0);
        }
        self.activity =
            Activity::Asking(Box::new(Pending { lane: ask.lane, prompt, options: options.with_tools(tools) }));
        Ok(())
    }

    fn in_lane(&self, lane: &Lane) -> CallOptions {
        let options = self.options.clone();
        match lane {
            Lane::Planning => options.with_call_context(CallContext::PLANNING_THOUGHTS),
            Lane::Synthesis => options.with_call_context(CallContext::SYNTHESIS_THOUGHTS),
            Lane::Compaction => options.with_call_context(CallContext::new("COMPACTION")),
            Lane::Step(id) => {
                let item = self.log.state.plan.iter().flat_map(|plan| &plan.items).find(|item| item.id == **id);
                let step = StepContext::new(&**id, item.map_or("", |item| &item.description));
                options.with_call_context(CallContext::EXECUTION_THOUGHTS).with_step(step)
            }
            _ => options,
        }
    }

    pub(super) async fn ask(&mut self, Pending { lane, prompt, options }: Pending) -> Result<()> {
        let run = self.log.state.last_run(&self.log.thread)?;
        let span = spans::model_call(&self.span, &self.log.thread, run, options.provider());
        if self.agent.0.traces_content {
            spans::record_input(&span, &prompt);
        }
        let call = self.agent.0.engine.call(&prompt, &options).instrument(span.clone());
        match self.cancellation.unless(call).await {
            None => Ok(()),
            Some(Err(error)) => self.fail(&lane, &span, ModelFailure::new(error)).await,
            Some(Ok(events)) => {
                let splitter = self.splitter(&lane);
                let reading = Reading { lane, events, reply: ReplyBuilder::new(), splitter, span };
                self.activity = Activity::Reading(Box::new(reading));
                Ok(())
            }
        }
    }

    fn splitter(&self, lane: &Lane) -> ThinkSplitter {
        let splitter =
            ThinkSplitter::new(self.log.state.run.as_ref().is_some_and(|it| it.settings.starts_in_reasoning));
        if *lane == Lane::Synthesis { splitter.hiding_ui_metadata() } else { splitter }
    }

    /// Takes one event. A cancelled call is dropped, and the next move ends the run.
    pub(super) async fn read(&mut self, mut reading: Box<Reading>) -> Result<()> {
        let Some(Some(event)) = self.cancellation.unless(reading.events.next()).await else {
            Box::pin(self.publish_end(&reading.lane)).await;
            return Ok(());
        };
        self.agent.threads().publish_stream_event(&event);
        let EventKind::Token(token) = event.kind() else { return Box::pin(self.read_other(reading, event)).await };
        if let Err(error) = reading.reply.push_text(token.channel(), token.text()) {
            return Box::pin(self.abort(reading, error)).await;
        }
        if token.channel() == Channel::Thinking {
            reading.splitter.saw_marked_reasoning();
            self.outbox.push_back(RunEvent::Thinking(token.text().to_owned()));
        } else {
            let delta = reading.splitter.push(token.text());
            self.show(&reading.lane, delta);
        }
        self.activity = Activity::Reading(reading);
        Ok(())
    }

    async fn read_other(&mut self, mut reading: Box<Reading>, event: StreamEvent) -> Result<()> {
        match event.kind() {
            EventKind::End => return self.complete(*reading).await,
            EventKind::Notice(notice) => self.write_one(&reading.lane, Entry::Notice(notice.clone())).await?,
            EventKind::Discard => {
                reading.splitter = self.splitter(&reading.lane);
                self.outbox.extend(speaks_to_user(&reading.lane).then_some(RunEvent::TextReset));
            }
            _ => {}
        }
        if let Err(error) = reading.reply.push(event.into_kind()) {
            return self.abort(reading, error).await;
        }
        self.activity = Activity::Reading(reading);
        Ok(())
    }

    fn show(&mut self, lane: &Lane, Delta { visible, thought }: Delta) {
        if !thought.is_empty() {
            self.outbox.push_back(RunEvent::Thinking(thought));
        }
        if !visible.is_empty() && speaks_to_user(lane) {
            self.outbox.push_back(RunEvent::Text(visible));
        }
    }

    async fn complete(&mut self, Reading { lane, events, reply, splitter, span }: Reading) -> Result<()> {
        drop(events);
        let (last, split) = splitter.finish();
        self.show(&lane, last);
        let follows_tools =
            self.log.state.exchange(&lane).is_some_and(|it| matches!(it.progress.last, Last::ToolResult));
        let reply = match reply::judge(reply.finish(), split, &lane, follows_tools) {
            Ok(reply) => reply,
            Err(failure) => return self.fail(&lane, &span, *failure).await,
        };
        spans::record_reply(&span, &reply.metadata);
        if self.agent.0.traces_content {
            spans::record_output(&span, &reply.message, &reply.metadata);
        }
        self.write_one(&lane, Entry::ModelReplied(reply)).await?;
        if speaks_to_user(&lane) {
            self.close_turn();
        }
        Ok(())
    }

    async fn abort(&mut self, reading: Box<Reading>, error: Error) -> Result<()> {
        let Reading { lane, events, reply, span, .. } = *reading;
        drop(events);
        self.publish_end(&lane).await;
        let mut failure = ModelFailure::new(error);
        failure.usage = reply.finish().metadata.usage;
        self.fail(&lane, &span, failure).await
    }

    /// Stream subscribers are owed an `End` also for a call that is not read to its own.
    async fn publish_end(&mut self, lane: &Lane) {
        let end = EventStream::from_events(&self.in_lane(lane), []).next().await;
        end.inspect(|end| self.agent.threads().publish_stream_event(end));
    }

    async fn fail(&mut self, lane: &Lane, span: &Span, failure: ModelFailure) -> Result<()> {
        spans::record_error(span, &failure.error);
        self.write_one(lane, Entry::ModelFailed(failure)).await
    }
}
