//! Messages as text, for the summariser or in its place.

use art_core::{Message, Part};

use crate::{
    state::{Cursor, Item},
    text::{clip, fair_share},
};

/// About `most` bytes of the messages from `from` on, and where the rest begins. Nothing is left out: a message that
/// is longer than a piece goes on in the next.
pub(super) fn piece(items: &[&Item], from: Cursor, most: usize) -> (String, Option<Cursor>) {
    let mut text = String::new();
    for (message, item) in items.iter().enumerate().skip(from.message) {
        let line = describe(&item.message);
        let start = if message == from.message { line.floor_char_boundary(from.byte) } else { 0 };
        let rest = &line[start..];
        if text.len() + rest.len() > most {
            let taken = if text.is_empty() { end_of_words(rest, most) } else { 0 };
            text += &rest[..taken];
            return (text.trim_end().to_owned(), Some(Cursor { message, byte: start + taken }));
        }
        text += rest;
        text.push('\n');
    }
    (text.trim_end().to_owned(), None)
}

/// Where to part `text` within `most` bytes: after a line if there is one, else after a sentence or a word.
fn end_of_words(text: &str, most: usize) -> usize {
    let fitting = &text[..text.floor_char_boundary(most)];
    let after = |mark: &str| fitting.rfind(mark).map(|at| at + mark.len()).filter(|&end| end > most / 2);
    after("\n").or_else(|| after(". ")).or_else(|| after(" ")).unwrap_or(fitting.len())
}

/// The messages in about `most` bytes. Long ones are cut first; where that is not enough, the oldest go.
pub(super) fn shortened(items: &[&Item], most: usize) -> String {
    const LEAST_BYTES: usize = 80;
    const NOTE_BYTES: usize = 32;
    let shown = &items[items.len().saturating_sub((most / (LEAST_BYTES + NOTE_BYTES)).max(1))..];
    let lines: Vec<_> = shown.iter().map(|item| describe(&item.message)).collect();
    let share = fair_share(lines.iter().map(String::len), most.saturating_sub(lines.len() * NOTE_BYTES));
    let mut text = match items.len() - shown.len() {
        0 => String::new(),
        count => format!("({count} earlier messages are not shown.)\n"),
    };
    for line in &lines {
        text += &clip(line, line[..line.floor_char_boundary(share.max(LEAST_BYTES))].chars().count());
        text.push('\n');
    }
    text.trim_end().to_owned()
}

fn describe(message: &Message) -> String {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.text.clone()),
        Part::ToolCall(call) => Some(format!("(calls {} with {})", call.name(), call.arguments())),
        Part::ToolResult(result) => Some(result.content.clone()),
        Part::Image(_) | Part::Document(_) => Some("(an attachment)".into()),
        _ => None,
    });
    format!("{:?}: {}", message.role(), parts.collect::<Vec<_>>().join(" "))
}
