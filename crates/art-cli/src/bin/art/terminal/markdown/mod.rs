//! Markdown for a terminal. pulldown-cmark reads it, and html2text lays it out.

mod events;
mod stream;

use console::Style;
use html2text::render::RichAnnotation;
use pulldown_cmark::{Event, Options, Parser, Tag};

pub(super) use self::stream::Stream;
use super::inert;

/// A larger or deeper block is shown as it was written, since laying it out would take too long.
const MOST_BLOCK_BYTES: usize = 64 << 10;
const MOST_DEPTH: usize = 32;

/// One paragraph, list, table or the like, at the top level.
struct Block<'a> {
    start: usize,
    end: usize,
    depth: usize,
    events: Vec<Event<'a>>,
}

/// The lines of `source`, with no escape sequences but those of their styles.
pub(crate) fn render(source: &str, columns: usize) -> String {
    let source = inert(source);
    let mut pieces: Vec<_> = blocks(&source).into_iter().map(|block| block.render(&source, columns)).collect();
    // The link that uses a definition may be on the screen already.
    let parser = parser(&source);
    let mut definitions: Vec<_> = parser.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    pieces.push(definitions.into_iter().map(|span| source[span].trim_end()).collect::<Vec<_>>().join("\n"));
    pieces.retain(|piece| !piece.is_empty());
    pieces.join("\n\n")
}

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES)
}

fn blocks(source: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut depth = 0;
    for (event, span) in parser(source).into_offset_iter() {
        if depth == 0 {
            blocks.push(Block { start: span.start, end: span.end, depth: 0, events: Vec::new() });
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if let Some(block) = blocks.last_mut() {
            block.depth = block.depth.max(depth);
            block.events.extend(events::for_terminal(event, &source[..span.start], &source[span]));
        }
    }
    blocks
}

impl Block<'_> {
    fn render(self, source: &str, columns: usize) -> String {
        let written = &source[self.start..self.end];
        let rendered = match self.events.first() {
            Some(Event::Start(Tag::CodeBlock(_))) => Some(self.code()),
            Some(Event::Start(Tag::Table(alignments))) if has_extra_cells(written, alignments.len()) => None,
            _ if written.len() > MOST_BLOCK_BYTES || self.depth > MOST_DEPTH => None,
            _ => self.laid_out(columns),
        };
        rendered.as_deref().unwrap_or(written).trim_end_matches('\n').to_owned()
    }

    /// Neither wrapped nor indented, so that it can be copied.
    fn code(&self) -> String {
        let texts =
            self.events.iter().filter_map(|event| if let Event::Text(text) = event { Some(&**text) } else { None });
        texts.collect::<String>().lines().map(|line| styled(&[RichAnnotation::Code], line) + "\n").collect()
    }

    fn laid_out(self, columns: usize) -> Option<String> {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, events::with_addresses(self.events).into_iter());
        // html2text miscounts joined emoji at the end of a row, which is a panic where overflows are checked.
        std::panic::catch_unwind(|| html2text::config::rich().coloured(html.as_bytes(), columns, styled).ok()).ok()?
    }
}

/// Markdown would drop them, and with them the rest of a command such as `ls | wc`.
fn has_extra_cells(table: &str, columns: usize) -> bool {
    table.replace(r"\|", "").lines().any(|row| {
        let row = row.trim();
        row.strip_prefix('|').unwrap_or(row).split_terminator('|').count() > columns
    })
}

/// A character reference can spell a control character, so the text is made inert once more.
fn styled(annotations: &[RichAnnotation], text: &str) -> String {
    let mut style = Style::new();
    for annotation in annotations {
        style = match annotation {
            RichAnnotation::Strong => style.bold(),
            RichAnnotation::Emphasis => style.italic(),
            RichAnnotation::Code | RichAnnotation::Preformat(_) => style.yellow(),
            _ => style,
        };
    }
    style.apply_to(inert(text)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn plain(rendered: &str) -> String {
        console::strip_ansi_codes(rendered).into_owned()
    }

    #[test]
    fn marks_become_layout() {
        let source = "# Tea\nIt is **hot** and `wet`.\n\n- one two three four five six\n  1. deep\n\n```sh\nls  **/a-very-long-file-name\n```";
        let expected =
            "Tea\n\nIt is hot and wet.\n\n* one two three four\n  five six\n  1. deep\n\nls  **/a-very-long-file-name";
        assert_eq!(plain(&render(source, 20)), expected);
        assert_eq!(plain(&render("|a|b|\n|-|-|\n|1|22|", 20)), "─┬──\na│b \n─┼──\n1│22\n─┴──");
    }

    #[test]
    fn no_words_are_lost() {
        for kept in ["2*3*4 and 2**3**4", "a Vec<String>\nor <b>", "<div>\nx\n</div>", "[1]: https://example.com"] {
            assert_eq!(plain(&render(kept, 80)), kept);
        }
        assert_eq!(plain(&render("[a](b.md) ![c](d.png) <https://e.f>", 80)), "a (b.md) c (d.png) https://e.f");
        let ragged = "|a|b|\n|-|-|\n|count|`ls | wc`|";
        assert_eq!(render(ragged, 80), ragged);
        let deep = format!("{} x", ">".repeat(5_000));
        assert_eq!(render(&deep, 80), deep);
        assert!(render("👨\u{200d}👩\u{200d}👧](\u{200b}```x>  <br>end", 3).contains('👧'));
    }

    #[test]
    fn no_escape_sequence_gets_through() {
        let rendered = render("a\u{1b}[2J &#27;]0;t&#7; &#x202e; [b](&#27;[2J)\n\n```\n\u{9b}2J\n```", 80);
        assert!(!rendered.contains("\u{1b}[2J") && !rendered.contains("\u{1b}]"), "{rendered:?}");
        assert!(!rendered.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{rendered:?}");
        assert!(plain(&rendered).starts_with(r"a\u{1b}[2J \u{1b}]0;t\u{7}"), "{rendered:?}");
    }
}
