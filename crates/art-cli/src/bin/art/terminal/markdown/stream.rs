//! Markdown that is still being written.

use super::{MOST_BLOCK_BYTES, blocks, render};
use crate::terminal::inert;

/// Holds the last block back, since more text may change how it looks.
#[derive(Default)]
pub(in crate::terminal) struct Stream {
    held_back: String,
    has_given_lines: bool,
}

impl Stream {
    pub(in crate::terminal) fn push(&mut self, text: &str) {
        self.held_back.push_str(text);
    }

    pub(in crate::terminal) fn is_empty(&self) -> bool {
        self.held_back.is_empty()
    }

    /// The lines of the blocks that are complete.
    pub(in crate::terminal) fn take_settled(&mut self, columns: usize) -> String {
        // Half a line does not yet tell whether it begins a block.
        let whole_lines = &self.held_back[..line_start(&self.held_back, self.held_back.len())];
        let last_start = blocks(whole_lines).last().map_or(0, |last| line_start(whole_lines, last.start));
        self.take(last_start, columns)
    }

    /// All the lines that are left.
    pub(in crate::terminal) fn finish(mut self, columns: usize) -> String {
        self.take(self.held_back.len(), columns)
    }

    /// How what is held back would look if it ended here. Of a very long block, only the end.
    pub(in crate::terminal) fn preview(&self, columns: usize) -> String {
        match self.held_back.len().checked_sub(MOST_BLOCK_BYTES) {
            Some(excess) => inert(&self.held_back[self.held_back.ceil_char_boundary(excess)..]).into_owned(),
            None => self.lines_of(&self.held_back, columns),
        }
    }

    fn take(&mut self, bytes: usize, columns: usize) -> String {
        let lines = self.lines_of(&self.held_back[..bytes], columns);
        self.held_back.drain(..bytes);
        self.has_given_lines |= !lines.is_empty();
        lines
    }

    fn lines_of(&self, source: &str, columns: usize) -> String {
        match render(source, columns) {
            rendered if rendered.is_empty() => rendered,
            rendered if self.has_given_lines => format!("\n{rendered}\n"),
            rendered => format!("{rendered}\n"),
        }
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

#[cfg(test)]
mod tests {
    use super::{super::tests::plain, *};

    const SOURCE: &str = "Title\n===\nSome *é* text\nmore\n\n9. a\n\n10. b\n    - c\n\n| x | y |\n|---|---|\n| 1 | long |\n\n\
                          ```\none\n\n# two\n```\n> quote\n\n    code\n\n---\nEnd";

    #[test]
    fn it_looks_the_same_however_it_is_cut() {
        let letters: Vec<char> = SOURCE.chars().collect();
        for size in [1, 7, 4096] {
            let (mut stream, mut shown) = (Stream::default(), String::new());
            for piece in letters.chunks(size) {
                stream.push(&String::from_iter(piece));
                shown += &stream.take_settled(40);
            }
            assert!(plain(&shown).contains("quote") && plain(&stream.preview(40)).ends_with("End\n"), "{shown}");
            assert_eq!(shown + &stream.finish(40), render(SOURCE, 40) + "\n");
        }
    }
}
