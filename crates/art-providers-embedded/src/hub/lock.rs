//! Locks between processes. The system releases one when its holder dies.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use art_core::Result;

use super::cache::create_parent;
use crate::{Progress, error::IoContext, progress::Reporter};

const POLL: Duration = Duration::from_millis(100);

/// Waits for the lock, which lasts as long as the returned file.
pub(crate) async fn lock(path: &Path, report: &Reporter) -> Result<File> {
    create_parent(path)?;
    let file = File::options().create(true).write(true).truncate(false).open(path).cannot("create", path)?;
    let mut reported = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).cannot("lock", path),
            Err(TryLockError::WouldBlock) if reported => {}
            Err(TryLockError::WouldBlock) => report(&Progress::Waiting),
        }
        reported = true;
        tokio::time::sleep(POLL).await;
    }
}
