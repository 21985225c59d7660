//! Keys that a run names instead of holding.

use art_core::{AdapterOptions, ProviderConfig, Result, async_trait};

/// Turns the name that a run [stores](crate::Run::credential) into a key. A closure of the same arguments is one too.
///
/// It is asked whenever a process takes the run up, and for each child's model and each handoff's.
#[async_trait]
pub trait Credentials: Send + Sync {
    /// The API key of `name` for `model`'s provider, with a base URL and headers if it needs them.
    ///
    /// An error, or options without a key, stop the run before anything is sent.
    async fn resolve(&self, name: &str, model: &ProviderConfig) -> Result<AdapterOptions>;
}

#[async_trait]
impl<F> Credentials for F
where
    F: Fn(&str, &ProviderConfig) -> Result<AdapterOptions> + Send + Sync,
{
    async fn resolve(&self, name: &str, model: &ProviderConfig) -> Result<AdapterOptions> {
        self(name, model)
    }
}
