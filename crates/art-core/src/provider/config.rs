//! Which provider and model a call goes to.

use std::{
    fmt,
    hash::{BuildHasher, Hash, Hasher, RandomState},
    str::FromStr,
    sync::{Arc, LazyLock, OnceLock},
};

use serde::{Deserialize, Serialize};

use super::AdapterOptions;
use crate::{Error, ErrorKind};

/// A registered provider's name, a model, and options that override the registered ones. Cheap to clone.
///
/// It prints and parses as `PROVIDER:MODEL`, split at the first colon.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProviderConfig(Arc<Config>);

#[derive(Debug, Serialize, Deserialize)]
struct Config {
    provider_name: String,
    model_id: String,
    #[serde(default)]
    adapter_options: AdapterOptions,
    #[serde(skip)]
    signature: OnceLock<Signature>,
}

/// A digest of a [`ProviderConfig`], keys included. It is keyed anew in each process, so it gives nothing away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature([u64; 2]);

impl ProviderConfig {
    /// A model of a registered provider.
    pub fn new(provider_name: impl Into<String>, model_id: impl Into<String>) -> Self {
        Self::assemble(provider_name.into(), model_id.into(), AdapterOptions::default())
    }

    /// The same model with these options.
    pub fn with_options(self, options: AdapterOptions) -> Self {
        Self::assemble(self.0.provider_name.clone(), self.0.model_id.clone(), options)
    }

    fn assemble(provider_name: String, model_id: String, adapter_options: AdapterOptions) -> Self {
        Self(Arc::new(Config { provider_name, model_id, adapter_options, signature: OnceLock::new() }))
    }

    /// The provider's registered name.
    pub fn provider_name(&self) -> &str {
        &self.0.provider_name
    }

    /// The model, as the provider names it.
    pub fn model_id(&self) -> &str {
        &self.0.model_id
    }

    /// What the adapter is built with.
    pub fn options(&self) -> &AdapterOptions {
        &self.0.adapter_options
    }

    /// Equal for configs that may share an adapter.
    pub fn signature(&self) -> Signature {
        static KEYS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);
        *self.0.signature.get_or_init(|| {
            Signature(KEYS.each_ref().map(|key| {
                let mut hasher = key.build_hasher();
                (self.provider_name(), self.model_id()).hash(&mut hasher);
                self.options().digest(&mut hasher);
                hasher.finish()
            }))
        })
    }
}

impl PartialEq for ProviderConfig {
    fn eq(&self, other: &Self) -> bool {
        self.signature() == other.signature()
    }
}

impl FromStr for ProviderConfig {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().split_once(':') {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => Ok(Self::new(provider, model)),
            _ => Err(Error::new(
                ErrorKind::InvalidConfig,
                format!("`{text}` does not name a model; write PROVIDER:MODEL, such as ollama:qwen3:8b"),
            )),
        }
    }
}

impl fmt::Display for ProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider_name(), self.model_id())
    }
}
