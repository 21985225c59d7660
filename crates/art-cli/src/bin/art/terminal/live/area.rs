//! What the changing rows hold, and how they are drawn.

use std::{
    collections::{BTreeMap, VecDeque},
    io::Write,
    time::Instant,
};

use art_core::CallId;
use console::{Style, Term, measure_text_width, truncate_str};

use super::{Keyboard, Typed};
use crate::terminal::{
    gist, inert, markdown,
    output::{LAST_LINES, output_row},
    transcript::question_line,
};

#[derive(Default)]
pub(super) struct Area {
    /// `None` while a question has the terminal.
    pub(super) keyboard: Option<Keyboard>,
    pub(super) typed: Typed,
    pub(super) last_key: Option<Instant>,
    reply: markdown::Stream,
    /// The rows of the reply's open block, unless it has grown since.
    preview: Option<String>,
    /// The last rows of each running command.
    pub(super) commands: BTreeMap<CallId, VecDeque<String>>,
    /// Lines that have steered the run. They are printed after the reply, as the model reads them.
    pub(super) sent: Vec<String>,
    drawn: Vec<String>,
}

impl Area {
    pub(super) fn read_keys(&mut self) {
        let keys = self.keyboard.as_mut().map(Keyboard::read).unwrap_or_default();
        if !keys.is_empty() {
            self.typed.press(&keys);
            self.last_key = Some(Instant::now());
        }
    }

    pub(super) fn add_to_reply(&mut self, text: &str) {
        self.reply.push(text);
        self.preview = None;
    }

    pub(super) fn end_reply(&mut self) {
        let rest = std::mem::take(&mut self.reply).finish(size().1);
        self.print_reply(&rest);
        self.preview = None;
    }

    pub(super) fn add_output(&mut self, call: &CallId, depth: usize, text: &str) {
        let rows = self.commands.entry(call.clone()).or_default();
        let newest: Vec<_> =
            text.rsplit(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(LAST_LINES).collect();
        rows.extend(newest.iter().rev().map(|line| format!("{}  {}", "  ".repeat(depth), output_row(line))));
        rows.drain(..rows.len().saturating_sub(LAST_LINES));
    }

    pub(super) fn print_sent(&mut self) {
        for line in std::mem::take(&mut self.sent) {
            self.erase();
            write(std::io::stderr(), &format!("{}\n", question_line(&line)));
        }
    }

    fn print_reply(&mut self, lines: &str) {
        if !lines.is_empty() {
            self.erase();
            write(std::io::stdout(), lines);
        }
    }

    pub(super) fn draw(&mut self, waiting: &VecDeque<String>) {
        if self.keyboard.is_none() {
            return;
        }
        let (height, columns) = size();
        if self.preview.is_none() {
            let settled = self.reply.take_settled(columns);
            self.print_reply(&settled);
            self.preview = Some(self.reply.preview(columns));
        }
        if self.reply.is_empty() {
            self.print_sent();
        }
        let mut rows = self.rows(waiting, columns);
        rows.drain(..rows.len().saturating_sub(height.saturating_sub(2).max(1)));
        // A row that wraps would put the count off.
        let rows: Vec<_> =
            rows.iter().map(|row| truncate_str(&row.replace('\t', "    "), columns, "…").into_owned()).collect();
        if rows != self.drawn {
            // The cursor waits in the first row, so that neither a log line nor a resize makes us erase what is above.
            let back = if rows.len() > 1 { format!("\r\x1b[{}A", rows.len() - 1) } else { String::new() };
            write(std::io::stderr(), &format!("{ERASE}{}{back}", rows.join("\n")));
            self.drawn = rows;
        }
    }

    fn rows(&self, waiting: &VecDeque<String>, columns: usize) -> Vec<String> {
        let mut rows: Vec<_> = self.preview.as_deref().unwrap_or_default().lines().map(str::to_owned).collect();
        let dim = Style::new().dim().for_stderr();
        rows.extend(self.commands.values().flatten().map(|row| dim.apply_to(inert(row)).to_string()));
        rows.extend(self.sent.iter().map(|line| question_line(&gist(line, columns))));
        rows.extend(
            waiting.iter().map(|line| dim.apply_to(inert(&format!("next: {}", gist(line, columns)))).to_string()),
        );
        if !self.typed.draft.is_empty() {
            rows.push(draft_row(&self.typed.draft, columns));
        }
        rows
    }

    pub(super) fn erase(&mut self) {
        if !std::mem::take(&mut self.drawn).is_empty() {
            write(std::io::stderr(), ERASE);
        }
    }
}

/// From the start of the cursor's row to the end of the screen.
const ERASE: &str = "\r\x1b[J";

/// As much of the draft's end as fits.
fn draft_row(draft: &str, columns: usize) -> String {
    let end = &draft[draft.ceil_char_boundary(draft.len().saturating_sub(columns * 4))..];
    let mut end = inert(end).replace(['\n', '\t'], " ");
    while measure_text_width(&end) + 2 > columns && !end.is_empty() {
        end.remove(0);
    }
    format!("> {end}")
}

/// The terminal's rows and columns. The last column is left out, since terminals differ on whether it wraps.
pub(in crate::terminal) fn size() -> (usize, usize) {
    let (rows, columns) = Term::stderr().size();
    (rows.into(), usize::from(columns).saturating_sub(1).max(1))
}

fn write(mut terminal: impl Write, text: &str) {
    // There is nowhere to report that the terminal has gone.
    let _ = terminal.write_all(text.as_bytes()).and_then(|()| terminal.flush());
}
