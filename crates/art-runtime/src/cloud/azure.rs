//! Azure OpenAI and Foundry.

use std::sync::Arc;

use art_core::{AdapterOptions, ProviderConfig, Result, async_trait};
use art_credentials::{Bearer, Entra};
use art_models::Seller;
use art_providers_openai::Azure;

use super::{Cloud, Prepared};
use crate::{catalog::Kind, invalid};

pub(super) fn kind() -> Kind {
    Kind {
        url_variables: vec!["AZURE_OPENAI_ENDPOINT"],
        key_variables: vec!["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
        cloud: Some(Arc::new(AzureCloud(Arc::new(Entra::from_env())))),
        ..Kind::new("azure", Azure::new())
    }
}

struct AzureCloud(Arc<Bearer>);

#[async_trait]
impl Cloud for AzureCloud {
    async fn prepare(&self, config: &ProviderConfig, uses_machine: bool) -> Result<Prepared> {
        let factory = if uses_machine { Azure::new().with_signer(self.0.clone()) } else { Azure::new() };
        Ok((Box::new(factory), config.clone()))
    }

    fn facts(&self, config: &ProviderConfig) -> Prepared {
        (Box::new(Azure::new()), config.clone())
    }

    fn seller(&self) -> Seller {
        Seller::Azure
    }

    async fn place(&self, options: &AdapterOptions) -> Result<String> {
        options
            .base_url
            .as_ref()
            .map(|_| "it has an endpoint".into())
            .ok_or_else(|| invalid("set AZURE_OPENAI_ENDPOINT"))
    }

    fn credential_source(&self) -> Result<String, &'static str> {
        Entra::source().ok_or("set AZURE_OPENAI_API_KEY, unless `az login` or a managed identity gives a token")
    }
}
