//! A thread's questions and answers, from its journal.

use art_agent::{RunEvent, RunStatus};
use art_core::{
    ErrorKind, Message, ThreadId, TraceId,
    journal::{Suspension, ThreadStatus},
};

use super::Answer;
use crate::{
    app::App,
    chat::{Chat, MessageKey},
    failure::Failure,
};

#[derive(Default)]
pub(crate) struct Conversation {
    pub(crate) exchanges: Vec<Exchange>,
    /// The exchange that the thread's last run is at.
    current: Option<usize>,
    run: Option<TraceId>,
    /// The exchanges that were answered aside, with their threads.
    asides: Vec<(usize, ThreadId)>,
    /// How many records have been read.
    pub(crate) position: u64,
}

pub(crate) struct Exchange {
    /// The id of the message, which is also that of its run if it has one of its own.
    pub(crate) key: TraceId,
    pub(crate) question: Option<Message>,
    pub(crate) answer: Answer,
    /// Its first record. A message that is still in the inbox has none.
    pub(crate) began_at: Option<u64>,
    pub(crate) has_own_run: bool,
    /// Each time that it was suspended: the position after that, and the waits.
    pauses: Vec<(u64, Vec<Suspension>)>,
}

impl Exchange {
    fn new(key: TraceId, question: Option<Message>, answer: Answer, began_at: Option<u64>) -> Self {
        Self { key, question, answer, began_at, has_own_run: false, pauses: Vec::new() }
    }

    fn take(&mut self, event: RunEvent, seq: u64) {
        match event {
            RunEvent::Asked { message, .. } => self.question = Some(message),
            RunEvent::Finished(ref result) if result.status == RunStatus::Suspended => {
                self.pauses.push((seq + 1, result.suspensions.clone()));
                self.answer.take(event);
            }
            event => self.answer.take(event),
        }
    }

    pub(crate) fn question_id(&self) -> &str {
        MessageKey::client_id(&self.key)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.answer.ending.as_ref().is_some_and(|ending| ending.status != RunStatus::Suspended)
    }
}

impl Conversation {
    pub(crate) async fn of(chat: &Chat) -> Result<Self, Failure> {
        let app = chat.app();
        if chat.is_new() {
            return Ok(Self::default());
        }
        // Read first, so that a message which gets its run meanwhile is not missed.
        let inbox = app.host.inbox(&chat.head.id).await?;
        let mut conversation = Self::stored_in(app, &chat.head.id).await?;
        for (index, side) in std::mem::take(&mut conversation.asides) {
            // The main thread has only a short account of an aside. Its own thread, if that is left, has all.
            let whole = match Self::stored_in(app, &side).await {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                side => side?.exchanges.pop(),
            };
            if let Some(Exchange { question, answer, .. }) = whole {
                conversation.exchanges[index].question = question;
                conversation.exchanges[index].answer = answer;
            }
        }
        for waiting in inbox {
            if !conversation.exchanges.iter().any(|exchange| exchange.key == waiting.id) {
                conversation.exchanges.push(Exchange::new(waiting.id, Some(waiting.message), Answer::default(), None));
            }
        }
        Ok(conversation)
    }

    async fn stored_in(app: &App, thread: &ThreadId) -> art_core::Result<Self> {
        let mut conversation = Self::default();
        let mut events = app.host.retell(thread, 0);
        while let Some(event) = events.next().await {
            conversation.take(event?, app.shows_thinking);
        }
        Ok(conversation)
    }

    pub(crate) fn current(&self) -> Option<usize> {
        self.current
    }

    /// The index of the last exchange whose question has this id.
    pub(crate) fn find(&self, question_id: &str) -> Option<usize> {
        self.exchanges.iter().rposition(|exchange| exchange.question_id() == question_id)
    }

    /// The index of the exchange that is being answered, or is about to be.
    pub(crate) fn in_progress(&self, chat: &Chat) -> Option<usize> {
        let is_running = chat.head.status == ThreadStatus::Running;
        let at_work = self.current.filter(|&index| is_running || self.exchanges[index].answer.ending.is_none());
        let next = self.exchanges.iter().position(|exchange| exchange.began_at.is_none());
        at_work.or(next.filter(|_| chat.head.next_message().is_some()))
    }

    /// The index of the exchange that last stopped for a wait that `is_wanted`, and the position at which it did.
    pub(crate) fn last_pause(&self, is_wanted: impl Fn(&Suspension) -> bool) -> Option<(usize, u64)> {
        self.exchanges.iter().enumerate().rev().find_map(|(index, exchange)| {
            let (position, _) = exchange.pauses.iter().rfind(|(_, waits)| waits.iter().any(&is_wanted))?;
            Some((index, *position))
        })
    }

    fn take(&mut self, event: RunEvent, shows_thinking: bool) {
        let seq = self.position;
        match event {
            RunEvent::Position(position) => self.position = position,
            RunEvent::Started { trace_id, .. } if self.run.as_ref() != Some(&trace_id) => {
                self.run = Some(trace_id.clone());
                let exchange = Exchange::new(trace_id, None, Answer::new(shows_thinking), Some(seq));
                self.begin(Exchange { has_own_run: true, ..exchange });
            }
            RunEvent::Asked { id, message, .. } if self.run.as_ref() != Some(&id) => {
                self.begin(Exchange::new(id, Some(message), Answer::new(shows_thinking), Some(seq)));
            }
            RunEvent::AnsweredAside(aside) => {
                self.asides.push((self.exchanges.len(), aside.thread_id));
                let answer = Answer::whole(format!("{}-0", aside.id), aside.answer);
                self.exchanges.push(Exchange::new(aside.id, Some(Message::user(aside.question)), answer, Some(seq)));
            }
            event => {
                let Some(index) = self.current else { return };
                self.exchanges[index].take(event, seq);
            }
        }
    }

    fn begin(&mut self, exchange: Exchange) {
        if let Some(before) = self.current.replace(self.exchanges.len())
            && !self.exchanges[before].has_ended()
        {
            self.exchanges[before].answer.hand_over();
        }
        self.exchanges.push(exchange);
    }
}
