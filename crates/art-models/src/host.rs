//! Who serves a model.

/// Who serves a model. The same name can have other limits and rules elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Host {
    /// Anthropic's Messages API, also on Vertex AI.
    Anthropic,
    /// Amazon Bedrock's Converse API.
    Bedrock,
    /// Cerebras.
    Cerebras,
    /// DeepSeek.
    DeepSeek,
    /// Google's Gemini API, also on Vertex AI.
    Gemini,
    /// Groq.
    Groq,
    /// Mistral.
    Mistral,
    /// OpenAI's Responses API.
    OpenAi,
    /// Chat Completions at OpenAI or Azure.
    OpenAiChat,
    /// OpenRouter.
    OpenRouter,
    /// Together.
    Together,
    /// xAI.
    Xai,
    /// Any other server of Chat Completions. It may pass calls on to a vendor, so the rules of the vendors' own models
    /// hold, but its window is its own.
    Compatible,
    /// A server whose operator chooses the models, their names and their windows.
    SelfHosted,
}

impl Host {
    /// Its name in the data, if its limits are known.
    pub(crate) fn listed_as(self) -> Option<&'static str> {
        Some(match self {
            Self::Anthropic => "anthropic",
            Self::Bedrock => "bedrock",
            Self::Cerebras => "cerebras",
            Self::DeepSeek => "deepseek",
            Self::Gemini => "gemini",
            Self::Groq => "groq",
            Self::Mistral => "mistral",
            Self::OpenAi | Self::OpenAiChat => "openai",
            Self::OpenRouter => "openrouter",
            Self::Together => "together",
            Self::Xai => "xai",
            Self::Compatible | Self::SelfHosted => return None,
        })
    }
}
