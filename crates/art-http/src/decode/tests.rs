use std::collections::HashMap;

use art_core::{Channel, EventKind};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::*;

/// Gives each frame as `event|data`.
struct Echo;

impl Decoder for Echo {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        out.text(Channel::Response, &format!("{}|{}", frame.event(), frame.data()));
        Ok(())
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        out.text(Channel::Response, &format!("whole|{body}"));
        Ok(())
    }

    fn end(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// Ends with its last total, and with how many frames it saw if it `TELLS`.
#[derive(Default)]
struct Deltas<const FAST: bool, const TELLS: bool = false> {
    total: Option<u64>,
    frames: usize,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Str<'a>,
    thought: Option<bool>,
    total: Option<u64>,
}

impl<const FAST: bool, const TELLS: bool> Decoder for Deltas<FAST, TELLS> {
    const IGNORED_FIELDS: &'static [&'static str] = &["pad"];
    const RUNNING_TOTALS: &'static [&'static str] = &["total"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        let delta: Delta = parse(frame.data())?;
        self.total = delta.total.or(self.total);
        self.frames += 1;
        let is_thought = delta.thought == Some(true) || frame.event() == "thought";
        let channel = if is_thought { Channel::Thinking } else { Channel::Response };
        if FAST {
            out.delta(channel, &delta.text)
        } else {
            out.text(channel, &delta.text)
        }
        Ok(())
    }

    fn whole(&mut self, _: &str, _: &mut Output) -> Result<()> {
        Ok(())
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        out.text(Channel::Response, &format!("{:?} {:?}", self.total, TELLS.then_some(self.frames)));
        Ok(())
    }
}

fn read<'a>(decoder: impl Decoder, framing: Framing, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let mut reader = Reader::new(decoder, framing, true);
    let fed = chunks.into_iter().try_for_each(|chunk| reader.feed(chunk.to_vec().into()));
    let failure = fed.and_then(|()| reader.finish()).err().map(|error| error.kind().to_string());
    let shown = std::iter::from_fn(|| reader.output().events.pop()).map(|event| match event {
        EventKind::Token(token) if token.channel() == Channel::Response => token.into_text(),
        other => format!("{other:?}"),
    });
    shown.chain(failure).collect()
}

#[test]
fn frames_follow_the_standard() {
    use Framing::{Ndjson, Sse};
    let cases: &[(Framing, &[u8], &[&str])] = &[
        (Sse, b"data: a\n\ndata:b\r\n\r\ndata:  c\r\r", &["|a", "|b", "| c"]),
        (Sse, "\u{feff}data: 你🦀\n\n".as_bytes(), &["|你🦀"]),
        (Sse, b"data: a\r\n: note\ndata\nid: 1\ndata: b\n\n", &["|a\n\nb"]),
        (Sse, b"event: x\ndata: a\n\nevent: y\n\ndata: b\ndatabase: c\n\ndata:\n\n", &["x|a", "|b"]),
        (Sse, b"data: a\n\ndata: unclosed", &["|a", "|unclosed"]),
        (Sse, b"data: a\n\nevent: error\ndata: {}\n\ndata: b\n\n", &["|a", "server"]),
        (Sse, b"error: {\"code\":400}\n\n", &["invalid_request"]),
        (Sse, b"data: \xff\n\n", &["protocol"]),
        (Sse, b"data: \xe4\xbd", &["truncated"]),
        (Sse, b" \n{\n\"a\": 1}", &["whole|{\n\"a\": 1}"]),
        (Sse, b"\n", &["truncated"]),
        (Ndjson, b"{\"a\":1}\r\n\n{\r}\n{}", &["|{\"a\":1}", "|{\r}", "|{}"]),
    ];
    for (framing, body, wanted) in cases {
        for size in [1, 2, 7, 4096] {
            assert_eq!(read(Echo, *framing, body.chunks(size)), *wanted, "{} in {size}s", body.escape_ascii());
        }
    }
}

#[test]
fn endless_input_is_refused_at_its_limit() {
    let (filler, line) = (vec![b'x'; 1 << 20], [b"data: ", &[b'x'; 1 << 20][..], b"\n"].concat());
    for (framing, start, more, limit) in [
        (Framing::Sse, "data: ", &filler, 32),
        (Framing::Sse, "data: a\n", &line, 32),
        (Framing::Ndjson, "{", &filler, 32),
        (Framing::Sse, "{", &filler, 64),
    ] {
        let mut taken = 0;
        let endless = std::iter::repeat_n(&more[..], 100).inspect(|_| taken += 1);
        assert_eq!(read(Echo, framing, [start.as_bytes()].into_iter().chain(endless)), ["too_large"]);
        assert_eq!(taken, limit);
    }
    let mut out = Output::default();
    assert_eq!([64 << 20, 1].map(|bytes| out.hold(bytes).is_ok()), [true, false]);
}

#[test]
fn like_deltas_do_not_reach_the_decoder() {
    let line =
        |n: usize| format!("{{\"pad\":\"{}\", \"text\" : \"é{}\",\"total\":{n}}}\n", "x".repeat(n), "\\n".repeat(n));
    let body: String = (0..100).map(line).collect();
    let events = read(Deltas::<true, true>::default(), Framing::Ndjson, [body.as_bytes()]);
    assert_eq!((&*events[2], &*events[100]), ("é\n\n", "Some(99) Some(2)"));
}

/// Tells by which method each piece of arguments came.
struct Pieces;

impl Decoder for Pieces {
    const IGNORED_FIELDS: &'static [&'static str] = &["pad"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        let fields: HashMap<&str, &RawValue> = parse(frame.data())?;
        out.text(Channel::Response, &format!("frame {}", fields["piece"]));
        out.arguments_delta(fields["piece"]);
        Ok(())
    }

    fn more_arguments(&mut self, piece: String, out: &mut Output) -> Result<()> {
        out.text(Channel::Response, &format!("more {piece}"));
        Ok(())
    }

    fn whole(&mut self, _: &str, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

#[test]
fn only_another_string_in_the_same_place_is_more_arguments() {
    let body = r#"{"call":0,"piece":"{\"","pad":"x"}
        {"call":0,"piece":"a\":","pad":"xx"}
        {"call":1,"piece":"b","pad":"x"}
        {"call":1,"piece":"c","name":"d","pad":"x"}
        {"call":1,"piece":null,"pad":"x"}
        {"call":1,"piece":"e","pad":"x"}"#;
    let wanted =
        [r#"frame "{\"""#, r#"more a":"#, r#"frame "b""#, r#"frame "c""#, "frame null", r#"frame "e""#, "truncated"];
    assert_eq!(read(Pieces, Framing::Ndjson, [body.as_bytes()]), wanted);
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn joined(pieces: &'static [&'static [u8]], most: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

/// Mostly the inside of a valid string, and sometimes what breaks out of one or is not allowed in one.
fn string() -> impl Strategy<Value = Vec<u8>> {
    const VALID: &[&[u8]] = &[b"a", b"pad", b"\xc3\xa9", b"\\n", b"\\\"", b"\\\\", b"\\ud83e\\udd80", b":"];
    const ODD: &[&[u8]] = &[b"a", b"\"", b"\\", b"\\q", b"\\ud83e", b"\t", b"\xff", b"\",\"thought\":true,\"z\":\""];
    prop_oneof![12 => joined(VALID, 3), 1 => joined(ODD, 3)]
}

fn delta_event() -> impl Strategy<Value = Vec<u8>> {
    const ODD: &[&str] = &["007", "-1", "1.5", "1e2", "", "null", "99999999999999999999"];
    let number = prop_oneof![20 => (0..200u8).prop_map(|n| n.to_string()), 1 => prop::sample::select(ODD).prop_map(String::from)];
    let name = prop_oneof![8 => Just(""), 1 => Just("event: thought\n")];
    let tail = prop_oneof![8 => Just(""), 1 => Just(",\"thought\":true")];
    (name, string(), string(), number, tail).prop_map(|(name, pad, text, total, tail)| {
        let end = format!("\",\"total\":{total}{tail}}}\n\n");
        [name.as_bytes(), b"data: {\"pad\":\"", &pad, b"\",\"text\":\"", &text, end.as_bytes()].concat()
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_chunking_gives_the_same_frames(
        body in joined(&[b"data:", b"data: ", b"event: e", b"\n", b"\n\n", b"\r", b"\r\n", b":", b"a", b"\xef\xbb\xbf", b"\xc3\xa9"], 30),
        cuts in prop::collection::vec(any::<Index>(), 0..20),
        framing in prop::sample::select(&[Framing::Sse, Framing::Ndjson][..]),
    ) {
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(body.len() + 1)).chain([0, body.len()]).collect();
        cuts.sort_unstable();
        let chunks = cuts.windows(2).map(|cut| &body[cut[0]..cut[1]]);
        prop_assert_eq!(read(Echo, framing, chunks), read(Echo, framing, [&body[..]]));
    }

    #[test]
    fn the_fast_path_agrees_with_the_decoder(events in prop::collection::vec(delta_event(), 1..12)) {
        let chunks = || events.iter().map(Vec::as_slice);
        let general = read(Deltas::<false>::default(), Framing::Sse, chunks());
        prop_assert_eq!(read(Deltas::<true>::default(), Framing::Sse, chunks()), general);
    }
}
