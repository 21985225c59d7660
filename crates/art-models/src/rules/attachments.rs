//! Which models read no pictures, and which hosts take no PDFs.
//!
//! Only what is certain stands here: a wrong row hides a picture from a model that could read it, while a missing one
//! costs an agent a refused request.

use crate::{Host, Model};

const TEXT_ONLY: &[&str] =
    &["gpt-oss", "gpt-3.5", "o1-mini", "o3-mini", "codestral", "mistral-code", "voxtral", "deepseek-r1", "deepseek-v3"];

pub(super) fn limit(mut model: Model, host: Host, name: &str) -> Model {
    let own_name = name.rsplit('/').next().unwrap_or(name);
    model.takes_images = !TEXT_ONLY.iter().any(|prefix| own_name.starts_with(prefix));
    model.takes_pdfs = match host {
        Host::Cerebras | Host::DeepSeek | Host::Groq | Host::Together | Host::SelfHosted => false,
        // These turn a PDF into text for a model that needs that.
        Host::Mistral | Host::OpenRouter => true,
        _ => model.takes_images,
    };
    model
}
