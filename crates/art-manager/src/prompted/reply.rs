//! Turning the model's text back into events.

use std::{collections::VecDeque, mem::take, sync::Arc};

use art_core::{
    CallOptions, Channel, EventKind, EventStream, FinishReason, Metadata, Prompt, ProviderAdapter, ReplyBuilder,
    Result, ToolCall, Usage,
};
use futures_util::stream;

use super::{
    markup,
    request::{self, Offer},
    scanner::{Piece, Scanner},
};

pub(super) struct Reading {
    adapter: Arc<dyn ProviderAdapter>,
    prompt: Prompt,
    options: CallOptions,
    offer: Offer,
    events: EventStream,
    scanner: Scanner,
    outbox: VecDeque<EventKind>,
    seen: Seen,
    /// The cost of a first request that needed no tool.
    earlier_usage: Option<Usage>,
}

#[derive(Default)]
struct Seen {
    text: bool,
    call: bool,
    empty_list: bool,
    metadata: ReplyBuilder,
}

impl Reading {
    pub(super) fn new(
        adapter: Arc<dyn ProviderAdapter>,
        prompt: &Prompt,
        options: &CallOptions,
        offer: Offer,
        events: EventStream,
    ) -> Self {
        Self {
            adapter,
            prompt: prompt.clone(),
            options: options.clone(),
            scanner: Scanner::new(offer.tools.clone()),
            offer,
            events,
            outbox: VecDeque::new(),
            seen: Seen::default(),
            earlier_usage: None,
        }
    }

    pub(super) fn into_stream(self) -> EventStream {
        let options = self.options.clone();
        let next = |mut reading: Box<Self>| async move { Some((reading.next().await, reading)) };
        EventStream::new(&options, stream::unfold(Box::new(self), next))
    }

    async fn next(&mut self) -> EventKind {
        loop {
            if let Some(event) = self.outbox.pop_front() {
                return event;
            }
            if let Err(error) = self.read_event().await {
                return EventKind::Error(error);
            }
        }
    }

    async fn read_event(&mut self) -> Result<()> {
        match self.events.next().await.map_or(EventKind::End, |event| event.into_kind()) {
            EventKind::Token(token) if token.channel() == Channel::Response => {
                self.scanner.push(token.text())?.into_iter().for_each(|piece| self.emit(piece));
            }
            EventKind::End => self.end().await?,
            event => {
                match event {
                    EventKind::Metadata(_) => self.seen.metadata.push(event.clone())?,
                    // The server found the markup before we did.
                    EventKind::ToolCall(_) => self.seen.call = true,
                    _ => {}
                }
                self.outbox.push_back(event);
            }
        }
        Ok(())
    }

    fn emit(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) => {
                self.seen.text |= !text.trim().is_empty();
                self.outbox.push_back(EventKind::text(text));
            }
            Piece::Markup(text) => {
                let calls = markup::read(&text).unwrap_or_else(|problem| vec![markup::unreadable(&text, &problem)]);
                self.seen.empty_list |= calls.is_empty();
                calls.into_iter().for_each(|call| self.emit_call(call));
            }
        }
    }

    fn emit_call(&mut self, call: ToolCall) {
        let name = call.name();
        let is_ruled_out = self.options.tools().find(name).is_some() && self.offer.tools.find(name).is_none();
        if is_ruled_out || self.offer.tools.is_empty() {
            let warning = format!("the model called `{name}`, which this request does not allow; the call was dropped");
            return self.outbox.push_back(EventKind::warning(warning));
        }
        self.seen.call = true;
        self.outbox.push_back(call.into());
    }

    async fn end(&mut self) -> Result<()> {
        self.scanner.finish().into_iter().for_each(|piece| self.emit(piece));
        let Metadata { mut usage, finish, .. } = take(&mut self.seen.metadata).finish().metadata;
        // A reply that was cut or refused does not show that no tool is needed, and a second one would hide its ending.
        let is_complete = matches!(finish, None | Some(FinishReason::Stop | FinishReason::ToolCalls));
        let seen = take(&mut self.seen);
        if self.offer.is_required && !seen.call {
            let warning = "a tool call was required and the model made none; prompted tools can only ask for one";
            self.outbox.push_back(EventKind::warning(warning));
        }
        let needs_no_tool = seen.empty_list && !seen.text && !seen.call;
        if is_complete && needs_no_tool && !self.offer.tools.is_empty() {
            self.earlier_usage = Some(usage);
            return self.ask_without_tools().await;
        }
        if let Some(earlier) = &self.earlier_usage {
            usage += earlier;
            self.outbox.push_back(Metadata::new().with_usage(usage).into());
        }
        self.outbox.push_back(EventKind::End);
        Ok(())
    }

    async fn ask_without_tools(&mut self) -> Result<()> {
        (self.offer, self.scanner) = Default::default();
        let (prompt, options) = request::as_text(&self.prompt, &self.options, &self.offer);
        self.events = self.adapter.call(&prompt, &options).await?;
        Ok(())
    }
}
