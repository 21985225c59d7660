//! Recognises a frame that repeats the last delta with another string.
//!
//! Most of a stream is such frames. One matches when it has the learnt frame's bytes everywhere but in the holes, and
//! each hole holds one valid JSON value of the same type. It then parses as the learnt frame did, so only the text
//! needs decoding.

use std::ops::Range;

use art_core::Channel;
use smallvec::SmallVec;

/// Longer frames are not the token-sized ones that this is for.
const MOST_BYTES: usize = 2048;

/// What the text of a matching frame is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Token(Channel),
    /// A piece of a call's arguments.
    Arguments,
}

/// A place in which a matching frame may differ.
#[derive(Clone, Copy, PartialEq)]
enum Hole {
    Text,
    IgnoredString,
    IgnoredNumber,
}

#[derive(Default)]
pub(super) struct Template {
    /// `None` while nothing is learnt.
    meaning: Option<Meaning>,
    event_length: usize,
    /// In order. A string's range leaves out its quotes.
    holes: SmallVec<[(Range<u16>, Hole); 4]>,
    /// The frame, then its event's name. A short one lies in place, and a longer one on the heap.
    bytes: SmallVec<[u8; 384]>,
}

impl Template {
    pub(super) fn forget(&mut self) {
        self.meaning = None;
    }

    /// Learns a JSON frame whose delta is the string at `text`. The fields that `varies` names may change too.
    pub(super) fn learn(
        &mut self,
        event: &[u8],
        frame: &[u8],
        meaning: Meaning,
        text: Range<usize>,
        varies: impl Fn(&[u8]) -> bool,
    ) {
        self.holes.clear();
        if frame.len() + event.len() > MOST_BYTES || self.find_holes(frame, &text, varies).is_none() {
            return;
        }
        if self.holes.iter().any(|(_, hole)| *hole == Hole::Text) {
            self.bytes.clear();
            self.bytes.extend_from_slice(frame);
            self.bytes.extend_from_slice(event);
            self.event_length = event.len();
            self.meaning = Some(meaning);
        }
    }

    /// Goes from string to string. One that a colon follows is a key. `None` if a string is not valid.
    fn find_holes(&mut self, frame: &[u8], text: &Range<usize>, varies: impl Fn(&[u8]) -> bool) -> Option<()> {
        let mut at = 0;
        // Where the value of the last key that varies begins.
        let mut varying_value = None;
        while let Some(quote) = frame[at..].iter().position(|byte| *byte == b'"') {
            let start = at + quote + 1;
            let string = start..start + string_length(&frame[start..])?.0;
            at = string.end + 1;
            let Some(value) = frame[at..].trim_ascii_start().strip_prefix(b":").map(<[u8]>::trim_ascii_start) else {
                if string == *text {
                    self.add_hole(string, Hole::Text)?;
                } else if varying_value == Some(start - 1) {
                    self.add_hole(string, Hole::IgnoredString)?;
                }
                continue;
            };
            if varies(&frame[string]) {
                let start = frame.len() - value.len();
                varying_value = Some(start);
                if let Some(length) = number_length(value) {
                    self.add_hole(start..start + length, Hole::IgnoredNumber)?;
                }
            }
        }
        Some(())
    }

    fn add_hole(&mut self, range: Range<usize>, hole: Hole) -> Option<()> {
        self.holes.push((range.start.try_into().ok()?..range.end.try_into().ok()?, hole));
        Some(())
    }

    /// The text of a frame that matches.
    pub(super) fn read(&self, event: &[u8], frame: &[u8]) -> Option<(Meaning, String)> {
        let (learnt, learnt_event) = self.bytes.split_at(self.bytes.len() - self.event_length);
        let meaning = self.meaning.filter(|_| event == learnt_event)?;
        let mut rest = frame;
        let mut compared = 0;
        let mut text = String::new();
        for (range, hole) in &self.holes {
            rest = rest.strip_prefix(&learnt[compared..range.start.into()])?;
            let length = match hole {
                Hole::IgnoredNumber => number_length(rest)?,
                Hole::IgnoredString => match string_length(rest)? {
                    (length, false) if rest[..length].is_ascii() => length,
                    _ => return None,
                },
                Hole::Text => {
                    let (length, has_escapes) = string_length(rest)?;
                    let start = frame.len() - rest.len();
                    text = if has_escapes {
                        serde_json::from_slice(&frame[start - 1..=start + length]).ok()?
                    } else {
                        str::from_utf8(&rest[..length]).ok()?.into()
                    };
                    length
                }
            };
            rest = &rest[length..];
            compared = range.end.into();
        }
        let tail = &learnt[compared..];
        let ends_alike = rest == tail || unpadded(rest).is_some_and(|rest| Some(rest) == unpadded(tail));
        ends_alike.then_some((meaning, text))
    }
}

/// What stands before an object's last brace, without the spaces that some servers put there to hide a token's length.
fn unpadded(tail: &[u8]) -> Option<&[u8]> {
    let inside = tail.strip_suffix(b"}")?;
    Some(&inside[..inside.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1)])
}

/// The bytes up to a string's closing quote, and whether they have an escape.
fn string_length(bytes: &[u8]) -> Option<(usize, bool)> {
    let (mut at, mut has_escapes) = (0, false);
    loop {
        match *bytes.get(at)? {
            b'"' => return Some((at, has_escapes)),
            b'\\' => {
                has_escapes = true;
                at += 2;
            }
            ..0x20 => return None,
            _ => at += 1,
        }
    }
}

/// The digits of a valid whole number that fits 64 bits.
fn number_length(bytes: &[u8]) -> Option<usize> {
    let length = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (length == 1 || (2..=18).contains(&length) && bytes[0] != b'0').then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spaces_may_differ_before_the_last_brace() {
        let mut template = Template::default();
        template.learn(b"", br#"{"delta":{"text":"a"}  }"#, Meaning::Token(Channel::Response), 18..19, |_| false);
        let read = |end: &str| template.read(b"", format!(r#"{{"delta":{{"text":"b"{end}"#).as_bytes()).map(|it| it.1);
        for end in ["}}", "}      }"] {
            assert_eq!(read(end).as_deref(), Some("b"), "{end}");
        }
        for end in ["}  ", "}  ]", "  }", "} x}"] {
            assert_eq!(read(end), None, "{end}");
        }
    }
}
