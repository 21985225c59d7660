//! A reader's place in one thread, and in those of its open children.

use std::collections::VecDeque;

use art_agent::{ChildEvent, Retelling, RunEvent};
use art_core::{
    Result, ThreadId,
    journal::{Entry, Journal, Record, StepRef, StepStart, Timestamp},
};
use futures_util::future::BoxFuture;

use super::shown::Shown;
use crate::feed::{Feed, Live};

/// One look at the journal, in which each thread is read at most once.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) journal: &'a dyn Journal,
    pub(super) feed: &'a Feed,
    pub(super) number: u64,
    /// Whether to read even a thread of which the feed knows no new record.
    pub(super) reads_every_thread: bool,
    /// The reader has already had what children did before this moment.
    pub(super) since: Timestamp,
}

pub(super) struct Track {
    thread: ThreadId,
    retelling: Retelling,
    shown: Shown,
    unread: VecDeque<Record>,
    read_in_pass: Option<u64>,
    was_heard: bool,
    children: Vec<Child>,
}

struct Child {
    step: StepRef,
    agent: Option<String>,
    /// Whether it has stopped, and nothing has happened that could make it go on.
    is_resting: bool,
    track: Track,
}

impl Track {
    pub(super) fn new(thread: ThreadId) -> Self {
        Self::with(thread.clone(), Retelling::new(thread))
    }

    pub(super) fn with(thread: ThreadId, retelling: Retelling) -> Self {
        Self {
            retelling,
            shown: Shown::default(),
            unread: VecDeque::new(),
            read_in_pass: None,
            was_heard: false,
            children: Vec::new(),
            thread,
        }
    }

    pub(super) fn has_children_at_work(&self) -> bool {
        self.children.iter().any(|child| !child.is_resting)
    }

    pub(super) fn position(&self) -> u64 {
        self.retelling.position()
    }

    /// Whether the feed knows of records that this reader has not read.
    pub(super) fn is_behind(&self, live: &Live) -> bool {
        let mut at_work = self.children.iter().filter(|child| !child.is_resting);
        self.is_itself_behind(live) || at_work.any(|child| child.track.is_behind(live))
    }

    fn is_itself_behind(&self, live: &Live) -> bool {
        live.drafts.get(&self.thread).is_some_and(|draft| draft.position > self.position() + self.unread.len() as u64)
    }

    pub(super) async fn read(&mut self, pass: Pass<'_>) -> Result<()> {
        let is_wanted =
            pass.reads_every_thread || self.read_in_pass.is_none() || self.is_itself_behind(&pass.feed.live());
        if is_wanted && self.read_in_pass.replace(pass.number) != Some(pass.number) {
            let from = self.position() + self.unread.len() as u64;
            self.unread.extend(pass.journal.read(&self.thread, from, usize::MAX).await?);
        }
        Ok(())
    }

    /// It may have held a whole thread.
    pub(super) fn free_read_buffer(&mut self) {
        self.unread.shrink_to_fit();
    }

    pub(super) fn next_record(&self) -> Option<&Record> {
        self.unread.front()
    }

    /// Goes past the next record, and gives its events unheard.
    pub(super) fn skip_next(&mut self) -> Result<Vec<RunEvent>> {
        let mut events = Vec::new();
        if let Some(record) = self.unread.pop_front() {
            self.keep_children(&record);
            for event in self.retelling.tell(&record, self.unread.front())? {
                self.shown.take_stored(event, &mut events);
            }
        }
        Ok(events)
    }

    /// Tells the next record, after what the children did before it.
    pub(super) async fn tell_next(&mut self, pass: Pass<'_>, events: &mut Vec<RunEvent>) -> Result<()> {
        let Some(record) = self.unread.front().cloned() else { return Ok(()) };
        self.begin_to_be_heard(events);
        for child in &mut self.children {
            let is_over = match record.entry() {
                Entry::StepFinished(end) => end.step == child.step,
                entry => matches!(entry, Entry::RunEnded(_)),
            };
            // A child's last words can have the same time as the record that follows from them.
            let follows_from_children = is_over || matches!(record.entry(), Entry::Suspended(_) | Entry::RunSuspended);
            let before = Timestamp::from_millis(record.at.as_millis().saturating_add(follows_from_children.into()));
            let pass = Pass { reads_every_thread: pass.reads_every_thread || is_over, ..pass };
            child.tell(pass, Some(before), events).await?;
        }
        events.extend(self.skip_next()?);
        Ok(())
    }

    /// Tells what the children have done since this thread's last record.
    pub(super) async fn tell_children(&mut self, pass: Pass<'_>, events: &mut Vec<RunEvent>) -> Result<()> {
        self.begin_to_be_heard(events);
        for child in &mut self.children {
            child.tell(pass, None, events).await?;
        }
        Ok(())
    }

    pub(super) fn tell_drafts(&mut self, live: &Live, events: &mut Vec<RunEvent>) {
        let draft = live.drafts.get(&self.thread).filter(|draft| draft.position == self.position());
        if self.retelling.is_replying()
            && let Some(draft) = draft
        {
            self.shown.take_draft(draft, events);
        }
        for child in self.children.iter_mut().filter(|child| !child.is_resting) {
            let mut own = Vec::new();
            child.track.tell_drafts(live, &mut own);
            child.mark(own, events);
        }
    }

    /// A reader who joins inside a turn may have had some of its tokens.
    fn begin_to_be_heard(&mut self, events: &mut Vec<RunEvent>) {
        if !std::mem::replace(&mut self.was_heard, true) && self.shown.is_turn_open {
            self.shown.take_stored(RunEvent::TextReset, &mut Vec::new());
            events.push(RunEvent::TextReset);
        }
    }

    fn keep_children(&mut self, record: &Record) {
        match record.entry() {
            Entry::RunResumed | Entry::Resolved(_) => {
                for child in &mut self.children {
                    child.is_resting = false;
                }
            }
            Entry::StepStarted(StepStart { step, child: Some(thread), .. }) => {
                match self.children.iter_mut().find(|child| child.step == *step) {
                    Some(child) => child.is_resting = false,
                    None => {
                        let track = Self::new(thread.clone());
                        self.children.push(Child { step: step.clone(), agent: None, is_resting: false, track });
                    }
                }
            }
            Entry::StepFinished(end) => self.children.retain(|child| child.step != end.step),
            Entry::RunStarted(_) => self.children.clear(),
            _ => {}
        }
    }
}

impl Child {
    /// Tells its records that are older than `before`, or all.
    fn tell<'a>(
        &'a mut self,
        pass: Pass<'a>,
        before: Option<Timestamp>,
        events: &'a mut Vec<RunEvent>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if self.is_resting {
                return Ok(());
            }
            self.track.read(pass).await?;
            let mut own = Vec::new();
            while let Some(record) = self.track.next_record().filter(|next| before.is_none_or(|it| next.at < it)) {
                if let Entry::RunStarted(start) = record.entry() {
                    self.agent.clone_from(&start.name);
                }
                if record.at < pass.since {
                    self.track.skip_next()?;
                } else {
                    self.track.tell_next(pass, &mut own).await?;
                }
            }
            if before.is_none() {
                self.track.tell_children(pass, &mut own).await?;
            }
            self.is_resting = self.track.unread.is_empty() && matches!(own.last(), Some(RunEvent::Finished(_)));
            self.mark(own, events);
            Ok(())
        })
    }

    fn mark(&self, own: Vec<RunEvent>, events: &mut Vec<RunEvent>) {
        let mark = |event| ChildEvent::new(self.agent.clone(), self.track.thread.clone(), self.step.clone(), event);
        events.extend(own.into_iter().map(mark).map(Box::new).map(RunEvent::Child));
    }
}
