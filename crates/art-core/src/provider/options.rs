//! What an adapter is built with.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Error, ErrorKind, Result, Secret};

/// The options of an adapter's constructor.
///
/// The JSON form is what a journal stores. It leaves out the key, the headers, and a base URL's password and query, and
/// says that it did.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
#[non_exhaustive]
pub struct AdapterOptions {
    /// Where the provider is, spelled as the vendor's SDK takes it.
    pub base_url: Option<String>,
    /// The API key.
    pub api_key: Option<Secret>,
    /// Further headers for every request, by lower-case name.
    pub headers: BTreeMap<String, Secret>,
    /// The longest silence, also before the first byte.
    pub idle_timeout: Option<Duration>,
    /// The longest time without real output while keep-alives arrive.
    pub output_timeout: Option<Duration>,
    /// Whether tools are offered and called through text. Unset, that depends on
    /// [`ProviderAdapter::has_native_tools`](crate::ProviderAdapter::has_native_tools).
    pub prompted_tools: Option<bool>,
    /// Settings that one kind of adapter knows, such as Ollama's `num_ctx`. Not for secrets.
    pub settings: Map<String, Value>,
    /// What the JSON form left out, if these options were read from it.
    withheld: Option<Withheld>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompted_tools: Option<bool>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Withheld::is_nothing")]
    withheld: Withheld,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Withheld {
    key: bool,
    headers: bool,
    part_of_url: bool,
}

impl Withheld {
    fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl From<AdapterOptions> for Stored {
    fn from(options: AdapterOptions) -> Self {
        let earlier = options.withheld.unwrap_or_default();
        let withheld = Withheld {
            key: earlier.key || options.api_key.is_some(),
            headers: earlier.headers || !options.headers.is_empty(),
            part_of_url: earlier.part_of_url || options.has_secret_url(),
        };
        let AdapterOptions { base_url, idle_timeout, output_timeout, prompted_tools, settings, .. } = options;
        Self {
            base_url: base_url.as_deref().map(public_url),
            idle_timeout,
            output_timeout,
            prompted_tools,
            settings,
            withheld,
        }
    }
}

impl From<Stored> for AdapterOptions {
    fn from(Stored { base_url, idle_timeout, output_timeout, prompted_tools, settings, withheld }: Stored) -> Self {
        Self {
            base_url,
            idle_timeout,
            output_timeout,
            prompted_tools,
            settings,
            withheld: Some(withheld),
            ..Self::default()
        }
    }
}

impl AdapterOptions {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the base URL.
    pub fn with_base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets the API key.
    pub fn with_api_key(self, key: impl Into<Secret>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Adds a header to every request.
    pub fn with_header(mut self, name: &str, value: impl Into<Secret>) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    /// Sets the longest silence.
    pub fn with_idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Sets the longest time without real output.
    pub fn with_output_timeout(self, timeout: Duration) -> Self {
        Self { output_timeout: Some(timeout), ..self }
    }

    /// Turns tool calling through text on or off.
    pub fn with_prompted_tools(self, on: bool) -> Self {
        Self { prompted_tools: Some(on), ..self }
    }

    /// Sets one of the adapter's own settings.
    pub fn with_setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// For adapters: reads [`settings`](Self::settings) into a struct, which should deny unknown fields.
    pub fn parse_settings<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.settings)
            .map_err(|error| Error::new(ErrorKind::InvalidConfig, format!("a provider setting is wrong: {error}")))
    }

    /// These options, with `base` for whatever they leave unset.
    pub fn or(self, base: &Self) -> Self {
        // A URL that comes back from a journal has lost its credentials; the registered one still has them.
        let is_stored_base = |url: &String| base.base_url.as_deref().is_some_and(|full| public_url(full) == *url);
        Self {
            base_url: self.base_url.filter(|url| !is_stored_base(url)).or_else(|| base.base_url.clone()),
            api_key: self.api_key.or_else(|| base.api_key.clone()),
            headers: base.headers.clone().into_iter().chain(self.headers).collect(),
            idle_timeout: self.idle_timeout.or(base.idle_timeout),
            output_timeout: self.output_timeout.or(base.output_timeout),
            prompted_tools: self.prompted_tools.or(base.prompted_tools),
            settings: base.settings.clone().into_iter().chain(self.settings).collect(),
            withheld: self.withheld,
        }
    }

    /// For agents: whether these options were read from their JSON form.
    #[doc(hidden)]
    pub fn were_stored(&self) -> bool {
        self.withheld.is_some()
    }

    /// For agents: names a secret that `original` has, or had before it was stored, and that these options lack.
    #[doc(hidden)]
    pub fn lacks_secret_of(&self, original: &Self) -> Option<&'static str> {
        let had = original.withheld.unwrap_or_default();
        if (had.key || original.api_key.is_some()) && self.api_key.is_none() {
            Some("API key")
        } else if (had.headers || !original.headers.is_empty()) && self.headers.is_empty() {
            Some("headers")
        } else if (had.part_of_url || original.has_secret_url()) && !self.has_secret_url() {
            Some("base URL with a password or query")
        } else {
            None
        }
    }

    /// For agents: whether both have the same base URL or none, whatever its password and query.
    #[doc(hidden)]
    pub fn has_address_of(&self, other: &Self) -> bool {
        // An HTTP client ends the host at a backslash, so it takes `http://one\@other` to `one`.
        let address = |url: &str| if url.contains('\\') { url.to_owned() } else { public_url(url) };
        self.base_url.as_deref().map(address) == other.base_url.as_deref().map(address)
    }

    fn has_secret_url(&self) -> bool {
        self.base_url.as_deref().is_some_and(|url| public_url(url) != url)
    }

    /// Feeds every option to `hasher`, whatever the order of keys.
    pub(super) fn digest(&self, hasher: &mut impl Hasher) {
        let Self { base_url, api_key, headers, idle_timeout, output_timeout, prompted_tools, settings, withheld: _ } =
            self;
        (base_url, api_key.as_ref().map(Secret::expose), idle_timeout, output_timeout, prompted_tools).hash(hasher);
        headers.len().hash(hasher);
        for (name, value) in headers {
            (name, value.expose()).hash(hasher);
        }
        // serde_json hashes a map in key order, also with `preserve_order`.
        settings.hash(hasher);
    }
}

/// The URL without the parts that can hold a credential.
fn public_url(url: &str) -> String {
    let (scheme, rest) = url.find("://").map_or(("", url), |at| url.split_at(at + 3));
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

impl fmt::Debug for AdapterOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdapterOptions")
            .field("base_url", &self.base_url.as_deref().map(public_url))
            .field("api_key", &self.api_key)
            .field("headers", &self.headers)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
