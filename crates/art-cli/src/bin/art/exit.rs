//! Exit statuses, and how a failure is reported.

use art_agent::RunStatus;
use art_core::{Error, ErrorKind};
use serde_json::json;

use crate::terminal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Suspended = 3,
    StoppedEarly = 4,
    Interrupted = 130,
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Success => Self::Success,
            RunStatus::Suspended => Self::Suspended,
            RunStatus::Cancelled => Self::Interrupted,
            RunStatus::Error => Self::Failure,
            _ => Self::StoppedEarly,
        }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidConfig | ErrorKind::UnknownProvider => Self::Usage,
            _ => Self::Failure,
        }
    }
}

/// An error that ends a command before it has printed its result.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    pub(crate) exit: Exit,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { exit: Exit::from(&error), error }
    }
}

impl Failure {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::InvalidConfig, message).into()
    }

    pub(crate) fn report(self, as_json: bool) -> Exit {
        if !as_json || terminal::print_json(&json!({"status": "error", "error": self.error})).is_err() {
            terminal::error(self.error.message());
        }
        self.exit
    }
}

/// Arguments that do not parse still owe `--json` its one object.
pub(crate) fn usage(error: &clap::Error) -> ! {
    let wants_json = std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    if !wants_json || !error.use_stderr() {
        error.exit();
    }
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    std::process::exit(Failure::usage(cause).report(true) as i32)
}
