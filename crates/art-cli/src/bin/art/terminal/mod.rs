//! Everything that is printed. Results go to standard output, and all else to standard error.

mod approval;
#[cfg(feature = "embedded")]
pub(crate) mod download;
mod line;
pub(crate) mod live;
mod markdown;
mod outcome;
mod output;
mod request;
mod transcript;
mod view;
mod waits;

use std::{
    borrow::Cow,
    io::{ErrorKind, IsTerminal, Write},
};

use console::Style;

pub(crate) use approval::{AskPerson, ValueReply, ask_about, ask_for_value, prompt_interrupted};
pub(crate) use line::{Line, LineEditor};
pub(crate) use outcome::{command_line, list_sources, report};
use request::describe;
pub(crate) use transcript::{show_earlier_answer, show_question};
pub(crate) use view::{LiveText, RunView};
pub(crate) use waits::{Waiter, list_waits, request_of, utc, wait_line};

use crate::exit::Failure;

pub(crate) fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Whether the answer is shown as it comes. A pipe gets it at the end, so a discarded attempt never reaches a script.
pub(crate) fn streams(as_json: bool) -> bool {
    !as_json && std::io::stdout().is_terminal()
}

/// A reader that has gone away, such as `head`, is no failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut out = std::io::stdout();
    let text = if out.is_terminal() { inert(text) } else { text.into() };
    match live::above(|| out.write_all(text.as_bytes()).and_then(|()| out.flush())) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(art_core::Error::new(art_core::ErrorKind::Other, format!("cannot write the output: {error}")).into())
        }
        _ => Ok(()),
    }
}

pub(crate) fn print_line(text: &str) -> Result<(), Failure> {
    print(&format!("{text}\n"))
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print_line(&serde_json::json!(value).to_string())
}

/// What a person has asked a chat for. It is no answer of the model, so a pipe does not get it.
pub(crate) fn inform(text: &str) {
    styled(Style::new(), text);
}

pub(crate) fn note(text: &str) {
    styled(Style::new().dim(), text);
}

pub(crate) fn warn(text: &str) {
    styled(Style::new().yellow(), &format!("warning: {text}"));
}

pub(crate) fn error(text: &str) {
    styled(Style::new().red(), &format!("error: {text}"));
}

fn styled(style: Style, text: &str) {
    write_line(&style.for_stderr().apply_to(inert(text)).to_string());
}

/// `line` must be inert, but for its styles.
fn write_line(line: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = live::above(|| writeln!(std::io::stderr(), "{line}"));
}

/// Text from a model or a tool must not move the cursor or reorder a line: it could hide what a person approves.
fn inert(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let text = text.replace("\r\n", "\n");
    text.chars().map(|letter| if acts(letter) { letter.escape_unicode().to_string() } else { letter.into() }).collect()
}

/// The beginning of `text` on one line.
pub(crate) fn gist(text: &str, width: usize) -> String {
    let line: String = text.split_whitespace().flat_map(|word| word.chars().chain([' '])).take(width * 2).collect();
    console::truncate_str(line.trim_end(), width, "…").into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_are_shown_and_not_obeyed() {
        assert_eq!(super::inert("rm x\r\u{1b}[2Kls\u{202e}\r\né\t"), "rm x\\u{d}\\u{1b}[2Kls\\u{202e}\né\t");
    }
}
