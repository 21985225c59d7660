//! OpenAI's models.

use super::{Efforts, with_efforts};
use crate::{
    Level::{self, High, Low, Max, Medium, Minimal, Off, Xhigh},
    Model, ReasoningWithTools, Sampling,
};

const OFF_TO_MAX: &[Level] = &[Off, Low, Medium, High, Xhigh, Max];
const OFF_TO_XHIGH: &[Level] = &[Off, Low, Medium, High, Xhigh];
const LOW_TO_HIGH: &[Level] = &[Low, Medium, High];
const PRO: &[Level] = &[Medium, High, Xhigh];

const EFFORTS: &[Efforts] = &[
    ("gpt-6-sol", OFF_TO_MAX),
    ("gpt-6-luna", OFF_TO_MAX),
    ("gpt-6.1-terra", OFF_TO_MAX),
    ("gpt-6", &[Low, Medium, High, Xhigh, Max]),
    ("gpt-5.6", OFF_TO_MAX),
    ("gpt-5.5-pro", PRO),
    ("gpt-5.5", OFF_TO_XHIGH),
    ("gpt-5.4-pro", PRO),
    ("gpt-5.4", OFF_TO_XHIGH),
    ("gpt-5.3-chat", &[Medium]),
    ("gpt-5.3", OFF_TO_XHIGH),
    ("gpt-5.2-pro", PRO),
    ("gpt-5.2-chat", &[Medium]),
    ("gpt-5.2", OFF_TO_XHIGH),
    ("gpt-5.1-codex-max", &[Low, Medium, High, Xhigh]),
    ("gpt-5.1-codex", LOW_TO_HIGH),
    ("gpt-5.1-chat", &[Medium]),
    ("gpt-5.1", &[Off, Low, Medium, High]),
    ("gpt-5-chat", &[]),
    ("gpt-5-pro", &[High]),
    ("gpt-5-codex", LOW_TO_HIGH),
    ("gpt-5-", &[Minimal, Low, Medium, High]),
    ("o1-", LOW_TO_HIGH),
    ("o3-", LOW_TO_HIGH),
    ("o4-", LOW_TO_HIGH),
    ("gpt-4", &[]),
    ("gpt-3.5", &[]),
];

/// These can be told not to reason, and reason otherwise.
const ON_BY_DEFAULT: [&str; 3] = ["gpt-5.5", "gpt-5.6", "gpt-6"];

pub(super) fn rules(name: &str) -> Option<Model> {
    // With the dash, `gpt-5-` matches `gpt-5` and not a later `gpt-5.9`.
    let model = with_efforts(EFFORTS, &format!("{}-", name.replace(':', "-")))?;
    Some(Model {
        reasons_by_default: model.reasons_by_default || starts_with_any(name, &ON_BY_DEFAULT),
        sampling: Sampling::WithoutReasoning,
        ..model
    })
}

pub(super) fn chat_rules(name: &str) -> Option<Model> {
    let reasoning_with_tools = if name.starts_with("gpt-5.5") {
        ReasoningWithTools::DefaultOrOff
    } else if starts_with_any(name, &["gpt-5.4", "gpt-5.6", "gpt-6"]) {
        ReasoningWithTools::Off
    } else {
        ReasoningWithTools::Any
    };
    let needs_max_completion_tokens = !starts_with_any(name, &["gpt-3", "gpt-4"]);
    Some(Model { reasoning_with_tools, needs_max_completion_tokens, ..rules(name)? })
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
