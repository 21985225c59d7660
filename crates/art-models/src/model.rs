//! A model's row.

use std::borrow::Cow;

use art_core::{ProviderConfig, Result};
use serde::{Deserialize, Serialize};

use crate::{Host, Level, ModelOverride, limits, rules};

/// Together ends a reply after this many tokens unless a cap is sent.
const TOGETHERS_OWN_CAP: u32 = 2048;
const TOGETHER_CAP: u32 = 32_768;
const TOGETHER_CAP_IF_UNKNOWN: u32 = 8192;
const ANTHROPIC_CAP_IF_UNKNOWN: u32 = 16_384;

/// What is known of one model at one host. The default knows nothing, and so changes no call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// The most tokens of input that the host takes. A token cap comes out of them.
    pub(crate) max_input_tokens: Option<u64>,
    /// The window that the configuration states.
    pub(crate) stated_window: Option<u64>,
    /// The most tokens that it writes, reasoning included.
    pub max_output_tokens: Option<u32>,
    /// The token cap of a call that sets none, on a host that needs one.
    pub default_max_tokens: Option<u32>,
    /// The levels of reasoning that it takes, if they are known. With none, it takes no reasoning setting.
    pub efforts: Option<Cow<'static, [Level]>>,
    /// Whether it reasons when the call says nothing.
    pub reasons_by_default: bool,
    /// Whether it takes a number of tokens to reason in.
    pub takes_budget: bool,
    /// Whether an effort has to be sent as such a number.
    pub effort_as_budget: bool,
    /// Whether its thinking is turned off by the type `between_tools`, and not `disabled`.
    pub off_is_between_tools: bool,
    /// Whether its signed thinking is valid only after the very prompt that led to it.
    pub binds_thinking: bool,
    /// How far reasoning and tools go together.
    pub reasoning_with_tools: ReasoningWithTools,
    /// When it takes `temperature` and `top_p`.
    pub sampling: Sampling,
    /// Whether it can be made to call a tool.
    pub takes_forced_tool_choice: bool,
    /// Whether it can be held to an output schema.
    pub takes_output_schema: bool,
    /// Whether its token cap on Chat Completions must be named `max_completion_tokens`.
    pub needs_max_completion_tokens: bool,
    /// Whether it caches a prompt only when it is asked to.
    pub caches_on_request: bool,
    /// Whether it reads pictures.
    pub takes_images: bool,
    /// Whether it reads PDF files.
    pub takes_pdfs: bool,
    /// Gemini: whether pictures and PDFs may stand inside a tool's result.
    pub takes_attachments_in_results: bool,
    /// Gemini: whether it takes the provider's own tools beside functions or an output schema.
    pub combines_provider_tools: bool,
}

/// When a model takes `temperature` and `top_p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sampling {
    /// Always.
    Always,
    /// Only while it does not reason.
    WithoutReasoning,
    /// Only while it does not reason, and only one of the two.
    OneWithoutReasoning,
    /// Never.
    Never,
}

/// How far a model reasons in a call that offers tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningWithTools {
    /// As in any other call.
    Any,
    /// As it does by default, or not at all.
    DefaultOrOff,
    /// Not at all.
    Off,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            max_input_tokens: None,
            stated_window: None,
            max_output_tokens: None,
            default_max_tokens: None,
            efforts: None,
            reasons_by_default: false,
            takes_budget: true,
            effort_as_budget: false,
            off_is_between_tools: false,
            binds_thinking: false,
            reasoning_with_tools: ReasoningWithTools::Any,
            sampling: Sampling::Always,
            takes_forced_tool_choice: true,
            takes_output_schema: true,
            needs_max_completion_tokens: false,
            caches_on_request: false,
            takes_images: true,
            takes_pdfs: true,
            takes_attachments_in_results: false,
            combines_provider_tools: true,
        }
    }
}

impl Model {
    /// The row of the config's model, with the [`ModelOverride`] that its `models` setting has for that model.
    pub fn find(host: Host, config: &ProviderConfig) -> Result<Self> {
        let Some(changes) = ModelOverride::of(config)? else {
            return Ok(Self::named(host, config.model_id()).capped(host));
        };
        let mut model = Self::named(host, changes.like.as_deref().unwrap_or(config.model_id()));
        changes.apply(&mut model);
        Ok(model.capped(host))
    }

    /// How many tokens of prompt fit, with room left for the [default cap](Self::default_max_tokens).
    pub fn context_window(&self) -> Option<u64> {
        let reserved = u64::from(self.default_max_tokens.unwrap_or(0));
        self.stated_window.or(self.max_input_tokens.map(|input| input - reserved.min(input / 2)))
    }

    fn named(host: Host, name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let name = name.trim_start_matches("models/");
        // A fine-tuned model of OpenAI's is `ft:BASE:OWNER::ID`.
        let name = name.trim_start_matches("ft:");
        let name = if host == Host::Bedrock { rules::bedrock::plain_name(name) } else { name };
        let mut model = rules::of(host, name);
        if let Some(limits) = host.listed_as().and_then(|host| limits::find(host, name)) {
            model.max_input_tokens = Some(limits.input);
            model.max_output_tokens = limits.output.or(model.max_output_tokens);
        }
        model
    }

    /// Settles the default cap, which never passes what the model can write.
    fn capped(mut self, host: Host) -> Self {
        let by_host = match host {
            Host::Anthropic => Some(self.max_output_tokens.unwrap_or(ANTHROPIC_CAP_IF_UNKNOWN)),
            Host::Together => self.together_cap(),
            _ => None,
        };
        let most = self.max_output_tokens.unwrap_or(u32::MAX);
        self.default_max_tokens = self.default_max_tokens.or(by_host).map(|cap| cap.min(most));
        self
    }

    /// The prompt and the cap must fit the window together, so the cap takes a quarter of it at most.
    fn together_cap(&self) -> Option<u32> {
        let Some(window) = self.stated_window.or(self.max_input_tokens) else { return Some(TOGETHER_CAP_IF_UNKNOWN) };
        let cap = u32::try_from(window / 4).unwrap_or(u32::MAX).min(TOGETHER_CAP);
        (cap > TOGETHERS_OWN_CAP).then_some(cap)
    }
}
