//! The `[providers.NAME]` and `[mcp.NAME]` tables.

use std::{
    collections::BTreeMap,
    num::{NonZeroU64, NonZeroUsize},
};

use art_core::Secret;
use art_models::ModelOverride;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// A `[providers.NAME]` table. A new name needs a `kind`; a built-in name changes its defaults.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProviderSettings {
    /// The built-in provider whose protocol it speaks.
    pub kind: Option<String>,
    /// Where it is, spelled as the vendor's SDK takes it.
    pub base_url: Option<String>,
    /// The variable that holds its key.
    pub api_key_env: Option<String>,
    /// Whether it runs on this machine, where one model is loaded at a time.
    pub local: Option<bool>,
    /// Its cap on simultaneous calls.
    pub max_parallel: Option<NonZeroUsize>,
    /// The longest silence.
    pub idle_timeout_secs: Option<NonZeroU64>,
    /// The longest time without real output while keep-alives arrive.
    pub output_timeout_secs: Option<NonZeroU64>,
    /// Whether tools are offered and called through text.
    pub prompted_tools: Option<bool>,
    /// Its models' context window in tokens, near which old exchanges are summarised.
    pub context_window: Option<u64>,
    /// Whether its replies begin inside a think block that has no opening tag.
    pub starts_in_reasoning: bool,
    /// Further request headers.
    #[serde(deserialize_with = "secrets")]
    pub headers: BTreeMap<String, Secret>,
    /// Further request headers, each from the named variable.
    pub headers_env: BTreeMap<String, String>,
    /// Further fields for every request body.
    pub extra_body: Map<String, Value>,
    /// Fields to leave out of every request body. A dot leads into an object, or into each item of an array.
    pub remove_fields: Vec<String>,
    /// Changes to what ART knows of its models, by model name.
    pub models: BTreeMap<String, ModelOverride>,
    /// The adapter's own settings, such as Ollama's `num_ctx`.
    pub settings: Map<String, Value>,
}

impl ProviderSettings {
    /// The window that the configuration states for this model, or else for all of the provider's.
    pub(crate) fn stated_window(&self, model: &str) -> Option<u64> {
        self.models.get(model).and_then(|row| row.context_window).map(NonZeroU64::get).or(self.context_window)
    }
}

/// An `[mcp.NAME]` table, with either a `command` or a `url`. Its tools are named `NAME__TOOL`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpSettings {
    /// The program to start.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables for it.
    #[serde(deserialize_with = "secrets")]
    pub env: BTreeMap<String, Secret>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    /// Request headers for it, each from the named variable.
    pub headers_env: BTreeMap<String, String>,
    /// How to log in to it, where the defaults do not do.
    pub oauth: Option<McpOAuthSettings>,
    /// How long it may take to start, and to answer a call or report progress.
    pub timeout_secs: Option<NonZeroU64>,
    /// How long a call may take however much progress it reports.
    pub total_timeout_secs: Option<NonZeroU64>,
    /// Whether its tools need approval; they do by default.
    pub needs_approval: Option<bool>,
}

/// An `[mcp.NAME.oauth]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpOAuthSettings {
    /// A client that has been registered with the authorisation server.
    pub client_id: Option<String>,
    /// The variable that holds that client's secret.
    pub client_secret_env: Option<String>,
    /// The address of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    /// The only authorisation server to accept.
    pub issuer: Option<String>,
    /// The scopes to ask for, instead of those that the server proposes.
    pub scopes: Vec<String>,
    /// The port of the redirect address, `http://127.0.0.1:PORT/callback`.
    pub redirect_port: Option<u16>,
}

fn secrets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Secret>, D::Error> {
    let plain = BTreeMap::<String, String>::deserialize(deserializer)?;
    Ok(plain.into_iter().map(|(name, value)| (name, value.into())).collect())
}
