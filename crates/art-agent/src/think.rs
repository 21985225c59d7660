//! Separates inline think blocks from visible text, also when a tag is split across deltas.

/// A pair of tags whose content is hidden.
#[derive(Debug, PartialEq)]
pub(crate) struct Tag {
    open: &'static str,
    close: &'static str,
    /// Whether the content is reasoning, as opposed to data for the host.
    pub(crate) is_thought: bool,
}

const THINK: Tag = Tag { open: "<think>", close: "</think>", is_thought: true };
const THINKING: Tag = Tag { open: "<thinking>", close: "</thinking>", is_thought: true };
const UI_METADATA: Tag = Tag { open: "<ui_metadata>", close: "</ui_metadata>", is_thought: false };

/// What one delta adds.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Delta {
    pub(crate) visible: String,
    pub(crate) thought: String,
}

/// A whole reply, split.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Split {
    /// Trimmed.
    pub(crate) visible: String,
    /// Each trimmed; empty ones are kept, since they show that tags were removed.
    pub(crate) blocks: Vec<(&'static Tag, String)>,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Outside,
    Inside(&'static Tag),
    /// Inside a block whose opening tag was never sent, so either closing tag ends it.
    Unopened,
}

#[derive(Debug)]
pub(crate) struct ThinkSplitter {
    tags: &'static [Tag],
    place: Place,
    /// The end of the text so far, while it may still become a tag.
    held: String,
    split: Split,
    /// How much of the visible text has been given out. The rest is white space that may turn out to be trailing.
    shown: usize,
}

impl ThinkSplitter {
    pub(crate) fn new(starts_inside: bool) -> Self {
        let mut splitter = Self {
            tags: &[THINK, THINKING],
            place: Place::Outside,
            held: String::new(),
            split: Split::default(),
            shown: 0,
        };
        if starts_inside {
            splitter.place = Place::Unopened;
            splitter.split.blocks.push((&THINK, String::new()));
        }
        splitter
    }

    pub(crate) fn hiding_ui_metadata(self) -> Self {
        Self { tags: &[THINK, THINKING, UI_METADATA], ..self }
    }

    /// The provider separates the reasoning itself, so the text does not begin inside a block after all.
    pub(crate) fn saw_marked_reasoning(&mut self) {
        if matches!(self.place, Place::Unopened) && self.split.blocks.iter().all(|(_, text)| text.is_empty()) {
            self.place = Place::Outside;
        }
    }

    pub(crate) fn push(&mut self, text: &str) -> Delta {
        let mut delta = Delta::default();
        let joined;
        let mut rest = text;
        if !self.held.is_empty() {
            joined = std::mem::take(&mut self.held) + text;
            rest = &joined;
        }
        while let Some(at) = rest.find('<') {
            self.take(&rest[..at], &mut delta);
            rest = &rest[at..];
            if let Some((tag, place)) = self.exits().find(|(tag, _)| rest.starts_with(tag)) {
                self.enter(place);
                rest = &rest[tag.len()..];
            } else if self.exits().any(|(tag, _)| tag.starts_with(rest)) {
                self.held = rest.to_owned();
                return delta;
            } else {
                self.take("<", &mut delta);
                rest = &rest[1..];
            }
        }
        self.take(rest, &mut delta);
        delta
    }

    /// The last delta, and the whole reply.
    pub(crate) fn finish(mut self) -> (Delta, Split) {
        let mut delta = Delta::default();
        let held = std::mem::take(&mut self.held);
        self.take(&held, &mut delta);
        self.split.visible.truncate(self.shown);
        self.split.blocks.iter_mut().for_each(|(_, text)| *text = text.trim().to_owned());
        (delta, self.split)
    }

    /// The tags that mean something here, and where each leads.
    fn exits(&self) -> impl Iterator<Item = (&'static str, Place)> + use<> {
        let place = self.place;
        // This runs at every `<`. Trimming the end stops at the last one, so no white space is read over and over.
        let at_start = matches!(place, Place::Unopened)
            && self.split.blocks.last().is_some_and(|(_, text)| text.trim_end().is_empty());
        self.tags.iter().flat_map(move |tag| {
            let (opens, closes) = match place {
                Place::Outside => (true, false),
                Place::Inside(open) => (false, open == tag),
                Place::Unopened => (tag.is_thought && at_start, tag.is_thought),
            };
            let open = opens.then_some((tag.open, Place::Inside(tag)));
            open.into_iter().chain(closes.then_some((tag.close, Place::Outside)))
        })
    }

    fn enter(&mut self, place: Place) {
        if let Place::Inside(tag) = place {
            self.split.blocks.push((tag, String::new()));
        }
        self.place = place;
    }

    fn take(&mut self, text: &str, delta: &mut Delta) {
        if let (Place::Inside(_) | Place::Unopened, Some((tag, block))) = (self.place, self.split.blocks.last_mut()) {
            block.push_str(text);
            if tag.is_thought {
                delta.thought.push_str(text);
            }
            return;
        }
        let visible = &mut self.split.visible;
        let text = if visible.is_empty() { text.trim_start() } else { text };
        let solid = text.trim_end().len();
        let end = visible.len() + solid;
        visible.push_str(text);
        if solid > 0 {
            delta.visible.push_str(&visible[self.shown..end]);
            self.shown = end;
        }
    }
}

#[cfg(fuzzing)]
pub(crate) mod fuzzing {
    use super::ThinkSplitter;

    /// The visible deltas joined, the thought deltas joined, the visible text, and the blocks.
    pub fn split(starts_inside: bool, hides_metadata: bool, pieces: &[&str]) -> (String, String, String, Vec<String>) {
        let splitter = ThinkSplitter::new(starts_inside);
        let mut splitter = if hides_metadata { splitter.hiding_ui_metadata() } else { splitter };
        let deltas: Vec<_> = pieces.iter().map(|piece| splitter.push(piece)).collect();
        let (last, whole) = splitter.finish();
        let (shown, thought) = deltas.into_iter().chain([last]).map(|delta| (delta.visible, delta.thought)).unzip();
        (shown, thought, whole.visible, whole.blocks.into_iter().map(|(_, text)| text).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn split<'a>(starts_inside: bool, pieces: impl IntoIterator<Item = &'a str>) -> (String, Vec<String>) {
        let mut splitter = ThinkSplitter::new(starts_inside);
        let mut streamed: String = pieces.into_iter().map(|piece| splitter.push(piece).visible).collect();
        let (last, whole) = splitter.finish();
        streamed += &last.visible;
        assert_eq!(streamed, whole.visible, "the deltas must add up to the visible text");
        (streamed, whole.blocks.into_iter().map(|(_, text)| text).filter(|text| !text.is_empty()).collect())
    }

    #[test]
    fn tags_follow_the_rules() {
        let cases: [(&str, &str, &[&str]); 8] = [
            ("<think> a </think> 1 < 2 ", "1 < 2", &["a"]),
            ("x<thinking>a</thinking>y<think>b</think>z", "xyz", &["a", "b"]),
            ("x <think>never closed", "x", &["never closed"]),
            ("stray </think> stays", "stray </think> stays", &[]),
            ("<THINK>a</THINK>", "<THINK>a</THINK>", &[]),
            ("<think>a<think>b</think>c</think>", "c</think>", &["a<think>b"]),
            ("<think>a</thinking>b</think><think> </think>", "", &["a</thinking>b"]),
            ("ends in <thi", "ends in <thi", &[]),
        ];
        for (reply, visible, blocks) in cases {
            let (got, hidden) = split(false, [reply]);
            assert_eq!((got.as_str(), hidden), (visible, blocks.iter().map(|it| it.to_string()).collect()), "{reply}");
        }
    }

    #[test]
    fn a_reply_can_start_inside_a_block() {
        for reply in ["hm</think>yes", "hm</thinking>yes", "\n<think>hm</think>yes"] {
            assert_eq!(split(true, [reply]), ("yes".into(), vec!["hm".into()]), "{reply}");
        }
    }

    #[test]
    fn white_space_before_many_brackets_is_read_once() {
        let (blank, brackets) = (" ".repeat(100_000), "<".repeat(100_000));
        let began = std::time::Instant::now();
        assert_eq!(split(false, ["<think>", &blank, &brackets]), (String::new(), vec![brackets.clone()]));
        assert_eq!(split(true, [&*blank, &brackets]), (String::new(), vec![brackets.clone()]));
        assert_eq!(split(false, ["<think>", &blank, "</think>", &brackets]), (brackets.clone(), vec![]));
        assert!(began.elapsed().as_secs() < 20);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_chunking_gives_the_same_split(
            words in prop::collection::vec(
                prop::sample::select(&["<think>", "</think>", "<thinking>", "</thinking>", "<", "<th", " ", "\n", "é", "a"][..]),
                0..24,
            ),
            cuts in prop::collection::vec(0..200_usize, 0..40),
            starts_inside: bool,
        ) {
            let reply = words.concat();
            let mut cuts: Vec<_> = cuts.into_iter().filter(|&at| reply.is_char_boundary(at)).chain([0, reply.len()]).collect();
            cuts.sort_unstable();
            let pieces = cuts.windows(2).map(|pair| &reply[pair[0]..pair[1]]);
            prop_assert_eq!(split(starts_inside, pieces), split(starts_inside, [reply.as_str()]));
        }
    }
}
