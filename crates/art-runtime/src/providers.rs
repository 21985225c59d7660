//! Joins the catalog, the file and the environment into the providers that a manager registers.

use std::time::Duration;

use art_core::{AdapterOptions, Result};
use art_manager::Provider;
use art_models::ModelOverride;

use crate::{
    Config, ProviderSettings,
    catalog::{Kind, url_from},
    cloud::{self, CloudFactory},
    invalid,
};

/// A registered provider, as the configuration makes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProviderInfo {
    /// The name before the colon in `PROVIDER:MODEL`.
    pub name: String,
    /// The built-in provider whose protocol it speaks.
    pub kind: String,
    /// Whether it runs on this machine.
    pub local: bool,
    /// Where it is unless [`options`](Self::options) says otherwise.
    pub default_url: Option<String>,
    /// The variable that its key is read from.
    pub key_variable: Option<String>,
    /// Whether it needs a key and has none.
    pub lacks_key: bool,
    /// What its adapters are built with.
    pub options: AdapterOptions,
    pub(crate) settings: ProviderSettings,
}

pub(crate) fn resolve(kinds: &[Kind], config: &Config) -> Result<Vec<(ProviderInfo, Provider)>> {
    let added = config.providers.keys().filter(|name| kinds.iter().all(|kind| kind.name != **name));
    let names = kinds.iter().map(|kind| &kind.name).chain(added);
    names.map(|name| resolve_one(name, kinds, config)).collect()
}

fn resolve_one(name: &str, kinds: &[Kind], config: &Config) -> Result<(ProviderInfo, Provider)> {
    // `google` is another name of `gemini`, so it shares that table unless it has its own.
    let table = config.providers.get(name).or_else(|| config.providers.get("gemini").filter(|_| name == "google"));
    let settings = table.cloned().unwrap_or_default();
    let kind = kind_of(name, &settings, kinds)?;
    let is_built_in = kind.name == name;

    // A new name with an address of its own is another host: the vendor's key and variables are not for it.
    let inherits = is_built_in || settings.base_url.is_none();
    let key_variables = match &settings.api_key_env {
        Some(variable) => vec![variable.as_str()],
        None if inherits => kind.key_variables.to_vec(),
        None => Vec::new(),
    };

    let mut options = options_of(name, &settings, config)?;
    options.api_key = key_variables.iter().find_map(|variable| config.variable(variable)).map(Into::into);
    if inherits
        && let Some((variable, value)) = kind.url_variables.iter().find_map(|it| Some((*it, config.variable(it)?)))
    {
        options.base_url = Some(url_from(variable, value)?);
    }
    if let Some(cloud) = &kind.cloud {
        cloud::add_settings(&**cloud, &mut options, config);
    }
    let needs_key = settings.api_key_env.is_some() || kind.needs_key && options.base_url.is_none();
    let info = ProviderInfo {
        name: name.to_owned(),
        kind: kind.name.clone(),
        local: settings.local.unwrap_or(kind.local),
        default_url: kind.default_url.map(Into::into),
        key_variable: key_variables.first().map(|&variable| variable.to_owned()),
        lacks_key: needs_key && options.api_key.is_none(),
        options,
        settings,
    };
    let provider = match &kind.cloud {
        Some(cloud) => Provider::new(name, CloudFactory::new(cloud.clone(), &info, config)),
        None => Provider::new(name, kind.factory.clone()),
    };
    let mut provider = provider.with_options(info.options.clone());
    if info.local {
        provider = provider.local();
    }
    if let Some(calls) = info.settings.max_parallel {
        provider = provider.with_max_parallel(calls.get());
    }
    Ok((info, provider))
}

fn kind_of<'a>(name: &str, settings: &ProviderSettings, kinds: &'a [Kind]) -> Result<&'a Kind> {
    if name.is_empty() || name.contains(':') {
        return Err(invalid(format!("`{name}` cannot name a provider: a model is written PROVIDER:MODEL")));
    }
    let wanted = settings.kind.as_deref().unwrap_or(name);
    kinds.iter().find(|kind| kind.name == wanted).ok_or_else(|| {
        let known = kinds.iter().map(|kind| kind.name.as_str()).collect::<Vec<_>>().join(", ");
        let fault =
            if settings.kind.is_some() { format!("has the unknown kind `{wanted}`") } else { "needs a `kind`".into() };
        invalid(format!("[providers.{name}] {fault}; the kinds are {known}"))
    })
}

fn options_of(name: &str, settings: &ProviderSettings, config: &Config) -> Result<AdapterOptions> {
    let seconds = |count: Option<std::num::NonZeroU64>| count.map(|count| Duration::from_secs(count.get()));
    let mut options = AdapterOptions::new();
    options.base_url.clone_from(&settings.base_url);
    options.idle_timeout = seconds(settings.idle_timeout_secs);
    options.output_timeout = seconds(settings.output_timeout_secs);
    options.prompted_tools = settings.prompted_tools;
    options.settings.clone_from(&settings.settings);
    if !settings.models.is_empty() {
        options.settings.insert(ModelOverride::SETTING.into(), serde_json::json!(settings.models));
    }
    if let Some(path) = settings.remove_fields.iter().find(|path| path.split('.').any(str::is_empty)) {
        let advice = "write a name such as `seed`, or a path such as `options.num_ctx`";
        return Err(invalid(format!("[providers.{name}] cannot remove the field `{path}`; {advice}")));
    }
    let from_variables = config.headers_from(&format!("providers.{name}"), &settings.headers_env)?;
    for (header, value) in settings.headers.clone().into_iter().chain(from_variables) {
        options = options.with_header(&header, value);
    }
    Ok(options)
}
