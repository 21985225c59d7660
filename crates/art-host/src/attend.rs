//! Does what is due on a thread: stops or continues its run, or begins the next from its inbox.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use art_agent::Run;
use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Delivery, ThreadStatus, ThreadSummary, Timestamp},
};
use tokio::{sync::OwnedSemaphorePermit, time::Instant};

use crate::{aside, inbox, launch, lock::lock, message::run_of, shared::Shared};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// At most one task attends to a thread.
#[derive(Default)]
pub(crate) struct Attendants {
    /// The threads that have one, and whether it has been woken since it last looked.
    at_work: Mutex<HashMap<ThreadId, bool>>,
    passed_over: Mutex<HashMap<ThreadId, PassedOver>>,
    /// The threads that have a task which answers a message aside.
    with_aside: Mutex<HashSet<ThreadId>>,
    /// Last attempts run one at a time, so that a run which kills its host takes no other down with it.
    last_attempt: tokio::sync::Mutex<()>,
}

enum PassedOver {
    Until(Instant),
    /// It is another host's, for as long as it has this many records.
    While(u64),
}

enum Progress {
    Made,
    /// Nothing is due, or somebody else is doing it.
    NotNeeded,
    ForAnotherHost,
}

impl Attendants {
    fn pass_over(&self, thread: &ThreadId, how_long: PassedOver) {
        lock(&self.passed_over).insert(thread.clone(), how_long);
    }

    pub(crate) fn leave_out_passed_over(&self, due: &mut Vec<ThreadSummary>) {
        let mut passed_over = lock(&self.passed_over);
        let mut still = HashSet::new();
        due.retain(|thread| {
            let is_left_out = match passed_over.get(&thread.id) {
                Some(PassedOver::Until(moment)) => Instant::now() < *moment,
                Some(PassedOver::While(records)) => *records == thread.records,
                None => false,
            };
            if is_left_out {
                still.insert(thread.id.clone());
            }
            !is_left_out
        });
        passed_over.retain(|thread, _| still.contains(thread));
    }
}

/// Stops the thread's run if its summary asks for that, or wakes its attendant if it has no run in this process. A run
/// here wakes the attendant itself when it stops.
pub(crate) fn act_on(shared: &Arc<Shared>, thread: &ThreadSummary) {
    match shared.feeds.run_on(&thread.id) {
        // A run that began after this summary was read is not the one that was told to stop.
        Some(run) if thread.is_told_to_stop && run.position <= thread.records => run.cancel.cancel(),
        Some(_) => {}
        None => wake(shared, &thread.id),
    }
}

pub(crate) fn wake(shared: &Arc<Shared>, thread: &ThreadId) {
    let had_attendant = lock(&shared.attendants.at_work).insert(thread.clone(), true).is_some();
    if !had_attendant {
        tokio::spawn(Attendant { shared: shared.clone(), thread: thread.clone(), has_left: false }.work());
    }
}

struct Attendant {
    shared: Arc<Shared>,
    thread: ThreadId,
    has_left: bool,
}

impl Attendant {
    async fn work(mut self) {
        while self.take_wake_up() {
            if let Err(error) = self.do_all().await {
                // It leaves at once, since a run that keeps failing to be stored would wake it again and again.
                pause_after(&self.shared, &self.thread, &error);
                return;
            }
        }
    }

    /// Says whether it has been woken since it last asked. If not, it leaves the thread.
    fn take_wake_up(&mut self) -> bool {
        let mut at_work = lock(&self.shared.attendants.at_work);
        let is_woken = at_work.get_mut(&self.thread).is_some_and(std::mem::take);
        if !is_woken {
            at_work.remove(&self.thread);
            self.has_left = true;
        }
        is_woken
    }

    async fn do_all(&self) -> Result<()> {
        let mut last_seen = None;
        while let Some(summary) = self.shared.journal().summary(&self.thread).await? {
            if last_seen.replace(summary.records) == Some(summary.records) {
                return Err(Error::new(ErrorKind::Interrupted, "its run stopped, and could store nothing"));
            }
            match self.do_next(&summary).await {
                Ok(Progress::Made) => self.shared.feeds.announce(&self.thread),
                Ok(Progress::NotNeeded) => break,
                Err(error) if is_race(&error) => break,
                Err(error) if !error.needs_upgrade() => return Err(error),
                Ok(Progress::ForAnotherHost) | Err(_) => {
                    self.shared.attendants.pass_over(&self.thread, PassedOver::While(summary.records));
                    break;
                }
            }
        }
        Ok(())
    }

    async fn do_next(&self, thread: &ThreadSummary) -> Result<Progress> {
        let is_due = thread.due_at().is_some_and(|due| due <= Timestamp::now());
        if !is_due || thread.status == ThreadStatus::Running && self.shared.journal().is_claimed(&thread.id).await? {
            return Ok(Progress::NotNeeded);
        }
        if thread.is_told_to_stop {
            let run = self.shared.last_run(thread).await?;
            self.shared.threads.get(&thread.id).cancel_run(&run.id).await?;
            return Ok(Progress::Made);
        }
        match thread.next_message() {
            Some(seq) => self.take_message(thread, seq).await,
            None => self.continue_run(thread).await,
        }
    }

    async fn continue_run(&self, thread: &ThreadSummary) -> Result<Progress> {
        let shared = &self.shared;
        let run = shared.last_run(thread).await?;
        let Ok(continuation) = shared.continuation(&thread.id, &run.start) else { return Ok(Progress::ForAnotherHost) };
        if shared.give_up_if_out_of_attempts(thread, &run.id).await? {
            return Ok(Progress::Made);
        }
        let is_last = thread.attempts > 0 && thread.attempts + 1 == shared.settings.max_attempts;
        let _alone = if is_last { Some(shared.attendants.last_attempt.lock().await) } else { None };
        let Some(place) = self.place_for(thread).await? else { return Ok(Progress::Made) };
        if let Some(refusal) = self.run(continuation.unless_ended(), place).await? {
            shared.threads.get(&thread.id).fail_run(&run.id, refusal).await?;
        }
        Ok(Progress::Made)
    }

    async fn take_message(&self, thread: &ThreadSummary, seq: u64) -> Result<Progress> {
        let shared = &self.shared;
        let message = inbox::message_at(shared, &thread.id, seq).await?;
        let side = match message.delivery {
            Delivery::Aside => aside::begun(shared, &thread.id, &message.id).await?,
            _ => None,
        };
        let is_aside = side.is_some() || thread.has_open_run();
        if is_aside && lock(&shared.attendants.with_aside).contains(&thread.id) {
            // Another process may have asked for it to be stopped.
            if let Some(side) = &side
                && side.is_told_to_stop
            {
                act_on(shared, side);
            }
            return Ok(Progress::NotNeeded);
        }
        let Some(run) = run_of(shared, &message, is_aside).transpose() else { return Ok(Progress::ForAnotherHost) };
        let Some(place) = self.place_for(thread).await? else { return Ok(Progress::Made) };
        let refusal = match run {
            Ok(run) if is_aside => {
                lock(&shared.attendants.with_aside).insert(thread.id.clone());
                tokio::spawn(answer_aside(shared.clone(), thread.id.clone(), message.id, run, place));
                return Ok(Progress::NotNeeded);
            }
            Ok(run) => self.run(run.thread(&thread.id), place).await?,
            Err(unreadable) => Some(unreadable),
        };
        if let Some(refusal) = refusal {
            inbox::dismiss(shared, &thread.id, &message.id, refusal).await?;
        }
        Ok(Progress::Made)
    }

    /// Waits for a place, and gives it back if the thread has changed meanwhile.
    async fn place_for(&self, thread: &ThreadSummary) -> Result<Option<OwnedSemaphorePermit>> {
        let place = self.shared.place().await?;
        let now = self.shared.journal().summary(&thread.id).await?;
        Ok(now.is_some_and(|now| now.records == thread.records).then_some(place))
    }

    /// Runs `run` until it stops, or gives the reason why it never can.
    async fn run(&self, run: Run, place: OwnedSemaphorePermit) -> Result<Option<Error>> {
        let mut launched = match launch::launch(&self.shared, run, place).await {
            Ok(launched) => launched,
            Err(error) if is_refusal(&error) => return Ok(Some(error)),
            Err(error) => return Err(error),
        };
        match launched.task.result().await?.error {
            Some(error) if error.kind() == ErrorKind::Storage => Err(error),
            _ => Ok(None),
        }
    }
}

impl Drop for Attendant {
    fn drop(&mut self) {
        if !self.has_left {
            lock(&self.shared.attendants.at_work).remove(&self.thread);
        }
    }
}

fn pause_after(shared: &Shared, thread: &ThreadId, error: &Error) {
    if !shared.places.is_closed() {
        tracing::warn!(%thread, %error, "cannot go on with a thread; trying again later");
    }
    shared.attendants.pass_over(thread, PassedOver::Until(Instant::now() + PAUSE_AFTER_FAILURE));
}

/// In a task of its own, so that the thread's run can go on as soon as its wait is answered.
async fn answer_aside(shared: Arc<Shared>, thread: ThreadId, id: TraceId, run: Run, place: OwnedSemaphorePermit) {
    let outcome = match aside::answer(&shared, &thread, &id, run, place).await {
        Err(refusal) if is_refusal(&refusal) => inbox::dismiss(&shared, &thread, &id, refusal).await.map(drop),
        outcome => outcome,
    };
    lock(&shared.attendants.with_aside).remove(&thread);
    match outcome {
        Ok(()) => wake(&shared, &thread),
        Err(error) if is_race(&error) => {}
        Err(error) => pause_after(&shared, &thread, &error),
    }
}

/// Whether another process has come first.
fn is_race(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::ThreadBusy | ErrorKind::Conflict)
}

/// Whether trying again would meet the same error.
fn is_refusal(error: &Error) -> bool {
    let is_outage = matches!(error.kind(), ErrorKind::Storage | ErrorKind::Interrupted) || error.is_transient();
    !is_outage && !is_race(error)
}
