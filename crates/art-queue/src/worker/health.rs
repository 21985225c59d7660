//! Whether a worker can work.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use art_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::lock;

#[derive(Default)]
pub(super) struct Health {
    last_beat: Mutex<Option<Instant>>,
    /// The last error of each activity that is failing.
    faults: Mutex<BTreeMap<&'static str, Error>>,
}

impl Health {
    pub(super) fn set_last_beat(&self, at: Option<Instant>) {
        *lock(&self.last_beat) = at;
    }

    pub(super) fn failed(&self, activity: &'static str, error: &Error) {
        lock(&self.faults).insert(activity, error.clone());
    }

    pub(super) fn recovered(&self, activity: &'static str) {
        lock(&self.faults).remove(activity);
    }

    pub(super) fn check(&self, lease: Duration) -> Result<()> {
        if let Some((activity, error)) = lock(&self.faults).first_key_value() {
            return Err(error.clone().map_message(|cause| format!("{activity} fails: {cause}")));
        }
        match *lock(&self.last_beat) {
            None => Err(Error::new(ErrorKind::InvalidState, "the worker has not started, or has stopped")),
            Some(at) if at.elapsed() > lease => Err(Error::new(ErrorKind::Timeout, "the worker's lease has run out")),
            Some(_) => Ok(()),
        }
    }
}
