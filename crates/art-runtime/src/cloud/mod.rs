//! Bedrock, Vertex AI and Azure, and the rule for which calls may use the machine's own credentials there.

#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "bedrock")]
mod bedrock;
#[cfg(feature = "vertex")]
mod vertex;
#[cfg(any(feature = "bedrock", feature = "vertex"))]
mod with_embedder;

use std::sync::Arc;

use art_core::{
    AdapterFactory, AdapterOptions, EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderAdapter, ProviderConfig,
    Result, async_trait,
};

use art_http::Endpoint;
use art_models::Seller;

use crate::{Config, ProviderInfo, catalog::Kind, invalid};

/// A factory, and the config to give it.
type Prepared = (Box<dyn AdapterFactory>, ProviderConfig);

#[async_trait]
pub(crate) trait Cloud: Send + Sync {
    /// The settings that variables stand in for, each with its variables in order of precedence.
    fn setting_variables(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[]
    }

    /// What builds the adapters of `config`. Only with `uses_machine` do they get the machine's credentials.
    async fn prepare(&self, config: &ProviderConfig, uses_machine: bool) -> Result<Prepared>;

    /// What knows the facts of the config's model. It builds nothing.
    fn facts(&self, config: &ProviderConfig) -> Prepared;

    /// Whose prices hold.
    fn seller(&self) -> Seller;

    /// Where calls go, such as a region.
    async fn place(&self, options: &AdapterOptions) -> Result<String>;

    /// Where the machine's credentials would come from, or else what to set.
    fn credential_source(&self) -> Result<String, &'static str>;
}

pub(crate) fn kinds() -> Vec<Kind> {
    vec![
        #[cfg(feature = "azure")]
        azure::kind(),
        #[cfg(feature = "bedrock")]
        bedrock::kind(),
        #[cfg(feature = "vertex")]
        vertex::kind(),
    ]
}

/// Fills in the settings that the file leaves out. A table's own region beats the variable, so that several can differ.
pub(crate) fn add_settings(cloud: &dyn Cloud, options: &mut AdapterOptions, config: &Config) {
    for (setting, variables) in cloud.setting_variables() {
        if let Some(value) = variables.iter().find_map(|variable| config.variable(variable)) {
            options.settings.entry(*setting).or_insert_with(|| value.into());
        }
    }
}

/// The factory of one registered provider.
pub(crate) struct CloudFactory {
    cloud: Arc<dyn Cloud>,
    /// The base URLs that the operator chose.
    addresses: Vec<String>,
    /// The table's `api_key_env`. With one, the provider never uses the machine's credentials.
    named_key: Option<String>,
}

impl CloudFactory {
    pub(crate) fn new(cloud: Arc<dyn Cloud>, provider: &ProviderInfo, config: &Config) -> Self {
        let trusted = config.trusted_urls.get(&provider.name).map(|url| url.expose().to_owned());
        let addresses = provider.options.base_url.iter().cloned().chain(trusted).collect();
        Self { cloud, addresses, named_key: provider.settings.api_key_env.clone() }
    }

    async fn prepare(&self, config: &ProviderConfig) -> Result<Prepared> {
        self.cloud.prepare(config, self.uses_machine(config)?).await
    }

    fn uses_machine(&self, config: &ProviderConfig) -> Result<bool> {
        let name = config.provider_name();
        let options = config.options();
        if Endpoint::brings_credential(options) {
            return Ok(false);
        }
        if let Some(variable) = &self.named_key {
            return Err(Error::new(ErrorKind::Auth, format!("{name} needs an API key; set {variable}")));
        }
        if options.base_url.as_ref().is_none_or(|url| self.addresses.contains(url)) {
            return Ok(true);
        }
        Err(invalid(format!(
            "{name}: this machine's cloud credentials are not sent to a base URL that a run brings; give the run a \
             key, or make the URL the `base_url` of [providers.{name}], or pass it as --base-url"
        )))
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl AdapterFactory for CloudFactory {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        let (factory, config) = self.prepare(config).await?;
        factory.build(&config).await
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        let (factory, config) = self.prepare(config).await?;
        factory.build_embedder(&config).await
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(self.cloud.seller(), config)
    }

    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        let (factory, config) = self.cloud.facts(config);
        factory.context_window(&config)
    }
}

pub(crate) async fn status(cloud: &dyn Cloud, provider: &ProviderInfo) -> Result<String> {
    let place = cloud.place(&provider.options).await?;
    if provider.options.api_key.is_some() {
        return Ok(format!("{} is set; {place}", provider.key_variable.as_deref().unwrap_or_default()));
    }
    if Endpoint::brings_credential(&provider.options) {
        return Ok(format!("a header has its key; {place}"));
    }
    match cloud.credential_source() {
        Ok(source) => Ok(format!("credentials from {source}; {place}")),
        Err(advice) => Err(Error::new(ErrorKind::Auth, advice)),
    }
}

/// A setting that has to be text.
#[cfg(any(feature = "bedrock", feature = "vertex"))]
fn text_setting<'a>(options: &'a AdapterOptions, name: &str) -> Result<Option<&'a str>> {
    let not_text = || invalid(format!("the setting `{name}` must be text"));
    options.settings.get(name).map(|value| value.as_str().ok_or_else(not_text)).transpose()
}

#[cfg(all(test, feature = "azure", feature = "bedrock", feature = "vertex"))]
mod tests {
    use super::*;
    use crate::Runtime;

    #[test]
    fn a_clouds_model_has_its_price_and_its_window() {
        let runtime = Runtime::new(Config::parse("", [("GOOGLE_CLOUD_PROJECT", "shop")]).unwrap()).unwrap();
        let models = [
            "azure:gpt-5",
            "bedrock:eu.anthropic.claude-sonnet-4-6",
            "vertex:claude-sonnet-4-5@20250929",
            "vertex:gemini-2.5-flash",
        ];
        let engine = runtime.engine();
        for model in models.map(|name| name.parse::<ProviderConfig>().unwrap()) {
            assert!(engine.pricing(&model).is_some() && engine.context_window(&model).is_some(), "{model}");
        }
    }

    /// It only decides, so no credential is looked for.
    fn uses_machine(toml: &str, kind: &str, of_run: AdapterOptions) -> Result<bool> {
        let mut config = Config::parse(&format!("[providers.p]\nkind = '{kind}'\n{toml}"), [("A", "b")]).unwrap();
        config.trust_base_url("p", "http://flag.example");
        config.trust_base_url("other", "http://run.example");
        let runtime = Runtime::new(config.clone()).unwrap();
        let provider = runtime.provider("p").unwrap();
        let cloud = kinds().into_iter().find(|known| known.name == kind).unwrap().cloud.unwrap();
        let model = ProviderConfig::new("p", "m").with_options(of_run.or(&provider.options));
        CloudFactory::new(cloud, provider, &config).uses_machine(&model)
    }

    #[test]
    fn the_machines_credentials_serve_only_calls_without_a_key_to_the_operators_addresses() {
        let plain = AdapterOptions::new;
        let table = "base_url = 'http://table.example'";
        let at = |url| plain().with_base_url(url);
        for Kind { name, .. } in kinds() {
            let decide = |toml, of_run| uses_machine(toml, &name, of_run).map_err(|error| error.kind());
            assert_eq!(decide("", plain()), Ok(true));
            assert_eq!(decide(table, plain()), Ok(true));
            assert_eq!(decide(table, at("http://table.example")), Ok(true));
            assert_eq!(decide(table, at("http://flag.example")), Ok(true));
            for url in ["http://run.example", "http://table.example@run.example", "http://run.example\\@table.example"]
            {
                assert_eq!(decide(table, at(url)), Err(ErrorKind::InvalidConfig), "{url}");
            }
            assert_eq!(decide("", at("http://run.example").with_api_key("key")), Ok(false));
            assert_eq!(decide("", plain().with_api_key(" ")), Ok(false));
            assert_eq!(decide("", plain().with_header("Authorization", "Bearer token")), Ok(false));
            assert_eq!(decide("api_key_env = 'UNSET'", plain()), Err(ErrorKind::Auth));
        }
    }
}
