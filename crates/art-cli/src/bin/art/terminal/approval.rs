//! Asks the person at the terminal whether a call may run.

use art_core::{
    Approval, ApprovalRequest, Approver, ToolContext, async_trait,
    journal::{Decision, Suspension},
};
use console::Term;
use tokio::sync::{Mutex, Notify};

use super::{Line, LineEditor, describe, live::Pause, request::Listing, request_of};
use crate::waits;

/// Room under a page for the prompt, which may wrap, and for the answer.
const PROMPT_COLUMNS: usize = 100;

/// Held while a run asks, since delegates work side by side and there is one terminal.
static PROMPT: Mutex<()> = Mutex::const_new(());
static INTERRUPTED: Notify = Notify::const_new();

pub(crate) struct AskPerson;

#[async_trait]
impl Approver for AskPerson {
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval {
        let _prompt = PROMPT.lock().await;
        let _pause = Pause::begin().await;
        let mut request = request.clone();
        if let Some(delegate) = delegate_of(context) {
            request.reason = format!("{delegate}: {}", request.reason);
        }
        match ask_about(&request).await {
            Some(Approval::Deny(Some(reason))) => {
                Approval::Deny(Some(format!("The call was not approved. Reason: {reason}")))
            }
            Some(approval) => approval,
            None => {
                INTERRUPTED.notify_one();
                std::future::pending().await
            }
        }
    }
}

/// A delegate's thread ends in its name.
fn delegate_of(context: &ToolContext) -> Option<&str> {
    context.thread_id().filter(|_| context.depth() > 0)?.as_str().rsplit('/').next()
}

pub(super) fn is_asking() -> bool {
    PROMPT.try_lock().is_err()
}

/// Waits for a Ctrl-C at a run's prompt. It must end the whole run, and a delegate's token would cancel only itself.
pub(crate) async fn prompt_interrupted() {
    INTERRUPTED.notified().await;
}

/// What a person did when asked for a value.
pub(crate) enum ValueReply {
    Given(Decision),
    LeftOpen,
    /// Ctrl-C.
    Interrupted,
}

/// Asks until the answer fits.
pub(crate) async fn ask_for_value(wait: &Suspension) -> ValueReply {
    describe(&request_of(wait));
    loop {
        if let Err(error) = discard_typed_keys() {
            super::error(&format!("cannot ask on this terminal: {error}"));
            return ValueReply::LeftOpen;
        }
        match LineEditor::default().read("Your answer, as JSON or text (Enter leaves it open): ").await {
            Line::Text(text) if !text.trim().is_empty() => match waits::answer(wait, text.trim()) {
                Ok(decision) => return ValueReply::Given(decision),
                Err(failure) => super::error(failure.error.message()),
            },
            Line::Interrupted => return ValueReply::Interrupted,
            _ => return ValueReply::LeftOpen,
        }
    }
}

/// Shows the call a screen at a time, and takes a yes only under the last. `None` after Ctrl-C.
pub(crate) async fn ask_about(request: &ApprovalRequest) -> Option<Approval> {
    let mut listing = Listing::of(request);
    loop {
        // Measured for each page, since the window may be resized.
        let (rows, columns) = Term::stderr().size();
        let (rows, columns) = (usize::from(rows), usize::from(columns).max(1));
        listing.print_page(rows.saturating_sub(PROMPT_COLUMNS.div_ceil(columns)).max(1), columns);
        let is_all_shown = listing.is_empty();
        let prompt = match request.call.name() {
            _ if !is_all_shown => "Allow it? Read on first: Enter shows more, [n]o [REASON] refuses: ",
            "shell" => "Allow it? [y]es, [n]o [REASON], [a]lways this command: ",
            _ => "Allow it? [y]es, [n]o [REASON], [a]lways in this conversation: ",
        };
        if let Err(error) = discard_typed_keys() {
            super::error(&format!("cannot ask on this terminal: {error}"));
            return Some(Approval::Suspend);
        }
        let answer = match LineEditor::default().read(prompt).await {
            Line::Text(text) => parse_answer(&text),
            Line::Interrupted => return None,
            Line::Closed => return Some(Approval::Suspend),
        };
        if matches!(answer, Some(Approval::Deny(_))) || answer.is_some() && is_all_shown {
            return answer;
        }
    }
}

fn parse_answer(text: &str) -> Option<Approval> {
    let text = text.trim();
    let (word, rest) = text.split_once([' ', ',', ':']).unwrap_or((text, ""));
    match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Some(Approval::AllowOnce),
        ("a" | "always", "") => Some(Approval::AllowForSession),
        ("n" | "no", "") => Some(Approval::Deny(None)),
        ("n" | "no", reason) => Some(Approval::Deny(Some(reason.into()))),
        _ => None,
    }
}

/// A key that was pressed before a page was shown is no answer to it.
#[cfg(unix)]
fn discard_typed_keys() -> std::io::Result<()> {
    use nix::sys::termios::{FlushArg, tcflush};
    // The line editor reads the controlling terminal where there is one.
    match std::fs::File::open("/dev/tty") {
        Ok(terminal) => Ok(tcflush(terminal, FlushArg::TCIFLUSH)?),
        Err(_) => Ok(tcflush(std::io::stdin(), FlushArg::TCIFLUSH)?),
    }
}

#[cfg(not(unix))]
fn discard_typed_keys() -> std::io::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves_and_a_no_may_say_why() {
        assert_eq!(parse_answer(" Y "), Some(Approval::AllowOnce));
        assert_eq!(
            parse_answer("No, use Make: it is there"),
            Some(Approval::Deny(Some("use Make: it is there".into())))
        );
        for unclear in ["", "yes, but not there", "a moment", "never"] {
            assert_eq!(parse_answer(unclear), None, "{unclear}");
        }
    }
}
