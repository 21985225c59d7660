//! Makes a model call and reads its events.

use art_core::{
    CallOptions, Channel, Error, EventKind, EventStream, Message, Part, Prompt, ReplyBuilder, Result, Role,
    StreamEvent,
    journal::{Entry, Lane, ModelFailure, ModelReply},
};
use tracing::{Instrument, Span};

use super::{Activity, Driver};
use crate::{
    RunEvent, Verdict,
    decide::{LaneSettings, judge},
    hook::blocked,
    spans,
    think::{Delta, ThinkSplitter},
};

/// A call that is recorded and not yet made.
pub(super) struct RecordedCall {
    pub(super) lane: Lane,
    pub(super) lane_settings: LaneSettings,
    pub(super) prompt: Prompt,
    pub(super) options: CallOptions,
}

/// A call whose events are coming in.
pub(super) struct StreamingCall {
    lane: Lane,
    lane_settings: LaneSettings,
    /// Whether its text is passed on as it comes.
    is_shown: bool,
    events: EventStream,
    reply: ReplyBuilder,
    splitter: ThinkSplitter,
    span: Span,
}

impl Driver {
    pub(super) async fn call_model(
        &mut self,
        RecordedCall { lane, lane_settings, prompt, options }: RecordedCall,
    ) -> Result<()> {
        // A reader can cancel at the events that were stored together with this request.
        if self.context.cancel_token().is_cancelled() {
            return Ok(());
        }
        let span = spans::model_call(&self.span, &self.log.thread_id, self.log.run()?, options.provider());
        if self.agent.parts.traces_content {
            spans::record_input(&span, &prompt);
        }
        let call = self.agent.parts.engine.call(&prompt, &options).instrument(span.clone());
        match self.cancellation.unless(call).await {
            None => Ok(()),
            Some(Err(error)) => self.fail(&lane, &span, ModelFailure::new(error)).await,
            Some(Ok(events)) => {
                let splitter = self.splitter(lane_settings);
                let is_shown = lane_settings.speaks_to_user && !self.hooks.hold_text();
                let reading =
                    StreamingCall { lane, lane_settings, is_shown, events, reply: ReplyBuilder::new(), splitter, span };
                self.activity = Activity::Streaming(Box::new(reading));
                Ok(())
            }
        }
    }

    fn splitter(&self, lane_settings: LaneSettings) -> ThinkSplitter {
        let splitter = ThinkSplitter::new(self.log.run().is_ok_and(|run| run.settings().starts_in_reasoning));
        if lane_settings.ui_metadata.is_some() { splitter.hiding_ui_metadata() } else { splitter }
    }

    /// Takes one event. A cancelled call is dropped, and the next move ends the run.
    pub(super) async fn read(&mut self, mut reading: Box<StreamingCall>) -> Result<()> {
        let Some(Some(event)) = self.cancellation.unless(reading.events.next()).await else {
            Box::pin(self.publish_end(&reading.lane)).await;
            return Ok(());
        };
        self.log.threads.publish_stream_event(&event);
        let EventKind::Token(token) = event.kind() else { return Box::pin(self.read_other(reading, event)).await };
        if let Err(error) = reading.reply.push_text(token.channel(), token.text()) {
            return Box::pin(self.abort(reading, error)).await;
        }
        if token.channel() == Channel::Thinking {
            reading.splitter.saw_marked_reasoning();
            self.outbox.push_back(RunEvent::Thinking(token.text().to_owned()));
        } else {
            self.show(reading.splitter.push(token.text()), reading.is_shown);
        }
        self.activity = Activity::Streaming(reading);
        Ok(())
    }

    async fn read_other(&mut self, mut reading: Box<StreamingCall>, event: StreamEvent) -> Result<()> {
        match event.kind() {
            EventKind::End => return self.complete(*reading).await,
            EventKind::Notice(notice) => self.write_one(&reading.lane, Entry::Notice(notice.clone())).await?,
            EventKind::ArgumentsDelta(delta) if self.is_detailed => {
                self.outbox.push_back(RunEvent::ToolArguments(delta.clone()));
            }
            EventKind::Discard => {
                reading.splitter = self.splitter(reading.lane_settings);
                if reading.lane_settings.speaks_to_user {
                    self.outbox.push_back(RunEvent::TextReset);
                }
            }
            _ => {}
        }
        if let Err(error) = reading.reply.push(event.into_kind()) {
            return self.abort(reading, error).await;
        }
        self.activity = Activity::Streaming(reading);
        Ok(())
    }

    fn show(&mut self, Delta { visible, thought }: Delta, is_shown: bool) {
        if !thought.is_empty() {
            self.outbox.push_back(RunEvent::Thinking(thought));
        }
        if !visible.is_empty() && is_shown {
            self.outbox.push_back(RunEvent::Text(visible));
        }
    }

    async fn complete(&mut self, reading: StreamingCall) -> Result<()> {
        let StreamingCall { lane, lane_settings, is_shown, events, reply, splitter, span } = reading;
        drop(events);
        let (last, split) = splitter.finish();
        self.show(last, is_shown);
        let machine = &self.log.machine;
        let exchange = machine.thread.exchange_or_main(&lane);
        let mut reply = match judge(reply.finish(), split, machine.strategy(), lane_settings, &lane, exchange) {
            Ok(reply) => reply,
            Err(failure) => return self.fail(&lane, &span, *failure).await,
        };
        reply.message = self.with_mended_arguments(reply.message);
        if self.log.run()?.settings().context_window.is_none() {
            reply.context_window = self.agent.parts.engine.context_window(self.options.provider());
        }
        spans::record_reply(&span, &reply.metadata);
        if !self.hooks.is_empty() {
            return Box::pin(self.review_reply(&lane, lane_settings, &span, reply)).await;
        }
        self.store_reply(&lane, &span, reply).await?;
        if lane_settings.speaks_to_user {
            self.close_turn();
        }
        Ok(())
    }

    async fn store_reply(&mut self, lane: &Lane, span: &Span, reply: ModelReply) -> Result<()> {
        if self.agent.parts.traces_content {
            spans::record_output(span, &reply.message, &reply.metadata);
        }
        self.stage(vec![(lane.clone(), Entry::ModelReplied(reply))]).await
    }

    async fn review_reply(
        &mut self,
        lane: &Lane,
        lane_settings: LaneSettings,
        span: &Span,
        mut reply: ModelReply,
    ) -> Result<()> {
        let review = self.hooks.after_model(&reply.message, &self.context);
        let Some(verdict) = self.cancellation.unless(review).await.transpose()? else { return Ok(()) };
        let is_held = self.hooks.hold_text();
        let takes_text_back = lane_settings.speaks_to_user && !is_held && verdict != Verdict::Pass;
        if takes_text_back {
            self.outbox.push_back(RunEvent::TextReset);
        }
        match verdict {
            Verdict::Pass => {}
            Verdict::Change(changed) => reply.message = Message::new(Role::Assistant, changed.parts().iter().cloned()),
            Verdict::Block(reason) => {
                let mut failure = ModelFailure::new(blocked("the reply", &reason));
                failure.usage = reply.metadata.usage;
                return self.fail(lane, span, failure).await;
            }
        }
        let text = reply.message.text().trim().to_owned();
        let has_calls = reply.message.tool_calls().next().is_some();
        self.store_reply(lane, span, reply).await?;
        if !lane_settings.speaks_to_user {
            return Ok(());
        }
        if !text.is_empty() && (takes_text_back || is_held && has_calls) {
            self.outbox.push_back(RunEvent::Text(text));
        }
        // A reply without calls may be the answer, so its turn stays open until the hooks have seen the run's end.
        if has_calls {
            self.close_turn();
        }
        Ok(())
    }

    /// The journal holds the arguments that the tool will get.
    fn with_mended_arguments(&self, reply: Message) -> Message {
        let Some(tools) = &self.agent.parts.tools else { return reply };
        let mut mended: Option<Vec<Part>> = None;
        for (index, part) in reply.parts().iter().enumerate() {
            if let Part::ToolCall(call) = part
                && let Some(arguments) = tools.mended_arguments(call)
            {
                mended.get_or_insert_with(|| reply.parts().to_vec())[index] =
                    Part::ToolCall(call.clone().with_arguments(arguments));
            }
        }
        match mended {
            Some(parts) => Message::new(Role::Assistant, parts),
            None => reply,
        }
    }

    async fn abort(&mut self, reading: Box<StreamingCall>, error: Error) -> Result<()> {
        let StreamingCall { lane, events, reply, span, .. } = *reading;
        drop(events);
        self.publish_end(&lane).await;
        let mut failure = ModelFailure::new(error);
        failure.usage = reply.finish().metadata.usage;
        self.fail(&lane, &span, failure).await
    }

    /// Sends stream subscribers an `End` for a call that is dropped before its own comes.
    async fn publish_end(&mut self, lane: &Lane) {
        if let Some(end) = EventStream::from_events(&self.options_in(lane), []).next().await {
            self.log.threads.publish_stream_event(&end);
        }
    }

    async fn fail(&mut self, lane: &Lane, span: &Span, failure: ModelFailure) -> Result<()> {
        spans::record_usage(span, &failure.usage);
        spans::record_error(span, &failure.error);
        self.write_one(lane, Entry::ModelFailed(failure)).await
    }
}
