//! What a provider's models are known to take.

use std::sync::{Arc, Mutex, Weak};

use art_core::{ProviderAdapter, ProviderConfig, Signature};

use crate::{Provider, lock};

/// An agent asks at every turn, so the last answer is kept.
#[derive(Default)]
pub(super) struct Windows {
    last_built: Mutex<Option<(Signature, Weak<dyn ProviderAdapter>)>>,
    last_looked_up: Mutex<Option<(Signature, Option<u64>)>>,
}

impl Windows {
    pub(super) fn note_built(&self, config: &ProviderConfig, adapter: &Arc<dyn ProviderAdapter>) {
        *lock(&self.last_built) = Some((config.signature(), Arc::downgrade(adapter)));
    }

    pub(super) fn of(&self, provider: &Provider, config: &ProviderConfig) -> Option<u64> {
        self.learned(config.signature()).or_else(|| self.looked_up(provider, config))
    }

    fn learned(&self, signature: Signature) -> Option<u64> {
        let adapter = lock(&self.last_built).as_ref().filter(|(built, _)| *built == signature)?.1.upgrade()?;
        adapter.learned_window()
    }

    fn looked_up(&self, provider: &Provider, config: &ProviderConfig) -> Option<u64> {
        if let Some((signature, window)) = *lock(&self.last_looked_up)
            && signature == config.signature()
        {
            return window;
        }
        let window = provider.context_window(config);
        *lock(&self.last_looked_up) = Some((config.signature(), window));
        window
    }
}
