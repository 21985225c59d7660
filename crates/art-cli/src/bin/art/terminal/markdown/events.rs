//! Where a terminal needs something else than a browser would be given.

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::terminal::inert;

/// The events to show in place of `event`. `written` is its source text, and `before` is all the source before that.
pub(super) fn for_terminal<'a>(event: Event<'a>, before: &str, written: &'a str) -> Vec<Event<'a>> {
    let text = |text: &str| Event::Text(inert(text).into_owned().into());
    let is_inside_a_word = before.ends_with(|last: char| last.is_ascii_alphanumeric() || last == ')');
    match event {
        // In 2*3*4 the stars are no marks.
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_inside_a_word => vec![text(&written[..1])],
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_inside_a_word => vec![text(&written[..2])],
        Event::Start(Tag::Heading { .. }) => vec![Event::Start(Tag::Paragraph), Event::Start(Tag::Strong)],
        Event::End(TagEnd::Heading(_)) => vec![Event::End(TagEnd::Strong), Event::End(TagEnd::Paragraph)],
        Event::Start(Tag::HtmlBlock) => vec![Event::Start(Tag::Paragraph)],
        Event::End(TagEnd::HtmlBlock) => vec![Event::End(TagEnd::Paragraph)],
        Event::Html(line) => vec![text(line.trim_end()), Event::HardBreak],
        Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => vec![Event::HardBreak],
        Event::Text(words) | Event::InlineHtml(words) => vec![text(&words)],
        Event::SoftBreak => vec![Event::HardBreak],
        Event::Rule => vec![text("────────")],
        other => vec![other],
    }
}

/// A link cannot be followed here, so its address is shown after its text.
pub(super) fn with_addresses(events: Vec<Event<'_>>) -> Vec<Event<'_>> {
    let mut shown = Vec::new();
    let mut addresses = Vec::new();
    for event in events {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => addresses.push(dest_url),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some(address) = addresses.pop()
                    && shown.last() != Some(&Event::Text(address.clone()))
                {
                    shown.push(Event::Text(format!(" ({})", inert(&address)).into()));
                }
            }
            other => shown.push(other),
        }
    }
    shown
}
