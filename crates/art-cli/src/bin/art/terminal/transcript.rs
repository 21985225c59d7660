//! Messages of a chat that are printed after they were written.

use console::Style;

use super::{inert, live, markdown, note, write_line};

const MOST_LINES: usize = 20;

/// As the prompt would have shown it.
pub(crate) fn show_question(text: &str) {
    write_line(&question_line(text));
}

pub(super) fn question_line(text: &str) -> String {
    let shown = console::truncate_str(&inert(text.trim()), MOST_LINES * 80, "…")
        .lines()
        .take(MOST_LINES)
        .collect::<Vec<_>>()
        .join("\n  ");
    Style::new().bold().for_stderr().apply_to(format!("> {shown}")).to_string()
}

pub(crate) fn show_earlier_answer(text: &str) {
    let rendered = markdown::render(text, live::size().1);
    rendered.lines().take(MOST_LINES).for_each(write_line);
    match rendered.lines().skip(MOST_LINES).count() {
        0 => {}
        rest => note(&format!("… {rest} more lines")),
    }
}
