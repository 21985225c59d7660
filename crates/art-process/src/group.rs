//! A process group that ends with its owner.

use std::{io, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use crate::IfOrphaned;

/// A command together with whatever it starts. Dropping it kills them all.
#[derive(Debug)]
pub struct ProcessGroup {
    id: Pid,
    /// The group's leader. It is not reaped before the group is dropped, so the id cannot pass to another group.
    _keeper: Child,
}

impl ProcessGroup {
    /// Makes `command` start in a new group. This needs `/bin/sh`.
    pub fn around(command: &mut Command, if_orphaned: IfOrphaned) -> io::Result<Self> {
        let keeper = Command::new("/bin/sh")
            .args(["-c", keeper_script(if_orphaned)])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = keeper.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        command.process_group(id.as_raw_nonzero().get());
        Ok(Self { id, _keeper: keeper })
    }

    /// Asks every process in it to end.
    pub fn terminate(&self) {
        kill_process_group(self.id, Signal::TERM).ok();
    }

    /// Kills every process in it.
    pub fn kill(&self) {
        kill_process_group(self.id, Signal::KILL).ok();
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The script waits on a pipe that only this process holds, so it goes on when this process has gone.
fn keeper_script(if_orphaned: IfOrphaned) -> &'static str {
    match if_orphaned {
        IfOrphaned::Kill => "trap '' HUP INT TERM; read line; kill -s KILL 0",
        IfOrphaned::TerminateFirst => "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 1; kill -s KILL 0",
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn sleeper(if_orphaned: IfOrphaned) -> (ProcessGroup, Child) {
        let mut command = Command::new("sleep");
        let group = ProcessGroup::around(command.arg("60"), if_orphaned).unwrap();
        (group, command.spawn().unwrap())
    }

    #[tokio::test]
    async fn the_group_ends_when_our_pipe_closes_as_it_does_when_we_are_killed() {
        for (if_orphaned, signal) in [(IfOrphaned::Kill, Signal::KILL), (IfOrphaned::TerminateFirst, Signal::TERM)] {
            let (mut group, mut member) = sleeper(if_orphaned);
            drop(group._keeper.stdin.take());
            assert_eq!(member.wait().await.unwrap().signal(), Some(signal.as_raw()));
        }
    }

    #[tokio::test]
    async fn dropping_the_group_kills_it() {
        let (group, mut member) = sleeper(IfOrphaned::TerminateFirst);
        drop(group);
        assert_eq!(member.wait().await.unwrap().signal(), Some(Signal::KILL.as_raw()));
    }
}
