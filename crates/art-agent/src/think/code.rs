//! Tells whether a tag stands in Markdown code.
//!
//! Fences and well-formed spans are read as CommonMark reads them. It would also pair a stray backtick with the next
//! one, wherever that is, and so show thinking or hide an answer. Here the characters beside a backtick count too.

/// How far after a tag the end of its span is looked for. A stream is held back meanwhile.
const MOST_SPAN_BYTES: usize = 4096;
const MOST_OPEN_SPANS: usize = 8;
const SHORTEST_FENCE: usize = 3;

/// Whether a tag is in an inline span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum InSpan {
    Yes,
    No,
    /// It is between backticks that may be strays.
    Perhaps,
    /// More text will tell.
    TooEarly,
}

/// What is open at the end of a growing text. It reads only when a tag comes, and each character once.
#[derive(Debug, Default)]
pub(super) struct Code {
    read: usize,
    line_start: usize,
    line: Line,
    previous: Option<char>,
    is_escaped: bool,
    fence: Option<Fence>,
    /// Each of another length, the innermost last.
    openers: Vec<Opener>,
}

/// What the line has held so far.
#[derive(Clone, Copy, Debug, Default)]
enum Line {
    /// White space, and the marks of block quotes.
    #[default]
    Blank,
    ListMarker,
    /// It opens or closes this fence if it ends here.
    Fence(Fence),
    Text,
}

#[derive(Clone, Copy, Debug)]
struct Fence {
    mark: char,
    length: usize,
    column: usize,
}

/// Backticks that may have opened a span.
#[derive(Debug)]
struct Opener {
    length: usize,
    end: usize,
    is_before_space: bool,
    is_after_letter: bool,
}

impl Opener {
    fn looks_stray(&self) -> bool {
        self.length == 1 && (self.is_before_space || self.is_after_letter)
    }

    /// A short span seldom runs over the end of a line, so one from an earlier line gives way to a new one.
    fn is_left_over(&self, line_start: usize) -> bool {
        self.end <= line_start && self.length < SHORTEST_FENCE
    }
}

impl Code {
    /// Takes no notice of the text before `start`.
    pub(super) fn starting_at(start: usize) -> Self {
        Self { read: start, line_start: start, ..Self::default() }
    }

    /// Reads what is new in `text`, which a tag follows.
    pub(super) fn catch_up(&mut self, text: &str) {
        while let Some(letter) = text[self.read..].chars().next() {
            let mut length = letter.len_utf8();
            match letter {
                '`' | '~' => {
                    let (run, next) = run_of(letter, &text[self.read..]);
                    length = run;
                    self.read_run(letter, run, next.unwrap_or('<'));
                }
                '\n' => self.end_line(),
                _ => self.read_letter(letter),
            }
            self.read += length;
            self.previous = Some(letter);
            self.is_escaped = letter == '\\' && !self.is_escaped;
        }
    }

    pub(super) fn is_in_fence(&self) -> bool {
        self.fence.is_some() && !matches!(self.line, Line::Fence(_))
    }

    /// Keeps only the spans that clearly began, and on this line.
    pub(super) fn forget_doubtful_spans(&mut self) {
        self.openers.retain(|opener| !opener.looks_stray() && opener.end > self.line_start);
    }

    /// `rest` begins with `tag`, whose block `close` ends. If `is_last`, no more text will come.
    pub(super) fn in_span(&self, tag: &str, close: &str, rest: &str, is_last: bool) -> InSpan {
        if self.openers.is_empty() {
            return InSpan::No;
        }
        let is_all = is_last || rest.len() >= MOST_SPAN_BYTES;
        let rest = &rest[..rest.floor_char_boundary(MOST_SPAN_BYTES)];
        let mut at = 0;
        while let Some(distance) = rest[at..].find(['`', '\n']) {
            at += distance;
            if let Some(line) = rest[at..].strip_prefix('\n') {
                if line.trim_start_matches([' ', '\t', '\r']).starts_with('\n') {
                    return InSpan::No;
                }
                at += 1;
                continue;
            }
            let (length, next) = run_of('`', &rest[at..]);
            if next.is_none() && !is_all {
                break;
            }
            if let Some(opener) = self.openers.iter().find(|opener| opener.length == length) {
                return self.judge_span(opener, tag, close, &rest[..at], next);
            }
            at += length;
        }
        if is_all { InSpan::No } else { InSpan::TooEarly }
    }

    /// `inside` runs from the tag to backticks that match the opener, and `next` follows those.
    fn judge_span(&self, opener: &Opener, tag: &str, close: &str, inside: &str, next: Option<char>) -> InSpan {
        let is_padded = opener.is_before_space;
        let is_even = inside.ends_with(char::is_whitespace) == is_padded;
        let begins_with_tag = self.read - opener.end <= usize::from(is_padded);
        if begins_with_tag && !is_padded && inside == tag {
            return InSpan::Yes;
        }
        if next.is_some_and(|next| next.is_ascii_alphanumeric()) {
            // These backticks open a span, and close none.
            return InSpan::No;
        }
        let is_one_line = opener.end > self.line_start && !inside.contains('\n');
        let holds_only_markup = begins_with_tag && inside.trim_end().ends_with('>');
        let is_neat = opener.length > 1 || is_even && (!opener.looks_stray() || holds_only_markup);
        let holds_whole_block = inside.contains(close) && (!is_padded || opener.length >= SHORTEST_FENCE);
        if is_neat && (is_one_line || holds_whole_block) { InSpan::Yes } else { InSpan::Perhaps }
    }

    fn read_letter(&mut self, letter: char) {
        let in_fence = self.fence.is_some();
        self.line = match self.line {
            Line::Fence(_) if !in_fence || letter.is_whitespace() => self.line,
            Line::Blank | Line::ListMarker if letter.is_whitespace() || letter == '>' => self.line,
            Line::Blank | Line::ListMarker if matches!(letter, '-' | '*' | '+' | '0'..='9' | '.' | ')') => {
                Line::ListMarker
            }
            _ => Line::Text,
        };
    }

    fn end_line(&mut self) {
        if let Line::Fence(fence) = self.line {
            self.fence = if self.fence.is_some() { None } else { Some(fence) };
        }
        if matches!(self.line, Line::Blank | Line::Fence(_)) {
            self.openers.clear();
        }
        self.openers.retain(|opener| !opener.looks_stray());
        self.line = Line::Blank;
        self.line_start = self.read + 1;
    }

    fn read_run(&mut self, mark: char, length: usize, next: char) {
        let column = self.read - self.line_start;
        if let Some(open) = self.fence {
            let matches_open = mark == open.mark && length >= open.length && column <= open.column + 3;
            self.line = if matches_open && matches!(self.line, Line::Blank) { Line::Fence(open) } else { Line::Text };
            return;
        }
        self.line = match self.line {
            Line::Blank | Line::ListMarker if length >= SHORTEST_FENCE => Line::Fence(Fence { mark, length, column }),
            // More backticks on its line make a span of what began like a fence.
            Line::Fence(fence) if fence.mark == '~' || mark == '~' => self.line,
            _ => Line::Text,
        };
        if mark == '`' {
            self.pair_backticks(length, next);
        }
    }

    fn pair_backticks(&mut self, length: usize, next: char) {
        let previous = self.previous.unwrap_or(' ');
        if let Some(index) = self.openers.iter().position(|opener| opener.length == length) {
            let opener = &self.openers[index];
            let is_after_space = previous.is_whitespace();
            let brackets_tag = next == '<' && matches!(previous, '(' | '[' | '"' | '*');
            let looks_opening = if next.is_whitespace() {
                is_after_space && !opener.is_before_space
            } else {
                is_after_space || brackets_tag || opener.looks_stray()
            };
            // Then the earlier one was a stray.
            let opens_anew = looks_opening && (length == 1 || opener.is_left_over(self.line_start));
            self.openers.truncate(index);
            if !opens_anew {
                return;
            }
        }
        self.openers.retain(|opener| !opener.is_left_over(self.line_start));
        if !self.is_escaped && self.openers.len() < MOST_OPEN_SPANS {
            self.openers.push(Opener {
                length,
                end: self.read + length,
                is_before_space: next.is_whitespace(),
                is_after_letter: previous.is_ascii_alphanumeric(),
            });
        }
    }
}

/// How many times `text` begins with `mark`, and what follows.
fn run_of(mark: char, text: &str) -> (usize, Option<char>) {
    let after = text.trim_start_matches(mark);
    (text.len() - after.len(), after.chars().next())
}
