//! The models of Google, Mistral and xAI, and open models at the hosts that serve them.

use super::{Efforts, with_efforts};
use crate::{
    Level::{self, High, Low, Medium, Minimal, Off, Xhigh},
    Model,
};

const LOW_TO_HIGH: &[Level] = &[Low, Medium, High];
const MINIMAL_TO_HIGH: &[Level] = &[Minimal, Low, Medium, High];

const GEMINI: &[Efforts] = &[
    ("gemini-1.", &[]),
    ("gemini-2.0", &[]),
    ("gemini-2.5-flash-image", &[]),
    ("gemini-2.5-pro", MINIMAL_TO_HIGH),
    ("gemini-2.", &[Off, Minimal, Low, Medium, High]),
    ("gemini-3-pro", &[Low, High]),
    ("gemini-3.1-flash-lite-image", &[Minimal, High]),
    ("gemini-3.1-pro", LOW_TO_HIGH),
    ("gemini-3.7-flash", LOW_TO_HIGH),
    ("gemini-3.8-flash", LOW_TO_HIGH),
    ("gemini-3", MINIMAL_TO_HIGH),
    ("gemini-4-hydrogen", &[Low, Medium, High, Xhigh]),
    ("gemini-4-neon", &[Low, Medium, High, Xhigh]),
    ("gemini-4", LOW_TO_HIGH),
    ("gemini-pro-latest", LOW_TO_HIGH),
    ("gemini-flash-latest", LOW_TO_HIGH),
];

pub(super) const MISTRAL: &[Efforts] = &[
    ("mistral-large-4", LOW_TO_HIGH),
    ("mistral-large-latest", LOW_TO_HIGH),
    ("mistral-medium-25", &[]),
    ("mistral-medium", &[Off, High]),
    ("mistral-small-latest", &[Off, High]),
    ("mistral-small-26", &[Off, High]),
    ("magistral-medium-latest", &[Off, High]),
    ("magistral-small-latest", &[Off, High]),
    ("magistral", &[]),
    ("ministral", &[]),
    ("codestral", &[]),
    ("zai-glm-5-3", &[Low, High]),
    ("zai-glm-latest", &[Low, High]),
    ("glm-5-latest", &[Low, High]),
    ("deepseek-v4-1-flash", &[Off, Low, High, Xhigh]),
];

pub(super) const XAI: &[Efforts] = &[
    ("grok-3-mini", &[Off, Low, High]),
    ("grok-4.3", &[Off, Low, Medium, High]),
    ("grok-4.5", LOW_TO_HIGH),
    ("grok-4.6", LOW_TO_HIGH),
    ("grok-4.7", LOW_TO_HIGH),
];

pub(super) const OPEN_WEIGHTS: &[Efforts] = &[("gpt-oss", LOW_TO_HIGH), ("openai/gpt-oss", LOW_TO_HIGH)];

pub(super) fn gemini(name: &str) -> Option<Model> {
    let is_early = name.starts_with("gemini-1.") || name.starts_with("gemini-2.");
    Some(Model {
        effort_as_budget: is_early,
        takes_attachments_in_results: !is_early,
        combines_provider_tools: !is_early,
        ..with_efforts(GEMINI, name)?
    })
}
