//! Embedders with the configured keys and retries.

use art_core::{ProviderConfig, Result};

use crate::{Embedder, Runtime, invalid};

impl Runtime {
    /// An embedder for `model`. Keep it or a clone: each new one sets its model up again.
    pub fn embedder(&self, model: ProviderConfig) -> Result<Embedder> {
        self.provider(model.provider_name())?;
        let embedder = self.manager().embedder(model)?;
        Ok(match self.config().retries {
            Some(retries) => embedder.with_retries(retries),
            None => embedder,
        })
    }

    /// The configured embedding model, else the embedded one where this build has it.
    pub fn default_embedding_model(&self) -> Result<ProviderConfig> {
        #[cfg(feature = "embedded")]
        let last_resort = Some(ProviderConfig::new("embedded", art_providers_embedded::DEFAULT_EMBEDDING_MODEL));
        #[cfg(not(feature = "embedded"))]
        let last_resort = None;
        let model = self.config().embedding_model.clone().or(last_resort);
        model.ok_or_else(|| invalid("no embedding model is named; set ART_EMBEDDING_MODEL or `embedding_model`"))
    }
}
