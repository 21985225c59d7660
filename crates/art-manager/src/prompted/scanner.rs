//! Splitting a reply's text into what is shown and what is call markup.
//!
//! Every decision is made one character at a time, so it cannot depend on how the text was cut into tokens.

use std::mem::take;

use art_core::{Error, ErrorKind, Result, ToolSet};

use super::markup::{self, CLOSE, FENCE, OPEN, after_fence};

const MOST_MARKUP_BYTES: usize = 16 << 20;
/// How much white space and code fence may be held back in case a call follows.
const MOST_LEAD_IN_BYTES: usize = 128;
const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";

pub(super) enum Piece {
    Text(String),
    Markup(String),
}

#[derive(Default)]
pub(super) struct Scanner {
    tools: ToolSet,
    mode: Mode,
    /// Text that may yet turn out to be markup.
    held: String,
    pieces: Vec<Piece>,
    shown: Shown,
    /// Whether the fence that was opened around a call has yet to close.
    awaits_fence: bool,
    has_markup: bool,
}

#[derive(Default)]
enum Mode {
    /// Nothing is shown yet, and the reply may be a call without tags.
    #[default]
    Start,
    /// It begins like one. Only its end can tell.
    Untagged,
    Text,
    Call(Quotes),
}

/// What the text that was shown has left open.
#[derive(Default)]
struct Shown {
    tail: String,
    backticks: usize,
    in_fence: bool,
    /// Only a tag that opens the reply starts reasoning.
    has_words: bool,
    in_think: bool,
}

/// Whether JSON is inside a string, where a tag is only text.
#[derive(Default)]
struct Quotes {
    inside: bool,
    escaped: bool,
}

impl Scanner {
    pub(super) fn new(tools: ToolSet) -> Self {
        Self { tools, ..Self::default() }
    }

    pub(super) fn push(&mut self, text: &str) -> Result<Vec<Piece>> {
        for c in text.chars() {
            self.step(c);
            if self.held.len() > MOST_MARKUP_BYTES {
                let message = format!("a tool call is longer than {} MiB; set a token cap", MOST_MARKUP_BYTES >> 20);
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
        }
        Ok(take(&mut self.pieces))
    }

    pub(super) fn finish(&mut self) -> Vec<Piece> {
        match self.mode {
            Mode::Untagged if self.is_untagged_call() => self.end_call(0),
            Mode::Start | Mode::Untagged => self.rescan_as_text(),
            Mode::Text | Mode::Call(_) => {}
        }
        if let Mode::Call(_) = self.mode {
            self.end_call(0);
        }
        let held = take(&mut self.held);
        let is_cut_tag = held.contains("<tool_") || held.contains("</tool_");
        if !(is_cut_tag || self.has_markup && held.trim().is_empty()) {
            held.chars().for_each(|c| self.show(c));
        }
        take(&mut self.pieces)
    }

    fn step(&mut self, c: char) {
        self.held.push(c);
        match &mut self.mode {
            Mode::Start => self.look_for_untagged_call(),
            Mode::Untagged => {}
            Mode::Text => self.look_for_tag(),
            Mode::Call(quotes) => {
                quotes.step(c);
                if !quotes.inside && self.held.ends_with(CLOSE) {
                    self.end_call(CLOSE.len());
                } else if !quotes.inside && self.held.ends_with(OPEN) {
                    self.end_call(OPEN.len());
                    self.mode = Mode::Call(Quotes::default());
                }
            }
        }
    }

    fn look_for_untagged_call(&mut self) {
        let text = self.held.trim_start();
        let start: String = after_fence(text).chars().filter(|c| !c.is_whitespace()).collect();
        let start = start.strip_prefix('[').unwrap_or(&start);
        const CALL: &str = r#"{"name""#;
        if start == CALL && !self.tools.is_empty() {
            self.mode = Mode::Untagged;
        } else if self.held.len() > MOST_LEAD_IN_BYTES || !(CALL.starts_with(start) || FENCE.starts_with(text)) {
            self.rescan_as_text();
        }
    }

    /// Without tags it is a call only if it is nothing but JSON, and all of it names tools on offer.
    fn is_untagged_call(&self) -> bool {
        let json = after_fence(self.held.trim()).trim_end_matches('`');
        serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok()
            && markup::read(json).is_ok_and(|calls| calls.iter().all(|call| self.tools.find(call.name()).is_some()))
    }

    fn rescan_as_text(&mut self) {
        self.mode = Mode::Text;
        take(&mut self.held).chars().for_each(|c| self.step(c));
    }

    /// Shows held text until what is left may be the lead-in of a tag.
    fn look_for_tag(&mut self) {
        while !self.held.is_empty() {
            if !self.shown.in_think && self.held.len() <= MOST_LEAD_IN_BYTES && self.claims_held() {
                return;
            }
            let first = self.held.remove(0);
            self.show(first);
        }
    }

    /// Whether all the held text is markup or may become so. What is complete is consumed.
    fn claims_held(&mut self) -> bool {
        let text = self.held.trim_start();
        let tag = if self.shown.in_fence { text } else { after_fence(text) };
        if self.awaits_fence && text == FENCE {
            self.awaits_fence = false;
        } else if tag == OPEN {
            self.awaits_fence |= tag.len() < text.len();
            self.mode = Mode::Call(Quotes::default());
        } else if text != CLOSE {
            return OPEN.starts_with(tag) || CLOSE.starts_with(text) || !self.shown.in_fence && FENCE.starts_with(text);
        }
        self.held.clear();
        true
    }

    fn end_call(&mut self, tag_bytes: usize) {
        self.held.truncate(self.held.len() - tag_bytes);
        self.pieces.push(Piece::Markup(take(&mut self.held)));
        (self.mode, self.has_markup) = (Mode::Text, true);
    }

    fn show(&mut self, c: char) {
        self.shown.step(c);
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(c),
            _ => self.pieces.push(Piece::Text(c.into())),
        }
    }
}

impl Shown {
    fn step(&mut self, c: char) {
        self.backticks = if c == '`' { self.backticks + 1 } else { 0 };
        self.in_fence ^= self.backticks == FENCE.len();
        if c == '<' {
            self.tail.clear();
        }
        if self.tail.len() <= THINK_CLOSE.len() {
            self.tail.push(c);
        }
        // A model that thinks aloud about a call has not made it.
        match self.tail.as_str() {
            THINK_OPEN => self.in_think |= !self.has_words,
            THINK_CLOSE => self.in_think = false,
            tail => self.has_words |= !c.is_whitespace() && !THINK_OPEN.starts_with(tail),
        }
    }
}

impl Quotes {
    fn step(&mut self, c: char) {
        self.inside ^= c == '"' && !self.escaped;
        self.escaped = self.inside && c == '\\' && !self.escaped;
    }
}
