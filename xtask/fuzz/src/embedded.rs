//! The embedded model's reply is read alike however its tokens cut it, and text without tags passes through.
//!
//! The reader's files are included, since their crate takes minutes to build.

#[path = "../../../crates/art-providers-embedded/src/text/reply.rs"]
mod reply;
#[allow(dead_code)]
#[path = "../../../crates/art-providers-embedded/src/text/stop.rs"]
mod stop;

use art_core::{Channel, EventKind};

use self::reply::ReplyReader;
use crate::support::tokens;

const CALL_OPEN: &str = "<tool_call>";
const CALL_CLOSE: &str = "</tool_call>";
const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";

pub fn reply(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for starts_thinking in [false, true] {
        assert_eq!(read(&tokens(&text), starts_thinking), read(&[&text], starts_thinking), "the cuts matter");
    }
    assert!(text.contains('<') || read(&[&text], false).text == text);
}

#[derive(Debug, Default, PartialEq)]
struct Read {
    thinking: String,
    text: String,
    calls: Vec<(String, String)>,
}

fn read(tokens: &[&str], starts_thinking: bool) -> Read {
    let mut reader = ReplyReader::new(true, starts_thinking, true);
    let events: Vec<_> = tokens.iter().flat_map(|token| reader.push(token)).collect();
    let mut read = Read::default();
    for event in events.into_iter().chain(reader.finish(false)) {
        match event {
            EventKind::Token(token) if token.channel() == Channel::Response => read.text += token.text(),
            EventKind::Token(token) => read.thinking += token.text(),
            EventKind::ToolCall(call) => read.calls.push((call.name().into(), call.arguments().into())),
            other => panic!("{other:?}"),
        }
    }
    read
}
