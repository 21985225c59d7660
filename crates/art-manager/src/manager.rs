//! The provider manager: a registry of providers, each with its pool.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Lease, Pricing, ProviderConfig, ProviderManager, Result, async_trait};

use crate::{
    Embedder, LocalPolicy, Provider, ProviderStats,
    pool::{ApiPool, LocalPool, Pool, Registered, Shutdowns, shut_down_error},
};

/// Lends adapters within each provider's limits, and keeps them for the next call. Clones share one pool.
///
/// It needs a tokio runtime with timers. Dropping the last clone drops the adapters without shutting them down, so a
/// server keeps its local model loaded; call [`shutdown`](ProviderManager::shutdown) to unload it.
#[derive(Clone)]
pub struct Manager(Arc<Shared>);

struct Shared {
    pools: BTreeMap<String, Pool>,
    shutdowns: Shutdowns,
}

impl Manager {
    /// A builder with no providers and the default settings.
    pub fn builder() -> ManagerBuilder {
        ManagerBuilder {
            providers: Vec::new(),
            max_parallel: 5,
            idle_timeout: Duration::from_secs(300),
            queue_timeout: None,
            local_policy: LocalPolicy::default(),
        }
    }

    /// The load of every provider, sorted by name. It takes no lock.
    pub fn stats(&self) -> Vec<ProviderStats> {
        self.0.pools.values().map(|pool| pool.registered().stats()).collect()
    }

    /// An embedder for `model`, with its provider's registered options. Nothing is contacted until it is used.
    ///
    /// Its requests count towards an API provider's cap on simultaneous calls. Those to a local provider have a cap of
    /// the same size to themselves, and neither wait for the local chat model nor unload it.
    pub fn embedder(&self, model: ProviderConfig) -> Result<Embedder> {
        Ok(Embedder::new(self.pool_of(&model)?.clone(), model))
    }

    fn pool_of(&self, model: &ProviderConfig) -> Result<&Pool> {
        let name = model.provider_name();
        self.0.pools.get(name).ok_or_else(|| self.unknown(name))
    }

    fn unknown(&self, name: &str) -> Error {
        if self.0.shutdowns.is_final() {
            return shut_down_error();
        }
        let advice = match self.provider_names().join(", ") {
            names if names.is_empty() => "none is registered".into(),
            names => format!("choose one of {names}"),
        };
        Error::new(ErrorKind::UnknownProvider, format!("there is no provider named `{name}`; {advice}"))
    }
}

#[async_trait]
impl ProviderManager for Manager {
    fn provider_names(&self) -> Vec<String> {
        self.0.pools.keys().cloned().collect()
    }

    async fn get_adapter(&self, config: &ProviderConfig) -> Result<Lease> {
        self.pool_of(config)?.lease(config).await
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        self.0.pools.get(model.provider_name())?.registered().context_window(model)
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.0.pools.get(model.provider_name())?.registered().pricing(model)
    }

    async fn shutdown(&self) {
        self.0.shutdowns.make_final();
        self.0.pools.values().for_each(Pool::close);
        self.0.shutdowns.finished().await;
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Manager").field(&self.stats()).finish()
    }
}

/// The providers and settings of a [`Manager`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ManagerBuilder {
    providers: Vec<Provider>,
    max_parallel: usize,
    idle_timeout: Duration,
    queue_timeout: Option<Duration>,
    local_policy: LocalPolicy,
}

impl ManagerBuilder {
    /// Registers a provider. It replaces an earlier one of the same name.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.providers.push(provider);
        self
    }

    /// Sets the cap on simultaneous calls of each API provider that has none of its own. The default is 5.
    pub fn max_parallel(self, calls: usize) -> Self {
        Self { max_parallel: calls, ..self }
    }

    /// Sets how long an API provider's unused adapter is kept. The default is 300 seconds.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: timeout, ..self }
    }

    /// Sets how long a request may wait for a slot before it fails with
    /// [`ApiQueueTimeout`](ErrorKind::ApiQueueTimeout). By default it waits for as long as it takes.
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        Self { queue_timeout: Some(timeout), ..self }
    }

    /// Sets what happens to a request while the local slot is busy. The default is [`LocalPolicy::Reject`].
    pub fn local_policy(self, policy: LocalPolicy) -> Self {
        Self { local_policy: policy, ..self }
    }

    /// The manager. No adapter is built until one is asked for.
    pub fn build(self) -> Manager {
        let shutdowns = Shutdowns::default();
        let local = Arc::new(LocalPool::new(self.local_policy, shutdowns.clone()));
        let pools = self.providers.into_iter().map(|provider| {
            let (name, is_local) = (provider.name.clone(), provider.local);
            let cap = provider.max_parallel.unwrap_or(if is_local { 1 } else { self.max_parallel });
            let registered = Registered::new(provider, cap, self.queue_timeout);
            let pool = if is_local {
                Pool::Local(local.clone(), Arc::new(registered))
            } else {
                Pool::Api(Arc::new(ApiPool::new(registered, self.idle_timeout, shutdowns.clone())))
            };
            (name, pool)
        });
        Manager(Arc::new(Shared { pools: pools.collect(), shutdowns }))
    }
}
