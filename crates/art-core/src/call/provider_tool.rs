//! Tools that the provider runs itself, and the pages that a reply cites.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool that the provider runs inside a model call. ART never runs it, so no policy, hook or approval sees it.
///
/// In JSON it is `"web_search"`, `"code_execution"` or `{"provider": …, "definition": …}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[serde(expecting = "a provider's tool is `web_search`, `code_execution`, or a table with `provider` and `definition`")]
#[non_exhaustive]
pub enum ProviderTool {
    /// Searches the web.
    WebSearch,
    /// Runs code in the provider's sandbox.
    CodeExecution,
    /// A tool in one provider's own terms; see [`defined`](Self::defined).
    #[serde(untagged)]
    #[non_exhaustive]
    Defined {
        /// The registered name of the provider.
        provider: String,
        /// An item for the request's list of tools.
        definition: Value,
    },
}

impl ProviderTool {
    /// A tool as `provider` documents it, such as a search of some domains only. No other provider is sent it.
    pub fn defined(provider: impl Into<String>, definition: Value) -> Self {
        Self::Defined { provider: provider.into(), definition }
    }
}

/// A web page that a provider names as a source of its reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// Its `http` or `https` address.
    pub url: String,
    /// Its title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl Citation {
    const MOST: usize = 256;
    const MOST_URL_BYTES: usize = 8192;
    const MOST_TITLE_BYTES: usize = 512;

    /// Adds a page to `list`, unless it is there already, is no web page, or the list has 256.
    pub fn add_to(list: &mut Vec<Self>, url: &str, title: Option<&str>) {
        let is_page = (url.starts_with("https://") || url.starts_with("http://")) && url.len() <= Self::MOST_URL_BYTES;
        if is_page && list.len() < Self::MOST && list.iter().all(|known| known.url != url) {
            let title = title.map(|title| &title[..title.floor_char_boundary(Self::MOST_TITLE_BYTES)]);
            list.push(Self { url: url.into(), title: title.filter(|title| !title.is_empty()).map(Into::into) });
        }
    }
}
