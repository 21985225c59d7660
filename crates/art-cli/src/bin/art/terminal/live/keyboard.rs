//! Reads keys without waiting for them, and without the terminal's echo.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// Gives the terminal its modes back when it is dropped. Ctrl-C stays a signal.
pub(super) struct Keyboard {
    terminal: File,
    usual_modes: Termios,
}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        // Opened anew, since a standard input that does not block would also be the shell's.
        let terminal = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open("/dev/tty")?;
        let keyboard = Self { usual_modes: tcgetattr(&terminal)?, terminal };
        keyboard.take_over()?;
        Ok(keyboard)
    }

    /// What has been typed since the last time.
    pub(super) fn read(&mut self) -> Vec<u8> {
        // After Ctrl-Z, the shell has set its own modes.
        let _ = self.take_over();
        let mut keys = Vec::new();
        // It ends with the error that says that no more keys wait.
        let _ = self.terminal.read_to_end(&mut keys);
        keys
    }

    fn take_over(&self) -> io::Result<()> {
        let mut modes = tcgetattr(&self.terminal)?;
        let line_editing = LocalFlags::ICANON | LocalFlags::ECHO;
        if modes.local_flags.intersects(line_editing) {
            modes.local_flags.remove(line_editing);
            tcsetattr(&self.terminal, SetArg::TCSANOW, &modes)?;
        }
        Ok(())
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = tcsetattr(&self.terminal, SetArg::TCSANOW, &self.usual_modes);
    }
}
