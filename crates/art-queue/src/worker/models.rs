//! Which model a job gets. A job chooses a provider, a model and a key, and nothing else.

use std::collections::BTreeMap;

use art_core::{AdapterOptions, Error, ErrorKind, ProviderConfig, Result};
use serde_json::Value;

use super::envelope::text_field;

const OLLAMA: &str = "ollama";
const SAVANT_MODEL: &str = "phi3.5:latest";
/// Savant's names for vendors. These never go to Ollama: if the engine lacks the provider, the job fails.
const VENDORS: [(&str, &str); 5] = [
    ("anthropic", "anthropic"),
    ("gemini", "gemini"),
    ("google", "gemini"),
    ("google api", "gemini"),
    ("openai", "openai"),
];

pub(super) struct Models {
    pub(super) default: ProviderConfig,
    /// Providers by the lower-case names that jobs may use.
    pub(super) routes: BTreeMap<String, String>,
    pub(super) max_parallel: BTreeMap<String, usize>,
}

impl Default for Models {
    fn default() -> Self {
        let routes = VENDORS.into_iter().chain([(OLLAMA, OLLAMA)]).map(|(name, to)| (name.into(), to.into())).collect();
        Self { default: ProviderConfig::new(OLLAMA, SAVANT_MODEL), routes, max_parallel: BTreeMap::new() }
    }
}

impl Models {
    pub(super) fn add(&mut self, provider: &str, max_parallel: usize) {
        self.routes.insert(provider.to_ascii_lowercase(), provider.to_owned());
        self.max_parallel.insert(provider.to_owned(), max_parallel.max(1));
    }

    /// For a step, by Savant's rule: a provider that is not known means Ollama.
    pub(super) fn choose(&self, llm: &Value) -> Result<ProviderConfig> {
        self.choose_or(llm, &self.default)
    }

    /// For a whole run, whose messages and tool results must not go to a provider that nobody named.
    pub(super) fn choose_for_run(&self, llm: &Value, default: &ProviderConfig) -> Result<ProviderConfig> {
        if let Some(name) = text_field(llm, "provider")?.filter(|name| self.provider_named(name, default).is_none()) {
            let name: String = name.chars().take(64).collect();
            let known = self.max_parallel.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!("this worker has no provider named `{name}`, only [{known}]");
            return Err(Error::new(ErrorKind::UnknownProvider, message));
        }
        self.choose_or(llm, default)
    }

    fn provider_named<'a>(&'a self, name: &str, default: &'a ProviderConfig) -> Option<&'a str> {
        let declared = self.routes.get(&name.to_ascii_lowercase()).map(String::as_str);
        declared.or(Some(default.provider_name()).filter(|provider| *provider == name))
    }

    /// `provider_of` in `lua/claim.lua` mirrors the choice of provider.
    fn choose_or(&self, llm: &Value, default: &ProviderConfig) -> Result<ProviderConfig> {
        if !llm.is_null() && !llm.is_object() {
            return Err(Error::new(ErrorKind::InvalidRequest, "`llm` must be an object"));
        }
        let name = text_field(llm, "provider")?;
        let model = text_field(llm, "model")?;
        let key = text_field(llm, "api_key")?;
        let (config, key) = match (name, model) {
            (None, None) => (default.clone(), key),
            (name, model) => match name.and_then(|name| self.provider_named(name, default)) {
                Some(provider) => (Self::model_of(provider, model, default)?, key),
                None => {
                    if let Some(name) = name {
                        let provider: String = name.chars().take(64).collect();
                        tracing::warn!(provider, "no provider has this name, so the job goes to Ollama");
                    }
                    // The key was meant for somebody else.
                    (Self::model_of(OLLAMA, model, default)?, None)
                }
            },
        };
        let Some(key) = key else { return Ok(config) };
        let options = AdapterOptions::new().with_api_key(key).or(config.options());
        Ok(config.with_options(options))
    }

    fn model_of(provider: &str, model: Option<&str>, default: &ProviderConfig) -> Result<ProviderConfig> {
        match model {
            Some(model) => Ok(ProviderConfig::new(provider, model)),
            None if provider == default.provider_name() => Ok(default.clone()),
            None if provider == OLLAMA => Ok(ProviderConfig::new(OLLAMA, SAVANT_MODEL)),
            None => Err(Error::new(ErrorKind::InvalidRequest, format!("`llm.model` must name a model of {provider}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_picks_a_provider_a_model_and_a_key_alone() {
        let mut models = Models { default: ProviderConfig::new("Lab", "big"), ..Models::default() };
        models.add("Lab", 4);
        let keyed = ProviderConfig::new("gemini", "g").with_options(AdapterOptions::new().with_api_key("k"));
        let cases = [
            (Value::Null, ProviderConfig::new("Lab", "big")),
            (
                json!({"provider": "lab", "base_url": "http://127.0.0.1:1", "api_key_env": "HOME"}),
                models.default.clone(),
            ),
            (json!({"provider": " Google API ", "model": "g", "api_key": "k"}), keyed),
            (json!({"provider": "my box", "model": "m", "api_key": "k"}), ProviderConfig::new("ollama", "m")),
            (json!({"provider": "ollama"}), ProviderConfig::new("ollama", "phi3.5:latest")),
        ];
        for (llm, expected) in cases {
            assert_eq!(models.choose(&llm).unwrap(), expected, "{llm}");
        }
        for llm in [json!("openai"), json!({"provider": "openai"}), json!({"model": 4})] {
            assert_eq!(models.choose(&llm).unwrap_err().kind(), ErrorKind::InvalidRequest, "{llm}");
        }
    }
}
