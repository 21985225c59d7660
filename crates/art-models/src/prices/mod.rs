//! What models charge.

mod list;
mod pattern;
mod price;

use art_core::{Pricing, ProviderConfig, journal::Timestamp};
use serde::Deserialize;
use url::Url;

use self::list::Schedule;
pub use self::price::Price;
use crate::{Host, ModelOverride, PromptCache};

/// Whose prices hold for a model. The same model can cost more at a cloud than at its maker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Seller {
    /// The host itself.
    Host(Host),
    /// Azure, where a deployment is priced by its name, or by the model that it is [like](ModelOverride::like).
    Azure,
    /// Amazon Bedrock.
    Bedrock,
    /// Google's Vertex AI.
    Vertex,
}

impl From<Host> for Seller {
    fn from(host: Host) -> Self {
        Self::Host(host)
    }
}

impl Seller {
    /// The lists in the data that it goes by, first to last.
    fn lists(self) -> &'static [&'static str] {
        match self {
            Self::Azure => &["azure", "openai", "anthropic", "deepseek", "x-ai", "moonshotai"],
            Self::Bedrock | Self::Host(Host::Bedrock) => &["aws"],
            Self::Vertex | Self::Host(Host::Gemini) => &["google", "anthropic"],
            Self::Host(Host::Anthropic) => &["anthropic"],
            Self::Host(Host::Cerebras) => &["cerebras"],
            Self::Host(Host::DeepSeek) => &["deepseek"],
            Self::Host(Host::Groq) => &["groq"],
            Self::Host(Host::Mistral) => &["mistral"],
            Self::Host(Host::OpenAi | Host::OpenAiChat) => &["openai"],
            Self::Host(Host::OpenRouter) => &["openrouter"],
            Self::Host(Host::Together) => &["together"],
            Self::Host(Host::Xai) => &["x-ai"],
            Self::Host(Host::Compatible | Host::SelfHosted) => &[],
        }
    }
}

/// What the config's model charges: the [price](ModelOverride::price) that its settings state, or else the listed one
/// at the time of each call. A [self-hosted](Host::SelfHosted) model on this machine is free.
///
/// ```
/// use art_core::{ProviderConfig, Usage};
/// use art_models::{Host, pricing};
///
/// let haiku = pricing(Host::Anthropic, &ProviderConfig::new("anthropic", "claude-haiku-4-5")).unwrap();
/// assert_eq!(haiku.cost(&Usage::new(1000, 100)).usd(), Some(0.0015));
/// assert!(pricing(Host::Anthropic, &ProviderConfig::new("anthropic", "unheard-of")).is_none());
/// ```
pub fn pricing(seller: impl Into<Seller>, config: &ProviderConfig) -> Option<Pricing> {
    pricing_by_clock(seller.into(), config, Timestamp::now)
}

fn pricing_by_clock(
    seller: Seller,
    config: &ProviderConfig,
    now: impl Fn() -> Timestamp + Send + Sync + 'static,
) -> Option<Pricing> {
    // The adapter says what is wrong with the settings.
    let changes = ModelOverride::of(config).ok()?.unwrap_or_default();
    let schedule = match changes.price {
        Some(price) => Schedule::always(price),
        None if seller == Seller::Host(Host::SelfHosted) => return runs_here(config).then(Pricing::free),
        None => list::find(seller.lists(), changes.like.as_deref().unwrap_or(config.model_id()))?,
    };
    let cache = config.options().settings.get("prompt_cache").and_then(|it| PromptCache::deserialize(it).ok());
    let caches_for_an_hour = cache == Some(PromptCache::OneHour);
    Some(Pricing::new(move |usage| schedule.at(&now).usd(usage, caches_for_an_hour)))
}

/// A server elsewhere may be rented, and Ollama passes its `cloud` models on to a paid service.
fn runs_here(config: &ProviderConfig) -> bool {
    let is_loopback = |url: &str| match Url::parse(url).ok().as_ref().and_then(Url::host) {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(url::Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    };
    let model = config.model_id().to_ascii_lowercase();
    let is_passed_on = model.ends_with(":cloud") || model.ends_with("-cloud");
    !is_passed_on && config.options().base_url.as_deref().is_none_or(is_loopback)
}

#[cfg(test)]
mod live;
#[cfg(test)]
mod tests;
