//! Separates inline think blocks from visible text, also when a tag is split across deltas.
//!
//! A tag that is quoted as Markdown code is text.

mod code;
#[cfg(test)]
mod tests;

use code::{Code, InSpan};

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

/// What a `<` begins.
#[derive(Clone, Copy)]
enum Meaning {
    /// This tag, which leads to this place.
    Tag(&'static str, Place),
    Text,
    Undecided,
}

#[derive(Debug)]
pub(crate) struct ThinkSplitter {
    tags: &'static [Tag],
    place: Place,
    /// The end of the text so far, while it may still become a tag, or begins with one that may be quoted.
    held: String,
    /// The closing tag whose coming decides about the tag that `held` begins with.
    awaited: Option<&'static str>,
    /// The closing tags that the end of the reply has been searched for in vain.
    absent: Vec<&'static str>,
    /// Of the visible text, or of the block while inside one.
    code: Code,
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
            awaited: None,
            absent: Vec::new(),
            code: Code::default(),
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
        if self.held.is_empty() {
            return self.scan(text, false);
        }
        let searched = self.held.len();
        self.held.push_str(text);
        if let Some(close) = self.awaited {
            let from = self.held.floor_char_boundary(searched.saturating_sub(close.len() - 1));
            if !self.held[from..].contains(close) {
                return Delta::default();
            }
            self.awaited = None;
        }
        let held = std::mem::take(&mut self.held);
        self.scan(&held, false)
    }

    /// The last delta, and the whole reply.
    pub(crate) fn finish(mut self) -> (Delta, Split) {
        let held = std::mem::take(&mut self.held);
        let delta = self.scan(&held, true);
        self.split.visible.truncate(self.shown);
        for (_, text) in &mut self.split.blocks {
            *text = text.trim().to_owned();
        }
        (delta, self.split)
    }

    /// Takes as much of `rest` as can be judged, and holds the remainder. If `is_last`, that is all of it.
    fn scan(&mut self, mut rest: &str, is_last: bool) -> Delta {
        let mut delta = Delta::default();
        while let Some(at) = rest.find('<') {
            self.take(&rest[..at], &mut delta);
            rest = &rest[at..];
            let meaning = match self.exits().find(|(tag, _)| rest.starts_with(tag)) {
                Some((tag, place)) => self.meaning(tag, place, rest, is_last),
                None if !is_last && self.exits().any(|(tag, _)| tag.starts_with(rest)) => Meaning::Undecided,
                None => Meaning::Text,
            };
            match meaning {
                Meaning::Tag(tag, place) => {
                    self.enter(place);
                    rest = &rest[tag.len()..];
                }
                Meaning::Text => {
                    self.take("<", &mut delta);
                    rest = &rest[1..];
                }
                Meaning::Undecided => {
                    self.held = rest.to_owned();
                    return delta;
                }
            }
        }
        self.take(rest, &mut delta);
        delta
    }

    /// Whether `tag`, which `rest` begins with and which leads to `place`, is meant or only quoted.
    fn meaning(&mut self, tag: &'static str, place: Place, rest: &str, is_last: bool) -> Meaning {
        let meant = Meaning::Tag(tag, place);
        let (close, if_it_comes, otherwise) = match (self.place, place, self.split.blocks.last()) {
            (Place::Outside, Place::Inside(block), _) => {
                self.code.catch_up(&self.split.visible);
                if self.code.is_in_fence() {
                    return Meaning::Text;
                }
                match self.code.in_span(tag, block.close, rest, is_last) {
                    InSpan::Yes => return Meaning::Text,
                    InSpan::No => return meant,
                    InSpan::TooEarly => return Meaning::Undecided,
                    InSpan::Perhaps => (block.close, meant, Meaning::Text),
                }
            }
            // Thinking is often sloppy Markdown, and a missed end would hide the answer. So its closing tag is only
            // passed over in a clear span, and if there is another.
            (_, Place::Outside, Some((_, thought))) => {
                self.code.catch_up(thought);
                self.code.forget_doubtful_spans();
                match self.code.in_span(tag, tag, rest, is_last) {
                    InSpan::Yes => (tag, Meaning::Text, meant),
                    InSpan::No | InSpan::Perhaps => return meant,
                    InSpan::TooEarly => return Meaning::Undecided,
                }
            }
            _ => return meant,
        };
        if self.absent.contains(&close) {
            otherwise
        } else if rest[tag.len()..].contains(close) {
            if_it_comes
        } else if is_last {
            self.absent.push(close);
            otherwise
        } else {
            self.awaited = Some(close);
            Meaning::Undecided
        }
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
        self.code = Code::starting_at(if matches!(place, Place::Outside) { self.split.visible.len() } else { 0 });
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
