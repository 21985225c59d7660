//! Prints how a run ended, and what to do next.

use art_agent::{RunResult, RunStatus};
use art_core::Citation;

use super::{Waiter, error, gist, list_waits, note, print_json, print_line, warn};
use crate::exit::{Exit, Failure};

/// `was_streamed` says that the answer is on the screen already.
pub(crate) fn report(result: &RunResult, as_json: bool, was_streamed: bool) -> Result<Exit, Failure> {
    let exit = result.error.as_ref().map_or_else(|| result.status.into(), Exit::from);
    if as_json {
        print_json(result)?;
        return Ok(exit);
    }
    let is_answer = matches!(result.status, RunStatus::Success | RunStatus::Partial);
    if is_answer {
        if !was_streamed && let Some(answer) = &result.response {
            print_line(answer)?;
        }
        list_sources(&result.citations);
    }
    if let Some(reason) = &result.reason {
        warn(reason);
    }
    if let Some(failure) = &result.error {
        error(failure.message());
    }
    say_how_to_continue(result);
    Ok(exit)
}

fn say_how_to_continue(result: &RunResult) {
    let thread = result.thread_id.as_str();
    let has_work_to_keep = result.iterations > 0;
    if !result.suspensions.is_empty() {
        list_waits(&result.suspensions, Waiter::Thread(thread));
    } else if matches!(result.status, RunStatus::Cancelled | RunStatus::Error) && has_work_to_keep {
        note(&format!("`{}` continues the run.", command_line("art resume", thread, &[])));
    } else if result.status == RunStatus::IterationLimit {
        note(&format!("`{}` continues the run.", command_line("art resume", thread, &["--max-iterations", "N"])));
    } else if result.status == RunStatus::BudgetExceeded {
        let spent = result.usage.cost.as_ref().map(|cost| format!("It has cost {cost}. ")).unwrap_or_default();
        note(&format!(
            "{spent}`{}` with a higher --budget-… flag continues the run.",
            command_line("art resume", thread, &[])
        ));
    }
}

pub(crate) fn list_sources(citations: &[Citation]) {
    for Citation { url, title, .. } in citations {
        let title = title.as_ref().map(|title| format!(" ({})", gist(title, 80))).unwrap_or_default();
        note(&format!("source: {}{title}", gist(url, url.len())));
    }
}

/// A command on a thread or a job, safe to paste into a shell whatever its name.
pub(crate) fn command_line(command: &str, name: &str, flags: &[&str]) -> String {
    let flags: String = flags.iter().map(|flag| format!(" {}", quoted(flag))).collect();
    if name.starts_with('-') {
        format!("{command}{flags} -- {}", quoted(name))
    } else {
        format!("{command} {}{flags}", quoted(name))
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "-_./:".contains(letter));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
