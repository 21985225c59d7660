//! Anthropic's models, by family and version.

use crate::{
    Level::{self, High, Low, Max, Medium, Minimal, Off, Xhigh},
    Model, Sampling,
};

type Version = (u32, u32);

/// Before 4.5 a prompt and its cap must fit the window together, so the cap is kept small.
const EARLY_DEFAULT_CAP: u32 = 16_384;

/// Reads names such as `claude-3-5-haiku-latest`, `claude-sonnet-4-20250514` and `anthropic/claude-opus-4.6`.
pub(super) fn rules(name: &str) -> Option<Model> {
    let (_, name) = name.split_once("claude-")?;
    let words = || name.split(['-', '.', '@', ':']);
    let family = words().find(|word| word.parse::<u32>().is_err()).unwrap_or_default();
    let mut numbers = words().filter(|word| word.len() <= 2).filter_map(|word| word.parse().ok());
    let Some(major) = numbers.next() else { return (family == "mythos").then(mythos_preview) };
    let version = (major, numbers.next().unwrap_or(0));

    // These two families were numbered from 5, and changed at 5.1 as the others did at 5.5.
    let is_frontier = matches!(family, "fable" | "mythos");
    let is_recent = version >= if is_frontier { (5, 1) } else { (5, 5) };
    let always_reasons = is_frontier || family == "opus" && is_recent;
    Some(Model {
        max_input_tokens: (major == 5).then_some(1_000_000),
        max_output_tokens: Some(max_output_tokens(family, version)),
        default_max_tokens: (version < (4, 5)).then_some(EARLY_DEFAULT_CAP),
        efforts: Some(efforts(version, always_reasons).into()),
        reasons_by_default: version >= (5, 0),
        takes_budget: version < (4, 7),
        effort_as_budget: version < (4, 6),
        off_is_between_tools: family == "sonnet" && is_recent,
        binds_thinking: is_recent && (family, version) != ("mythos", (5, 1)),
        sampling: sampling(version),
        takes_forced_tool_choice: !is_recent || family == "haiku",
        takes_output_schema: version >= (4, 5),
        caches_on_request: true,
        ..Model::default()
    })
}

fn mythos_preview() -> Model {
    Model { efforts: Some([Low, Medium, High, Max][..].into()), reasons_by_default: true, ..Model::default() }
}

fn max_output_tokens(family: &str, version: Version) -> u32 {
    match version {
        (..=2, _) | (3, ..5) => 4096,
        (3, ..7) => 8192,
        (4, ..5) if family == "opus" => 32_000,
        (3, _) | (4, ..6) => 64_000,
        _ => 128_000,
    }
}

fn efforts(version: Version, always_reasons: bool) -> &'static [Level] {
    match version {
        (..=2, _) | (3, ..7) => &[],
        (3, _) | (4, ..6) => &[Off, Minimal, Low, Medium, High],
        (4, 6) => &[Off, Low, Medium, High, Max],
        _ if always_reasons => &[Low, Medium, High, Xhigh, Max],
        _ => &[Off, Low, Medium, High, Xhigh, Max],
    }
}

fn sampling(version: Version) -> Sampling {
    match version {
        (..=3, _) | (4, 0) => Sampling::WithoutReasoning,
        (4, ..7) => Sampling::OneWithoutReasoning,
        _ => Sampling::Never,
    }
}
