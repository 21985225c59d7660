//! Azure OpenAI and Foundry, through their `/openai/v1` routes.

use std::sync::Arc;

use art_core::{
    AdapterFactory, EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderAdapter, ProviderConfig, Result, async_trait,
};
use art_http::{Endpoint, Signer};
use art_models::{Host, Model, Seller};

use crate::{ChatAdapter, ResponsesAdapter, chat::Quirks, embeddings::OpenAiEmbedder};

const WIRE: &str = "wire";
const ROUTES: &str = "/openai/v1";

/// The [`AdapterFactory`] for Azure. A model is a deployment's name, and the base URL is the resource's endpoint, such
/// as `https://NAME.openai.azure.com`.
///
/// The setting `wire` is `"responses"`, the default, or `"chat"`. The others are those of [`ResponsesAdapter`] or
/// [`ChatAdapter`].
#[derive(Clone, Debug, Default)]
pub struct Azure {
    signer: Option<Arc<dyn Signer>>,
}

impl Azure {
    /// Needs a key in each config.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `signer` authorise the requests of a config without a key; see [`Endpoint::with_signer`].
    pub fn with_signer(self, signer: Arc<dyn Signer>) -> Self {
        Self { signer: Some(signer) }
    }

    fn endpoint(&self, config: &ProviderConfig, path: &str) -> Result<Endpoint> {
        let Some(base_url) = &config.options().base_url else {
            let advice = "set AZURE_OPENAI_ENDPOINT to one such as https://NAME.openai.azure.com";
            return Err(invalid(format!("{} has no base URL; {advice}", config.provider_name())));
        };
        let address = base_url.trim().split('?').next().unwrap_or_default().trim_end_matches('/');
        if address.contains("/openai/deployments/") {
            let advice = "end it before `/openai`, and give the deployment as the model";
            return Err(invalid(format!("the base URL of {} is a deployment's; {advice}", config.provider_name())));
        }
        let missing = if address.ends_with("/v1") {
            ""
        } else if address.ends_with("/openai") {
            "/v1"
        } else {
            ROUTES
        };
        Endpoint::new(config, base_url, &format!("{missing}{path}"))?
            .with_key_or_token("api-key")?
            .with_signer(self.signer.clone())
            .requiring_key("AZURE_OPENAI_API_KEY")
    }
}

#[async_trait]
impl AdapterFactory for Azure {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        let mut options = config.options().clone();
        let wire = options.settings.remove(WIRE).unwrap_or_else(|| "responses".into());
        let config = &config.clone().with_options(options);
        Ok(match wire.as_str() {
            Some("responses") => {
                Arc::new(ResponsesAdapter::with_endpoint(config, self.endpoint(config, "/responses")?)?)
            }
            Some("chat") => {
                let endpoint = self.endpoint(config, "/chat/completions")?;
                Arc::new(ChatAdapter::with_endpoint(config, endpoint, Host::OpenAiChat, &Quirks::OPENAI)?)
            }
            _ => return Err(invalid(format!("the setting `{WIRE}` is \"responses\" or \"chat\", not {wire}"))),
        })
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Ok(Arc::new(OpenAiEmbedder::new(config, Host::OpenAi, self.endpoint(config, OpenAiEmbedder::PATH)?)))
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(Seller::Azure, config)
    }

    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        Model::find(Host::OpenAi, config).ok()?.context_window()
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}
