//! Levels of reasoning.

use std::fmt;

use art_core::{Effort, Reasoning};
use serde::{Deserialize, Serialize};

/// An [`Effort`], or no reasoning at all. Less reasoning sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the effort of that name")]
pub enum Level {
    #[serde(alias = "none")]
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Level {
    /// The level that `reasoning` names, or that its budget is nearest to.
    pub(crate) fn of(reasoning: &Reasoning) -> Option<Self> {
        Some(match reasoning {
            Reasoning::Off | Reasoning::Budget(0) => Self::Off,
            Reasoning::Effort(Effort::Minimal) => Self::Minimal,
            Reasoning::Effort(Effort::Low) | Reasoning::Budget(..=2048) => Self::Low,
            Reasoning::Effort(Effort::Medium) | Reasoning::Budget(..=8192) => Self::Medium,
            Reasoning::Effort(Effort::High) | Reasoning::Budget(_) => Self::High,
            Reasoning::Effort(Effort::Xhigh) => Self::Xhigh,
            Reasoning::Effort(Effort::Max) => Self::Max,
            _ => return None,
        })
    }

    pub(crate) fn reasoning(self) -> Reasoning {
        Reasoning::Effort(match self {
            Self::Off => return Reasoning::Off,
            Self::Minimal => Effort::Minimal,
            Self::Low => Effort::Low,
            Self::Medium => Effort::Medium,
            Self::High => Effort::High,
            Self::Xhigh => Effort::Xhigh,
            Self::Max => Effort::Max,
        })
    }

    /// The nearest of `taken`, and of two the higher. Whoever asks for some reasoning never gets it turned off.
    pub(crate) fn nearest(self, taken: &[Self]) -> Option<Self> {
        let candidates = taken.iter().copied().filter(|level| self == Self::Off || *level != Self::Off);
        candidates.min_by_key(|level| ((*level as u8).abs_diff(self as u8), *level < self))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
