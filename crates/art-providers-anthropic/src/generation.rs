//! What a model's name says about the options that it takes.

type Version = (u32, u32);

const STRUCTURED_OUTPUTS: Version = (4, 5);
const ADAPTIVE_THINKING: Version = (4, 6);
const ADAPTIVE_THINKING_ONLY: Version = (4, 7);

/// A Claude model's version. A model whose name gives none is sent whatever the caller asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generation(Option<Version>);

impl Generation {
    /// Reads names such as `claude-3-5-haiku-latest`, `claude-sonnet-4-20250514` and `anthropic/claude-opus-4.6`.
    pub(crate) fn of(model: &str) -> Self {
        let name = model.split_once("claude-").map_or("", |(_, name)| name);
        let is_short = |word: &&str| word.len() <= 2;
        let mut numbers = name.split(['-', '.', '@']).filter(is_short).filter_map(|word| word.parse().ok());
        Self(numbers.next().map(|major| (major, numbers.next().unwrap_or(0))))
    }

    pub(crate) fn has_structured_outputs(self) -> bool {
        self.0.is_none_or(|version| version >= STRUCTURED_OUTPUTS)
    }

    pub(crate) fn has_adaptive_thinking(self) -> bool {
        self.0.is_none_or(|version| version >= ADAPTIVE_THINKING)
    }

    /// Such a model refuses a thinking budget, and sampling settings too.
    pub(crate) fn is_adaptive_only(self) -> bool {
        self.0.is_some_and(|version| version >= ADAPTIVE_THINKING_ONLY)
    }
}
