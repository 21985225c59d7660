//! From flags and configuration to a runtime and the model to call.

use art_core::{Error, ErrorKind, ProviderConfig, Result};
use art_runtime::{Config, Runtime};

use crate::{
    args::Connection,
    exit::{Exit, Failure},
    terminal,
};

pub(crate) fn runtime(config: Config) -> Result<Runtime> {
    let builder = Runtime::builder(config);
    #[cfg(feature = "embedded")]
    let builder = builder.provider("embedded", terminal::download::factory());
    builder.build()
}

pub(crate) fn connect(mut config: Config, flags: &Connection) -> Result<(Runtime, ProviderConfig), Failure> {
    config.model = flags.model.clone().or(config.model);
    config.retries = flags.retries.or(config.retries);
    if !flags.fallback.is_empty() {
        config.fallback.clone_from(&flags.fallback);
    }
    let registered = Runtime::new(config.clone())?;
    let model = registered.default_model()?;
    let provider = registered.provider(model.provider_name())?;
    if config.model.is_none() {
        terminal::note(
            "Using a small built-in model. For a stronger one, pass -m PROVIDER:MODEL; `art doctor` lists providers.",
        );
    }
    if provider.lacks_key && flags.base_url.is_none() && config.fallback.is_empty() {
        let variable = provider.key_variable.as_deref().unwrap_or_default();
        let error = Error::new(ErrorKind::Auth, format!("{} needs an API key; set {variable}", provider.name));
        return Err(Failure { error, exit: Exit::Usage });
    }
    // The address goes with the model even when it came from the environment, so that a resumed run still has it.
    let base_url = flags.base_url.as_ref().or(provider.options.base_url.as_ref());
    let with_flags = |model: ProviderConfig| {
        let mut options = model.options().clone();
        options.idle_timeout = flags.idle_timeout;
        options.base_url = base_url.filter(|_| model.provider_name() == provider.name).cloned();
        model.with_options(options)
    };
    config.fallback = config.fallback.into_iter().map(with_flags).collect();
    Ok((runtime(config)?, with_flags(model)))
}
