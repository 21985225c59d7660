//! Keeping a command away from our terminal.

use std::{fs::File, io, os::fd::AsRawFd};

use tokio::process::Command;

/// Starts the command without a controlling terminal, so that a prompt on `/dev/tty` fails at once.
///
/// `setsid` would do that too, but would take the command out of the group that ends it.
#[allow(unsafe_code, reason = "there is no safe way to act between fork and exec")]
pub(super) fn detach(command: &mut Command) {
    let Ok(terminal) = File::open("/dev/tty") else { return };
    let give_up_terminal = move || {
        // SAFETY: the descriptor is open, since the closure owns it, and this request takes no argument.
        let outcome = unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY as _) };
        if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(give_up_terminal) };
}
