//! Which API key a run's model calls use. No key is stored, and a run never borrows one that it did not begin with.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::{Error, ErrorKind, ProviderConfig, Result, ThreadId, TraceId};

use super::AgentChain;
use crate::{Agent, Credentials, request::RunOverrides, state::RunState};

/// The most unfinished runs whose own keys an agent remembers.
const MOST_REMEMBERED: usize = 10_000;

/// What a run gives to its children, and to an agent that takes it over.
#[derive(Clone, Default)]
pub(crate) struct ApiKeys {
    lender: Option<Lender>,
    pub(super) credential: Option<String>,
    resolver: Option<Arc<dyn Credentials>>,
}

/// The model whose key and address are lent to other models at the same provider.
#[derive(Clone)]
struct Lender {
    model: ProviderConfig,
    /// The model of the run's agent, if the run brought a key or a base URL of its own in place of that one's.
    instead_of: Option<ProviderConfig>,
}

impl ApiKeys {
    /// Those that a run inherits, with the credential that it names.
    pub(super) fn inherited(overrides: &RunOverrides, chain: &AgentChain, credential: Option<&String>) -> Self {
        let mut api_keys = overrides.api_keys.clone().unwrap_or_default();
        api_keys.credential = credential.cloned().or(api_keys.credential);
        let mut candidates = [&chain.first].into_iter().chain(&chain.earlier);
        api_keys.resolver = api_keys.resolver.or_else(|| candidates.find_map(|agent| agent.parts.credentials.clone()));
        api_keys
    }

    /// Makes the run's first model the one that lends, unless a run above it brought its own.
    pub(super) fn lending(mut self, model: &ProviderConfig, agent: &Agent, has_own_access: bool) -> Self {
        if has_own_access || self.lender.as_ref().is_none_or(|lender| lender.instead_of.is_none()) {
            self.lender =
                Some(Lender { model: model.clone(), instead_of: has_own_access.then(|| agent.parts.model.clone()) });
        }
        self
    }

    /// `model` with the run's key, if it is at the provider that the key is for.
    pub(super) fn lend_to(&self, model: &ProviderConfig) -> ProviderConfig {
        let Some(lender) = self.lender.as_ref().filter(|it| it.model.provider_name() == model.provider_name()) else {
            return model.clone();
        };
        let lent = lender.model.options();
        let mut options = model.options().clone();
        let lends = match &lender.instead_of {
            Some(home) => {
                options.base_url.is_none() || options.has_address_of(lent) || options.has_address_of(home.options())
            }
            None => options.has_address_of(lent) && options.api_key.is_none() && lent.api_key.is_some(),
        };
        if !lends {
            return model.clone();
        }
        options.base_url.clone_from(&lent.base_url);
        options.api_key.clone_from(&lent.api_key);
        options.headers.clone_from(&lent.headers);
        model.clone().with_options(options)
    }

    /// `model` as `agent` calls it: with the named credential, if the run has one.
    pub(super) async fn with_credential(&self, model: ProviderConfig, agent: &Agent) -> Result<ProviderConfig> {
        let Some(name) = &self.credential else { return Ok(model) };
        if agent.parts.function.is_some() {
            // A workflow calls no model itself.
            return Ok(model);
        }
        let unresolved = |why: &str| format!("the credential `{name}` cannot be resolved for {model}: {why}");
        let Some(resolver) = &self.resolver else {
            return Err(Error::new(ErrorKind::InvalidConfig, unresolved("the agent was given no `credentials`")));
        };
        let resolved = resolver.resolve(name, &model).await.map_err(|error| error.map_message(unresolved))?;
        if resolved.api_key.is_none() {
            return Err(Error::new(ErrorKind::InvalidConfig, unresolved("it has no API key")));
        }
        let mut base = model.options().clone();
        if resolved.base_url.is_some() && !resolved.has_address_of(&base) {
            base.headers.clear();
        }
        Ok(model.with_options(resolved.or(&base)))
    }

    /// What `agent` works with when the caller of `asked` gave `model`.
    pub(super) fn with_given(self, model: &ProviderConfig, asked: &Agent, agent: &Agent) -> ChosenModel {
        let has_own_access = brings_own_access(model, &asked.parts.model);
        // The thread was handed on, and the caller names the first agent's model only to bring its key.
        if !agent.is(asked) && model.to_string() == asked.parts.model.to_string() {
            let api_keys = self.lending(model, asked, has_own_access);
            return ChosenModel { model: api_keys.lend_to(&agent.parts.model), api_keys, has_own_access };
        }
        let model = if has_own_access { model.clone() } else { self.lend_to(model) };
        ChosenModel { api_keys: self.lending(&model, agent, has_own_access), model, has_own_access }
    }
}

/// A run's first model, and the keys that the run lends.
pub(super) struct ChosenModel {
    pub(super) api_keys: ApiKeys,
    pub(super) model: ProviderConfig,
    /// Whether the run brings a key or a base URL of its own.
    pub(super) has_own_access: bool,
}

/// Whether `model` has a secret, or an address that is not `home`'s.
fn brings_own_access(model: &ProviderConfig, home: &ProviderConfig) -> bool {
    let options = model.options();
    options.api_key.is_some() || !options.headers.is_empty() || options.base_url.is_some() && !is_at(model, home)
}

/// Whether `home`'s secrets are meant for where `model` goes.
fn is_at(model: &ProviderConfig, home: &ProviderConfig) -> bool {
    let options = model.options();
    model.provider_name() == home.provider_name()
        && (options.base_url.is_none() || options.has_address_of(home.options()))
}

/// A stored model with the secrets of `home`, the agent's own model, if they are for the same place.
pub(super) fn restored(stored: &ProviderConfig, home: &ProviderConfig, whose: &str) -> Result<ProviderConfig> {
    let options = stored.options().clone();
    let options = if is_at(stored, home) { options.or(home.options()) } else { options };
    match options.lacks_secret_of(stored.options()) {
        Some(secret) => Err(lacking(whose, secret)),
        None => Ok(stored.clone().with_options(options)),
    }
}

/// The model that a resumed run began with, or the one that is `given` in its place.
pub(super) fn first_model_again(
    run: &RunState,
    given: Option<ProviderConfig>,
    home: &ProviderConfig,
) -> Result<ProviderConfig> {
    const WHOSE: &str = "the run";
    let stored = &run.start.model;
    if let Some(given) = given {
        let is_same_place =
            given.provider_name() == stored.provider_name() && given.options().has_address_of(stored.options());
        return match given.options().lacks_secret_of(stored.options()).filter(|_| is_same_place) {
            Some(secret) => Err(lacking(WHOSE, secret)),
            None => Ok(given),
        };
    }
    // The first release did not record whether a run had a key of its own. Its own address suggests one.
    let may_be_own = run.stored.edition == 0 && brings_own_access(stored, home);
    match (run.stored.has_own_access || may_be_own, stored.options().were_stored()) {
        (true, true) => Err(lacking(WHOSE, stored.options().lacks_secret_of(stored.options()).unwrap_or("base URL"))),
        (true, false) => Ok(stored.clone()),
        (false, _) => restored(stored, home, WHOSE),
    }
}

fn lacking(whose: &str, secret: &str) -> Error {
    let advice = "give it again with `model`, or start runs with a named `credential`";
    Error::new(ErrorKind::InvalidConfig, format!("{whose} began with its own {secret}, and no other is used; {advice}"))
}

/// The models that unfinished runs brought, so that the agent that began one can resume it with any journal.
#[derive(Default)]
pub(crate) struct RememberedModels(Mutex<HashMap<ThreadId, (TraceId, ProviderConfig)>>);

impl RememberedModels {
    fn lock(&self) -> MutexGuard<'_, HashMap<ThreadId, (TraceId, ProviderConfig)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn keep(&self, thread: &ThreadId, run: &TraceId, model: &ProviderConfig) {
        let mut models = self.lock();
        if models.len() >= MOST_REMEMBERED
            && let Some(any) = models.keys().next().cloned()
        {
            models.remove(&any);
        }
        models.insert(thread.clone(), (run.clone(), model.clone()));
    }

    pub(super) fn recall(&self, thread: &ThreadId, run: &TraceId) -> Option<ProviderConfig> {
        self.lock().get(thread).filter(|(known, _)| known == run).map(|(_, model)| model.clone())
    }

    pub(in crate::driver) fn forget(&self, thread: &ThreadId) {
        self.lock().remove(thread);
    }
}
