//! A program that runs beside a test.

use std::{
    fs,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use tempfile::NamedTempFile;

/// The longest wait for anything. Only a failing test waits that long.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

/// Dropping it ends it.
pub(super) struct Daemon {
    process: Child,
    output: NamedTempFile,
}

impl Daemon {
    pub(super) fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let process = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        Self { process: process.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program())), output }
    }

    fn printed(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap_or_default()
    }

    /// Waits for a whole line that holds `marker`, and gives the word after it.
    pub(super) async fn word_after(&mut self, marker: &str) -> String {
        let began = Instant::now();
        loop {
            let printed = self.printed();
            if let Some((line, _)) = printed.split_once(marker).and_then(|(_, rest)| rest.split_once('\n')) {
                return line.split_whitespace().next().unwrap_or_default().to_owned();
            }
            let is_running = self.process.try_wait().unwrap().is_none();
            assert!(is_running && began.elapsed() < PATIENCE, "the program never printed {marker:?}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("Process {} printed:\n{}", self.process.id(), self.printed());
        }
    }
}
