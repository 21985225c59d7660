//! A server together with what it starts, since wrappers such as `npx` pass no signal on.

pub(crate) use self::system::Group;

#[cfg(unix)]
mod system {
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    /// Waits on a pipe that only we hold, so the group ends even if we are killed.
    const KEEPER: &str = "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 1; kill -s KILL 0";

    /// A process group, killed when it is dropped. Its leader is never reaped before that, so its id stays ours.
    pub(crate) struct Group {
        keeper: Option<Child>,
    }

    impl Group {
        /// Makes `command` start in a new group. On a system without `sh` there is none, and only the child is killed.
        pub(crate) fn around(command: &mut Command) -> Self {
            let keeper = Command::new("/bin/sh")
                .args(["-c", KEEPER])
                .env_clear()
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            let group = Self { keeper: keeper.ok() };
            if let Some(id) = group.id() {
                command.process_group(id.as_raw_nonzero().get());
            }
            group
        }

        pub(crate) fn ask_to_end(&self) {
            self.signal(Signal::TERM);
        }

        pub(crate) fn kill(&self) {
            self.signal(Signal::KILL);
        }

        fn signal(&self, signal: Signal) {
            if let Some(id) = self.id() {
                kill_process_group(id, signal).ok();
            }
        }

        fn id(&self) -> Option<Pid> {
            Pid::from_raw(self.keeper.as_ref()?.id()?.cast_signed())
        }
    }

    impl Drop for Group {
        fn drop(&mut self) {
            self.kill();
        }
    }

    #[tokio::test]
    async fn the_group_ends_when_our_pipe_closes_as_it_does_when_we_are_killed() {
        let mut command = Command::new("sleep");
        let mut group = Group::around(command.arg("60"));
        let mut member = command.spawn().unwrap();
        drop(group.keeper.as_mut().unwrap().stdin.take());
        assert_eq!(member.wait().await.unwrap().code(), None);
    }
}

#[cfg(not(unix))]
mod system {
    /// There are no process groups here, so only the child itself is killed.
    pub(crate) struct Group;

    impl Group {
        pub(crate) fn around(_: &mut tokio::process::Command) -> Self {
            Self
        }

        pub(crate) fn ask_to_end(&self) {}

        pub(crate) fn kill(&self) {}
    }
}
