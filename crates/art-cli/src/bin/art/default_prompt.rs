//! The system prompt of `art run` and `art chat`, where none is given.

use std::path::Path;

use art_core::ProviderConfig;
use art_runtime::Config;

/// Stronger models need none of this. The words are tuned with `cargo xtask first-run --tuning`.
const FOR_A_SMALL_MODEL: &str = include_str!("small_model_prompt.txt");
const TOOLS_IN_EXAMPLES: [&str; 3] = ["calculator", "list_directory", "read_file"];

pub(crate) fn with_date_and_folder(folder: &Path) -> String {
    let today = jiff::ZonedDateTime::now();
    let today = today.strftime("%A, %-d %B %Y");
    format!("You are a helpful assistant. Today is {today}. The working directory is {}.", folder.display())
}

/// Worked examples, if `model` is the one that they were tuned on, and it has the tools that they call.
pub(crate) fn examples(config: &Config, model: &ProviderConfig) -> Option<&'static str> {
    let is_offered = |name: &&str| config.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| tool == name));
    (is_recommended(model) && TOOLS_IN_EXAMPLES.iter().all(is_offered)).then(|| FOR_A_SMALL_MODEL.trim_end())
}

#[cfg(feature = "embedded")]
fn is_recommended(model: &ProviderConfig) -> bool {
    model.provider_name() == "embedded" && model.model_id() == art_providers_embedded::RECOMMENDED_MODEL
}

#[cfg(not(feature = "embedded"))]
fn is_recommended(_: &ProviderConfig) -> bool {
    false
}
