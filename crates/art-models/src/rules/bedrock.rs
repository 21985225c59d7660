//! Models on Bedrock, whose names are `[GEOGRAPHY.]VENDOR.MODEL[-vN[:N]]` or an ARN that ends in one.

use super::{Efforts, claude, gpt, with_efforts};
use crate::{
    Level::{High, Low, Max, Medium, Off, Xhigh},
    Model, Sampling,
};

const GEOGRAPHIES: [&str; 9] = ["apac", "au", "ca", "eu", "global", "in", "jp", "us", "us-gov"];
/// Bedrock counts the whole cap against the account's tokens a minute until the reply has ended.
const CLAUDE_CAP: u32 = 32_000;

const EFFORTS: &[Efforts] = &[
    ("amazon.nova-2", &[Off, Low, Medium, High]),
    ("deepseek.v3.2", &[Off, High]),
    ("openai.gpt-oss", &[Low, Medium, High]),
    ("qwen.qwen3-coder", &[]),
    ("qwen.qwen3", &[Off, Low, High]),
    ("xai.", &[Low, Medium, High, Xhigh]),
    ("zai.glm-5.3", &[Low, Medium, High, Xhigh, Max]),
    ("zai.", &[Off, High]),
    ("", &[]),
];
const TAKE_OUTPUT_SCHEMA: &[&str] = &[
    "amazon.ergo",
    "google.gemma-3-12b",
    "google.gemma-3-27b",
    "minimax.minimax-m2",
    "mistral.magistral-small",
    "mistral.ministral-3",
    "mistral.mistral-large-3",
    "mistral.voxtral",
    "moonshot",
    "nvidia.nemotron-nano",
    "qwen.qwen3",
    "zai.",
];
const TAKE_FORCED_TOOL: &[&str] = &["amazon.nova", "moonshot", "xai.", "zai."];

/// `VENDOR.MODEL`, with its version.
pub(crate) fn plain_name(name: &str) -> &str {
    let name = name.rsplit('/').next().unwrap_or(name);
    name.split_once('.').filter(|(first, _)| GEOGRAPHIES.contains(first)).map_or(name, |(_, rest)| rest)
}

/// `name` is a [plain](plain_name) one.
pub(super) fn rules(name: &str) -> Option<Model> {
    let (vendor, own_name) = name.split_once('.')?;
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match vendor {
        "anthropic" => claude_rules(own_name)?,
        "openai" if !own_name.starts_with("gpt-oss") => Model {
            takes_budget: false,
            takes_output_schema: false,
            sampling: Sampling::Never,
            ..gpt::rules(own_name)?
        },
        _ => Model {
            takes_budget: false,
            takes_output_schema: is_among(TAKE_OUTPUT_SCHEMA),
            takes_forced_tool_choice: is_among(TAKE_FORCED_TOOL),
            caches_on_request: name.starts_with("amazon.nova"),
            sampling: if vendor == "xai" { Sampling::Never } else { Sampling::Always },
            ..with_efforts(EFFORTS, name)?
        },
    })
}

fn claude_rules(name: &str) -> Option<Model> {
    let model = claude::rules(name.rsplit_once("-v").map_or(name, |(unversioned, _)| unversioned))?;
    let is_cached =
        !name.starts_with("claude-3") || name.starts_with("claude-3-7") || name.starts_with("claude-3-5-haiku");
    Some(Model {
        default_max_tokens: model.default_max_tokens.or(Some(CLAUDE_CAP)),
        takes_output_schema: model.takes_output_schema && !name.starts_with("claude-fable-5"),
        caches_on_request: is_cached,
        ..model
    })
}
