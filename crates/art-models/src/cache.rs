//! Prompt caching, for models that cache only when asked.

use art_core::CallOptions;
use serde::{Deserialize, Serialize};

/// The `prompt_cache` setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum PromptCache {
    /// For five minutes if the call offers tools. A write costs more than plain input, and only a tool loop is
    /// likely to send the same prompt again soon.
    #[default]
    #[serde(rename = "auto")]
    Auto,
    /// Never.
    #[serde(rename = "off")]
    Off,
    /// Always, for five minutes.
    #[serde(rename = "5m")]
    FiveMinutes,
    /// Always, for an hour.
    #[serde(rename = "1h")]
    OneHour,
}

impl PromptCache {
    /// The value of `cache_control` for this call, as JSON.
    #[doc(hidden)]
    pub fn control(self, options: &CallOptions) -> Option<&'static str> {
        match self {
            Self::Off => None,
            Self::Auto if options.tools().is_empty() => None,
            Self::Auto | Self::FiveMinutes => Some(r#"{"type":"ephemeral"}"#),
            Self::OneHour => Some(r#"{"type":"ephemeral","ttl":"1h"}"#),
        }
    }
}
