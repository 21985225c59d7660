//! Which options each family of models takes. In every table the first prefix that matches counts.

mod attachments;
pub(crate) mod bedrock;
mod claude;
mod gpt;
mod others;

use crate::{Host, Level, Model};

/// The start of a name, and the levels of reasoning that such a model takes.
type Efforts = (&'static str, &'static [Level]);

/// `name` is in lower case.
pub(crate) fn of(host: Host, name: &str) -> Model {
    let known = match host {
        Host::Anthropic => claude::rules(name),
        Host::Bedrock => bedrock::rules(name),
        Host::Gemini => others::gemini(name),
        Host::OpenAi => gpt::rules(name),
        Host::OpenAiChat => gpt::chat_rules(name),
        Host::Compatible => gpt::chat_rules(name).or_else(|| others::gemini(name)),
        Host::OpenRouter => routed(name),
        Host::Mistral => with_efforts(others::MISTRAL, name),
        Host::Xai => with_efforts(others::XAI, name),
        Host::Cerebras | Host::Groq | Host::Together => with_efforts(others::OPEN_WEIGHTS, name),
        Host::DeepSeek | Host::SelfHosted => None,
    };
    attachments::limit(known.unwrap_or_default(), host, name)
}

/// OpenRouter translates a budget and an output schema itself, and passes on the rest.
fn routed(name: &str) -> Option<Model> {
    let model = match name.split_once('/')? {
        ("anthropic" | "~anthropic", name) => {
            let model = claude::rules(name).unwrap_or_default();
            Model { default_max_tokens: None, takes_output_schema: true, caches_on_request: true, ..model }
        }
        ("google", name) => others::gemini(name)?,
        ("openai", name) => gpt::rules(name)?,
        _ => return None,
    };
    Some(Model { takes_budget: true, ..model })
}

fn with_efforts(table: &[Efforts], name: &str) -> Option<Model> {
    let (_, efforts) = table.iter().find(|(prefix, _)| name.starts_with(prefix))?;
    // A model that has levels, but not `off`, always reasons.
    let reasons_by_default = !efforts.is_empty() && !efforts.contains(&Level::Off);
    Some(Model { efforts: Some((*efforts).into()), reasons_by_default, ..Model::default() })
}
