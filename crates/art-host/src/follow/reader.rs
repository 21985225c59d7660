//! Where a reader's events begin and end.

use std::{sync::Arc, time::Duration};

use art_agent::{Retelling, RunEvent, RunStatus};
use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Delivery, Entry, Record, ThreadStatus, Timestamp},
};

use super::track::{Pass, Track};
use crate::{
    aside,
    feed::Feed,
    shared::{Shared, shut_down},
};

/// How often the journal is read while the thread has no run in this process.
const POLL: Duration = Duration::from_millis(200);
/// The same for a store that announces changes, in case an announcement is lost.
const SLOW_POLL: Duration = Duration::from_secs(1);

pub(crate) enum Until {
    CaughtUp,
    AtRest,
    RunStops { id: TraceId, is_tied_to_task: bool },
}

/// Where the thread stands, for a reader of one run.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    BeforeRun,
    /// Its message waits to be answered aside.
    BeforeAside,
    InRun,
    AfterRun,
}

pub(super) struct Reader {
    shared: Arc<Shared>,
    thread: ThreadId,
    feed: Arc<Feed>,
    track: Track,
    from: u64,
    until: Until,
    stage: Stage,
    /// The main thread, if this one is an aside's.
    aside_of: Option<ThreadId>,
    /// The `Finished` that the run stands at, and whether the reader has had it.
    finish: Option<(RunEvent, bool)>,
    passes: u64,
    seen_revision: Option<u64>,
    since: Timestamp,
    is_over: bool,
}

impl Reader {
    pub(super) fn new(shared: Arc<Shared>, thread: ThreadId, from: u64, until: Until) -> Self {
        Self {
            feed: shared.feeds.of(&thread),
            track: Track::new(thread.clone()),
            stage: if matches!(until, Until::RunStops { .. }) { Stage::BeforeRun } else { Stage::InRun },
            aside_of: None,
            finish: None,
            passes: 0,
            seen_revision: None,
            since: Timestamp::default(),
            is_over: false,
            shared,
            thread,
            from,
            until,
        }
    }

    pub(super) async fn next_batch(&mut self) -> Result<Option<Vec<RunEvent>>> {
        let mut events = Vec::new();
        while !self.is_over {
            let feed = self.feed.clone();
            // Made first, so that it misses nothing that happens while the journal is read.
            let changed = feed.changed.notified();
            let (revision, is_local, is_behind) = {
                let live = feed.live();
                (live.revision, live.run.is_some(), self.track.is_behind(&live))
            };
            let is_closed = self.shared.closed.is_cancelled();
            let reads_every_thread = self.seen_revision.replace(revision) != Some(revision);
            if reads_every_thread || is_behind {
                Box::pin(self.read_journal(reads_every_thread, is_local, &mut events)).await?;
            }
            if self.is_listening() && !matches!(self.until, Until::CaughtUp) {
                self.track.tell_drafts(&self.feed.live(), &mut events);
            }
            if !events.is_empty() {
                return Ok(Some(events));
            }
            match self.seen_revision {
                _ if self.is_over => {}
                None => {}
                Some(_) if is_local => changed.await,
                Some(_) if is_closed => return Err(shut_down()),
                Some(_) => {
                    // A child's changes come under its own name.
                    let is_told = self.shared.hears_of_changes && !self.track.has_children_at_work();
                    drop(tokio::time::timeout(if is_told { SLOW_POLL } else { POLL }, changed).await);
                    self.seen_revision = None;
                }
            }
        }
        Ok(None)
    }

    fn is_listening(&self) -> bool {
        self.stage == Stage::InRun && self.track.position() >= self.from
    }

    async fn read_journal(
        &mut self,
        reads_every_thread: bool,
        is_local: bool,
        events: &mut Vec<RunEvent>,
    ) -> Result<()> {
        if self.passes == 0 {
            self.skip_to_snapshot().await;
        }
        self.passes += 1;
        let shared = self.shared.clone();
        let feed = self.feed.clone();
        let mut pass =
            Pass { journal: shared.journal(), feed: &feed, number: self.passes, reads_every_thread, since: self.since };
        self.track.read(pass).await?;
        while let Some(record) = self.track.next_record().cloned() {
            self.find_stage(&record)?;
            if self.stage == Stage::AfterRun {
                break;
            }
            let is_heard = self.is_listening();
            let finish = if is_heard {
                self.track.tell_next(pass, events).await?;
                let finish = events.last().filter(|last| matches!(last, RunEvent::Finished(_))).cloned();
                events.push(RunEvent::Position(self.track.position()));
                finish
            } else {
                self.since = record.at;
                pass.since = record.at;
                self.track.skip_next()?.pop().filter(|last| matches!(last, RunEvent::Finished(_)))
            };
            if self.stage == Stage::InRun
                && let Some(finish) = finish
            {
                self.finish = Some((finish, is_heard));
            }
        }
        self.track.free_read_buffer();
        if self.is_listening() {
            self.track.tell_children(pass, events).await?;
        }
        self.is_over = self.has_reached_end(is_local).await?;
        // A reader of one run gets its result, even if that lies before the position that was asked for.
        if self.is_over
            && matches!(self.until, Until::RunStops { .. })
            && let Some((finish, false)) = self.finish.take()
        {
            events.push(finish);
        }
        Ok(())
    }

    async fn skip_to_snapshot(&mut self) {
        let journal = self.shared.journal();
        let thread = self.thread.clone();
        let retelling = match &self.until {
            Until::RunStops { id, .. } => Retelling::before_run(journal, thread, id).await,
            Until::CaughtUp | Until::AtRest => Retelling::before(journal, thread, self.from).await,
        };
        self.track = Track::with(self.thread.clone(), retelling);
    }

    /// Follows what `record` means for the run that is wanted, before it is told.
    fn find_stage(&mut self, record: &Record) -> Result<()> {
        let Until::RunStops { id, .. } = &self.until else { return Ok(()) };
        match record.entry() {
            Entry::RunStarted(_) if record.trace_id.as_ref() == Some(id) => self.stage = Stage::InRun,
            Entry::RunStarted(_) if self.stage == Stage::InRun => self.stage = Stage::AfterRun,
            Entry::Steered(steering) if steering.id == *id && !steering.tells_of_aside => self.stage = Stage::InRun,
            Entry::Received(message) if message.id == *id && message.delivery == Delivery::Aside => {
                self.stage = Stage::BeforeAside;
            }
            Entry::Dismissed(dismissal) if dismissal.id == *id => return Err(dismissal.error.clone()),
            Entry::RunResumed | Entry::Resolved(_) | Entry::StopRequested => self.finish = None,
            _ => {}
        }
        Ok(())
    }

    async fn has_reached_end(&mut self, is_local: bool) -> Result<bool> {
        let (id, is_tied_to_task) = match &self.until {
            Until::CaughtUp => return self.shared.existing(&self.thread).await.map(|_| true),
            Until::AtRest => return Ok(!is_local && self.is_at_rest().await?),
            Until::RunStops { id, is_tied_to_task } => (id.clone(), *is_tied_to_task),
        };
        if self.finish.is_some()
            && let Some(main) = &self.aside_of
        {
            // It is part of the conversation only once the main thread has its account.
            let is_told = !self.shared.existing(main).await?.inbox().any(|waiting| *waiting == id);
            let has_ended =
                matches!(&self.finish, Some((RunEvent::Finished(result), _)) if result.status != RunStatus::Suspended);
            return Ok(is_told && has_ended);
        }
        if self.stage == Stage::AfterRun || self.finish.is_some() {
            // The thread can be used again only when the run has let go of it.
            return Ok(self.stage == Stage::AfterRun || !is_local);
        }
        if self.stage == Stage::BeforeAside && aside::begun(&self.shared, &self.thread, &id).await?.is_some() {
            let side = self.thread.aside(&id);
            let until = Until::RunStops { id, is_tied_to_task };
            let from = if self.from == u64::MAX { u64::MAX } else { 0 };
            *self = Self { aside_of: Some(self.thread.clone()), ..Self::new(self.shared.clone(), side, from, until) };
        } else if !is_local && is_tied_to_task {
            return Err(Error::new(ErrorKind::Interrupted, format!("run {id} was interrupted, and can be resumed")));
        } else if !is_local {
            self.shared.existing(&self.thread).await?;
        }
        Ok(false)
    }

    async fn is_at_rest(&self) -> Result<bool> {
        let thread = self.shared.existing(&self.thread).await?;
        let is_due =
            thread.status == ThreadStatus::Running || thread.due_at().is_some_and(|due| due <= Timestamp::now());
        Ok(!is_due && thread.records <= self.track.position())
    }
}
