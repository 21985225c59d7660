//! One stream of events out of several attempts.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use art_core::{
    CallOptions, Error, EventKind, EventStream, Notice, NoticeKind, Prompt, ProviderConfig, ReasoningEngine,
};
use futures_util::{Stream, StreamExt, future::BoxFuture, stream};

use super::costs::AttemptCosts;

/// Decides, for one call, what follows each attempt.
pub(super) trait Policy: Send + 'static {
    /// The next attempt, or the call's final error.
    fn after_failure(&mut self, model: &ProviderConfig, error: Error) -> Result<Attempt, Error>;

    /// An event to add before the end of a reply that succeeded.
    fn after_success(&mut self, _model: &ProviderConfig) -> Option<EventKind> {
        None
    }
}

pub(super) struct Attempt {
    pub(super) model: ProviderConfig,
    pub(super) wait: Duration,
    pub(super) notice: Notice,
}

pub(super) struct Relay<P> {
    engine: Arc<dyn ReasoningEngine>,
    prompt: Prompt,
    options: CallOptions,
    policy: P,
    /// Our own events. It stays unallocated while nothing fails.
    outbox: VecDeque<EventKind>,
    /// Whether the caller has events that a new attempt would repeat.
    has_output: bool,
    costs: AttemptCosts,
}

enum Source<S> {
    Calling(BoxFuture<'static, Result<EventStream, Error>>),
    Streaming(S),
    Done,
}

impl<P: Policy> Relay<P> {
    pub(super) fn new(engine: &Arc<dyn ReasoningEngine>, prompt: &Prompt, options: &CallOptions, policy: P) -> Self {
        Self {
            engine: engine.clone(),
            prompt: prompt.clone(),
            options: options.clone(),
            policy,
            outbox: VecDeque::new(),
            has_output: false,
            costs: AttemptCosts::default(),
        }
    }

    /// Aims the next attempt at `model`, and tells the caller.
    pub(super) fn redirect(&mut self, model: ProviderConfig, notice: Notice) {
        tracing::info!("{}", notice.message);
        if std::mem::take(&mut self.has_output) {
            self.outbox.push_back(EventKind::Discard);
        }
        self.outbox.push_back(EventKind::Notice(notice));
        self.options = self.options.clone().with_provider(model);
    }

    /// Makes the first attempt. Later ones are made by the stream, so that the caller hears of a wait before it.
    pub(super) async fn start(mut self) -> Result<EventStream, Error> {
        let mut source = match self.engine.call(&self.prompt, &self.options).await {
            Ok(events) => Source::Streaming(events.into_kinds()),
            Err(error) => self.recover(error)?,
        };
        let options = self.options.clone();
        Ok(EventStream::new(&options, stream::poll_fn(move |cx| self.poll(&mut source, EventStream::into_kinds, cx))))
    }

    fn poll<S: Stream<Item = EventKind> + Unpin>(
        &mut self,
        source: &mut Source<S>,
        into_kinds: impl Fn(EventStream) -> S,
        cx: &mut Context<'_>,
    ) -> Poll<Option<EventKind>> {
        loop {
            if let Some(event) = self.outbox.pop_front() {
                return Poll::Ready(Some(event));
            }
            *source = match source {
                Source::Streaming(events) => match ready!(events.poll_next_unpin(cx)) {
                    Some(EventKind::Error(error)) => self.recover_or_fail(error),
                    Some(EventKind::End) | None => {
                        self.queue_closing_events();
                        if self.outbox.is_empty() {
                            return Poll::Ready(Some(EventKind::End));
                        }
                        self.outbox.push_back(EventKind::End);
                        Source::Done
                    }
                    Some(mut event) => {
                        self.note(&mut event);
                        return Poll::Ready(Some(event));
                    }
                },
                Source::Calling(call) => match ready!(call.as_mut().poll(cx)) {
                    Ok(events) => Source::Streaming(into_kinds(events)),
                    Err(error) => self.recover_or_fail(error),
                },
                Source::Done => return Poll::Ready(None),
            };
        }
    }

    fn note(&mut self, event: &mut EventKind) {
        match event {
            EventKind::Notice(Notice { kind: NoticeKind::Retry | NoticeKind::Fallback, .. }) => {}
            EventKind::Discard => self.has_output = false,
            EventKind::Notice(_) => self.has_output = true,
            EventKind::Metadata(metadata) => {
                self.costs.note(&mut metadata.usage);
                self.costs.was_served = true;
                self.has_output = true;
            }
            _ => {
                self.costs.was_served = true;
                self.has_output = true;
            }
        }
    }

    /// What a call that has succeeded says before its end: the cost of its failed attempts, and who answered.
    fn queue_closing_events(&mut self) {
        if self.costs.lacks_total() {
            self.close_attempt();
            self.outbox.extend(self.costs.total());
        }
        self.outbox.extend(self.policy.after_success(self.options.provider()));
    }

    fn close_attempt(&mut self) {
        self.costs.close_attempt(|| self.engine.pricing(self.options.provider()));
    }

    fn recover_or_fail<S>(&mut self, error: Error) -> Source<S> {
        let lacks_total = self.costs.lacks_total();
        self.close_attempt();
        self.recover(error).unwrap_or_else(|error| {
            if lacks_total {
                self.outbox.extend(self.costs.total());
            }
            self.outbox.push_back(EventKind::Error(error));
            Source::Done
        })
    }

    /// The failed stream has let go of its lease by now, so the wait holds none.
    fn recover<S>(&mut self, error: Error) -> Result<Source<S>, Error> {
        let Attempt { model, wait, notice } = self.policy.after_failure(self.options.provider(), error)?;
        self.redirect(model, notice);
        let (engine, prompt, options) = (self.engine.clone(), self.prompt.clone(), self.options.clone());
        Ok(Source::Calling(Box::pin(async move {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            engine.call(&prompt, &options).await
        })))
    }
}
