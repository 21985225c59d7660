//! Shows a call that waits for a decision: all of it, and every character.

use std::collections::VecDeque;

use art_core::ApprovalRequest;
use console::{Style, Term, measure_text_width};

use super::{styled, warn};

const INDENT: &str = "  ";
/// Longer runs of white space are counted instead of printed, so that they push nothing out of sight.
const MOST_EMPTY_LINES: usize = 3;
const MOST_SPACES: usize = 80;

/// The lines of a request that have not been printed yet.
pub(super) struct Listing {
    lines: VecDeque<StyledLine>,
}

struct StyledLine {
    style: Style,
    indent: &'static str,
    text: String,
    /// How many bytes of the text are on earlier rows.
    printed: usize,
}

/// Prints a request where nobody is asked, so that there is no paging.
pub(crate) fn describe(request: &ApprovalRequest) {
    let listing = Listing::of(request);
    for line in &listing.lines {
        styled(line.style.clone(), &format!("{}{}", line.indent, line.text));
    }
    let Some((rows, columns)) = Term::stderr().size_checked() else { return };
    let rows_of = |line: &StyledLine| (line.indent.len() + measure_text_width(&line.text)).div_ceil(columns.into());
    let needed: usize = listing.lines.iter().map(|line| rows_of(line).max(1)).sum();
    // The advice that follows, and the shell's prompt, take rows too.
    if needed + 6 > rows.into() {
        warn(&format!("the call above takes {needed} rows; scroll up and read all of it before you answer"));
    }
}

impl Listing {
    pub(super) fn of(request: &ApprovalRequest) -> Self {
        let mut listing = Self { lines: VecDeque::new() };
        listing.add(&format!("? {}", request.reason), "", |_| Style::new().yellow().bold());
        let shown = request.preview.as_deref().unwrap_or(request.call.arguments());
        let is_diff = shown.lines().any(|line| line.starts_with("@@"));
        listing.add(shown, INDENT, |line| match line.as_bytes().first() {
            Some(b'+') if is_diff => Style::new().green(),
            Some(b'-') if is_diff => Style::new().red(),
            _ => Style::new(),
        });
        listing
    }

    fn add(&mut self, text: &str, indent: &'static str, style_of: impl Fn(&str) -> Style) {
        let is_empty = |line: &str| line.trim_matches([' ', '\t']).is_empty();
        let mut push = |style, text| self.lines.push_back(StyledLine { style, indent, text, printed: 0 });
        let lines: Vec<_> = text.split_terminator('\n').collect();
        for run in lines.chunk_by(|line, next| is_empty(line) && is_empty(next)) {
            if run.len() > MOST_EMPTY_LINES {
                push(Style::new().dim(), format!("[{} empty lines]", run.len()));
            } else {
                run.iter().for_each(|line| push(style_of(line), visible(line)));
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Wraps the lines itself, so that it knows how many rows they take.
    pub(super) fn print_page(&mut self, rows: usize, columns: usize) {
        for _ in 0..rows {
            let Some(line) = self.lines.front_mut() else { return };
            let row = first_row(&line.text[line.printed..], columns.saturating_sub(line.indent.len()));
            styled(line.style.clone(), &format!("{}{row}", line.indent));
            line.printed += row.len();
            if line.printed == line.text.len() {
                self.lines.pop_front();
            }
        }
    }
}

/// As much of `text` as fits in `columns`, and at least one character.
fn first_row(text: &str, columns: usize) -> &str {
    let mut used = 0;
    for (at, letter) in text.char_indices() {
        // Terminals differ on marks that join a letter, so each gets a column.
        used += measure_text_width(letter.encode_utf8(&mut [0; 4])).max(1);
        if used > columns && at > 0 {
            return &text[..at];
        }
    }
    text
}

fn visible(line: &str) -> String {
    let letters: Vec<char> = line.replace('\t', "    ").chars().collect();
    let mut shown = String::new();
    for run in letters.chunk_by(|letter, next| *letter == ' ' && *next == ' ') {
        match run {
            [letter] if is_invisible(*letter) => shown.extend(letter.escape_unicode()),
            spaces if spaces.len() > MOST_SPACES => shown.push_str(&format!(" [{} spaces] ", spaces.len())),
            _ => shown.extend(run),
        }
    }
    shown
}

/// What acts on a terminal, reorders a line, prints as nothing, or passes for a space.
fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || letter.is_whitespace() && letter != ' '
        || matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(letter, '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use art_core::ToolCall;

    use super::*;

    #[test]
    fn nothing_is_invisible_and_white_space_is_counted() {
        let mut request = ApprovalRequest::new(ToolCall::new("shell", "{}"), "Why.");
        let (lines, spaces) = ("\n \t".repeat(60), " ".repeat(3_000));
        request.preview = Some(format!("a\r\n\n\u{1b}[2K\u{202e}\u{200b}\u{a0}é{lines}\nb{spaces}c\td"));
        let shown: Vec<_> = Listing::of(&request).lines.into_iter().map(|line| line.text).collect();
        let escapes = r"\u{1b}[2K\u{202e}\u{200b}\u{a0}é";
        assert_eq!(shown, ["? Why.", r"a\u{d}", "", escapes, "[60 empty lines]", "b [3000 spaces] c    d"]);
    }

    #[test]
    fn a_row_is_measured_in_columns() {
        assert_eq!([first_row("abcd", 3), first_row("日本語", 5), first_row("日本", 0)], ["abc", "日本", "日"]);
    }
}
