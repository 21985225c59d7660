//! Runs `art` on a pseudo-terminal of 80 by 24, which is its controlling terminal.

use std::{
    fs::File,
    io::{Read, Write},
    sync::{Arc, Mutex},
};

use nix::pty::{Winsize, openpty};
use tokio::process::{Child, Command};

use crate::sandbox::{Sandbox, wait_until};

pub(crate) const ROWS: u16 = 24;
pub(crate) const COLUMNS: u16 = 80;

pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub(crate) fn start(sandbox: &Sandbox, arguments: &[&str], typed_ahead: &str) -> Self {
        let ends = openpty(&Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let (mut keyboard, device) = (File::from(ends.master), ends.slave);
        keyboard.write_all(typed_ahead.as_bytes()).unwrap();

        let art = sandbox.command(arguments).into_std();
        let mut command = Command::new("setsid");
        command.arg("--ctty").arg(art.get_program()).args(art.get_args()).current_dir(sandbox.work());
        command.env_clear().envs(art.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TERM", "xterm");
        command.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap()).stderr(device);

        let unread = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, printed) = (keyboard.try_clone().unwrap(), unread.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                printed.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { child: command.kill_on_drop(true).spawn().unwrap(), keyboard, unread }
    }

    /// Waits for the next prompt, and gives what was printed since the last, without escape sequences.
    pub(crate) async fn page(&self) -> String {
        let text = || console::strip_ansi_codes(&String::from_utf8_lossy(&self.unread.lock().unwrap())).into_owned();
        wait_until(|| text().split_once("Allow it?").is_some_and(|(_, prompt)| prompt.contains(": "))).await;
        let page = text();
        self.unread.lock().unwrap().clear();
        page
    }

    /// Waits for `end`, and gives what was printed up to and with it.
    pub(crate) async fn raw_until(&self, end: &str) -> String {
        let find = |unread: &[u8]| unread.windows(end.len()).position(|window| window == end.as_bytes());
        wait_until(|| find(&self.unread.lock().unwrap()).is_some()).await;
        let mut unread = self.unread.lock().unwrap();
        let length = find(&unread).unwrap() + end.len();
        String::from_utf8_lossy(unread.drain(..length).as_slice()).into_owned()
    }

    /// Waits until the line editor reads again, and gives what was printed before, without escape sequences.
    pub(crate) async fn prompt(&self) -> String {
        const BRACKETED_PASTE_ON: &str = "\u{1b}[?2004h";
        console::strip_ansi_codes(&self.raw_until(BRACKETED_PASTE_ON).await).into_owned()
    }

    pub(crate) async fn say(&mut self, line: &str) -> String {
        self.press(&format!("{line}\r"));
        self.prompt().await
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) async fn exit_code(mut self) -> i32 {
        wait_until(|| self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().await.unwrap().code().unwrap()
    }
}
