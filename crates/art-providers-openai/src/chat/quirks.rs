//! How hosts of Chat Completions differ. Each field is a setting.

use art_core::{AdapterOptions, Result};
use art_models::{ModelOverride, PromptCache};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::shared::OutputForm;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quirks {
    pub(crate) max_tokens_field: MaxTokensField,
    pub(crate) seed_field: SeedField,
    pub(crate) system_role: SystemRole,
    pub(crate) stream_usage: bool,
    pub(crate) reasoning_form: ReasoningForm,
    pub(crate) send_reasoning: bool,
    pub(crate) requires_reasoning_content: bool,
    pub(crate) named_tool_choice: bool,
    pub(crate) assistant_after_tools: bool,
    pub(crate) output_form: OutputForm,
    pub(crate) document_form: DocumentForm,
    pub(crate) strict: bool,
    pub(crate) prompt_cache: PromptCache,
}

impl Quirks {
    pub(crate) const PLAIN: Self = Self {
        max_tokens_field: MaxTokensField::MaxTokens,
        seed_field: SeedField::Seed,
        system_role: SystemRole::System,
        stream_usage: true,
        reasoning_form: ReasoningForm::Effort,
        send_reasoning: true,
        requires_reasoning_content: false,
        named_tool_choice: true,
        assistant_after_tools: false,
        output_form: OutputForm::JsonSchema,
        document_form: DocumentForm::File,
        strict: false,
        prompt_cache: PromptCache::Auto,
    };

    /// OpenAI's own servers, and Azure's.
    pub(crate) const OPENAI: Self = Self {
        max_tokens_field: MaxTokensField::MaxCompletionTokens,
        output_form: OutputForm::ObjectSchema,
        ..Self::PLAIN
    };

    /// These quirks, with those that the settings name replaced.
    pub(super) fn overridden(&self, options: &AdapterOptions) -> Result<Self> {
        let mut defaults = AdapterOptions::new();
        if let Value::Object(settings) = json!(self) {
            defaults.settings = settings;
        }
        let mut options = options.clone().or(&defaults);
        options.settings.remove(ModelOverride::SETTING);
        options.parse_settings()
    }
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SeedField {
    Seed,
    RandomSeed,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SystemRole {
    System,
    Developer,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningForm {
    /// `reasoning_effort`.
    Effort,
    /// `reasoning`, with `effort` or `max_tokens`.
    Object,
    /// `thinking.type` as the switch, and `reasoning_effort`.
    Thinking,
    /// `chat_template_kwargs.enable_thinking` as the switch, and `reasoning_effort`.
    Template,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DocumentForm {
    File,
    DocumentUrl,
}
