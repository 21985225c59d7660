//! From flags and configuration to a runtime and the model to call.

use art_core::{Error, ErrorKind, ProviderConfig, Result};
use art_runtime::{Config, ProviderInfo, Runtime, RuntimeBuilder};

use crate::{
    args::Connection,
    exit::{Exit, Failure},
    terminal,
};

pub(crate) fn runtime(config: Config) -> Result<Runtime> {
    builder(config).build()
}

pub(crate) fn builder(config: Config) -> RuntimeBuilder {
    let builder = Runtime::builder(config);
    #[cfg(feature = "embedded")]
    let builder = builder.provider("embedded", terminal::download::factory());
    builder
}

/// The configuration of a server, in which the flags change the top level.
pub(crate) fn for_all_agents(mut config: Config, flags: &Connection) -> Result<Config, Failure> {
    apply_flags(&mut config, flags);
    let each_has_a_model = !config.agents.is_empty() && config.agents.values().all(|table| table.model.is_some());
    if config.model.is_some() || !each_has_a_model {
        let model = addressed_model(config.clone(), flags)?;
        share_address(&mut config, &model, flags);
        config.model = Some(model);
    }
    Ok(config)
}

fn apply_flags(config: &mut Config, flags: &Connection) {
    if flags.model.is_some() {
        config.model.clone_from(&flags.model);
    }
    config.retries = flags.retries.or(config.retries);
    if !flags.fallback.is_empty() {
        config.fallback.clone_from(&flags.fallback);
    }
}

pub(crate) fn connect(mut config: Config, flags: &Connection) -> Result<(Runtime, ProviderConfig), Failure> {
    apply_flags(&mut config, flags);
    let model = addressed_model(config.clone(), flags)?;
    share_address(&mut config, &model, flags);
    Ok((runtime(config)?, model))
}

/// As [`connect`], for the named agent alone. Only the address and the retries also hold for its teammates.
pub(crate) fn connect_team(
    mut config: Config,
    name: &str,
    flags: &Connection,
) -> Result<(Runtime, ProviderConfig), Failure> {
    config.retries = flags.retries.or(config.retries);
    let mut table = config.agent(name)?.clone();
    let mut own = config.clone();
    own.model = flags.model.clone().or(table.model).or(own.model);
    own.fallback =
        if flags.fallback.is_empty() { table.fallback.unwrap_or(own.fallback) } else { flags.fallback.clone() };
    table.fallback = Some(own.fallback.clone());
    let model = addressed_model(own, flags)?;
    table.model = Some(model.clone());
    config.agents.insert(name.to_owned(), table);
    share_address(&mut config, &model, flags);
    Ok((runtime(config)?, model))
}

fn share_address(config: &mut Config, model: &ProviderConfig, flags: &Connection) {
    config.share_address(model);
    if let Some(url) = &flags.base_url {
        config.trust_base_url(model.provider_name(), url);
    }
}

/// The configuration's model with its address, once it is known to have a key.
fn addressed_model(config: Config, flags: &Connection) -> Result<ProviderConfig, Failure> {
    let registered = Runtime::new(config)?;
    let config = registered.config();
    let model = registered.default_model()?;
    let provider = registered.provider(model.provider_name())?;
    if config.model.is_none() {
        terminal::note(
            "Using a small built-in model. For a stronger one, pass -m PROVIDER:MODEL; `art doctor` lists providers.",
        );
        #[cfg(feature = "embedded")]
        terminal::download::mention_better_model(&model);
    }
    // A model that a thread has kept comes with its address.
    let mut options = model.options().clone();
    let given_url = flags.base_url.clone().or(options.base_url.take());
    if given_url.is_none() && config.fallback.is_empty() {
        require_key(provider)?;
    }
    options.idle_timeout = flags.idle_timeout.or(options.idle_timeout);
    // The address goes with the model even when it came from the environment, so that a resumed run still has it.
    options.base_url = given_url.or_else(|| provider.options.base_url.clone());
    Ok(model.with_options(options))
}

pub(crate) fn require_key(provider: &ProviderInfo) -> Result<(), Failure> {
    if !provider.lacks_key {
        return Ok(());
    }
    let variable = provider.key_variable.as_deref().unwrap_or_default();
    let error = Error::new(ErrorKind::Auth, format!("{} needs an API key; set {variable}", provider.name));
    Err(Failure { error, exit: Exit::Usage })
}

/// A server's token. An empty one is usually a command that failed to print it, and must not leave the server open.
pub(crate) fn token<'a>(config: &'a Config, variable: &str) -> Result<Option<&'a str>, Failure> {
    match config.variable(variable) {
        None if std::env::var_os(variable).is_some() => {
            Err(Failure::usage(format!("{variable} is empty; set {variable} to a token, or unset it to ask for none")))
        }
        token => Ok(token),
    }
}
