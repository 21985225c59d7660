//! How running functions reach their driver.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
};

use art_core::{
    Error,
    journal::{ChildSpending, Resolution, StepEnd, StepRef, StepStart, Suspension},
};
use futures_util::task::AtomicWaker;
use tokio::sync::oneshot;

use crate::RunEvent;

/// The driver answers each once it is stored, and never if the run stops first.
pub(in crate::driver) enum StepRequest {
    /// Answered with the record that began the step.
    Start(StepStart, oneshot::Sender<u64>),
    Finish(StepEnd, oneshot::Sender<()>),
    Spent(ChildSpending),
    /// Answered, with all the step's answers, when one of these waits has its own. They take the place of the
    /// step's earlier waits.
    Wait(StepRef, Vec<Suspension>, oneshot::Sender<Vec<Resolution>>),
    Event(RunEvent, oneshot::Sender<()>),
    Halt(Halt),
}

/// Why the run must end, whatever its functions would do next.
pub(in crate::driver) enum Halt {
    Failed(Error),
    OverBudget(String),
}

/// Also the waker of the calls, so that the driver knows whether any of them has more to do.
pub(in crate::driver) struct Mailbox {
    requests: Mutex<Vec<StepRequest>>,
    driver: AtomicWaker,
    is_woken: AtomicBool,
}

impl Mailbox {
    pub(in crate::driver) fn new() -> Arc<Self> {
        Arc::new(Self { requests: Mutex::default(), driver: AtomicWaker::new(), is_woken: AtomicBool::new(true) })
    }

    pub(super) fn send(&self, request: StepRequest) {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).push(request);
        self.driver.wake();
    }

    pub(super) async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> StepRequest) -> T {
        let (sender, answer) = oneshot::channel();
        self.send(request(sender));
        match answer.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }

    pub(in crate::driver) fn take(&self) -> Vec<StepRequest> {
        std::mem::take(&mut self.requests.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether the calls are to be polled. `driver` is woken when they are next.
    pub(in crate::driver) fn take_wake(&self, driver: &Waker) -> bool {
        self.driver.register(driver);
        self.is_woken.swap(false, Ordering::SeqCst)
    }

    pub(in crate::driver) fn is_woken(&self) -> bool {
        self.is_woken.load(Ordering::SeqCst)
    }
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Ordering::SeqCst);
        self.driver.wake();
    }
}
