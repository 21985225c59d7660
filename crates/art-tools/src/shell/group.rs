//! A process group that ends with its owner.

use std::{io, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Waits on a pipe that only we hold, so the group ends even if we are killed.
const KEEPER: &str = "trap '' HUP INT TERM; read line; kill -s KILL 0";

/// Dropping it kills every process in the group.
pub(super) struct Group {
    id: Pid,
    /// The group's leader. It is not reaped before the kill, so the id cannot have passed to another group.
    _keeper: Child,
}

impl Group {
    pub(super) fn start() -> io::Result<Self> {
        let keeper = Command::new(super::SH)
            .args(["-c", KEEPER])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = keeper.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { id, _keeper: keeper })
    }

    pub(super) fn id(&self) -> i32 {
        self.id.as_raw_nonzero().get()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(self.id, Signal::KILL).ok();
    }
}
