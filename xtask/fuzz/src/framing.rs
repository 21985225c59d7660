//! Framing gives what a naive reading of the whole body gives, however the body is cut.

use art_core::{Channel, EventKind, Result};
use art_http::{Decoder, Frame, Output, fuzzing::read};

use crate::support::chunks;

struct Echo;

impl Decoder for Echo {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        out.push(echo(frame.event(), frame.data()));
        Ok(())
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        out.text(Channel::Thinking, body);
        Ok(())
    }

    fn end(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

fn echo(event: &str, data: &str) -> EventKind {
    EventKind::text(format!("{event}\n{data}"))
}

pub fn sse(body: &[u8]) {
    check(body, false, naive_sse);
}

pub fn ndjson(body: &[u8]) {
    let lines =
        |text: &str| text.split('\n').map(str::trim_ascii).filter(|it| !it.is_empty()).map(|it| echo("", it)).collect();
    check(body, true, |text| (lines(text), true));
}

/// `naive` gives the events, and whether the body ends well.
fn check(body: &[u8], is_ndjson: bool, naive: impl Fn(&str) -> (Vec<EventKind>, bool)) {
    let whole = read(Echo, is_ndjson, true, &[body]);
    assert_eq!(read(Echo, is_ndjson, true, &chunks(body)), whole, "the cuts matter");
    let Ok(text) = str::from_utf8(body) else { return };
    let text = text.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '\u{feff}');
    if !text.is_empty() {
        assert_eq!((whole.0, whole.1.is_ok()), naive(text), "the naive reading differs");
    }
}

fn naive_sse(text: &str) -> (Vec<EventKind>, bool) {
    if text.starts_with(['{', '[', '<']) {
        return (vec![EventKind::thinking(text)], true);
    }
    let text = text.replace("\r\n", "\n");
    let (mut events, mut name, mut data) = (Vec::new(), "", Vec::new());
    for line in text.split(['\n', '\r']).chain([""]) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => data.push(value),
            "event" => name = value,
            "error" if !value.trim_ascii().is_empty() => return (events, false),
            _ if line.is_empty() => {
                match (std::mem::take(&mut name), std::mem::take(&mut data).join("\n")) {
                    (_, data) if data.trim_ascii().is_empty() => {}
                    ("error", _) => return (events, false),
                    (name, data) => events.push(echo(name, &data)),
                };
            }
            _ => {}
        }
    }
    (events, true)
}
