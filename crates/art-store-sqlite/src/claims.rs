//! Claims on threads, as operating system file locks, which end with their process however it dies.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use art_core::{Error, ErrorKind, ThreadId};
use sha2::{Digest, Sha256};

use crate::{connect::while_busy, fault::Fault, files};

/// Taking a claim holds this file's lock shared, and probing a claim holds it alone. So a probe, which briefly locks
/// the thread's file, never makes a free thread look busy.
const GATE: &str = "gate";
const EXTENSION: &str = "lock";

pub(crate) struct Claims {
    folder: PathBuf,
    lock_timeout: Duration,
    first_claim: Once,
}

/// A locked file. Dropping it ends the claim.
pub(crate) struct Claim {
    file: File,
    path: PathBuf,
}

impl Claims {
    pub(crate) fn beside(database: &Path, lock_timeout: Duration) -> Self {
        let mut folder = database.as_os_str().to_owned();
        folder.push("-locks");
        Self { folder: folder.into(), lock_timeout, first_claim: Once::new() }
    }

    pub(crate) fn take(&self, thread: &ThreadId) -> Result<Claim, Fault> {
        files::create_private_folder(&self.folder)?;
        // What a sweep cannot remove does no harm.
        self.first_claim.call_once(|| drop(self.sweep()));
        let gate = files::open_private(&self.folder.join(GATE))?;
        while_busy(self.lock_timeout, || Ok(gate.try_lock_shared().map_err(io::Error::from)?))?;
        let busy = || Error::new(ErrorKind::ThreadBusy, format!("thread {thread} has a run going; wait for it"));
        Ok(Claim::try_take(self.file_of(thread))?.ok_or_else(busy)?)
    }

    pub(crate) fn is_taken(&self, thread: &ThreadId) -> Result<bool, Fault> {
        let file = match File::open(self.file_of(thread)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let gate = File::open(self.folder.join(GATE))?;
        while_busy(self.lock_timeout, || Ok(gate.try_lock().map_err(io::Error::from)?))?;
        let is_taken = match file.try_lock_shared() {
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        };
        gate.unlock()?;
        Ok(is_taken?)
    }

    fn file_of(&self, thread: &ThreadId) -> PathBuf {
        let name: String = Sha256::digest(thread.as_str()).iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(name).with_extension(EXTENSION)
    }

    /// Removes the files that killed processes left.
    fn sweep(&self) -> io::Result<()> {
        let gate = files::open_private(&self.folder.join(GATE))?;
        gate.try_lock()?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION)
                && let Some(stale) = Claim::try_take(path)?
                && !REMOVES_ITS_FILE
            {
                fs::remove_file(&stale.path)?;
            }
        }
        gate.unlock()
    }
}

impl Claim {
    fn try_take(path: PathBuf) -> io::Result<Option<Self>> {
        loop {
            let file = files::open_private(&path)?;
            match file.try_lock() {
                Ok(()) if is_still_at(&file, &path)? => return Ok(Some(Self { file, path })),
                // Its holder removed it after we had opened it.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if REMOVES_ITS_FILE {
            drop(fs::remove_file(&self.path));
        }
        // Closing is not enough while a child that is being started still shares the handle.
        drop(self.file.unlock());
    }
}

/// Removal is safe only where [`is_still_at`] can tell. Elsewhere it is left to the sweep.
const REMOVES_ITS_FILE: bool = cfg!(unix);

#[cfg(unix)]
fn is_still_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    match fs::metadata(path) {
        Ok(current) => Ok(current.ino() == file.metadata()?.ino()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(not(unix))]
fn is_still_at(_: &File, _: &Path) -> io::Result<bool> {
    Ok(true)
}
